"""Pods outside gangs: clean node lists, scores, and waits that end."""

import pytest

from extender.memory.objects import GPU, node, pod
from extender.objects import kinds
from tests.engine.test_faults import holding, never_offer
from tests.kit.builders.constraints import mounting, pod_term, volume
from tests.kit.model import Model

ALL_NODES = {"scoring": {"pickNode": False}}
MIB = 1 << 20


def scores(model, raw):
    names = [each["metadata"]["name"] for each in model.api.objects(kinds.NODES)]
    return model.engine.prioritize(raw, names)[1]


@pytest.mark.parametrize("config", [None, ALL_NODES])
def test_every_offered_name_is_passed_once_or_has_a_reason(config):
    model = Model(config, n1=4, n2=4, small=1, deleted=4)
    model.remove("deleted", kind=kinds.NODES)
    offered = ["n1", "", "n1", "n9", "small", "deleted", " ", "n2", "n9"]
    verdict = model.engine.filter(pod("p", 2), offered)
    assert sorted([*verdict.passed, *verdict.passed_over, *verdict.failed, *verdict.unresolvable]) == sorted(
        set(offered)
    )
    assert verdict.passed == (["n1", "n2"] if config else ["n1"])
    assert verdict.failed["small"] == "InsufficientResource: node has too little free nvidia.com/gpu"


def test_a_node_that_is_newer_than_the_cache_wakes_the_pod():
    model = Model()
    model.watch_stalled = True
    model.add(node("new", 1, labels={"kubernetes.io/hostname": "other-name"}), pod("p", 1))
    assert model.failure("p").startswith("UnknownNode")
    model.watch_stalled = False
    model.advance(0.5)
    assert model.bound() == {"p": "new"}


def test_held_room_is_refused_at_filter_and_again_at_bind_but_not_to_a_higher_priority():
    model = holding(n1=6)
    model.add(pod("equal", 2))
    model.engine.bind(1000, "default", "equal", "", "n1")
    assert model.failure("equal") == model.engine.take_effects()[0].error
    assert model.failure("equal").startswith("RoomHeld")
    model.add(pod("urgent", 2, priority=1))
    model.advance(3)
    assert (sorted(model.bound()), model.holds) == (["equal", "urgent"], [])


def test_a_picked_node_counts_until_the_bind_or_a_short_time():
    model = Model(n1=1)
    assert model.engine.filter(pod("first", 1), ["n1"]).passed == ["n1"]
    assert model.engine.filter(pod("first", 1), ["n1"]).passed == ["n1"]
    assert model.engine.filter(pod("second", 1), ["n1"]).passed == []
    model.advance(3)
    assert model.engine.filter(pod("second", 1), ["n1"]).passed == ["n1"]


def test_a_pod_with_a_soft_preference_leaves_the_choice_to_the_scheduler():
    model = Model(n1=4, n2=4)
    soft = pod("p", 1, topologySpreadConstraints=[{"whenUnsatisfiable": "ScheduleAnyway"}])
    assert model.engine.filter(soft, ["n1", "n2"]).passed == ["n1", "n2"]


def test_the_schedulers_own_nomination_is_a_hold():
    model = Model(n1=2)
    model.add({**pod("preemptor", 2, scheduler="other"), "status": {"nominatedNodeName": "n1"}})
    model.gang("a", [1, 1])
    assert model.reason("a")["code"] == "Queued"
    model.remove("preemptor")
    model.advance(1)
    assert len(model.bound()) == 2


def test_a_pod_whose_whole_sample_is_held_is_sent_to_a_node_outside_it():
    model = Model({"claims": {"afterSeconds": 0}})
    model.add(*(node(f"n{number}", 2) for number in range(400)))
    model.run("busy", 1, "n0")
    model.add(node("last", 1))
    model.gang("a", [2] * 400)
    model.advance(1)
    model.add(pod("p", 1))
    model.advance(0.5)
    assert model.bound("p") == {"p": "last"}


@pytest.mark.parametrize(("strategy", "placed"), [("pack", [4]), ("spread", [2, 2]), ("no such thing", [4])])
@pytest.mark.parametrize("config", [None, ALL_NODES])
def test_a_pod_chooses_its_strategy(config, strategy, placed):
    model = Model(config, n1=4, n2=4)
    model.add(*(pod(f"p{number}", 1, annotations={"gangway.dev/strategy": strategy}) for number in range(4)))
    assert list(model.per_node().values()) == placed
    told = ["'no such thing'" in event.text for event in model.events("UnknownStrategy")]
    assert told == [True] * 4 * (strategy == "no such thing")


@pytest.mark.parametrize(("weights", "expected"), [({}, [0, 10]), ({GPU: 0}, [10, 0])])
def test_pods_without_devices_keep_off_device_nodes(weights, expected):
    model = Model({"scoring": {"weights": weights}})
    model.add(node("gpu", 4), node("cpu", cpu=2))
    assert scores(model, pod("p")) == expected


@pytest.mark.parametrize(
    ("sizes", "settings", "expected"),
    [
        ([(4000, 10000), (4000, 10000)], {}, [0, 0]),
        ([(4000, 10000), (6000, 10000)], {}, [10, 0]),
        ([(4000, 10000), (6000, 10000)], {"mode": "Most"}, [0, 10]),
        ([(1000, 1000 * MIB), (2000, 2000 * MIB), (3000, 3000 * MIB)], {}, [10, 5, 0]),
        ([(1000, 1000 * MIB), (2000, 2000 * MIB), (3000, 3000 * MIB)], {"mode": "Most"}, [0, 5, 10]),
        (
            [(1000, 2000), (1005, 1000)],
            {"resources": [{"name": "cpu", "weight": 1 << 30}, {"name": "memory"}]},
            [10, 0],
        ),
    ],
)
def test_allocatable_matches_the_scheduler_plugins_vectors(sizes, settings, expected):
    model = Model({"scoring": {"strategy": "allocatable", "allocatable": settings}})
    model.add(*(node(f"n{n}", cpu=f"{cpu}m", memory=memory) for n, (cpu, memory) in enumerate(sizes)))
    assert scores(model, pod("p", cpu="1m", memory=1)) == expected


def test_a_pod_whose_volume_lists_a_missing_host_is_nominated_to_the_real_one():
    model = Model(n1=1, n2=1)
    feasible = model.feasible
    model.feasible = lambda member: feasible(member) & bool(member.nominated)
    model.add(*volume("data", ["gone", "n2"]), pod("p", 1, volumes=mounting("data")))
    model.advance(1)
    assert (model.nominations(), len(model.events("VolumeNodeNominated"))) == ({"p": "n2"}, 1)


def test_a_pod_is_nominated_only_where_its_neighbours_allow_and_only_while_they_do():
    model, repelling = Model(n1=1, n2=8), {"affinity": {"podAntiAffinity": pod_term(app="p")}}
    model.run("picky", 0, "n1", **repelling)
    never_offer(model, "p")
    model.add(*volume("data", ["gone", "n1", "n2"]), pod("p", 1, labels={"app": "p"}, volumes=mounting("data")))
    model.advance(5)
    assert model.nominations() == {"p": "n2"}

    model.run("another", 0, "n2", **repelling)
    model.advance(60)
    assert model.nominations() == {}
