import pytest

from extender.ledger.holds import Hold, HoldKind, Rank, Slot, Standing, Tier
from extender.ledger.room import UNCOUNTED
from extender.memory.objects import GPU, node, pod
from extender.objects.shapes import Placement, shape_of
from tests.kit.builders.policy_resources import container, gpus, guaranteed, numa_report
from tests.policies.plugins.rig import Rig

NIC = "vendor.example/nic"


def rig_of(*reports, **settings):
    nodes = [node(report["metadata"]["name"], 8) for report in reports]
    return Rig({"nodeResourceTopologyMatch": settings}, *nodes, *reports)


def ask(cpu, memory="1Gi", **more):
    return {"cpu": cpu, "memory": memory, **more}


def burstable(requests):
    return pod("p", containers=[container(requests=requests)])


@pytest.mark.parametrize(
    ("placed", "passes"),
    [
        (burstable({NIC: 5}), True),
        (burstable({NIC: 20}), False),
        (burstable(ask(1) | {NIC: 6}), False),
        (burstable(ask(19, "5Gi") | {NIC: 5}), True),
        (burstable({}), True),
        (guaranteed("p", ask(4)), True),
        (guaranteed("p", ask(5)), False),
        (guaranteed("p", ask(4) | {NIC: 3}), False),  # each is there, but not in one zone
        (guaranteed("p", ask(3), ask(2)), False),
        (guaranteed("p", ask(1) | {GPU: 1, "ephemeral-storage": "1Gi"}), True),  # no zone lists these
        (guaranteed("p", ask(1) | {"hugepages-2Mi": "2Mi"}), False),
    ],
)
def test_filter_in_pod_scope(placed, passes):
    report = numa_report("n", ask(2, "4Gi") | {NIC: 5}, ask(4, "4Gi") | {NIC: 2}, scope="pod")
    assert rig_of(report).refused(placed) == ([] if passes else ["n"])


@pytest.mark.parametrize(
    ("init", "cpus", "passes"),
    [
        (None, (3, 2), True),
        (None, (3, 3), False),
        (None, (1, 2, 3), False),  # the second is put beside nothing larger, as the kubelet would put it
        (container(limits=ask(4)), (4, 2), True),
        (container(limits=ask(5)), (1,), False),
        (container(limits=ask(4), restartPolicy="Always"), (4,), False),
    ],
)
def test_filter_in_container_scope(init, cpus, passes):
    placed = guaranteed("p", *map(ask, cpus), initContainers=[init] if init else [])
    assert rig_of(numa_report("n", ask(2, "8Gi"), ask(4, "8Gi"))).refused(placed) == ([] if passes else ["n"])


def test_only_single_numa_nodes_filter():
    def old(name, deprecated, **attributes):
        return numa_report(name, *gpus(1, 1), **({"policy": "", "scope": ""} | attributes)) | {
            "topologyPolicies": [deprecated]
        }

    rig = rig_of(
        numa_report("restricted", *gpus(1, 1), policy="restricted", scope="pod"),
        old("by-pod", "SingleNUMANodePodLevel"),
        old("by-container", "SingleNUMANodeContainerLevel"),
        old("overridden", "SingleNUMANodePodLevel", policy="none"),
    )
    rig.put(node("unreported", 8))
    assert rig.refused(guaranteed("p", ask(1) | {GPU: 1}, ask(1) | {GPU: 1})) == ["by-pod"]
    assert rig.refused(pod("p", 2)) == ["by-pod", "by-container"]


@pytest.mark.parametrize(
    ("strategy", "scope", "asks", "scores"),
    [
        ("LeastAllocated", "container", [ask(2, "20Mi")], [73, 30, 66]),
        ("MostAllocated", "container", [ask(2, "20Mi")], [27, 70, 33]),
        ("BalancedAllocation", "container", [ask(2, "20Mi")], [89, 82, 100]),
        ("LeastAllocated", "container", [ask("1500m", "20Mi")], [73, 30, 66]),
        ("LeastAllocated", "pod", [ask(1, "10Mi")] * 2, [73, 30, 66]),
        ("LeastAllocated", "container", [ask(2, "20Mi"), ask(1, "50Mi")], [77, 27, 57]),
        ("LeastNUMANodes", "container", [ask(2, "50Mi")], [94, 94, 94]),
        ("LeastNUMANodes", "container", [ask(4, "50Mi")], [94, 82, 94]),
        ("LeastNUMANodes", "container", [ask(6, "50Mi")], [82, 0, 94]),
        ("LeastNUMANodes", "container", [ask(2, "50Mi")] * 2, [94, 94, 94]),
        ("LeastNUMANodes", "pod", [ask(2, "50Mi")] * 2, [94, 82, 82]),
    ],
)
def test_scores(strategy, scope, asks, scores):
    zones = {"N1": ask(4, "500Mi"), "N2": ask(2, "50Mi"), "N3": ask(6, "60Mi")}
    rig = rig_of(*(numa_report(name, zone, zone, scope=scope) for name, zone in zones.items()), strategy=strategy)
    assert rig.scores(guaranteed("p", *asks)) == scores


