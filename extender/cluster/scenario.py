"""The one what-if: the ledger as it would be with some pods or holds gone, and with some placements made.

A scenario never changes the ledger. Planning, preemption, claims, the verbs and the commands differ only in the
scenario that they ask about.
"""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice

import numpy as np

from extender.cluster.state import Cluster
from extender.ledger.devices import Leaving
from extender.ledger.holds import Hold, HoldKind, Slot, Standing, Tier
from extender.ledger.neighbours import Occupant
from extender.ledger.nodes import Columns, Ints, Mask, NodeTable
from extender.ledger.room import Room
from extender.objects.constraints import HostPort
from extender.objects.disks import InlineDisk
from extender.objects.pods import Pod
from extender.objects.selectors import PodTerm, matches
from extender.objects.shapes import Placement, Shape

_EVERY_HOLD = Tier(False, Standing.ORDINARY, -(1 << 63))
_LEAVING_AT_A_TIME = 500


class Occupants:
    """Some of a scenario's occupants."""

    def __init__(self, scenario: "Scenario", among: Callable[[], Mask], includes: Callable[[Shape], bool]) -> None:
        """`among` picks them from the table of occupants, and `includes` from the scenario's added placements."""
        self._scenario, self._among = scenario, among
        nodes, table = scenario.nodes, scenario.cluster.ledger.neighbours.table
        added = nodes.rows(node for shape, node in scenario.added if includes(shape))
        counts = (
            np.bincount(np.concatenate((table.node_rows[mask], added)), minlength=nodes.size) for mask in self._masks()
        )
        self.staying: Ints = next(counts)  # by the row of their node
        self.present: Ints = next(counts)  # also those that may leave

    def that_may_leave(self, on: Mask) -> list[Pod]:
        cluster, (staying, present) = self._scenario.cluster, self._masks()
        table = cluster.ledger.neighbours.table
        rows = np.flatnonzero(present & ~staying & on[table.node_rows])
        return [cluster.pods.get(pod.uid, pod) for row in rows.tolist() if (pod := table.pods[row])]

    def _masks(self) -> tuple[Mask, Mask]:
        scenario, table = self._scenario, self._scenario.cluster.ledger.neighbours.table
        present = self._among() & ~table.mask(scenario.gone)
        return present & ~table.mask(scenario.may_leave) & (table.priorities >= scenario.may_leave_below), present


