"""Contests between interruptible works that each need the whole node."""

from collections import Counter

from extender.memory.objects import pod_group
from extender.objects import kinds
from tests.kit.reference.calendar import INTERRUPTIBLE
from tests.kit.reference.objects import name_of
from tests.kit.reference.world import is_live, takes_room
from tests.kit.storm.contests.arena import ASSURED_SECONDS, GPUS_A_NODE, HONEST, LIAR, OTHER, STOPPABLE, Arena
from tests.kit.storm.findings import Check
from tests.kit.storm.players.action import Actions
from tests.kit.storm.players.admins import budget

CONTESTS = Actions()
_LOOK_SECONDS = ASSURED_SECONDS // 4


def _keep_running(arena, team, name, members):
    stage = arena.stage
    stage.create(*[pod_group(name, members, namespace=team)] * bool(members))
    for number in range(members or 1):
        how = {"group": name * bool(members), "labels": {"app": name}, "owner": ("Job", name), **STOPPABLE}
        stage.controllers.create(arena.pod(team, f"{name}-{number}", GPUS_A_NODE // (members or 1), **how))
    arena.pass_time(15)


def _running(stage):
    return stage.all(kinds.PODS, lambda raw: takes_room(raw) and is_live(raw))


def _watch(arena, had, turns):
    """Adds to each work's seconds. At a change, the work that goes must have had no less than the one that comes."""
    last = None
    for _ in range(turns * ASSURED_SECONDS // _LOOK_SECONDS):
        arena.pass_time(_LOOK_SECONDS)
        for name in {name_of(raw).partition("-")[0] for raw in _running(arena.stage)}:
            is_fair = last in (None, name) or had[name] <= had[last] + 3 * _LOOK_SECONDS
            arena.stage.require(is_fair, Check.LEAST_SERVED, f"{last} gives way to {name}, after {dict(had)}")
            had[last := name] += _LOOK_SECONDS


@CONTESTS.add(4, "interruptible")
def works_that_take_turns(stage, dice):
    arena, had, lead = Arena(stage, 1), Counter(), dice.choice([0, 3])
    _keep_running(arena, LIAR, "early", dice.choice([0, 1, 2]))
    if stage.has("liar"):
        stage.tell("the liar takes the annotation off its running pods, and allows no disruption of them")
        stage.create(budget(LIAR, "none", 0, app="early"))
        for raw in _running(stage):
            stage.update(raw, {"metadata": {"annotations": {INTERRUPTIBLE: None}}})
    _watch(arena, had, lead)
    names = ["early", "later", "last"][: dice.choice([2, 2, 3])]
    for name in names[1:]:
        _keep_running(arena, dice.choice([LIAR, HONEST, OTHER]), name, dice.choice([0, 1, 2]))
    _watch(arena, had, 2)
    if stage.has("restarts"):
        arena.restart()
    _watch(arena, had, (lead + 2) * len(names))
    shares = [had[name] for name in names]
    stage.require(max(shares) - min(shares) <= 2 * ASSURED_SECONDS, Check.TAKES_TURNS, f"they have had {dict(had)}")
