"""Finds the pods that attract or repel others without a scan of all pods.

An occupant is a pod on a node or a slot of a hold. Label selectors are answered from a table with one row for each
occupant, which is built when the first selector is asked about: a cluster without pod affinity never pays for it.
"""

import math
import sys
from array import array
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from extender.ledger.holds import Slot
from extender.ledger.nodes import Domains, Mask
from extender.objects.constraints import HostPort
from extender.objects.disks import Disk, InlineDisk
from extender.objects.namespaces import Namespaces
from extender.objects.pods import Pod
from extender.objects.selectors import PodTerm, Requirement, required_labels

_MOST_LABEL_COLUMNS = 128
_NAMESPACE = "(namespace)"  # no label can be spelled so

Occupant = str | Slot
"""A pod's UID, or a slot."""


class OccupantTable:
    def __init__(self) -> None:
        self.rows: dict[Occupant, int] = {}
        self.pods: list[Pod | None] = []
        self.node_rows = np.zeros(0, np.int64)  # -1 in a vacant row
        self.priorities = np.zeros(0, np.float64)
        self.terminating = np.zeros(0, np.bool_)
        self._vacant: list[int] = []
        self._rows_with: dict[str, array[int]] = {}  # by label key: every row that has it, and some that had
        self._columns: dict[str, Domains] = {}

    def add(self, occupant: Occupant, pod: Pod, node_row: int) -> None:
        if not self._vacant:
            self._grow()
        row = self.rows[occupant] = self._vacant.pop()
        self.pods[row], self.node_rows[row], self.priorities[row] = pod, node_row, _leaves_below(occupant, pod)
        self.terminating[row] = _is_terminating(occupant, pod)
        for key in pod.labels:
            rows = self._rows_with.get(key) or self._rows_with.setdefault(key, array("i"))
            rows.append(row)
            if len(rows) > 2 * len(self.pods):
                self._rows_with[key] = array("i", np.unique(rows).tobytes())
        for key, (ids, numbers) in list(self._columns.items()):
            value = _value(pod, key)
            ids[row] = -1 if value is None else numbers.setdefault(value, len(numbers))
            if len(numbers) > 2 * len(ids):  # mostly the values of pods that have gone
                del self._columns[key]

    def remove(self, occupant: Occupant) -> None:
        row = self.rows.pop(occupant)
        self.pods[row], self.node_rows[row] = None, -1
        self._vacant.append(row)

    def selected_by(self, term: PodTerm, namespaces: Namespaces) -> Mask:
        selected: Mask = self.node_rows >= 0
        if term.namespaces is not None:
            column = self._column(_NAMESPACE)
            names = column.numbers if term.namespace_selector else term.namespaces
            selected &= column.meeting(
                Requirement(_NAMESPACE, "In", tuple(name for name in names if namespaces.covers(term, name)))
            )
        for requirement in term.selector:
            known = requirement.key in self._rows_with
            selected &= self._column(requirement.key).meeting(requirement) if known else requirement.accepts(None)
        return selected

    def mask(self, occupants: Iterable[Occupant]) -> Mask:
        mask = np.zeros(len(self.pods), np.bool_)
        mask[[self.rows[each] for each in occupants if each in self.rows]] = True
        return mask

    def _column(self, key: str) -> Domains:
        column = self._columns.pop(key, None) or self._new_column(key)
        if len(self._columns) >= _MOST_LABEL_COLUMNS:
            del self._columns[next(iter(self._columns))]
        self._columns[key] = column
        return column

    def _new_column(self, key: str) -> Domains:
        """It looks only at pods that have the key, so all columns together cost one pass over all labels."""
        if key == _NAMESPACE:
            return Domains.of([pod.namespace if pod else None for pod in self.pods])
        rows, ids = self._rows_with[key].tolist(), np.full(len(self.pods), -1, np.int64)
        ids[rows], numbers = Domains.of([pod.labels.get(key) if (pod := self.pods[row]) else None for row in rows])
        return Domains(ids, numbers)

    def _grow(self) -> None:
        size, more = len(self.pods), len(self.pods) // 4 + 16
        self._vacant.extend(reversed(range(size, size + more)))
        self.pods.extend([None] * more)
        self.node_rows = np.pad(self.node_rows, (0, more), constant_values=-1)
        self.priorities, self.terminating = np.pad(self.priorities, (0, more)), np.pad(self.terminating, (0, more))
        self._columns = {key: Domains(np.pad(ids, (0, more)), numbers) for key, (ids, numbers) in self._columns.items()}


