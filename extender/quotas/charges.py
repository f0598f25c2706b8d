"""What a pod counts for against a quota: its requests, those on a device model, and those that are protected."""

from functools import lru_cache

import numpy as np

from extender.ledger.device_models import model_of
from extender.ledger.nodes import Mask, Node, NodeTable
from extender.ledger.room import Room
from extender.objects import annotations
from extender.objects.pods import Pod
from extender.objects.quantity import DEVICE_CLASS_PREFIX, DRA_PREFIX, Bill, as_requests, total
from extender.quotas.limits import PROTECTED
from extender.quotas.tree import MODEL_MARK
from extender.quotas.use import Charge

_TRUE_IN_GO = frozenset(("1", "t", "T", "true", "True", "TRUE"))


@lru_cache(maxsize=4096)
def charge_of(
    requests: Bill, models: tuple[str, ...], synonyms: tuple[tuple[str, str], ...], *, protected: bool
) -> Charge:
    """On a node of these `models`. Of two `synonyms`, such as a class and its extended resource, each counts both."""
    amounts = total([([(name.replace(DEVICE_CLASS_PREFIX, DRA_PREFIX), amount) for name, amount in requests], 1)])
    for names in synonyms:
        amounts |= dict.fromkeys(names, sum(amounts.get(name, 0) for name in names))
    amounts |= {model: amounts.get(resource_of(model), 0) for model in models}
    return as_requests(amounts | {PROTECTED + name: amount for name, amount in amounts.items() if protected})


def is_protected(pod: Pod) -> bool:
    """By another scheduler's mark against preemption, read as that scheduler reads it."""
    said = pod.annotations.get(annotations.VOLCANO_PREEMPTABLE, pod.labels.get(annotations.VOLCANO_PREEMPTABLE))
    if said is not None and said not in _TRUE_IN_GO:
        return True
    return any(pod.marked((key,)) == value for key, value in annotations.NOT_PREEMPTIBLE)


def resource_of(name: str) -> str:
    """The resource of the ledger that one of a charge's names is a part of."""
    return name.removeprefix(PROTECTED).partition(MODEL_MARK)[0]


def is_of_model(nodes: NodeTable, node: Node, name: str) -> bool:
    """`RESOURCE@MODEL` goes by what vendors and clouds call it, and `RESOURCE@LABEL=VALUE` by any label."""
    resource, _, model = name.partition(MODEL_MARK)
    label, by_label, value = model.partition("=")
    return node.labels.get(label) == value if by_label else model_of(nodes, node, resource) == model


def nodes_of(nodes: NodeTable, name: str) -> Mask:
    """Where a pod's request counts under this name."""
    name = name.removeprefix(PROTECTED)
    if MODEL_MARK not in name:
        return nodes.live
    return nodes.where(("model", name), lambda node: is_of_model(nodes, node, name))


def models_bound_to(pod: Pod, models: tuple[str, ...], room: Room) -> tuple[str, ...]:
    """Those that the pod will use on whichever node it goes to."""
    nodes, constraints = room.nodes, pod.constraints

    def find() -> tuple[str, ...]:
        selected = nodes.selecting(constraints.selector)
        if constraints.node_affinity is not None:
            selected = selected & nodes.selecting_any(constraints.node_affinity)
        suited = ((model, selected & (room.capacity(resource_of(model)) > 0)) for model in models)
        return tuple(model for model, mask in suited if mask.any() and np.all(nodes_of(nodes, model)[mask]))

    return nodes.derived(("models bound to", models, constraints.selector, constraints.node_affinity), find)
