"""Room that an administrator books for teams or for maintenance."""

import pytest

from extender.engine.reports.starts import foresee
from extender.memory.objects import node
from extender.objects import kinds
from tests.kit.rigs.calendar import DAY, HOUR, INTERRUPTIBLE, MINUTE, Running, limit

as_either = pytest.mark.parametrize("members", [0, 2], ids=["pod", "gang"])


def status(model, name):
    return model.api.get(kinds.RESERVATIONS, "", name)["status"]


@as_either
@pytest.mark.parametrize("teams", [(), ("lab",)], ids=["maintenance", "team"])
@pytest.mark.parametrize(
    ("asks", "runs"),
    [
        ({"marks": limit("23h")}, True),
        ({"marks": INTERRUPTIBLE}, True),
        ({"marks": limit("25h")}, False),
        ({"marks": {"gangway.dev/expected-duration": "1m"}}, False),
        ({"priority": 1_000_000}, False),
        ({"priority": 2_000_000_000}, False),
        ({"priority": 2_000_000_000, "team": "kube-system"}, True),
    ],
)
def test_who_may_use_it_before_it_begins(asks, runs, teams, members):
    model = Running(n1=4)
    model.reserve("r", DAY, HOUR, *teams)
    model.submit("a", 1, members=members, **asks)
    assert bool(model.running()) == runs
    assert runs or (
        "RoomReserved" in model.told("a") and f"{'reservation' if teams else 'maintenance'} r" in model.told("a")
    )


@as_either
def test_it_survives_a_restart_and_ends_by_itself(members):
    model = Running(n1=4)
    model.reserve("r", HOUR, HOUR)
    model.submit("a", 1, members=members)
    model.advance(HOUR)
    model.restart_extender()
    model.advance(HOUR - MINUTE)
    assert (model.running(), status(model, "r")["phase"]) == ({}, "Active")
    model.advance(MINUTE)
    assert (list(model.running()), status(model, "r")["phase"], model.holds) == (["a"], "Ended", [])


def test_work_that_would_run_into_it_goes_elsewhere_and_gets_the_room_if_it_is_cancelled():
    model = Running(n1=4, n2=4)
    model.reserve("r", HOUR, HOUR, on=["n1"])
    model.submit("a", 4)
    model.submit("b", 4)
    assert model.running() == {"a": ["n2"]}
    model.remove("r", kind=kinds.RESERVATIONS)
    model.advance(5)
    assert model.running() == {"a": ["n2"], "b": ["n1"]}


def test_before_distant_maintenance_of_everything_limited_work_preempts_and_claims_as_usual():
    model = Running(n1=4)
    model.reserve("r", 14 * DAY, DAY)
    model.submit("low", 2, limit("1h"), team="other")
    model.submit("big", 2, limit("1d"), members=2)
    model.advance(10 * MINUTE)
    assert model.report("big")["start"]["basis"] == "by" and model.report("big")["start"]["inSeconds"] < HOUR
    model.submit("urgent", 4, limit("1h"), priority=1)
    model.advance(MINUTE)
    assert list(model.running()) == ["urgent"]


@as_either
def test_maintenance_evicts_only_interruptible_work_so_that_it_has_left_in_time(members):
    model = Running(n1=4)
    model.submit("old", 1)
    model.reserve("r", HOUR, HOUR)
    model.submit("guest", 1, INTERRUPTIBLE, members=members)
    assert ([each["name"] for each in model.entry("r")["inTheWay"]], status(model, "r")["kept"]) == (["old"], "at risk")
    model.advance(58 * MINUTE)
    assert set(model.running()) == {"old", "guest"}
    model.advance(2 * MINUTE - 5)
    assert list(model.running()) == ["old"]
    model.end("old")
    assert status(model, "r")["kept"] == "yes"


@as_either
def test_a_team_gets_its_room_from_interruptible_work_when_it_has_work_for_it(members):
    model = Running(n1=4)
    model.reserve("r", HOUR, DAY, "lab")
    model.submit("guest", 4, INTERRUPTIBLE, priority=9)
    model.submit("own", 2, members=members, team="lab", preemptionPolicy="Never")
    model.advance(58 * MINUTE)
    assert list(model.running()) == ["guest"]
    model.advance(2 * MINUTE)
    assert list(model.running()) == ["own"]
    model.end("own")
    assert list(model.running()) == ["guest"]


@as_either
def test_a_team_fills_its_own_room_first_and_interruptible_work_goes_there_last(members):
    model = Running(n1=4, n2=4, n3=4)
    model.reserve("r", 0, DAY, "lab", on=["n2"])
    model.submit("other", 1)
    model.submit("own", 1, members=members, team="lab")
    model.submit("guest", 1, INTERRUPTIBLE, members=members)
    assert set(model.running()["own"]) == {"n2"} and "n2" not in model.running()["guest"]


def test_an_amount_is_booked_where_it_will_be_free_and_a_lost_node_is_replaced():
    model = Running(n1=4, n2=4, n3=4)
    for name, marks in (("n1", None), ("n2", limit("1h")), ("n3", limit("3h"))):
        model.submit(f"on-{name}", 4, marks, nodeSelector={"kubernetes.io/hostname": name})
    model.reserve("r", 2 * HOUR, DAY, "lab", gpus=4)
    assert (status(model, "r")["nodes"], status(model, "r")["kept"]) == (["n2"], "yes")
    model.patch("n2", {"spec": {"unschedulable": True}}, kinds.NODES)
    assert (status(model, "r")["nodes"], status(model, "r")["kept"]) == (["n3"], "at risk")
    model.end("on-n1")
    assert (status(model, "r")["nodes"], status(model, "r")["kept"]) == (["n1"], "yes")


