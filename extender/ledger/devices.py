"""Every node's devices, the grants on them, and how many each kind of request could still get.

A source, such as DRA, publishes the devices and the grants, and says which devices suit a kind of request. Each kind
is then a column of counts by node, which plans and packing read as they read any other resource.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np

from extender.ledger.measures import COPIES, GAVE_UP, STATE, Measure, Measured, in_stock, put
from extender.ledger.nodes import Ints
from extender.ledger.offers import NO_OFFER, Amounts, Layout, Offer, Option, Taken, Used, as_key
from extender.ledger.promises import serve_all

DeviceId = tuple[str, ...]

_Key = TypeVar("_Key")
_Item = TypeVar("_Item")
_MOST_MEASURED = 32  # kept for one column


class Device(NamedTuple):
    id: DeviceId
    layout: Layout


@dataclass(slots=True, eq=False)
class Grant:
    """Devices that are given out. No amounts means all of a device."""

    claim: tuple[str, str]
    devices: tuple[tuple[DeviceId, Amounts | None], ...]
    users: Collection[str] = ()  # the pods, by UID, after the last of which it ends
    priority: float = math.inf  # the highest of theirs; infinite if one never leaves


class Leaving(NamedTuple):
    """The pods that a what-if thinks away."""

    pods: Collection[Hashable] = ()
    below: float = -math.inf  # and all of a lower priority


NOBODY = Leaving()


@dataclass(slots=True)
class _Column:
    offers: dict[str, Offer] = field(default_factory=dict)  # by node
    kinds: Counter[Offer] = field(default_factory=Counter)  # the same, with how many nodes have each
    # By the measure, and the priority below which all have left.
    measured: dict[tuple[Measure, float], Measured] = field(default_factory=dict)

    def put(self, node: str, offer: Offer) -> None:
        if old := self.offers.pop(node, None):
            self.kinds[old] -= 1
            if not self.kinds[old]:
                del self.kinds[old]
        if offer is not NO_OFFER:
            self.offers[node] = offer
            self.kinds[offer] += 1


class DeviceTable:
    def __init__(self, row_of: Callable[[str], int], names: list[str]) -> None:
        """Counts are by the rows of the node table, whose names these are."""
        self._row_of, self._names = row_of, names
        self.columns: dict[str, _Column] = {}
        self.on_node: dict[str, tuple[Device, ...]] = {}
        self.grants: dict[Hashable, Grant] = {}
        # Extended resources that a column serves on nodes which lack them. With no column, nobody can count those.
        self.aliases: dict[str, str] = {}
        self.with_alternatives: set[str] = set()  # columns
        self._node_of: dict[DeviceId, str] = {}
        self._grants_on: dict[DeviceId, list[tuple[Grant, Amounts | None]]] = {}
        self._grants_of: dict[Hashable, list[Grant]] = {}  # by user
        self._overlaps: dict[tuple[str, str], bool] = {}
        self._divided: dict[str, bool] = {}
        self._taken: dict[str, Taken] = {}  # by node, with nobody leaving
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
            column.put(node, NO_OFFER)
        self._offers_changed()
        self.on_node[node] = devices
        if not devices:
            del self.on_node[node]
        self._touch(node)

    def add_column(self, name: str, *, has_alternatives: bool) -> None:
        self.columns[name] = _Column()
        self.with_alternatives.update([name] * has_alternatives)

    def drop_column(self, name: str) -> None:
        del self.columns[name]
        self.with_alternatives.discard(name)
        self._offers_changed()

    def put_offer(self, column: str, node: str, offer: Offer) -> bool:
        """Whether that changed anything."""
        if offer.equals(self.offer(column, node)):
            return False
        self.columns[column].put(node, offer)
        self._offers_changed()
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
        return self.columns[column].offers.get(node, NO_OFFER) if column in self.columns else NO_OFFER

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

    def parts_of(self, grant: Grant) -> Iterator[Option | None]:
        """What it has of each of its devices. None for one that is not published."""
        for device_id, amounts in grant.devices:
            devices = self.on_node.get(self._node_of.get(device_id, ""), ())
            yield next((each.layout.option(amounts) for each in devices if each.id == device_id), None)

    def overlap(self, one: str, other: str) -> bool:
        """Whether some card suits both columns."""
        if (one, other) not in self._overlaps:
            offers = self.columns[one].offers if one in self.columns else {}
            pairs = {(offer, self.offer(other, node)) for node, offer in offers.items()}
            self._overlaps[one, other] = any(first.overlaps(second) for first, second in pairs)
        return self._overlaps[one, other]

    def is_divided(self, column: str) -> bool:
        """Whether it counts shares or partitions on some node, and not whole cards alone."""
        if column not in self.columns:
            return False
        if column not in self._divided:
            self._divided[column] = not all(each.is_of_whole_cards for each in self.columns[column].kinds)
        return self._divided[column]

    def gives_a_card_each(self, column: str) -> bool:
        return all(each.gives_a_card_each for each in self.columns[column].kinds)

    def taken(self, node: str, leaving: Leaving = NOBODY) -> Taken:
        if leaving is NOBODY and (known := self._taken.get(node)) is not None:
            return known
        used = Used()
        for device in self.on_node.get(node, ()):
            for grant, amounts in self._grants_on.get(device.id, ()):
                if not _ends(grant, leaving):
                    device.layout.option(amounts).take(used)
        taken = _shared(as_key(used))
        if leaving is NOBODY and node in self.on_node:
            self._taken[node] = taken
        return taken

    def forecast(self, node: str, leaving: Leaving, promised: Mapping[str, int]) -> tuple[Taken, dict[str, int]]:
        """What is used once so much of each column is taken as well, and how much of each there was no room for."""
        promised = {column: count for column, count in promised.items() if count > 0}
        wanted = tuple((self.offer(column, node), count) for column, count in promised.items())
        taken, unmet = serve_all(wanted, self.taken(node, leaving))
        return taken, dict(zip(promised, unmet, strict=True))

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
        free: Ints = self._measured(column, in_stock, leaving.below)[COPIES]
        free = free - promised[column] if column in promised else free.copy()
        for rows, offer, taken, unmet in self._forecasts(column, leaving, promised, but_for=column):
            free[rows] = in_stock(offer, taken)[COPIES] - unmet
        return free

    def measure(self, column: str, measure: Measure, leaving: Leaving, promised: Mapping[str, Ints]) -> Ints:
        """By figure and row, once all that is promised has been taken. Do not alter the array."""
        values = known = self._measured(column, measure, leaving.below)
        for rows, offer, taken, _ in self._forecasts(column, leaving, promised):
            values = values.copy() if values is known else values
            put(values, rows, measure(offer, taken))
        return values

    def gave_up(self, column: str) -> bool:
        """Whether on some node the search ended before it knew how many fit."""
        return column in self.columns and bool(self._measured(column, in_stock, NOBODY.below)[GAVE_UP].any())

    def alike(
        self, rows: list[int], columns: Iterable[str], leaving: Leaving, promised: Mapping[str, Ints], *traits: Ints
    ) -> Collection[list[int]]:
        """The rows in groups that no forecast for these columns tells apart, so that one can stand for the rest."""
        known = (column for column in dict.fromkeys((*columns, *promised)) if column in self.columns)
        states = [self._measured(column, in_stock, leaving.below)[STATE] for column in known]
        left = self._rows_left_by(leaving.pods)
        index = np.array(rows, np.int64)
        groups: dict[Hashable, list[int]] = {}
        for row, *key in zip(
            rows, *(each[index].tolist() for each in (*states, *promised.values(), *traits)), strict=True
        ):
            groups.setdefault(row if row in left else tuple(key), []).append(row)
        return groups.values()

    def freed_by(self, grant: Grant, column: str, node: str) -> int:
        """How many of the column's cards on the node the grant has, or has a part of."""
        cards = {card for part in self.parts_of(grant) if part for card in part.cards}
        return len(cards.intersection(self.offer(column, node).cards)) if node in self.nodes_of(grant) else 0

    def _forecasts(
        self, column: str, leaving: Leaving, promised: Mapping[str, Ints], but_for: str = ""
    ) -> Iterator[tuple[list[int], Offer, Taken, int]]:
        """Each group of rows that someone leaves or has been promised, with what the column then lacks there."""
        rivals = {other: by_row for other, by_row in promised.items() if other == column or self.overlap(column, other)}
        rows = {row for other in rivals if other != but_for for row in np.flatnonzero(rivals[other]).tolist()}
        rows |= self._rows_left_by(leaving.pods)
        for alike in self.alike(list(rows), [column], leaving, rivals) if rows else ():
            node = self._names[alike[0]]
            taken, unmet = self.forecast(node, leaving, {other: int(rivals[other][alike[0]]) for other in rivals})
            yield alike, self.offer(column, node), taken, unmet.get(column, 0)

    def _rows_left_by(self, pods: Iterable[Hashable]) -> set[int]:
        grants = (grant for pod in (pods if self._grants_of else ()) for grant in self._grants_of.get(pod, ()))
        return {self._row_of(node) for grant in grants for node in self.nodes_of(grant)}

    def _measured(self, name: str, measure: Measure, below: float) -> Ints:
        column = self.columns[name]
        if (known := column.measured.get((measure, below))) is None:
            if len(column.measured) >= _MOST_MEASURED:
                column.measured.clear()
            known = column.measured[measure, below] = Measured(max(len(measure(NO_OFFER, frozenset())), 1))
        known.grow(0, len(self._names))
        if known.version != self._version:
            leaving = NOBODY if below == NOBODY.below else Leaving(below=below)
            for row in np.flatnonzero(self._changed_at > known.version).tolist():
                offer = column.offers.get(node := self._names[row])
                figures = measure(offer, self.taken(node, leaving)) if offer else ()
                known.grow(len(figures), len(self._names))
                put(known.values, row, figures)
            known.version = self._version
        return known.values

    def _offers_changed(self) -> None:
        self._overlaps.clear()
        self._divided.clear()

    def _touch(self, node: str) -> None:
        row = self._row_of(node)
        if row >= len(self._changed_at):
            self._changed_at = np.pad(self._changed_at, (0, len(self._names) - len(self._changed_at)))
        self._version += 1
        self._changed_at[row] = self._version
        self._taken.pop(node, None)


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
def _shared(taken: Taken) -> Taken:
    return taken
