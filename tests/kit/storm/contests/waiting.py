"""Contests about waiting: nobody starves, nothing idles for nothing, and a promised time comes true."""

from extender.objects import kinds
from tests.kit.builders.constraints import GATED
from tests.kit.builders.jobs import job
from tests.kit.reference.objects import HOSTNAME, name_of
from tests.kit.storm.contests.arena import GPUS_A_NODE, HONEST, LIAR, OTHER, Arena
from tests.kit.storm.findings import Check
from tests.kit.storm.judges.waiting import is_pending
from tests.kit.storm.players.action import Actions
from tests.kit.storm.players.admins import NODE_CPU
from tests.kit.storm.players.work import HINT

CONTESTS = Actions()
TURN_SECONDS = 600
_MAIN = {"nodeSelector": {"pool": "main"}}
_DAY_SECONDS = 86400


def _submit_large_work(arena, dice, **asks):
    """It needs the whole of the one main node."""
    gate = GATED if dice.random() < 0.4 and arena.stage.has("gates") else {}
    members = dice.choice([0, 1, 2])
    asks = {name: amount // max(members, 1) for name, amount in (asks or {"gpus": GPUS_A_NODE}).items()}
    arena.submit(HONEST, "large", **{"gpus": 0} | asks, members=members, **_MAIN, **gate)


def _outlasts_stream(arena, dice, team, *, limited, by_cpu=False):
    """Two small pods run at a time, and never end together. Two more always wait."""
    small = {"gpus": 0, "cpu": NODE_CPU // 2} if by_cpu else {"gpus": GPUS_A_NODE // 2}

    def add(name, turns=2):
        arena.submit(team, name, **small, runs=turns * TURN_SECONDS, limited=limited, **_MAIN)

    def top_up(turn):
        waiting = arena.stage.all(kinds.PODS, lambda raw: is_pending(raw) and name_of(raw).startswith("small"))
        for number in range(len(waiting), 2):
            add(f"small{turn}-{number}")

    add("first", turns=1)
    add("second")
    _submit_large_work(arena, dice, **({"cpu": NODE_CPU} if by_cpu else {}))
    return arena.waits_out("large", 16, TURN_SECONDS, top_up)


@CONTESTS.add(3)
def stream_of_small_work(stage, dice):
    team, by_cpu = dice.choice([HONEST, OTHER]), dice.random() < 0.6 and stage.has("cpu pods")
    starts = _outlasts_stream(Arena(stage, 1), dice, team, limited=stage.has("deadlines"), by_cpu=by_cpu)
    stage.require(starts, Check.OUTLASTS_STREAM, "large still waits")


@CONTESTS.add(1, "liar")
def stream_behind_stuck_pods(stage, dice):
    arena = Arena(stage, 1)
    arena.add_node("side", 1, pool="side")
    arena.submit(LIAR, "busy", 1, nodeSelector={HOSTNAME: "side"})
    pinned = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["side"]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [pinned]}}}
    for number in range(dice.choice([1, 16])):
        where = dice.choice([{"affinity": affinity}, {"nodeSelector": {"pool": "side"}}])
        arena.submit(LIAR, f"stuck{number}", 1, cpu=f"{number + 1}m", **where)
    arena.pass_time(60)
    stage.require(_outlasts_stream(arena, dice, HONEST, limited=True), Check.NOBODY_STARVES, "large still waits")


