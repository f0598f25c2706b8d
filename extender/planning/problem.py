"""A demand and a view, worked into the masks and relations that the greedy pass and the search share."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from extender.ledger.nodes import Ints, Mask
from extender.ledger.room import Room
from extender.objects.constraints import Constraints
from extender.objects.quantity import is_device, total
from extender.objects.shapes import Demand, Placement, Shape
from extender.planning.view import Plan, View
from extender.planning.work import Work, cost_of_pass
from extender.rules.registry import passing

Allowed = Mapping[Shape, Mask]
Placed = list[tuple[Shape, int]]
"""The row of each member, in an order in which the scheduler would accept them."""


def pose(demand: Demand, view: View) -> Work["Problem"]:
    if any(shape.constraints.terms for shape in demand):
        yield from view.scenario.cluster.ledger.neighbours.build_table()
    problem = Problem(demand, view)
    seen: set[Constraints] = set()
    for shape in demand:
        if problem.add_as_twin(shape):
            yield 5
            continue
        # A term can cost a pass over all pods. The scenario keeps the answer, so each is asked in a step of its own.
        for term in shape.constraints.anti_affinity if shape.constraints not in seen else ():
            view.scenario.selected_by((term,))
            yield 100 + len(view.scenario.cluster.pods) // 8
        seen.add(shape.constraints)
        problem.add(shape)
        yield (4 + len(shape.constraints.terms)) * problem.pass_cost
    return problem


class Problem:
    """Get one from `pose`."""

    def __init__(self, demand: Demand, view: View) -> None:
        self.demand, self.view, self.nodes = demand, view, view.scenario.nodes
        self.pass_cost = cost_of_pass(self.nodes)
        self.allowed: dict[Shape, Mask] = {}
        self.times: dict[Shape, Ints] = {}
        found = (rule.relation(demand, view.scenario) for rule in view.rules) if sum(demand.values()) > 1 else ()
        self.relations = [relation for relation in found if relation and relation.shapes]
        self.relations_of = {shape: [each for each in self.relations if shape in each.shapes] for shape in demand}
        self.ordered = {shape for shape, its in self.relations_of.items() if any(each.ordered for each in its)}
        self._limits: dict[Shape, Ints] = {}
        self._difficulty: dict[Shape, tuple[int, ...]] = {}
        self.twin: dict[Shape, Shape] = {}  # the first shape that differs from it only in its subgroups
        self._firsts: dict[tuple[Shape, tuple[str, ...]], Shape] = {}

    def add_as_twin(self, shape: Shape) -> bool:
        """Hundreds of segments have the same nodes open to them, so those are worked out once."""
        is_special = not shape.topology or shape in self.view.barred
        first = shape if is_special else self._firsts.setdefault((shape.loose, shape.required_levels), shape)
        self.twin[shape] = first
        if first is not shape:
            self.allowed[shape], self.times[shape] = self.allowed[first], self.times[first]
            self._difficulty[shape] = self._difficulty[first]
        return first is not shape

    def add(self, shape: Shape) -> None:
        view = self.view
        allowed = self.allowed[shape] = passing(self.nodes, view.refusals(shape, self.demand))
        if view.within is not None:
            allowed &= view.within
        limits = [relation.most_per_node(shape) for relation in self.relations_of[shape]]
        if not view.scenario.is_emptied:
            limits += (policy.most_per_node(shape.pod, view.scenario) for policy in view.policies.optional)
        if given := [limit for limit in limits if limit is not None]:
            self._limits[shape] = np.minimum.reduce(given).astype(np.int32)
        times = self.times[shape] = self.times_in(view.room, shape).astype(np.int32)
        devices = sum(amount for resource, amount in shape.requests if is_device(resource))
        self._difficulty[shape] = (int(np.count_nonzero(times)), -devices, int(times.sum(dtype=np.int64)))

    @cached_property
    def order(self) -> list[Shape]:
        """Those with the fewest nodes first, then the largest; but none before a sibling that its affinity selects."""
        order = sorted(self.demand, key=self._difficulty.__getitem__)
        return sorted(
            order,
            key=lambda shape: shape in self.ordered and not shape.selected_by.issuperset(shape.constraints.affinity),
        )

    def times_in(self, room: Room, shape: Shape) -> Ints:
        """How many of the shape each row has room for, were it alone there."""
        times = room.replicas_that_fit(shape.requests) * self.allowed[shape]
        return times if (limit := self._limits.get(self.twin[shape])) is None else np.minimum(times, limit)

    def open_to(self, shape: Shape) -> Mask:
        """Where the siblings that are counted in let one more go."""
        mask = self.allowed[shape]
        for relation in self.relations_of[shape]:
            mask = mask & relation.open_to(shape)
        return mask

    def count(self, shape: Shape, row: int, sign: int) -> None:
        for relation in self.relations_of[shape]:
            relation.add(shape, row, sign)

    def count_out(self, placed: Placed) -> None:
        for shape, row in reversed(placed) if self.relations else ():
            self.count(shape, row, -1)

    def capacity(self, shape: Shape, mask: Mask) -> int:
        """No more than this many of the shape fit on these nodes."""
        times = (self.times[shape] * mask).astype(np.int64)
        return int(min([times.sum(), *(relation.capacity(shape, times) for relation in self.relations_of[shape])]))

    def hopeless(self, allowed: Allowed) -> Work[bool]:
        """Whether counting alone shows that there is no plan."""
        together: Counter[tuple[Shape, int]] = Counter()
        for shape, count in self.demand.items():
            together[self.twin[shape], id(allowed[shape])] += count
        for shape, count in self.demand.items():
            with_twins = together.pop((self.twin[shape], id(allowed[shape])), 0)
            if not (with_twins or self.relations_of[shape]):
                continue
            if self.capacity(shape, allowed[shape]) < count:
                return True
            if with_twins > count and (self.times[shape] * allowed[shape]).sum(dtype=float) < with_twins:
                return True
            yield self.pass_cost * (1 + len(self.relations_of[shape]))
        if len(self.demand) == 1:
            return False
        usable = self.usable(self.demand, allowed)
        return any(
            np.maximum(self.view.room.free(resource)[usable], 0).sum(dtype=float) < amount
            for resource, amount in self.needs(self.demand).items()
        )

    def usable(self, shapes: Iterable[Shape], allowed: Allowed) -> Mask:
        mask = np.zeros(self.nodes.size, np.bool_)
        for shape in {(self.twin[each], id(allowed[each])): each for each in shapes}.values():
            mask |= allowed[shape] & (self.times[shape] > 0)
        return mask

    def narrowed(self, allowed: Allowed, shapes: Iterable[Shape], nodes: Mask) -> Allowed:
        """These shapes keep to these nodes. Those that had one mask still have one."""
        shapes = list(shapes)
        masks = {key: mask & nodes for key, mask in {id(allowed[each]): allowed[each] for each in shapes}.items()}
        return {**allowed, **{shape: masks[id(allowed[shape])] for shape in shapes}}

    def needs(self, shapes: Iterable[Shape]) -> dict[str, int]:
        return total((shape.requests, self.demand[shape]) for shape in shapes)

    def as_plan(self, placed: Placed) -> Plan:
        return Plan([Placement(shape, self.nodes.names[row]) for shape, row in placed], self.ordered)
