"""One pass that places shape after shape on as few nodes as it can. It settles nearly every gang."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from extender.cluster.nodes import Columns, Ints, Mask
from extender.cluster.room import Room
from extender.cluster.shapes import Shape
from extender.planning.eligibility import soft_preference
from extender.planning.problem import Allowed, Placed, Problem
from extender.planning.view import Clearing
from extender.policies.base import ScoreRequest


def place_greedily(problem: Problem, allowed: Allowed) -> Placed:
    """As many members as this pass finds room for; perhaps not all."""
    attempt = _Attempt(problem, allowed)
    view = problem.view
    for shape in problem.order:
        if view.clearing:
            attempt.fill(shape, view.clearing.present)
        attempt.fill(shape, view.room, view.clearing)
    return attempt.placed


class _Attempt:
    def __init__(self, problem: Problem, allowed: Allowed) -> None:
        self.problem = problem
        self.nodes = problem.nodes
        self.placed: Placed = {shape: [] for shape in problem.order}
        self.allowed = {shape: mask.copy() for shape, mask in allowed.items()}
        self.near = dict(problem.near)
        self.taken = Columns(self.nodes)
        self.home = np.zeros(self.nodes.size, np.bool_)

    def fill(self, shape: Shape, room: Room, clearing: Clearing | None = None) -> None:
        placed, wanted = self.placed[shape], self.problem.demand[shape]
        while (left := wanted - len(placed)) > 0:
            now = room.minus(self.taken)
            times = np.minimum(self.problem.times_in(now, shape), left) * self._open(shape)
            if placed:  # a policy's limit on a node is not spent as its resources are
                for row, count in Counter(placed).items():
                    times[row] = min(times[row], self.problem.times[shape][row] - count)
            rows = np.flatnonzero(times)
            if not len(rows):
                return
            batch = self._cheapest(shape, rows, times, clearing) if clearing else self._best(shape, rows, times, now)
            self._take(shape, batch, left)

    def _open(self, shape: Shape) -> Mask:
        mask = self.allowed[shape]
        for term in shape.constraints.affinity:
            # The first of a kind that attracts itself may go anywhere.
            if term in self.near and (self.near[term].any() or term not in shape.selected_by):
                mask = mask & self.near[term]
        return mask

    def _best(self, shape: Shape, rows: Ints, times: Ints, room: Room) -> Iterator[tuple[int, int]]:
        """The best class of rows, best first, each with the number of members for it."""
        policies = self.problem.view.policies
        spread = policies.strategy_of(shape.pod).name == "spread"
        avoided = policies.avoided(shape.pod)
        criteria = [soft_preference(self.nodes, shape.constraints), *(() if avoided is None else (~avoided,))]
        for criterion in criteria if spread else (*criteria, self.home, times):
            values = criterion[rows]
            rows = rows[values == values.max()]
        count = 1 if spread else int(times[rows[0]])
        together = tuple((resource, amount * count) for resource, amount in shape.requests)
        scores = policies.score(ScoreRequest(shape.pod, together, rows, room, self.problem.view.scenario))
        return ((int(row), count) for row in rows[np.argsort(-scores, kind="stable")])

    def _cheapest(self, shape: Shape, rows: Ints, times: Ints, clearing: Clearing) -> Iterator[tuple[int, int]]:
        counts = times[rows]
        each = clearing.cost(clearing.present.minus(self.taken), shape.requests, rows, counts) / counts
        return ((int(rows[at]), int(counts[at])) for at in np.lexsort((-counts, each)))

    def _take(self, shape: Shape, batch: Iterator[tuple[int, int]], left: int) -> None:
        """Stop short of the last few members, so that they get the node that suits their number best."""
        placed, allowed, repels = self.placed[shape], self.allowed[shape], self.problem.repels.get(shape, ())
        attracting = [term for term in shape.selected_by if term in self.near]
        first_of_kind = any(not self.near[term].any() for term in attracting)
        for row, count in batch:
            if count > left:
                return
            if not allowed[row]:
                continue
            placed.extend([row] * count)
            left -= count
            self.taken.add(row, shape.requests, count)
            self.home[row] = True
            for other, key in repels:
                self.allowed[other] &= ~self._domain(key, row)
            for term in attracting:
                self.near[term] = self.near[term] | self._domain(term.topology_key, row)
            if first_of_kind:
                return

    def _domain(self, key: str, row: int) -> Mask:
        ids = self.nodes.domains(key).ids
        mask: Mask = (ids == ids[row]) if ids[row] >= 0 else np.zeros(len(ids), np.bool_)
        return mask
