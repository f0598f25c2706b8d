"""Keeps members close. It only proposes sets of nodes, best first; the planner finds out which one works."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from extender.ledger.nodes import Domains, Floats, Ints, Mask
from extender.ledger.room import Room
from extender.objects.selectors import NODE_NAME
from extender.objects.shapes import Shape
from extender.planning.problem import Allowed, Problem

_MOST_WISHES = 6  # domains tried for a preference before settling for less
_MOST_SHAPES_PACKED = 32
_ALL_OF_IT = 1 - 1e-9
UNASKED = ("", "")
"""The key in a view's `placed_domains` for the members that ask for no topology."""


class TopologyGroup(NamedTuple):
    """Members that belong in one domain of a label."""

    shapes: tuple[Shape, ...]
    key: str
    required: bool
    part: str = ""  # the name of their subgroup
    domains: Domains | None = None  # in place of a label's
    among: Mask | None = None  # for a wish that the members did not make: the nodes that they like best


def asked_groups(problem: Problem, *, required: bool) -> list[TopologyGroup]:
    """Each comes before those inside it."""
    shapes: defaultdict[tuple[str, str], list[Shape]] = defaultdict(list)
    for shape in problem.order:
        for subgroup in shape.topology:
            if subgroup.level and subgroup.required == required:
                shapes[subgroup.level, subgroup.name].append(shape)
    return [TopologyGroup(tuple(its), key, required, part) for (key, part), its in shapes.items()]


def wished_groups(problem: Problem, unasked: Iterable[TopologyGroup]) -> list[TopologyGroup]:
    """The weightiest first."""
    shapes, policies = problem.order, problem.view.policies
    # Affinity among members is met most simply in one domain. If none is large enough, the search has its say.
    gatherings = (gathering for relation in problem.relations for gathering in relation.gatherings())
    groups = [TopologyGroup(tuple(linked), key, False) for linked, key in islice(gatherings, _MOST_WISHES)]
    groups += (*asked_groups(problem, required=False)[:_MOST_WISHES], *unasked)
    # The greedy pass sees one shape at a time, so it cannot tell which nodes would take several.
    packed = tuple(
        shape
        for shape in shapes
        if policies.avoided(shape.pod) is None
        and policies.strategy_of(shape.pod).name != "spread"
        and not shape.constraints.preferred_nodes
    )
    if 1 < len(packed) <= _MOST_SHAPES_PACKED and not problem.view.clearing:
        groups.append(TopologyGroup(packed, NODE_NAME, False))
    return groups


