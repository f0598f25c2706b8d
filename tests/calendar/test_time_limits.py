"""Who gets which time limit, and that nobody can get out of one."""

import pytest

from extender.memory.objects import pod, pod_group
from extender.objects import kinds
from tests.kit.builders.quotas import quota
from tests.kit.rigs.calendar import DAY, HOUR, INTERRUPTIBLE, MINUTE, Running, limit

KUEUES = {"kueue.x-k8s.io/max-exec-time-seconds": "600"}


def limited(default=None, most=None, team="default", **more):
    given = {"default-time-limit": default, "max-time-limit": most}
    return quota(team, **{key: text for key, text in given.items() if text}, **more)


@pytest.mark.parametrize("members", [0, 2])
@pytest.mark.parametrize(
    ("team", "asks", "deadline"),
    [
        ({}, {}, None),
        ({}, {"marks": limit("8h")}, 8 * HOUR),
        ({}, {"labels": KUEUES}, 600),
        ({}, {"job": {"labels": KUEUES}}, 600),
        ({}, {"marks": limit("8h"), "activeDeadlineSeconds": 60}, 60),
        ({"default": "1h", "most": "1d"}, {}, HOUR),
        ({"most": "1d"}, {}, DAY),
        ({"default": "1h", "most": "1d"}, {"marks": limit("8h")}, 8 * HOUR),
        ({"default": "1h", "most": "1d"}, {"activeDeadlineSeconds": 2 * HOUR}, 2 * HOUR),
        ({"default": "1h", "most": "1d"}, {"job": {"activeDeadlineSeconds": 2 * DAY}}, DAY),
        ({"default": "2d", "most": "1d"}, {}, DAY),
        ({"most": "1d"}, {"terminationGracePeriodSeconds": HOUR + 540}, 23 * HOUR),
        ({"most": "1d"}, {"gpus": 0}, None),
        ({"most": "1d"}, {"marks": INTERRUPTIBLE | limit("8h")}, None),
        ({"most": "1d"}, {"marks": INTERRUPTIBLE | limit("8h"), "job": {"backoffLimit": 0}}, DAY),
    ],
)
def test_the_limit_is_fixed_on_each_pod_as_it_starts(team, asks, deadline, members):
    model = Running(n1=2)
    model.add(limited(**team))
    model.submit("a", **{"gpus": 1} | asks, members=members)
    assert model.running()["a"] and set(model.deadlines("a")) == {deadline}


def test_a_pod_groups_limit_holds_for_members_that_name_none():
    model = Running(n1=2)
    members = (pod("a1", 1, group="a"), pod("a2", 1, group="a", annotations=limit("5m")))
    model.add(pod_group("a", 2, annotations=limit("1h")), *members)
    assert [model.get(name)["spec"]["activeDeadlineSeconds"] for name in ("a1", "a2")] == [HOUR, 5 * MINUTE]


def test_a_parents_maximum_binds_its_children():
    model = Running(n1=1)
    model.add(limited(most="1h", team="lab"), limited(most="1d", parent="lab/q"))
    model.submit("a", 1)
    assert model.deadlines("a") == [HOUR]


def test_a_replacement_ends_with_its_gang():
    model = Running(n1=2)
    model.submit("a", 1, limit("1h"), members=2)
    model.advance(40 * MINUTE)
    model.remove("a-0")
    model.advance(5)
    assert sorted(model.deadlines("a")) == [pytest.approx(20 * MINUTE, abs=10), HOUR]


@pytest.mark.parametrize("members", [0, 2])
@pytest.mark.parametrize("asks", [{"marks": limit("2d")}, {"activeDeadlineSeconds": 2 * DAY}])
def test_work_that_asks_for_more_than_the_maximum_is_told_at_once_and_starts_when_that_is_raised(asks, members):
    model = Running(n1=2)
    model.add(limited(most="1d"))
    model.submit("a", 1, members=members, **asks)
    assert "OverTimeLimit" in model.told("a") and "run for 2d, and quota default/q allows 1d" in model.told("a")
    model.patch("q", {"metadata": {"annotations": {"gangway.dev/max-time-limit": "3d"}}}, kinds.ELASTIC_QUOTAS)
    model.advance(5)
    assert model.running()["a"] and set(model.deadlines("a")) == {2 * DAY}


