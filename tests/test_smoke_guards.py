"""What keeps the smoke test off a cluster that nobody named. Its kubectl and helm are stand-ins here."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.smoke.objects import chart_values, image_values

ROOT = Path(__file__).parents[1]
DIGEST = "sha256:" + "a" * 64
STAND_IN = """#!/bin/sh
echo "$* [$KUBECONFIG$HELM_KUBEAPISERVER$KUBERNETES_SERVICE_HOST]" >> "$HOME/calls"
case "$*" in
  *get-contexts*) echo production staging ;;
  *deployments*) echo '{"items": [{"metadata": {"namespace": "gangway-system"}}]}' ;;
  *) exit 1 ;;
esac
"""


@pytest.fixture
def refusal(tmp_path):
    """What it says, and the commands that it ran."""
    for name in ("kubectl", "helm"):
        (tmp_path / name).write_text(STAND_IN)
        (tmp_path / name).chmod(0o755)
    for name in ("calls", "usual", "named"):
        (tmp_path / name).touch()
    env = {"PATH": tmp_path, "HOME": tmp_path, "PYTHONPATH": ROOT, "KUBECONFIG": tmp_path / "usual"}
    env |= {"HELM_KUBEAPISERVER": "another", "KUBERNETES_SERVICE_HOST": "another"}

    def run(*flags):
        # With -S it finds no installed package.
        command = [sys.executable, "-S", "-m", "tests.smoke", *flags]
        result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert result.returncode == 2, result.stderr
        return result.stderr, (tmp_path / "calls").read_text().splitlines()

    return run


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--image=a"], "required: --kubeconfig"),
        (["--image=a", "--kubeconfig="], "is not a file"),
        (["--kubeconfig=named"], "--image --clean is required"),
        (["--kubeconfig=named", "--image="], "invalid image"),
        (["--kubeconfig=named", "--clean=gangway-system"], "not the name of a run"),
    ],
)
def test_nothing_is_run_on_a_guess(refusal, flags, complaint):
    said, calls = refusal(*flags)
    assert complaint in said and not calls


@pytest.mark.parametrize("flags", [[], ["--context=absent"]])
def test_one_of_several_contexts_must_be_named(refusal, flags):
    said, calls = refusal("--kubeconfig=named", "--image=a", *flags)
    assert "production, staging" in said and len(calls) == 1


def test_only_the_named_cluster_is_asked_and_one_with_gangway_is_left_alone(refusal, tmp_path):
    said, (_, asked) = refusal("--kubeconfig=named", "--context=staging", "--image=a")
    named = (tmp_path / "named").resolve()
    assert asked.startswith(f"--kubeconfig={named} --context=staging ") and asked.endswith(f"[{named}]")
    assert "Gangway is installed in gangway-system" in said


def test_it_shares_no_code_with_gangway():
    script = "import sys, tests.smoke.__main__; print('extender' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "False\n"


@pytest.mark.parametrize(
    ("reference", "parts"),
    [
        ("localhost/gangway:0.1.0", ("localhost/gangway", "0.1.0", "")),
        ("registry.example:5000/gangway", ("registry.example:5000/gangway", "", "")),
        (f"registry.example:5000/gangway:7@{DIGEST}", ("registry.example:5000/gangway", "7", DIGEST)),
    ],
)
def test_an_image_is_split_as_the_chart_takes_it(reference, parts):
    assert tuple(image_values(reference).values()) == parts


def test_an_image_with_no_tag_is_the_same_for_the_chart_as_for_the_gangs():
    assert chart_values("run", "gangway", None)["extender"]["image"]["tag"] == "latest"
