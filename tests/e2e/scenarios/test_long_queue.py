"""A turn behind many ungated pods, which the real scheduler tries again whenever a pod ends."""

import pytest

from extender.memory.objects import pod, pod_group

SWEEP = [f"sweep{number}" for number in range(150)]


def versions(stage):
    return {raw["metadata"]["name"]: raw["metadata"]["resourceVersion"] for raw in stage.api.list("pods")}


@pytest.mark.parametrize("members", [0, 1])
def test_a_turn_leaves_the_other_pods_unwritten(stage, members):
    stage.add_nodes(n1=2)
    running = stage.occupy("n1", 2)
    stage.api.create_all(pod(name, 1) for name in SWEEP)
    stage.wait_unschedulable(*SWEEP)
    stage.api.create_all([pod_group("g", 1, namespace="other")] * members)
    stage.api.create(pod("late", 1, namespace="other", **({"group": "g"} if members else {})))
    stage.wait_until(lambda: stage.api.get("pods", "late", "other")["status"].get("conditions"), "it has been tried")
    before = versions(stage)

    stage.delete(running[0])

    stage.wait_bound("late", namespace="other")
    after = versions(stage)
    assert sum(after[name] != before[name] for name in SWEEP) < len(SWEEP) / 3


@pytest.mark.one_version  # the newest. Older ones need a wake, or are never given such a nomination.
def test_room_goes_on_at_once_when_a_nominated_pod_is_deleted(stage):
    """The scheduler itself has refused the next pod, and so has to try it again. The nominee lacks its volume."""
    stage.add_nodes(n1=1)
    stage.api.create(pod("nominee", 1, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "none"}}]))
    stage.wait_unschedulable("nominee")
    stage.api.patch_status("pods", "nominee", {"nominatedNodeName": "n1"})
    stage.api.create(pod("next", 1))
    stage.wait_unschedulable("next")

    stage.delete("nominee")

    stage.wait_bound("next")
