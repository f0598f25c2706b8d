"""`gangway history`, `gangway usage` and `gangway simulate --history`."""

import csv
import io
import random
from unittest.mock import patch

import orjson
import pytest
import yaml

from extender.cli.reading import Source
from extender.doctor.checkup import examine
from extender.memory import objects
from extender.memory.objects import GPU, pod
from extender.objects import kinds
from extender.snapshot.snapshot import Snapshot
from extender.snapshot.survey import Denial, Survey
from tests.explain.rig import Installation, gangway, snapshot_of
from tests.history.rig import Recorded, node, of_job
from tests.kit.builders.quotas import quota
from tests.kit.dra import objects as dra
from tests.kit.model.devices import Devices
from tests.kit.model.filters import ReferenceFilters

MONTH = "--month=2023-11"  # the model's


@pytest.fixture
def evicted():
    """vision's job waits, runs, is evicted for speech's, is made again and succeeds."""
    model = Recorded(node("n1"), node("n2"))
    model.work("first", 8, 120, namespace="vision")
    model.work("train", 8, 9999, members=2, namespace="vision")
    model.wait(1920)
    model.work("secret", 8, 600, members=2, namespace="speech", priority=10)
    model.work("train", 8, 1800, members=2, namespace="vision")
    model.wait(2500)
    return model


def test_the_story_names_the_evictor_only_to_whoever_may_read_its_history(evicted):
    story = evicted.cli("history", "job/train", "-n", "vision").stdout
    assert [line.split("  ")[-1] for line in story.splitlines()] == [
        "Job/train in vision (team vision, scheduler gangway)",
        "Came with 2 pods, and waited 2m (NoRoom 2m).",
        "Started on n1, n2.",
        "Ended after 30m. 2 pods evicted for Job/secret in speech, of higher priority.",
        "Came with 2 pods, and waited 10m (NoRoom 10m).",
        "Started on n1, n2.",
        "Succeeded after 30m.",
        "Device hours: 16.00 of nvidia.com/gpu (H100)",
    ]
    assert "evicted for other work, of higher priority" in evicted.cli("history", "job/train", only="vision").stdout
    (hers,) = (each for each in evicted.store.details() if each.namespace == "vision")
    stored = str([member for job in hers.jobs() for member in job.members])
    assert "secret" not in stored and "speech" not in stored


@pytest.mark.parametrize(
    "target", ["train", "jobs/train", "Job.batch/train", "podgroup/train", "gang/train", "po/train-1"]
)
def test_a_job_answers_to_each_of_its_names(evicted, target):
    runs = orjson.loads(evicted.cli("history", target, "-ojson", only="vision").stdout)["items"]
    assert [(run["name"], run["outcome"]) for run in runs] == [("Job/train", "Evicted"), ("Job/train", "Succeeded")]


def test_the_list_has_the_latest_runs(evicted):
    rows = [line.split() for line in evicted.cli("history", "-A", "--last=2").stdout.splitlines()]
    assert [(row[1], row[-2], row[-1]) for row in rows[1:]] == [
        ("Job/secret", "2.67", "Succeeded"),
        ("Job/train", "8.00", "Succeeded"),
    ]
    missing = evicted.cli("history", "deploy/train", "-n", "vision")
    assert missing.exit_code == 1 and "Nothing is recorded of deploy/train in namespace vision" in missing.stderr


def test_usage_has_every_team_or_only_hers(evicted):
    def rows(*flags, **who):
        return list(csv.reader(io.StringIO(evicted.cli("usage", MONTH, "-ocsv", *flags, **who).stdout)))

    header, speech, vision = rows()
    assert header == ["month", "team", "resource", "model", "device_hours"]
    assert speech[:4] == ["2023-11", "speech", GPU, "H100"]
    assert [float(speech[4]), float(vision[4])] == pytest.approx([16 * 600 / 3600, 16 + 8 * 120 / 3600], abs=0.01)
    assert rows(only="vision") == rows("-n", "vision") == [header, vision]
    assert rows("--by=day")[1][:3] == ["2023-11", "2023-11-14", GPU]
    assert evicted.cli("usage", MONTH).stdout.splitlines()[-1].split() == ["(total)", GPU, "-", "18.93"]
    assert "No use is recorded for 2023-12" in evicted.cli("usage", "--month=2023-12").stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("usage --month=01/2027", "such as 2027-01"),
        ("usage --month=2027-13", "such as 2027-01"),
        ("usage --by=user", "'user' is none of team"),
        ("history job/", "not KIND/NAME"),
        ("simulate --history --seeds=2", "--seeds does not go with --history"),
        ("simulate --nodes=n.csv --days=2", "--days goes only with --history"),
        ("simulate --history", "no history is recorded yet"),
    ],
)
def test_bad_input_is_named(arguments, said):
    result = Recorded().cli(*arguments.split())
    assert result.exit_code == 2 and said in result.stderr


def test_a_quotas_name_is_not_taken_for_a_namespace():
    assert "'vision/q' is no namespace's name" in gangway("usage", "-n", "vision/q").stderr


