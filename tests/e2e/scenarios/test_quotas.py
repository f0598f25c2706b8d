"""Borrowed room comes back from a full cluster, in which the scheduler calls neither filter nor preempt for it."""

import pytest

from extender.memory.objects import GPU, pod, pod_group
from tests.e2e.scenarios.stage import URGENT, urgent_class
from tests.kit.builders.quotas import ENFORCE, quota
from tests.kit.harness import chart, faults

pytestmark = pytest.mark.serving(ENFORCE)


@pytest.fixture(scope="module", autouse=True)
def quota_crd(shared_stage):
    api = shared_stage.api
    api.create(chart.elastic_quota_crd())
    made, api.created[:] = api.created[:], []  # they outlast each test
    yield
    api.created += made


def used(stage, namespace):
    return stage.api.get("elasticquotas", "q", namespace).get("status", {}).get("used", {}).get(GPU)


def nodes_of_the_owed(stage):
    return [raw["spec"]["nodeName"] for raw in stage.api.list("pods", "owed") if raw["spec"].get("nodeName")]


@pytest.mark.parametrize("unit", ["lone pod", "gang"])
def test_borrowed_room_is_reclaimed_and_a_replacement_of_higher_priority_does_not_take_it_back(stage, unit):
    stage.api.create_all([urgent_class(), quota("default", 2, 4), quota("owed", 2, 4)])
    stage.add_nodes(n1=4)
    stage.occupy("n1", 4, **URGENT)
    stage.wait_until(lambda: used(stage, "default") == "4", "status.used shows the borrower's pods")
    members = [pod(f"m{number}", 1, namespace="owed", group="g") for number in range(2)]
    owed = [pod("p", 2, namespace="owed")] if unit == "lone pod" else [pod_group("g", 2, namespace="owed"), *members]

    stage.api.create_all(owed)
    victims = stage.wait_until(lambda: len(names := stage.terminating()) == 2 and names, "two pods are told to go")
    stage.wait_event(victims[0], "Preempted", "within the min of quota owed/q", "pods")

    # Each replacement is there before the room opens, and the scheduler tries it first.
    stage.api.create_all(pod(name, 1, **URGENT) for name in ("again0", "again1"))
    stage.wait_unschedulable("again0", "again1")
    stage.delete(victims[0])
    stage.stays_unbound("again0", "again1")
    stage.delete(victims[1])
    stage.wait_until(lambda: len(nodes_of_the_owed(stage)) == (1 if unit == "lone pod" else 2), "the room is taken")

    # Now the scheduler would preempt the lower priority that reclaimed it.
    stage.delete("again0", "again1")  # of like pods, only the oldest is told
    stage.api.create(pod("again2", 1, **URGENT))
    stage.wait_event("again2", "NotPreempting", "quotas", "pods")
    stage.wait_until(lambda: (used(stage, "default"), used(stage, "owed")) == ("2", "2"), "status.used follows")
    assert stage.terminating() == [] and stage.evictions() == victims


@pytest.mark.one_version
def test_work_over_its_max_waits_beside_free_room_until_the_max_is_raised(stage):
    stage.api.create(quota("default", 0, 2))
    stage.add_nodes(n1=8)
    stage.occupy("n1", 2)
    stage.wait_until(lambda: used(stage, "default") == "2", "Gangway has the quota")
    members = stage.submit("a", 2)
    stage.api.create(pod("p", 1))
    stage.wait_reason("a", "OverQuota", "over its max of 2")
    stage.wait_unschedulable("p", *members)
    stage.api.patch("elasticquotas", "q", {"spec": {"max": {GPU: "5"}}}, "default")
    stage.wait_bound("p", *members)


@pytest.mark.one_version
def test_under_a_role_that_may_not_read_quotas_gangway_is_ready_and_goes_without_them(stage):
    stage.api.create(quota("default", 0, 1))
    stage.inject(faults.status(403), "GET", "/elasticquotas", times=None)
    stage.restart_gangway()
    stage.add_nodes(n1=4)
    stage.wait_bound(*stage.submit("a", 2))
    assert "elasticquotas" in stage.gangway.log()
