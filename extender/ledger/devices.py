"""Every node's devices, the grants on them, and how many each kind of request could still get.

A source, such as DRA, publishes the devices and the grants, and says which devices suit a kind of request. Each kind
is then a column of counts by node, which plans and packing read as they read any other resource.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from extender.ledger.first_fit import WHOLE, Amounts, Offer, Option, Taken, Used, serve_all

Ints = NDArray[np.int64]
DeviceId = tuple[str, ...]

_Key = TypeVar("_Key")
_Item = TypeVar("_Item")
_NO_OFFER = Offer()
_NO_ROWS = np.zeros(0, np.int64)
_STATE_NUMBERS = itertools.count(1)
_MOST_COUNTS = 32  # kept for one column


class Device(NamedTuple):
    id: DeviceId
    capacity: Amounts = WHOLE


@dataclass(slots=True, eq=False)
class Grant:
    """Devices that are given out. No amounts means all of a device."""

    devices: tuple[tuple[DeviceId, Amounts | None], ...]
    users: Collection[str] = ()  # the pods, by UID, after the last of which it ends
    priority: float = math.inf  # the highest of theirs; infinite if one never leaves


class Leaving(NamedTuple):
    """The pods that a what-if thinks away."""

    pods: Collection[Hashable] = ()
    below: float = -math.inf  # and all of a lower priority


NOBODY = Leaving()


@dataclass(slots=True)
class _Counts:
    by_row: Ints
    states: Ints  # equal where both the offer and what is used are
    version: int = -1


@dataclass(slots=True)
class _Column:
    offers: dict[str, Offer] = field(default_factory=dict)  # by node
    counts: dict[float, _Counts] = field(default_factory=dict)  # by the priority below which all have left


class DeviceTable:
    def __init__(self, row_of: Callable[[str], int], names: list[str]) -> None:
        """Counts are by the rows of the node table, whose names these are."""
        self._row_of, self._names = row_of, names
        self.columns: dict[str, _Column] = {}
        self.on_node: dict[str, tuple[Device, ...]] = {}
        self.grants: dict[Hashable, Grant] = {}
        # Extended resources that a column serves on nodes which lack them. With no column, nobody can count those.
        self.aliases: dict[str, str] = {}
        self._node_of: dict[DeviceId, str] = {}
        self._grants_on: dict[DeviceId, list[tuple[Grant, Amounts | None]]] = {}
        self._grants_of: dict[Hashable, list[Grant]] = {}  # by user
        self._overlaps: dict[tuple[str, str], bool] = {}
        self._version = 0
        self._changed_at = np.zeros(0, np.int64)  # by row, the version of the last change

    def put_devices(self, node: str, devices: tuple[Device, ...]) -> None:
        """If they have changed, the node's offers are void until the source makes them again."""
        if devices == (old := self.on_node.get(node, ())):
            return
        for device in old:
            if self._node_of.get(device.id) == node:
                del self._node_of[device.id]
        self._node_of.update((device.id, node) for device in devices)
        for column in self.columns.values():
            column.offers.pop(node, None)
        self.on_node[node] = devices
        if not devices:
            del self.on_node[node]
        self._touch(node)

    def add_column(self, name: str) -> None:
        self.columns[name] = _Column()

    def drop_column(self, name: str) -> None:
        del self.columns[name]
        self._overlaps.clear()

    def put_offer(self, column: str, node: str, options: tuple[Option, ...]) -> bool:
        """Whether that changed anything."""
        if options == self.offer(column, node).options:
            return False
        self.columns[column].offers[node] = _shared(options)
        self._overlaps.clear()
        self._touch(node)
        return True

    def put_grant(self, owner: Hashable, grant: Grant | None) -> set[str]:
        """In place of the owner's last. Returns the nodes that this bears on."""
        nodes: set[str] = set()
        if old := self.grants.pop(owner, None):
            for device in {device for device, _ in old.devices}:
                _keep(self._grants_on, device, [each for each in self._grants_on[device] if each[0] is not old])
            for user in old.users:
                _keep(self._grants_of, user, [each for each in self._grants_of[user] if each is not old])
            nodes |= self.nodes_of(old)
        if grant:
            self.grants[owner] = grant
            for device, amounts in grant.devices:
                self._grants_on.setdefault(device, []).append((grant, amounts))
            for user in grant.users:
                self._grants_of.setdefault(user, []).append(grant)
            nodes |= self.nodes_of(grant)
        for node in nodes:
            self._touch(node)
        return nodes

    def offer(self, column: str, node: str) -> Offer:
        return self.columns[column].offers.get(node, _NO_OFFER) if column in self.columns else _NO_OFFER

    def nodes_of(self, grant: Grant) -> set[str]:
        return {self._node_of[device] for device, _ in grant.devices if device in self._node_of}

    def grants_on(self, node: str) -> list[Grant]:
        found = (self._grants_on.get(device.id, ()) for device in self.on_node.get(node, ()))
        return list({grant: None for grants in found for grant, _ in grants})

    def grants_of(self, user: str) -> Sequence[Grant]:
        return self._grants_of.get(user, ())

    def allocated_twice(self) -> list[DeviceId]:
        whole = ((device, sum(amounts is None for _, amounts in its)) for device, its in self._grants_on.items())
        return sorted(device for device, count in whole if count > 1)

    def overlap(self, one: str, other: str) -> bool:
        """Whether some device suits both columns."""
        if (one, other) not in self._overlaps:
            offers = self.columns[one].offers if one in self.columns else {}
            pairs = {(offer, self.offer(other, node)) for node, offer in offers.items()}
            self._overlaps[one, other] = any(first.overlaps(second) for first, second in pairs)
        return self._overlaps[one, other]

    def used(self, node: str, leaving: Leaving = NOBODY) -> Used:
        used = Used()
        for position, device in enumerate(self.on_node.get(node, ())):
            for grant, amounts in self._grants_on.get(device.id, ()):
                if not _ends(grant, leaving):
                    for dimension, amount in device.capacity if amounts is None else amounts:
                        used[position, dimension] += amount
        return used

    def forecast(self, node: str, leaving: Leaving, promised: Mapping[str, int]) -> tuple[Used, dict[str, int]]:
        """What is used once so much of each column is taken as well, and how much of each there was no room for."""
        wanted = tuple((self.offer(column, node), max(count, 0)) for column, count in promised.items())
        used, unmet = serve_all(wanted, frozenset(self.used(node, leaving).items()))
        return used, dict(zip(promised, unmet, strict=True))

    def contested(self, node: str, promised: Mapping[str, int], wanted: Mapping[str, int]) -> set[str]:
        """The columns that cannot have what is wanted beside what is promised, and all that compete with those."""
        hopeless = self.forecast(node, NOBODY, promised)[1] if promised else {}
        unmet = self.forecast(node, NOBODY, Counter(promised) - Counter(hopeless) + Counter(wanted))[1]
        short = [column for column, count in unmet.items() if count]
        for column in short:  # it grows meanwhile
            offer = self.offer(column, node)
            short += [other for other in unmet if other not in short and offer.overlaps(self.offer(other, node))]
        return set(short)

    def free(self, column: str, leaving: Leaving, promised: Mapping[str, Ints]) -> Ints:
        """By row. `promised` is what holds and plans count on, and has no grant yet. Do not alter the array."""
        if column not in self.columns:
            return np.zeros(len(self._names), np.int64)
        free = self._counts(column, leaving.below).by_row
        if column in promised:
            free = free - promised[column]
        rivals = {other: by_row for other, by_row in promised.items() if other == column or self.overlap(column, other)}
        rows = {row for other in rivals if other != column for row in np.flatnonzero(rivals[other]).tolist()}
        if self._grants_of:
            rows.update(map(self._row_of, self._nodes_left_by(leaving.pods)))
        free = free.copy() if rows else free
        for alike in self.alike(list(rows), [column], leaving, rivals) if rows else ():
            node = self._names[alike[0]]
            used, unmet = self.forecast(node, leaving, {other: int(rivals[other][alike[0]]) for other in rivals})
            free[alike] = _state(self.offer(column, node), frozenset(used.items()))[0] - unmet.get(column, 0)
        return free

    def alike(
        self, rows: list[int], columns: Iterable[str], leaving: Leaving, promised: Mapping[str, Ints], *traits: Ints
    ) -> Collection[list[int]]:
        """The rows in groups that no forecast for these columns tells apart, so that one can stand for the rest."""
        known = (column for column in dict.fromkeys((*columns, *promised)) if column in self.columns)
        states = [self._counts(column, leaving.below).states for column in known]
        left = set(map(self._row_of, self._nodes_left_by(leaving.pods))) if self._grants_of else ()
        index = np.array(rows, np.int64)
        groups: dict[Hashable, list[int]] = {}
        for row, *key in zip(
            rows, *(each[index].tolist() for each in (*states, *promised.values(), *traits)), strict=True
        ):
            groups.setdefault(row if row in left else tuple(key), []).append(row)
        return groups.values()

    def freed_by(self, grant: Grant, column: str, node: str) -> int:
        """How many more of the column the node has without the grant. A share that helps at all counts as one."""
        given, devices = dict(grant.devices), self.on_node.get(node, ())
        options = (each for each in self.offer(column, node).options if devices[each.position].id in given)
        return sum(max(1, each.copies_within(given[devices[each.position].id])) for each in options)

    def _nodes_left_by(self, pods: Iterable[Hashable]) -> Iterator[str]:
        return (node for pod in pods for grant in self._grants_of.get(pod, ()) for node in self.nodes_of(grant))

    def _counts(self, name: str, below: float) -> _Counts:
        """Only the nodes that have changed since the last time are counted again."""
        column, size = self.columns[name], len(self._names)
        if below not in column.counts and len(column.counts) >= _MOST_COUNTS:
            column.counts.clear()
        counts = column.counts.get(below) or column.counts.setdefault(below, _Counts(_NO_ROWS, _NO_ROWS, 0))
        if more := size - len(counts.by_row):
            counts.by_row, counts.states = np.pad(counts.by_row, (0, more)), np.pad(counts.states, (0, more))
        if counts.version != self._version:
            leaving = Leaving(below=below)
            for row in np.flatnonzero(self._changed_at > counts.version).tolist():
                offer = column.offers.get(node := self._names[row])
                state = _state(offer, frozenset(self.used(node, leaving).items())) if offer else (0, 0)
                counts.by_row[row], counts.states[row] = state
            counts.version = self._version
        return counts

    def _touch(self, node: str) -> None:
        row = self._row_of(node)
        if row >= len(self._changed_at):
            self._changed_at = np.pad(self._changed_at, (0, len(self._names) - len(self._changed_at)))
        self._version += 1
        self._changed_at[row] = self._version


def _ends(grant: Grant, leaving: Leaving) -> bool:
    if grant.priority < leaving.below:
        return True
    return bool(grant.users and leaving.pods) and all(user in leaving.pods for user in grant.users)


def _keep(index: dict[_Key, list[_Item]], key: _Key, items: list[_Item]) -> None:
    if items:
        index[key] = items
    else:
        del index[key]


@lru_cache(maxsize=4096)
def _shared(options: tuple[Option, ...]) -> Offer:
    return Offer(options)


@lru_cache(maxsize=4096)
def _state(offer: Offer, used: Taken) -> tuple[int, int]:
    """How many copies are free, and a number that no other state gets."""
    return offer.copies(Used(dict(used))), next(_STATE_NUMBERS)
