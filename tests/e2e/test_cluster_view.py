"""The view of a real cluster: a CRD that comes and goes, an API server that restarts, and kubectl's output."""

import pytest

from extender.memory.objects import node, pod, pod_group
from extender.objects.kinds import NODES, POD_GROUPS, PODS
from extender.snapshot.saved import open_snapshot
from tests.kit.harness import chart


@pytest.mark.one_version
def test_the_view_follows_a_new_crd_and_a_restarted_api_server(own_cluster):
    cluster, api, plane = own_cluster, own_cluster.api, own_cluster.plane
    api.create_all([node("n1", 4), pod("a1", 1, group="a"), pod("a2", 1, group="a")])
    gangway = cluster.start()
    cluster.wait_refused("a1", "default/a")

    api.create(chart.pod_group_crd())
    api.create(pod_group("a", 2))
    cluster.wait_bound("a1", "a2")

    for form in ("yaml", "json"):
        saved = plane.write(form, plane.kubectl("get", "nodes,pods,podgroups", "-A", "-o", form).stdout)
        snapshot = open_snapshot(saved)
        assert [len(snapshot.of(kind)) for kind in (NODES, PODS, POD_GROUPS)] == [1, 2, 1]

    cluster.scheduler.kill()  # its own informers would back off for longer than this test need take
    plane.api_server.kill()
    plane.api_server.start()
    api.create_all([pod_group("b", 2), pod("b1", 1, group="b"), pod("b2", 1, group="b")])
    cluster.scheduler.start()
    cluster.wait_bound("b1", "b2")

    api.delete("customresourcedefinitions", POD_GROUPS.resource)
    cluster.wait_until(lambda: "is no longer served" in gangway.log(), "the CRD is seen to have gone")
    cluster.wait_until(lambda: gangway.fetch("/readyz")[0] == 200, "Gangway is ready without the CRD")
