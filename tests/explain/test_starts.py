"""What `why`, `fit` and `gangs` say of when work will start."""

import time

import pytest
import yaml
from click.testing import CliRunner

from extender.cli import main
from extender.memory.objects import node, pod, pod_group

HINT = "gangway.dev/expected-duration"


@pytest.fixture
def gangway(tmp_path, monkeypatch):
    """It is 12:20. A pod has run on the only node since 12:00, and the gang `big` has waited since 12:10."""

    def at(minute, raw):
        raw["metadata"]["creationTimestamp"] = moment = f"2025-01-31T12:{minute:02}:00Z"
        return raw | ({"status": {"phase": "Running", "startTime": moment}} if "nodeName" in raw["spec"] else {})

    def run(resident, *arguments, new=()):
        objects = [
            at(20, node("n1", 8)),
            at(0, pod("last", 2, nodeName="n1", **resident)),
            at(10, pod_group("big", 1)),
            at(10, pod("big-0", 8, group="big", activeDeadlineSeconds=3600)),
            at(20, pod("other", nodeName="n1")),
        ]
        (tmp_path / "cluster.yaml").write_text(yaml.safe_dump_all(objects))
        (tmp_path / "new.yaml").write_text(yaml.safe_dump_all(new))
        files = ["--snapshot", str(tmp_path / "cluster.yaml"), *(["-f", str(tmp_path / "new.yaml")] if new else [])]
        return CliRunner().invoke(main, [*arguments, *files], catch_exceptions=False).stdout

    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1")
        time.tzset()
        yield run
    time.tzset()


@pytest.mark.parametrize(
    ("resident", "said", "cell"),
    [
        ({"activeDeadlineSeconds": 7200}, "Starts by 2025-01-31 15:01 CET, unless", "by 2025-01-31 15:01"),
        ({"annotations": {HINT: "2h"}}, "Starts about 2025-01-31 15:01 CET;", "about 2025-01-31 15:01"),
        ({}, "it waits for pods of unknown end: default/last;", None),
    ],
)
def test_why_and_gangs_tell_the_start_in_local_time(gangway, resident, said, cell):
    assert said in gangway(resident, "why", "podgroup/big")
    table = gangway(resident, "gangs")
    assert cell in table if cell else "STARTS" not in table


@pytest.mark.parametrize("group", ["", "new"])
def test_fit_lets_short_work_into_the_claim_and_tells_long_work_its_turn(gangway, group):
    def fit(seconds):
        new = [pod("new-0", 2, group=group, activeDeadlineSeconds=seconds), *([pod_group(group, 1)] if group else [])]
        return gangway({"activeDeadlineSeconds": 7200}, "fit", new=new)

    assert fit(600).startswith("Would start:")
    assert "Starts about 2025-01-31 16:02 CET" in fit(36_000)


@pytest.mark.parametrize("kind", ["Job", "CronJob"])
def test_fit_goes_by_a_new_jobs_own_deadline(gangway, kind):
    spec = {"activeDeadlineSeconds": 600, "template": {"spec": pod("any", 2, restartPolicy="Never")["spec"]}}
    spec = spec if kind == "Job" else {"schedule": "0 * * * *", "jobTemplate": {"spec": spec}}
    job = {"apiVersion": "batch/v1", "kind": kind, "metadata": {"name": "new"}, "spec": spec}
    assert gangway({"activeDeadlineSeconds": 7200}, "fit", new=[job]).startswith("Would start:")
