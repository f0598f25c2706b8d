"""Each policy changes a placement behind the real scheduler, with only the roles that the chart gives it.

Each is judged against a twin of the pod, or of the cluster, for which the policy has nothing to say.
"""

import time

import pytest

from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from tests.kit.builders import policy_resources as resources
from tests.kit.builders.policy_resources import confined, gpus, numa_report, of_workload, sited
from tests.prometheus import CPU, prometheus

pytestmark = pytest.mark.one_version


def definition(kind):
    """A CRD that takes any fields. One stands in for metrics-server too, which needs kubelets."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": kind.resource, "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"}},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "names": {"kind": kind.name, "plural": kind.plural},
            "versions": [{"name": kind.versions[0], "served": True, "storage": True, "schema": schema}],
        },
    }


def place(cluster, raw):
    name = cluster.api.create(raw)["metadata"]["name"]
    return cluster.wait_bound(name)[name]


def notes(cluster):
    return [note["text"] for note in cluster.gangway.get("/api/v1/status")["policyNotes"]]


def wait_for_data(cluster):
    def complete():
        status = cluster.gangway.get("/api/v1/status")
        assert status["policyNotes"] == status["warnings"] == []
        return True

    cluster.wait_until(complete, "the policies have all their data")


def nodes_that_pack_prefers_in_order(*names):
    return [node(name, 4 + 2 * number, cpu=100) for number, name in enumerate(names)]


def test_target_load_packing_follows_metrics_that_come_and_go(cluster):
    api = cluster.api
    api.create_all(nodes_that_pack_prefers_in_order("hot", "idle", "warm"))
    cluster.start({"policies": {"targetLoadPacking": {}, "load": {"intervalSeconds": 0.2}}})
    assert place(cluster, pod("unmeasured", 1)) == "hot"
    assert "load from metrics.k8s.io is missing for every node" in notes(cluster)[0]

    api.create(definition(kinds.NODE_METRICS))
    usage = {"hot": "80", "idle": "1", "warm": "30"}
    api.create_all(resources.node_metrics(name, time.time(), cpu=cpu) for name, cpu in usage.items())
    wait_for_data(cluster)
    assert place(cluster, pod("measured", 1)) == "warm"

    for name in usage:
        api.patch("NodeMetrics", name, {"timestamp": "2020-01-01T00:00:00Z"})
    cluster.wait_until(lambda: "older than 300 s for every node" in "".join(notes(cluster)), "the figures are stale")
    assert place(cluster, pod("stale", 1)) == "hot"


def test_risk_balancing_follows_a_real_prometheus(cluster, tmp_path):
    cluster.api.create_all(nodes_that_pack_prefers_in_order("jumpy", "steady"))
    series = {f'{CPU}{{instance="jumpy"}}': [0, 0.7] * 3, f'{CPU}{{instance="steady"}}': [0.4] * 6}
    with prometheus(tmp_path, series) as url:
        load = {"prometheus": {"url": url}, "intervalSeconds": 0.5, "staleSeconds": 6}
        cluster.start({"policies": {"loadVariationRiskBalancing": {}, "load": load}})
        wait_for_data(cluster)
        assert place(cluster, pod("measured", 1)) == "steady"

    cluster.wait_until(lambda: "older than 6 s" in "".join(notes(cluster)), "the figures are stale")
    assert place(cluster, pod("stale", 1)) == "jumpy"


def test_numa_zones_bind_lone_pods_and_gangs(cluster):
    api = cluster.api
    api.create(definition(kinds.NUMA_REPORTS))
    api.create_all([node("split", 4), node("odd", 6), node("wide", 8)])
    api.create_all([numa_report("split", *gpus(1, 1, 1, 1)), numa_report("odd", *gpus(3, 3))])
    api.create(numa_report("wide", *gpus(5, 3)))
    cluster.start({"policies": {"nodeResourceTopologyMatch": {}}})
    wait_for_data(cluster)

    assert place(cluster, pod("four", 4)) == "wide"  # best fit is `split`

    # `odd` has room for all three, but can align only two. No report ever shows any of these pods.
    api.create_all([pod_group("gang", 3), *(pod(f"m{number}", 2, group="gang") for number in range(3))])
    assert sorted(cluster.wait_bound("m0", "m1", "m2").values()) == ["odd", "odd", "wide"]

    api.create(pod("last", 2))
    cluster.wait_refused("last", "NumaMisaligned")
    api.patch("NodeResourceTopology", "split", {"zones": numa_report("split", *gpus(2, 2))["zones"]})
    assert cluster.wait_bound("last") == {"last": "split"}


def test_an_app_group_starts_in_order_and_close_together(cluster):
    api = cluster.api
    api.create_all([definition(kinds.APP_GROUPS), definition(kinds.NETWORK_TOPOLOGIES)])
    api.create_all([sited("far", "r", "z1", gpus=2), sited("near", "r", "z2", gpus=8), sited("home", "r", "z2")])
    api.create(resources.network_topology(zones=[("z1", "z2", 5)]))
    api.create(resources.app_group({"web": ["db"]}, "ReverseKahn"))
    api.create(resources.app_group({"first": ["second"]}, name="other"))
    cluster.start({"policies": {"networkOverhead": {}, "topologicalSort": {"maxWaitSeconds": 600}}})
    wait_for_data(cluster)

    api.create(of_workload("web", "web", gpus=1))
    cluster.wait_refused("web", "WorkloadOrder")
    assert place(cluster, pod("stranger", 1)) == "far"
    assert place(cluster, of_workload("db", "db")) == "home"
    assert cluster.wait_bound("web") == {"web": "near"}

    members = [of_workload(name, name, "other", group="gang") for name in ("second", "first")]
    api.create_all([pod_group("gang", 2), *members])
    cluster.wait_bound("first", "second")


def test_sysched_keeps_alike_pods_together(cluster):
    api = cluster.api
    api.create(definition(kinds.SECCOMP_PROFILES))
    api.create_all(nodes_that_pack_prefers_in_order("open", "confined"))
    api.create(resources.seccomp_profile("web", ["read", "write"]))
    api.create(resources.seccomp_profile("all-syscalls", ["read", "write", "mount", "ptrace"]))
    api.create_all([pod("shell", nodeName="open"), confined("web", "web", nodeName="confined")])
    cluster.start({"policies": {"sySched": {}}})
    wait_for_data(cluster)

    assert place(cluster, pod("plain", 1)) == "open"
    assert place(cluster, confined("another-web", "web", gpus=1)) == "confined"
