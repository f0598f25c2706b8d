"""`hold`, `expedite` and `resume`, behind the real scheduler and the real Job controller."""

import pytest

from extender.memory.objects import node, pod
from tests.explain.rig import priority_class


def job(name, **spec):
    marks = {"annotations": {"gangway.dev/min-member": "all"}}
    template = {"metadata": marks, "spec": pod("", 4, restartPolicy="Never", **spec)["spec"]}
    spec = {"parallelism": 2, "completions": 2, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


def started(cluster):
    return sorted({name.partition("-")[0] for name, node in cluster.placements().items() if node})


def submit(cluster, name):
    cluster.api.create(job(name))
    cluster.wait_until(lambda: "NoRoom" in cluster.cli("why", f"job/{name}").stdout, f"{name} waits for room")


@pytest.mark.one_version
def test_orders_outlast_a_kill_and_the_pods(cluster):
    api = cluster.api
    api.create_all([node("n1", 8), pod("first", 8, terminationGracePeriodSeconds=0)])
    cluster.start()
    cluster.start_controllers()
    cluster.wait_bound("first")
    for name in ("oldest", "middle", "urgent"):
        submit(cluster, name)
    assert "is held" in cluster.cli("hold", "job/oldest", "--reason", "it fills the disk").stdout
    assert "is expedited" in cluster.cli("expedite", "job/urgent").stdout

    cluster.gangway.kill()
    for name in [name for name in cluster.placements() if name.startswith("oldest")]:
        api.delete("pods", name)
    cluster.gangway.start()
    api.delete("pods", "first")
    cluster.wait_until(lambda: started(cluster) == ["urgent"], "the expedited Job starts")

    api.create_all([node("n2", 8), node("n3", 8)])
    cluster.wait_until(lambda: started(cluster) == ["middle", "urgent"], "the next Job starts")
    cluster.wait_until(lambda: "it fills the disk" in cluster.cli("why", "job/oldest").stdout, "why tells of the hold")
    assert started(cluster) == ["middle", "urgent"]
    assert cluster.cli("resume", "job/oldest").returncode == 0
    cluster.wait_until(lambda: "oldest" in started(cluster), "the resumed Job starts")


def test_the_scheduler_preempts_nobody_for_a_held_pod(cluster):
    api = cluster.api
    api.create_all([node("n1", 8), priority_class("held-high", 100), pod("first", 8, terminationGracePeriodSeconds=0)])
    cluster.start({"preemption": {"mode": "off"}})
    cluster.wait_bound("first")
    cluster.cli("hold", "team/default")
    cluster.wait_until(lambda: cluster.gangway.metric("gangway_interventions", action="Hold"), "the hold is seen")
    api.create(pod("high", 8, priorityClassName="held-high"))
    cluster.wait_refused("high", "preemption")
    assert cluster.placements()["first"] == "n1"
