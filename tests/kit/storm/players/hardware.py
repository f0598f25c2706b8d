"""Nodes that fail pods, gangs that ask for spares or restart, and a tenant who fakes a fault."""

from extender.objects import kinds
from tests.kit.builders import troubles
from tests.kit.reference.objects import name_of, namespace_of
from tests.kit.reference.world import group_of, is_live, takes_room
from tests.kit.storm.players.action import Actions
from tests.kit.storm.players.work import Work, owned_by

ACTIONS = Actions()

_REPORTS = (troubles.REJECTED, troubles.REJECTED, troubles.crashed(), troubles.waiting("ImagePullBackOff"), None)


@ACTIONS.add(2, "bad hardware")
def break_kubelet(stage, dice, number):
    if raw := stage.any(dice, kinds.NODES):
        stage.kubelet.reports[name_of(raw)] = report = dice.choice(_REPORTS)
        stage.tell(f"new pods on {name_of(raw)} get the status {report or 'Running'}")


@ACTIONS.add(1, "bad hardware")
def detect_problem(stage, dice, number):
    if raw := stage.any(dice, kinds.NODES):
        stage.tell(f"KernelDeadlock is {(status := dice.choice(['True', 'True', 'False']))} on {name_of(raw)}")
        others = [each for each in raw["status"].get("conditions") or () if each["type"] != "KernelDeadlock"]
        stage.update(raw, {"status": {"conditions": [*others, {"type": "KernelDeadlock", "status": status}]}})


@ACTIONS.add(3, "bad hardware")
def ask_for_spares(stage, dice, number):
    if raw := stage.any(dice, kinds.POD_GROUPS):
        stage.tell(f"{name_of(raw)} asks for {(count := dice.choice(['1', '1', '2', '999', 'some', None]))} spares")
        stage.update(raw, {"metadata": {"annotations": {"gangway.dev/spares": count}}})


@ACTIONS.add(2, "bad hardware")
def restart_gang(stage, dice, number):
    """As JobSet does: one member fails, all are deleted, and a moment later all are made again, or none is."""
    if not (failed := stage.any(dice, kinds.PODS, lambda raw: group_of(raw) and is_live(raw) and takes_room(raw))):
        return
    stage.tell(f"{name_of(failed)} fails, and the controller deletes all of {(group := group_of(failed))}")
    members = stage.all(kinds.PODS, lambda raw: group_of(raw) == group and is_live(raw))
    for raw in members:
        stage.update(
            raw, {"metadata": {"ownerReferences": owned_by("Trainer", group, raw)["metadata"]["ownerReferences"]}}
        )
    stage.update(failed, {"status": troubles.crashed()})
    stage.work(dice.choice([1, 50]))
    stage.controllers.abandon(lambda raw: group_of(raw) == group)
    stage.delete(*members)
    stage.work(dice.choice([1, 50]))
    if dice.random() < 0.8:
        stage.tell(f"it makes the pods of {group} again")
        stage.create(*(_made_again(raw, number) for raw in members))


def _made_again(raw, number):
    metadata = {key: raw["metadata"].get(key) for key in ("namespace", "labels")} | {"name": f"{name_of(raw)}r{number}"}
    spec = {key: value for key, value in raw["spec"].items() if key != "nodeName"}
    return owned_by("Trainer", group_of(raw), {"kind": "Pod", "apiVersion": "v1", "metadata": metadata, "spec": spec})


@ACTIONS.add(2, "bad hardware", "liar")
def fake_fault(stage, dice, number):
    if host := stage.any(dice, kinds.NODES):
        raw = Work(stage, dice, f"fake{number}", team=stage.teams[0]).pod(f"fake{number}", {"gpus": 0}, {})
        stage.tell(f"the liar has {namespace_of(raw)}/fake{number} rejected on {name_of(host)}, which it names itself")
        spec = {key: value for key, value in raw["spec"].items() if key != "schedulingGates"}
        (made,) = stage.create(raw | {"spec": spec | {"nodeName": name_of(host)}})
        stage.update(made, {"status": troubles.rejected_for("OutOfcpu")})
