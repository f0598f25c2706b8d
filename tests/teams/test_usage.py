"""The metrics by namespace. That Prometheus adds them up rightly is checked in tests/e2e."""

from extender.memory.objects import GPU, node, pod
from extender.objects import kinds
from extender.runtime.usage_metrics import usage_metrics
from extender.teams import usage
from tests.kit.dra.objects import GPUS, claim, request
from tests.kit.dra.objects import pod as dra_pod
from tests.kit.rigs.devices import Rig
from tests.kit.rigs.teams import SharedModel

MODEL = "nvidia.com/gpu.product"
USED, LOST = "gangway_device_seconds_total", "gangway_evicted_device_seconds_total"


def series(model, name):
    samples = (sample for family in usage_metrics(model.engine) for sample in family.samples)
    return {tuple(each.labels.values()): each.value for each in samples if each.name == name}


def test_bound_pods_of_any_scheduler_count_by_namespace_and_model_until_they_end():
    model = SharedModel()
    model.add(node("n1", 4, labels={MODEL: "H100"}), node("n2", 4))
    model.add(pod("a0", 3, namespace="a", nodeName="n1"), pod("a1", 1, namespace="a", nodeName="n2"))
    model.add(pod("b0", 1, namespace="b", nodeName="n1", scheduler="other"), pod("c0", namespace="c", nodeName="n1"))
    model.advance(100)
    model.api.update(kinds.PODS, "a", "a0", {"status": {"phase": "Succeeded"}})
    model.advance(50)
    assert series(model, USED) == {("a", GPU, "H100"): 300, ("a", GPU, ""): 150, ("b", GPU, "H100"): 150}


def test_a_standby_counts_nothing_and_keeps_what_it_counted():
    model = SharedModel(n1=4)
    model.add(pod("a0", 2, namespace="a", nodeName="n1"))
    model.advance(10)
    model.engine.deactivate("the Lease is lost")
    model.advance(100)
    assert series(model, USED) == {("a", GPU, ""): 20}
    model.engine.activate()
    model.advance(5)
    assert series(model, USED) == {("a", GPU, ""): 30}


def test_a_node_or_its_label_may_come_after_the_pod():
    model = SharedModel()
    model.add(pod("a0", 2, namespace="a", nodeName="n1"), node("n1", 4, labels={MODEL: "A100"}))
    for label in ("H100", "H100"):
        series(model, USED)
        model.advance(10)
        model.patch("n1", {"metadata": {"labels": {MODEL: label}}}, kinds.NODES)
    assert series(model, USED) == {("a", GPU, "A100"): 20, ("a", GPU, "H100"): 20}


def test_waits_and_the_work_that_a_victim_loses():
    model = SharedModel(n1=4)
    model.submit("a0", 2, 2)
    model.submit("a1", 1)
    model.advance(98)
    assert (series(model, "gangway_waiting_devices"), series(model, LOST)) == ({("a", GPU): 1}, {("a", GPU): 0})
    model.submit("b0", 1, 1, priority=1)
    model.end("a0")
    assert (model.running(), series(model, LOST)) == (["a1", "b0"], {("a", GPU): 400, ("b", GPU): 0})
    assert series(model, "gangway_pod_wait_seconds_count") == {("a",): 3, ("b",): 2}
    assert 99 <= series(model, "gangway_pod_wait_seconds_sum")["a",] <= 103
    assert series(model, "gangway_waiting_devices") == {}


def test_the_schedulers_own_victims_lose_work_too():
    model = SharedModel(n1=4)
    model.submit("a0", 2)
    model.advance(9)
    condition = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    model.api.update(kinds.PODS, "a", "a0", {"status": {"conditions": [condition]}})
    model.settle()
    assert series(model, LOST) == {("a", GPU): 20}


def test_label_values_are_limited_and_idle_namespaces_make_way(monkeypatch):
    monkeypatch.setattr(usage, "MOST_NAMESPACES", 2)
    model = SharedModel(n1=8)
    made_up = {"example.com/none": 1}
    model.add(*(pod(f"{name}0", 1, namespace=name, nodeName="n1", resources=made_up) for name in "abcd"))
    model.advance(10)
    assert series(model, USED) == {("a", GPU, ""): 10, ("b", GPU, ""): 10, ("_other", GPU, ""): 20}
    model.end("a0")
    model.advance(3700)
    model.submit("e0", 1)
    assert {labels[0] for labels in series(model, USED)} == {"b", "e", "_other"}


def test_devices_that_dra_serves_count_under_their_class_and_the_drivers_model():
    rig = Rig(n1=8)
    rig.add(claim("shared", request(2)))
    rig.add(*(dra_pod(name, claims=["shared"]) for name in "ab"), dra_pod("c", "gpus-4"))
    rig.advance(5)
    before = series(rig, USED)
    rig.advance(10)
    labels = ("default", f"dra/{GPUS}", "H100")
    assert (list(before), series(rig, USED)[labels] - before[labels]) == ([labels], 60)
    assert rig.engine.parts.shares.dominant("default")[0] == 0.75
