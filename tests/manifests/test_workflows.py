"""GitHub's workflows keep up with the chart, and run no download that they have not checked."""

import hashlib
import os
import subprocess
import sys
import tarfile

import pytest
import yaml

from tests.kit.harness.chart import CHART, MANIFESTS
from tests.kit.harness.programs import KUBERNETES

GITHUB = MANIFESTS.parent / ".github"
TARBALL = "kubernetes-server-linux-amd64.tar.gz"


def jobs(workflow):
    return yaml.safe_load((GITHUB / "workflows" / workflow).read_text())["jobs"]


@pytest.mark.parametrize("job", ["end-to-end", "smoke"])
def test_every_version_that_the_chart_knows_is_run(job):
    known = list(yaml.safe_load((CHART / "values.yaml").read_text())["scheduler"]["versions"])
    matrix = jobs("ci.yaml")[job]["strategy"]["matrix"]
    assert matrix["kubernetes"] == known
    assert [extra["kubernetes"] for extra in matrix["include"]] == known[-1:]


def test_a_release_waits_for_ci():
    release = jobs("release.yaml")
    assert release[release["publish"]["needs"]]["uses"] == "./.github/workflows/ci.yaml"


@pytest.mark.skipif(sys.platform != "linux", reason="the script is for Linux")
@pytest.mark.parametrize(
    ("stable", "is_intact", "is_unpacked"),
    [("v1.36.9", True, True), ("v1.36.9", False, False), ("v1.35.9", True, False)],
)
def test_only_an_intact_release_of_the_version_is_unpacked(tmp_path, stable, is_intact, is_unpacked):
    (release := tmp_path / "site" / stable).mkdir(parents=True)
    (release.parent / "stable-1.36.txt").write_text(stable)
    with tarfile.open(release / TARBALL, "w:gz") as archive:
        for name in (*KUBERNETES, "kubelet"):
            archive.addfile(tarfile.TarInfo(f"kubernetes/server/bin/{name}"))
    checksum = hashlib.sha256((release / TARBALL).read_bytes() if is_intact else b"another").hexdigest()
    (release / f"{TARBALL}.sha256").write_text(checksum)
    curl = tmp_path / "curl"
    curl.write_text(f'#!/bin/bash\nurl=${{!#}}\ncp "{release.parent}/${{url#*/release/}}" "${{@: -2:1}}"\n')
    curl.chmod(0o755)

    command = [GITHUB / "download-kubernetes.sh", "1.36", tmp_path / "got"]
    result = subprocess.run(command, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}, capture_output=True, text=True)
    assert (result.returncode == 0) == is_unpacked, result.stderr
    assert set(os.listdir(tmp_path / "got" / "bin")) == (set(KUBERNETES) if is_unpacked else set())