@dataclass(frozen=True, eq=False)
class Scenario:
    """Its answers are worked out once, so make a new scenario after the ledger has changed."""

    cluster: Cluster
    holds_from: Tier | None = _EVERY_HOLD  # holds of a lower tier take no room; with None, no hold does
    gone: frozenset[Occupant] = frozenset()
    added: tuple[Placement, ...] = ()
    # Those that may leave are judged in a pod's favour: their room is free and they repel nobody, yet they attract.
    may_leave: frozenset[Occupant] = frozenset()
    may_leave_below: float = -math.inf  # so may all of a lower priority
    lifted: frozenset[Hold] = frozenset()  # reservations that take no room. They can have a slot on every node.

    def for_tier(self, tier: Tier) -> "Scenario":
        return replace(self, holds_from=tier)

    def without_holds(self) -> "Scenario":
        return replace(self, holds_from=None)

    def without(self, leaving: Iterable[Pod | Slot]) -> "Scenario":
        gone = [each if isinstance(each, Slot) else each.uid for each in leaving]
        return replace(self, gone=self.gone.union(gone)) if gone else self

    def opening(self, holds: Collection[Hold]) -> "Scenario":
        """With the room of these holds free."""
        if not holds:
            return self
        lifted = self.lifted.union(hold for hold in holds if hold.kind is HoldKind.RESERVATION)
        slots = (slot for hold in holds if hold not in lifted for slot in hold.slots)
        return replace(self, gone=self.gone.union(slots), lifted=lifted)

    def with_(self, placements: Iterable[Placement]) -> "Scenario":
        return replace(self, added=(*self.added, *placements))

    def perhaps_without(self, pods: Iterable[Pod] = (), below: float = -math.inf) -> "Scenario":
        """The best that could come of evicting any of these pods, or any of a priority below this."""
        return replace(self, may_leave=frozenset(pod.uid for pod in pods), may_leave_below=below)

    def present(self) -> "Scenario":
        """With every pod that exists, and the holds of every tier. Slots that were thought away stay so."""
        slots = frozenset(each for each in self.gone if isinstance(each, Slot))
        return Scenario(self.cluster, gone=slots, lifted=self.lifted)

    def emptied(self) -> "Scenario":
        """The best that waiting could bring: only the pods that are tied to their nodes are sure to stay."""
        return Scenario(self.cluster, None, self.gone, may_leave_below=math.inf, lifted=self.lifted)

    @property
    def is_emptied(self) -> bool:
        return self.may_leave_below == math.inf

    @property
    def nodes(self) -> NodeTable:
        return self.cluster.nodes

    @cached_property
    def room(self) -> Room:
        if not (self.gone or self.added or self.may_leave or self.may_leave_below > -math.inf):
            return self._ledgers_room()
        freed, leaving = Columns(self.nodes), self.gone | self.may_leave
        self._count_freed(leaving, freed)
        return self._room_with(freed, leaving)

    def work_out_room(self) -> Iterator[int]:
        """Where very many leave, do this before asking for `room`. It yields the steps that it spends."""
        freed, leaving = Columns(self.nodes), self.gone | self.may_leave
        rest = iter(leaving)
        while some := list(islice(rest, _LEAVING_AT_A_TIME)):
            self._count_freed(some, freed)
            yield 6 * len(some)
        self.__dict__["room"] = self._room_with(freed, leaving)

    def _ledgers_room(self) -> Room:
        ledger = self.cluster.ledger
        if self.holds_from is None:
            return ledger.unused_room()
        room = ledger.room(self.holds_from)
        return room.plus(*(ledger.booked[it] for it in self.lifted if it in ledger.booked)) if self.lifted else room

    def _count_freed(self, leaving: Iterable[Occupant], freed: Columns) -> None:
        ledger, below = self.cluster.ledger, self.may_leave_below
        for each in leaving:
            if isinstance(each, Slot):
                is_counted = self.holds_from is not None and each.hold.rank.tier >= self.holds_from
                if is_counted and each in each.hold.slots and each.hold not in self.lifted:
                    freed.add(self.nodes.row(each.node), each.shape.requests)
            elif node := ledger.node_of(each):
                pod = ledger.residents(node)[each]
                if pod.priority >= below or pod.tied_to_node:
                    freed.add(self.nodes.row(node), pod.ungranted)

    def _room_with(self, freed: Columns, leaving: frozenset[Occupant]) -> Room:
        ledger, below = self.cluster.ledger, self.may_leave_below
        for shape, node in self.added:
            freed.add(self.nodes.row(node), shape.requests, -1)
        lower = (columns for priority, columns in ledger.movable.items() if priority < below)
        return self._ledgers_room().plus(freed, *lower, leaving=Leaving(leaving, below))

    def slots(self, among: Iterable[Slot]) -> list[Slot]:
        return [slot for slot in among if slot not in self.gone and slot.hold not in self.lifted]

    def occupants(self, node: str) -> Iterator[tuple[Pod | Shape, bool]]:
        """Each pod on the node and each shape with a slot or a placement there, and whether it is sure to stay."""
        ledger = self.cluster.ledger
        for uid, pod in ledger.residents(node).items():
            if uid not in self.gone:
                yield pod, uid not in self.may_leave and (pod.priority >= self.may_leave_below or pod.tied_to_node)
        yield from ((slot.shape, True) for slot in self.slots(ledger.slots_on(node)) if self._is_coming(slot))
        yield from ((shape, True) for shape, its_node in self.added if its_node == node)

    def coming(self) -> Iterator[Placement]:
        """The placements of pods that are not on their nodes yet."""
        for hold in self.cluster.ledger.holds:
            if not (hold.kind.is_on_the_calendar or self.is_emptied):
                yield from (slot.placement for slot in self.slots(hold.slots))
        yield from self.added

    def selected_by(self, terms: tuple[PodTerm, ...], *, terminating: bool = True) -> Occupants:
        """Those that every one of the terms selects."""
        namespaces, neighbours = self.cluster.namespaces, self.cluster.ledger.neighbours

        def among() -> Mask:
            selected: Mask = np.logical_and.reduce([neighbours.table.selected_by(term, namespaces) for term in terms])
            return selected if terminating else selected & ~neighbours.table.terminating

        return self._selection(
            (terms, terminating), among, lambda shape: all(namespaces.selects(term, shape.pod) for term in terms)
        )

    def using(self, wanted: HostPort | InlineDisk) -> Occupants:
        """Those whose host port or disk collides with this one."""
        users = [users for used, users in self.cluster.ledger.neighbours.using.items() if wanted.collides(used)]
        return self._listed(
            wanted, users, lambda shape: any(map(wanted.collides, shape.constraints.ports + shape.constraints.disks))
        )

    def mounting(self, claim: tuple[str, str]) -> Occupants:
        users = self.cluster.ledger.neighbours.mounting.get(claim, set())
        return self._listed(
            claim, [users], lambda shape: shape.pod.namespace == claim[0] and claim[1] in shape.pod.pvcs
        )

    def with_anti_affinity(self, terms: frozenset[PodTerm]) -> Occupants:
        """Those that have any of the terms."""
        holders = [self.cluster.ledger.neighbours.repelling.get(term, set()) for term in terms]
        return self._listed(terms, holders, lambda shape: not terms.isdisjoint(shape.constraints.anti_affinity))

    def terms_against(self, pod: Pod) -> list[PodTerm]:
        """Others' anti-affinity terms that match the pod's labels, whichever namespaces they are for."""
        terms = self.cluster.ledger.neighbours.may_repel(pod) | self._terms_added
        return [term for term in terms if matches(term.selector, pod.labels)]

    @cached_property
    def _terms_added(self) -> set[PodTerm]:
        return {term for shape, _ in self.added for term in shape.constraints.anti_affinity}

    def _is_coming(self, slot: Slot) -> bool:
        return not (slot.hold.kind.is_on_the_calendar or self.is_emptied)

    def _listed(self, key: Hashable, groups: Sequence[set[Occupant]], includes: Callable[[Shape], bool]) -> Occupants:
        return self._selection(key, lambda: self.cluster.ledger.neighbours.table.mask(chain(*groups)), includes)

    def _selection(self, key: Hashable, among: Callable[[], Mask], includes: Callable[[Shape], bool]) -> Occupants:
        if key not in self._selections:
            self._selections[key] = Occupants(self, among, includes)
        return self._selections[key]

    @cached_property
    def _selections(self) -> dict[Hashable, Occupants]:
        return {}
