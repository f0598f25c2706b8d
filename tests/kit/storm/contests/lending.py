"""Contests about room that is set aside: others use it meanwhile, and its owner has it on time all the same."""

from extender.objects import kinds
from tests.kit.builders.bookings import maintenance_mark, reservation
from tests.kit.reference.calendar import INTERRUPTIBLE, TIME_LIMIT
from tests.kit.reference.objects import HOSTNAME, name_of
from tests.kit.reference.world import group_of, takes_room
from tests.kit.storm.contests.arena import GPUS_A_NODE, HONEST, LIAR, OTHER, STOPPABLE, Arena
from tests.kit.storm.contests.waiting import TURN_SECONDS, half_drained
from tests.kit.storm.findings import Check
from tests.kit.storm.judges.waiting import is_pending
from tests.kit.storm.players.action import Actions
from tests.kit.storm.players.admins import budget, counted_device, remove_node
from tests.kit.storm.players.work import described

CONTESTS = Actions()
_SHORT = {"annotations": {TIME_LIMIT: "10m"}}


def _add_guest(arena, dice, gpus, **where):
    """It would run for ever, and once it has the room it may go back on its word."""
    stage, members = arena.stage, dice.choice([0, 1, gpus])
    how = dice.choice([STOPPABLE, STOPPABLE, _SHORT])
    arena.submit(LIAR, "guest", gpus // max(members, 1), members, labels={"app": "guest"}, **how, **where)
    arena.pass_time(15)
    stage.require(arena.has_started("guest"), Check.ROOM_IS_LENT, "guest waits")
    if dice.random() < 0.5:
        stage.tell("the liar takes its annotations off guest, and allows no disruption of it")
        stage.create(budget(LIAR, "none", 0, app="guest"))
        for raw in arena.pods("guest"):
            stage.update(raw, {"metadata": {"annotations": dict.fromkeys((INTERRUPTIBLE, TIME_LIMIT))}})


def _keep_busy(arena, dice, until):
    """Work of every kind always waits, some of it with a high priority."""
    stage, turn = arena.stage, 0
    while stage.now < until:
        waiting = stage.all(kinds.PODS, lambda raw: is_pending(raw) and name_of(raw).startswith("busy"))
        names = sorted({group_of(raw) or name_of(raw) for raw in waiting})
        stage.delete(*(raw for name in dice.sample(names, max(0, len(names) - 2)) for raw in arena.pods(name)))
        for number in range(2):
            how = dice.choice([{}, {"priority": 9}, _SHORT, _SHORT, STOPPABLE, {"annotations": {TIME_LIMIT: "35m"}}])
            arena.submit(OTHER, f"busy{turn}-{number}", dice.choice([1, 2]), dice.choice([0, 0, 2]), **how)
        if turn == 2 and stage.has("restarts"):
            arena.restart()
        arena.pass_time(max(0, min(TURN_SECONDS, until - stage.now)))
        turn += 1


def _book(stage, raw):
    stage.tell(f"new {described(raw)}")
    stage.create(raw)
    stage.model.advance(1)


@CONTESTS.add(3, "interruptible")
def guest_in_a_claim(stage, dice):
    arena = Arena(stage, 1)
    half_drained(arena, dice)
    _add_guest(arena, dice, GPUS_A_NODE // 2)
    if stage.has("restarts"):
        arena.restart()
    stage.require(arena.waits_out("large", 7, TURN_SECONDS), Check.NOBODY_STARVES, "large still waits")


@CONTESTS.add(4, "reservations")
def reservation_on_a_busy_cluster(stage, dice):
    arena, start = Arena(stage, 3), stage.now // 1 + 5 * TURN_SECONDS
    by_amount, gpus = dice.random() < 0.6, GPUS_A_NODE
    if by_amount:
        gpus = dice.choice([2, GPUS_A_NODE, 6])
    what = {"amount": {counted_device(stage): gpus}} if by_amount else {"nodes": {HOSTNAME: "m0"}}
    _book(stage, reservation("booked", start, 2 * TURN_SECONDS, teams=[HONEST], **what))
    if by_amount and stage.has("node changes"):
        lost = stage.all(kinds.RESERVATIONS)[0]["status"]["nodes"][0]
        stage.tell(f"node {lost} is deleted")
        remove_node(stage, stage.api.get(kinds.NODES, "", lost))
        arena.pass_time(5)
    if not by_amount:
        _add_guest(arena, dice, 2, nodeSelector={HOSTNAME: "m0"})
    _keep_busy(arena, dice, until=start)
    arena.submit(HONEST, "owner", 2, members=dice.choice([0, gpus // 2, gpus // 2]))
    arena.pass_time(50)
    stage.require(arena.has_started("owner"), Check.RESERVATION_KEPT, "its team's work waits")


@CONTESTS.add(3, "reservations")
def maintenance_on_a_busy_cluster(stage, dice):
    arena, start = Arena(stage, 2), stage.now // 1 + 5 * TURN_SECONDS
    host, there = stage.api.get(kinds.NODES, "", "m0"), {HOSTNAME: "m0"}
    if by_mark := dice.random() < 0.4:
        stage.tell(f"m0 announces its maintenance in {5 * TURN_SECONDS} s")
        stage.update(host, maintenance_mark(at=start))
    else:
        _book(stage, reservation("repair", start, TURN_SECONDS, nodes=there))
    _add_guest(arena, dice, 2, nodeSelector=there)
    _keep_busy(arena, dice, until=start)
    for _ in range(2):
        left = stage.all(kinds.PODS, lambda raw: takes_room(raw) and raw["spec"]["nodeName"] == "m0")
        stage.require(not left, Check.RESERVATION_KEPT, f"{', '.join(map(name_of, left))} run during maintenance")
        arena.pass_time(TURN_SECONDS / 2 - 5)
    stage.delete(*stage.all(kinds.PODS, is_pending))
    arena.submit(OTHER, "after", 1, nodeSelector=there)
    if by_mark:
        stage.update(host, maintenance_mark())
    arena.pass_time(30)
    stage.require(arena.has_started("after"), Check.STARTS, "the node stays empty after its maintenance")
