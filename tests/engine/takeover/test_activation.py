"""A new leader rebuilds its queue in steps, and writes nothing for work that goes on waiting."""

import pytest

from extender.engine.effects import Wake
from extender.memory.objects import pod
from extender.objects import kinds
from tests.kit.builders.quotas import quota
from tests.kit.model import Model


def record_writes(model):
    writes, apply = [], model.apply
    model.apply = lambda write: writes.append(write) or apply(write)
    return writes


def test_a_queue_of_gangs_is_taken_over_with_no_write_and_no_event():
    model = Model(n1=4)
    model.run("running", 2, "n1")
    for number in range(30):
        model.gang(f"g{number}-", [1, 1, 1])
        model.advance(1)
    model.advance(100)
    assert "NoRoom" in model.failure("g0-1")
    writes, events = record_writes(model), len(model.events())

    model.restart_extender()
    model.advance(60)
    assert (writes, len(model.events())) == ([], events)

    model.remove("running")
    model.advance(1)
    assert set(model.bound()) == {"g0-1", "g0-2", "g0-3"}


def test_a_gang_whose_reason_changed_with_no_leader_is_told_the_new_one():
    model = Model(n1=4)
    model.run("running", 2, "n1")
    model.gang("a", [1, 1, 1])
    model.advance(10)
    model.engine.deactivate("not the leader")
    model.patch("a", {"spec": {"minMember": 4}}, kinds.POD_GROUPS)
    model.restart_extender()
    model.advance(30)
    assert "TooFewMembers" in model.failure("a1")
    assert model.events("TooFewMembers")


@pytest.mark.parametrize("raised", ["with no leader", "later"])
def test_pods_that_an_earlier_leader_refused_sleep_until_they_may_have_room(raised):
    model = Model(n1=8)
    model.add(quota("default", most=1), pod("running", 1))
    model.add(*(pod(f"p{number}", 1) for number in range(5)))
    model.advance(1)
    assert "Quota" in model.failure("p4")
    if raised == "later":
        writes = record_writes(model)
        model.restart_extender()
        model.advance(60)
        assert not [write for write in writes if isinstance(write, Wake)]
    else:
        model.engine.deactivate("not the leader")
    model.patch("q", {"spec": {"max": {"nvidia.com/gpu": "6"}}}, kinds.ELASTIC_QUOTAS)
    model.engine.activate()
    model.advance(5)
    assert len(model.bound()) == 6


def long_queue_behind_a_free_node():
    """The scheduler is not run, so the pods are gated. The last is the most urgent."""
    model = Model(n1=1)
    model.engine.deactivate("not the leader")
    gate = {"schedulingGates": [{"name": "gangway.dev/gang"}]}
    model.add(*(pod(f"p{number}", 1, cpu=f"{number + 1}m", **gate) for number in range(500)))
    model.add(pod("urgent", 1, priority=10, **gate))
    return model


def test_no_verb_gives_room_away_while_the_queue_is_rebuilt():
    model = long_queue_behind_a_free_node()
    engine, newcomer, steps = model.engine, model.api.create(kinds.PODS, pod("newcomer", 1)), 0
    engine.begin_activation()
    while not engine.active:
        assert engine.filter(newcomer, ["n1"]).error and not model.holds
        steps += engine.step()
    assert steps > 10
    assert not engine.filter(newcomer, ["n1"]).passed
    model.advance(1)
    assert model.bound() == {"urgent": "n1"}


@pytest.mark.parametrize("steps", range(0, 32, 4))
@pytest.mark.parametrize("then", ["goes on", "loses the Lease and wins it again"])
def test_the_cluster_may_change_at_any_step(steps, then):
    model = long_queue_behind_a_free_node()
    model.engine.begin_activation()
    for _ in range(steps):
        model.engine.step()
    if then != "goes on":
        model.engine.deactivate("not the leader")
        model.engine.begin_activation()
    for name in ("p0", "urgent"):
        model.engine.delete(kinds.PODS, model.get(name))
        model.api.delete(kinds.PODS, "default", name)
    model.advance(1)
    assert model.bound() == {"p1": "n1"}
