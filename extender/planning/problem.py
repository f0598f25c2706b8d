"""A demand and a view, worked into the masks and relations that the greedy pass and the search share."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from extender.cluster.nodes import Ints, Mask
from extender.cluster.quantity import is_device, total
from extender.cluster.room import Room
from extender.cluster.selectors import NODE_NAME, PodTerm
from extender.cluster.shapes import Demand, Placement, Shape, follows
from extender.planning.eligibility import near, passing
from extender.planning.view import Plan, View

Allowed = Mapping[Shape, Mask]
Placed = dict[Shape, list[int]]
"""The row of each member."""


class Problem:
    def __init__(self, demand: Demand, view: View) -> None:
        self.demand = demand
        self.view = view
        self.nodes = view.scenario.nodes
        self.allowed: dict[Shape, Mask] = {}
        self.repels: defaultdict[Shape, list[tuple[Shape, str]]] = defaultdict(list)  # with the label's key
        self.near: dict[PodTerm, Mask] = {}  # for affinity among members: where it is met already
        self._limits: dict[Shape, Ints] = {}
        for shape in demand:
            self._add(shape)
        self.times = {shape: self.times_in(view.room, shape) for shape in demand}
        self.order = self._hardest_first()

    def times_in(self, room: Room, shape: Shape) -> Ints:
        """How many of the shape each row has room for, were it alone there."""
        times = room.replicas_that_fit(shape.requests) * self.allowed[shape]
        return np.minimum(times, self._limits[shape]) if shape in self._limits else times

    def capacity(self, shape: Shape, mask: Mask) -> int:
        """No more than this many of the shape fit on these nodes."""
        times = self.times[shape] * mask
        capacity = int(times.sum())
        for other, key in self.repels.get(shape, ()):
            if other is shape:
                domains = self.nodes.domains(key)
                capacity = min(capacity, int(np.count_nonzero(domains.sum(times)) + times[domains.ids < 0].sum()))
        return capacity

    def hopeless(self, allowed: Allowed) -> bool:
        """Whether counting alone shows that there is no plan."""
        if any(self.capacity(shape, allowed[shape]) < count for shape, count in self.demand.items()):
            return True
        if len(self.demand) == 1:
            return False
        usable = self.usable(self.demand, allowed)
        return any(
            np.maximum(self.view.room.free(resource)[usable], 0).sum(dtype=float) < amount
            for resource, amount in self.needs(self.demand).items()
        )

    def usable(self, shapes: Iterable[Shape], allowed: Allowed) -> Mask:
        mask = np.zeros(self.nodes.size, np.bool_)
        for shape in shapes:
            mask |= allowed[shape] & (self.times[shape] > 0)
        return mask

    def needs(self, shapes: Iterable[Shape]) -> dict[str, int]:
        return total((shape.requests, self.demand[shape]) for shape in shapes)

    def as_plan(self, placed: Placed) -> Plan:
        return Plan([Placement(shape, self.nodes.names[row]) for shape, rows in placed.items() for row in rows])

    def _add(self, shape: Shape) -> None:
        view, constraints = self.view, shape.constraints
        allowed = passing(self.nodes, view.refusals(shape, self.demand))
        if view.within is not None:
            allowed &= view.within
        for key in (shape.topology.required, *(term.topology_key for term in constraints.affinity)):
            if key:
                allowed &= self.nodes.domains(key).ids >= 0
        self.allowed[shape] = allowed

        for term in constraints.affinity:
            if any(term in other.selected_by for other in self.demand):
                self.near[term] = near(view.scenario, term)
        for other in self.demand if constraints.anti_affinity or constraints.ports else ():
            keys = [term.topology_key for term in constraints.anti_affinity if term in other.selected_by]
            if any(port.collides(theirs) for port in constraints.ports for theirs in other.constraints.ports):
                keys.append(NODE_NAME)
            for key in keys:
                self.repels[shape].append((other, key))
                if other is shape:
                    self._limit(shape, np.where(self.nodes.domains(key).ids >= 0, 1, self.demand[shape]))
                else:
                    self.repels[other].append((shape, key))
        for policy in () if view.scenario.is_emptied else view.policies.optional:
            if (limit := policy.most_per_node(shape.pod, view.scenario)) is not None:
                self._limit(shape, limit)

    def _limit(self, shape: Shape, limit: Ints) -> None:
        self._limits[shape] = np.minimum(self._limits.get(shape, limit), limit)

    def _hardest_first(self) -> list[Shape]:
        """Shapes that a sibling's affinity selects come first, then those with the fewest nodes, then the largest."""

        def difficulty(shape: Shape) -> tuple[int, int, int]:
            devices = sum(amount for resource, amount in shape.requests if is_device(resource))
            return (int(np.count_nonzero(self.times[shape])), -devices, int(self.times[shape].sum()))

        left = sorted(self.demand, key=difficulty)
        if not self.near:
            return left
        order = []
        while left:
            free = next((shape for shape in left if not any(follows(shape, other) for other in left)), left[0])
            left.remove(free)
            order.append(free)
        return order