@pytest.mark.parametrize("text", ["8 hours", "02:00:00", "0", "-1h"])
def test_a_limit_that_cannot_be_read_keeps_the_work_waiting_until_it_is_mended(text):
    model = Running(n1=1)
    model.submit("a", 1, limit(text))
    assert "InvalidTimeLimit" in model.told("a") and repr(text) in model.told("a")
    model.edit("a", {"metadata": {"annotations": limit("8h")}})
    model.advance(5)
    assert (model.running(), model.deadlines("a")) == ({"a": ["n1"]}, [8 * HOUR])


def test_what_runs_already_is_never_cut():
    model = Running(n1=3)
    model.submit("old", 1, members=2)
    model.advance(2 * HOUR)
    model.add(limited(most="1h"))
    model.remove("old-0")
    model.advance(5)
    assert set(model.deadlines("old")) == {None, HOUR}


def test_owners_are_told_once_some_minutes_before_the_end():
    model = Running(n1=2)
    model.submit("a", 1, limit("1h"), members=2)
    model.advance(45 * MINUTE)
    assert not model.events("TimeLimitNear")
    model.restart_extender()
    model.advance(10 * MINUTE)
    assert sorted(each.target.kind.name for each in model.events("TimeLimitNear")) == ["Pod", "PodGroup"]


def claimed_for_an_hour():
    model = Running({"claims": {"afterSeconds": 30}}, n1=8)
    model.submit("last", 2, limit("1h"), team="other")
    model.submit("big", 8, members=1)
    model.advance(30)
    return model


@pytest.mark.parametrize("members", [0, 2])
def test_a_jobs_deadline_is_fixed_on_pods_that_it_lets_into_a_claim(members):
    model = claimed_for_an_hour()
    model.submit("guest", 1, members=members, team="liar", job={"activeDeadlineSeconds": 600})
    model.api.update(kinds.JOBS, "liar", "guest", {"spec": {"activeDeadlineSeconds": None}})
    assert set(model.deadlines("guest")) == {600}
    model.advance(HOUR + MINUTE)
    assert list(model.running()) == ["big"]


@pytest.mark.parametrize("members", [0, 2])
def test_a_guest_that_drops_its_limit_on_the_way_to_bind_loses_the_room(members):
    model = claimed_for_an_hour()
    model.writes_stalled = True
    model.submit("guest", 1, limit("5m"), members=members, schedulingGates=[{"name": "gangway.dev/gang"}])
    assert any(hold.lenders for hold in model.holds)
    model.edit("guest", {"metadata": {"annotations": {"gangway.dev/time-limit": None}}})
    model.writes_stalled = False
    model.advance(MINUTE)
    assert list(model.running()) == ["last"]


def test_no_grace_period_gets_a_pod_past_its_limit():
    model = Running(n1=2)
    model.add(limited(most="1h"))
    model.submit("slow", 1, terminationGracePeriodSeconds=30 * DAY)
    assert "OverTimeLimit" in model.told("slow") and "with its grace period" in model.told("slow")
    model.submit("deleted", 1)
    model.controllers.abandon()
    model.api.terminate("default", "deleted", grace=DAY)
    model.advance(HOUR - MINUTE)
    assert model.counts["Evict"] == 0
    model.advance(2 * MINUTE)
    assert not model.pods("deleted")


def test_a_member_that_is_swapped_in_with_an_unreadable_limit_does_not_start_where_there_are_no_quotas():
    model = Running(n1=8)
    model.writes_stalled = True
    model.add(pod_group("a", 2), pod("a-0", 4, group="a"), pod("a-1", 4, group="a"))
    model.patch("a-1", {"metadata": {"annotations": limit("soon")}})
    model.writes_stalled = False
    model.advance(5)
    assert (model.bound(), model.reason("a")["code"]) == ({}, "InvalidTimeLimit")
