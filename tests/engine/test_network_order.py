"""With no annotation: ranks follow the network, and free racks stay free."""

import random
from itertools import pairwise

import pytest

from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from tests.kit.builders.segments import BLOCK, INDEX, RACK, in_segments, rack_nodes, ranked
from tests.kit.model import Model

SOFT_TAINT = {"spec": {"taints": [{"key": "worn", "effect": "PreferNoSchedule"}]}}


def racks(gpus=4, **sizes):
    model = Model()
    model.add(*rack_nodes(gpus, **sizes))
    return model


def crossings(model, names):
    """Of nodes, racks and blocks."""
    model.advance(5)
    places = [model.bound()[name] for name in names]
    return [sum(one[:length] != other[:length] for one, other in pairwise(places)) for length in (None, 2, 1)]


def racks_used(model):
    model.advance(5)
    return {name.partition("-")[0] for name in model.bound().values()}


@pytest.mark.parametrize(
    "labels",
    [
        lambda rank: {INDEX: rank},
        lambda rank: {"apps.kubernetes.io/pod-index": rank},
        lambda rank: {"volcano.sh/task-index": rank},
        lambda rank: {"leaderworkerset.sigs.k8s.io/worker-index": rank, "apps.kubernetes.io/pod-index": 7},
        lambda rank: {
            "jobset.sigs.k8s.io/jobset-name": "s",
            "jobset.sigs.k8s.io/job-index": rank // 3,
            INDEX: rank % 3,
        },
        lambda rank: {
            "training.kubeflow.org/replica-type": "worker" if rank else "master",
            "training.kubeflow.org/replica-index": max(rank - 1, 0),
        },
    ],
    ids=["Job", "StatefulSet", "Volcano", "LeaderWorkerSet", "JobSet", "Kubeflow"],
)
def test_each_level_is_crossed_as_seldom_as_can_be(labels):
    model = racks(x1=2, y1=2, x2=2, y2=2)
    marked = (pod(f"a-{n}", 2, group="a", labels={k: str(v) for k, v in labels(n).items()}) for n in range(16))
    model.add(*random.Random(1).sample(list(marked), 16), pod_group("a", 16))
    assert crossings(model, [f"a-{rank}" for rank in range(16)]) == [7, 3, 1]


@pytest.mark.parametrize("nodes_elsewhere", [0, 400])
def test_pods_that_come_one_by_one_and_in_no_order_still_follow_it(nodes_elsewhere):
    model = racks(x1=3, x2=3, x3=3, x4=3)
    model.add(*(node(f"small{number}", 2) for number in range(nodes_elsewhere)), pod_group("a", 12))
    for rank in random.Random(2).sample(range(12), 12):
        model.add(ranked("a", rank))
    assert crossings(model, [f"a-{rank}" for rank in range(12)]) == [11, 3, 0]


def test_an_elastic_gang_starts_its_lowest_ranks():
    model = racks(x1=2)
    model.add(*(ranked("a", rank) for rank in (3, 1, 2, 0)), pod_group("a", 2))
    assert sorted(model.bound()) == ["a-0", "a-1"]


@pytest.mark.parametrize(
    "level",
    [
        "nvidia.com/gpu.clique",
        "accelerator.topograph.run/domain",
        "fabric.topograph.run/tier-0",
        "network.topology.nvidia.com/leaf",
        "cloud.google.com/gce-topology-subblock",
        "topology.k8s.aws/network-node-layer-3",
    ],
)
def test_well_known_levels_need_no_configuration(level):
    model = Model()
    model.add(*(node(f"r{n % 4}-{n}", 4, labels={level: f"r{n % 4}"}) for n in range(12)))
    model.gang("a", [4] * 3)
    assert len(racks_used(model)) == 1


def test_nodes_that_lack_the_narrowest_level_still_keep_to_a_wider_one():
    model = racks(2, x1=2)
    model.add(*(node(f"{'yz'[n % 2]}0-{n}", 4, labels={BLOCK: "yz"[n % 2]}) for n in range(6)))
    model.gang("a", [4] * 3)
    assert len(racks_used(model)) == 1


@pytest.mark.parametrize("nodes_on_a_rack", [4, 60])
@pytest.mark.parametrize("needs", [{"gpus": 4}, {"gpus": 0, "cpu": 40}], ids=["devices", "cpu"])
def test_lone_pods_and_small_gangs_fill_the_rack_that_is_broken(needs, nodes_on_a_rack):
    model = Model()
    names = [f"x{rack}-{number}" for rack in range(6) for number in range(nodes_on_a_rack)]
    model.add(*(node(name, needs["gpus"], labels={RACK: name[:2]}) for name in names))
    model.run("first", needs["gpus"], "x4-1", cpu=40)

    model.add(pod("lone", **needs))
    model.advance(5)
    model.add(pod_group("a", 2), pod("a1", group="a", **needs), pod("a2", group="a", **needs))

    assert racks_used(model) == {"x4"} and len(model.bound()) == 4


@pytest.mark.parametrize(
    "marks",
    [{"gangway.dev/required-topology": RACK}, {"gangway.dev/preferred-topology": RACK}, in_segments(2)],
    ids=["required", "preferred", "segments"],
)
def test_a_soft_taint_counts_before_the_tightest_rack(marks):
    model = racks(x1=2, x2=3)
    for name in ("x1-0", "x1-1"):
        model.patch(name, SOFT_TAINT, kinds.NODES)

    model.add(pod_group("a", 2, annotations=marks), ranked("a", 0), ranked("a", 1))
    assert racks_used(model) == {"x2"}

    model.add(pod_group("b", 2, annotations=marks), ranked("b", 0), ranked("b", 1))
    assert racks_used(model) == {"x1", "x2"}
