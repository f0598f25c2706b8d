"""Segments: each starts whole on one rack, and an elastic gang grows, shrinks and is mended by them."""

import random

import pytest

from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from tests.kit.builders.jobs import job
from tests.kit.builders.quotas import quota
from tests.kit.builders.segments import BLOCK, INDEX, RACK, SEGMENT_SIZE, in_segments, rack_nodes, ranked
from tests.kit.model import Model
from tests.kit.model.controllers import Controllers
from tests.kit.model.preemption import StockPreemption
from tests.kit.storm.players.work import owned_by

WHOLE_GANG_IN_A_BLOCK = {"gangway.dev/required-topology": BLOCK}


def racks(config=None, **sizes):
    model = Model(config)
    model.api.eviction_grace = 0
    model.add(*rack_nodes(**sizes))
    return model


def submit(model, pods, size, minimum=None, marks=None, create=None, **options):
    """The pods of a Job, in no order."""
    model.add(job("default", "a", 0, parallelism=pods), kind=kinds.JOBS)
    model.add(pod_group("a", minimum or pods, annotations=in_segments(size) | (marks or {})))
    for rank in random.Random(1).sample(range(pods), pods):
        raw = owned_by("Job", "a", ranked("a", rank, **options))
        create(raw) if create else model.api.create(kinds.PODS, raw)
    model.advance(3)


def layout(model):
    """The rack of each rank that has one, such as `x1 x1 - -`."""
    model.advance(3)
    pods = [raw for raw in model.api.objects(kinds.PODS) if INDEX in raw["metadata"].get("labels", ())]
    pods.sort(key=lambda raw: int(raw["metadata"]["labels"][INDEX]))
    return " ".join(raw["spec"].get("nodeName", "-").partition("-")[0] or "-" for raw in pods)


def test_each_segment_has_one_rack_and_all_share_a_block_if_they_can():
    model = racks(x1=3, x2=1, y1=3, y2=3)
    submit(model, 4, 2)
    assert layout(model) == "y1 y1 y2 y2"


def test_the_last_segment_may_be_shorter():
    model = racks(x1=3, x2=3, x3=1)
    submit(model, 7, 3)
    assert layout(model) == "x1 x1 x1 x2 x2 x2 x3"


def test_segments_keep_within_what_the_whole_gang_requires():
    model = racks(x1=3, x2=1, y1=2)
    submit(model, 4, 2, marks=WHOLE_GANG_IN_A_BLOCK)

    reason = model.reason("a")
    assert (layout(model), reason["code"]) == ("- - - -", "NeverFits")
    assert f"within one {RACK}, and too few have it in any one {BLOCK}: there is none for segment 1" in reason["text"]
    assert reason["evidence"]["domainsCanTake"] == "x1 3, y1 2, x2 1"


def test_a_segment_that_is_larger_than_any_rack_is_named():
    model = racks(x1=3, x2=3, x3=3)
    submit(model, 8, 4)
    assert f"no single {RACK} has room for the 4 members of segment 0 of a (ranks 0-3)" in model.reason("a")["text"]


def test_an_elastic_gang_starts_with_its_lowest_segments_and_grows_by_whole_ones():
    model = racks(x1=3, x2=3)
    submit(model, 8, 2, minimum=3)
    assert layout(model) == "x1 x1 x2 x2 - - - -"

    model.add(node("x3-0", 4, labels={RACK: "x3"}))
    assert layout(model) == "x1 x1 x2 x2 - - - -"

    model.add(node("x3-1", 4, labels={RACK: "x3"}))
    assert layout(model) == "x1 x1 x2 x2 x3 x3 - -"
    assert [(it["name"], it["bound"], it["domains"]) for it in model.report("a")["subgroups"]][2:] == [
        ("segment 2 of a (ranks 4-5)", 2, {"x3": 2}),
        ("segment 3 of a (ranks 6-7)", 0, {}),
    ]


def test_a_segment_whose_pods_are_not_all_there_waits_and_says_so():
    model = racks(x1=8)
    model.add(pod_group("a", 2, annotations=in_segments(2)), *(ranked("a", rank) for rank in range(3)))
    assert layout(model) == "x1 x1 -"
    assert "(ranks 2-3) starts only whole, and has 1 of 2 members" in model.failure("a-2")

    model.add(ranked("a", 3))
    assert layout(model) == "x1 x1 x1 x1"


def test_it_starts_in_the_block_that_holds_the_most_segments():
    model = racks(x1=2, y1=2, y2=2, y3=2)
    model.add(
        *(ranked("a", rank) for rank in range(8)), pod_group("a", 2, annotations=in_segments(2) | WHOLE_GANG_IN_A_BLOCK)
    )
    assert layout(model) == "y1 y1 y2 y2 y3 y3 - -"


def test_a_segment_that_cannot_follow_is_named_with_the_racks_of_its_block():
    model = racks(x1=2, x2=1, x3=1, y1=3)
    submit(model, 4, 2, 2, WHOLE_GANG_IN_A_BLOCK, nodeSelector={BLOCK: "x"})
    reason = model.reason("a")
    assert f"no single {RACK} has room for the 2 members of segment 1" in reason["text"]
    assert reason["evidence"]["domainsCanTake"] == "x2 1, x3 1" and "restart" not in reason["remedy"]


def test_a_success_lets_no_other_segment_begin_in_part():
    model = racks(x1=2, x2=1)
    submit(model, 4, 2, minimum=2)
    model.phase("Succeeded", "a-0")
    assert layout(model) == "x1 x1 - -" and model.reason("a")["code"] != "Degraded"

    model.phase("Succeeded", "a-1")
    assert layout(model) == "x1 x1 x1 x1"


