import random

import pytest

from extender.memory.objects import GPU, node, pod
from extender.objects import kinds
from extender.policies.descent import LEAST_HISTORY, MOST_STATES
from tests.policies.scoring_fixture import ScoringFixture

RDMA = "rdma/hca"
DCU = "hygon.com/dcu"

packers = pytest.mark.parametrize("strategy", ["pack", "best-fit", "fgd"])
learners = pytest.mark.parametrize("strategy", ["pack", "fgd"])
with_and_without_history = pytest.mark.parametrize("history", [0, 100])


def yard_with(history, *nodes, device=GPU, **scoring):
    yard = ScoringFixture(*nodes, **scoring)
    if history:
        yard.see(pod("old", 1, device=device), history)
    return yard


@packers
@with_and_without_history
def test_small_pods_fill_one_node_before_the_next(strategy, history):
    nodes = [node("plain"), *(node(name, 4, device=DCU) for name in "abc")]
    yard = yard_with(history, *nodes, device=DCU, strategy=strategy)
    placed = [yard.place(pod("p", 1, device=DCU)) for _ in range(8)]
    assert placed == ["a"] * 4 + ["b"] * 4
    assert yard.place(pod("no-device")) == "plain"


@packers
@with_and_without_history
def test_the_fuller_node_wins(strategy, history):
    yard = yard_with(history, *(node(f"used-{used}", 8) for used in (0, 2, 5)), strategy=strategy)
    for used in (2, 5):
        yard.see(pod("resident", used, nodeName=f"used-{used}"))
    scores = yard.scores(pod("p", 1))
    assert scores["used-5"] > scores["used-2"] > scores["used-0"]


@packers
@with_and_without_history
def test_a_pod_without_devices_goes_where_no_device_is_idle(strategy, history):
    yard = yard_with(history, node("empty", 4), node("half", 4), node("full", 4), strategy=strategy)
    yard.see(pod("resident", 2, nodeName="half"))
    yard.see(pod("resident", 4, nodeName="full"))
    assert yard.best(pod("p", cpu=8)) == "full"


@packers
@with_and_without_history
def test_pods_without_devices_are_balanced_over_plain_nodes(strategy, history):
    yard = yard_with(history, node("a"), node("b"), node("gpu", 4), strategy=strategy)
    assert sorted(yard.place(pod("p", cpu=8)) for _ in range(4)) == ["a", "a", "b", "b"]


@packers
@pytest.mark.parametrize(("heavier", "winner"), [(GPU, "few-gpus"), (RDMA, "few-hcas")])
def test_weights_choose_between_devices(strategy, heavier, winner):
    nodes = node("few-gpus", 2, resources={RDMA: 8}), node("few-hcas", 8, resources={RDMA: 2})
    yard = ScoringFixture(*nodes, strategy=strategy, weights={heavier: 5})
    assert yard.best(pod("p", 1, resources={RDMA: 1})) == winner


@pytest.mark.parametrize(("heavier", "spared"), [(GPU, "gpu"), (DCU, "dcu")])
def test_weights_say_which_device_is_the_worse_to_strand(heavier, spared):
    yard = ScoringFixture(node("gpu", 2, cpu=16), node("dcu", 2, device=DCU, cpu=16), weights={heavier: 5})
    for device in (GPU, DCU):
        yard.see(pod("old", 1, device=device, cpu=8), 50)
    assert yard.best(pod("p", cpu=12)) != spared


@learners
@pytest.mark.parametrize("resource", ["cpu", "memory"])
@pytest.mark.parametrize("gpus", [0, 1])
def test_no_device_is_starved_before_the_mix_is_known(strategy, resource, gpus):
    yard = ScoringFixture(node("lean", 2, **{resource: 16}), node("rich", 4, **{resource: 96}), strategy=strategy)
    assert yard.best(pod("hungry", gpus, **{"memory": 1, resource: 15})) == "rich"
    assert yard.best(pod("modest", gpus, **{"memory": 1, resource: 8})) == "lean"


@learners
@pytest.mark.parametrize("resource", ["cpu", "memory"])
def test_a_hungry_pod_does_not_strand_a_device_once_the_mix_is_known(strategy, resource):
    yard = ScoringFixture(node("lean", 2, **{resource: 16}), node("rich", 4, **{resource: 96}), strategy=strategy)
    hungry = pod("p", 1, **{"memory": 1, resource: 12})
    assert yard.best(hungry) == "lean"
    yard.see(pod("old", 1, **{"memory": 1, resource: 8}), LEAST_HISTORY)
    assert yard.best(hungry) == "rich"


@learners
def test_room_is_left_in_the_sizes_that_pods_ask_for(strategy):
    yard = ScoringFixture(node("two", 2), node("three", 3), strategy=strategy)
    yard.see(pod("old", 2), 100)
    assert yard.best(pod("p", 1)) == "three"


