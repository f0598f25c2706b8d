"""Whether pods that fit together can still get in each other's way when they are placed one at a time.

The scheduler does not look ahead. With a rule between the pods, its node for the first can leave none for the last.
"""

import random
from collections.abc import Iterable

import numpy as np

from extender.cluster.state import Cluster
from extender.objects.shapes import Demand, Shape
from extender.planning.problem import Placed, Problem, pose
from extender.planning.view import View
from extender.planning.work import finish

_MOST_PLACEMENTS, _MOST_WALKS = 2000, 200


def dead_end(demand: Demand, view: View) -> int | None:
    """After how many pods some choice of nodes leaves the rest with none. The pods must all request alike."""
    shapes = [shape for shape, count in demand.items() for _ in range(count)]
    problem, dice = finish(pose(demand, view)), random.Random(0)
    tied = shares_new_volume(demand, view.scenario.cluster)
    if not problem.relations and len(demand) == 1:
        return None
    for _ in range(min(_MOST_WALKS, _MOST_PLACEMENTS // len(shapes))):
        dice.shuffle(shapes)
        placed = _walk(problem, shapes, dice, tied)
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


def _walk(problem: Problem, waiting: list[Shape], dice: random.Random, tied: bool) -> Placed:
    """Each pod goes to any node that takes it. Those that find none try again for as long as others do."""
    placed: Placed = []
    taken = np.zeros(problem.nodes.size, np.int32)
    while waiting:
        refused = []
        for shape in waiting:
            rows = np.flatnonzero(problem.open_to(shape) & (problem.times[shape] > taken))
            rows = rows[rows == placed[0][1]] if tied and placed else rows
            if not len(rows):
                refused.append(shape)
                continue
            placed.append((shape, row := int(rows[dice.randrange(len(rows))])))
            problem.count(shape, row, 1)
            taken[row] += 1
        waiting = refused if len(refused) < len(waiting) else []
    return placed
