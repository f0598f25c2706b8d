"""From 100 nodes on the scheduler offers only a sample, and Gangway reaches the others by nominating them."""

from extender.offline.objects import node, pod
from tests.e2e.scenarios.stage import URGENT, urgent_class

RACK = "example.com/rack"
IN_ONE_RACK = {"annotations": {"gangway.dev/required-topology": RACK}}


def nominations(stage):
    pending = stage.api.list("pods", fields="spec.nodeName=")
    return {raw["metadata"]["name"] for raw in pending if raw["status"].get("nominatedNodeName")}


def test_steering_and_nominations_on_three_hundred_nodes(stage):
    """One story, because making the nodes takes longer than any part of it."""
    stage.add_nodes(*(node(f"n{number}", 1, labels={RACK: f"r{number % 30}"}) for number in range(300)))
    no_nomination_outlives_its_plan(stage)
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
