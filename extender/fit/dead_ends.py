"""Whether pods that fit together can still get in each other's way when they are placed one at a time.

The scheduler does not look ahead. With pods of several sizes, or a rule between them, its node for the first can leave
none for the last.
"""

import random
from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import NDArray

from extender.cluster.state import Cluster
from extender.ledger.room import Room
from extender.objects.shapes import Demand, Shape
from extender.planning.problem import Placed, Problem, pose
from extender.planning.view import View
from extender.planning.work import finish

_MOST_PLACEMENTS, _MOST_WALKS = 2000, 200


def dead_end(demand: Demand, view: View) -> int | None:
    """After how many pods some choice of nodes leaves the rest with none."""
    shapes = [shape for shape, count in demand.items() for _ in range(count)]
    problem, dice = finish(pose(demand, view)), random.Random(0)
    tied = shares_new_volume(demand, view.scenario.cluster)
    if not problem.relations and len(demand) == 1:
        return None
    for _ in range(min(_MOST_WALKS, _MOST_PLACEMENTS // len(shapes))):
        dice.shuffle(shapes)
        placed = _walk(problem, view.room, shapes, dice, tied)
        if len(placed) < len(shapes):
            return len(placed)
        problem.count_out(placed)
    return None


def shares_new_volume(shapes: Iterable[Shape], cluster: Cluster) -> bool:
    """Whether the first pod's node gets a volume that the others need too, and that may serve no other node."""
    for claim in (claim for shape in shapes for claim in shape.volumes.unbound if claim.shared):
        its_class = cluster.volumes.classes.get(("", claim.wanted.storage_class))
        is_local = its_class is not None and its_class.provisioner == "kubernetes.io/no-provisioner"
        if is_local or claim.wanted.access_modes.isdisjoint(("ReadWriteMany", "ReadOnlyMany")):
            return True
    return False


def _walk(problem: Problem, room: Room, waiting: list[Shape], dice: random.Random, tied: bool) -> Placed:
    """Each pod goes to any node that takes it. Those that find none try again for as long as others do."""
    placed: Placed = []
    # By row: the amount of each resource, and the number of pods of each size.
    taken: defaultdict[Hashable, NDArray[np.int64]] = defaultdict(lambda: np.zeros(problem.nodes.size, np.int64))
    while waiting:
        refused = []
        for shape in waiting:
            has_room = problem.times[shape] > taken[shape.requests]
            for resource, amount in shape.requests:
                has_room &= room.free(resource) - taken[resource] >= amount
            rows = np.flatnonzero(problem.open_to(shape) & has_room)
            rows = rows[rows == placed[0][1]] if tied and placed else rows
            if not len(rows):
                refused.append(shape)
                continue
            placed.append((shape, row := int(rows[dice.randrange(len(rows))])))
            problem.count(shape, row, 1)
            for key, amount in (*shape.requests, (shape.requests, 1)):
                taken[key][row] += amount
        waiting = refused if len(refused) < len(waiting) else []
    return placed
