"""Which pending pods a new leader fences."""

import pytest

from extender.memory.objects import GPU, node, pod
from extender.objects import kinds
from extender.planning.work import finish
from tests.kit.dra import objects as dra
from tests.kit.model import Model
from tests.kit.rigs.devices import Rig


def fenced(model):
    return sorted(ref.name for ref in finish(model.engine.late_bindings.pods_to_fence()))


def standby(kind=Model, **nodes):
    model = kind(**nodes)
    model.engine.deactivate("not the leader")
    return model


def test_a_pod_is_fenced_if_one_node_has_enough_devices_left():
    model = standby(n1=8, n2=8)
    model.run("r1", 6, "n1")
    model.run("r2", 7, "n2")
    model.add(*(pod(f"asks-{gpus}", gpus) for gpus in range(4)), pod("of-another-kind", 1, device="example.com/tpu"))
    assert fenced(model) == ["asks-0", "asks-1", "asks-2"]


def test_processors_prove_nothing_since_a_running_pod_may_have_grown():
    model = standby(n1=8)
    model.run("grown", 1, "n1", cpu=64)
    model.add(pod("a", 1))
    assert fenced(model) == ["a"]


@pytest.mark.parametrize(("running", "expected"), [({}, []), ({"scheduler": "default-scheduler"}, ["a"])])
def test_only_pods_that_were_checked_against_our_bindings_count(running, expected):
    model = standby(n1=4)
    model.run("running", 4, "n1", **running)
    model.add(pod("a", 4))
    assert fenced(model) == expected


def test_a_pod_counts_while_it_terminates_and_not_once_it_has_ended():
    model = standby(n1=4)
    model.run("running", 4, "n1", group="g")
    model.add(pod("a", 4))
    model.api.terminate("default", "running")
    model.settle()
    assert fenced(model) == []
    model.phase("Succeeded", "running")
    assert fenced(model) == ["a"]


def test_nominated_pods_are_fenced_on_a_full_cluster():
    model = standby(n1=4)
    model.run("running", 4, "n1")
    model.add(pod("nominated", 4), pod("plain", 4))
    model.watch_stalled = True
    model.engine.put(
        kinds.PODS, model.api.update(kinds.PODS, "default", "nominated", {"status": {"nominatedNodeName": "n1"}})
    )
    assert fenced(model) == ["nominated"]


def test_a_binding_of_our_own_last_term_does_not_exempt_its_pod():
    model = Model(n1=4)
    model.writes_stalled = True
    model.add(pod("a", 4))
    assert model.unwritten
    model.engine.deactivate("not the leader")
    assert fenced(model) == ["a"]


@pytest.mark.parametrize("change", ["shrinks", "goes"])
def test_a_node_counts_at_its_former_size_for_some_minutes(change):
    model = standby(n1=4)
    if change == "shrinks":
        model.patch("n1", {"status": {"capacity": {GPU: "2"}, "allocatable": {GPU: "2"}}}, kinds.NODES)
    else:
        model.remove("n1", kind=kinds.NODES)
    model.add(pod("a", 4), pod("too-large", 5))
    assert fenced(model) == ["a"]
    model.advance(600)
    assert fenced(model) == []


def test_a_node_that_is_known_only_by_its_pods_may_have_had_any_size():
    model = standby()
    model.run("orphan", 1, "gone")
    model.add(pod("a", 4))
    assert fenced(model) == ["a"]


@pytest.mark.parametrize(("seconds", "gpus", "again"), [(1, 4, True), (1, 3, False), (600, 4, False)])
def test_a_node_that_comes_soon_after_and_suits_an_exempt_pod_outdates_the_fencing(seconds, gpus, again):
    model = standby()
    model.add(pod("a", 4))
    assert fenced(model) == []
    model.advance(seconds)
    model.add(node("n1", gpus))
    assert model.engine.late_bindings.is_outdated == again


def test_of_dra_s_devices_only_those_that_are_counted_and_not_allocated_exempt_a_pod():
    rig = Rig(n1=2)
    rig.start("running", "gpus-1")
    rig.skipped.update(("allocated", "fits", "too-large", "uncounted"))
    rig.add(dra.template("either", dra.first_available(dra.request(8), dra.request(4))))
    rig.engine.deactivate("not the leader")
    rig.allocate("given", "n1", 1)
    rig.add(dra.pod("allocated", claims=["given"]), dra.pod("fits", "gpus-1"))
    rig.add(dra.pod("too-large", "gpus-2"), dra.pod("uncounted", "either"))
    assert fenced(rig) == ["allocated", "fits", "uncounted"]
