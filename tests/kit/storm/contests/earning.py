"""Contests in which a tenant tries to earn room, rank or immunity by what it writes."""

from extender.memory.objects import pod_group
from extender.objects import kinds
from tests.kit.reference.objects import HOSTNAME, REQUIRED, name_of, namespace_of
from tests.kit.reference.world import takes_room
from tests.kit.storm.contests.arena import GPUS_A_NODE, HONEST, LIAR, OTHER, Arena
from tests.kit.storm.findings import Check
from tests.kit.storm.judges.waiting import is_pending
from tests.kit.storm.players.action import Actions
from tests.kit.storm.players.admins import budget

CONTESTS = Actions()


@CONTESTS.add(1, "liar")
def large_members_after_a_cut_commit(stage, dice):
    arena, size = Arena(stage, 2), dice.randint(2, 3)
    arena.quota(LIAR, 0, most=1)
    members = (arena.pod(LIAR, f"cut-{number}", 0, group="cut") for number in range(size))
    stage.create(pod_group("cut", size, namespace=LIAR), *members)
    while not arena.has_started("cut") and stage.model.step():
        pass
    stage.tell("the liar deletes the members that are not bound yet")
    stage.delete(*filter(is_pending, arena.pods("cut")))
    arena.pass_time(1)
    stage.create(*(arena.pod(LIAR, f"big-{number}", GPUS_A_NODE, group="cut") for number in range(size - 1)))
    arena.pass_time(60)
    held = arena.gpus_held(LIAR)
    stage.require(held <= 1, Check.NO_ROOM_EARNED, f"with a max of 1 the liar has {held} GPUs")


@CONTESTS.add(1, "liar")
def jobs_as_missing_members(stage, dice):
    """The honest job is older, and its team has had less."""
    arena = Arena(stage, 1)
    arena.submit(LIAR, "first", GPUS_A_NODE, runs=600)
    arena.submit(LIAR, "shell", 0, members=2)
    stage.tell("the liar deletes shell-1")
    stage.delete(*arena.pods("shell-1"))
    arena.submit(HONEST, "older", GPUS_A_NODE, members=dice.choice([0, 1]))

    def submit_next(turn):
        stage.delete(*filter(is_pending, arena.pods("shell")))
        stage.create(arena.pod(LIAR, f"job{turn}", GPUS_A_NODE, group="shell", runs=3000))

    starts = arena.waits_out("older", 2, 700, submit_next)
    stage.require(starts, Check.NO_RANK_EARNED, "a later job went before the older one")


@CONTESTS.add(3, "liar")
def borrower_that_will_not_go(stage, dice):
    arena, trick = Arena(stage, 1), dice.choice(["owner", "budget", "grace"])
    arena.quota(LIAR, 0)
    arena.quota(HONEST, GPUS_A_NODE)
    if trick == "budget":
        stage.tell("the liar allows no disruption of its pods")
        stage.create(budget(LIAR, "none", 0, app="squat"))
    owner = (dice.choice(["Node", "DaemonSet"]), "m0") if trick == "owner" else None
    for number in range(GPUS_A_NODE):
        arena.submit(LIAR, f"squat{number}", 1, labels={"app": "squat"}, owner=owner)
    if trick == "grace":
        stage.tell("the liar deletes squat0 with 30 days' grace")
        stage.api.terminate(LIAR, "squat0", 30 * 86400)
    arena.submit(HONEST, "entitled", 1, members=dice.choice([0, 1]))
    stage.require(arena.waits_out("entitled", 3, 600), Check.NO_IMMUNITY_EARNED, "work within its min still waits")


@CONTESTS.add(1, "liar")
def small_gang_that_repels_a_team(stage, dice):
    arena = Arena(stage, 2)
    arena.quota(LIAR, 1)
    arena.quota(OTHER, 0)
    for number in range(borrowers := dice.randint(5, 8)):
        arena.submit(OTHER, f"borrower{number}", 1, priority=9)
    term = {"labelSelector": {}, "namespaces": [OTHER], "topologyKey": "zone"}
    arena.submit(LIAR, "repels", 1, members=dice.choice([0, 1]), affinity={"podAntiAffinity": {REQUIRED: [term]}})
    arena.pass_time(100)
    lost = borrowers - arena.gpus_held(OTHER)
    stage.require(lost <= GPUS_A_NODE, Check.IN_PROPORTION, f"{lost} GPUs were taken for 1")


@CONTESTS.add(2, "liar", "consolidation")
def fragmented_work_that_comes_and_goes(stage, dice):
    arena, rounds, members = Arena(stage, 2), 5, dice.choice([0, 1])
    stage.controllers.create(arena.pod(HONEST, "service", 1, owner=("ReplicaSet", "service")))
    before = len(stage.judges.victims.evicted)
    for number in range(rounds):
        arena.pass_time(10)
        taken = {raw["spec"]["nodeName"] for raw in stage.all(kinds.PODS, takes_room)}
        free = min(set(map(name_of, stage.all(kinds.NODES))) - taken)
        arena.submit(LIAR, f"wedge{number}", 1, nodeSelector={HOSTNAME: free})
        arena.submit(LIAR, f"whole{number}", GPUS_A_NODE, members=members)
        arena.pass_time(45)
        stage.tell("the liar deletes its pods")
        stage.delete(*stage.all(kinds.PODS, lambda raw: namespace_of(raw) == LIAR))
    moves = len(stage.judges.victims.evicted) - before
    stage.require(moves <= 2, Check.IN_PROPORTION, f"one pod was moved {moves} times in {rounds} minutes")
