# Every target does its own set-up, in .venv. Python 3.11 or later is all that it needs.
PYTHON ?= python3
BIN := .venv/bin
# Arguments for pytest or the smoke test, as in: make test-e2e ARGS='-k rollout'
ARGS ?=

.PHONY: help demo test test-unit test-e2e smoke lint format manifests setup

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "%-10s %s\n", $$1, $$2}' Makefile

# In a terminal the demo goes on serving, for curl; in a script it ends.
demo: .venv/.runtime ## Show packing and two competing gangs, with no cluster
	@if [ -t 0 ] && [ -t 1 ]; then $(BIN)/gangway demo; else $(BIN)/gangway demo --exit; fi

test: test-unit test-e2e ## Run every test that needs no cluster of yours

test-unit: setup ## Run the tests that need no control plane
	$(BIN)/pytest --ignore=tests/e2e -rs $(ARGS)

test-e2e: setup ## Run the tests behind a real kube-scheduler
	$(BIN)/pytest tests/e2e -rs $(ARGS)

# The test needs nothing from .venv but `gangway why`, to explain a failure.
smoke: .venv/.runtime ## Try Gangway on a real cluster: ARGS='--kubeconfig FILE --image IMAGE'
	PATH="$$PATH:$(CURDIR)/$(BIN)" $(BIN)/python -m tests.smoke $(ARGS)

lint: setup ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: setup ## Format the code
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

manifests: setup ## Render install.yaml, crd.yaml and the chart's values schema
	$(BIN)/python -m manifests.render

setup: .venv/.dev ## Install Gangway and the development tools

# The pip that comes with Python 3.11 takes twice as long as a current one.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Gangway needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv --upgrade-deps .venv

.venv/.runtime: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[cel]'
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/.runtime
