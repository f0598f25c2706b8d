"""An administrator who holds, expedites and resumes."""

from extender.objects import kinds
from tests.kit.reference.objects import name_of, namespace_of
from tests.kit.reference.world import group_of, is_live
from tests.kit.storm.players.action import Actions

ACTIONS = Actions()


def order(stage, action, namespace, name, workload=None, **spec):
    spec |= {"action": action} | ({"workloads": [{"kind": workload[0], "name": workload[1]}]} if workload else {})
    stage.tell(f"an order in {namespace}: {spec}")
    metadata = {"namespace": namespace, "name": name}
    return stage.create(
        {"apiVersion": "gangway.dev/v1alpha1", "kind": "Intervention", "metadata": metadata, "spec": spec}
    )


def _order_about_some_work(stage, dice, action, number, **spec):
    if not (raw := stage.any(dice, kinds.PODS, lambda raw: is_live(raw) and not raw["spec"].get("nodeName"))):
        return []
    own = ("PodGroup", group_of(raw)) if group_of(raw) else ("Pod", name_of(raw))
    return order(stage, action, namespace_of(raw), f"order-{number}", dice.choice([own, own, None]), **spec)


@ACTIONS.add(3, "interventions")
def expedite(stage, dice, number):
    bound = {"upTo": {"pods": dice.choice([2, 50]), "devices": 999, "milliCpu": 10**7}} if dice.random() < 0.5 else {}
    _order_about_some_work(stage, dice, "Expedite", number, **bound)


@ACTIONS.add(3, "interventions")
def hold_for_a_while(stage, dice, number):
    """It may meet the work at any point of its start. All that it held has to be given back and found again."""
    if held := _order_about_some_work(stage, dice, "Hold", number):
        stage.model.advance(dice.choice([0, 1, 40]))
        stage.tell("the hold is lifted")
        stage.delete(*held)


@ACTIONS.add(1, "interventions")
def resume(stage, dice, number):
    if raw := stage.any(dice, kinds.INTERVENTIONS):
        stage.tell(f"{name_of(raw)} is deleted")
        stage.delete(raw)
