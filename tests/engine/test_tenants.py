"""No object stops the service, outranks a higher priority for long, or keeps room without end."""

import json

import pytest

from extender.engine.effects import Bind, Outcome, Result
from extender.engine.holds import planner
from extender.engine.permit import steering
from extender.engine.permit.commit import Committer
from extender.engine.reconcile.run import RunTracker
from extender.engine.writes import status
from extender.gangs.gang import Gang
from extender.ledger.ledger import Ledger
from extender.memory.objects import GPU, GROUP_LABEL, node, pod, pod_group
from extender.objects import kinds, limits
from extender.objects.selectors import HOSTNAME
from extender.policies import policy_set
from tests.engine.test_faults import fail_bindings, never_offer
from tests.kit.model import Model

STARTED = "gangway.dev/started"


def containing(**nodes):
    model = Model(**nodes)
    model.engine.parts.containment.enabled = True
    return model


def poison(monkeypatch, owner, name):
    """The method fails for whatever is called bad, until that gets the label `mended`."""
    real = getattr(owner, name)

    def failing(self, subject, *others, **options):
        pods = subject.members.all.values() if isinstance(subject, Gang) else [getattr(subject, "pod", subject)]
        if any(each.name.startswith("bad") for each in pods) and not any("mended" in each.labels for each in pods):
            raise ZeroDivisionError
        return real(self, subject, *others, **options)

    monkeypatch.setattr(owner, name, failing)


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (RunTracker, "follow"),
        (planner.Planner, "request"),
        (steering.Steering, "invite"),
        (steering.Steering, "steer"),
        (Committer, "hold"),
        (Committer, "commit_if_ready"),
    ],
)
def test_a_gang_that_the_engine_fails_on_is_set_aside_until_it_changes(monkeypatch, owner, name):
    poison(monkeypatch, owner, name)
    model = containing(n1=4)
    model.gang("bad", [2, 2], schedulingGates=[{"name": "gangway.dev/gang"}])
    model.gang("good", [2, 2])
    model.advance(60)
    assert (sorted(model.bound()), model.reason("bad")["code"]) == (["good1", "good2"], "InternalError")
    assert (model.counts["set_aside"], len(model.events("InternalError")), model.holds, model.calls) == (1, 1, [], {})
    model.remove("good1", "good2")
    model.patch("bad1", {"metadata": {"labels": {"mended": ""}}})
    model.advance(5)
    assert len(model.bound("bad")) == 2


def test_an_error_while_publishing_sets_only_that_gang_aside(monkeypatch):
    poison(monkeypatch, status.StatusWriter, "publish")
    model = containing(n1=4)
    model.gang("bad", [8])
    model.gang("good", [2, 2])
    model.advance(60)
    assert (len(model.bound()), model.counts["set_aside"], model.counts["rebuilt"]) == (2, 1, 0)


def test_a_lone_pod_that_the_engine_fails_on_is_refused_with_a_reason(monkeypatch):
    poison(monkeypatch, policy_set.PolicySet, "score")
    model = containing(n1=4, n2=4)
    model.add(pod("bad", 1), pod("good", 1))
    model.advance(5)
    assert (list(model.bound()), model.failure("bad").partition(":")[0]) == (["good"], "InternalError")
    model.patch("bad", {"metadata": {"labels": {"mended": ""}}})
    model.advance(5)
    assert len(model.bound()) == 2


def test_an_error_amid_the_books_rebuilds_them_with_the_culprit_still_aside(monkeypatch):
    real = Ledger.book

    def book(self, slot):
        real(self, slot)
        if slot.shape.pod.name.startswith("bad"):
            self.used.add(self.nodes.row(slot.node), slot.shape.requests)
            raise ZeroDivisionError

    monkeypatch.setattr(Ledger, "book", book)
    model = containing(n1=4, n2=4)
    model.gang("running", [2, 2])
    model.gang("bad", [2, 2])
    model.gang("good", [2, 2])
    model.advance(60)
    assert (len(model.bound("good")), model.counts["rebuilt"], model.reason("bad")["code"]) == (2, 1, "InternalError")
    assert model.report("running")["state"] == "Started"


