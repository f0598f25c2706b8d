"""Who uses or holds what on each node.

A pod's room is counted once, whatever stage it is in: first as a slot of a hold, then as a placement from the
moment its Binding is sent. The watch only confirms a placement, so there is no gap in which the room looks free.
"""

from collections.abc import Container, Hashable, Iterable, Iterator, Mapping
from typing import Protocol

import numpy as np

from extender.ledger.devices import DeviceTable, Grant
from extender.ledger.first_fit import stock
from extender.ledger.holds import Hold, HoldKind, Rank, Slot, Tier
from extender.ledger.neighbours import Neighbours, Occupant
from extender.ledger.nodes import Columns, Node, NodeTable
from extender.ledger.offers import NO_OFFER, Offer
from extender.ledger.room import Room
from extender.objects.pods import Pod
from extender.objects.quantity import total
from extender.objects.shapes import Placement, Shape


class Account(Protocol):
    """Is told of all that the ledger counts (`sign` is 1) and stops counting (-1)."""

    def count_pod(self, pod: Pod, node: str, sign: int) -> None: ...

    def count_slot(self, slot: Slot, sign: int) -> None: ...

    def clear(self) -> None:
        """The ledger is about to count everything afresh."""


class Ledger:
    def __init__(self) -> None:
        self.nodes = NodeTable()
        self.neighbours = Neighbours(self.occupied, self._occupants_of)
        self.devices = DeviceTable(self.nodes.row, self.nodes.names)
        self.used = Columns(self.nodes)
        self.movable: dict[int, Columns] = {}  # the part of `used` that can leave, by priority
        self.holds: dict[Hold, None] = {}
        self.cleared: dict[Hold, None] = {}  # those of them that pods were evicted for
        self.drains: dict[Hold, None] = {}  # those of them that are drains
        self.spares: dict[Hold, None] = {}
        self.booked: dict[Hold, Columns] = {}  # what each reservation among them keeps
        # Pods that count against a reserved part of their node, by UID, and the teams of that reservation.
        self.in_reserved_part: dict[str, Container[str]] = {}
        self.accounts: list[Account] = []
        self.openings = 0  # rises whenever room may have appeared
        self.closings = 0  # rises whenever a pod takes room, or a node goes
        self.disturbed: dict[str, None] = {}  # nodes with slots that may no longer fit
        self.writes = 0  # rises before the books are touched, so that an error can be known to have come amid that
        self._bookings = 0
        self._node_of: dict[str, str] = {}
        self._residents: dict[str, dict[str, Pod]] = {}
        self._held: dict[Tier, Columns] = {}
        self._slots: dict[str, dict[Slot, None]] = {}

    @property
    def changes(self) -> int:
        """Rises with any change that could spoil a plan."""
        return self.openings + self.closings + self._bookings

    def rebuild(self, placed: Iterable[tuple[Pod, str]]) -> None:
        """Count everything afresh, with these pods on these nodes and no hold."""
        placed = list(placed)
        self.neighbours, self.used = Neighbours(self.occupied, self._occupants_of), Columns(self.nodes)
        for table in (
            self.movable,
            self.holds,
            self.cleared,
            self.drains,
            self.spares,
            self.booked,
            self.in_reserved_part,
            self.disturbed,
            self._node_of,
            self._residents,
            self._held,
            self._slots,
        ):
            table.clear()
        for account in self.accounts:
            account.clear()
        self.openings += 1
        for pod, node in placed:
            self.place(pod, node)

    def put_node(self, node: Node) -> bool:
        changed = self.nodes.put(node)
        if changed:
            self.openings += 1
            self.disturb(node.name)
        return changed

    def remove_node(self, name: str) -> None:
        self.nodes.remove(name)
        self.nodes.layout += 1
        self.closings += 1
        self.disturb(name)
        self._recycle(name)

    def put_offer(self, column: str, node: str, offer: Offer, capacity: int) -> None:
        """The node's devices that suit a column. `capacity` also counts those that are tainted."""
        resized = self.nodes.put_amount(node, column, stock(offer, frozenset()).copies, capacity)
        if self.devices.put_offer(column, node, offer) or resized:
            self.nodes.changed()
            self.openings += 1
            self.disturb(node)

    def drop_column(self, column: str) -> None:
        for row in np.flatnonzero(self.nodes.capacity[column]).tolist():
            self.put_offer(column, self.nodes.names[row], NO_OFFER, 0)
        self.devices.drop_column(column)
        self.nodes.resources.discard(column)
        for columns in (
            self.nodes.allocatable,
            self.nodes.capacity,
            self.used,
            *self.movable.values(),
            *self._held.values(),
            *self.booked.values(),
        ):
            columns.forget(column)

    def put_grant(self, owner: Hashable, grant: Grant | None) -> None:
        old = self.devices.grants.get(owner)
        nodes = self.devices.put_grant(owner, grant)
        if (old and old.devices) != (grant and grant.devices):
            self.openings += old is not None
            self.closings += grant is not None
            for node in nodes:
                self.disturb(node)

    def node_of(self, uid: str) -> str | None:
        return self._node_of.get(uid)

    def residents(self, node: str) -> Mapping[str, Pod]:
        return self._residents.get(node, {})

    @property
    def pod_count(self) -> int:
        return len(self._node_of)

    def slots_on(self, node: str) -> Iterable[Slot]:
        return self._slots.get(node, ())

    def place(self, pod: Pod, node: str) -> None:
        """Count the pod on the node, in place of whatever was counted for its UID."""
        if self._node_of.get(pod.uid) == node:
            counted = self._residents[node][pod.uid]
            if _footprint(counted) == _footprint(pod):
                self._residents[node][pod.uid] = pod
                return
        self.unplace(pod.uid)
        self._node_of[pod.uid] = node
        self._residents.setdefault(node, {})[pod.uid] = pod
        self._count_pod(pod, node, 1)
        self.closings += 1
        self.disturb(node)

    def unplace(self, uid: str) -> None:
        node = self._node_of.pop(uid, None)
        if node is None:
            return
        self._count_pod(self._residents[node].pop(uid), node, -1)
        if not self._residents[node]:
            del self._residents[node]
            self._recycle(node)
        self.openings += 1

    def book(self, slot: Slot) -> None:
        """Whoever books on room that lower tiers hold also calls `disturb`."""
        self.holds[slot.hold] = slot.hold.slots[slot] = None
        self._slots.setdefault(slot.node, {})[slot] = None
        if slot.hold.kind is HoldKind.DRAIN:
            self.drains[slot.hold] = None
        elif slot.hold.kind is HoldKind.SPARE:
            self.spares[slot.hold] = None
        self._count_slot(slot, 1)
        self._bookings += 1

    def cancel(self, slot: Slot, *, filled: bool = False) -> None:
        """Give a slot up. If its pod takes its place, no room appears."""
        del slot.hold.slots[slot], self._slots[slot.node][slot]
        if not slot.hold.slots:
            del self.holds[slot.hold]
            self.cleared.pop(slot.hold, None)
            self.drains.pop(slot.hold, None)
            self.spares.pop(slot.hold, None)
        if not self._slots[slot.node]:
            del self._slots[slot.node]
        self._count_slot(slot, -1)
        if not slot.hold.slots:
            self.booked.pop(slot.hold, None)
        self._recycle(slot.node)
        self.openings += not filled

    def reshape(self, slot: Slot, shape: Shape) -> None:
        """Its pod has been granted devices, which the slot must no longer count."""
        self._count_slot(slot, -1)
        slot.placement = Placement(shape, slot.node)
        self._count_slot(slot, 1)

    def drop(self, hold: Hold) -> None:
        for slot in list(hold.slots):
            self.cancel(slot)

    def regrade(self, hold: Hold, kind: HoldKind, rank: Rank) -> None:
        self.openings += rank.tier < hold.rank.tier
        if kind is hold.kind and rank.tier == hold.rank.tier:
            hold.rank = rank
            return
        for slot in hold.slots:
            self._count_slot(slot, -1)
            if hold.kind.ahead_of_room:
                self.disturb(slot.node)
        hold.kind, hold.rank = kind, rank
        for slot in hold.slots:
            self._count_slot(slot, 1)

    def disturb(self, node: str) -> None:
        if node in self._slots:
            self.disturbed[node] = None

    def room(self, tier: Tier | None = None) -> Room:
        """What is free to someone of this tier, or with none, what nobody uses or holds."""
        held = (columns for other, columns in self._held.items() if tier is None or other >= tier)
        return Room(self.nodes, self.devices, (self.used, *held))

    def unused_room(self) -> Room:
        return Room(self.nodes, self.devices, (self.used,))

    def refills(self, pod: Pod, namespace: str) -> bool:
        """Whether the pod's room would go back to a reservation, and not to that namespace, if the pod left."""
        return pod.uid in self.in_reserved_part and namespace not in self.in_reserved_part[pod.uid]

    def yields_to(self, tier: Tier) -> bool:
        return any(hold.rank.tier < tier for hold in self.holds)

    def shortages(self, node: str, slots: Iterable[Slot]) -> set[str]:
        """The resources that the node lacks for these slots, beside the pods that are on it."""
        room, row = self.unused_room(), self.nodes.row(node)
        wanted = total((slot.shape.requests, 1) for slot in slots)
        columns = {name: column for name in wanted if (column := room.column_on(row, name))}
        short = {
            name
            for name in wanted.keys() - columns.keys()
            if wanted[name] > room.allocatable(name)[row] - self.used[name][row]
        }
        if columns:
            by_column = total((((column, wanted[name]),), 1) for name, column in columns.items())
            contested = self.devices.contested(node, room.promised_on(row), by_column)
            short.update(name for name, column in columns.items() if column in contested)
        return short

    def _count_pod(self, pod: Pod, node: str, sign: int) -> None:
        self.writes += 1
        row = self.nodes.row(node)
        self.used.add(row, requests := pod.ungranted, sign)
        if not pod.tied_to_node:
            if pod.priority not in self.movable:
                self.movable[pod.priority] = Columns(self.nodes)
            self.movable[pod.priority].add(row, requests, sign)
        self.neighbours.count(pod.uid, pod, row, sign)
        for account in self.accounts:
            account.count_pod(pod, node, sign)

    def _count_slot(self, slot: Slot, sign: int) -> None:
        self.writes += 1
        tier = slot.hold.rank.tier
        if tier not in self._held:
            self._held[tier] = Columns(self.nodes)
        self._held[tier].add(self.nodes.row(slot.node), slot.shape.requests, sign)
        if slot.hold.kind is HoldKind.RESERVATION:
            self.booked.setdefault(slot.hold, Columns(self.nodes)).add(
                self.nodes.row(slot.node), slot.shape.requests, sign
            )
        if _is_neighbour(slot):
            self.neighbours.count(slot, slot.shape.pod, self.nodes.row(slot.node), sign)
        for account in self.accounts:
            account.count_slot(slot, sign)

    def occupied(self) -> list[str]:
        return list(dict.fromkeys((*self._residents, *self._slots)))

    def _occupants_of(self, node: str) -> Iterator[tuple[Occupant, Pod, int]]:
        pods, slots = self._residents.get(node, {}), self.slots_on(node)
        if pods or slots:
            row = self.nodes.row(node)
            yield from ((uid, pod, row) for uid, pod in pods.items())
            yield from ((slot, slot.shape.pod, row) for slot in filter(_is_neighbour, slots))

    def _recycle(self, node: str) -> None:
        if node not in self._residents and node not in self._slots and node not in self.devices.on_node:
            self.nodes.recycle(node)


def _footprint(pod: Pod) -> tuple[object, ...]:
    amounts = (pod.requests, pod.granted, pod.device_costs)
    return (*amounts, pod.priority, pod.tied_to_node, pod.labels, pod.constraints, pod.terminating)


def _is_neighbour(slot: Slot) -> bool:
    return not slot.hold.kind.is_on_the_calendar
