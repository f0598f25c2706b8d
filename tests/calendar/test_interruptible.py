"""Interruptible work takes turns, uses room that is set aside, and gives that back in time."""

import pytest

from extender.memory.objects import GPU, node
from extender.objects import kinds
from extender.workloads.kinds.job import parse as parse_job
from tests.kit.builders.quotas import quota
from tests.kit.rigs.calendar import DAY, HOUR, IGNORES_EVICTIONS, INTERRUPTIBLE, MINUTE, Running, limit

as_either = pytest.mark.parametrize("members", [0, 2], ids=["pod", "gang"])
UNMARK = {"metadata": {"annotations": {"gangway.dev/interruptible": None}}}


def filled_by(name, marks, members=2, config=None, **more):
    model = Running(config, n1=4)
    model.submit(name, 4 // (members or 1), marks, members=members, **more)
    return model


def budget(team):
    spec = {"selector": {}, "minAvailable": 1}
    return {"kind": "PodDisruptionBudget", "metadata": {"name": "all", "namespace": team}, "spec": spec}


@as_either
def test_two_take_turns_of_the_assured_run(members):
    model = filled_by("a", INTERRUPTIBLE, members)
    model.submit("b", 4 // (members or 1), INTERRUPTIBLE, members=members)
    model.advance(2 * HOUR)
    turns = []
    for _ in range(5):
        turns += model.running()
        model.advance(4 * HOUR + 10 * MINUTE)
    assert turns == list("ababa") and model.counts["rotated"] == 5


def test_its_limit_is_its_assured_run_and_it_runs_on_while_nobody_waits():
    model = filled_by("a", INTERRUPTIBLE | limit("1h"))
    model.advance(DAY)
    assert list(model.running()) == ["a"]
    model.submit("b", 4)
    model.advance(MINUTE)
    assert list(model.running()) == ["b"] and "to make room for pod default/b" in model.events("Rotated")[0].text


def test_it_gives_way_only_to_work_that_has_had_less():
    model = filled_by("old", INTERRUPTIBLE | limit("1h"))
    model.advance(10 * HOUR)
    model.submit("new", 2, INTERRUPTIBLE | limit("1h"), members=2)
    model.advance(9 * HOUR)
    assert list(model.running()) == ["new"]
    model.advance(1.5 * HOUR)
    assert list(model.running()) == ["old"]


@as_either
def test_it_keeps_its_age(members):
    model = filled_by("a", INTERRUPTIBLE | limit("1h"), members, {"claims": {"enabled": False}})
    model.submit("b", 4)
    model.submit("c", 4)
    model.advance(2 * HOUR)
    model.end("b")
    assert list(model.running()) == ["a"]


def test_a_lower_priority_gets_no_turn_and_unmarked_work_gives_none():
    marked, unmarked = filled_by("a", INTERRUPTIBLE, priority=1), filled_by("a", None)
    for model in (marked, unmarked):
        model.submit("b", 4, INTERRUPTIBLE)
        model.advance(DAY)
        assert (list(model.running()), model.counts["Evict"]) == (["a"], 0)


def test_spare_members_give_way_before_the_whole_gang():
    model = Running(n1=4)
    model.submit("a", 1, INTERRUPTIBLE, members=4, minimum=2)
    model.submit("b", 2)
    model.advance(5 * HOUR)
    assert model.running() == {"a": ["n1", "n1"], "b": ["n1"]}


def test_rotation_takes_no_quota_below_its_min():
    model = filled_by("a", INTERRUPTIBLE, team="a")
    model.add(quota("a", 4), quota("b", 0))
    model.submit("b", 4, team="b")
    model.advance(DAY)
    assert model.counts["Evict"] == 0


@as_either
@pytest.mark.parametrize("trick", ["unmark", "budget", "shield"])
def test_nothing_that_its_owner_writes_later_protects_it(members, trick):
    model = filled_by("a", INTERRUPTIBLE, members)
    shield = {"metadata": {"labels": {"kai.scheduler/preemptibility": "non-preemptible"}}}
    model.add(budget("default")) if trick == "budget" else model.edit("a", UNMARK if trick == "unmark" else shield)
    model.restart_extender()
    model.submit("b", 4, team="b")
    model.advance(4 * HOUR + 5 * MINUTE)
    assert list(model.running()) == ["b"]


FAILS_ON_ANY_EXIT = {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}}


@pytest.mark.parametrize(
    ("spec", "failed", "survives"),
    [
        ({}, 0, True),
        ({"parallelism": 7}, 0, False),
        ({"parallelism": 2}, 5, False),
        ({"backoffLimit": 0}, 0, False),
        ({"backoffLimit": 0, "podFailurePolicy": IGNORES_EVICTIONS}, 0, True),
        ({"podFailurePolicy": {"rules": [FAILS_ON_ANY_EXIT, *IGNORES_EVICTIONS["rules"]]}}, 0, False),
        ({"podFailurePolicy": {"rules": [*IGNORES_EVICTIONS["rules"], FAILS_ON_ANY_EXIT]}}, 0, True),
        (
            {"podFailurePolicy": {"rules": [{"action": "FailJob", "onExitCodes": {"operator": "In", "values": [2]}}]}},
            0,
            True,
        ),
        ({"podFailurePolicy": {"rules": [IGNORES_EVICTIONS["rules"][0] | {"action": "FailJob"}]}}, 0, False),
        ({"parallelism": 100, "backoffLimitPerIndex": 1}, 0, True),
        ({"parallelism": 100, "backoffLimitPerIndex": 1}, 1, False),
    ],
)
def test_whether_a_job_outlasts_an_eviction(spec, failed, survives):
    assert parse_job({"metadata": {}, "spec": spec, "status": {"failed": failed}}).survives_eviction == survives


def test_a_job_that_would_fail_for_good_is_never_stopped_and_is_told_what_it_lacks():
    model = filled_by("a", INTERRUPTIBLE | limit("1h"), job={"backoffLimit": 0})
    model.submit("b", 4)
    model.advance(DAY)
    assert list(model.running()) == ["a"] and "podFailurePolicy" in model.events("NotInterruptible")[0].text


def test_a_job_that_has_used_up_its_retries_since_it_started_is_not_stopped_either():
    model = filled_by("a", INTERRUPTIBLE, job={"backoffLimit": 2})
    model.api.update(kinds.JOBS, "default", "a", {"status": {"failed": 1}})
    model.submit("b", 4)
    model.advance(DAY)
    assert list(model.running()) == ["a"]


def claimed(last, members):
    model = Running({"claims": {"afterSeconds": 30}}, n1=8)
    model.submit("last", 2, last, team="other")
    model.submit("big", 8, members=1)
    model.advance(30)
    model.submit("guest", 2, INTERRUPTIBLE, members=members, team="guest")
    assert set(model.running()) == {"last", "guest"}
    return model


@as_either
def test_it_uses_claimed_room_and_has_left_when_the_promised_time_comes(members):
    model = claimed(limit("1h"), members)
    model.add(budget("guest"))
    model.edit("guest", UNMARK)
    model.restart_extender()
    model.advance(58 * MINUTE)
    assert set(model.running()) == {"last", "guest"} and model.report("big")["start"]["basis"] == "by"
    model.advance(2 * MINUTE)
    assert list(model.running()) == ["big"]


@as_either
def test_it_leaves_claimed_room_as_soon_as_the_others_have(members):
    model = claimed(None, members)
    model.advance(HOUR)
    assert model.counts["Evict"] == 0
    model.end("last")
    model.advance(40)
    assert list(model.running()) == ["big"] and model.events("Recalled")


def test_a_guest_whose_claim_is_gone_has_its_assured_run():
    model = claimed(None, 2)
    model.end("big")
    model.end("last")
    model.submit("next", 8)
    model.advance(3 * HOUR)
    assert list(model.running()) == ["guest"]


@as_either
def test_it_uses_what_a_quota_keeps_until_that_quota_wants_it(members):
    model = Running(n1=4, n2=4)
    model.add(quota("keeper", 4, keep=f"{GPU}=4"))
    model.submit("first", 4)
    model.submit("refused", 4)
    model.submit("guest", 4 // (members or 1), INTERRUPTIBLE, members=members)
    assert set(model.running()) == {"first", "guest"}
    model.end("first")
    assert set(model.running()) == {"refused", "guest"}
    model.submit("owner", 4, team="keeper")
    model.advance(40)
    assert set(model.running()) == {"refused", "owner"}


@as_either
def test_deleting_a_guest_with_a_long_grace_period_keeps_it_no_room(members):
    model = claimed(limit("1h"), members)
    for raw in model.pods("guest"):
        model.api.terminate("guest", raw["metadata"]["name"], grace=DAY)
    model.advance(HOUR + 10 * MINUTE)
    assert list(model.running()) == ["big"]


def test_a_guest_whose_binding_is_under_way_lets_nobody_else_into_a_promised_claim():
    model = claimed(limit("5m"), 0)
    model.writes_stalled = True
    model.submit("second", 1, INTERRUPTIBLE, team="guest")
    model.submit("long", 1, limit("10m"), team="guest")
    model.submit("hinted", 1, {"gangway.dev/expected-duration": "5s"}, team="guest")
    assert model.report("big")["start"]["basis"] == "by"
    model.writes_stalled = False
    model.advance(5)
    assert set(model.running()) == {"last", "guest", "second"}


def test_work_that_wants_no_device_rotates_out_none_that_has_some():
    model = Running()
    model.add(node("n1", 4, cpu=8))
    model.submit("a", 4, INTERRUPTIBLE)
    model.submit("b", 0, cpu=8)
    model.advance(5 * HOUR)
    assert model.counts["Evict"] == 0


def test_a_turn_goes_to_the_work_that_has_had_least_although_another_is_older():
    model = filled_by("a", INTERRUPTIBLE | limit("1h"), config={"claims": {"enabled": False}})
    model.submit("b", 2, INTERRUPTIBLE | limit("2h"), members=2)
    model.advance(2 * HOUR)
    model.submit("c", 2, members=2)
    model.advance(1.5 * HOUR)
    assert list(model.running()) == ["c"]


@as_either
@pytest.mark.parametrize("controller", ["ReplicaSet", "Trainer"])
def test_a_promise_with_guests_in_its_room_holds_from_the_moment_of_a_restart(members, controller):
    model = Running({"claims": {"afterSeconds": 30}}, n1=8)
    model.submit("last", 2, limit("10m"), team="other")
    model.submit("big", 8, members=1)
    model.advance(30)
    model.submit("guest", 2, INTERRUPTIBLE, members=members, team="guest", by=controller)
    model.submit("long", 1, limit("20m"), team="other")
    model.submit("endless", 1, team="other")
    model.advance(10)
    promised = model.report("big")["start"]
    model.restart_extender()
    model.advance(1)
    assert set(model.running()) == {"last", "guest"}
    assert (model.report("big")["start"]["basis"], model.report("big")["start"]["at"]) == ("by", promised["at"])


@as_either
def test_waiting_for_the_owner_of_kept_room_to_end_is_not_hopeless(members):
    model = Running(n1=4)
    model.add(quota("keeper", 4, keep=f"{GPU}=4"))
    model.submit("owner", 4, team="keeper")
    model.submit("guest", 4 // (members or 1), INTERRUPTIBLE, members=members)
    model.advance(MINUTE)
    assert list(model.running()) == ["owner"] and not model.events("NeverFits")
    model.end("owner")
    assert list(model.running()) == ["guest"]


def test_a_rotation_passes_no_budget_of_work_that_is_only_of_lower_priority():
    model = Running(n1=4, n2=2)
    model.submit("trainer", 2, INTERRUPTIBLE, priority=5, nodeName="n2")
    model.submit("database", 1, team="data")
    model.add(budget("data"))
    model.submit("next", 4, priority=5)
    model.advance(5 * HOUR)
    assert set(model.running()) == {"trainer", "database"}


@as_either
def test_a_new_leader_knows_what_work_has_had_after_its_successor_has_gone_too(members):
    model = filled_by("early", INTERRUPTIBLE, members)
    model.advance(20 * HOUR)
    for name in ("later", "last"):
        model.submit(name, 4 // (members or 1), INTERRUPTIBLE, members=members)
    model.advance(5 * HOUR)
    model.restart_extender()
    for _ in range(6):
        model.advance(2 * HOUR)
        assert "early" not in model.running()


def test_a_higher_priority_is_no_guest_of_a_drain():
    model = Running(n1=4)
    model.submit("small", 2, team="other")
    model.submit("large", 4)
    model.advance(HOUR)
    model.submit("high", 2, INTERRUPTIBLE, priority=10, team="third")
    model.end("small")
    model.advance(HOUR)
    assert list(model.running()) == ["high"] and not model.events("Preempted")
