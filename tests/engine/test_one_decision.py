"""A lone pod gets what a gang of one gets, and the service, `why`, `fit` and the page say the same of it."""

import ast
import copy
from pathlib import Path

import pytest

import extender
from extender.engine.reports.pods import waiting_pod_reports
from extender.fit.submission import Submission
from extender.fit.trial import try_out
from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from extender.objects.pods import format_time
from extender.snapshot.snapshot import Snapshot
from extender.snapshot.survey import Scheduler, Survey
from extender.why.inquiry import Inquiry
from tests.kit.model.autoscaler import Pool
from tests.kit.model.model import Model
from tests.kit.rigs.cloud import Cloud
from tests.kit.rigs.preempting import PreemptingModel
from tests.kit.rigs.quotas import Sharing

GATED = {"schedulingGates": [{"name": "gangway.dev/gang"}]}
SOON = {"claims": {"afterSeconds": 30}}
as_either = pytest.mark.parametrize("alone", [True, False], ids=["lone pod", "gang of one"])


def work(alone, gpus, **spec):
    """Its pod is named w."""
    namespace = spec.get("namespace", "default")
    return (
        [pod("w", gpus, **spec)]
        if alone
        else [pod_group("g", 1, namespace=namespace), pod("w", gpus, group="g", **spec)]
    )


def snapshot(model, only_in=None):
    """With `only_in`, as a user sees the cluster who may read only that namespace."""
    objects = {kind: copy.deepcopy(model.api.objects(kind)) for kind in model.engine.kinds}
    objects[kinds.EVENTS] = [
        {
            "metadata": {"namespace": each.target.namespace, "name": str(number)},
            "involvedObject": {"kind": each.target.kind.name, "name": each.target.name},
            "reason": each.reason,
            "message": each.text,
            "lastTimestamp": format_time(model.clock.now),
        }
        for number, each in enumerate(model.events())
    ]
    survey = Survey(taken_at=model.clock.now, schedulers=[Scheduler(source="the model", names=["gangway"])])
    if only_in:
        survey.unread = {kinds.NODES.resource: "forbidden", kinds.PODS.resource: "forbidden elsewhere"}
        survey.read_only_in = {kinds.PODS.resource: only_in}
        objects = {
            kind: [it for it in its if it["metadata"].get("namespace") == only_in] for kind, its in objects.items()
        }
    return Snapshot(objects, survey, model.config)


def foretold(model, raws):
    stamped = [raw | {"metadata": raw["metadata"] | {"uid": raw["kind"]}} for raw in copy.deepcopy(raws)]
    of_kind = {"Pod": kinds.PODS, "PodGroup": kinds.POD_GROUPS}
    return try_out(snapshot(model), Submission([(of_kind[raw["kind"]], raw) for raw in stamped])).forecasts[0]


def why(model, name="w", namespace="default", only_in=None):
    return Inquiry(snapshot(model, only_in)).pod(namespace, name).reasons[0]


def row_of(model, name):
    return next(row for row in waiting_pod_reports(model.engine) if row and name in row["names"])


def owned(raw):
    raw["metadata"]["ownerReferences"] = [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "web"}]
    return raw


@as_either
def test_all_say_that_a_pod_is_over_a_limit(alone):
    model = Model(n1=1)
    raws = work(alone, 1, tolerations=[{"key": f"k{number}", "operator": "Exists"} for number in range(1100)])
    assert foretold(model, raws).reason.code == "OverLimit"

    model.add(*raws)

    shown = row_of(model, "w")["reason"] if alone else model.reason("g")
    assert (model.bound(), why(model).code, shown["code"]) == ({}, "OverLimit", "OverLimit")


@as_either
def test_fit_foretells_a_consolidation(alone):
    model = PreemptingModel({"preemption": {"consolidate": True}}, n1=2, n2=2)
    model.add(*(owned(pod(f"on-{name}", 1, nodeName=name)) for name in ("n1", "n2")))
    forecast = foretold(model, work(alone, 2))

    model.add(*work(alone, 2))

    assert (forecast.reason, forecast.victims) == (None, [f"default/{name}" for name in model.terminating()])
    assert len(model.finish_deletions()) == 1
    model.advance(2)
    assert model.bound("w") == forecast.placements


@as_either
@pytest.mark.parametrize("mode", ["pods", "request"])
def test_gated_work_gets_a_node_from_an_autoscaler(alone, mode):
    cloud = Cloud(mode, Pool(3))
    cloud.add(*work(alone, 8, **GATED))
    cloud.advance(120)
    assert (list(cloud.bound()), len(cloud.api.objects(kinds.NODES))) == (["w"], 1)


