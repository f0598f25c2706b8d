"""One pass that places shape after shape on as few nodes as it can. It settles nearly every gang."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

from extender.cluster.suspicion import SUSPECT
from extender.ledger.nodes import Columns, Ints, Mask, NodeTable
from extender.ledger.room import Room
from extender.objects.pods import Pod
from extender.objects.shapes import Shape
from extender.planning.problem import Allowed, Placed, Problem
from extender.planning.view import Clearing
from extender.planning.work import Work
from extender.policies.base import ScoreRequest
from extender.policies.policy_set import PolicySet
from extender.rules.registry import passing

_ABOVE_ANY_WISH = 1 << 20

_Batch = tuple[Ints, Ints]
"""Rows, best first, and the number of members for each."""


def place_greedily(problem: Problem, allowed: Allowed) -> Work[Placed]:
    """As many members as this pass finds room for; perhaps not all."""
    attempt = Attempt(problem)
    yield from attempt.place({shape: allowed[shape] for shape in problem.order})
    return attempt.end()


def _cheapest(clearing: Clearing, clear: Mask, shape: Shape, rows: Ints, counts: Ints, taken: Columns) -> Work[_Batch]:
    """On a row that is not `clear`, some pod has to leave for another cause than room."""
    costs = yield from clearing.cost(clearing.present.room.minus(taken), shape.requests, rows, counts)
    order = np.lexsort((-counts, (costs + ~clear[rows]) / counts))
    return rows[order], counts[order]


class Attempt:
    """A plan in the making. The problem counts its members in until `end`."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.nodes = problem, problem.nodes
        self.placed: Placed = []
        self.left = dict(problem.demand)
        self.taken = Columns(self.nodes)
        self.home = np.zeros(self.nodes.size, np.bool_)
        self._rows_of: defaultdict[Shape, list[int]] = defaultdict(list)

    def place(self, allowed: Allowed) -> Work[None]:
        """As many as it can of these shapes, in their order."""
        problem, view, shapes = self.problem, self.problem.view, list(allowed)
        while shapes:
            before = len(self.placed)
            for shape in shapes:
                if clearing := view.clearing:
                    clear = passing(problem.nodes, view.of(clearing.present).refusals(shape, problem.demand))
                    yield from self._fill(shape, allowed[shape] & clear, clearing.present.room)
                    if (allowed[shape] & ~clear).any():  # where only a neighbour is in the way, no bystander has to go
                        yield from self._fill(shape, allowed[shape], clearing.present.room)
                    yield from self._fill(shape, allowed[shape], view.room, partial(_cheapest, clearing, clear))
                else:
                    yield from self._fill(shape, allowed[shape], view.room)
            # A later shape may have opened nodes to an earlier one.
            shapes = [it for it in shapes if self.left[it] and it in problem.ordered and len(self.placed) > before]

    def room_for(self, shape: Shape, room: Room) -> Ints:
        """How many more each row can take. `room` is what the members so far have left."""
        times = self.problem.times_in(room, shape)
        if own := self._rows_of[self.problem.twin[shape]]:  # a limit on a node is not spent as its resources are
            np.minimum(times, self.problem.times[shape] - np.bincount(own, minlength=len(times)), out=times)
        return times

    def take_back(self, kept: int) -> None:
        """All but the first so many members."""
        self.problem.count_out(self.placed[kept:])
        for shape, row in self.placed[kept:]:
            self._rows_of[self.problem.twin[shape]].pop()
            self.left[shape] += 1
            self.taken.add(row, shape.requests, -1)
            self.home[row] = self.taken["pods"][row] > 0
        del self.placed[kept:]

    def end(self) -> Placed:
        self.problem.count_out(self.placed)
        return self.placed

    def _fill(
        self,
        shape: Shape,
        allowed: Mask,
        room: Room,
        rank: Callable[[Shape, Ints, Ints, Columns], Work[_Batch]] | None = None,
    ) -> Work[None]:
        problem = self.problem
        while self.left[shape]:
            now = room.minus(self.taken)
            times = np.minimum(self.room_for(shape, now), self.left[shape]) * (allowed & problem.open_to(shape))
            rows = np.flatnonzero(times > 0)
            yield 4 * problem.pass_cost + len(rows) // 8 + len(self.placed) // 16
            if not len(rows):
                return
            batch = (
                (yield from rank(shape, rows, times[rows], self.taken)) if rank else self._best(shape, rows, times, now)
            )
            yield from (self._take_singly if problem.relations_of[shape] else self._take)(shape, *batch)

    def _best(self, shape: Shape, rows: Ints, times: Ints, room: Room) -> _Batch:
        """The best class of rows."""
        view = self.problem.view
        spread = view.policies.strategy_of(shape.pod).name == "spread"
        criteria = _preferences(self.nodes, view.policies, shape.pod)
        if (wariness := view.policies.wariness(shape.pod)) is not None:
            criteria.append(-wariness)
        if choices := room.choices(shape.requests):  # a node gets no more members than it has the same choice for
            criteria, times = [*criteria, -choices[0]], np.minimum(times, np.maximum(choices[1], 1))
        for criterion in criteria if spread else (*criteria, self.home, times):
            values = criterion[rows]
            rows = rows[values == values.max()]
        count = 1 if spread else int(times[rows[0]])
        if len(rows) > 1:
            together = tuple((resource, amount * count) for resource, amount in shape.requests)
            scores = view.policies.score(ScoreRequest(shape.pod, together, rows, room, view.scenario))
            rows = rows[np.argsort(-scores, kind="stable")]
        return rows, np.full(len(rows), count)

    def _take(self, shape: Shape, rows: Ints, counts: Ints) -> Work[None]:
        """Stop short of the last few members, so that they get the node that suits their number best."""
        for row, count in zip(rows[: self.left[shape]].tolist(), counts.tolist(), strict=False):
            if count > self.left[shape]:
                return
            self.put(shape, row, count)
            yield 3

    def _take_singly(self, shape: Shape, rows: Ints, counts: Ints) -> Work[None]:
        """For members that bear on each other: each goes to the best row that those before it leave open."""
        problem, spare = self.problem, counts.copy()
        while self.left[shape] and (usable := (spare > 0) & problem.open_to(shape)[rows]).any():
            at = int(usable.argmax())
            if spare[at] == counts[at] > self.left[shape]:
                return
            spare[at] -= 1
            self.put(shape, int(rows[at]), 1)
            problem.count(shape, int(rows[at]), 1)
            yield problem.pass_cost * (1 + len(shape.constraints.terms) + len(shape.volumes.unbound))

    def put(self, shape: Shape, row: int, count: int) -> None:
        self.placed += [(shape, row)] * count
        self._rows_of[self.problem.twin[shape]] += [row] * count
        self.left[shape] -= count
        self.taken.add(row, shape.requests, count)
        self.home[row] = True


