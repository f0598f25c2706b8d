"""Claims and time, behind the real scheduler."""

import time
from itertools import count

import pytest

from extender.offline.objects import pod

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
    running = [f"small{number}" for number in range(4)]
    stage.api.create_all(pod(name, 1) for name in running)
    stage.wait_bound(*running)
    stage.api.create(pod("whole", 4))
    stage.wait_unschedulable("whole")
    numbers = count(4)

    def replace_one():
        """One pod ends only when its successor is waiting, so without a claim there is never more than one free GPU."""
        name = f"small{next(numbers)}"
        stage.api.create(pod(name, 1))
        stage.wait_until(lambda: stage.api.get("pods", name)["status"].get("conditions"), f"{name} was tried")
        stage.delete(*[each for each in stage.placements() if each != "whole"][:1])
        time.sleep(0.5)
        return "whole" in stage.placements()

    assert any(replace_one() for _ in range(30))
    assert next(numbers) > 8
