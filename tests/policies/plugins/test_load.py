import pytest

from extender.memory.objects import node, pod
from extender.objects.pods import format_time
from tests.kit.builders.policy_resources import NOW, container, node_load, node_metrics
from tests.policies.plugins.rig import Rig

PROMETHEUS = {"load": {"prometheus": {"url": "http://127.0.0.1:9090"}}}
EMPTY = pod("p", containers=[])


def small(name="n"):
    return node(name, cpu=1, memory="1Gi")


def target(*objects, **settings):
    return Rig({"targetLoadPacking": settings, **PROMETHEUS}, *objects)


def risk(*objects, **settings):
    return Rig({"loadVariationRiskBalancing": settings, **PROMETHEUS}, *objects)


def asking(name="p", **resources):
    return pod(name, containers=[container(**resources)])


@pytest.mark.parametrize(
    ("load", "placed", "score"),
    [
        (0, EMPTY, 40),
        (50, EMPTY, 33),
        (30, asking(limits={"cpu": "1000m"}), 0),
        (20, EMPTY, 70),
        (40, EMPTY, 100),
        (41, EMPTY, 39),
        (3, EMPTY, 45),  # 44.5 rounds away from zero
        (10, asking(limits={"cpu": "300m"}, requests={"cpu": "1m"}), 100),
        (10, asking(requests={"cpu": "200m"}), 100),
        (0, asking(), 0),  # counts as a whole cpu
        (0, pod("p", containers=[], initContainers=[container(limits={"cpu": 1})], overhead={"cpu": "200m"}), 70),
    ],
)
def test_target_load_scores(load, placed, score):
    assert target(small(), node_load("n", cpu=load)).scores(placed) == [score]


def test_target_load_settings():
    rig = target(small(), node_load("n", cpu=0), targetUtilization=80, defaultMillicores=400, requestsMultiplier=2)
    assert rig.scores(asking()) == [90]
    assert rig.scores(asking(requests={"cpu": "400m"})) == [100]
    assert target(small(), node_load("n", cpu=120), targetUtilization=100).scores(EMPTY) == [0]


def test_metrics_server_usage_counts_against_capacity():
    reserved = node("n", cpu=4)
    reserved["status"]["allocatable"]["cpu"] = "2"
    rig = Rig({"targetLoadPacking": {}}, node_metrics("n", cpu="799999999n", memory="1Gi"), reserved)
    assert rig.scores(EMPTY) == [70]


def test_a_pod_counts_until_a_measurement_can_show_it():
    rig = target(small(), node_load("n", cpu=0))
    bound = rig.bind(asking("new", limits={"cpu": "200m"}), "n")
    assert rig.scores(EMPTY) == [70]
    rig.now += 61
    rig.put(node_load("n", NOW + 59, cpu=0))
    assert rig.scores(EMPTY) == [70]
    rig.put(node_load("n", NOW + 61, cpu=0), bound)
    assert rig.scores(EMPTY) == [40]

    rig.remove(rig.bind(asking("brief", limits={"cpu": "200m"}), "n"))
    assert rig.scores(EMPTY) == [40]


def test_after_a_restart_only_young_pods_count():
    old, young = (pod(name, containers=[container(limits={"cpu": "200m"})], nodeName="n") for name in "ab")
    old["metadata"]["creationTimestamp"] = format_time(NOW - 100)
    assert target(small(), old, young, node_load("n", cpu=0)).scores(EMPTY) == [70]


@pytest.mark.parametrize(
    ("load", "requests", "score"),
    [
        ({"cpu": 50}, {}, 75),
        ({"cpu": 100}, {}, 50),
        ({"cpu": (30, 16)}, {"cpu": "200m", "memory": "256Mi"}, 67),
        ({"cpu": (40, 16), "memory": (50, 10)}, {"cpu": "100m", "memory": "512Mi"}, 45),
        ({"cpu": (80, 20), "memory": (25, 15)}, {"cpu": "100m", "memory": "512Mi"}, 45),
        ({"memory": 50}, {}, 75),
    ],
)
def test_risk_scores(load, requests, score):
    assert risk(small(), node_load("n", **load)).scores(asking(requests=requests)) == [score]


@pytest.mark.parametrize(
    ("mean", "deviation", "sensitivity", "margin", "score"),
    [
        (40, 36, 1, 1, 57),
        (200, 36, 2, 1, 20),
        (-40, 36, 2, 1, 65),
        (40, 120, 2, 1, 25),
        (40, 36, 0, 1, 75),
        (40, 100, 0, 1, 25),
        (40, 36, 1, 2, 39),
    ],
)
def test_risk_settings(mean, deviation, sensitivity, margin, score):
    settings = {"safeVarianceSensitivity": sensitivity, "safeVarianceMargin": margin}
    rig = risk(small(), node_load("n", cpu=(mean, deviation)), **settings)
    assert rig.scores(asking(requests={"cpu": "100m"})) == [score]


@pytest.mark.parametrize("rig_of", [target, risk])
def test_missing_and_stale_load_is_neutral_and_said(rig_of):
    rig = rig_of(*map(small, "abcd"))
    assert rig.scores(EMPTY) is None
    assert "missing for every node" in rig.notes()[0]

    rig.put(node_load("a", cpu=0), node_load("b", cpu=20), node_load("c", NOW - 301, cpu=99))
    a, b, stale, missing = rig.scores(EMPTY)
    assert stale == missing == (a + b) / 2 != a
    first, second = rig.notes(EMPTY)
    assert first.startswith("PolicyDataMissing") and "1 of 4 nodes (d)" in first
    assert second.startswith("PolicyDataStale") and "older than 300 s for 1 of 4 nodes (c)" in second

    rig.now += 301
    assert rig.scores(EMPTY) is None


def test_a_new_node_does_not_inherit_the_load_of_the_one_whose_row_it_takes():
    rig = target(small("a"), small("b"), node_load("a", cpu=0), node_load("b", cpu=40))
    assert rig.scores(EMPTY) == [40, 100]
    rig.remove(small("b"))
    rig.put(small("c"))
    assert rig.scores(EMPTY) == [40, 40]
    rig.remove(node_load("a"))
    rig.put(node_load("c", cpu=20))
    assert rig.scores(EMPTY) == [70, 70]
