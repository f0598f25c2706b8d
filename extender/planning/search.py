"""An exhaustive search with a budget, for the mixed gangs that defeat the greedy pass.

It works on plain lists: the arrays are small here, and numpy's cost for each call would dominate.
"""

from collections import Counter
from collections.abc import Hashable, Iterator

import numpy as np

from extender.cluster.selectors import PodTerm
from extender.planning.problem import Allowed, Placed, Problem
from extender.planning.view import Steps

_Position = tuple[int, int, int]
"""The shape's place in the order, the first node that it may still use, and how many of it are left."""


def search(problem: Problem, allowed: Allowed, steps: Steps) -> Placed | None:
    """None if there is no placement, or if `steps` ran out."""
    rows = np.flatnonzero(problem.usable(problem.order, allowed)).tolist()
    if not steps.spend(len(rows) * (len(problem.order) + 1)):
        return None
    return _Search(problem, allowed, rows, steps).run()


class _Search:
    """Nodes are numbered by their place in `rows`, and shapes by theirs in the problem's order."""

    def __init__(self, problem: Problem, allowed: Allowed, rows: list[int], steps: Steps) -> None:
        self.problem, self.rows, self.steps = problem, rows, steps
        self.shapes = shapes = problem.order
        resources = list(problem.needs(shapes))
        self.requests = [[dict(shape.requests).get(name, 0) for name in resources] for shape in shapes]
        self.counts = [problem.demand[shape] for shape in shapes]
        self.free: list[tuple[int, ...]] = list(
            zip(*(problem.view.room.free(name)[rows].tolist() for name in resources), strict=True)
        )
        self.limits = [(problem.times[shape] * allowed[shape])[rows].tolist() for shape in shapes]
        self.repels = [[(shapes.index(other), key) for other, key in problem.repels.get(s, ())] for s in shapes]
        self.near = {term: mask[rows].tolist() for term, mask in problem.near.items()}
        keys = {key for pairs in self.repels for _, key in pairs} | {term.topology_key for term in self.near}
        self.domains = {key: problem.nodes.domains(key).ids[rows].tolist() for key in keys}
        self.kinds = self._kinds_of_node()
        self.occupied: Counter[tuple[int, str, int]] = Counter()  # by shape, key and domain
        self.guests: list[tuple[int, ...]] = [()] * len(rows)  # shapes on each node, if shapes are related
        self.taken: list[tuple[int, int, int]] = []
        self.room_from: list[list[int]] = [[] for _ in shapes]
        self.dead_ends: set[Hashable] = set()

    def run(self) -> Placed | None:
        # A stack of generators, as a gang can be deeper than Python's recursion limit.
        stack = [self._moves((0, 0, self.counts[0]))]
        while stack and self.steps.left > 0:
            position = next(stack[-1], None)
            if position is None:
                stack.pop()
            elif position[0] < len(self.shapes):
                stack.append(self._moves(position))
            else:
                placed: Placed = {shape: [] for shape in self.shapes}
                for shape, node, count in self.taken:
                    placed[self.shapes[shape]] += [self.rows[node]] * count
                return placed
        return None

    def _moves(self, position: _Position) -> Iterator[_Position]:
        """Make each move in turn, and take it back when asked for the next."""
        shape, first, left = position
        if first == 0 and not self._begin(shape):
            return
        tried = set()
        for node in range(first, len(self.rows)):
            if self.room_from[shape][node] < left or not self.steps.spend(2):
                return
            state = self._state(node)
            if state in tried or not self._related_allow(shape, node):
                continue
            tried.add(state)
            for count in range(min(left, self._times(shape, node)), 0, -1):
                self._apply(shape, node, count)
                if count < left:
                    yield (shape, node + 1, left - count)
                else:
                    yield (shape + 1, 0, self.counts[shape + 1] if shape + 1 < len(self.counts) else 0)
                self._apply(shape, node, -count)

    def _begin(self, shape: int) -> bool:
        """Count the room for a shape, unless the nodes have been in this state before, in any order."""
        self.steps.spend(3 * len(self.rows))
        state = (shape, frozenset(Counter(map(self._state, range(len(self.rows)))).items()))
        if state in self.dead_ends:
            return False
        self.dead_ends.add(state)
        room_from = [0] * (len(self.rows) + 1)
        for node in reversed(range(len(self.rows))):
            room_from[node] = room_from[node + 1] + self._times(shape, node)
        self.room_from[shape] = room_from
        return True

    def _state(self, node: int) -> Hashable:
        return (self.kinds[node], self.free[node], self.guests[node])

    def _times(self, shape: int, node: int) -> int:
        times: int = self.limits[shape][node]
        for free, amount in zip(self.free[node], self.requests[shape], strict=True):
            if amount and free < amount * times:
                times = max(0, free // amount)
        return times

    def _related_allow(self, shape: int, node: int) -> bool:
        if any(self.occupied[other, key, self.domains[key][node]] for other, key in self.repels[shape]):
            return False
        terms = self.shapes[shape].constraints.affinity
        return all(self._affinity_met(term, shape, node) for term in terms if term in self.near)

    def _affinity_met(self, term: PodTerm, shape: int, node: int) -> bool:
        key = term.topology_key
        selected = [number for number, other in enumerate(self.shapes) if term in other.selected_by]
        if self.near[term][node] or any(self.occupied[other, key, self.domains[key][node]] for other in selected):
            return True
        first_of_kind = not self.problem.near[term].any() and all(other not in selected for other, _, _ in self.taken)
        return first_of_kind and shape in selected

    def _apply(self, shape: int, node: int, count: int) -> None:
        self.steps.spend(2)
        amounts = zip(self.free[node], self.requests[shape], strict=True)
        self.free[node] = tuple([free - amount * count for free, amount in amounts])
        if count > 0:
            self.taken.append((shape, node, count))
        else:
            self.taken.pop()
        if self.domains:
            self.guests[node] = (*self.guests[node], shape) if count > 0 else self.guests[node][:-1]
        for key, ids in self.domains.items():
            if ids[node] >= 0:
                self.occupied[shape, key, ids[node]] += count

    def _kinds_of_node(self) -> list[int]:
        """Nodes of one kind differ only in their free room. A domain of one node tells no two nodes apart."""
        traits = [*self.limits, *self.near.values()]
        for ids in self.domains.values():
            sizes = Counter(ids)
            traits.append([domain if domain < 0 or sizes[domain] > 1 else -2 for domain in ids])
        numbers: dict[Hashable, int] = {}
        return [numbers.setdefault(trait, len(numbers)) for trait in zip(*traits, strict=True)]