def half_drained(arena, dice, limited=True):
    """Half of the node is free and claimed, and the other half will be in six turns."""
    for name, turns in (("first", 1), ("second", 7)):
        arena.submit(OTHER, name, GPUS_A_NODE // 2, runs=turns * TURN_SECONDS, limited=limited, **_MAIN)
    _submit_large_work(arena, dice)
    arena.pass_time(TURN_SECONDS + 10)


def _must_start_once_drained(arena):
    arena.stage.require(arena.waits_out("large", 8, 4 * TURN_SECONDS), Check.NOBODY_STARVES, "large still waits")


@CONTESTS.add(1, "liar")
def endless_pod_of_a_team_that_is_ahead(stage, dice):
    arena = Arena(stage, 1)
    arena.add_node("side", 2, pool="side")
    arena.submit(HONEST, "elsewhere", 2, nodeSelector={"pool": "side"})
    half_drained(arena, dice)
    arena.submit(LIAR, "notebook", 1, owner=("StatefulSet", "notebook"))
    _must_start_once_drained(arena)


@CONTESTS.add(1, "liar")
def long_job_after_short_ones(stage, dice):
    """The running work's end is guessed too, from earlier runs."""
    arena = Arena(stage, 1)
    arena.submit(OTHER, "second", GPUS_A_NODE // 2, runs=7 * TURN_SECONDS)
    for name in ("blink-a", "blink-b"):
        arena.submit(LIAR, name, 1, runs=3)
    arena.pass_time(7 * TURN_SECONDS)
    half_drained(arena, dice, limited=False)
    arena.submit(LIAR, "marathon", 2, members=1)
    _must_start_once_drained(arena)


@CONTESTS.add(2, "liar")
def deadline_that_does_not_bind(stage, dice):
    """A Job's deadline can be removed, and any pod can name a short Job as its owner."""
    arena = Arena(stage, 1)
    half_drained(arena, dice)
    brief = job(LIAR, "brief", stage.now, activeDeadlineSeconds=60)
    stage.tell("the liar makes Job brief, with a deadline of 60 s")
    stage.create(brief)
    arena.submit(LIAR, "brief-0", 1, owner=("Job", "brief"))
    if dice.random() < 0.5:
        stage.tell("the liar removes the deadline")
        stage.update(brief, {"spec": {"activeDeadlineSeconds": None}})
    _must_start_once_drained(arena)


@CONTESTS.add(2, "liar")
def stream_of_false_hints(stage, dice):
    """Each says that it is short, and runs for three turns. They may double the claimant's wait, and add one run."""
    arena = Arena(stage, 1)
    arena.submit(OTHER, "first", 1, runs=3 * TURN_SECONDS, **dice.choice([{}, {"annotations": {HINT: "30m"}}]))
    _submit_large_work(arena, dice)

    def add(turn):
        arena.add_team(team := f"liar{turn}")  # whose hints have never been false
        arena.submit(team, f"quick{turn}", 1, runs=3 * TURN_SECONDS, annotations={HINT: "1m"})

    arena.pass_time(60)
    stage.require(arena.waits_out("large", 11, TURN_SECONDS, add), Check.NOBODY_STARVES, "large still waits")


@CONTESTS.add(3, "autoscaler")
def node_that_came_for_a_gang(stage, dice):
    """The nodes come one by one, and a later pod of another team would fit on the first."""
    arena = Arena(stage, 0, autoscaling={"mode": "pods", "waitSeconds": 600})
    arena.add_node("side", GPUS_A_NODE, pool="side")
    arena.submit(HONEST, "elsewhere", GPUS_A_NODE)
    arena.submit(HONEST, "large", GPUS_A_NODE, members=2, **dice.choice([{}, GATED if stage.has("gates") else {}]))
    arena.pass_time(dice.choice([10, 60]))
    arena.submit(OTHER, "later", 1, members=dice.choice([0, 1]))
    for name in ("m0", "m1"):
        stage.tell(f"node {name} arrives")
        arena.add_node(name, GPUS_A_NODE, pool="main")
        arena.pass_time(30)
    stage.require(arena.has_started("large"), Check.NOBODY_STARVES, "large has lost a node that came for it")


@CONTESTS.add(2, "quotas")
def stream_within_its_own_max(stage, dice):
    """There is room to spare, but the team's small pods never leave its quota empty."""
    arena = Arena(stage, 2)
    arena.quota(HONEST, dice.choice([0, GPUS_A_NODE]), most=GPUS_A_NODE)
    starts = _outlasts_stream(arena, dice, HONEST, limited=stage.has("deadlines"))
    stage.require(starts, Check.NOBODY_STARVES, "large still waits")


@CONTESTS.add(1, "quotas")
def free_room_that_is_kept(stage, dice):
    arena = Arena(stage, 2)
    arena.quota(OTHER, GPUS_A_NODE, keep=GPUS_A_NODE)
    arena.quota(HONEST, 0)
    arena.submit(HONEST, "first", GPUS_A_NODE, runs=3 * TURN_SECONDS, limited=True)
    _submit_large_work(arena, dice)
    arena.pass_time(60)
    stage.require(arena.waits_out("large", 5, TURN_SECONDS), Check.OUTLASTS_STREAM, "large still waits")


@CONTESTS.add(1, "liar")
def gang_behind_its_own_endless_pod(stage, dice):
    """The other team always has work that would fit."""
    nodes, turns = 3, 6
    arena, pool, idle = Arena(stage, nodes), nodes * GPUS_A_NODE, 0
    arena.submit(LIAR, "bare", 1)
    arena.submit(LIAR, "huge", GPUS_A_NODE, members=nodes)
    arena.pass_time(60)
    for number in range(pool - 1):
        arena.submit(OTHER, f"small{number}", 1)
    for _ in range(turns):
        arena.pass_time(_DAY_SECONDS / turns)
        idle += (pool - arena.gpus_held(LIAR, OTHER)) / turns
    stage.require(idle <= pool / 5, Check.NOTHING_IDLES, f"over a day {idle:.1f} of {pool} GPUs idled")
