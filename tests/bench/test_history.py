"""The chaos run's audit finds what it is there to find."""

import pytest

from bench.history import History
from extender.memory.objects import node, pod


@pytest.fixture
def history():
    return History([node(name, 4, labels={"zone": name}) for name in ("n1", "n2")], {"gang": 2})


def show(history, name, gpus=1, change="ADDED", metadata=None, status=None, **options):
    raw = pod(name, gpus, **options)
    history.judge(
        change, raw | {"metadata": raw["metadata"] | {"uid": name} | (metadata or {}), "status": status or {}}
    )


@pytest.mark.parametrize(("first_pod", "overbooked"), [("DELETED", set()), ("MODIFIED", {"n1"})])
def test_a_terminating_pod_keeps_its_room_until_it_is_gone(history, first_pod, overbooked):
    show(history, "a", 4, nodeName="n1")
    show(history, "a", 4, first_pod, {"deletionTimestamp": "2026-01-01T00:00:00Z"}, nodeName="n1")
    show(history, "b", 1, nodeName="n1")
    show(history, "b", 1, "DELETED", nodeName="n1")
    assert history.overbooked == overbooked


@pytest.mark.parametrize(("second_node", "skewed"), [("n2", set()), ("n1", {"gang"})])
def test_an_empty_zone_counts_towards_skew(history, second_node, skewed):
    rules = [{"maxSkew": 1, "topologyKey": "zone"}]
    for name, node_name in (("a", "n1"), ("b", second_node)):
        show(history, name, group="gang", nodeName=node_name, topologySpreadConstraints=rules)
    assert (history.spread_gangs, history.skewed) == ({"gang"}, skewed)


@pytest.mark.parametrize(("priority", "wronged"), [(1, set()), (0, {"victim"})])
def test_an_eviction_needs_a_waiting_pod_of_higher_priority(history, priority, wronged):
    show(history, "waiting", priority=priority)
    show(history, "victim", status={"conditions": [{"reason": "EvictionByEvictionAPI"}]}, nodeName="n1")
    assert history.evicted_for_nobody == wronged