@pytest.mark.parametrize("new_leader", [False, True])
def test_a_hole_in_a_segment_is_reported_although_nobody_replaces_the_member(new_leader):
    model = racks(x1=4)
    model.add(*(ranked("a", rank) for rank in range(4)), pod_group("a", 2, annotations=in_segments(2)))
    model.remove("a-1")
    if new_leader:
        model.restart_extender()
        model.advance(3)
    assert "segment 0 (ranks 0-1) has 1 of 2 running" in model.reason("a")["text"]


def test_a_gang_that_raises_its_segment_size_has_lost_nothing():
    model = racks(x1=2)
    submit(model, 4, 2, minimum=2)
    model.patch("a", {"metadata": {"annotations": {SEGMENT_SIZE: "4"}}}, kinds.POD_GROUPS)
    assert layout(model) == "x1 x1 - -" and not model.events("Degraded")


def test_no_segment_begins_before_a_lower_one():
    model = racks(x1=2)
    model.add(pod_group("a", 2, annotations=in_segments(2)), ranked("a", 2), ranked("a", 3))
    assert layout(model) == "- -" and "(ranks 2-3) waits for the pods of lower ranks" in model.reason("a")["text"]

    model.add(ranked("a", 0), ranked("a", 1))
    assert layout(model) == "x1 x1 - -"


@pytest.mark.parametrize("gpus", [[4], [4, 4]], ids=["for a lone pod", "for a gang"])
def test_the_highest_segment_is_given_up_whole(gpus):
    model = racks(x1=2, x2=2, x3=2)
    model.plug(StockPreemption(model))
    submit(model, 6, 2, minimum=2)

    model.add(pod("b1", 4, priority=9)) if len(gpus) == 1 else model.gang("b", gpus, priority=9)

    assert layout(model) == "x1 x1 x2 x2" and len(model.bound("b")) == len(gpus)
    assert not model.events("Degraded")


def test_a_lower_segment_goes_only_with_those_above_it():
    model = racks(x1=2, x2=2, x3=2)
    submit(model, 6, 2, minimum=2)
    model.gang("b", [4], priority=9, nodeSelector={RACK: "x2"})
    assert layout(model) == "x1 x1" and model.bound("b")


def test_a_minimum_that_ends_inside_a_segment_keeps_all_of_it():
    model = racks(x1=2, x2=2)
    submit(model, 4, 2, minimum=3)
    model.gang("b", [4], priority=9)
    assert layout(model) == "" and model.bound("b")


def test_a_replacement_joins_its_own_segment():
    model = racks(x1=2, x2=4, x3=1)
    submit(model, 5, 3)
    assert layout(model) == "x2 x2 x2 x1 x1"

    model.patch(model.bound()["a-1"], {"spec": {"unschedulable": True}}, kinds.NODES)
    model.remove("a-1")
    model.add(owned_by("Job", "a", ranked("a", 1)))

    assert layout(model) == "x2 x2 x2 x1 x1"


@pytest.mark.parametrize("minimum", [4, 2])
def test_a_restart_moves_only_the_segment_that_cannot_be_mended(minimum):
    model = racks({"gangs": {"onDegraded": "restart", "degradedSeconds": 20}}, x1=2, x2=2, x3=3)
    submit(model, 4, 2, minimum, create=model.plug(Controllers(model)).create)
    before = model.bound()

    model.patch(before["a-0"], {"spec": {"unschedulable": True}}, kinds.NODES)
    model.remove("a-0")
    model.advance(5)
    assert layout(model) == "- x1 x2 x2"
    assert "segment 0 of a (ranks 0-1) has 1 of 2 running" in model.reason("a")["text"]
    assert "where the other members of segment 0" in model.reason("a")["text"]

    model.advance(30)
    assert layout(model) == "x3 x3 x2 x2" and model.reason("a") is None
    assert {"a-2", "a-3"} <= model.bound().keys()


def test_a_minimum_of_one_does_not_bring_a_segment_within_a_quotas_min():
    model = racks(x1=2)
    model.add(quota("default", 4), quota("other", 0))
    for number in range(2):
        model.run(f"borrower{number}", 4, f"x1-{number}", namespace="other")

    submit(model, 2, 2, minimum=1)

    assert layout(model) == "- -" and len(model.bound("borrower")) == 2


def test_growth_stops_at_the_last_whole_segment_under_a_max():
    model = racks(x1=8)
    model.add(quota("default", 0, 20))
    submit(model, 8, 2, minimum=2)
    assert layout(model) == "x1 x1 x1 x1 - - - -" and model.reason("a")["code"] == "OverQuota"


def test_a_segment_is_whole_without_a_level_too():
    model = Model(n1=4, n2=4, n3=4)
    model.add(pod_group("a", 2, annotations={SEGMENT_SIZE: "2"}), *(ranked("a", rank) for rank in range(4)))
    assert sorted(model.bound()) == ["a-0", "a-1"]


def test_a_member_whose_rank_changes_while_it_is_held_is_planned_again():
    model = racks(x1=2, x2=2)
    model.writes_stalled = True
    submit(model, 4, 2, schedulingGates=[{"name": "gangway.dev/gang"}])
    model.patch("a-0", {"metadata": {"labels": {INDEX: "3"}}})
    model.patch("a-3", {"metadata": {"labels": {INDEX: "0"}}})
    model.writes_stalled = False
    model.advance(20)

    first, _, third, _ = places = layout(model).split()
    assert places == [first, first, third, third] and {first, third} == {"x1", "x2"}
