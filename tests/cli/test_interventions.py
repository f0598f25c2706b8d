"""What `hold`, `expedite` and `resume` would write, and what `why` and `doctor` say of it."""

import orjson
import pytest
import yaml

from extender.doctor.checkup import examine
from extender.memory.objects import node, pod
from tests.explain.rig import gang, gangway, owned, owner, running, snapshot_of

JOB = owner("Job", "train", spec={"parallelism": 2})
RAY_JOB = owner("RayJob", "tune", "ray.io/v1")
RAY_CLUSTER = owned(owner("RayCluster", "tune-x1", "ray.io/v1"), RAY_JOB)


def cluster():
    pods = [owned(pod(f"train-{number}", 4), JOB) for number in range(2)]
    return [node("n1", 8), running("first", 8, "n1"), *pods, *gang("g", [1, 1]), owned(pod("head", 1), RAY_CLUSTER)]


@pytest.fixture
def run(tmp_path):
    def run(*arguments, more=()):
        items = [*cluster(), JOB, RAY_JOB, RAY_CLUSTER, owner("CronJob", "nightly"), *more]
        (path := tmp_path / "cluster.json").write_bytes(orjson.dumps({"kind": "List", "items": items}))
        return gangway(*arguments, "--snapshot", path)

    return run


def written(run, *arguments):
    result = run(*arguments, "--dry-run")
    assert result.exit_code == 0, result.output
    return yaml.safe_load(result.stdout)


@pytest.mark.parametrize(
    ("typed", "name", "workloads"),
    [
        ("job/train", "job.train", ["Job/train"]),
        ("jobs.batch/train", "job.train", ["Job/train"]),
        ("pod/train-1", "pod.train-1", ["Pod/train-1"]),
        ("gang/g", "podgroup.g", ["PodGroup/g"]),
        ("rayjob/tune", "rayjob.tune", ["RayJob/tune", "RayCluster/tune-x1"]),
        ("team/default", "team", []),
    ],
)
def test_a_hold_names_what_the_pods_tell_of(run, typed, name, workloads):
    raw = written(run, "hold", typed, "--reason", "why not")
    assert raw["metadata"] == {"name": name, "namespace": "default"} and "until" not in raw["spec"]
    assert ["/".join(each.values()) for each in raw["spec"].get("workloads", ())] == workloads


def test_an_expedite_is_for_a_day_and_for_the_size_that_the_work_has(run):
    spec = written(run, "expedite", "job/train")["spec"]
    assert (spec["upTo"]["pods"], spec["upTo"]["devices"]) == (2, 8) and spec["until"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["hold", "job/trian"], "train"),
        (["hold", "train"], "as in job/train"),
        (["hold", "cronjob/nightly"], "makes a new Job each time"),
        (["hold", "gang/none"], "gang"),
        (["hold", "job/train", "--reason", "x" * 300], "at most 256"),
        (["expedite", "job/train", "--for", "soon"], "soon"),
    ],
)
def test_bad_input_is_named(run, arguments, complaint):
    result = run(*arguments, "--dry-run")
    assert result.exit_code == 2 and complaint in result.output


def test_why_gives_the_reason_and_resume_finds_the_order(run):
    hold = written(run, "hold", "job/train", "--reason", "it fills the disk")
    said = " ".join(run("why", "job/train", more=[hold]).stdout.split())
    assert "is held by an administrator: it fills the disk" in said and "gangway resume job/train -n default" in said
    assert "would no longer be held (it fills the disk)" in run("resume", "jobs/train", "--dry-run", more=[hold]).stdout
    assert run("resume", "pod/train-0", "--dry-run", more=[hold]).exit_code == 1
    assert any("job/train in default" in each.text for each in examine(snapshot_of(*cluster(), hold)).warnings)


def test_why_says_that_work_is_expedited(run):
    expedite = written(run, "expedite", "gang/g", "--reason", "the paper is due")
    assert "the paper is due" in run("why", "gang/g", more=[expedite]).stdout


def test_fit_does_not_say_that_it_takes_the_room_of_held_work(run, tmp_path):
    hold = written(run, "hold", "gang/g")
    (path := tmp_path / "new.yaml").write_text(yaml.safe_dump_all(gang("new", [1], priority=5)))
    said = run("fit", "-f", path, more=[hold, node("n2", 3)]).stdout
    assert said.startswith("Would start") and "gang default/g" not in said