def test_no_name_becomes_a_formula_or_an_escape_sequence():
    model = Recorded()
    model.add(of_job(pod("p", 1), "x;=1+1\n\x1b[2J", kind="=cmd|' /C calc'!A0"))
    model.wait(20)

    _, row = csv.reader(io.StringIO(model.cli("history", "-ocsv").stdout))
    assert row[1].startswith("'=cmd") and ";'=1+1" in row[1]
    assert all("\x1b" not in model.cli("history", "p", f"-o{form}").stdout for form in ("text", "csv", "json"))


def replay(model, tmp_path=None, *changes):
    objects = {kind: model.api.objects(kind) for kind in model.engine.kinds}
    flags = []
    if changes:
        (tmp_path / "changes.yaml").write_text(yaml.safe_dump_all(changes))
        flags = ["-f", tmp_path / "changes.yaml"]
    with patch.object(
        Source, "read", lambda _: (Snapshot(objects, Survey(taken_at=model.clock.now), model.config), "")
    ):
        result = model.cli("simulate", "--history", "-ojson", *flags)
    if result.exit_code:
        return result.stderr
    teams = orjson.loads(result.stdout)["teams"]
    return {each["team"]: (each["real"]["meanWaitSeconds"], each["simulated"]["meanWaitSeconds"]) for each in teams}


def test_a_replay_gives_the_waits_of_a_day_with_an_eviction(evicted):
    assert replay(evicted) == {"speech": pytest.approx((0, 0), abs=1), "vision": pytest.approx((360, 360), abs=1)}


def test_a_replay_follows_nodes_quotas_and_selectors(tmp_path):
    model = Recorded(node("n1"), node("n2"), node("old", model="V100"))
    for number in range(12):
        namespace, members = "ab"[number % 2], [0, 2][number % 3 > 0]
        model.work(
            f"j{number}",
            4 if members else 8,
            600,
            members,
            namespace=namespace,
            nodeSelector={f"{GPU}.product": "H100"},
        )
        model.wait(30)
    model.wait(3000)

    same = replay(model)
    assert all(real > 300 and simulated == pytest.approx(real, rel=0.02) for real, simulated in same.values())
    assert all(sim == 0 for _, sim in replay(model, tmp_path, *(node(f"new{n}") for n in range(12))).values())
    capped = replay(model, tmp_path, quota("a", {GPU: 0}, {GPU: 8}), *(node(f"new{n}") for n in range(12)))
    assert capped["b"][1] == 0 < next(sim for team, (_, sim) in capped.items() if team != "b")
    assert "takes only Nodes" in replay(model, tmp_path, pod("p", 1))


def test_a_replay_gives_the_waits_of_gangs_and_lone_pods_that_contend_and_backfill():
    model, dice = Recorded(*(node(f"n{number}") for number in range(6))), random.Random(1)
    for number in range(50):
        gpus, seconds, members = dice.choice([1, 2, 4, 8]), dice.randint(100, 1500), dice.choice([0, 0, 1, 2, 3])
        model.work(f"j{number}", gpus, seconds, members, namespace=dice.choice("abc"))
        model.advance(dice.randint(10, 120))
    model.wait(10_000, step=200)

    waits = replay(model).values()
    assert len(waits) == 3 and all(real > 100 and sim == pytest.approx(real, rel=0.1) for real, sim in waits)


def test_in_a_replay_a_lone_pod_evicts_as_it_did():
    model = Recorded()
    model.work("low", 8, 9999, namespace="a")
    model.wait(100)
    model.work("high", 8, 200, namespace="b", priority=10)
    model.work("low", 8, 50, namespace="a")
    model.wait(400)

    waits = replay(model)
    assert waits["b"] == pytest.approx((0, 0), abs=1) and waits["a"] == pytest.approx((100, 100), abs=1)


def test_doctor_names_a_missing_right_to_history_and_finds_no_fault():
    survey = Installation().survey()
    survey.schedulers[0].denials.append(
        Denial(permission="update histories.gangway.dev", advisory=True, stops_scheduling=False)
    )
    checkup = examine(snapshot_of(node("n1"), survey=survey))
    assert not checkup.faults and "history and usage are not kept" in checkup.warnings[0].text


def test_a_replay_has_work_that_runs_on_waits_on_or_was_withdrawn():
    model = Recorded()
    model.work("endless", 8, 10**6, namespace="a")
    model.work("withdrawn", 8, 10, namespace="b")
    model.work("waiting", 8, 10, namespace="c")
    model.wait(100)
    model.delete("withdrawn", "b")
    model.wait(200)

    waits = replay(model)
    assert waits["b"] == (100, 100) and waits["c"][0] == waits["c"][1] > 200


def test_a_replay_counts_devices_that_dra_serves():
    model = Recorded(objects.node("n1"))
    model.plug(ReferenceFilters(model))
    model.plug(Devices(model))
    model.add(dra.device_class(), dra.gpu_slice("n1", 4), dra.template("three", dra.request(3)))
    model.kubelet.work_seconds = {"p": 100, "q": 100}
    model.add(dra.pod("p", "three"), dra.pod("q", "three"))
    for name in "pq":
        model.wait(110)
        model.api.delete(kinds.PODS, "default", name)
    model.wait(20)

    ((real, simulated),) = replay(model).values()
    assert real >= 50 and simulated == pytest.approx(50, abs=1)
