name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: make lint
      - uses: actions/setup-go@v7
        with:
          go-version: stable
          cache: false
      - run: go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
      - run: shellcheck .github/*.sh

  unit:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        # The oldest, and the newest for which cel-expr-python has wheels.
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: sudo apt-get update && sudo apt-get install --no-install-recommends --yes fish prometheus promtool zsh
      - run: make test-unit

  end-to-end:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ["1.29", "1.30", "1.31", "1.32", "1.33", "1.34", "1.35", "1.36", "1.37"]
        python: ["3.11", "3.14"]
        include:
          - {kubernetes: "1.37", newest: true}
    env:
      GANGWAY_E2E_KUBERNETES: ${{ matrix.kubernetes }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v3  # the tests install etcd with it
      - name: Download Kubernetes
        run: |
          .github/download-kubernetes.sh "$GANGWAY_E2E_KUBERNETES" "$RUNNER_TEMP/kubernetes"
          echo "KUBEBUILDER_ASSETS=$RUNNER_TEMP/kubernetes/bin" >> "$GITHUB_ENV"
      - name: Let the tests make their own network namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo apt-get update && sudo apt-get install --no-install-recommends --yes fish prometheus promtool zsh
      - run: make test-e2e
        env:
          ARGS: ${{ !matrix.newest && '-m "not one_version"' || '' }}

  smoke:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        kubernetes: ["1.29", "1.30", "1.31", "1.32", "1.33", "1.34", "1.35", "1.36", "1.37"]
        python: ["3.11"]  # the image's
        include:
          - {kubernetes: "1.37", python: "3.14"}
    env:
      KUBERNETES: ${{ matrix.kubernetes }}
      BASE: python:${{ matrix.python }}-slim-bookworm
      IMAGE: localhost/gangway:smoke
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-go@v7
        with:
          go-version: stable
          cache: false
      - run: go install sigs.k8s.io/kind@v0.33.0
      - name: Download Kubernetes
        run: |
          .github/download-kubernetes.sh "$KUBERNETES" "$RUNNER_TEMP/kubernetes"
          echo "$RUNNER_TEMP/kubernetes/bin" >> "$GITHUB_PATH"
      # kind publishes node images for only four minor versions, and not for their later patches.
      - run: kind build node-image --type file --image localhost/node:smoke "$RUNNER_TEMP/kubernetes/server.tar.gz"
      - run: kind create cluster --config .github/kind.yaml --image localhost/node:smoke --kubeconfig "$RUNNER_TEMP/kubeconfig"
      - run: docker build --build-arg BASE --tag "$IMAGE" .
      - run: kind load docker-image "$IMAGE"
      - run: kubectl --kubeconfig "$RUNNER_TEMP/kubeconfig" wait nodes --all --for condition=Ready --timeout 5m
      - run: make smoke ARGS="--kubeconfig $RUNNER_TEMP/kubeconfig --image $IMAGE"

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
      - run: docker build --tag localhost/gangway .
      - run: docker run --rm --read-only --cap-drop=ALL --network=none localhost/gangway demo --exit
