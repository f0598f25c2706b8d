"""`why` opens with the cause, the time and one remedy, and each of them is true."""

import shlex

import orjson
import pytest
import yaml

from extender.memory.objects import node, pod, pod_group
from extender.objects.pods import format_time
from tests.explain.causes import AUTOSCALED, CAUSES
from tests.explain.rig import NOW, aged, event, gang, gangway, owned, owner, refused, running, snapshot_of
from tests.kit.builders.constraints import pod_term
from tests.kit.builders.quotas import quota

FULL = "0/1 nodes are available: 1 Insufficient nvidia.com/gpu."


@pytest.fixture
def why(saved):
    return lambda words, *objects: gangway("why", *words.split(), saved(snapshot_of(*objects))).stdout.splitlines()


def replica(name, revision, gpus, node_name=None, *, ready=True, **spec):
    spec |= {"labels": {"app": "web", "pod-template-hash": revision}}
    raw = running(name, gpus, node_name, **spec) if node_name else refused(pod(name, gpus, **spec), FULL)
    raw["status"] |= {"conditions": [{"type": "Ready", "status": str(ready)}]} if node_name else {}
    raw = owned(raw, owner("ReplicaSet", f"web-{revision}"))
    raw["metadata"]["ownerReferences"][0]["controller"] = True
    return aged(raw, 900 if revision == "old" else 20)


@pytest.mark.parametrize("cause", CAUSES.values(), ids=CAUSES)
def test_every_answer_opens_with_the_cause_the_time_and_a_remedy(why, cause):
    for target, code in cause.asked.items():
        first, time, remedy, *rest = why(target, *cause.objects)
        assert first.startswith(f"{code}: ")
        assert time.startswith(("  Starts ", "  No start time"))
        assert remedy.startswith("  Remedy: ")
        assert rest[:1] in ([], [""])