def test_no_more_lone_pods_are_shown_to_an_autoscaler_than_their_quota_allows():
    model = Sharing({"autoscaling": {"mode": "pods"}}, n1=1)
    model.submit("other", 1)
    model.quotas(a=(0, 3))
    names = model.submit("a", *[1] * 8, **GATED)
    model.advance(600)
    assert [name for name in names if not model.pod(name)["spec"].get("schedulingGates")] == names[:3]


@as_either
def test_work_without_devices_outlasts_a_stream_of_small_pods(alone):
    model = Model(SOON)
    model.add(node("n1", 0, cpu=8), *(pod(f"small{number}", 0, cpu=2) for number in range(4)), *work(alone, 0, cpu=8))
    for number in range(4, 20):
        model.advance(10)
        model.add(pod(f"small{number}", 0, cpu=2))
        model.remove(*list(model.bound("small"))[:1])
    assert list(model.bound()) == ["w"]


@as_either
@pytest.mark.parametrize("order", ["fair", "age"])
def test_older_work_goes_before_a_younger_gang_of_its_own_team(alone, order):
    model = Model({"queue": {"order": order}}, n1=2)
    model.run("first", 2, "n1")
    model.add(*work(alone, 2))
    model.advance(5)
    model.gang("young", [1, 1])
    model.remove("first")
    model.advance(2)
    assert list(model.bound()) == ["w"]


def test_like_pods_each_get_a_start_time_and_a_further_member_gets_a_row():
    model = Model(SOON, n1=1)
    model.run("first", 1, "n1", activeDeadlineSeconds=3600)
    model.add(*(owned(pod(name, 1, activeDeadlineSeconds=3600)) for name in ("p0", "p1")))
    model.advance(60)
    first, second = (why(model, name).evidence for name in ("p0", "p1"))
    assert first["startsBy"] < second["startsAbout"]
    model.gang("g", [0, 1], minimum=1)
    model.advance(5)
    assert row_of(model, "g2")["reason"]["code"] == "NoRoom"


@pytest.mark.parametrize("only_in", [None, "b"], ids=["administrator", "owner"])
def test_why_names_whom_idle_devices_are_held_for_and_until_when(only_in):
    model = Model(SOON, n1=4)
    model.run("first", 2, "n1", activeDeadlineSeconds=3600)
    model.run("busy", 0, "n1", namespace="b")
    model.gang("large", [4])
    model.advance(40)
    model.add(pod("w", 1, namespace="b"))
    model.advance(60)

    reason = why(model, namespace="b", only_in=only_in)

    assert (model.bound("w"), reason.code) == ({}, "RoomHeld")
    assert reason.text.endswith("another team's work" if only_in else "gang default/large")
    assert reason.evidence["heldUntil"] and "Wait" in reason.remedy


def test_idle_devices_are_not_claimed_for_work_that_wants_none():
    model = Model(SOON)
    model.add(node("n1", 8, cpu=64), pod("stays", 0, cpu=1, namespace="a"), pod("all-cpus", 0, cpu=64, namespace="a"))
    model.advance(60)
    model.add(pod("w", 1, cpu=1, namespace="b"), pod("no-gpu", 0, cpu=1, namespace="b"))
    assert set(model.bound()) == {"stays", "w"}


def test_unlike_pods_together_show_an_autoscaler_no_more_than_their_quota():
    model = Sharing({"autoscaling": {"mode": "pods"}}, n1=1)
    model.submit("other", 1)
    model.quotas(a=(0, 2))
    names = [model.submit("a", 1, cpu=f"{500 + number}m", **GATED)[0] for number in range(8)]
    model.advance(600)
    assert sum(not model.pod(name)["spec"].get("schedulingGates") for name in names) == 2


def test_an_owner_who_cannot_see_the_room_is_told_the_services_latest_reason():
    model = Sharing({}, n1=1)
    model.submit("other", 1)
    model.quotas(a=(0, 0))
    (name,) = model.submit("a", 1, **GATED)
    assert why(model, name, "a", only_in="a").code == "NeverFitsQuota"
    model.set_quota("a", max=1)
    model.advance(30)
    assert why(model, name, "a", only_in="a").code == "NoRoom"


def test_nothing_branches_on_a_reasons_code():
    """Code asks for a reason's traits."""
    found = []
    for path in Path(extender.__file__).parent.rglob("*.py"):
        tests = (
            node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Compare | ast.MatchValue)
        )
        for test in tests:
            names = (
                each.value.id
                for each in ast.walk(test)
                if isinstance(getattr(each, "value", None), ast.Name)
                and isinstance(each, ast.Attribute)
                and each.attr.isupper()
            )
            found += [f"{path.name}:{test.lineno}"] * ("Code" in names)
    assert found == []
