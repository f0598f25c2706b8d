"""From 100 nodes on the scheduler offers only a sample, and Gangway reaches the others by nominating them."""

from extender.memory.objects import node, pod
from tests.e2e.scenarios.stage import URGENT, urgent_class
from tests.kit.builders.constraints import spread

RACK = "example.com/rack"
IN_ONE_RACK = {"annotations": {"gangway.dev/required-topology": RACK}}


def nominations(stage):
    pending = stage.api.list("pods", fields="spec.nodeName=")
    return {raw["metadata"]["name"] for raw in pending if raw["status"].get("nominatedNodeName")}


def test_steering_and_nominations_on_three_hundred_nodes(stage):
    """One story, because making the nodes takes longer than any part of it."""
    stage.add_nodes(*(node(f"n{number}", 1, labels={RACK: f"r{number % 30}"}) for number in range(300)))
    no_nomination_outlives_its_plan(stage)
    lone_pods_reach_a_node_that_they_prefer(stage)
    gangs_that_start_together_are_not_refused(stage)
    members_spread_over_the_hosts_of_one_rack(stage)
    a_gang_takes_more_nodes_than_a_sample_holds(stage)
    a_gang_preempts_within_one_rack(stage)


def no_nomination_outlives_its_plan(stage):
    members, rule = stage.hold("stuck", 10, **IN_ONE_RACK)
    stage.wait_until(lambda: nominations(stage), "members are nominated")

    stage.gangway.kill()
    stage.api.patch("podgroups", "stuck", {"spec": {"minMember": 11}})
    stage.gangway.start()

    stage.wait_unschedulable(*members[:-1])
    stage.wait_until(lambda: not nominations(stage), "the dead process's nominations are cleared")
    rule.lift()
    stage.api.patch("podgroups", "stuck", {"spec": {"minMember": 10}})
    assert len({int(name[1:]) % 30 for name in stage.wait_bound(*members).values()}) == 1
    stage.delete(*members)


def lone_pods_reach_a_node_that_they_prefer(stage):
    """Each sample is the next third of the nodes, so one of the two pods is not offered it."""
    by_name = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n7"]}]}
    wish = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": by_name}]}
    for name in ("first", "second"):
        stage.api.create(pod(name, 0, affinity={"nodeAffinity": wish}))
        assert stage.wait_bound(name) == {name: "n7"}
    stage.delete("first", "second")


def gangs_that_start_together_are_not_refused(stage):
    """They hold so many nodes that a sample could have none for a slot to move to."""

    def refusals():
        return stage.gangway.metric("gangway_pods_refused_total", code="SlotNotOffered")

    before = refusals()
    stage.scheduler.pause()
    first, second = stage.submit("first", 40), stage.submit("second", 80)
    stage.wait_until(lambda: nominations(stage) >= set(second), "the later gang is nominated")
    stage.scheduler.resume()
    stage.wait_bound(*first, *second)
    assert refusals() == before
    stage.delete(*first, *second)


def members_spread_over_the_hosts_of_one_rack(stage):
    """The last of them has one node left, which two samples in three lack."""
    apart = {"labels": {"app": "apart"}, "topologySpreadConstraints": spread(app="apart")}
    placed = stage.wait_bound(*stage.submit("apart", 10, 0, group=IN_ONE_RACK, **apart))
    assert len(set(placed.values())) == 10
    assert len({int(name[1:]) % 30 for name in placed.values()}) == 1
    stage.delete(*placed)


def a_gang_takes_more_nodes_than_a_sample_holds(stage):
    placed = stage.wait_bound(*stage.submit("wide", 200))
    assert len(set(placed.values())) == 200


def a_gang_preempts_within_one_rack(stage):
    stage.api.create(urgent_class())
    singles = [f"single{number}" for number in range(100)]
    stage.kubelet.succeed(*(f"wide{number}" for number in range(200)))
    stage.api.create_all(pod(name, 1, nodeName=f"n{number}") for number, name in enumerate(singles))
    stage.wait_until(lambda: stage.gangway.metric("gangway_devices", state="used") == 100, "each rack is partly used")

    with stage.kubelet.finishing_deletions():
        placed = stage.wait_bound(*stage.submit("urgent", 10, group=IN_ONE_RACK, **URGENT))

    assert len({int(name[1:]) % 30 for name in placed.values()}) == 1
    assert len(stage.evictions()) == 3  # a third of the racks have four pods in the way, and the others three
