"""Segments and levels in `fit`, `why` and `doctor`, each through a saved snapshot."""

from itertools import groupby

import pytest

from extender.memory.objects import node, pod_group
from tests.explain.fitting import fit, workload
from tests.explain.rig import Installation, gangway, running, snapshot_of
from tests.kit.builders.operators import ALL, job_set, leader_worker_set, replicated, task, template, volcano_job
from tests.kit.builders.segments import RACK, in_segments, rack_nodes, ranked

IN_FOURS = ALL | in_segments(4)
INDEXED = {"completionMode": "Indexed", "completions": 8, "parallelism": 8}
TIER_1 = {"mode": "hard", "highestTierAllowed": 1}
PARTITIONS = {"totalPartitions": 2, "partitionSize": 4, "networkTopology": TIER_1}
SLICED = ALL | {"kueue.x-k8s.io/podset-slice-required-topology": RACK}


@pytest.mark.parametrize(
    "manifest",
    [
        workload("Job", "j", 4, spec=INDEXED, annotations=IN_FOURS),
        workload("StatefulSet", "s", 4, spec={"replicas": 8}, annotations=IN_FOURS),
        job_set(replicated("workers", 4, 2, gpus=4, annotations=IN_FOURS)),
        job_set(replicated("workers", 2, 4, gpus=4, annotations=SLICED)),
        leader_worker_set(1, 8, template(4, IN_FOURS)),
        volcano_job(task("workers", 8, template(4, None), partitionPolicy=PARTITIONS), schedulerName="gangway"),
    ],
    ids=["Job", "StatefulSet", "JobSet", "Kueue's slices", "LeaderWorkerSet", "Volcano Job"],
)
def test_fit_says_would_start_only_if_each_segment_has_a_rack(saved, manifest):
    refused = fit(saved, [manifest], *rack_nodes(x1=5, x2=3, x3=3))
    assert (
        refused.codes == ["NeverFits"] and refused.first["reason"]["evidence"]["domainsCanTake"] == "x1 5, x2 3, x3 3"
    )

    placements = fit(saved, [manifest], *rack_nodes(x1=5, x2=5, x3=3)).first["placements"]
    assert [len(list(run)) for _, run in groupby(host[:2] for host in placements.values())] == [4, 4]


def test_fit_says_that_a_topology_needs_a_gang(saved):
    lone = workload("Job", "j", 1, annotations={"gangway.dev/required-topology": RACK})
    assert "has no effect outside a gang" in " ".join(fit(saved, [lone]).answer["notes"])


def test_why_names_the_segment_and_what_each_rack_could_take(saved):
    members = (ranked("a", rank) for rank in range(4))
    cluster = [*rack_nodes(x1=3, x2=2), running("busy", 4, "x2-0"), pod_group("a", 4, annotations=in_segments(2))]

    said = " ".join(gangway("why", "-v", "a", saved(snapshot_of(*cluster, *members))).stdout.split())

    assert "NoDomainFits" in said and "there is none for segment 1 (ranks 2-3)" in said
    assert "Domains can take: x1 3, x2 1" in said


@pytest.mark.parametrize(
    ("label", "values", "is_named"),
    [("example.com/rack", "aabb", True), (RACK, "aabb", False), ("rack", "abcd", False), ("track", "aabb", False)],
)
def test_doctor_points_to_a_label_that_looks_like_a_rack(saved, label, values, is_named):
    nodes = (node(f"n{number}", 4, labels={label: value}) for number, value in enumerate(values))
    said = gangway("doctor", saved(snapshot_of(*nodes, survey=Installation().survey()))).stdout
    assert ("LevelNotListed" in said) == is_named
