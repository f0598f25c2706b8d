"""The other tests prove nothing unless the harness does what it says."""

import socket

import pytest

from extender.memory.objects import node, pod, pod_group
from tests.kit.harness import ApiError, faults
from tests.kit.harness.api import Api

pytestmark = pytest.mark.one_version


def test_pods_run_and_end_and_nothing_is_left_for_the_next_test(cluster):
    cluster.start_stock_scheduler()
    cluster.start_controllers(["job"])
    template = {"spec": pod("", 1, scheduler="default-scheduler", restartPolicy="Never")["spec"]}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}, "spec": {"template": template}}
    plain = pod("a", 1, scheduler="default-scheduler", namespace="team")
    cluster.api.create_all([node("n1", 2), pod_group("g", 1), job, plain])

    assert cluster.wait_bound("a", namespace="team") == {"a": "n1"}
    cluster.wait_until(cluster.placements, "the Job's pod is bound")
    assert len(cluster.kubelet.run_bound()) == 2
    cluster.api.delete("pods", "a", "team", grace=30)
    assert cluster.kubelet.finish_deletions() == ["a"]
    if cluster.plane.isolated:
        assert "eth0" not in dict(socket.if_nameindex()).values()

    cluster.close()
    cluster.empty()
    assert [cluster.api.list(name) for name in ("nodes", "pods", "jobs", "podgroups")] == [[]] * 4


def test_the_proxy_spoils_only_the_chosen_requests(cluster):
    plane, proxy = cluster.plane, cluster.proxy
    client = Api(proxy.port, plane.admin_token, plane.certificates.client_context())
    rule = proxy.inject(faults.status(500), "POST", "/nodes$", skip=1)
    client.create(node("n1"))
    with pytest.raises(ApiError, match="500"):
        client.create(node("n2"))
    assert (rule.hits, cluster.api.get("nodes", "n2")) == (1, None)

    proxy.inject(faults.lose_reply, "POST", "/nodes$")
    with pytest.raises(ApiError, match="409"):  # the client's second try meets what its first one made
        client.create(node("n2"))
    assert [each.status for each in proxy.writes()] == [201, None, 201, 409]


def test_the_shipped_roles_are_all_that_gangway_gets(cluster):
    plane = cluster.plane
    client = Api(plane.port, cluster.grant({}), plane.certificates.client_context())
    assert client.list("podgroups") == []
    with pytest.raises(ApiError, match="403"):
        client.list("services")
