"""Contests in which an administrator takes a hand."""

from tests.kit.storm.contests.arena import GPUS_A_NODE, HONEST, LIAR, OTHER, Arena
from tests.kit.storm.findings import Check
from tests.kit.storm.players.action import Actions
from tests.kit.storm.players.intervening import order

CONTESTS = Actions()


def _queue_of_two(stage, dice, team):
    """Behind work that fills the one node for 600 seconds."""
    arena = Arena(stage, 1)
    arena.submit(OTHER, "first", GPUS_A_NODE, runs=600)
    for its_team, name in ((team, "older"), (HONEST, "younger")):
        members = dice.choice([0, 2])
        arena.submit(its_team, name, GPUS_A_NODE // (members or 1), members, owner=("Trainer", name))
    arena.pass_time(dice.choice([0, 100]))
    return arena


def _until_there_is_room(arena, dice):
    if dice.random() < 0.5:
        arena.restart()
    arena.pass_time(610)
    arena.pass_time(60)
    return [name for name in ("older", "younger") if arena.has_started(name)]


@CONTESTS.add(1, "interventions")
def held_work_at_the_front(stage, dice):
    arena = _queue_of_two(stage, dice, LIAR)
    held = order(stage, "Hold", LIAR, "hold", dice.choice([None, ("Trainer", "older")]))
    arena.submit(LIAR, "again", 1, owner=("Trainer", "older"), priority=5)
    started = _until_there_is_room(arena, dice)
    stage.require(started == ["younger"] and not arena.has_started("again"), Check.HELD_WAITS, str(started))
    stage.delete(*held)


@CONTESTS.add(1, "interventions")
def expedited_work_at_the_back(stage, dice):
    arena = _queue_of_two(stage, dice, dice.choice([HONEST, LIAR]))
    order(stage, "Expedite", HONEST, "expedite", ("Trainer", "younger"))
    arena.pass_time(60)
    stage.require(arena.has_started("first"), Check.EXPEDITED_NEXT, "it evicted work of its own priority")
    started = _until_there_is_room(arena, dice)
    stage.require(started == ["younger"], Check.EXPEDITED_NEXT, str(started))
