"""Processes die, writes fail and rivals take the room, while a gang is held or being committed."""

import pytest

from extender.memory.objects import pod
from tests.e2e.scenarios.stage import HOSTNAME
from tests.kit.harness import faults


def test_killed_during_a_hold_it_has_bound_nothing_and_starts_the_gang_afterwards(stage):
    stage.add_nodes(n1=2, n2=2)
    members, rule = stage.hold("a", 4)

    stage.gangway.kill()
    rule.lift()
    stage.stays_unbound(*members)
    stage.gangway.start()

    stage.wait_bound(*members)


def test_killed_during_a_commit_it_finishes_that_gang_before_any_rival(stage):
    stage.add_nodes(n1=4)
    rule = stage.inject(faults.stall, "POST", "/binding$", skip=2, times=None)
    members = stage.submit("a", 4)
    stage.wait_until(lambda: rule.hits == 2 and len(stage.placements()) == 2, "half is bound")

    stage.gangway.kill()
    rule.lift()
    rivals = [*stage.submit("b", 2), stage.api.create(pod("single", 1))["metadata"]["name"]]
    stage.gangway.start()

    stage.wait_bound(*members)
    stage.wait_gang("a", state="Started")
    stage.stays_unbound(*rivals)


def test_a_scheduler_restart_drops_the_held_calls_and_the_gang_still_starts_whole(stage):
    stage.add_nodes(n1=2, n2=2)
    members, rule = stage.hold("a", 4)

    stage.scheduler.kill()
    stage.wait_gang("a", held=0)
    rule.lift()
    stage.stays_unbound(*members)
    stage.scheduler.start()

    stage.wait_bound(*members)
    assert stage.spread_of("a") == {"n1": 2, "n2": 2}


def test_another_scheduler_takes_reserved_room_and_no_node_is_overbooked(stage):
    stage.start_stock_scheduler(wait=False)
    stage.add_nodes(n1=2, n2=2)
    members, rule = stage.hold("a", 2, 2)
    taken = next(row["node"] for row in stage.gang("a")["plan"] if row["stage"] == "held")

    stage.api.create(pod("foreign", 1, scheduler="default-scheduler", nodeSelector={HOSTNAME: taken}))
    stage.wait_bound("foreign")
    stage.wait_reason("a", "NoRoom", "1 of 2 members fit")
    rule.lift()
    stage.wait_unschedulable(*members)
    stage.wait_idle()

    stage.add_nodes(n3=2)
    assert taken not in stage.wait_bound(*members).values()


def test_a_held_member_is_deleted_and_its_namesake_completes_the_gang(stage):
    stage.add_nodes(n1=3)
    members, rule = stage.hold("a", 3)

    stage.delete("a0")
    stage.wait_reason("a", "TooFewMembers", "2 of 3")
    rule.lift()
    stage.wait_idle()
    stage.stays_unbound(*members)

    stage.add_members("a", [0])
    stage.wait_bound(*members)


@pytest.mark.one_version
@pytest.mark.parametrize("fault", [faults.status(500), faults.status(429), faults.drop], ids=["500", "429", "drop"])
def test_one_failed_binding_is_made_good(stage, fault):
    stage.add_nodes(n1=4)
    failure = stage.inject(fault, "POST", "/binding$", skip=2)
    members = stage.submit("a", 4)
    stage.wait_until(lambda: failure.hits, "a Binding has failed")

    stage.api.create(pod("rival", 1))

    stage.wait_bound(*members)
    stage.wait_refused("rival")


@pytest.mark.one_version
@pytest.mark.serving({"gangs": {"evictPartlyBound": False}})
def test_a_binding_that_keeps_failing_keeps_its_room_until_the_timeout_and_is_then_reported(stage):
    stage.add_nodes(n1=4)
    failure = stage.inject(faults.status(500), "POST", "/a2/binding$", times=None)
    members = stage.submit("a", 4)
    stage.wait_bound("a0", "a1", "a3")
    stage.api.create(pod("rival", 1))
    stage.wait_refused("rival")
    stage.stays_unbound("rival")
    stage.delete("rival")

    stage.api.patch("podgroups", "a", {"spec": {"scheduleTimeoutSeconds": 1}})
    stage.wait_event("a", "PartlyBound", "3 of 4 members have a node")
    stage.wait_status("a", phase="Unknown")
    stage.wait_until(lambda: stage.gangway.metric("gangway_gangs_partly_bound_overdue") == 1, "the metric shows it")
    assert not stage.evictions()

    failure.lift()
    assert stage.wait_bound(*members) == stage.placements()
    stage.wait_until(lambda: not stage.gangway.metric("gangway_gangs_partly_bound_overdue"), "the metric is clear")


@pytest.mark.one_version
def test_the_bound_part_is_evicted_but_never_a_gang_that_had_started(stage):
    stage.add_nodes(n1=8)
    stage.run("ran", 2)
    stage.api.patch("podgroups", "ran", {"spec": {"scheduleTimeoutSeconds": 1}})
    stage.delete("ran1")
    stage.inject(faults.status(403), "POST", "/a2/binding$", times=None)
    stage.submit("a", 3)
    stage.wait_bound("a0", "a1")

    stage.api.patch("podgroups", "a", {"spec": {"scheduleTimeoutSeconds": 3}})

    stage.wait_event("a", "EvictingBoundPart")
    stage.wait_until(lambda: stage.terminating() == ["a0", "a1"], "the bound part is evicted")
    assert set(stage.evictions()) == {"a0", "a1"}