@pytest.mark.parametrize(
    "at", ["9999-12-31T23:59:59-01:00", "0001-01-01T00:00:00+01:00", "2999-01-01T00:00:00Z", 7, None]
)
def test_no_time_in_an_annotation_stops_the_engine_or_keeps_room_for_long(at):
    model = Model(n1=8)
    record = {STARTED: json.dumps({"at": at, "earlierRunUntil": at, "deleted": 10**19, "succeeded": -1})}
    model.add(pod_group("a", 1, minResources={GPU: 8}, annotations=record))
    model.run("a1", 1, "n1", group="a")
    model.restart_extender()
    model.add(pod("other", 7))
    model.advance(65)
    assert "other" in model.bound()


def test_a_forged_record_does_not_make_a_gang_started():
    model = Model(n1=2)
    model.add(pod_group("a", 4, annotations={STARTED: json.dumps({"at": "2020-01-01T00:00:00Z"})}))
    model.run("a0", 0, "n1", group="a")
    model.add(*(pod(f"a{number}", 1, group="a") for number in (1, 2, 3)))
    assert (model.report("a")["state"], list(model.bound())) == ("PartlyBound", ["a0"])


def test_labelling_a_running_pod_into_a_gang_earns_no_rank():
    model = Model(n1=4)
    never_offer(model, "high1")
    model.gang("high", [4], priority=1000)
    model.run("low0", 0, "n1", priority=-10)
    model.gang("low", [2, 2], minimum=3, priority=-10)
    model.patch("low0", {"metadata": {"labels": {GROUP_LABEL: "low"}}})
    assert (model.report("high")["state"], list(model.bound())) == ("Reserved", ["low0"])


def test_a_partly_bound_gang_outranks_others_neither_past_its_timeout_nor_with_a_claim():
    model = Model({"claims": {"afterSeconds": 1}}, n1=4, n2=4, n3=4)
    fail_bindings(model, "low2", "low3")
    model.gang("low", [4, 4, 4], priority=-10)
    model.run("foreign", 1, model.report("low")["plan"][-1]["node"], scheduler="other")
    model.advance(5)
    model.add(pod("critical", 4, priority=2_000_000_000, preemptionPolicy="Never"))
    model.advance(5)
    assert "critical" in model.bound()

    model = Model(n1=4, n2=4)
    fail_bindings(model, "low2")
    model.gang("low", [4, 4], priority=-10)
    model.add(pod("critical", 4, priority=2_000_000_000, preemptionPolicy="Never"))
    model.advance(50)
    assert "critical" not in model.bound()
    model.advance(20)
    assert "critical" in model.bound()


def test_raising_the_minimum_of_a_started_gang_earns_no_rank():
    model = Model(n1=5)
    model.gang("a", [1])
    never_offer(model, "b1")
    model.gang("b", [4])
    model.patch("a", {"spec": {"minMember": 5}}, kind=kinds.POD_GROUPS)
    model.add(*(pod(f"a-more{number}", 1, group="a") for number in range(4)))
    assert (model.report("b")["state"], list(model.bound())) == ("Reserved", ["a1"])


def flip(model, second):
    model.patch("hog", {"metadata": {"labels": {GROUP_LABEL: "xy"[second % 2]}}})


def recreate_pod(model, second):
    model.remove("hog")
    model.add(pod("hog", 1, group="xy"[second % 2]))


def recreate_group(model, second):
    model.remove("x", kind=kinds.POD_GROUPS)
    model.add(pod_group("x", 1, minResources={GPU: 32}))


def restart_driver(model, second):
    model.remove("hog", *model.bound("hog"))
    model.add(pod("hog", 1, group="x"))