def most_preferred(nodes: NodeTable, policies: PolicySet, pod: Pod, among: Mask) -> Mask:
    for values in _preferences(nodes, policies, pod) if among.any() else ():
        among = among & (values == values[among].max())
    return among


def liking(nodes: NodeTable, pod: Pod, wariness: Ints | None) -> Ints:
    """By its preferred node affinity and the soft taints that it does not tolerate. Higher is better.

    Its own nodes and suspect ones come before and after all that. A suspicion that has faded is no part of it.
    """
    constraints, preference = pod.constraints, np.zeros(nodes.size, np.int64)
    if wariness is not None:
        preference -= _ABOVE_ANY_WISH * wariness * ((wariness < 0) | (wariness >= SUSPECT))
    for weight, selector in constraints.preferred_nodes:
        preference += weight * nodes.selecting(selector)
    for tainted in nodes.untolerated(constraints.tolerations, soft=True).values():
        preference -= 100 * tainted
    return preference


def _preferences(nodes: NodeTable, policies: PolicySet, pod: Pod) -> list[Ints | Mask]:
    """Each is higher where the pod would rather be. One that is given a single node has them weighed by us."""
    avoided, liked = policies.avoided(pod), liking(nodes, pod, policies.wariness(pod))
    return [liked] if avoided is None else [liked, ~avoided]
