"""Borrowed room comes back from a full cluster, in which the scheduler calls neither filter nor preempt for it."""

import pytest

from extender.memory.objects import GPU, pod, pod_group
from extender.planning.rights import RECLAIM
from tests.e2e.scenarios.stage import URGENT, urgent_class
from tests.explain.rig import workload
from tests.kit.builders.quotas import quota
from tests.kit.harness import faults
from tests.kit.harness.waiting import PATIENCE_SECONDS

pytestmark = pytest.mark.usefixtures("quota_crd")
GUARDED = {"app": "guarded"}


def used(stage, namespace):
    return stage.api.get("elasticquotas", "q", namespace).get("status", {}).get("used", {}).get(GPU)


def nodes_of_the_owed(stage):
    return [raw["spec"]["nodeName"] for raw in stage.api.list("pods", "owed") if raw["spec"].get("nodeName")]


def forbid_disruptions(stage, healthy):
    """With the status that the controller would give it."""
    spec = {"maxUnavailable": 0, "selector": {"matchLabels": GUARDED}}
    stage.api.create(
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"}, "spec": spec}
    )
    counts = dict.fromkeys(("currentHealthy", "desiredHealthy", "expectedPods"), healthy)
    stage.api.patch_status("poddisruptionbudgets", "b", {"observedGeneration": 1, "disruptionsAllowed": 0, **counts})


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


def test_urgent_lone_pods_that_come_together_take_only_what_another_quota_has_borrowed(stage):
    stage.start_controllers(["job"], wait=False)
    stage.api.create_all([urgent_class(), quota("default", 0), quota("owed", 12)])
    nodes = [f"n{number}" for number in range(4)]
    stage.add_nodes(**dict.fromkeys(nodes, 4))
    stage.api.create_all(pod(f"on-{name}", 4, namespace="owed", nodeName=name) for name in nodes)
    stage.kubelet.run_bound()
    stage.wait_until(lambda: used(stage, "owed") == "16", "Gangway counts the pods")

    stage.api.create(workload("Job", "urgent", 4, size=4, restartPolicy="Never", **URGENT))
    stage.wait_until(lambda: len(stage.api.list("pods", "default")) == 4, "the Job has its pods")
    stage.wait_until(stage.terminating, "a pod is told to go")
    for raw in stage.api.list("pods", "default"):
        stage.wait_refused(raw["metadata"]["name"])
    stage.stays(lambda: len(stage.terminating()) == 1, "no other is, while it leaves", 2)
    victims = stage.kubelet.finish_deletions()
    stage.wait_until(stage.placements, "an urgent pod has the room")

    stage.stays(lambda: not stage.terminating(), "nor afterwards", 2)
    assert (len(stage.placements()), len(nodes_of_the_owed(stage))) == (1, 3)
    assert stage.evictions() == victims


def test_a_lone_pod_of_higher_priority_breaks_no_budget(stage):
    stage.api.create(urgent_class())
    stage.add_nodes(n1=2)
    victims = stage.occupy("n1", gpus=2, labels=GUARDED)
    forbid_disruptions(stage, 1)

    stage.api.create(pod("p", 2, **URGENT))
    stage.wait_event("p", "NotPreempting", "budgets", "pods")
    stage.wait_unschedulable("p")
    assert not stage.terminating()

    stage.api.delete("poddisruptionbudgets", "b")
    with stage.kubelet.finishing_deletions():
        stage.wait_bound("p")
    assert stage.evictions() == victims


def test_the_scheduler_preempts_for_a_pod_of_system_priority_whatever_the_budget(stage):
    stage.add_nodes(n1=2)
    victims = stage.occupy("n1", gpus=2, labels=GUARDED)
    forbid_disruptions(stage, 1)

    stage.api.create(pod("p", 2, priorityClassName="system-cluster-critical"))
    stage.wait_until(lambda: stage.terminating() == victims, "the pod in its way is told to go")
    stage.kubelet.finish_deletions()

    stage.wait_bound("p")
    assert not stage.evictions()


@pytest.mark.one_version
def test_by_default_work_over_its_max_waits_beside_free_room_until_the_max_is_raised(stage):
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
def test_a_budget_holds_a_reclaim_up_only_for_a_time_and_its_pods_cannot_borrow_again(stage):
    stage.api.create_all([quota("default", 2), quota("owed", 2)])
    stage.add_nodes(n1=4)
    stage.occupy("n1", 2, 2, labels=GUARDED)
    forbid_disruptions(stage, 2)
    more = stage.submit("more", 1, labels=GUARDED)
    stage.wait_reason("more", "CannotBorrow", "disruption budget b")
    stage.add_nodes(small=1)

    stage.api.create(pod("p", 2, namespace="owed"))
    (victim,) = stage.wait_until(stage.terminating, "a pod is told to go", RECLAIM.budgets_hold_for + PATIENCE_SECONDS)

    conditions = stage.api.get("pods", victim)["status"]["conditions"]
    assert [each["reason"] for each in conditions if each["type"] == "DisruptionTarget"] == ["ReclaimedByGangway"]
    assert [each.status for each in stage.proxy.seen("POST", "/eviction$")] == [429]
    stage.kubelet.finish_deletions()
    assert stage.wait_bound("p", namespace="owed") == {"p": "n1"}
    assert len(stage.placements()) == 1
    stage.wait_refused(more[0], "CannotBorrow")


def test_a_borrower_that_leaves_with_a_month_of_grace_has_that_cut(stage):
    month = 30 * 24 * 3600
    stage.api.create_all([quota("default", 0), quota("owed", 2)])
    stage.add_nodes(n1=2)
    (name,) = stage.occupy("n1", gpus=2)
    stage.api.request("DELETE", f"/api/v1/namespaces/default/pods/{name}", {"gracePeriodSeconds": month})

    def grace():
        return stage.api.get("pods", name)["metadata"]["deletionGracePeriodSeconds"]

    assert grace() == month
    stage.api.create(pod("p", 2, namespace="owed"))
    stage.wait_until(lambda: grace() < month, "the grace period is cut")
    assert 0 < grace() <= 540
    stage.kubelet.finish_deletions()
    stage.wait_bound("p", namespace="owed")


@pytest.mark.one_version
def test_under_a_role_that_may_not_read_quotas_gangway_is_ready_and_goes_without_them(stage):
    stage.api.create(quota("default", 0, 1))
    stage.inject(faults.status(403), "GET", "/elasticquotas", times=None)
    stage.restart_gangway()
    stage.add_nodes(n1=4)
    stage.wait_bound(*stage.submit("a", 2))
    assert "elasticquotas" in stage.gangway.log()