class Choices:
    def __init__(self, problem: Problem, group: TopologyGroup, allowed: Allowed) -> None:
        if group.among is not None:
            allowed = {shape: allowed[shape] & group.among for shape in group.shapes}
        self._problem, self._group, self._allowed = problem, group, allowed
        self._nodes = problem.nodes
        self._usable = problem.usable(group.shapes, allowed)
        self._share = self._share_in(problem.view.room)

    def __iter__(self) -> Iterator[Mask]:
        among = self._group.among
        return self._best_first() if among is None else (nodes & among for nodes in self._best_first())

    def _domains(self, key: str) -> Domains:
        return (key == self._group.key and self._group.domains) or self._nodes.domains(key)

    def _best_first(self) -> Iterator[Mask]:
        group, view = self._group, self._problem.view
        key = group.key
        anchored = self._domains(key).spread(view.placed_rows((key, group.part) if group.among is None else UNASKED))
        if anchored.any():
            yield anchored
        if not self._group.required:
            yield from self._wishes()
        elif not anchored.any():
            yield from self._single_domains(key)

    def largest(self) -> tuple[str, Mask] | None:
        domains = self._domains(self._group.key)
        if not domains.numbers:
            return None
        number = int(domains.sum(self._share).argmax())
        return list(domains.numbers)[number], domains.ids == number

    def _wishes(self) -> Iterator[Mask]:
        key, levels = self._group.key, self._problem.view.levels
        yield from islice(self._single_domains(key), _MOST_WISHES)
        wider = () if key in (NODE_NAME, "") else levels[levels.index(key) + 1 :] if key in levels else levels
        for level in wider:
            candidates = list(islice(self._single_domains(level), 32))
            candidates.sort(key=lambda within: len(self._fewest(key, within)))
            for within in candidates[:_MOST_WISHES]:
                yield from self._few_domains(key, within)
        for level in wider[:1]:
            for within in islice(self._few_domains(level, self._usable), 1):
                yield from self._few_domains(key, within)
        yield from self._few_domains(key, self._usable)

    def _single_domains(self, key: str) -> Iterator[Mask]:
        """Each domain that might take the whole cohort: the tightest first, or the one with least to clear."""
        problem, domains = self._problem, self._domains(key)
        enough = np.ones(len(domains.numbers), np.bool_)
        for shape in self._group.shapes:
            enough &= domains.sum(problem.times[shape] * self._allowed[shape]) >= problem.demand[shape]
        for resource, amount in problem.needs(self._group.shapes).items():
            enough &= domains.sum(np.maximum(problem.view.room.free(resource), 0) * self._usable) >= amount
        order = domains.sum(self._share)
        if clearing := problem.view.clearing:
            cleared, free = order, domains.sum(self._share_in(clearing.present.room))
            order = -free
            if clearing.losses is not None:
                to_clear = (1 - free) / np.maximum(cleared - free, 1 - _ALL_OF_IT)
                order = domains.sum(clearing.losses) * np.clip(to_clear, 0, 1)
        numbers = np.flatnonzero(enough)
        numbers = numbers[np.argsort(order[numbers], kind="stable")]
        if not key:
            numbers = numbers[np.argsort(self._narrowest_level(domains)[numbers], kind="stable")]
        if self._group.among is not None:  # closeness that nobody asked for must not scatter them over more nodes
            numbers = numbers[np.argsort(self._nodes_needed(domains)[numbers], kind="stable")]
        return (domains.ids == number for number in numbers)

    def _narrowest_level(self, models: Domains) -> Ints:
        """For each model, the place of the first level of which one domain has enough of it."""
        levels = self._problem.view.levels
        narrowest = np.full(len(models.numbers), len(levels))
        for place, level in reversed(list(enumerate(map(self._nodes.domains, levels)))):
            rows = (models.ids >= 0) & (level.ids >= 0)
            shares = np.bincount(level.ids[rows] * len(narrowest) + models.ids[rows], self._share[rows])
            narrowest[np.flatnonzero(shares >= _ALL_OF_IT) % len(narrowest)] = place
        return narrowest

    def _nodes_needed(self, domains: Domains) -> Floats:
        """In each domain, how many of its roomiest nodes it takes to hold the cohort."""
        rows = np.flatnonzero((self._share > 0) & (domains.ids >= 0))
        rows = rows[np.lexsort((-self._share[rows], domains.ids[rows]))]
        ids, shares = domains.ids[rows], np.minimum(self._share[rows], 1)
        before = np.cumsum(shares) - shares
        needed = before - before[np.searchsorted(ids, ids)] < _ALL_OF_IT
        return np.bincount(ids, needed, len(domains.numbers)).astype(np.float64)

    def _few_domains(self, key: str, within: Mask) -> Iterator[Mask]:
        """The fewest domains that seem to hold the cohort, and then a few more, as shares are estimates."""
        domains, fewest = self._domains(key), self._fewest(key, within)
        if len(fewest):
            yield within & np.isin(domains.ids, fewest)
            largest_first = np.argsort(-domains.sum(self._share * within), kind="stable")
            for count in sorted({len(fewest) + 1, 2 * len(fewest)}):
                yield within & np.isin(domains.ids, largest_first[:count])

    def _fewest(self, key: str, within: Mask) -> Ints:
        """The largest domains, and for the remainder the tightest one that holds it."""
        shares = self._domains(key).sum(self._share * within)
        order = np.argsort(-shares, kind="stable")
        whole = int(np.searchsorted(np.cumsum(shares[order]), _ALL_OF_IT))
        if whole == len(order):
            return order[shares[order] > 0]
        remainder = _ALL_OF_IT - shares[order[:whole]].sum()
        last = whole + max(0, int(np.count_nonzero(shares[order[whole:]] >= remainder)) - 1)
        return np.append(order[:whole], order[last])

    def _share_in(self, room: Room) -> Floats:
        """What part of the cohort each row could hold."""
        problem, shapes = self._problem, self._group.shapes
        if len(shapes) == 1:
            return problem.times_in(room, shapes[0]) * self._usable / problem.demand[shapes[0]]
        shares = [np.maximum(room.free(resource), 0) / amount for resource, amount in problem.needs(shapes).items()]
        share: Floats = np.min(shares, axis=0) * self._usable
        return share
