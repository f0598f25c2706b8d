"""minResources, for gangs whose first member creates the others (Spark, LeaderWorkerSet)."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from extender.cluster.constraints import Constraints
from extender.cluster.holds import Hold, Slot
from extender.cluster.ledger import Ledger
from extender.cluster.quantity import Requests, as_requests, is_device, total
from extender.cluster.selectors import Toleration
from extender.cluster.shapes import Placement, Shape, shape_of

_MOST_PLACEHOLDERS = 1000


def placeholders(min_resources: Requests, members: Iterable[Requests], first: Shape) -> Counter[Shape]:
    """What the members leave of minResources, cut evenly into pieces of about the first member's size."""
    covered = total((requests, 1) for requests in members)
    rest = {name: left for name, amount in min_resources if (left := amount - covered.get(name, 0)) > 0}
    if not rest:
        return Counter()
    size = dict(first.requests)
    # Devices decide the number where there are any; one a piece, if the first member has none to go by.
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
    likeness = replace(first.pod, constraints=constraints, labels={}, facts=())
    return Counter(
        {shape_of(replace(likeness, requests=requests), (), first.topology): times for requests, times in sizes.items()}
    )


def _portion(resource: str, amount: int, count: int, number: int) -> int:
    """Devices are dealt out exactly. The rest is rounded down, so that pieces have few shapes."""
    return amount // count + (is_device(resource) and number < amount % count)


def consume(ledger: Ledger, expected: Hold, requests: Requests, node: str) -> None:
    """A member has come: take what it asks for out of the room kept for it, on its own node first."""
    left = {name: amount for name, amount in requests if name != "pods"}
    for slot in sorted(expected.slots, key=lambda slot: slot.node != node):
        kept = dict(slot.shape.requests)
        taken = {name: min(amount, kept[name]) for name, amount in left.items() if amount and name in kept}
        if not taken and len(kept) > 1:
            continue
        for name, amount in taken.items():
            left[name] -= amount
            kept[name] -= amount
        if len(rest := as_requests(kept)) > 1:
            ledger.book(Slot(expected, Placement(shape_of(replace(slot.shape.pod, requests=rest)), slot.node)))
        ledger.cancel(slot)
        if not any(left.values()):
            return
