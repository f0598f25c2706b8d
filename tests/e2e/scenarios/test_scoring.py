"""Where pods land, with Gangway's scores up against the scheduler's own."""

from collections import Counter

import pytest

from extender.memory.objects import node, pod
from tests.e2e.scenarios.stage import HOSTNAME

DCU = "hygon.com/dcu"


def prioritize_calls(stage):
    return stage.gangway.metric("gangway_verb_duration_seconds_count", verb="prioritize")


def test_packed_pods_leave_whole_nodes_for_a_gang_and_the_next_gang_waits_for_room(stage):
    stage.add_nodes(node("plain"), *(node(name, 4, device=DCU) for name in ("d1", "d2", "d3")))

    singles = [f"single{number}" for number in range(4)]
    stage.api.create_all(pod(name, 1, device=DCU) for name in singles)
    (packed,) = set(stage.wait_bound(*singles).values())

    stage.wait_bound(*stage.submit("big", 2, 4, device=DCU))
    assert stage.spread_of("big").keys() == {"d1", "d2", "d3"} - {packed}

    members = stage.submit("next", 2, 2, device=DCU)
    stage.wait_event("next", "NoRoom", f"too little {DCU} is free")
    stage.delete(*singles[:2])
    stage.wait_refused("next0", "1 of 2 members fit")
    stage.stays_unbound(*members)

    stage.delete(*singles[2:])
    assert set(stage.wait_bound(*members).values()) == {packed}


def test_what_a_pod_asks_for_counts_and_pods_without_devices_keep_off_device_nodes(stage):
    stage.add_nodes(plain=0, n1=8, n2=8)
    stage.occupy("n1", 2)
    term = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": ["n2"]}]}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": term}]}
    cases = [
        (pod("usual", 1), "n1"),
        (pod("no-device"), "plain"),
        (pod("spreading", 1, annotations={"gangway.dev/strategy": "spread"}), "n2"),
        (pod("choosy", 1, affinity={"nodeAffinity": preferred}), "n2"),
    ]
    before = prioritize_calls(stage)

    for raw, expected in cases:
        name = stage.api.create(raw)["metadata"]["name"]
        assert stage.wait_bound(name) == {name: expected}
    assert prioritize_calls(stage) > before


@pytest.mark.parametrize(
    ("strategy", "pick_node", "expected"),
    [("pack", True, [4]), ("pack", False, [4]), ("spread", True, [2, 2]), ("spread", False, [2, 2])],
)
def test_the_pods_of_one_replica_set_follow_the_strategy(stage, strategy, pick_node, expected):
    """The scheduler's default is to spread the pods of one owner."""
    if (strategy, pick_node) != ("pack", True):
        stage.serve({"scoring": {"strategy": strategy, "pickNode": pick_node}})
    stage.add_nodes(n1=4, n2=4)
    labels = {"app": "web"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod("")["spec"]}}
    made = stage.api.create({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "web"}, "spec": spec})
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": made["metadata"]["uid"]}
    before = prioritize_calls(stage)

    for number in range(4):
        raw = pod(f"web{number}", 1, labels=labels)
        raw["metadata"]["ownerReferences"] = [owner | {"controller": True}]
        stage.api.create(raw)
        if not pick_node:  # a score cannot see a bind that has not arrived
            stage.wait_bound(f"web{number}")

    assert list(Counter(stage.wait_bound("web0", "web1", "web2", "web3").values()).values()) == expected
    assert (prioritize_calls(stage) > before) == (not pick_node)
