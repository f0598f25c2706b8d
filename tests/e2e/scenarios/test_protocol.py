"""The gaps in the extender protocol: no wake, no transaction, and two caches that differ."""

import pytest

from extender.memory.objects import node, pod, pod_group
from tests.e2e.scenarios.stage import HOSTNAME
from tests.kit.harness import faults


def test_pods_refused_for_a_missing_group_wake_when_it_appears_in_a_silent_cluster(stage):
    stage.add_nodes(n1=2)
    members = stage.add_members("a", range(2))
    for name in members:
        stage.wait_refused(name, "PodGroupMissing: PodGroup default/a does not exist")
    stage.stays_unbound(*members)

    stage.api.create(pod_group("a", 2))

    stage.wait_bound(*members)


def test_a_node_that_is_newer_than_the_cache_strands_no_pod(stage):
    stage.proxy.freeze_watches("/nodes$")
    stage.api.create(node("n1", 3, labels={HOSTNAME: "host-of-another-name"}))
    stage.api.create(pod("single", 1))
    members = stage.submit("a", 2)
    stage.wait_refused("single", "UnknownNode")
    stage.wait_unschedulable(*members)

    stage.proxy.cut_watches("/nodes$")

    stage.wait_bound("single", *members)


def test_pods_that_are_newer_than_the_cache_start_whole(stage):
    stage.add_nodes(n1=3)
    stage.proxy.freeze_watches("/pods$")
    try:
        stage.wait_bound(*stage.submit("a", 3))
    finally:
        stage.proxy.cut_watches("/pods$")


@pytest.mark.one_version
def test_a_binding_whose_reply_is_lost_counts_once_and_can_be_repeated(stage):
    stage.add_nodes(n1=2, plain=0)
    lost = stage.inject(faults.lose_reply, "POST", "/a0/binding$")

    stage.wait_bound(*stage.submit("a", 2))

    stage.wait_gang("a", state="Started", bound=2)
    assert lost.hits == 1
    assert stage.used("n1") == 2
    call = {"PodName": "a0", "PodNamespace": "default", "PodUID": stage.api.get("pods", "a0")["metadata"]["uid"]}
    assert not stage.gangway.call("bind", call | {"Node": "n1"}).get("Error")
    assert "AlreadyBound" in stage.gangway.call("bind", call | {"Node": "plain"})["Error"]


def test_a_gang_is_planned_again_when_a_node_of_its_plan_is_deleted(stage):
    stage.add_nodes(n1=1, n2=1, n3=1)
    members, rule = stage.hold("a", 2)
    lost = next(row["node"] for row in stage.gang("a")["plan"] if row["stage"] == "held")

    stage.api.delete("nodes", lost)
    stage.wait_until(lambda: lost not in stage.devices(), "Gangway sees it gone")
    rule.lift()

    assert set(stage.wait_bound(*members).values()) == {"n1", "n2", "n3"} - {lost}


def test_a_scheduler_that_sends_whole_nodes_gets_the_same_service(stage):
    stage.scheduler.kill()
    config = stage.scheduler_config()
    for entry in config["extenders"]:
        entry["nodeCacheCapable"] = False
    stage.start_scheduler(config)
    stage.add_nodes(n1=4, n2=4)
    stage.occupy("n2")

    stage.api.create(pod("single", 1))
    assert stage.wait_bound("single") == {"single": "n2"}
    stage.wait_bound(*stage.submit("a", 2, 2))
    stage.submit("b", 2, 2)
    stage.wait_refused("b1", "1 of 2 members fit")
