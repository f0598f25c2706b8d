"""Places a tree of subgroups, widest first. Each goes to as few domains as hold it, and to the tightest of those.

Domains are chosen by counting, and the greedy pass then chooses the nodes in them. It may miss a plan.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from extender.ledger.network import Levels
from extender.ledger.nodes import Floats, Ints, Mask
from extender.ledger.room import Room
from extender.objects.shapes import Shape
from extender.planning.branches import Branch, Cells, Counting, Measure, tree_of
from extender.planning.greedy import Attempt
from extender.planning.problem import Allowed, Placed, Problem
from extender.planning.work import Steps, Work

_MOST_SHAPES_SCORED = 32  # a pass over all nodes for each of more segments would be slow
_STEPS_OF_A_FAILURE = 150


class Nesting:
    """For one attempt."""

    def __init__(self, problem: Problem, allowed: Allowed, steps: Steps) -> None:
        self._problem, self._allowed, self._steps = problem, allowed, steps
        self._nodes, self._view = problem.nodes, problem.view
        self._root, self._attempt = tree_of(problem), Attempt(problem)
        self._usable = problem.usable(problem.order, allowed)
        self._rows = np.flatnonzero(self._usable)
        self._supplies: dict[Measure, Ints] = {}
        self._beside = np.zeros(self._nodes.size, np.bool_)  # the rows that have members
        self._anchors: dict[tuple[str, str], Mask] = {}
        for level, name in self._view.placed_domains:
            rows = self._view.placed_rows((level, name))
            self._beside[rows] = True
            if level and (anchor := self._nodes.domains(level).spread(rows)).any():
                self._anchors[level, name] = anchor
        self._counting = Counting(self._nodes, self._supply, self._anchors)
        self._goes_by_count = self._are_many_and_alike()

    def is_outnumbered(self) -> bool:
        """Whether counting shows that there is no plan."""
        return not self._counting.held(self._root, Cells.one(self._rows)).any()

    def place_all(self) -> Work[Placed | None]:
        is_whole = yield from self._fill(self._root, self._rows, self._view.levels)
        placed = self._attempt.end()
        return placed if is_whole else None

    def place_some(self) -> Work[Placed]:
        """Whole subgroups first. Any other has as much as its roomiest domain can give."""
        yield from self._fill_in_part(self._root, self._rows)
        return self._attempt.end()

    def _fill(self, branch: Branch, rows: Ints, levels: Levels) -> Work[bool]:
        """All of the branch on these rows, or nothing."""
        placed, anchors = len(self._attempt.placed), set(self._anchors) if branch.children else None
        for like in branch.sorts:
            if (yield from self._give_domains(like, rows, levels)):
                break
        else:
            if (yield from self._give_nodes(branch.own, rows, levels)):
                return True
        self._steps.spend(_STEPS_OF_A_FAILURE)
        self._beside[[row for _, row in self._attempt.placed[placed:]]] = False
        self._attempt.take_back(placed)
        self._supplies.clear()
        for key in self._anchors.keys() - anchors if anchors is not None else ():
            del self._anchors[key]
        return False

    def _fill_in_part(self, branch: Branch, rows: Ints) -> Work[None]:
        for like in branch.sorts if len(rows) else ():
            for child in (yield from self._give_domains(like, rows, self._view.levels, as_many=True)):
                yield from self._fill_in_part(child, self._roomiest(child, rows) if child.subgroup.required else rows)
        yield from self._greedily(branch.own, rows)

    def _roomiest(self, branch: Branch, rows: Ints) -> Ints:
        anchor = self._anchors.get(branch.key)
        domains = self._nodes.domains(branch.subgroup.level)
        rows = rows[domains.ids[rows] >= 0 if anchor is None else anchor[rows]]
        if len(rows):
            cells = Cells.one(rows).divided(self._nodes, branch.subgroup.level)
            rows = rows[cells.ids == self._spare(branch, cells).argmax()]
            self._anchors.setdefault(branch.key, domains.spread(rows))
        return rows

    def _give_domains(
        self, like: Sequence[Branch], rows: Ints, levels: Levels, *, as_many: bool = False
    ) -> Work[list[Branch]]:
        """To like branches, in their order along the network. Returns those that got none."""
        first, waiting = like[0], list(reversed(like))
        level, required = first.subgroup.level, first.subgroup.required
        wider = levels[levels.index(level) + 1 :] if level in levels else levels
        inside = levels[: levels.index(level)] if level in levels else levels
        failed: list[int] = []
        while waiting and self._steps.left > 0:
            cells, held = self._counting.domains_for(first, Cells.one(rows))
            held[failed] = 0
            yield self._problem.pass_cost * (2 + len(first.needs))
            count = int(min(len(waiting), held.sum()))
            if not count or (count < len(waiting) and required and not as_many):
                break
            for cell, times in self._choose(first, cells, held, count, wider):
                its_rows = rows[cells.ids == cell]
                for _ in range(times):
                    if not (yield from self._fill(waiting[-1], its_rows, inside)):
                        failed.append(cell)
                        break
                    if (done := waiting.pop()).is_shared:
                        self._anchors.setdefault(done.key, self._nodes.domains(level).spread(its_rows))
        # A level that is only preferred is then crossed as seldom as can be.
        while waiting and not required and (yield from self._fill(waiting[-1], rows, _with(levels, level))):
            waiting.pop()
        return waiting[::-1]

    def _choose(self, branch: Branch, cells: Cells, held: Floats, count: int, levels: Levels) -> list[tuple[int, int]]:
        """Cells, each with the number of such branches that it is to get."""
        spare, open_cells = self._spare(branch, cells), np.flatnonzero(held > 0)
        if self._view.clearing:
            costs = self._cost_of_clearing(branch, cells)
            return [(int(open_cells[np.lexsort((spare[open_cells], costs[open_cells]))[0]]), 1)]
        firsts, near = cells.rows[cells.firsts], cells.sum(self._beside.astype(np.int64))
        above = [self._nodes.domains(level).ids[firsts] + 1 for level in reversed(levels)]
        return list(_share_out(np.arange(len(held)), count, above, held, spare, near))

    def _give_nodes(self, shapes: Sequence[Shape], rows: Ints, levels: Levels) -> Work[bool]:
        attempt = self._attempt
        for shape in shapes if not self._view.clearing and len(shapes) == 1 else ():
            count, held = attempt.left[shape], self._supply(self._problem.twin[shape])[rows].astype(np.float64)
            if held.sum() < count:
                return False
            above = [self._nodes.domains(level).ids[rows] + 1 for level in reversed(levels)]
            chosen = list(_share_out(np.arange(len(rows)), count, above, held, held, self._beside[rows]))
            if self._goes_by_count:
                self._put(shape, [(int(rows[at]), times) for at, times in chosen])
                yield 50 + 3 * len(chosen)
            elif above and count > 1:
                nearest = above[-1]
                yield from self._greedily(shapes, rows[np.isin(nearest, nearest[[at for at, _ in chosen]])])
        yield from self._greedily(shapes, rows)
        return not any(attempt.left[shape] for shape in shapes)

    def _put(self, shape: Shape, counts: Sequence[tuple[int, int]]) -> None:
        supply = self._supply(self._problem.twin[shape])
        for row, count in counts:
            self._attempt.put(shape, row, count)
            supply[row] -= count
            self._beside[row] = True

    def _greedily(self, shapes: Sequence[Shape], rows: Ints) -> Work[None]:
        if shapes := [shape for shape in shapes if self._attempt.left[shape]]:
            inside = np.zeros(self._nodes.size, np.bool_)
            inside[rows] = True
            yield from self._attempt.place({shape: self._allowed[shape] & inside for shape in shapes})
            self._beside |= self._attempt.home
            self._supplies.clear()

    def _supply(self, measure: Measure) -> Ints:
        if measure not in self._supplies:
            self._supplies[measure] = self._supply_in(self._view.room, measure)
        return self._supplies[measure]

    def _supply_in(self, room: Room, measure: Measure) -> Ints:
        room = room.minus(self._attempt.taken)
        if isinstance(measure, str):
            return np.maximum(room.free(measure), 0) * self._usable
        return np.maximum(self._attempt.room_for(measure, room), 0) * self._allowed[measure]

    def _spare(self, branch: Branch, cells: Cells) -> Floats:
        """How many times over each cell has the room that the branch needs."""
        spare: Floats = np.min([cells.sum(self._supply(it)) / amount for it, amount in branch.needs.items()], axis=0)
        return spare

    def _cost_of_clearing(self, branch: Branch, cells: Cells) -> Floats:
        """About what it takes to make room for one such branch in each cell."""
        clearing, lacking, part = self._view.clearing, [], []
        assert clearing
        for measure, amount in branch.needs.items():
            free = cells.sum(self._supply_in(clearing.present.room, measure))
            lacking.append(np.maximum(amount - free, 0) / amount)
            part.append(np.clip((amount - free) / np.maximum(cells.sum(self._supply(measure)) - free, 1), 0, 1))
        costs: Floats = np.max(lacking, axis=0)
        return costs if clearing.losses is None else np.max(part, axis=0) * cells.sum(clearing.losses)

    def _are_many_and_alike(self) -> bool:
        problem, view, shape = self._problem, self._view, self._problem.order[0]
        has_a_say = problem.relations or view.policies.optional or view.room.choices(shape.requests)
        is_packed = view.policies.strategy_of(shape.pod).name != "spread"
        return len(problem.demand) > _MOST_SHAPES_SCORED and len(self._root.needs) == 1 and is_packed and not has_a_say


def _with(levels: Levels, level: str) -> Levels:
    """A label that is no known level counts as the narrowest."""
    return levels if level in levels else (level, *levels)


def _share_out(
    cells: Ints, count: int, above: Sequence[Ints], held: Floats, spare: Floats, near: Floats | Mask
) -> Iterator[tuple[int, int]]:
    """Deals so many out to these cells, level by level. `above` has each cell's domains, the widest first."""
    if len(cells) == 1:
        yield int(cells[0]), count
    elif not above:
        for at, times in _fewest(count, held[cells], spare[cells], near[cells]):
            yield int(cells[at]), times
    elif ((ids := above[0][cells]) == ids[0]).all():
        yield from _share_out(cells, count, above[1:], held, spare, near)
    else:
        its_held, its_spare, its_near = (np.bincount(ids, each[cells]) for each in (held, spare, near))
        for domain, times in _fewest(count, its_held, its_spare, its_near):
            yield from _share_out(cells[ids == domain], times, above[1:], held, spare, near)


def _fewest(count: int, held: Floats | Ints, spare: Floats | Ints, near: Floats | Ints | Mask) -> list[tuple[int, int]]:
    """The largest, and for the remainder the tightest that holds it. One that has siblings already wins a tie."""
    is_far = near == 0
    order = np.lexsort((spare, is_far, -held))
    whole = int(np.searchsorted(np.cumsum(held[order]), count))
    taken = list(zip(order[:whole].tolist(), held[order[:whole]].astype(np.int64).tolist(), strict=True))
    remainder = count - sum(times for _, times in taken)
    rest = order[whole:][held[order[whole:]] >= remainder]
    return sorted([*taken, (int(rest[np.lexsort((spare[rest], is_far[rest]))[0]]), remainder)])
