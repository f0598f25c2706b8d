import pytest

from extender.memory.objects import node, pod
from tests.kit.builders.policy_resources import app_group, network_topology, of_workload, sited
from tests.policies.plugins.rig import Rig

CHAIN = {"p1": ["p2"], "p2": ["p3"], "p3": []}
NODES = [sited(f"n{n + 1}", "us-west-1" if n < 4 else "us-east-1", f"Z{n // 2 + 1}") for n in range(8)]
COSTS = network_topology([("us-west-1", "us-east-1", 20)], [("Z1", "Z2", 5), ("Z3", "Z4", 10)])


def rig_of(*objects, costs=COSTS, max_cost=None, **settings):
    return Rig({"networkOverhead": settings}, *NODES, costs, app_group(CHAIN, max_cost=max_cost), *objects)


def on(selector, *nodes):
    return [of_workload(f"{selector}-{number}", selector, nodeName=name) for number, name in enumerate(nodes)]


def passing(rig, selector):
    refused = rig.refused(of_workload("new", selector))
    return [name for name in rig.cluster.nodes.index if name not in refused]


@pytest.mark.parametrize(
    ("selector", "peers", "scores"),
    [
        ("p1", on("p2", "n5"), [0, 0, 0, 0, 100, 95, 50, 50]),
        ("p2", on("p3", "n1"), [100, 95, 75, 75, 0, 0, 0, 0]),
        ("p3", on("p2", "n5"), None),
        ("p1", on("p3", "n5"), None),
        ("p1", on("p2", "n1", "n1", "n5"), [100, 94, 67, 67, 34, 30, 0, 0]),
    ],
)
def test_scores(selector, peers, scores):
    assert rig_of(*peers).scores(of_workload("new", selector)) == scores


@pytest.mark.parametrize(
    ("selector", "peers", "max_cost", "passed"),
    [
        ("p1", on("p2", "n5"), None, ["n5", "n6"]),
        ("p2", on("p3", "n8"), None, ["n7", "n8"]),
        ("p1", on("p2", "n5"), 10, ["n5", "n6", "n7", "n8"]),
        ("p1", on("p2", "n1", "n5"), None, ["n1", "n2", "n5", "n6"]),
        ("p1", on("p2", "n1", "n2", "n5"), None, ["n1", "n2"]),
    ],
)
def test_filter(selector, peers, max_cost, passed):
    assert passing(rig_of(*peers, max_cost=max_cost), selector) == passed


def test_a_peer_on_an_unlabelled_node_is_near_that_node_alone():
    rig = rig_of(node("bare"), node("other"), *on("p2", "bare"), max_cost=1000)
    assert passing(rig, "p1") == ["bare"]
    assert rig.scores(of_workload("new", "p1")) == [0] * 8 + [100, 0]
    assert "no region or zone" in rig.notes()[0]


def test_costs_are_directed_and_an_unlisted_one_is_dear_but_refuses_nothing():
    rig = rig_of(*on("p2", "n1"), costs=network_topology(zones=[("Z1", "Z2", 5)], both_ways=False))
    assert len(passing(rig, "p1")) == 8
    assert rig.scores(of_workload("new", "p1")) == [100, 99, 0, 0, 0, 0, 0, 0]
    assert "no cost is given from Z2 to Z1" in rig.notes()[0]
    rig.put(COSTS)
    assert passing(rig, "p1") == ["n1", "n2"]
    assert rig.notes() == []


def test_peers_count_from_their_bind_until_they_leave():
    rig = rig_of()
    peer = rig.bind(of_workload("peer", "p2", namespace="elsewhere"), "n3")
    assert passing(rig, "p1") == ["n3", "n4"]
    rig.remove(peer)
    assert len(passing(rig, "p1")) == 8


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"weightsName": "NetperfCosts"}, "weights NetperfCosts"),
        ({"networkTopologyName": "other"}, "no NetworkTopology other"),
        ({"namespaces": ["other"]}, "AppGroup shop is missing from namespace other"),
    ],
)
def test_missing_objects_refuse_nothing_and_are_said(settings, said):
    rig, new = rig_of(*on("p2", "n5"), **settings), of_workload("new", "p1")
    assert rig.refused(new) == [] and rig.scores(new) is None
    assert said in rig.notes(new)[0] and said in rig.notes()[0]
    assert rig.notes(pod("stranger")) == []


def test_a_workload_that_its_group_lacks_is_said():
    assert "workload shop/typo is not in its AppGroup" in rig_of().notes(of_workload("new", "typo"))[0]
