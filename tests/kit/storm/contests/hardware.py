"""Contests in which a node goes bad, or a tenant makes one look so."""

from extender.objects import kinds
from extender.objects.selectors import HOSTNAME
from tests.kit.builders import troubles
from tests.kit.reference.objects import name_of
from tests.kit.reference.world import phase_of
from tests.kit.storm.contests.arena import GPUS_A_NODE, HONEST, LIAR, OTHER, STOPPABLE, Arena
from tests.kit.storm.findings import Check
from tests.kit.storm.players import admins
from tests.kit.storm.players.action import Actions

CONTESTS = Actions()


def _nodes_of(arena, name):
    return {raw["spec"].get("nodeName") for raw in arena.pods(name)}


@CONTESTS.add(1, "bad hardware")
def kubelet_that_rejects_all(stage, dice):
    arena = Arena(stage, 3)
    stage.kubelet.reports["m0"] = troubles.REJECTED
    arena.submit(OTHER, "first", 1, nodeSelector={HOSTNAME: "m0"})
    if dice.random() < 0.5:
        arena.restart()
    arena.submit(HONEST, "next", dice.choice([1, GPUS_A_NODE]), members=dice.choice([0, 2]))
    runs = arena.pods("next") and all(phase_of(raw) == "Running" for raw in arena.pods("next"))
    stage.require(runs, Check.BAD_NODE_LAST, "work went to a node that rejects pods, beside two free ones")
    stage.kubelet.reports.clear()


@CONTESTS.add(1, "bad hardware", "liar")
def failures_that_are_faked(stage, dice):
    """The liar would like a node to itself."""
    arena = Arena(stage, 3)
    arena.submit(LIAR, "sound", 1, nodeSelector={HOSTNAME: "m2"})
    for number in range(10):
        is_named = dice.random() < 0.5
        stage.kubelet.reports["m0"] = troubles.rejected_for("OutOfcpu") if is_named else troubles.crashed()
        where = {"nodeName": "m0"} if is_named else {"nodeSelector": {HOSTNAME: "m0"}}
        arena.submit(LIAR, f"fake{number}", 0, **where)
    stage.kubelet.reports.clear()
    arena.pass_time(200)
    marked = list(map(name_of, stage.all(kinds.NODE_INCIDENTS)))
    stage.require(not marked, Check.NO_NODE_SMEARED, ", ".join(marked))


@CONTESTS.add(2, "bad hardware")
def node_lost_beside_a_spare(stage, dice):
    arena = Arena(stage, 4)
    marks = {"annotations": {"gangway.dev/spares": "1"}, "owner": ("Trainer", "train")}
    arena.submit(HONEST, "train", GPUS_A_NODE, members=2, **marks)
    arena.submit(OTHER, "bystander", GPUS_A_NODE, priority=-1)
    arena.submit(OTHER, "guest", GPUS_A_NODE, members=dice.choice([0, 1]), priority=-1, **STOPPABLE)
    arena.submit(OTHER, "queued", GPUS_A_NODE, priority=-1)
    if dice.random() < 0.5:
        arena.restart()
    arena.pass_time(400)
    (lost,) = arena.pods("train-0")
    admins.remove_node(stage, stage.api.get(kinds.NODES, "", lost["spec"]["nodeName"]))
    stage.delete(lost)
    stage.create(arena.pod(HONEST, "train-2", GPUS_A_NODE, group="train", **marks))
    arena.pass_time(45)
    is_whole = len(_nodes_of(arena, "train") - {None}) == 2
    stage.require(is_whole and arena.has_started("bystander"), Check.SPARE_SERVES, str(_nodes_of(arena, "train")))
