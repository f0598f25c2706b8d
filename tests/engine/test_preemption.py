"""Nobody is evicted for nothing."""

import json

import pytest

from extender.engine.effects import Annotate, Outcome, Result
from extender.memory.objects import pod
from extender.objects import kinds
from tests.engine.test_faults import holding
from tests.kit.model import Model
from tests.kit.model.api_faults import is_real_eviction

URGENT = {"priority": 100}


def full(config=None, **nodes):
    model = Model(config, **nodes)
    model.api.eviction_grace = 60
    for name, gpus in nodes.items():
        for number in range(gpus):
            model.run(f"low-{name}-{number}", 1, name, labels={"on": name, "app": "low"})
    return model


def evicted(model):
    model.advance(1)
    return sorted(
        raw["metadata"]["name"] for raw in model.api.objects(kinds.PODS) if "deletionTimestamp" in raw["metadata"]
    )


def budget(allowed, **labels):
    spec = {"selector": {"matchLabels": labels}}
    return {
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "pdb"},
        "spec": spec,
        "status": {"disruptionsAllowed": allowed},
    }


def uids(model, *names):
    return [model.get(name)["metadata"]["uid"] for name in names]


@pytest.mark.parametrize("restart", [False, True])
def test_a_gang_evicts_once_and_keeps_the_room_while_its_victims_leave(restart):
    model = full(n1=2, n2=2, n3=2)
    model.gang("b", [2, 2], **URGENT)
    victims = evicted(model)
    record = json.loads(model.group("b")["metadata"]["annotations"]["gangway.dev/victims"])
    assert sorted(record["victims"].values()) == [f"default/{name}" for name in victims]
    if restart:
        model.restart_extender()
    model.remove(victims[0])
    model.add(pod("rival", 1, preemptionPolicy="Never", **URGENT))
    model.advance(70)
    assert model.report("b")["state"] == "Preempting"
    model.remove(*victims[1:])
    model.advance(2)
    assert (len(model.bound("b")), model.bound("rival"), model.counts["Evict"]) == (2, {}, 4)


@pytest.mark.parametrize(
    ("gpus", "spec"),
    [
        ([2, 2, 2], URGENT),
        ([2, 2], {}),
        ([2, 2], {"preemptionPolicy": "Never", **URGENT}),
        ([2, 2], {"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}], **URGENT}),
    ],
    ids=["would not fit", "equal priority", "never preempts", "unmodelled constraint"],
)
def test_no_eviction(gpus, spec):
    model = full(n1=2, n2=2)
    model.gang("a", gpus, **spec)
    model.advance(120)
    assert evicted(model) == []


@pytest.mark.parametrize(("mode", "reported"), [("report", 1), ("off", 0)])
def test_report_only_names_the_victims_and_off_is_silent(mode, reported):
    model = full({"preemption": {"mode": mode}}, n1=2)
    model.gang("a", [2], **URGENT)
    model.advance(120)
    assert (evicted(model), len(model.events("WouldPreempt"))) == ([], reported)


def test_victims_are_checked_against_their_budget_together():
    model = full(n1=2, n2=2)
    model.add(budget(3, app="low"))
    model.gang("a", [2, 2], **URGENT)
    assert evicted(model) == []
    assert "disruption budgets" in model.reason("a")["evidence"]["preemption"]
    model.add(budget(4, app="low"))
    model.advance(6)
    assert len(evicted(model)) == 4


def test_protected_pods_are_passed_over_for_others():
    model = full(n1=2, n2=2)
    model.add(budget(1, on="n1"))
    model.gang("a", [2], **URGENT)
    assert evicted(model) == ["low-n2-0", "low-n2-1"]


def test_nobody_is_evicted_until_the_victims_are_on_record():
    model = full(n1=2)
    model.apply = lambda write: Outcome(Result.FAILED, "500") if isinstance(write, Annotate) else model.api.apply(write)
    model.gang("a", [2], **URGENT)
    model.advance(30)
    assert evicted(model) == []


def test_a_refused_eviction_is_tried_again_and_no_other_victim_is_chosen():
    model = full(n1=1, n2=1)
    refusals = [Outcome(Result.REFUSED, "the budget forbids it")] * 2
    model.apply = lambda write: refusals.pop() if refusals and is_real_eviction(write) else model.api.apply(write)
    model.gang("a", [1], **URGENT)
    model.advance(15)
    assert (len(evicted(model)), model.counts["Evict"]) == (1, 3)


def test_few_and_low_victims_are_chosen():
    model = full(n1=4)
    for name, priority in [("n2", 0), ("n3", 50)]:
        model.add({**model.get("n1", kinds.NODES), "metadata": {"name": name}})
        model.run(f"big-{name}", 4, name, priority=priority)
    model.gang("a", [4], **URGENT)
    assert evicted(model) == ["big-n2"]


def two_low_gangs():
    model = Model(n1=4, n2=2)
    model.api.eviction_grace = 60
    model.gang("s", [1] * 4, minimum=2)
    model.gang("w", [1] * 2)
    assert (model.per_node("s"), model.per_node("w")) == ({"n1": 4}, {"n2": 2})
    return model


@pytest.mark.parametrize(("gpus", "victims"), [([1], "s"), ([2], "ss"), ([2, 2, 2], "ssssww"), ([3], "ssss")])
def test_spares_go_before_whole_gangs_and_no_gang_is_left_below_its_minimum(gpus, victims):
    model = two_low_gangs()
    model.gang("a", gpus, **URGENT)
    assert "".join(name[0] for name in evicted(model)) == victims


def test_no_member_joins_a_gang_that_is_being_evicted_whole():
    model = Model(n1=2, n2=1)
    model.gang("w", [1, 1])
    model.writes_stalled = True
    model.gang("a", [2], **URGENT)
    model.add(pod("w3", 1, group="w"))
    model.writes_stalled = False
    model.advance(5)
    assert list(model.bound()) == ["a1"]


def test_the_preempt_verb_prefers_a_spare_and_never_breaks_a_gang():
    model = two_low_gangs()
    urgent, whole = pod("urgent", 1, priority=2_000_000_000), {"n2": uids(model, "w1")}
    assert list(model.engine.preempt(urgent, {"n1": uids(model, "s1"), **whole})) == ["n1"]
    assert model.engine.preempt(urgent, {**whole, "n1": [], "unknown": ["uid"]}) == {}


def test_the_preempt_verb_vetoes_for_a_gang_member():
    model = full({"preemption": {"mode": "off"}}, n1=1)
    model.gang("a", [1], **URGENT)
    assert model.engine.preempt(model.get("a1"), {"n1": uids(model, "low-n1-0")}) == {}


def test_held_members_are_released_and_not_deleted():
    model = holding(n1=6)
    model.add(pod("urgent", 6, **URGENT))
    assert model.engine.preempt(model.get("urgent"), {"n1": uids(model, "a1", "a2")}) == {}
    # The scheduler has forgotten one of them, and tries again before it has forgotten the other.
    assert model.engine.preempt(model.get("urgent"), {"n1": uids(model, "a2")}) == {}
    model.advance(3)
    assert (model.bound(), model.calls) == ({"urgent": "n1"}, {})


def test_the_preempt_verb_vetoes_where_the_freed_room_would_be_held_for_another():
    model = full({"preemption": {"mode": "off"}, "claims": {"afterSeconds": 0}}, n1=2)
    model.gang("a", [2], **URGENT)
    assert model.engine.preempt(pod("equal", 1, **URGENT), {"n1": uids(model, "low-n1-0")}) == {}
