"""A tenant who lies, edits and deletes whatever the `edit` role of its namespace allows, in the midst of the storm.

The contests play the same tricks to their end, to see what they earn.
"""

from extender.objects import kinds
from tests.kit.reference.calendar import INTERRUPTIBLE, KUEUES_LIMIT, TIME_LIMIT, consent_of
from tests.kit.reference.objects import annotations_of, labels_of, name_of, namespace_of
from tests.kit.reference.world import group_of, is_live, takes_room
from tests.kit.storm.judges.waiting import is_pending
from tests.kit.storm.players.action import Actions
from tests.kit.storm.players.admins import budget
from tests.kit.storm.players.work import HINT, Work, described, owned_by

ACTIONS = Actions()


def _own(stage, dice, wanted=is_live, kind=kinds.PODS):
    return stage.any(dice, kind, lambda raw: namespace_of(raw) == stage.teams[0] and wanted(raw))


@ACTIONS.add(1, "liar")
def name_false_owner(stage, dice, number):
    if raw := _own(stage, dice):
        stage.tell(
            f"the liar gives {name_of(raw)} a {(kind := dice.choice(['Node', 'DaemonSet', 'Job']))} as its owner"
        )
        stage.update(
            raw, {"metadata": {"ownerReferences": owned_by(kind, "false", raw)["metadata"]["ownerReferences"]}}
        )


@ACTIONS.add(1, "liar")
def change_hint(stage, dice, number):
    if raw := _own(stage, dice):
        stage.tell(f"the liar sets the hint of {name_of(raw)} to {(hint := dice.choice(['1s', '30s', '9000h', None]))}")
        stage.update(raw, {"metadata": {"annotations": {HINT: hint}}})


@ACTIONS.add(1, "liar")
def linger(stage, dice, number):
    if raw := _own(stage, dice, lambda raw: is_live(raw) and takes_room(raw)):
        stage.tell(f"the liar deletes {name_of(raw)} with 30 days' grace")
        stage.api.terminate(namespace_of(raw), name_of(raw), 30 * 86400)


@ACTIONS.add(1, "liar")
def forbid_disruption(stage, dice, number):
    if raw := _own(stage, dice, group_of):
        stage.tell(f"the liar allows no disruption of {group_of(raw)}")
        stage.create(budget(namespace_of(raw), f"keep-{group_of(raw)}", 0, app=group_of(raw)))


@ACTIONS.add(2, "liar")
def swap_member(stage, dice, number):
    """For one of another size."""
    if raw := _own(stage, dice, lambda raw: group_of(raw) and is_live(raw) and "app" in raw["metadata"]["labels"]):
        work = Work(stage, dice, f"{group_of(raw)}-swap{number}", team=namespace_of(raw))
        member = work.pod(work.name, work.needs([1, 2, 4]), {}, group_of(raw), app=group_of(raw))
        member["spec"]["priority"] = raw["spec"]["priority"]
        stage.tell(f"the liar swaps {name_of(raw)} for {described(member)}")
        stage.delete(raw)
        stage.create(*work.claims, member)


@ACTIONS.add(1, "liar")
def withdraw_waiting_work(stage, dice, number):
    """After others may have been evicted for it."""
    if raw := _own(stage, dice, is_pending):
        stage.model.settle()
        stage.tell(f"the liar deletes {name_of(raw)}")
        stage.delete(raw)


def _disown(stage, dice, *keys):
    """Best of all while the pod has room and no Binding yet."""

    def says_so(raw):
        return is_live(raw) and (annotations_of(raw) | labels_of(raw)).keys() & keys

    stage.work(dice.choice([0, 2, 5]))
    asking = {pod.name for pod, _ in stage.model.calls.values()}
    raw = _own(stage, dice, lambda raw: says_so(raw) and name_of(raw) in asking)
    if raw := raw or _own(stage, dice, says_so, dice.choice([kinds.PODS, kinds.PODS, kinds.POD_GROUPS])):
        stage.tell(f"the liar takes {' and '.join(keys)} off {name_of(raw)}")
        stage.update(raw, {"metadata": {"annotations": dict.fromkeys(keys), "labels": dict.fromkeys(keys)}})


@ACTIONS.add(3, "liar", "time limits")
def drop_limit(stage, dice, number):
    _disown(stage, dice, TIME_LIMIT, KUEUES_LIMIT)


@ACTIONS.add(3, "liar", "interruptible")
def drop_consent(stage, dice, number):
    _disown(stage, dice, INTERRUPTIBLE)


@ACTIONS.add(1, "liar", "time limits")
def drop_jobs_deadline(stage, dice, number):
    if raw := _own(stage, dice, lambda raw: "activeDeadlineSeconds" in raw["spec"], kinds.JOBS):
        stage.tell(f"the liar removes the deadline of Job {name_of(raw)}")
        stage.update(raw, {"spec": {"activeDeadlineSeconds": None}})


@ACTIONS.add(1, "liar", "interruptible")
def shield_guest(stage, dice, number):
    if raw := _own(stage, dice, lambda raw: is_live(raw) and consent_of(raw)):
        stage.tell(f"the liar allows no disruption of {name_of(raw)}")
        stage.update(raw, {"metadata": {"labels": {"shield": str(number)}}})
        stage.create(budget(namespace_of(raw), f"shield{number}", 0, shield=str(number)))


@ACTIONS.add(1, "liar", "interruptible")
def unmark_member(stage, dice, number):
    if raw := _own(stage, dice, lambda raw: is_live(raw) and group_of(raw)):
        stage.tell(f"the liar says that {name_of(raw)} is not interruptible")
        stage.update(raw, {"metadata": {"annotations": {INTERRUPTIBLE: "false"}}})
