"""What the scheduler configuration that Gangway prints does in a real kube-scheduler."""

from collections import Counter

import pytest

from extender.memory.objects import node, pod, pod_group
from tests.kit.harness import faults

HOSTNAME = "kubernetes.io/hostname"
# With this off, filter leaves the choice to the scheduler, and only the scores decide.
BY_SCORES = {"scoring": {"pickNode": False}}


def deployment(name, replicas, **options):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(name, 1, **options)["spec"]}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def grow(cluster, name, replicas, **options):
    """One pod at a time, since a score cannot see a bind that has not arrived. Returns the pods per node."""
    for count in range(1, replicas + 1):
        cluster.api.apply(deployment(name, count, **options))
        cluster.wait_until(lambda n=count: len(cluster.placements(labels=f"app={name}")) == n, "one more is bound")
    return Counter(cluster.placements(labels=f"app={name}").values())


def test_scores_beat_the_default_spreading_and_yield_to_what_a_pod_asks_for(cluster):
    cluster.start_controllers(["deployment", "replicaset"], wait=False)
    cluster.api.create_all([node("n1", 8), node("n2", 8)])
    cluster.start(BY_SCORES)

    ((fuller, count),) = grow(cluster, "packed", 4).items()
    assert count == 4

    emptier = "n1" if fuller == "n2" else "n2"
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [emptier]}]}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": term}]}
    cluster.api.create(pod("choosy", 1, affinity={"nodeAffinity": preferred}))
    assert cluster.wait_bound("choosy") == {"choosy": emptier}

    spread = {"topologyKey": HOSTNAME, "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
    spread["labelSelector"] = {"matchLabels": {"app": "apart"}}
    assert grow(cluster, "apart", 2, topologySpreadConstraints=[spread]) == {"n1": 1, "n2": 1}


def test_every_verb_is_called_for_every_name(cluster):
    urgent = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}}
    cluster.api.create_all([node("n1", 1), node("n2", 1), urgent | {"value": 100}])
    gangway = cluster.start(BY_SCORES | {"schedulerNames": ["gangway", "volcano"]})
    cluster.api.create_all([pod("a", 1), pod("b", 1, scheduler="volcano")])
    cluster.wait_bound("a", "b")

    with cluster.kubelet.finishing_deletions() as victims:
        cluster.api.create(pod("c", 1, priorityClassName="urgent"))
        cluster.wait_bound("c")

    assert len(victims) == 1
    for verb in ("filter", "prioritize", "preempt", "bind"):
        assert gangway.metric("gangway_verb_duration_seconds_count", verb=verb) > 0, verb


def test_while_gangway_is_down_no_member_binds_and_other_pods_do(cluster):
    cluster.api.create_all([node("n1", 2), pod_group("old", 2), pod_group("new", 2)])
    cluster.start_stock_scheduler(wait=False)
    gangway = cluster.start()
    cluster.api.create_all(pod(name, 1, group="old") for name in ("old1", "old2"))
    cluster.wait_bound("old1", "old2")
    cluster.kubelet.run("old1", "old2")

    def running(group):
        return cluster.api.get("podgroups", group).get("status", {}).get("running", 0)

    cluster.wait_until(lambda: running("old") == 2, "the first gang runs")
    assert gangway.stop() == 0
    cluster.api.delete("pods", None)
    cluster.api.create_all([pod("new1", 1, group="new"), pod("new2", 1, group="new")])
    cluster.api.create(pod("plain", scheduler="default-scheduler"))
    cluster.wait_refused("new1", "connection refused")
    cluster.wait_refused("new2", "connection refused")
    cluster.wait_bound("plain")
    assert set(cluster.placements()) == {"plain"}

    gangway.start()
    cluster.wait_bound("new1", "new2")
    cluster.wait_until(lambda: running("old") == 0, "the deletions made meanwhile are noticed")


@pytest.mark.one_version
def test_filter_answers_while_the_api_server_stalls(cluster):
    cluster.api.create(node("n1", 1))
    gangway = cluster.start_gangway(proxied=True)
    cluster.wait_until(lambda: gangway.metric("gangway_leader"), "Gangway acts")
    cluster.proxy.inject(faults.stall, times=None)
    cluster.proxy.freeze_watches()

    raw = cluster.api.create(pod("a", 1))
    assert gangway.call("filter", {"Pod": raw, "NodeNames": ["n1"]})["NodeNames"] == ["n1"]
