"""Plays the scheduler's allocation through on a node, where requests compete for devices or share a claim."""

from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.ledger.first_fit import Served, allocate
from extender.ledger.nodes import Ints, Mask
from extender.ledger.offers import Taken
from extender.ledger.room import Room
from extender.objects.quantity import DRA_PREFIX
from extender.objects.reasons import Code, Reason
from extender.objects.selectors import NODE_NAME
from extender.objects.shapes import Shape
from extender.rules.base import Relation


def is_counted_exactly(shapes: Iterable[Shape], cluster: Cluster) -> bool:
    """It is, unless a card suits two kinds of request."""
    table, names = cluster.ledger.devices, {name for shape in shapes for name in _names_in(shape)}
    # An extended resource and the class that serves it are two kinds, with one column.
    columns = sorted(column for name in names if (column := table.aliases.get(name, name)) in table.columns)
    return not any(table.overlap(*pair) for pair in combinations(columns, 2))


def promised_claims(shape: Shape, scenario: Scenario) -> dict[str, str]:
    """The node of each of the shape's shared claims for which another pod has a place already."""
    if not (shared := set(shape.constraints.devices.shared)):
        return {}
    others = ((other, node) for other, node in scenario.coming() if other.pod.namespace == shape.pod.namespace)
    return {name: node for other, node in others for name in shared.intersection(other.constraints.devices.shared)}


def taken_on(room: Room, row: int) -> Taken:
    return room.devices.forecast(room.nodes.names[row], room.leaving, room.promised_on(row))[0]


def alike_for(shapes: Iterable[Shape], room: Room, among: Mask) -> Collection[list[int]]:
    """These rows in groups, within each of which the shapes would be given the same devices."""
    table, names = room.devices, {name for shape in shapes for name in _names_in(shape)}
    has_plugin = (np.sign(room.nodes.allocatable[name]) for name in names & table.aliases.keys())
    columns = [table.aliases.get(name, name) for name in names]
    return table.alike(np.flatnonzero(among).tolist(), columns, room.leaving, room.promised, *has_plugin)


def _names_in(shape: Shape) -> Iterator[str]:
    """With those of a shared claim, which only its first pod requests."""
    for requests in (shape.requests, *(claim.requests for claim in shape.constraints.devices.claims)):
        yield from (name for name, _ in requests)


def allocated_all(members: Iterable[Shape], room: Room, row: int, taken: Taken) -> int:
    """How many of them get their devices there, in this order, before one does not."""
    served: set[str] = set()
    count = 0
    for shape in members:
        if (found := allocated(shape, room, row, taken, served)) is None:
            break
        taken, count = found.taken, count + 1
        served.update(shape.constraints.devices.shared)
    return count


def allocated(shape: Shape, room: Room, row: int, taken: Taken, served: Container[str]) -> Served | None:
    """Such a pod gets its devices, but for its shared claims that are `served`. None if it cannot."""
    requests = [
        each for claim in shape.constraints.devices.claims if claim.name not in served for each in claim.requests
    ]
    extended = ((room.column_on(row, name), count) for name, count in shape.requests if not name.startswith(DRA_PREFIX))
    requests += ((column, count) for column, count in extended if column)
    offers = tuple((room.devices.offer(column, room.nodes.names[row]), count) for column, count in requests)
    return allocate(offers, taken)


class FirstFit(Relation):
    """The scheduler gives each pod the first devices that fit, so it matters which member comes first."""

    def __init__(self, shapes: Sequence[Shape], scenario: Scenario, *, ordered: bool) -> None:
        self.shapes, self.ordered, self._room = set(shapes), ordered, scenario.room
        self._promised = {name for shape in shapes for name in promised_claims(shape, scenario)}
        self._sharing = {
            name: [each for each in shapes if name in each.constraints.devices.shared]
            for shape in shapes
            for name in shape.constraints.devices.shared
        }
        self._rows_of: dict[str, list[int]] = {}  # by shared claim, one for each of its members
        self._used: dict[int, list[Taken]] = {}  # by row, after each of its members
        self._open = {shape: scenario.nodes.live.copy() for shape in shapes}
        self._unjudged: dict[Shape, set[int]] = {shape: set() for shape in shapes}

    def open_to(self, shape: Shape) -> Mask:
        mask, rows = self._open[shape], self._unjudged[shape]
        while rows:
            row = rows.pop()
            mask[row] = not self._used[row] or self._after(shape, row) is not None
        for name in shape.constraints.devices.shared:
            if taken := self._rows_of.get(name):
                mask = mask & (np.arange(len(mask)) == taken[0])
        return mask

    def add(self, shape: Shape, row: int, sign: int) -> None:
        steps = self._used.setdefault(row, [])
        if sign > 0:
            steps.append(found.taken if (found := self._after(shape, row)) else self._before(row))
        else:
            steps.pop()
        for name in shape.constraints.devices.shared:
            self._rows_of.setdefault(name, []).append(row) if sign > 0 else self._rows_of[name].pop()
        for rows in self._unjudged.values():
            rows.add(row)

    def reason(self, shape: Shape) -> Reason:
        if shared := shape.constraints.devices.shared:
            text = f"the members that share the resource claim {shared[0]} do not fit on one node"
            return Reason(Code.DEVICES_ELSEWHERE, text, {"claim": shared[0]}, "Give each member a claim of its own.")
        return Reason(Code.INSUFFICIENT_RESOURCE, "members need the same devices", remedy="Ask for fewer devices.")

    def capacity(self, shape: Shape, times: Ints) -> float:
        return float(times.max()) if shape.constraints.devices.shared else super().capacity(shape, times)

    def traits(self) -> Iterator[Ints]:
        nodes = self._room.nodes
        numbers = np.zeros(nodes.size, np.int64)
        for number, rows in enumerate(alike_for(self.shapes, self._room, nodes.live)):
            numbers[rows] = number
        yield numbers

    def gatherings(self) -> Iterable[tuple[Collection[Shape], str]]:
        return ((shapes, NODE_NAME) for shapes in self._sharing.values())

    def _before(self, row: int) -> Taken:
        return self._used[row][-1] if self._used.get(row) else taken_on(self._room, row)

    def _after(self, shape: Shape, row: int) -> Served | None:
        served = {
            name for name in shape.constraints.devices.shared if name in self._promised or self._rows_of.get(name)
        }
        return allocated(shape, self._room, row, self._before(row), served)
