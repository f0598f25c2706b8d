"""What honest users do: submit work, add to it, and end it."""

from extender.memory.objects import GPU, pod, pod_group
from extender.objects import kinds
from tests.kit.builders.jobs import OUTLASTS_EVICTIONS, job
from tests.kit.builders.segments import SEGMENT_SIZE
from tests.kit.reference.calendar import INTERRUPTIBLE, KUEUES_LIMIT, TIME_LIMIT
from tests.kit.reference.objects import HOSTNAME, annotations_of, labels_of, name_of, namespace_of
from tests.kit.reference.world import gates_of, group_of, is_live, is_member, takes_room
from tests.kit.storm.judges.gangs import MINIMUMS, has_segments
from tests.kit.storm.players.action import Actions
from tests.kit.storm.players.work import Work, described, owned_by

ACTIONS = Actions()


def submit(stage, dice, raws, owner=None):
    """In any order, with the engine at work between them. An `owner` makes again each pod that goes."""
    for raw in dice.sample(raws, len(raws)):
        if owner and raw["kind"] == "Pod":
            stage.controllers.create(raw := owned_by(*owner, raw))
        else:
            stage.create(raw)
        stage.tell(f"new {described(raw)}")
        stage.work(dice.choice([0, 0, 10]))


@ACTIONS.add(7)
def add_gang(stage, dice, number):
    work = Work(stage, dice, f"g{number}")
    raws, kept = work.gang(), dice.random() < 0.7 and stage.has("controllers")
    submit(stage, dice, [*raws, *work.claims], kept and ("Job", work.name))


@ACTIONS.add(7)
def add_lone_pods(stage, dice, number):
    work = Work(stage, dice, f"lone{number}")
    raw, kept = work.lone_pod(), dice.random() < 0.7 and stage.has("controllers")
    names = [f"{work.name}{suffix}" for suffix in dice.choice([[""], [""], "ab", "abc"])]
    raws = [raw | {"metadata": raw["metadata"] | {"name": name}} for name in names]
    submit(stage, dice, [*raws, *work.claims], kept and (dice.choice(["Job", "ReplicaSet"]), work.name))


def _add_job(stage, dice, number, labels=None, **spec):
    work = Work(stage, dice, f"job{number}")
    raws = work.gang() if dice.random() < 0.5 else [work.lone_pod()]
    spec |= {"parallelism": len(raws) - 1} if has_segments(raws[0]) else {}
    owner = job(work.team, work.name, stage.now, **spec)
    owner["metadata"] |= {"labels": labels} if labels else {}
    stage.tell(f"new {described(owner)} {labels or ''}")
    stage.create(owner)
    raws = [owned_by("Job", work.name, raw) if raw["kind"] == "Pod" else raw for raw in raws]
    submit(stage, dice, [*raws, *work.claims], stage.has("controllers") and ("Job", work.name))


@ACTIONS.add(2, "time limits")
def add_limited_job(stage, dice, number):
    seconds = dice.choice([30, 300])
    limit = dice.choice([{"activeDeadlineSeconds": seconds}, {"labels": {KUEUES_LIMIT: str(seconds)}}])
    _add_job(stage, dice, number, **limit)


@ACTIONS.add(2, "interruptible")
def add_job_that_may_not_fail(stage, dice, number):
    _add_job(stage, dice, number, backoffLimit=0, **dice.choice([{}, OUTLASTS_EVICTIONS]))


