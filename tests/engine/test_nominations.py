"""From 1.35 the scheduler nominates a pod with a resource claim on its way to bind, and can leave that behind."""

import pytest

from extender.ledger.holds import HoldKind
from extender.memory.objects import pod
from extender.objects import kinds
from tests.kit.dra.objects import asking, request, template
from tests.kit.model import Model
from tests.kit.rigs.devices import Rig

NEVER = {"preemptionPolicy": "Never"}  # no later failure clears the nomination of such a pod
OTHER_GATE = {"schedulingGates": [{"name": "example.com/other"}]}


def with_a_held_member(minor):
    rig = Rig(n1=4, n2=4)
    rig.minor = minor
    rig.add(template("four", request(4)))
    rig.skipped.add("a2")
    rig.gang("a", [0, 0], **asking("four"), **NEVER)
    rig.advance(1)
    assert len(rig.calls) == 1 and list(rig.nominations()) == ["a1"]
    return rig


@pytest.mark.parametrize("minor", [35, 36])
@pytest.mark.parametrize("restarts", [(), ("scheduler",), ("scheduler", "extender")], ids=str)
def test_the_node_of_a_member_that_was_let_go_is_free_for_the_next_gang(minor, restarts):
    rig = with_a_held_member(minor)
    rig.skipped.add("a1")
    for program in restarts:
        getattr(rig, f"restart_{program}")()
    rig.remove("a2")
    rig.devices.skip_none()
    rig.advance(5)
    assert rig.nominations() == {}

    rig.gang("b", [0, 0], **asking("four"))
    rig.advance(5)
    assert len(rig.bound("b")) == 2


def test_a_held_member_keeps_the_schedulers_nomination_at_no_cost():
    rig = with_a_held_member(36)
    wakes = rig.counts["Wake"]
    rig.advance(5)
    assert (list(rig.nominations()), rig.counts["Wake"]) == (["a1"], wakes)


def on_its_way_to_bind():
    """A lone pod that filter has passed, and whose volume is being made."""
    model = Model(n1=4)
    model.add(pod("p", 4, **OTHER_GATE))  # the gate only keeps the model scheduler out of it
    assert model.engine.filter(model.get("p"), ["n1"]).passed == ["n1"]
    return model


def nominate(model, name="p", node="n1"):
    model.patch(name, {"status": {"nominatedNodeName": node}})


def test_a_lone_pod_keeps_its_room_while_the_scheduler_prepares_its_bind_and_counts_as_no_preemptor():
    model = on_its_way_to_bind()
    nominate(model)
    model.advance(100)
    assert ([hold.kind for hold in model.holds], model.nominations()) == ([HoldKind.PICKED], {"p": "n1"})
    model.advance(900)
    assert (model.holds, model.nominations()) == ([], {})


@pytest.mark.parametrize("watch_is_late", [False, True])
def test_a_lone_pod_loses_its_nomination_when_its_bind_is_refused(watch_is_late):
    model = on_its_way_to_bind()
    model.patch("n1", {"spec": {"unschedulable": True}}, kinds.NODES)
    model.watch_stalled = watch_is_late
    nominate(model)
    model.engine.bind(-1, "default", "p", model.get("p")["metadata"]["uid"], "n1")
    model.watch_stalled = False
    model.settle()
    assert (model.bound(), model.holds, model.nominations()) == ({}, [], {})


@pytest.mark.parametrize("victim_is_leaving", [False, True])
def test_a_new_leader_keeps_a_lone_pods_nomination_only_while_a_victim_leaves(victim_is_leaving):
    model = Model(n1=4)
    model.run("low", 4, "n1")
    if victim_is_leaving:
        model.api.terminate("default", "low")
    model.api.create(kinds.PODS, pod("p", 4, priority=5, **OTHER_GATE) | {"status": {"nominatedNodeName": "n1"}})
    model.restart_extender()
    model.settle()
    assert model.nominations() == ({"p": "n1"} if victim_is_leaving else {})
    assert [hold.kind for hold in model.holds] == [HoldKind.NOMINATED] * victim_is_leaving


def test_another_schedulers_nomination_is_left_alone():
    model = Model(n1=4)
    model.add(pod("p", 4, scheduler="default-scheduler") | {"status": {"nominatedNodeName": "n1"}})
    model.restart_extender()
    model.advance(5)
    assert (model.nominations(), len(model.holds)) == ({"p": "n1"}, 1)
