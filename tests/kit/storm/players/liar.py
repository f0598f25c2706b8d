"""A tenant who lies, edits and deletes whatever the `edit` role of its namespace allows, in the midst of the storm.

The contests play the same tricks to their end, to see what they earn.
"""

from extender.objects import kinds
from tests.kit.reference.objects import name_of, namespace_of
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
