"""A demand as the tree of its subgroups, and how many of a branch some nodes could hold."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from extender.ledger.nodes import Floats, Ints, Mask, NodeTable
from extender.objects.shapes import Shape, Subgroup
from extender.planning.problem import Problem

_MOST_SIZES = 4

Measure = Shape | str
"""Room is counted in members of a shape, and where those differ, in resources too."""
Supply = Callable[[Measure], Ints]
Anchors = Mapping[tuple[str, str], Mask]
"""The domains that subgroups are tied to, by level and name."""


class Branch:
    def __init__(self, problem: Problem, subgroup: Subgroup = Subgroup()) -> None:  # noqa: B008 (immutable)
        self.subgroup, self.key = subgroup, (subgroup.level, subgroup.name)
        self.own: list[Shape] = []  # of the members that are in none of its children
        self.children: dict[Subgroup, Branch] = {}
        self.needs: Counter[Measure] = Counter()
        self.size = 0
        self.is_shared = False  # its subgroup has members in another branch, or on nodes already
        self._problem = problem

    @cached_property
    def sort(self) -> Hashable:
        """The same for branches that can change places."""
        own = frozenset((self._problem.twin[shape], self._problem.demand[shape]) for shape in self.own)
        children = frozenset((like[0].sort, len(like)) for like in self.sorts)
        return (self.subgroup[1:], self.is_shared and self.subgroup.name, own, children)

    @cached_property
    def sorts(self) -> list[list["Branch"]]:
        """Its children: first those whose domain is settled, then those that have no choice, then the largest."""
        by_sort: defaultdict[Hashable, list[Branch]] = defaultdict(list)
        for child in self.children.values():
            by_sort[child.sort].append(child)

        def ease(like: list[Branch]) -> tuple[bool, bool, float]:
            needs, has = like[0].needs.items(), self._problem.nodes.allocatable
            parts = (amount / max(has[name].max(initial=0), 1) for name, amount in needs if isinstance(name, str))
            return not like[0].is_shared, not like[0].subgroup.required, -max(parts, default=like[0].size)

        return sorted(by_sort.values(), key=ease) if len(by_sort) > 1 else list(by_sort.values())


def tree_of(problem: Problem) -> Branch:
    """A subgroup without a level makes no difference to a plan, and is left out."""
    root, branches = Branch(problem), defaultdict[tuple[str, str], set[Branch]](set)
    is_mixed = len(set(problem.twin.values())) > 1
    for shape in problem.order:
        path, count = [root], problem.demand[shape]
        for subgroup in shape.topology:
            if subgroup.level:
                if subgroup not in path[-1].children:
                    path[-1].children[subgroup] = Branch(problem, subgroup)
                path.append(path[-1].children[subgroup])
                branches[path[-1].key].add(path[-1])
        path[-1].own.append(shape)
        for branch in path:
            branch.size += count
            branch.needs[problem.twin[shape]] += count
            for resource, amount in shape.requests if is_mixed else ():
                branch.needs[resource] += amount * count
    for key, same in branches.items():
        for branch in same:
            branch.is_shared = len(same) > 1 or key in problem.view.placed_domains
    return root


class Cells(NamedTuple):
    """Some rows of the node table, divided into parts."""

    rows: Ints
    ids: Ints  # the cell of each of those
    firsts: Ints  # for each cell, where in `rows` it begins

    @classmethod
    def one(cls, rows: Ints) -> "Cells":
        return cls(rows, np.zeros(len(rows), np.int64), np.zeros(min(len(rows), 1), np.int64))

    def divided(self, nodes: NodeTable, level: str) -> "Cells":
        ids, numbers = nodes.domains(level)
        keys = self.ids * (len(numbers) + 1) + ids[self.rows] + 1
        _, firsts, cells = np.unique(keys, return_index=True, return_inverse=True)
        return Cells(self.rows, cells, firsts)

    def sum(self, by_row: Ints | Floats) -> Floats:
        return np.bincount(self.ids, by_row[self.rows], len(self.firsts)).astype(np.float64)

    def sum_of(self, finer: "Cells", amounts: Floats | Mask) -> Floats:
        return np.bincount(self.ids[finer.firsts], amounts, len(self.firsts)).astype(np.float64)


class Counting(NamedTuple):
    """Its counts are never too low, so a none is certain."""

    nodes: NodeTable
    supply: Supply
    anchors: Anchors

    def domains_for(self, branch: Branch, within: Cells) -> tuple[Cells, Floats]:
        """The domains of the branch's level, and how many such branches each could hold."""
        cells = within.divided(self.nodes, branch.subgroup.level)
        firsts = cells.rows[cells.firsts]
        is_open = self.nodes.domains(branch.subgroup.level).ids[firsts] >= 0
        if (anchor := self.anchors.get(branch.key)) is not None:
            is_open &= anchor[firsts]
        return cells, self.held(branch, cells) * is_open

    def held(self, branch: Branch, cells: Cells) -> Floats:
        """How many such branches each cell could hold."""
        limits = [cells.sum(self.supply(measure)) // amount for measure, amount in branch.needs.items()]
        by_level: defaultdict[str, list[Branch]] = defaultdict(list)
        for like in branch.sorts:
            if like[0].subgroup.required:
                limits.append(cells.sum_of(*self.domains_for(like[0], cells)) // len(like))
                by_level[like[0].subgroup.level].append(like[0])
            else:
                limits.append(self.held(like[0], cells) // len(like))
        for level, unlike in by_level.items():
            if len(unlike) > 1:
                rivals = [each for each in branch.children.values() if each.subgroup[1:] == (level, True)]
                limits.append(np.where(self._has_domains_for(rivals, cells, level), np.inf, 0))
        most: Floats = np.minimum.reduce(limits)
        return most

    def _has_domains_for(self, rivals: Sequence[Branch], cells: Cells, level: str) -> Mask:
        """Whether each cell has a place for all that need at least so much, and one more for the next smaller."""
        domains, enough = cells.divided(self.nodes, level), np.ones(len(cells.firsts), np.bool_)
        for measure in {measure for each in rivals for measure in each.needs}:
            supply, so_far = domains.sum(self.supply(measure)), 0
            counts = Counter(each.needs[measure] for each in rivals if each.needs[measure])
            amounts = sorted(counts, reverse=True)[:_MOST_SIZES]
            for amount, smaller in zip(amounts, [*amounts[1:], 0], strict=True):
                so_far += counts[amount]
                places = cells.sum_of(domains, supply // amount)
                enough &= places + (cells.sum_of(domains, supply % amount >= smaller) > 0) > so_far
        return enough