@ACTIONS.add(3, "deadlines", "early claims")
def add_large_and_short_gangs(stage, dice, number):
    """The first is likely to claim, and the second to be let in."""
    gpus = sum(int(raw["status"]["allocatable"].get(GPU, 0)) for raw in stage.all(kinds.NODES))
    for name, size, each, seconds in (
        (f"large{number}", min(max(gpus // 2, 1), 4), 2, 400),
        (f"short{number}", 1, 1, 10),
    ):
        limit = {"activeDeadlineSeconds": seconds, "terminationGracePeriodSeconds": 0}
        members = (pod(f"{name}-{index}", each, group=name, priority=0, **limit) for index in range(size))
        submit(stage, dice, [pod_group(name, size), *members])
        stage.model.advance(1.5)


@ACTIONS.add(1, "degraded gangs restart", "controllers", "node changes")
def strand_gang(stage, dice, number):
    """Its replacement must share a node that is cordoned. Chance alone hardly ever leads to a restart."""
    name, together = f"g{number}", {"gangway.dev/required-topology": HOSTNAME}
    members = [pod(f"{name}-{index}", group=name, priority=0) for index in range(2)]
    submit(stage, dice, [pod_group(name, 2, annotations=together), *members], ("Job", name))
    stage.model.advance(3)
    lost = stage.any(dice, kinds.PODS, lambda raw: group_of(raw) == name and takes_room(raw))
    if lost and (host := stage.api.get(kinds.NODES, "", lost["spec"]["nodeName"])):
        stage.tell(f"node {name_of(host)} is cordoned, and {name_of(lost)} is Deleted")
        stage.update(host, {"spec": {"unschedulable": True}})
        stage.delete(lost)


@ACTIONS.add(3, "elastic gangs")
def add_member(stage, dice, number):
    """A further member, or one made again under its old name."""
    if raw := stage.any(dice, kinds.PODS, group_of):
        name = dice.choice([name_of(raw), f"{group_of(raw)}-more{number}"])
        metadata = {"name": name, "namespace": namespace_of(raw), "labels": labels_of(raw)}
        spec = {key: value for key, value in raw["spec"].items() if key != "nodeName"}
        submit(stage, dice, [{"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}])


@ACTIONS.add(6)
def end_pod(stage, dice, number):
    if raw := stage.any(dice, kinds.PODS, is_live):
        ending = dice.choice(["Deleted", "Terminating", "Failed", "Succeeded"]) if takes_room(raw) else "Deleted"
        stage.tell(f"{name_of(raw)} is {ending}")
        if ending == "Deleted":
            stage.delete(raw)
        elif ending == "Terminating":
            stage.api.terminate(namespace_of(raw), name_of(raw))
        else:
            stage.update(raw, {"status": {"phase": ending}})


@ACTIONS.add(2)
def end_gang(stage, dice, number):
    if group := stage.any(dice, kinds.POD_GROUPS):
        stage.tell(f"gang {name_of(group)} is deleted")
        stage.controllers.abandon(lambda raw: is_member(raw, group))
        stage.delete(*stage.all(kinds.PODS, lambda raw: is_member(raw, group)), group)


@ACTIONS.add(2)
def finish_deletions(stage, dice, number):
    if leaving := stage.all(kinds.PODS, lambda raw: "deletionTimestamp" in raw["metadata"]):
        stage.tell(f"{', '.join(map(name_of, leaving))} finish terminating")
        stage.delete(*leaving)


@ACTIONS.add(1, "group edits")
def resize_group(stage, dice, number):
    if group := stage.any(dice, kinds.POD_GROUPS):
        stage.tell(f"the minimum of {name_of(group)} becomes {(minimum := dice.randint(1, 4))}")
        stage.update(group, {"spec": {"minMember": minimum}})


@ACTIONS.add(1, "group edits")
def recreate_group(stage, dice, number):
    if group := stage.any(dice, kinds.POD_GROUPS):
        stage.tell(f"PodGroup {name_of(group)} is deleted and made again")
        stage.delete(group)
        stage.work(dice.choice([0, 20]))
        kept = (MINIMUMS, SEGMENT_SIZE, TIME_LIMIT, INTERRUPTIBLE)
        given = {key: text for key, text in annotations_of(group).items() if key in kept or "topology" in key}
        stage.create(
            pod_group(name_of(group), group["spec"]["minMember"], namespace=namespace_of(group), annotations=given)
        )


@ACTIONS.add(1, "constraints")
def lift_other_gate(stage, dice, number):
    if raw := stage.any(dice, kinds.PODS, lambda raw: gates_of(raw) == {"other"}):
        stage.tell(f"{name_of(raw)} loses its gate")
        stage.update(raw, {"spec": {"schedulingGates": None}})


@ACTIONS.add(5)
def pass_time(stage, dice, number):
    stage.model.advance(dice.choice([0.2, 1, 3, 12, 25]))


@ACTIONS.add(2, "interruptible")
def let_a_turn_pass(stage, dice, number):
    stage.model.advance(65)
