"""The peers' spellings of a gang's shape are honoured, or else keep it waiting with a reason that names them."""

import json

import pytest

from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from tests.engine.test_segments import racks
from tests.kit.builders.jobs import job
from tests.kit.builders.segments import (
    BLOCK,
    INDEX,
    RACK,
    SEGMENT_SIZE,
    SEGMENT_TOPOLOGY,
    in_segments,
    rack_nodes,
    ranked,
)
from tests.kit.model import Model
from tests.kit.storm.players.work import owned_by

KUEUE, KAI, GATHER = "kueue.x-k8s.io/podset-", "kai.scheduler/", "gang.scheduling.koordinator.sh/network-topology-spec"
IN_VOLCANOS = {"scheduling.k8s.io/group-name": "a"}


def layout(model, count):
    model.advance(3)
    return " ".join(model.bound().get(f"a-{rank}", "-").partition("-")[0] or "-" for rank in range(count))


def gather(*rules):
    return {GATHER: json.dumps({"gatherStrategy": rules})}


def volcano(model, minimum, replicas, **spec):
    """Replicas of two pods."""
    kind = kinds.VOLCANO_POD_GROUPS
    model.add(pod_group("a", minimum, kind=kind, **spec), kind=kind)
    model.add(*(pod(f"a-{n}", 4, annotations=IN_VOLCANOS, labels={"part": str(n // 2)}) for n in range(2 * replicas)))


def replicas(least, **tier):
    policy = {"name": "serve", "subGroupSize": 2, "minSubGroups": least, "matchLabelKeys": ["part"]}
    return {"subGroupPolicy": [policy | ({"networkTopology": tier} if tier else {})]}


@pytest.mark.parametrize(
    "marks",
    [
        in_segments(2) | {"gangway.dev/required-topology": BLOCK},
        {f"{KUEUE}slice-required-topology": RACK, f"{KUEUE}slice-size": "2", f"{KUEUE}required-topology": BLOCK},
        {
            f"{KUEUE}slice-required-topology-constraints": json.dumps(
                [{"topology": BLOCK, "size": 4}, {"topology": RACK, "size": 2}]
            )
        },
        {
            f"{KAI}topology": "cluster",
            f"{KAI}topology-required-placement": BLOCK,
            f"{KAI}segment-size": "2",
            f"{KAI}segment-topology-required-placement": RACK,
        },
        gather(
            {"layer": "BlockLayer", "strategy": "MustGather"},
            {"layer": "CliqueLayer", "strategy": "PreferGather", "podCountMultiple": 2},
        ),
    ],
    ids=["Gangway", "Kueue", "Kueue's layers", "KAI", "Koordinator"],
)
def test_pairs_on_racks_within_a_block(marks):
    model = racks(x1=3, x2=1, y1=2)
    model.add(pod_group("a", 4), *(ranked("a", rank, annotations=marks) for rank in range(4)))
    assert layout(model, 4) == "- - - -"

    model.add(*rack_nodes(y2=2))
    assert layout(model, 4) == "y1 y1 y2 y2"


def test_kais_annotations_are_read_on_the_job():
    model, owner = racks(x1=1, x2=1), job("default", "a", 0, parallelism=2)
    owner["metadata"]["annotations"] = {f"{KAI}topology-required-placement": RACK}
    model.add(owner, kind=kinds.JOBS)
    model.add(pod_group("a", 2), *(owned_by("Job", "a", ranked("a", rank)) for rank in range(2)))
    assert layout(model, 2) == "- -" and RACK in model.reason("a")["text"]


@pytest.mark.parametrize(("group", "expected"), [({}, {"x1", "x2"}), ({f"{KUEUE}group-name": "both"}, {"-"})])
def test_kueues_topology_holds_for_each_pod_set(group, expected):
    model, marks = racks(x1=2, x2=2), {f"{KUEUE}required-topology": RACK} | group
    sets = ({"jobset.sigs.k8s.io/replicatedjob-name": ("prefill", "decode")[n // 2]} for n in range(4))
    model.add(pod_group("a", 4), *(ranked("a", n, labels=its, annotations=marks) for n, its in enumerate(sets)))
    places = layout(model, 4).split()
    assert set(places) == expected and (places[0], places[2]) == (places[1], places[3])


@pytest.mark.parametrize(("leader_too", "expected"), [(True, "x1 x1 x2 x2"), (False, "x1 x2 x2 x1")])
def test_a_leader_is_rank_zero_if_it_asks_for_the_same_segments(leader_too, expected):
    model = racks(x1=2, x2=2)
    for n in range(4):
        marks = {"leaderworkerset.sigs.k8s.io/size": "4"} | (in_segments(2) if n or leader_too else {})
        model.add(ranked("a", n, labels={"leaderworkerset.sigs.k8s.io/worker-index": str(n)}, annotations=marks))
    model.add(pod_group("a", 4))
    assert layout(model, 4) in (expected, expected.translate(str.maketrans("12", "21")))


def test_a_launcher_is_in_no_segment():
    model = racks(x1=2)
    model.add(node("cpu-0"), pod_group("a", 3, annotations=in_segments(2)))
    model.add(pod("a-2", group="a"), ranked("a", 0), ranked("a", 1))
    assert layout(model, 3) == "x1 x1 cpu"


@pytest.mark.parametrize(
    ("tier", "expected"),
    [
        ({"mode": "hard", "highestTierAllowed": 1}, "- - - -"),
        ({"mode": "hard", "highestTierAllowed": 2}, "x1 x1 x2 x2"),
        ({"highestTierName": "block"}, "x1 x1 x2 x2"),
        ({"mode": "soft", "highestTierAllowed": 1}, "x1 x1 x2 x2"),
    ],
)
def test_volcanos_tiers_are_the_levels_from_the_narrowest(tier, expected):
    model = racks(x1=2, x2=2, y1=3)
    volcano(model, 4, 2, networkTopology=tier)
    assert sorted(layout(model, 4).split()) == expected.split()


def test_three_whole_replicas_of_four():
    model = racks(x1=3, x2=3, x3=1)
    volcano(model, 1, 4, **replicas(3, highestTierAllowed=1))
    assert layout(model, 8) == "- - - - - - - -"

    model.add(*rack_nodes(x4=2))
    assert layout(model, 8) == "x1 x1 x2 x2 x4 x4 - -"


def test_any_spare_replica_can_be_given_up_and_only_whole():
    model = racks(x1=2, x2=2, x3=2)
    volcano(model, 1, 3, **replicas(2, highestTierAllowed=1))
    model.gang("b", [4], priority=9, nodeSelector={RACK: "x1"})
    assert layout(model, 6) == "- - x2 x2 x3 x3"


def test_a_replica_that_fits_nowhere_is_passed_over():
    model, kind = racks(x1=4), kinds.VOLCANO_POD_GROUPS
    model.add(pod_group("a", 1, kind=kind, **replicas(2)), kind=kind)
    sizes = (8, 8, 4, 4, 4, 4)
    model.add(*(pod(f"a-{n}", it, annotations=IN_VOLCANOS, labels={"part": str(n // 2)}) for n, it in enumerate(sizes)))
    assert layout(model, 6) == "- - x1 x1 x1 x1"


def test_a_tier_waits_until_the_nodes_have_a_level():
    model = Model(n1=8)
    volcano(model, 2, 1, networkTopology={"mode": "hard", "highestTierAllowed": 1})
    assert not model.bound() and "networkTopology requires tier 1" in model.reason("a")["text"]

    model.patch("n1", {"metadata": {"labels": {RACK: "x1"}}}, kinds.NODES)
    model.advance(15)
    assert len(model.bound()) == 2


@pytest.mark.parametrize(
    ("marks", "words"),
    [
        ({SEGMENT_SIZE: "two"}, "segment-size, 'two', is not a whole number"),
        ({SEGMENT_SIZE: "0"}, "is not a whole number above 0"),
        ({SEGMENT_TOPOLOGY: RACK}, "needs gangway.dev/segment-size beside it"),
        ({f"{KUEUE}slice-required-topology": RACK}, "need kueue.x-k8s.io/podset-slice-size"),
        ({f"{KUEUE}slice-required-topology-constraints": "[{"}, "is no JSON"),
        ({f"{KUEUE}slice-required-topology-constraints": '[{"size": 2}]'}, "an entry without a topology"),
        (in_segments(3) | {f"{KAI}segment-size": "2"}, "segments of 2 do not divide those of 3"),
        (gather({"layer": "SpineLayer", "strategy": "MustGather"}), "requires the level 'SpineLayer'"),
        (gather({"layer": "BlockLayer", "strategy": "Gather"}), "has the strategy 'Gather'"),
        ({GATHER: "[1]"}, "needs gatherStrategy"),
    ],
)
@pytest.mark.parametrize("has_started", [False, True])
def test_a_hard_constraint_that_cannot_be_honoured_is_never_dropped(marks, words, has_started):
    model = racks(x1=4)
    model.add(pod_group("a", 1), *[ranked("a", 0)] * has_started)

    model.add(ranked("a", 1, annotations=marks))

    model.advance(3)
    reason = model.reason("a")
    assert "a-1" not in model.bound() and reason["code"] == "InvalidGang" and words in reason["text"]


def test_segments_need_ranks():
    model = racks(x1=2)
    model.gang("a", [4, 4], annotations=in_segments(2))
    assert not model.bound() and "has no index" in model.reason("a")["text"]


def test_a_pod_in_no_gang_is_told_that_its_annotation_has_no_effect():
    model = racks(x1=1)
    model.add(pod("p", 4, labels={INDEX: "0"}, annotations={f"{KAI}segment-size": "2"}))
    assert "segment-size has no effect outside a gang" in model.events("UnknownAnnotation")[0].text