def test_a_part_of_a_node_leaves_the_rest_to_others_whoever_comes_first():
    model = Running()
    model.add(node("n1", 8, cpu=16))
    model.reserve("r", 0, DAY, "lab", gpus=4)
    model.submit("own", 2, team="lab", cpu=4)
    model.submit("all-cpus", 0, cpu=10)
    model.submit("too-many", 5)
    model.submit("fits", 4, cpu=8)
    model.submit("own-too", 2, team="lab", cpu=4)
    assert set(model.running()) == {"own", "fits", "own-too"}


@pytest.mark.parametrize(
    ("second", "says"),
    [
        ({"on": ["n9"]}, "no node matches its selector"),
        ({"on": ["n1", "n2"]}, "reservation first has n1 for some of that time"),
        ({"gpus": 6}, "too little beside reservation first"),
    ],
)
def test_one_that_cannot_be_kept_says_why(second, says):
    model = Running(n1=4, n2=4)
    model.reserve("first", HOUR, DAY, "a", on=["n1"])
    model.advance(1)
    model.reserve("second", 2 * HOUR, HOUR, "b", **second)
    model.reserve("later", 2 * DAY, HOUR, "b", gpus=8)
    assert [status(model, name)["kept"] for name in ("first", "second", "later")] == ["yes", "no", "yes"]
    assert says in status(model, "second")["message"]


def test_a_gang_that_is_on_its_way_when_room_is_reserved_is_not_bound_there():
    model = Running(n1=4)
    model.writes_stalled = True
    model.submit("a", 1, members=2, schedulingGates=[{"name": "gangway.dev/gang"}])
    model.reserve("r", HOUR, HOUR)
    model.writes_stalled = False
    model.advance(MINUTE)
    assert model.running() == {}


@pytest.mark.parametrize(
    ("condition", "in_hours", "running"),
    [
        ("MaintenancePlanned", None, {"brief", "guest"}),
        ("MaintenanceInProgress", None, set()),
        ("MaintenancePlanned", 2, {"brief", "guest", "hour"}),
        (None, 2, {"brief", "guest", "hour"}),
    ],
)
def test_nodes_announce_their_own_maintenance_until_they_take_it_back(condition, in_hours, running):
    model, key = Running(n1=4), "cloud.google.com/scheduled-maintenance-time"
    labels = {key: in_hours and str(int(model.clock.now + in_hours * HOUR))}
    conditions = [{"type": condition, "status": "True"}] * bool(condition)
    model.patch("n1", {"metadata": {"labels": labels}, "status": {"conditions": conditions}}, kinds.NODES)
    for name, marks in (("brief", limit("15m")), ("hour", limit("1h")), ("guest", INTERRUPTIBLE), ("endless", None)):
        model.submit(name, 1, marks)
    assert set(model.running()) == running
    model.patch("n1", {"metadata": {"labels": {key: None}}, "status": {"conditions": []}}, kinds.NODES)
    model.advance(5)
    assert len(model.running()) == 4


def test_others_neither_claim_nor_preempt_in_a_teams_room():
    model = Running(n1=4)
    model.reserve("r", 0, HOUR, "lab")
    model.submit("own", 2, INTERRUPTIBLE | limit("1m"), team="lab")
    model.submit("waits", 4)
    model.submit("pushy", 4, INTERRUPTIBLE, priority=9)
    model.advance(10 * MINUTE)
    model.submit("own-too", 2, team="lab")
    assert (set(model.running()), model.counts["Evict"]) == ({"own", "own-too"}, 0)


def test_work_behind_maintenance_is_told_when_that_ends():
    model = Running(n1=4)
    model.reserve("r", HOUR, HOUR)
    model.submit("a", 1, members=2)
    list(foresee(model.engine))
    assert model.report("a")["start"]["inSeconds"] == pytest.approx(2 * HOUR, abs=90)


@pytest.mark.parametrize("inside", [{"team": "lab"}, {"marks": INTERRUPTIBLE}])
def test_nobody_is_evicted_from_a_reserved_part_for_work_that_may_not_have_it(inside):
    model = Running(n1=4)
    model.submit("endless", 1, priority=9)
    model.reserve("r", HOUR, DAY, "lab", gpus=2)
    model.submit("inside", 2, **inside)
    model.submit("pushy", 2, priority=9, team="other")
    model.advance(2 * HOUR)
    assert (model.counts["Evict"], [str(hold.kind) for hold in model.holds]) == (0, ["reservation"])


@as_either
@pytest.mark.parametrize("controller", ["Trainer", "StatefulSet"])
def test_a_recalled_guest_does_not_take_the_room_back_whatever_its_priority(members, controller):
    model = Running(n1=4)
    model.reserve("r", 0, DAY, "lab")
    model.submit("any-gang", 8, members=1)
    model.submit("guest", 4, INTERRUPTIBLE, priority=100, by=controller)
    model.submit("spare", 4, INTERRUPTIBLE, priority=100)
    model.submit("own", 2, members=members, team="lab")
    model.advance(MINUTE)
    assert (list(model.running()), len(model.events("Recalled"))) == (["own"], 1)


@as_either
def test_an_amount_does_not_move_to_a_node_that_a_preemptor_has_cleared(members):
    model = Running(n1=4, n2=4)
    model.reserve("r", DAY, HOUR, "lab", gpus=4)
    model.submit("victim", 4)
    model.submit("squatter", 4, priority=100, nodeName=next(iter({"n1", "n2"} - set(model.running()["victim"]))))
    model.submit("urgent", 4 // (members or 1), members=members, priority=100)
    model.advance(MINUTE)
    assert set(model.running()) == {"squatter", "urgent"}
