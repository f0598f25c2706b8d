"""Gangway as a user gets it: from a wheel, from git, and by the Dockerfile's steps. These need a package index."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.kit.harness.chart import MANIFESTS
from tests.needs import on_path, unavailable

ROOT = MANIFESTS.parent

pytestmark = pytest.mark.timeout(900)


def run(*command, cwd, **variables):
    env = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | variables
    result = subprocess.run(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert result.returncode == 0, f"{command}:\n{result.stdout}{result.stderr}"
    return result.stdout


def check_the_demo(*command, cwd, **variables):
    output = run(*command, "demo", "--exit", cwd=cwd, **variables)
    assert "[####]" in output, "no node was packed"
    assert "train-b" in output


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=folder)
    return folder


def install(home, what):
    pip = [sys.executable, "-m", "pip", "--python=venv/bin/python"]
    run(*pip, "uninstall", "--yes", "gangway-extender", cwd=home)
    run(*pip, "install", "--no-compile", what, cwd=home)


def test_the_demo_works_from_a_wheel(home):
    run(sys.executable, "-m", "build", f"--outdir={home / 'dist'}", ROOT, cwd=home)  # by way of the sdist
    (wheel,) = (home / "dist").glob("*.whl")
    install(home, wheel)
    check_the_demo("venv/bin/gangway", cwd=home)
    assert "gangway" in run("venv/bin/kubectl-gangway", "--version", cwd=home)


def test_the_demo_works_from_a_git_url(home):
    on_path("git", "install it")
    if not (ROOT / ".git").exists():
        unavailable("this is not a git checkout")
    install(home, f"git+{ROOT.as_uri()}")
    check_the_demo("venv/bin/gangway", cwd=home)


def dockerfile():
    lines = (ROOT / "Dockerfile").read_text().replace("\\\n", " ").splitlines()
    return [line.split(maxsplit=1) for line in lines if line and not line.startswith("#")]


def test_the_images_steps_give_a_working_entry_point(tmp_path):
    """With no container engine: the same files and commands, in a folder that stands for /opt/gangway."""
    sent = {line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line.startswith("!")}
    source, prefix = tmp_path / "src", tmp_path / "opt"
    source.mkdir()
    for instruction, text in dockerfile():
        if instruction == "COPY" and not text.startswith("--from"):
            *names, target = text.split()
            for name in names:
                assert name in sent, f".dockerignore keeps {name} from the build"
                (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / target)
        elif instruction == "RUN":
            path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            run("sh", "-ec", text.replace("/opt/gangway", str(prefix)), cwd=source, PATH=path)
    shutil.rmtree(source)

    final = dict(dockerfile())
    entry_point = json.loads(final["ENTRYPOINT"])  # the exec form, so that SIGTERM reaches Gangway
    variables = dict(pair.split("=") for pair in final["ENV"].split())
    variables["PATH"] = variables["PATH"].replace("/opt/gangway", str(prefix)).removesuffix(":$PATH")
    check_the_demo(*entry_point, cwd="/", HOME="/nonexistent", **variables)
    assert "--lease" in run(*entry_point, *json.loads(final["CMD"]), "--help", cwd="/", **variables)
    run("python", "-c", "import extender.kube.backend", cwd="/", **variables)
    assert final["USER"] == "65532:65532"


def test_every_package_in_the_image_is_pinned():
    lines = (MANIFESTS / "image" / "requirements.txt").read_text().splitlines()
    assert [line for line in lines if "==" not in line and not line.startswith("#")] == []