def test_a_large_gang_gets_three_lines_and_the_rest_when_it_asks(why, saved):
    nodes = [node(f"n{number}", 8, labels={"rack": str(number // 4)}) for number in range(16)]
    busy = [running(f"r{number}", 4, f"n{number}", activeDeadlineSeconds=3600) for number in range(16)]
    for raw in busy:
        raw["status"]["startTime"] = format_time(NOW - 60)
    objects = *nodes, *busy, *gang("big", [8] * 12)
    brief, verbose = why("big", *objects), why("-v big", *objects)
    assert len(brief) == 3 and brief[1].startswith("  Starts ") and brief[1].endswith("; place 1 in the queue")
    assert verbose[:3] == brief and "  Nodes: 16" in verbose
    assert not any("Autoscaler" in line for line in verbose)
    answer = orjson.loads(gangway("why", "big", "-ojson", saved(snapshot_of(*objects))).stdout)
    assert answer["reason"]["evidence"]["funnel"] and f"  Remedy: {answer['advice']}" == brief[2]


def test_an_autoscaler_that_runs_is_still_spoken_of(why):
    racks = [node(name, 2, labels={"rack": name, **AUTOSCALED}) for name in "xy"]
    waiting = gang("a", [2, 2], group={"annotations": {"gangway.dev/required-topology": "rack"}})
    assert any(line.startswith("  Autoscaler: ") for line in why("-v a", *racks, *waiting))


@pytest.mark.parametrize(
    ("cluster", "new", "strategy"),
    [
        ([node("n1", 4), replica("a", "old", 4, "n1")], replica("p", "new", 4), "maxUnavailable"),
        ([node("n1", 4), *(replica(it, "old", 2, "n1") for it in "ab")], replica("p", "new", 4), "Recreate"),
        ([node("n1", 8), quota("default", 4, 4), replica("a", "old", 4, "n1")], replica("p", "new", 4), "maxUnav"),
        (
            [node("n1", 8), replica("a", "old", 1, "n1")],
            replica("p", "new", 1, affinity={"podAntiAffinity": pod_term(app="web")}),
            "maxUnavailable",
        ),
    ],
    ids=["devices", "of two replicas", "quota", "node"],
)
def test_a_rollout_that_waits_for_its_own_old_replicas_is_named(why, cluster, new, strategy):
    cause, time, remedy = why("p", *cluster, new)
    assert "the rollout of Deployment default/web" in cause and "default/a" in time
    *command, patch = shlex.split(remedy.split("`")[1])
    assert command == ["kubectl", "-n", "default", "patch", "deployment", "web", "-p"]
    assert strategy in str(orjson.loads(patch)["spec"]["strategy"])
    assert "rollout" in "".join(why("", *cluster, new, pod("other", 8, cpu=60), pod("third", 8)))


@pytest.mark.parametrize(
    "others",
    [
        [replica("a", "old", 1, "n1"), running("other", 3, "n1")],
        [replica("a", "old", 2, "n1"), replica("b", "new", 2, "n1", ready=False)],
    ],
    ids=["others have the room", "it is still moving"],
)
def test_a_rollout_is_not_blamed_for_what_it_does_not_cause(why, others):
    assert "rollout" not in why("p", node("n1", 4), *others, replica("p", "new", 2))[0]


@pytest.mark.parametrize("scheduler", ["gangway", "default-scheduler"])
def test_nobody_is_told_to_wait_for_a_pod_that_never_ends(why, scheduler):
    objects = node("n1", 4), replica("a", "old", 4, "n1"), refused(pod("p", 2, scheduler=scheduler), FULL)
    _, time, *rest = why("-v p", *objects)
    assert "never end: default/a" in time
    assert "wait" not in " ".join(rest).lower()


def test_a_list_does_not_advise_waiting_for_it_either(why):
    printed = why("", node("n1", 4), replica("a", "old", 4, "n1"), *gang("g", [2, 2]), *gang("h", [2, 2]))
    assert [line for line in printed if "Remedy" in line] == [
        "  Remedy: Have default/a moved, scaled down or marked gangway.dev/interruptible."
    ]


def test_work_behind_other_work_is_not_told_to_change_its_priority(why):
    printed = why("-v b", node("n1", 4), *gang("a", [2, 2]), *gang("b", [2, 2]))
    assert printed[0].startswith("Queued") and "priority" not in "".join(line for line in printed if "emed" in line)


@pytest.mark.parametrize(("ending", "advised"), [("", True), (", as borrowed room is taken back", False)])
def test_a_higher_priority_is_advised_only_to_a_victim_of_priority(why, ending, advised):
    told = event(pod("v"), "Preempted", f"Evicted to make room for another team's work{ending}")
    printed = " ".join(why("pod/v", node("n1"), told))
    assert "was preempted by another team's work," in printed
    assert ("higher priority" in printed, "quota's min" in printed) == (advised, not advised)


@pytest.mark.parametrize(
    "objects",
    [[node("n1", 4), quota("default", 0, 0)], [node("n1", 1), running("r", 1, "n1")]],
    ids=["a paused team", "one device"],
)
def test_nobody_is_told_to_ask_for_less_than_the_least(why, objects):
    assert "for less" not in " ".join(why("-v p", *objects, pod("p", 1)))


def test_adding_nodes_is_said_once(why):
    apart = {"labels": {"app": "x"}, "affinity": {"podAntiAffinity": pod_term(app="x")}}
    (remedies,) = (line for line in why("-v a", node("n1", 4), *gang("a", [1, 1], **apart)) if "All remedies" in line)
    assert remedies.count("add nodes") == 1


@pytest.mark.parametrize(
    "objects",
    [[node("cpu"), pod("p", 1)], [pod("p", 1)], [node("small", 1), pod("p", 2)]],
    ids=["a pool at zero", "no node", "small nodes"],
)
def test_whoever_is_told_to_add_nodes_is_not_told_that_they_would_not_help(why, objects):
    printed = why("-v p", *objects)
    assert "add " in " ".join(printed).lower()
    assert [line for line in printed if "would help" in line] == [
        "  More nodes would help: only of another kind than today's"
    ]


@pytest.mark.parametrize("knows_uid", [True, False])
@pytest.mark.parametrize("is_member", [True, False])
@pytest.mark.parametrize("target", ["pod/v", "v"])
def test_a_new_pod_with_the_name_of_an_earlier_victim_is_not_warned(why, knows_uid, is_member, target):
    told = event({**pod("v"), "metadata": {"name": "v", "uid": "earlier" * knows_uid}}, "Preempted", "by x", ago=540)
    new = [pod_group("g", 1), pod("v", 8, group="g")] if is_member else [pod("v", 8)]
    for asked in (target, *["podgroup/g"] * is_member):
        assert "reempt" not in " ".join(why(asked, node("n1", 4), told, *new))


def test_an_elastic_gang_shows_how_far_it_has_grown_and_what_it_holds(saved):
    nodes = [node(f"n{number}", 8) for number in range(6)]
    members = [running(f"m{number}", 8, f"n{number}", group="job") for number in range(6)]
    members += [pod(f"m{number}", 8, group="job") for number in range(6, 16)]
    header, row = gangway("gangs", saved(snapshot_of(*nodes, pod_group("job", 4), *members))).stdout.splitlines()
    cells = dict(zip(header.split(), row.split(), strict=False))
    assert (cells["BOUND"], cells["DEVICES"]) == ("6/16", "gpu=48")


@pytest.mark.parametrize("time", ["9999-12-31T23:59:59-01:00", "0001-01-01T00:00:00+01:00"])
@pytest.mark.parametrize("field", ["creationTimestamp", "deletionTimestamp"])
@pytest.mark.parametrize("command", ["why", "gangs", "quotas", "nodes", "doctor"])
def test_a_time_beyond_the_calendar_is_refused_by_its_field(tmp_path, time, field, command):
    odd, path = running("r", 4, "n1"), tmp_path / "cluster.yaml"
    odd["metadata"][field] = time
    path.write_text(yaml.safe_dump_all([node("n1", 4), odd, *gang("a", [2, 2])]))
    result = gangway(command, f"--snapshot={path}")
    assert result.exit_code == 2 and field in result.stderr and "is not a time" in result.stderr


def test_work_behind_a_gang_that_has_no_start_time_is_told_so(saved):
    first = gang("first", [8, 8], activeDeadlineSeconds=3600)
    second = gang("second", [8], nodeSelector={"kubernetes.io/hostname": "n2"})
    objects = [node("n1", 8), node("n2", 8), running("notebook", 8, "n1"), *(aged(raw, 900) for raw in first), *second]
    said = gangway("why", "gang/second", saved(snapshot_of(*objects))).stdout
    assert "No start time; it is behind pods that have none: default/first" in said
