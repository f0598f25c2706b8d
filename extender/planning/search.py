"""An exhaustive search with a budget, for the mixed gangs that defeat the greedy pass.

It keeps room in plain lists: they are small here, and numpy's cost for each call would dominate.
"""

from bisect import insort
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate

import numpy as np

from extender.ledger.nodes import Ints
from extender.planning.problem import Allowed, Placed, Problem
from extender.planning.work import Steps, Work

_Position = tuple[int, int]
"""The place in the order of the first shape with members left, and the first node that the shape may still use."""


def search(problem: Problem, allowed: Allowed, steps: Steps) -> Work[Placed | None]:
    """None if there is no placement, or if `steps` ran out."""
    rows = np.flatnonzero(problem.usable(problem.order, allowed))
    if not steps.spend(len(rows) * (len(problem.order) + 1)):
        return None
    return (yield from _Search(problem, allowed, rows, steps).run())


class _Search:
    """Nodes are numbered by their place in `rows`, and shapes by theirs in `shapes`.

    The ordered shapes come first, and their members are tried in every sequence. The rest go shape by shape and
    node by node.
    """

    def __init__(self, problem: Problem, allowed: Allowed, rows: Ints, steps: Steps) -> None:
        self.problem, self.rows, self.steps = problem, rows, steps
        self.shapes = shapes = sorted(problem.order, key=lambda shape: shape not in problem.ordered)
        resources = list(problem.needs(shapes))
        self.requests = [[dict(shape.requests).get(name, 0) for name in resources] for shape in shapes]
        self.left = [problem.demand[shape] for shape in shapes]
        self.free: list[tuple[int, ...]] = list(
            zip(*(problem.view.room.free(name)[rows].tolist() for name in resources), strict=True)
        )
        self.limits = [(problem.times[shape] * allowed[shape])[rows].tolist() for shape in shapes]
        self.related = [bool(problem.relations_of[shape]) for shape in shapes]
        self.kinds = self._kinds_of_node()
        self.guests: list[tuple[int, ...]] = [()] * len(rows)  # the related shapes on each node
        self.taken: list[tuple[int, int, int]] = []
        self.room_from: list[list[int]] = [[] for _ in shapes]
        self.dead_ends: set[Hashable] = set()

    def run(self) -> Work[Placed | None]:
        # A stack of generators, as a gang can be deeper than Python's recursion limit.
        stack, found = [self._moves((0, 0))], False
        while stack and self.steps.left > 0 and not found:
            before = self.steps.left
            position = next(stack[-1], None)
            if position is None:
                stack.pop()
            elif not (found := position[0] == len(self.shapes)):
                stack.append(self._moves(position))
            yield before - self.steps.left
        placed = [(self.shapes[shape], int(self.rows[node])) for shape, node, count in self.taken for _ in range(count)]
        self.problem.count_out(placed)
        return placed if found else None

    def _moves(self, position: _Position) -> Iterator[_Position]:
        """Make each move in turn, and take it back when asked for the next."""
        shape, first = position
        ordered = range(shape, len(self.problem.ordered))
        if first == 0 and not self._begin(ordered or [shape]):
            return
        for each in ordered or [shape]:
            for node in self._nodes_for(each, first) if self.left[each] else ():
                most = min(self.left[each], self._times(each, node))
                for count in range(min(most, 1) if self.related[each] else most, 0, -1):
                    self._apply(each, node, count)
                    following = next(
                        (other for other in range(shape, len(self.left)) if self.left[other]), len(self.left)
                    )
                    yield (following, 0 if ordered or following != shape else node + (not self.related[each]))
                    self._apply(each, node, -count)

    def _nodes_for(self, shape: int, first: int) -> Iterator[int]:
        """One of each set of nodes that are alike, for as long as the nodes from there on could hold the shape."""
        is_open, room_from, tried = None, self.room_from[shape], set()
        if self.related[shape]:
            self.steps.spend(self.problem.pass_cost // 2)
            is_open = self.problem.open_to(self.shapes[shape])[self.rows].tolist()
        in_turn = shape >= len(self.problem.ordered)
        for node in range(first, len(self.rows)):
            if (in_turn and room_from[node] < self.left[shape]) or not self.steps.spend(2):
                return
            if (is_open is None or is_open[node]) and (state := self._state(node)) not in tried:
                tried.add(state)
                yield node

    def _begin(self, shapes: Sequence[int]) -> bool:
        """Count the room for these shapes. False if it is short, or if the nodes have been in this state before."""
        self.steps.spend((2 + len(shapes)) * len(self.rows))
        state = (shapes[0], frozenset(Counter(map(self._state, range(len(self.rows)))).items()))
        if state in self.dead_ends:
            return False
        self.dead_ends.add(state)
        for shape in shapes:
            room = [self._times(shape, node) for node in reversed(range(len(self.rows)))]
            self.room_from[shape] = list(accumulate(room, initial=0))[::-1]
        return all(self.room_from[shape][0] >= self.left[shape] for shape in shapes)

    def _state(self, node: int) -> Hashable:
        return (self.kinds[node], self.free[node], self.guests[node])

    def _times(self, shape: int, node: int) -> int:
        times: int = self.limits[shape][node] - self.guests[node].count(shape)
        for free, amount in zip(self.free[node], self.requests[shape], strict=True):
            if amount and free < amount * times:
                times = max(0, free // amount)
        return times

    def _apply(self, shape: int, node: int, count: int) -> None:
        self.steps.spend(2)
        amounts = zip(self.free[node], self.requests[shape], strict=True)
        self.free[node] = tuple([free - amount * count for free, amount in amounts])
        self.left[shape] -= count
        if count > 0:
            self.taken.append((shape, node, count))
        else:
            self.taken.pop()
        if self.related[shape]:
            guests = list(self.guests[node])
            insort(guests, shape) if count > 0 else guests.remove(shape)
            self.guests[node] = tuple(guests)
            self.problem.count(self.shapes[shape], int(self.rows[node]), count)

    def _kinds_of_node(self) -> list[int]:
        """Nodes of one kind differ only in their free room. A domain of one node tells no two nodes apart."""
        relations = self.problem.relations
        traits = [*self.limits, *(trait[self.rows].tolist() for relation in relations for trait in relation.traits())]
        for key in {key for relation in relations for key in relation.keys}:
            ids = self.problem.nodes.domains(key).ids[self.rows].tolist()
            sizes = Counter(ids)
            traits.append([domain if domain < 0 or sizes[domain] > 1 else -2 for domain in ids])
        numbers: dict[Hashable, int] = {}
        return [numbers.setdefault(trait, len(numbers)) for trait in zip(*traits, strict=True)]