def _value(pod: Pod, key: str) -> str | None:
    return pod.namespace if key == _NAMESPACE else pod.labels.get(key)


def _is_terminating(occupant: Occupant, pod: Pod) -> bool:
    return pod.terminating and not isinstance(occupant, Slot)


def _leaves_below(occupant: Occupant, pod: Pod) -> float:
    """Its priority, for the question who may leave: a slot only in the long run, and a pod tied to its node never."""
    return sys.float_info.max if isinstance(occupant, Slot) else math.inf if pod.tied_to_node else pod.priority


class Neighbours:
    def __init__(
        self, occupied: Callable[[], list[str]], occupants_of: Callable[[str], Iterable[tuple[Occupant, Pod, int]]]
    ) -> None:
        """`occupied` names the nodes. Each occupant of one comes with its pod and the node's row."""
        self.using: dict[HostPort | InlineDisk, set[Occupant]] = {}
        self.mounting: dict[tuple[str, str], set[Occupant]] = {}  # by claim
        self.inline: dict[Disk | None, set[Occupant]] = {}  # those whose spec names the disk
        self.volume_counts: Counter[int] = Counter()  # by the node's row
        self.repelling: dict[PodTerm, set[Occupant]] = {}  # those that have this anti-affinity term
        self.repelling_by_key: dict[str, set[PodTerm]] = {}  # those terms, by the label keys that they read
        self._repelling_by_label: dict[tuple[str, ...], set[PodTerm]] = {}  # and by one label that they require
        self.repelling_version = 0
        self._occupied, self._occupants_of = occupied, occupants_of
        self._unlisted: list[str] = []  # the nodes that the table has yet to take in
        self._table: OccupantTable | None = None

    @property
    def table(self) -> OccupantTable:
        for _ in self.build_table():
            pass
        assert self._table
        return self._table

    def build_table(self) -> Iterator[int]:
        """A node at a time, yielding the cost of each. Pods may come and go in between."""
        if self._table is None:
            self._table, self._unlisted = OccupantTable(), self._occupied()
        while self._unlisted:
            new = [each for each in self._occupants_of(self._unlisted.pop()) if each[0] not in self._table.rows]
            for each in new:
                self._table.add(*each)
            yield 1 + 3 * len(new)

    def may_repel(self, pod: Pod) -> set[PodTerm]:
        """The anti-affinity terms of others that could select the pod, and a few more."""
        if not self._repelling_by_label:
            return set()
        return set().union(*(self._repelling_by_label.get(label, ()) for label in ((), *pod.labels.items())))

    def count(self, occupant: Occupant, pod: Pod, node_row: int, sign: int) -> None:
        constraints = pod.constraints
        if constraints.ports or constraints.disks:
            _file(self.using, (*constraints.ports, *constraints.disks), occupant, sign)
            _file(self.inline, filter(None, (each.disk for each in constraints.disks)), occupant, sign)
        if pod.pvcs or constraints.disks:
            self.volume_counts[node_row] += sign * (len(pod.pvcs) + len(constraints.disks))
            # A slot's pod is any one of its shape, so only the claims that the shape names are surely its own.
            claims = (
                occupant.shape.volumes.exclusive
                if isinstance(occupant, Slot)
                else [(pod.namespace, name) for name in pod.pvcs]
            )
            _file(self.mounting, claims, occupant, sign)
        for term in constraints.anti_affinity:
            was_known = term in self.repelling
            _file(self.repelling, (term,), occupant, sign)
            if was_known != (term in self.repelling):
                self.repelling_version += 1
                _file(self.repelling_by_key, (requirement.key for requirement in term.selector), term, sign)
                _file(self._repelling_by_label, required_labels(term.selector), term, sign)
        if self._table and sign > 0:
            self._table.add(occupant, pod, node_row)
        elif self._table and occupant in self._table.rows:
            self._table.remove(occupant)


def _file(index: dict[Any, set[Any]], keys: Iterable[Hashable], entry: Hashable, sign: int) -> None:
    for key in keys:
        if sign > 0:
            index.setdefault(key, set()).add(entry)
        elif key in index:
            index[key].discard(entry)
            if not index[key]:
                del index[key]
