"""A lone pod goes beyond the scheduler's sample only where that clearly pays."""

import pytest

from extender.memory.objects import node, pod
from extender.objects import kinds
from tests.kit.builders.constraints import spread
from tests.kit.model import Model

SAMPLE = [f"n{number}" for number in range(100)]
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
FAST = {"weight": 1, "preference": {"matchExpressions": [{"key": "fast", "operator": "Exists"}]}}
LIKES_FAST = {"nodeAffinity": {PREFERRED: [FAST]}}
LIKES_COMPANY = {"podAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": {"topologyKey": "zone"}}]}}


def cluster(*beyond, config=None, gpus=8):
    """The model's first sample is SAMPLE, and it takes two more to reach the nodes beyond."""
    model = Model(config)
    model.add(*(node(f"n{number}", gpus) for number in range(300)), *beyond)
    return model


def fast(gpus=8):
    return node("fast", gpus, labels={"fast": "yes"})


def place(model, *pods):
    model.add(*pods)
    model.advance(0.5)
    return model.bound("p")


def test_a_preferred_node_is_reached():
    model = cluster(fast())
    assert place(model, pod("p", 1, affinity=LIKES_FAST)) == {"p": "fast"}
    assert model.counts["Wake"] == 1
    assert not model.holds


@pytest.mark.parametrize(("delay", "reached"), [(1, True), (11, False)])
def test_a_pod_that_is_tried_again_waits_a_while_for_its_nomination(delay, reached):
    model = cluster(fast())
    model.writes_stalled = True
    model.add(pod("p", 1, affinity=LIKES_FAST))
    model.advance(delay)
    assert bool(model.engine.filter(model.get("p"), SAMPLE).passed) != reached


def test_no_more_pods_are_sent_than_the_node_takes():
    model = cluster(fast(2))
    raws = [pod(f"p{number}", 1, affinity=LIKES_FAST) for number in range(4)]
    assert [bool(model.engine.filter(raw, SAMPLE).passed) for raw in raws] == [False, False, True, True]


def test_a_pod_without_devices_is_kept_off_a_sample_of_device_nodes():
    assert place(cluster(node("plain", 0)), pod("p", 0)) == {"p": "plain"}


def test_a_scarce_node_is_not_broken_up_while_a_common_one_is_open():
    model = Model()
    model.add(*(node(name, 8) for name in SAMPLE), *(node(f"small{number}", 2) for number in range(2000)))
    for number in range(32):
        model.run(f"large{number}", 8, "elsewhere")
    model.run("seen", 1, "small1999")
    assert place(model, pod("p", 1))["p"].startswith("small")


def test_like_pods_on_like_nodes_are_seldom_sent_elsewhere():
    model = cluster()
    assert len(place(model, *(pod(f"p{number}", 1) for number in range(300)))) == 300
    assert model.counts["Wake"] <= 6


@pytest.mark.parametrize(
    ("config", "spec"),
    [
        ({"scoring": {"pickNode": False}}, {}),
        (None, {"affinity": LIKES_FAST | LIKES_COMPANY}),
        (None, {"topologySpreadConstraints": spread(app="web")}),
    ],
    ids=["picking is off", "a wish that only the scheduler weighs", "a hard spread"],
)
def test_a_pod_that_needs_the_scheduler_s_choice_stays_in_the_sample(config, spec):
    model = cluster(fast(), config=config)
    assert place(model, pod("p", 1, **{"affinity": LIKES_FAST} | spec))["p"] in SAMPLE
    assert not model.counts["Wake"]


def test_after_the_scheduler_refuses_the_node_pods_take_their_samples_for_a_while():
    model = cluster(fast())
    feasible = model.feasible
    model.feasible = lambda each: feasible(each) & ~model.view.nodes.where("fast", lambda it: it.name == "fast")
    assert place(model, pod("p0", 1, affinity=LIKES_FAST))["p0"] != "fast"
    assert model.engine.filter(pod("p1", 1, affinity=LIKES_FAST), SAMPLE).passed
    model.advance(61)
    assert not model.engine.filter(pod("p2", 1, affinity=LIKES_FAST), SAMPLE).passed


def propose_a_victim(model, raw):
    return model.engine.preempt(raw, {"full": [model.get("victim")["metadata"]["uid"]]})


def test_a_pod_that_is_sent_to_free_room_evicts_nobody():
    model = cluster(fast(), node("full", 1))
    model.run("victim", 1, "full")
    raw = pod("p", 1, affinity=LIKES_FAST, priority=10)
    assert not model.engine.filter(raw, SAMPLE).passed
    assert propose_a_victim(model, raw) == {}


@pytest.mark.parametrize("room_beyond", [True, False])
def test_a_pod_whose_sample_is_refused_preempts_only_if_there_is_no_room_beyond_it(room_beyond):
    model = Model(full=1, beyond=int(room_beyond))
    model.add(*(node(name, 1) for name in SAMPLE))
    model.run("victim", 1, "full")
    for name in SAMPLE:  # too lately for the scheduler to know
        model.patch(name, {"spec": {"unschedulable": True}}, kinds.NODES)
    raw = pod("p", 1, priority=10)
    assert not model.engine.filter(raw, SAMPLE).passed
    left_to_the_scheduler = propose_a_victim(model, raw)
    model.advance(2.5)
    assert (bool(left_to_the_scheduler) or model.counts["Annotate"] > 0) != room_beyond
