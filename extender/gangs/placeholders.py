"""minResources, for gangs whose first member creates the others (Spark, LeaderWorkerSet).

What the members leave of it is a sum that must be free. The room is kept by placeholders: if possible in the likely
size and on the likely nodes of the members to come, and else wherever it is.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from extender.cluster.scenario import Scenario
from extender.ledger.holds import Hold, Slot
from extender.ledger.ledger import Ledger
from extender.ledger.nodes import Ints
from extender.objects.constraints import Constraints
from extender.objects.pods import Pod
from extender.objects.quantity import Bill, Requests, as_requests, is_device, total
from extender.objects.selectors import CORDON, NODE_NAME, Requirement, Toleration
from extender.objects.shapes import Placement, Shape, shape_of
from extender.rules.registry import node_refusals, passing

_MOST_PLACEHOLDERS = 1000


def remainder(min_resources: Requests, members: Iterable[Bill]) -> dict[str, int]:
    covered = total([(requests, 1) for requests in members])
    return {name: left for name, amount in min_resources if (left := amount - math.ceil(covered.get(name, 0))) > 0}


def guessed(rest: Mapping[str, int], first: Shape) -> Counter[Shape]:
    """The rest, cut evenly into placeholders of about the first member's size."""
    if not rest:
        return Counter()
    size = dict(first.requests)
    # Devices decide the number where there are any; one each, if the first member has none to go by.
    deciding = [name for name in rest if is_device(name)] or [name for name in rest if name in size]
    count = min(max((math.ceil(rest[name] / size.get(name, 1)) for name in deciding), default=1), _MOST_PLACEHOLDERS)

    own = first.constraints
    constraints = Constraints(own.selector, own.node_affinity, own.tolerations)
    if strange := [name for name in rest if is_device(name) and name not in size]:
        # The members to come run on other nodes than the first, and will tolerate their devices' taints.
        constraints = Constraints(tolerations=(*own.tolerations, *(Toleration(name) for name in strange)))
    sizes = Counter(
        as_requests({"pods": 1, **{name: _portion(name, amount, count, number) for name, amount in rest.items()}})
        for number in range(count)
    )
    likeness = replace(first.pod, constraints=constraints, labels={}, role="", pvcs=(), facts=())
    of_the_whole = tuple(each for each in first.topology if not each.name)
    return Counter(
        {
            shape_of(replace(likeness, requests=requests), topology=of_the_whole): times
            for requests, times in sizes.items()
        }
    )


def free_anywhere(scenario: Scenario, resource: str) -> Ints:
    """By row. Which taints the members to come will tolerate is not known, so only a cordon rules a node out."""
    cordoned = scenario.nodes.untolerated(()).get(CORDON)
    usable = scenario.nodes.live if cordoned is None else scenario.nodes.live & ~cordoned
    return np.maximum(scenario.room.free(resource), 0) * usable


def dealt(rest: Mapping[str, int], first: Shape, scenarios: Sequence[Scenario]) -> tuple[list[Placement], bool]:
    """One placeholder on each of a few nodes, and whether they make up the rest.

    Each scenario has all the room of the one before, and is drawn on only for what that one lacks.
    """
    nodes = scenarios[0].nodes
    likely = passing(nodes, node_refusals(first, scenarios[0].cluster))
    portions: defaultdict[int, dict[str, int]] = defaultdict(dict)
    whole = True
    for resource in sorted(rest, key=lambda name: not is_device(name)):
        kept, begun = np.zeros(nodes.size, np.int64), np.isin(np.arange(nodes.size), list(portions))
        for scenario in scenarios:
            free = np.maximum(free_anywhere(scenario, resource) - kept, 0)
            order = np.lexsort((-free, ~likely, ~begun))
            before = np.cumsum(free[order], dtype=float) - free[order]
            kept[order] += np.clip(rest[resource] - kept.sum() - before, 0, free[order]).astype(np.int64)
        whole &= bool(kept.sum() >= rest[resource])
        for row in np.flatnonzero(kept).tolist():
            portions[row][resource] = int(kept[row])
    return [_pinned(first.pod, as_requests(amounts), nodes.names[row]) for row, amounts in portions.items()], whole


def _pinned(likeness: Pod, requests: Requests, node: str) -> Placement:
    constraints = Constraints(selector=(Requirement(NODE_NAME, "In", (node,)),), tolerations=(Toleration(),))
    return Placement(
        shape_of(replace(likeness, requests=requests, constraints=constraints, labels={}, pvcs=(), facts=())), node
    )


def _portion(resource: str, amount: int, count: int, number: int) -> int:
    """Devices are dealt out exactly. The rest is rounded down, so that placeholders have few shapes."""
    return amount // count + (is_device(resource) and number < amount % count)


def consume(ledger: Ledger, expected: Hold, requests: Requests, node: str) -> None:
    """A member has come: take what it asks for out of the room kept for it, on its own node first."""
    left = {name: amount for name, amount in requests if name != "pods"}
    for slot in sorted(expected.slots, key=lambda slot: slot.node != node):
        kept = dict(slot.shape.requests)
        taken = {name: min(amount, kept[name]) for name, amount in left.items() if amount and name in kept}
        if not taken and kept.keys() - {"pods"}:
            continue
        for name, amount in taken.items():
            left[name] -= amount
            kept[name] -= amount
        if dict(rest := as_requests(kept)).keys() - {"pods"}:
            ledger.book(Slot(expected, Placement(shape_of(replace(slot.shape.pod, requests=rest)), slot.node)))
        ledger.cancel(slot)
        if not any(left.values()):
            return