@pytest.mark.parametrize(
    ("trick", "group", "offered"),
    [
        (flip, {"min_member": 32}, True),
        (recreate_pod, {"min_member": 32}, True),
        (flip, {"min_member": 1, "minResources": {GPU: 32}}, False),
        (recreate_group, {"min_member": 1, "minResources": {GPU: 32}}, False),
        (restart_driver, {"min_member": 1, "minResources": {GPU: 32}}, True),
    ],
)
def test_no_relabelling_or_recreating_keeps_the_cluster_held(trick, group, offered):
    model = Model(**{f"n{number}": 8 for number in range(4)})
    if not offered:
        never_offer(model, "hog")
    model.add(pod_group("x", **group), pod_group("y", **group), pod("hog", 1, group="x"))
    model.add(pod("other", 8, namespace="other"))
    for second in range(1, 70 if trick is recreate_group else 15):  # that one keeps its first hold to the end
        model.advance(1)
        model.watch_stalled = True  # so that the room is never seen to be free between the two halves of a trick
        trick(model, second)
        model.watch_stalled = False
    assert "other" in model.bound()


@pytest.mark.parametrize("minimum", [1999, 9_999, 99_999])
def test_one_pod_with_a_huge_minimum_harms_nobody(minimum):
    model = Model()
    model.add(*(node(f"n{number}", 1, pods=100_000) for number in range(2)))
    model.add(pod_group("huge", minimum), pod("huge1", cpu=0, memory=0, group="huge"))
    model.gang("a", [1, 1], priority=1)
    assert (len(model.bound("a")), model.report("huge")["slots"] <= limits.SLOTS_AHEAD) == (2, True)


TERM = {"labelSelector": {"matchLabels": {"app": "a"}}, "topologyKey": HOSTNAME}


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        (
            {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [TERM] * 1100}}},
            "1100 affinity",
        ),
        ({"resources": {f"example.com/r{number}": 1 for number in range(5000)}}, "resource names"),
        ({"tolerations": [{"key": f"k{number}"} for number in range(2000)]}, "2000 node requirements"),
    ],
    ids=["terms", "resources", "tolerations"],
)
def test_a_pod_past_a_limit_is_refused_by_its_name(spec, named):
    model = Model(n1=4)
    model.gang("a", [1], labels={"app": "a"}, **spec)
    model.add(pod("lone", 1, **spec))
    model.advance(5)
    assert (model.bound(), model.reason("a")["code"]) == ({}, "OverLimit")
    assert named in model.reason("a")["text"] and named in model.failure("lone")


def test_a_gang_with_too_many_kinds_of_member_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "SHAPES_OF_A_GANG", 3)
    model = Model(n1=16)
    model.gang("a", [1, 2, 3, 4], schedulingGates=[{"name": "gangway.dev/gang"}])
    assert "4 kinds of member" in model.reason("a")["text"]


def test_resources_that_no_node_has_get_no_column_and_leave_nothing_behind():
    model = Model(n1=4)
    model.run("odd", 1, "n1", resources={f"example.com/r{number}": 1 for number in range(500)})
    used = model.engine.parts.cluster.ledger.used
    model.patch("n1", {"status": {"allocatable": {"example.com/r7": "1"}}}, kind=kinds.NODES)
    assert not model.engine.filter(pod("second", resources={"example.com/r7": 1}), ["n1"]).passed
    model.remove("odd")
    assert sorted(used) == ["cpu", "example.com/r7", "memory", GPU, "pods"]


@pytest.mark.parametrize("denied", ["a1", "a4"])
def test_a_denied_binding_is_found_by_a_dry_run_before_any_is_written(denied):
    model, dry_runs = Model(n1=8), []

    def apply(write):
        if isinstance(write, Bind):
            dry_runs.extend([write] * write.dry_run)
            if write.target.name == denied:
                return Outcome(Result.REFUSED, "the policy denied request")
        return model.api.apply(write)

    model.apply = apply
    model.gang("a", [1, 1, 1, 2])
    assert len(dry_runs) <= 2
    model.advance(100)
    assert (model.bound(), model.reason("a")["code"]) == ({}, "BindFailed")
    assert "the policy denied request" in model.reason("a")["text"]
