"""Priority, then age; small work may pass a large gang, but not for ever."""

import pytest

from extender.memory.objects import pod
from tests.e2e.scenarios.stage import HOSTNAME, urgent_class

pytestmark = pytest.mark.serving({"claims": {"afterSeconds": 4}})


def test_freed_devices_are_kept_for_a_gang_that_has_waited_long(stage):
    stage.add_nodes(n1=4)
    running = stage.occupy("n1", 4)
    hopeless = stage.submit("b", 5, nodeSelector={HOSTNAME: "n1"})
    stage.wait_reason("b", "NeverFits")
    members = stage.submit("a", 4, nodeSelector={HOSTNAME: "n1"})
    stage.wait_gang("a", state="Queued", slots=4)
    assert stage.gang("b")["slots"] == 0

    for number, name in enumerate(running[:3]):
        stage.delete(name)
        stage.api.create(pod(f"small{number}", 1))
        stage.wait_refused(f"small{number}", "RoomHeld")
    stage.wait_unschedulable(*members, *hopeless)

    stage.add_nodes(spare=1)  # the rest of the cluster stays open
    stage.wait_until(lambda: "spare" in stage.placements().values(), "a small pod takes the new node")
    stage.delete(running[3])
    stage.wait_bound(*members)


@pytest.mark.one_version
def test_a_gang_that_can_never_fit_claims_nothing_however_long_it_waits(stage):
    stage.add_nodes(n1=4)
    stage.submit("b", 5)
    stage.wait_until(lambda: (stage.gang("b").get("waitingSeconds") or 0) > 4.5, "it has waited long")

    stage.api.create(pod("small", 4))

    stage.wait_bound("small")
    assert "even if the cluster were empty" in stage.wait_event("b", "NeverFits")


@pytest.mark.one_version
def test_the_queue_goes_by_priority_and_then_by_age(stage):
    stage.api.create(urgent_class(preemptionPolicy="Never"))
    stage.add_nodes(n1=2)
    running = stage.occupy("n1", 2)
    old, young = stage.submit("old", 2), stage.submit("young", 2)
    urgent = stage.submit("urgent", 2, priorityClassName="urgent")
    stage.wait_unschedulable(*old, *young, *urgent)

    for members in (urgent, old, young):
        stage.delete(*running)
        assert stage.wait_bound(*members) == stage.placements()
        running = members