def test_the_only_node_that_suits_a_rare_pod_is_used_last():
    yard = ScoringFixture(node("large", 8, cpu=128), *(node(f"n{i}", 8, cpu=96) for i in range(20)))
    yard.see(pod("rare", 8, cpu=120))
    draw = random.Random(1).choice
    placed = [yard.place(pod("p", 1, cpu=draw([4, 8, 14]))) for _ in range(150)]
    assert None not in placed
    assert yard.place(pod("rare", 8, cpu=120)) == "large"


def test_whole_nodes_are_kept_before_any_large_pod_is_seen():
    yard = ScoringFixture(*(node(f"n{i}", 8, cpu=96) for i in range(20)))
    draw = random.Random(1).choice
    used = {yard.place(pod("p", 1, cpu=draw([4, 8, 14]))) for _ in range(80)}
    assert len(used) <= 11


@pytest.mark.parametrize("wanted", ["A", "B"])
def test_pods_that_take_any_model_leave_the_one_that_others_need(wanted):
    yard = ScoringFixture(*(node(model, 4, labels={"model": model}) for model in "AB"))
    yard.see(pod("choosy", 1, nodeSelector={"model": wanted}), 50)
    assert yard.best(pod("p", 1)) != wanted


def test_a_pod_that_tolerates_a_taint_leaves_the_nodes_that_others_can_use():
    yard = ScoringFixture(node("open", 2), node("tainted", 4, taints=[{"key": "team", "effect": "NoSchedule"}]))
    yard.see(pod("old", 1), 50)
    assert yard.best(pod("p", 1, tolerations=[{"operator": "Exists"}])) == "tainted"


@learners
def test_nodes_may_come_and_go_between_calls(strategy):
    yard = yard_with(100, node("a", 4), node("b", 4), strategy=strategy)
    yard.place(pod("p", 1))
    yard.add(*(node(f"new-{i}", 8) for i in range(40)), node("single", 1))
    assert yard.best(pod("p", 1)) == "single"
    yard.cluster.remove(kinds.NODES, ("", "single"))
    assert yard.best(pod("p", 1)) == "a"


@learners
def test_a_mix_of_devices_that_no_node_has_leaves_the_choice_to_best_fit(strategy):
    yard = yard_with(100, node("a", cpu=8), node("b", cpu=64), device=DCU, strategy=strategy)
    assert yard.best(pod("p")) == "b"


@learners
def test_the_best_node_is_found_among_more_states_than_one_call_judges(strategy):
    many = [node(f"n{i}", 8, cpu=64 + i) for i in range(3 * MOST_STATES)]
    yard = yard_with(100, *many, node("lean", 2, cpu=14), node("snug", 3), strategy=strategy)
    assert yard.best(pod("p", 1, cpu=14)) == "snug"


def test_daemon_sets_teach_nothing():
    yard = ScoringFixture()
    agent = pod("agent", 1)
    agent["metadata"]["ownerReferences"] = [{"kind": "DaemonSet", "name": "agent", "controller": True}]
    yard.see(agent, 5)
    yard.see(pod("job", 1), 2)
    assert yard.ranking.strategies["pack"].mix.seen == 2


def test_least_allocated_looks_at_cpu_and_memory_alone():
    yard = ScoringFixture(node("busy-gpus", 8), node("busy-cpus", 8), strategy="least-allocated")
    yard.see(pod("resident", 7, nodeName="busy-gpus"))
    yard.see(pod("resident", cpu=32, nodeName="busy-cpus"))
    assert yard.best(pod("p", 1)) == "busy-gpus"


def test_scarcity_is_still_seen_where_every_node_is_in_a_state_of_its_own():
    varied = (node(f"n{i}", 8, memory=f"{256 + i}Gi", labels={"model": "B"}) for i in range(1500))
    yard = ScoringFixture(*varied, *(node(f"rare-{i}", 1, labels={"model": "A"}) for i in range(2)))
    yard.see(pod("old", 1), 90)
    yard.see(pod("choosy", 1, nodeSelector={"model": "A"}), 10)
    scores = yard.scores(pod("p", 1))
    assert scores["rare-0"] < scores["n0"]


@learners
@pytest.mark.parametrize("kinds_of_node", [3, 1600])
def test_the_shortlist_of_a_large_offer_changes_no_score(strategy, kinds_of_node, monkeypatch):
    nodes = (node(f"n{i}", 2 + i % kinds_of_node % 7, memory=f"{64 + i % kinds_of_node}Gi") for i in range(1600))
    yard = yard_with(100, *nodes, strategy=strategy)
    yard.see(pod("large", 4, memory="900Gi"), 20)
    shortlisted = yard.scores(pod("p", 2))
    monkeypatch.setattr("extender.policies.descent._SHORTLIST", 1600)
    assert shortlisted == pytest.approx(yard.scores(pod("p", 2)), abs=1e-3)
