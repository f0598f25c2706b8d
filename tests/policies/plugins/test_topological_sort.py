import pytest

from extender.memory.objects import node, pod
from extender.objects.pods import format_time
from extender.policies.plugins.app_groups import parse_app_group
from extender.policies.plugins.topological_sort import order_of
from tests.kit.builders.policy_resources import NOW, app_group, of_workload
from tests.policies.plugins.rig import Rig

CHAIN = {"p1": ["p2"], "p2": ["p3"], "p3": []}
TREE = {"a": "bc", "b": "d", "c": "e"}
P1, P2, P3 = (of_workload(name, name) for name in CHAIN)


def rig_of(*objects, group=None):
    return Rig({"topologicalSort": {}}, node("n"), group or app_group(CHAIN), *objects)


def waiting(rig, *pods):
    return [each["metadata"]["name"] for each in pods if rig.refused(each)]


@pytest.mark.parametrize(
    ("dependencies", "algorithm", "order"),
    [
        (CHAIN, "KahnSort", ["p1", "p2", "p3"]),
        (dict(reversed(CHAIN.items())), "TarjanSort", ["p1", "p2", "p3"]),
        (TREE, "KahnSort", "abcde"),
        (TREE, "TarjanSort", "abdce"),
        (TREE, "ReverseKahn", "edcba"),
        (TREE, "ReverseTarjan", "ecdba"),
        (TREE, "AlternateKahn", "aebdc"),
        (TREE, "AlternateTarjan", "aebcd"),
        ({"a": "bc", "c": "b"}, "TarjanSort", "acb"),
    ],
)
def test_orders(dependencies, algorithm, order):
    assert order_of(parse_app_group(app_group(dependencies, algorithm))) == list(order)


def test_each_workload_waits_until_those_before_it_are_placed():
    rig = rig_of(P3, P2)
    assert waiting(rig, P2, P3) == ["p2", "p3"]  # p1 has no pod yet
    rig.put(P1)
    assert waiting(rig, P1, P2, P3) == ["p2", "p3"]
    rig.bind(P1, "n")
    assert waiting(rig, P2, P3) == ["p3"]
    rig.bind(P2, "n")
    assert waiting(rig, P3) == []


def test_the_wait_is_bounded_even_if_the_api_servers_clock_is_ahead():
    early = P3 | {"metadata": P3["metadata"] | {"creationTimestamp": format_time(NOW + 3600)}}
    rig = rig_of(P1, P2, early)
    rig.now += 29
    rig.put(early)
    assert waiting(rig, P2, early) == ["p2", "p3"]
    rig.now += 1
    assert waiting(rig, P2, early) == []


def test_a_running_workload_does_not_wait_for_one_that_was_scaled_to_zero():
    rig = rig_of(of_workload("old", "p2", nodeName="n"), P2)
    assert waiting(rig, P2) == []
    rig.put(P1)
    assert waiting(rig, P2) == ["p2"]


def test_gang_members_and_strangers_never_wait():
    rig = rig_of(P1, P2)
    assert rig.refused(P2, in_gang=True) == []
    assert waiting(rig, pod("a"), of_workload("b", "unknown"), of_workload("c", "p2", app="other")) == []


@pytest.mark.parametrize(
    ("group", "said"),
    [(app_group(CHAIN | {"p3": ["p1"]}), "form a cycle"), (app_group(CHAIN, "Bogo"), "'Bogo' is not a known")],
)
def test_a_group_without_an_order_holds_nobody_up(group, said):
    rig = rig_of(P1, P2)
    rig.put(group)
    assert waiting(rig, P2) == []
    assert said in rig.notes(P2)[0]
