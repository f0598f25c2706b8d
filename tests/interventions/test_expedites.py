"""Expedited work is next within its quota and its priority, and gains nothing else."""

import pytest

from extender.memory.objects import GPU
from extender.objects.pods import format_time
from tests.interventions.rig import as_either, queued
from tests.kit.builders.quotas import quota
from tests.kit.rigs.calendar import DAY, HOUR, MINUTE, Running, limit


@as_either
@pytest.mark.parametrize("team", ["default", "other"])
@pytest.mark.parametrize("waited", [5, HOUR, 2 * DAY])
def test_it_is_next_however_long_others_have_waited(members, team, waited):
    model = queued(members, "a", "b", team=team)
    model.advance(waited)
    model.submit("urgent", 4 // (members or 1), members=members)
    model.order("Expedite", "Trainer/urgent")
    model.advance(MINUTE)
    assert list(model.running()) == ["first"]
    model.end("first")
    assert list(model.running()) == ["urgent"]
    model.end("urgent")
    assert list(model.running()) == ["a"]


def test_a_whole_team_is_next_also_after_a_restart():
    model = queued(2, "a", team="other")
    model.submit("urgent", 2, members=2)
    model.order("Expedite", reason="the paper is due")
    model.advance(HOUR)
    model.restart_extender()
    model.advance(5)
    assert model.reason("urgent")["evidence"]["expedited"] == "the paper is due"
    model.end("first")
    assert list(model.running()) == ["urgent"]


@as_either
def test_small_work_does_not_take_its_room_bit_by_bit(members):
    model = Running(n1=4)
    for name in "ab":
        model.submit(name, 2, team="other")
    model.submit("small", 2, team="other")
    model.submit("urgent", 4 // (members or 1), members=members)
    model.order("Expedite", "Trainer/urgent")
    model.end("a")
    model.advance(DAY / 2)
    model.end("b")
    assert list(model.running()) == ["urgent"]


def test_it_stays_behind_a_higher_priority_and_within_its_quota():
    model = queued(2, "high", priority=10, preemptionPolicy="Never", team="other")
    model.submit("urgent", 2, members=2)
    model.order("Expedite", "Trainer/urgent")
    model.end("first")
    assert list(model.running()) == ["high"]
    model.add(quota("default", {GPU: 0}, {GPU: 2}))
    model.end("high")
    assert not model.running()


def test_a_promised_start_is_kept():
    model = Running(n1=4)
    model.submit("first", 4, limit("2h"), team="third")
    model.submit("promised", 2, members=2)
    model.advance(HOUR)
    assert "startsBy" in model.reason("promised")["evidence"]
    model.submit("urgent", 2, members=2, team="other")
    model.order("Expedite", "Trainer/urgent", team="other")
    model.advance(HOUR + 5 * MINUTE)
    assert list(model.running()) == ["promised"]


def test_work_that_borrows_its_name_ends_it():
    model = queued(2, "a", team="other")
    model.submit("urgent", 2, members=2)
    model.order("Expedite", "Trainer/urgent", upTo={"pods": 2, "devices": 4, "milliCpu": 10**6})
    assert "expedited" in model.reason("urgent")["evidence"]
    stowaway = model.pods("urgent")[0]
    owners = stowaway["metadata"]["ownerReferences"]
    model.add({**stowaway, "status": {}, "metadata": {"name": "x", "namespace": "default", "ownerReferences": owners}})
    model.advance(5)
    assert "has grown" in model.reason("urgent")["evidence"]["notExpedited"]
    model.end("first")
    assert list(model.running()) == ["a"]


def test_it_ends_by_itself_and_a_hold_outweighs_it():
    model = queued(0, "a", "b", "c")
    model.order("Expedite", "Trainer/b", until=format_time(model.clock.now + MINUTE))
    model.order("Expedite", "Trainer/c")
    model.order("Hold", "Pod/c")
    model.advance(HOUR)
    model.end("first")
    assert list(model.running()) == ["a"]