def test_resource_weights_and_the_worst_zone_count():
    report = numa_report("n", ask(4, "100Mi"), ask(8, "100Mi"), ask(1, "1Mi"))
    rig = rig_of(report, resources=[{"name": "cpu", "weight": 3}])
    assert rig.scores(guaranteed("p", ask(2, "10Mi"))) == [60]


def test_fewest_zones_prefers_near_ones_whatever_the_policy():
    def distance(a, b):
        return 10 if a == b else 12 if a // 2 == b // 2 else 20

    rig = rig_of(
        numa_report("near", *gpus(1, 1, 0, 0), distance=distance, policy="best-effort"),
        numa_report("far", *gpus(1, 0, 1, 0), distance=distance, policy="best-effort"),
        numa_report("two", *gpus(1, 1), topologyManagerMaxNUMANodes="4"),
        numa_report("wide", *gpus(*[0] * 38, 1, 1)),
        strategy="LeastNUMANodes",
    )
    assert rig.scores(guaranteed("p", ask(1) | {GPU: 2})) == [82, 76, 62, 82]


def test_nothing_to_say_about_burstable_pods_or_unreported_nodes():
    rig = rig_of(numa_report("a", ask(4, "4Gi")), numa_report("b", ask(4, "4Gi"), policy="none"))
    rig.put(node("c"))
    assert rig.scores(pod("p")) is None
    assert rig.scores(guaranteed("p", ask(1))) == [75, 0, 37.5]
    (note,) = rig.notes()
    assert "not reported for 1 of 3 nodes (c)" in note
    assert rig.notes(burstable({})) == []


def test_pods_placed_since_the_report_take_the_zones_that_the_kubelet_gives_them():
    rig = rig_of(numa_report("n", *gpus(4, 4)))
    first = rig.bind(pod("a", 3), "n")
    assert rig.refused(pod("p", 4)) == []
    rig.bind(pod("b", 3), "n")
    assert rig.refused(pod("p", 2)) == ["n"]
    assert rig.refused(pod("p", 1)) == []
    rig.remove(first)
    assert rig.refused(pod("p", 4)) == []


def test_a_report_replaces_only_the_pods_that_it_shows():
    rig = rig_of(numa_report("n", *gpus(4, 4)))
    rig.bind(pod("a", 3), "n")
    rig.bind(pod("b", 3), "n")
    rig.put(numa_report("n", *gpus(1, 4)))
    assert rig.most_per_node(pod("p", 1)) == [2]
    rig.put(numa_report("n", *gpus(1, 1)))
    assert rig.most_per_node(pod("p", 1)) == [2]


def test_a_new_list_is_no_new_report_but_a_later_one_is():
    report = numa_report("n", *gpus(4))
    rig = rig_of(report)
    rig.bind(pod("a", 4), "n")
    rig.now += 30
    rig.put(report)
    assert rig.refused(pod("p", 1)) == ["n"]
    rig.put(report | {"metadata": {"name": "n", "resourceVersion": "2"}})
    assert rig.refused(pod("p", 1)) == []


def test_a_report_that_never_comes_is_said_and_does_not_idle_the_node():
    rig = rig_of(numa_report("a", *gpus(4)), numa_report("b", *gpus(4)))
    rig.bind(pod("a", 4), "a")
    rig.bind(pod("pins-nothing"), "b")
    assert rig.notes() == []
    rig.now += 301
    assert rig.refused(pod("p", 1)) == []
    (note,) = rig.notes()
    assert note.startswith("PolicyDataStale") and "(a)" in note
    rig.put(numa_report("a", *gpus(0)))
    assert rig.notes() == []


def test_held_room_counts_against_all_but_higher_priorities():
    rig = rig_of(numa_report("n", *gpus(3, 1)))
    hold = Hold(None, HoldKind.PICKED, Rank(Tier(False, Standing.ORDINARY, 0)), deadline=0)
    rig.cluster.ledger.book(Slot(hold, Placement(shape_of(rig.parse(pod("picked", 2))), "n")))
    assert rig.refused(pod("other", 2)) == ["n"]
    assert rig.refused(pod("urgent", 2, priority=1)) == []


def test_the_planner_is_told_how_many_members_a_node_can_align():
    rig = rig_of(numa_report("a", *gpus(4, 4)), numa_report("b", *gpus(3, 3, 2)), numa_report("c", ask(4)))
    assert rig.most_per_node(pod("p", 2)) == [4, 3, UNCOUNTED]
    assert rig.most_per_node(pod("p", 3)) == [2, 2, UNCOUNTED]
    assert rig.most_per_node(pod("p")) is None
