"""Claims and time, behind the real scheduler."""

from functools import partial

import pytest

from extender.memory.objects import pod

pytestmark = pytest.mark.serving({"claims": {"afterSeconds": 4}})


@pytest.mark.one_version
def test_a_short_job_runs_in_claimed_room_and_a_long_one_does_not(stage):
    stage.add_nodes(n1=8)
    stage.api.create(pod("last", 2, activeDeadlineSeconds=3600))
    stage.wait_bound("last")
    claimant = stage.submit("big", 8)
    stage.wait_gang("big", state="Queued", slots=8)
    assert stage.gang("big")["start"]["basis"] == "by"
    assert 3500 < stage.gang("big")["start"]["inSeconds"] < 3700

    long = stage.submit("long", 2, activeDeadlineSeconds=5400)
    stage.api.create(pod("endless", 1))
    short = stage.submit("short", 2, activeDeadlineSeconds=1200)
    stage.api.create(pod("brief", 1, activeDeadlineSeconds=1200))

    stage.wait_bound(*short, "brief")
    stage.wait_refused("endless", "RoomHeld")
    stage.wait_unschedulable(*long)
    stage.delete(*short, "brief", "last")
    assert stage.wait_bound(*claimant) == stage.placements()


@pytest.mark.one_version
def test_a_lone_whole_node_pod_starts_under_a_steady_stream_of_small_ones(stage):
    stage.add_nodes(n1=4)
    small = [f"small{number}" for number in range(4)]
    stage.api.create_all(pod(name, 1) for name in small)
    stage.wait_bound(*small)
    stage.api.create(pod("whole", 4))
    stage.wait_unschedulable("whole")

    def outcome(name):
        """The scheduler's message if it has tried the pod in vain, or else the pod's node."""
        raw = stage.api.get("pods", name)
        return raw["spec"].get("nodeName") or "".join(
            each.get("message", "") for each in raw["status"].get("conditions", ())
        )

    def is_decided(name):
        return outcome(name) == "n1" or "RoomHeld" in outcome(name) or outcome("whole") == "n1"

    def replace_the_oldest():
        """A pod ends only while its successor waits, so without a claim there is never more than one free GPU."""
        small.append(name := f"small{len(small)}")
        stage.api.create(pod(name, 1))
        stage.wait_until(partial(outcome, name), f"{name} has been tried")
        stage.delete(*sorted(stage.placements().keys() - {"whole"}, key=small.index)[:1])
        stage.wait_until(partial(is_decided, name), f"{name} is decided")

    stage.wait_until(lambda: replace_the_oldest() or outcome("whole") == "n1", "the whole-node pod starts")
    assert stage.placements() == {"whole": "n1"}
