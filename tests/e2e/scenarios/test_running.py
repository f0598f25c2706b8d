"""What becomes of gangs that run, under the real Job and Deployment controllers."""

import pytest

from extender.memory.objects import node, pod
from tests.e2e.scenarios.stage import URGENT, urgent_class

pytestmark = pytest.mark.serving({"gangs": {"degradedSeconds": 1}})


def job(name, size, gpus, **annotations):
    template = pod("", gpus, annotations={"gangway.dev/min-member": str(size), **annotations}, restartPolicy="Never")
    ignore = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
    spec = {
        "parallelism": size,
        "completions": size,
        "backoffLimit": 0,
        "podFailurePolicy": {"rules": [ignore]},
        "template": {"metadata": {"annotations": template["metadata"]["annotations"]}, "spec": template["spec"]},
    }
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


def running(stage, labels):
    pods = stage.api.list("pods", labels=labels, fields="status.phase=Running")
    return sorted(raw["spec"]["nodeName"] for raw in pods if "deletionTimestamp" not in raw["metadata"])


@pytest.mark.one_version
def test_a_nodes_death_under_a_rack_bound_gang_ends_in_a_whole_restart_in_another_rack(stage):
    stage.start_controllers(["job"], wait=False)
    stage.add_nodes(*(node(f"a{number}", 8, labels={"rack": "a"}) for number in range(3)))
    stage.api.create(
        job("train", 3, 8, **{"gangway.dev/required-topology": "rack", "gangway.dev/on-degraded": "restart"})
    )
    stage.play_until(lambda: running(stage, "job-name=train") == ["a0", "a1", "a2"], "the gang runs in rack a")
    first = sorted(stage.placements())
    stage.add_nodes(*(node(f"b{number}", 8, labels={"rack": "b"}) for number in range(3)))

    taint = {"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}
    stage.api.patch("nodes", "a0", {"spec": {"taints": [taint]}})
    stage.wait_reason("train", "Degraded", "dead node a0")
    assert stage.gangway.metric("gangway_degraded_devices") == 16
    # The Job makes no replacement while the lost pod is only terminating, so the rest must be left running.
    stage.play_until(stage.terminating, "the member on the dead node is evicted", dead=["a0"])
    stage.stays(lambda: running(stage, "job-name=train") == ["a1", "a2"], "the rest runs", 1)

    stage.api.delete("nodes", "a0")
    stage.play_until(lambda: running(stage, "job-name=train") == ["b0", "b1", "b2"], "the gang runs in rack b")
    assert (stage.evictions(), stage.gangway.metric("gangway_gang_restarts_total")) == (first, 1)
    assert not stage.api.get("jobs", "train")["status"].get("failed")
    stage.wait_event("train", "Evicted", "2 pods to restart the degraded gang whole", "jobs")


@pytest.mark.one_version
def test_a_rolling_update_of_12_replicas_on_a_full_cluster_evicts_at_most_one_gang(stage):
    stage.start_controllers(["job", "deployment", "replicaset"], wait=False)
    stage.api.create(urgent_class())
    stage.add_nodes(**{f"n{number}": 2 for number in range(18)})
    labels = {"app": "web"}
    spec = {
        "replicas": 12,
        "selector": {"matchLabels": labels},
        "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}},
        "template": {"metadata": {"labels": labels}, "spec": pod("", 2, **URGENT)["spec"]},
    }
    stage.api.create({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
    stage.play_until(lambda: len(running(stage, "app=web")) == 12, "the replicas run")
    # Three gangs of two nodes fill the cluster, and others wait for any one node.
    stage.api.create_all(job(f"wide{number}", 2, 2) for number in range(3))
    stage.play_until(lambda: len(running(stage, "job-name")) == 6, "the cluster is full")
    stage.api.create_all(job(f"small{number}", 2, 1) for number in range(3))
    stage.wait_reason("small2", "NoRoom")
    before = {raw["metadata"]["name"] for raw in stage.api.list("pods", labels="app=web")}

    stage.api.patch("deployments", "web", {"spec": {"template": {"metadata": {"labels": {"version": "2"}}}}})

    stage.play_until(
        lambda: len(running(stage, "version=2")) == 12 and not before & stage.placements().keys(), "it is done"
    )
    preempted = {each["involvedObject"]["name"] for each in stage.api.list("events") if each["reason"] == "Preempted"}
    assert len({name.partition("-")[0] for name in preempted if name.startswith(("wide", "small"))}) <= 1, preempted


def test_a_lone_pods_preemption_takes_a_gang_whole_and_the_gang_keeps_its_age(stage):
    stage.start_controllers(["job"], wait=False)
    stage.api.create(urgent_class())
    stage.add_nodes(n1=2, n2=2)
    stage.api.create(job("old", 2, 2))
    stage.play_until(lambda: running(stage, "job-name=old") == ["n1", "n2"], "the gang runs")
    members = sorted(stage.placements())
    stage.stays(lambda: not stage.terminating(), "a second passes, which tells ages apart", 1)
    stage.api.create(job("later", 2, 2))
    stage.wait_reason("later", "NoRoom")

    stage.api.create(pod("urgent", 1, **URGENT))
    stage.wait_until(lambda: stage.terminating() == members, "the whole gang is told to go")
    stage.wait_event("old", "Preempted", "2 pods to make room for pod default/urgent", "jobs")
    stage.play_until(
        lambda: "urgent" in stage.placements() and stage.gang("old").get("pending") == 2, "the pod has its node"
    )
    assert stage.evictions() == members

    stage.restart_gangway()
    stage.wait_gang("old", position=1)
    stage.delete("urgent")
    stage.play_until(
        lambda: running(stage, "job-name=old") == ["n1", "n2"], "the gang runs again, before the later one"
    )
