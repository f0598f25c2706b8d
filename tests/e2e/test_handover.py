"""The Bindings of gang `a` are held up, and its room goes to gang `b`. They must not land afterwards."""

import contextlib
import signal

import pytest

from extender.memory.objects import node, pod, pod_group
from tests.kit.harness import faults
from tests.kit.harness.replicas import Replica
from tests.needs import unavailable

pytestmark = pytest.mark.one_version

URGENT = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 100}


@pytest.fixture
def replica(cluster):
    if not cluster.plane.isolated:
        unavailable("giving each replica a host name needs Linux namespaces")
    cluster.api.create_all([URGENT, node("n1", 4), node("n2", 4)])
    with contextlib.ExitStack() as stack:
        yield lambda name, **options: stack.enter_context(contextlib.closing(Replica(cluster, name, **options)))


def submit(cluster, name, **options):
    cluster.api.create(pod_group(name, 2))
    cluster.api.create_all(pod(f"{name}{number}", 4, group=name, **options) for number in range(2))


def hold_up_a_commit(cluster, leader, fault):
    rule = leader.proxy.inject(fault, "POST", "/a./binding$", times=None)
    submit(cluster, "a")
    cluster.wait_until(lambda: rule.hits >= 2, "both Bindings are held up")
    return rule


def wait_turned_down(cluster, old, count=2):
    def statuses():
        return [each.status for each in old.proxy.seen("POST", "/a./binding$") if each.status]

    cluster.wait_until(lambda: len(statuses()) >= count, "the Bindings have reached the API server")
    assert set(statuses()) == {409}


@pytest.mark.parametrize("way", ["throttled and stopped", "paused"])
def test_an_old_leader_cannot_bind_into_room_that_its_successor_gave_away(cluster, replica, way):
    old = replica("old")
    cluster.wait_until(lambda: old.leads, "the first replica leads")
    new = replica("new")
    new.gangway.wait_ready()
    new.scheduler.wait_ready()
    rule = hold_up_a_commit(cluster, old, faults.deliver_late if way == "paused" else faults.status(429))
    submit(cluster, "b", priorityClassName="urgent")

    if way == "paused":
        old.gangway.pause()
    old.scheduler.stop()
    old.gangway.send(signal.SIGTERM)
    cluster.wait_bound("b0", "b1")
    rule.lift()
    old.gangway.resume()

    assert old.gangway.wait() == 0
    if way == "paused":
        wait_turned_down(cluster, old)
    assert set(cluster.placements()) == {"b0", "b1"}


def test_a_throttled_commit_finishes_on_a_clean_stop_while_nobody_has_taken_over(cluster, replica):
    only = replica("only")
    cluster.wait_until(lambda: only.leads, "it leads")
    rule = hold_up_a_commit(cluster, only, faults.status(429))

    only.scheduler.stop()
    only.gangway.send(signal.SIGTERM)
    cluster.wait_until(lambda: "held by nobody" in only.gangway.log().partition("scheduling for")[2], "it has heard")
    cluster.api.patch("pods", "a0", {"metadata": {"labels": {"changed": "meanwhile"}}})
    rule.lift()

    assert only.gangway.wait() == 0
    assert set(cluster.placements()) == {"a0", "a1"}


def test_with_no_election_a_crashed_process_leaves_no_binding_that_can_land(cluster, replica):
    only = replica("only", elect=False)
    cluster.wait_until(lambda: only.leads, "it acts")
    rule = hold_up_a_commit(cluster, only, faults.deliver_late)

    only.gangway.kill()
    submit(cluster, "b", priorityClassName="urgent")
    only.gangway.start()
    cluster.wait_bound("b0", "b1")
    rule.lift()

    wait_turned_down(cluster, only)
    assert set(cluster.placements()) == {"b0", "b1"}


def test_a_late_binding_cannot_land_on_room_that_another_scheduler_had_during_the_takeover(cluster, replica):
    only = replica("only", elect=False)
    cluster.wait_until(lambda: only.leads, "it acts")
    rule = hold_up_a_commit(cluster, only, faults.deliver_late)
    only.scheduler.pause()  # it would note the failed binds on the pods, which voids their Bindings too

    only.gangway.kill()
    cluster.api.create_all(pod(name, 4, nodeName=name, scheduler="default-scheduler") for name in ("n1", "n2"))
    only.gangway.start()
    for name in ("n1", "n2"):
        cluster.api.delete("pods", name)
    rule.lift()

    wait_turned_down(cluster, only)
    assert not cluster.placements()


def test_a_full_cluster_is_taken_over_with_no_write_to_a_waiting_pod(cluster, replica):
    only = replica("only", elect=False)
    cluster.api.create_all(pod(name, 4, nodeName=name) for name in ("n1", "n2"))
    cluster.api.create(pod("waiting", 4))
    cluster.wait_refused("waiting", "Insufficient")
    cluster.wait_until(lambda: only.leads, "it acts")

    only.gangway.kill()
    only.gangway.start()
    cluster.wait_until(lambda: only.leads, "it acts again")

    assert not only.proxy.seen("PATCH", "/pods/")
    cluster.api.delete("pods", "n1")
    assert cluster.wait_bound("waiting") == {"waiting": "n1"}


def test_a_binding_that_timed_out_cannot_land_once_its_room_is_free_again(cluster, replica):
    only = replica("only", elect=False)
    cluster.wait_until(lambda: only.leads, "it acts")
    late = only.proxy.inject(faults.time_out_and_deliver_late, "POST", "/a0/binding$")
    only.proxy.inject(faults.status(403), "POST", "/a0/binding$", times=None)
    # The scheduler notes a failed bind on the pod, which would void the Binding too.
    only.scheduler.kill()
    uid = cluster.api.create(pod("a0", 4))["metadata"]["uid"]
    only.gangway.call("filter", {"Pod": cluster.api.get("pods", "a0"), "NodeNames": ["n1"]})

    reply = only.gangway.call("bind", {"PodName": "a0", "PodNamespace": "default", "PodUID": uid, "Node": "n1"})
    assert reply["Error"]
    late.lift()

    wait_turned_down(cluster, only, count=1)
    assert not cluster.placements()
