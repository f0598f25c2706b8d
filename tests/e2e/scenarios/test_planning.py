"""A plan uses only what the scheduler would allow, and finds a placement where there is one."""

import pytest

from extender.memory.objects import node, pod, pod_group
from tests.e2e.scenarios.stage import HOSTNAME, pod_term

POOL = {"pool": "training"}
OBSTACLES = {
    "taint": (node("n2", 2, labels=POOL, taints=[{"key": "reserved", "effect": "NoSchedule"}]), "reserved"),
    "cordon": (node("n2", 2, labels=POOL, unschedulable=True), "cordoned"),
    "selector": (node("n2", 2), "selector"),
    "cpu": (node("n2", 2, labels=POOL, cpu="500m"), "cpu"),
}


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_a_node_that_the_members_cannot_use_is_no_room_and_the_reason_says_why(stage, obstacle):
    unusable, word = OBSTACLES[obstacle]
    stage.add_nodes(node("n1", 2, labels=POOL), unusable)
    members = stage.submit("a", 2, 2, nodeSelector=POOL)

    stage.wait_refused("a1", word)
    assert not stage.proxy.seen("POST", "/binding$")

    stage.api.patch("nodes", "n2", {"metadata": {"labels": POOL}, "spec": {"taints": None, "unschedulable": None}})
    stage.api.patch_status("nodes", "n2", {"allocatable": {"cpu": "8"}})
    stage.wait_bound(*members)


def test_members_that_repel_each_other_need_a_node_each(stage):
    stage.add_nodes(n1=4)
    members = stage.submit("a", 2, labels={"app": "a"}, affinity=pod_term("podAntiAffinity", {"app": "a"}))
    stage.wait_refused("a1", "anti-affinity")
    stage.stays_unbound(*members)

    stage.add_nodes(n2=4)
    assert sorted(stage.wait_bound(*members).values()) == ["n1", "n2"]


def test_a_hard_spread_constraint_is_met_although_the_plan_would_pack(stage):
    stage.add_nodes(n1=8, n2=8, n3=8)
    rule = {"topologyKey": HOSTNAME, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    rule["labelSelector"] = {"matchLabels": {"app": "a"}}

    stage.wait_bound(*stage.submit("a", 6, labels={"app": "a"}, topologySpreadConstraints=[rule]))

    assert stage.spread_of("a") == {"n1": 2, "n2": 2, "n3": 2}


@pytest.mark.one_version
@pytest.mark.parametrize(
    ("gpus", "sizes"),
    [(4, (1, 1, 3, 3)), (4, (1, 3, 1, 3)), (4, (3, 3, 1, 1)), (8, (4, 3, 3, 2, 2, 2)), (8, (2, 2, 3, 2, 3, 4))],
    ids=str,
)
def test_members_of_different_sizes_fill_two_nodes_in_any_order_of_arrival(stage, gpus, sizes):
    stage.add_nodes(n1=gpus, n2=gpus)
    stage.api.create(pod_group("a", len(sizes)))

    for number, size in enumerate(sizes):
        stage.api.create(pod(f"a{number}", size, group="a"))

    stage.wait_bound(*(f"a{number}" for number in range(len(sizes))))
    assert stage.used("n1") == stage.used("n2") == gpus


@pytest.mark.one_version
def test_with_no_topology_a_gang_takes_as_few_nodes_as_it_can(stage):
    stage.add_nodes(n1=2, n2=2, n3=2, n4=8)

    stage.wait_bound(*stage.submit("a", 6))

    assert stage.spread_of("a") == {"n4": 6}
