"""The one what-if: the ledger as it would be with some pods or holds gone, and with some placements made.

A scenario never changes the ledger. Planning, preemption, claims, the verbs and the commands differ only in the
scenario that they ask about.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from extender.cluster.constraints import HostPort
from extender.cluster.holds import Slot, Tier
from extender.cluster.neighbours import Occupant
from extender.cluster.nodes import Columns, Ints, Mask, NodeTable
from extender.cluster.pods import Pod
from extender.cluster.room import Room
from extender.cluster.selectors import PodTerm
from extender.cluster.shapes import Placement
from extender.cluster.state import Cluster

_EVERY_HOLD = Tier(False, -(1 << 63))


class Crowd(NamedTuple):
    """Some of a scenario's occupants, counted by the row of their node."""

    staying: Ints
    present: Ints  # also those that may leave


@dataclass(frozen=True, eq=False)
class Scenario:
    """Its room is worked out once, so make a new scenario after the ledger has changed."""

    cluster: Cluster
    holds_from: Tier | None = _EVERY_HOLD  # holds of a lower tier take no room; with None, no hold does
    gone: frozenset[Occupant] = frozenset()
    added: tuple[Placement, ...] = ()
    # Those that may leave are judged in a pod's favour: their room is free and they repel nobody, yet they attract.
    may_leave: frozenset[Occupant] = frozenset()
    may_leave_below: float = -math.inf  # so may all of a lower priority

    def for_tier(self, tier: Tier) -> "Scenario":
        return replace(self, holds_from=tier)

    def without_holds(self) -> "Scenario":
        return replace(self, holds_from=None)

    def without(self, leaving: Iterable[Pod | Slot]) -> "Scenario":
        gone = [each if isinstance(each, Slot) else each.uid for each in leaving]
        return replace(self, gone=self.gone.union(gone)) if gone else self

    def with_(self, placements: Iterable[Placement]) -> "Scenario":
        return replace(self, added=(*self.added, *placements))

    def perhaps_without(self, pods: Iterable[Pod] = (), below: float = -math.inf) -> "Scenario":
        """The best that could come of evicting any of these pods, or any of a priority below this."""
        return replace(self, may_leave=frozenset(pod.uid for pod in pods), may_leave_below=below)

    def present(self) -> "Scenario":
        """With every pod that exists, and the holds of every tier. Slots that were thought away stay so."""
        return Scenario(self.cluster, gone=frozenset(each for each in self.gone if isinstance(each, Slot)))

    def emptied(self) -> "Scenario":
        """The best that waiting could bring: only the pods that are tied to their nodes are sure to stay."""
        return Scenario(self.cluster, None, self.gone, may_leave_below=math.inf)

    @property
    def is_emptied(self) -> bool:
        return self.may_leave_below == math.inf

    @property
    def nodes(self) -> NodeTable:
        return self.cluster.nodes

    @cached_property
    def room(self) -> Room:
        ledger, below = self.cluster.ledger, self.may_leave_below
        room = ledger.unused_room() if self.holds_from is None else ledger.room(self.holds_from)
        if not (self.gone or self.added or self.may_leave or below > -math.inf):
            return room
        freed = Columns(self.nodes)
        for each in self.gone | self.may_leave:
            if isinstance(each, Slot):
                if each in each.hold.slots and self.holds_from is not None and each.hold.rank.tier >= self.holds_from:
                    freed.add(self.nodes.row(each.node), each.shape.requests)
            elif node := ledger.node_of(each):
                pod = ledger.residents(node)[each]
                if pod.priority >= below or pod.tied_to_node:
                    freed.add(self.nodes.row(node), pod.requests)
        for shape, node in self.added:
            freed.add(self.nodes.row(node), shape.requests, -1)
        return room.plus(freed, *(columns for priority, columns in ledger.movable.items() if priority < below))

    def slots(self, among: Iterable[Slot]) -> list[Slot]:
        return [slot for slot in among if slot not in self.gone]

    def selected_by(self, term: PodTerm) -> Crowd:
        selected = self.cluster.ledger.neighbours.table.selected_by(term)
        return self._crowd(selected, lambda pod: term.selects(pod.namespace, pod.labels))

    def using(self, port: HostPort) -> Crowd:
        users = (users for used, users in self.cluster.ledger.neighbours.ports.items() if used.collides(port))
        return self._crowd(self._mask(chain(*users)), lambda pod: any(map(port.collides, pod.constraints.ports)))

    def repelling(self, pod: Pod) -> Iterator[tuple[PodTerm, Crowd]]:
        """Each anti-affinity term of others that selects the pod, and those that have it."""
        known = self.cluster.ledger.neighbours.repelling
        for term in dict.fromkeys(chain(known, *(shape.constraints.anti_affinity for shape, _ in self.added))):
            if term.selects(pod.namespace, pod.labels):
                yield term, self._crowd(self._mask(known.get(term, ())), partial(_has_term, term))

    def _crowd(self, among: Mask, includes: Callable[[Pod], bool]) -> Crowd:
        table = self.cluster.ledger.neighbours.table
        present = among & ~self._mask(self.gone)
        staying = present & ~self._mask(self.may_leave) & (table.priorities >= self.may_leave_below)
        added = self.nodes.rows(node for shape, node in self.added if includes(shape.pod))
        rows = (np.concatenate((table.node_rows[mask], added)) for mask in (staying, present))
        return Crowd(*(np.bincount(each, minlength=self.nodes.size) for each in rows))

    def _mask(self, occupants: Iterable[Occupant]) -> Mask:
        table = self.cluster.ledger.neighbours.table
        mask = np.zeros(len(table.pods), np.bool_)
        mask[[table.rows[each] for each in occupants if each in table.rows]] = True
        return mask


def _has_term(term: PodTerm, pod: Pod) -> bool:
    return term in pod.constraints.anti_affinity
