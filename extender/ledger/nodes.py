"""Nodes as rows and their properties as columns, so that a question about all nodes is a few vector operations."""

import re
import struct
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from extender.objects.incidents import problems_of
from extender.objects.kinds import Raw
from extender.objects.pods import parse_time
from extender.objects.quantity import LARGEST_AMOUNT, Requests, amounts, as_requests, is_device, is_selection
from extender.objects.reservations import maintenance_of
from extender.objects.selectors import (
    CORDON,
    NODE_NAME,
    WHOLE_CLUSTER,
    NodeSelector,
    Requirement,
    Selector,
    Taint,
    Toleration,
)

Mask = NDArray[np.bool_]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Figures = NDArray[Any]  # whole numbers, but for parts of cards

SMALLEST_SAMPLE = 100  # the scheduler finds at least this many feasible nodes, if there are so many
SAMPLE_PERCENTAGE = 1  # and as it is shipped no more, up to 10,000 nodes

_Derived = TypeVar("_Derived")
_MOST_DERIVED = 2048
_HAMI = re.compile(r"(?:hami|4pd)\.io/node-(\w+)-register")
_DEFAULT_POD_LIMIT = 110  # the kubelet's, for hand-written nodes that give none


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]  # a cordon is among them
    allocatable: Requests
    capacity: Requests
    only_cordoned: bool = False  # no controller has turned its cordon into a real taint
    shared_vendors: tuple[str, ...] = ()  # HAMi hands out this vendor's cards here
    maintenance: float | None = None  # when it begins, if the node tells of any
    provider: str = ""  # of its machine, such as aws
    created: float = 0
    features: tuple[str, ...] = ()  # that its kubelet declares
    problems: tuple[str, ...] = ()  # those of its conditions that tell of one

    def label(self, key: str) -> str | None:
        return self.name if key == NODE_NAME else "" if key == WHOLE_CLUSTER else self.labels.get(key)

    def matches_any(self, terms: NodeSelector) -> bool:
        return any(all(each.accepts(self.label(each.key)) for each in term) for term in terms)


def parse_node(raw: Raw) -> Node:
    metadata, spec, status = raw.get("metadata") or {}, raw.get("spec") or {}, raw.get("status") or {}
    taints = [
        Taint(item.get("key", ""), item.get("value", ""), item.get("effect", "")) for item in spec.get("taints") or ()
    ]
    if only_cordoned := bool(spec.get("unschedulable")) and CORDON not in taints:
        taints.append(CORDON)
    allocatable = {"pods": _DEFAULT_POD_LIMIT} | amounts(status.get("allocatable") or status.get("capacity"))
    return Node(
        name=sys.intern(metadata.get("name", "")),
        labels={sys.intern(key): sys.intern(value) for key, value in (metadata.get("labels") or {}).items()},
        taints=tuple(taints),
        # One below the largest request, so that a request too large to count never fits.
        allocatable=as_requests({name: min(amount, LARGEST_AMOUNT - 1) for name, amount in allocatable.items()}),
        capacity=as_requests(allocatable | amounts(status.get("capacity"))),
        only_cordoned=only_cordoned,
        maintenance=maintenance_of(raw),
        provider=sys.intern((spec.get("providerID") or "").partition("://")[0]),
        created=parse_time(metadata.get("creationTimestamp")),
        features=tuple(map(sys.intern, status.get("declaredFeatures") or ())),
        problems=problems_of(status),
        shared_vendors=tuple(
            sorted(found[1] for key in metadata.get("annotations") or () if (found := _HAMI.fullmatch(key)))
        ),
    )


class Columns:
    """An amount of each resource on each row of a node table.

    Anyone can create a bound pod that names resources which no node has. Those get no column of their own.
    """

    __slots__ = ("_arrays", "_rare", "_table")

    def __init__(self, table: "NodeTable") -> None:
        self._table = table
        self._arrays: dict[str, Ints] = {}
        self._rare: dict[str, dict[int, int]] = {}

    def __contains__(self, resource: str) -> bool:
        return resource in self._arrays or resource in self._rare

    def __iter__(self) -> Iterator[str]:
        return iter((*self._arrays, *self._rare))

    def __getitem__(self, resource: str) -> Ints:
        """The live column: read it, and do not keep it."""
        array = self._arrays.get(resource)
        if array is None:
            array = np.zeros(self._table.size, np.int64)
            if rare := self._rare.get(resource):
                array[list(rare)] = list(rare.values())
        elif len(array) != self._table.size:
            array = self._arrays[resource] = np.pad(array, (0, self._table.size - len(array)))
        return array

    def add(self, row: int, requests: Requests, times: int = 1) -> None:
        for resource, amount in requests:
            array = self._arrays.get(resource)
            if array is None and resource not in self._table.resources:
                self._add_rare(row, resource, amount * times)
                continue
            if array is None or row >= len(array):
                array = self._arrays[resource] = self[resource]
                self._rare.pop(resource, None)
            array[row] += amount * times

    def forget(self, resource: str) -> None:
        """Free the column of a resource that is no more, unless something is still counted in it."""
        if resource in self._arrays and not self._arrays[resource].any():
            del self._arrays[resource]

    def _add_rare(self, row: int, resource: str, amount: int) -> None:
        by_row = self._rare.setdefault(resource, {})
        if total := by_row.pop(row, 0) + amount:
            by_row[row] = total
        if not by_row:
            del self._rare[resource]


class Domains(NamedTuple):
    """The values of one label: a number for each row, or -1 where it is not set."""

    ids: Ints
    numbers: dict[str, int]

    @classmethod
    def of(cls, values: Iterable[str | None]) -> "Domains":
        numbers: dict[str, int] = {}
        ids = [-1 if value is None else numbers.setdefault(value, len(numbers)) for value in values]
        return cls(np.array(ids, np.int64), numbers)

    def meeting(self, requirement: Requirement) -> Mask:
        if requirement.operator in ("In", "NotIn"):
            accepted = np.full(len(self.numbers) + 1, requirement.operator == "NotIn")
            accepted[[self.numbers[value] for value in requirement.values if value in self.numbers]] ^= True
        else:
            accepted = np.array([requirement.accepts(value) for value in (*self.numbers, None)])
        return accepted[self.ids]

    def spread(self, rows: Ints | Mask) -> Mask:
        """Every row that shares a domain with one of these."""
        touched = np.zeros(len(self.numbers) + 1, np.bool_)
        touched[self.ids[rows]] = True
        touched[-1] = False
        return touched[self.ids]

    def sum(self, weights: NDArray[Any]) -> Floats:
        return np.bincount(self.ids + 1, weights, len(self.numbers) + 1)[1:].astype(np.float64)


class NodeTable:
    def __init__(self) -> None:
        self.size = 0
        self.index: dict[str, int] = {}  # the nodes that exist
        self.records: list[Node | None] = []
        self.names: list[str] = []
        self.resources: set[str] = set()  # that some node has, or had
        self.allocatable = Columns(self)
        self.capacity = Columns(self)
        self.published_model: Callable[[str, str], str | None] = lambda node, resource: None  # by a DRA driver
        self.version = 0
        self.layout = 0  # rises when arrays by row go out of date: the table grew, or a node left
        self._rows: dict[str, int] = {}  # also nodes that are gone or unseen, but have pods
        self._vacant: list[int] = []
        self._derived: dict[Hashable, Any] = {}
        self._last_offer: tuple[tuple[str, ...], Ints] | None = None

    def __iter__(self) -> Iterator[Node]:
        return (node for node in self.records if node)

    def __len__(self) -> int:
        return len(self.index)

    def get(self, name: str) -> Node | None:
        return self.records[self.index[name]] if name in self.index else None

    def row(self, name: str) -> int:
        row = self._rows.get(name)
        if row is None:
            if not self._vacant:
                self._grow()
            row = self._rows[name] = self._vacant.pop()
            self.names[row] = name
        return row

    def rows(self, names: Iterable[str]) -> Ints:
        """The row of each name, or -1 where there is no such node."""
        return np.fromiter(map(self.index.get, names, repeat(-1)), np.int64)

    def offered_rows(self, names: list[str]) -> Ints:
        """The same for a verb's long list. The array may be shared: do not alter it."""
        offer = tuple(names)
        if self._last_offer and self._last_offer[0] == offer:  # prioritize is sent the list that filter passed
            return self._last_offer[1]
        if len(offer) >= SMALLEST_SAMPLE:
            with suppress(KeyError):  # a quarter quicker, if every name is known
                rows = np.frombuffer(struct.pack(f"{len(offer)}q", *itemgetter(*offer)(self.index)), np.int64)
                self._last_offer = (offer, rows)
                return rows
        return self.rows(offer)

    def put(self, node: Node) -> bool:
        """Whether anything changed. Most updates are heartbeats, and change nothing."""
        if self.get(node.name) == node:
            return False
        self.remove(node.name)
        row = self.index[node.name] = self.row(node.name)
        self._set(row, node, 1)
        return True

    def remove(self, name: str) -> None:
        if node := self.get(name):
            self._set(self.index.pop(name), node, -1)

    def put_amount(self, name: str, resource: str, allocatable: int, capacity: int) -> bool:
        """Of a resource that the Node object does not list. Whether anything changed."""
        self.resources.add(resource)
        row, changed = self.row(name), False
        for columns, amount in ((self.allocatable, allocatable), (self.capacity, capacity)):
            if more := amount - int(columns[resource][row]):
                columns.add(row, ((resource, more),))
                changed = True
        if changed:
            self.changed()
        return changed

    def recycle(self, name: str) -> None:
        """Nothing is counted on this name any more; if its node is gone, its row may serve another."""
        if name not in self.index and name in self._rows:
            self._vacant.append(self._rows.pop(name))

    def derived(self, key: Hashable, compute: Callable[[], _Derived]) -> _Derived:
        """A value that depends on the nodes alone, kept until one changes. It is shared: do not alter it."""
        if key not in self._derived:
            if len(self._derived) >= _MOST_DERIVED:
                self._derived.clear()
            self._derived[key] = compute()
        value: _Derived = self._derived[key]
        return value

    @property
    def live(self) -> Mask:
        return self.where("live", bool)

    @property
    def label_keys(self) -> set[str]:
        return self.derived("label keys", lambda: set().union(*(node.labels for node in self)))

    @property
    def devices(self) -> tuple[str, ...]:
        """The extended resources and device classes that some node has."""

        def compute() -> tuple[str, ...]:
            names = (name for name in self.capacity if is_device(name) and not is_selection(name))
            return tuple(sorted(name for name in names if self.capacity[name][self.live].any()))

        return self.derived("devices", compute)

    @property
    def sampled(self) -> bool:
        """Whether the scheduler may stop looking before it has seen every node."""
        return len(self.index) > SMALLEST_SAMPLE

    def domains(self, key: str) -> Domains:
        values = (node.label(key) if node else None for node in self.records)
        return self.derived(("domains", key), lambda: Domains.of(values))

    def selecting(self, selector: Selector) -> Mask:
        def compute() -> Mask:
            mask = self.live
            for requirement in selector:
                mask = mask & self.domains(requirement.key).meeting(requirement)
            return mask

        return self.derived(("selecting", selector), compute)

    def selecting_any(self, terms: NodeSelector) -> Mask:
        mask = np.zeros(self.size, np.bool_)
        for term in terms:
            mask |= self.selecting(term)
        return mask

    def rows_selecting_any(self, terms: NodeSelector) -> Ints:
        """Quick for a local volume's affinity, of which a cluster can have thousands."""
        if len(terms) != 1 or len(terms[0]) != 1 or terms[0][0].operator != "In":
            return np.flatnonzero(self.selecting_any(terms))
        key, _, values = terms[0][0]

        def by_value() -> dict[str | None, list[int]]:
            rows: dict[str | None, list[int]] = {}
            for row, node in enumerate(self.records):
                rows.setdefault(node.label(key) if node else None, []).append(row)
            return rows

        known = self.derived(("rows", key), by_value)
        return np.array([row for value in set(values) for row in known.get(value, ())], np.int64)

    def where(self, key: Hashable, test: Callable[[Node], object]) -> Mask:
        """The nodes that pass a test, kept under this key until one changes."""
        return self.derived(key, lambda: np.array([bool(node and test(node)) for node in self.records], np.bool_))

    def untolerated(self, tolerations: tuple[Toleration, ...], *, soft: bool = False) -> dict[Taint, Mask]:
        """The nodes of each taint that keeps such a pod off, or with `soft`, that only discourages it."""
        return self.derived(
            ("untolerated", tolerations, soft),
            lambda: {
                taint: mask
                for taint, mask in self.derived("taints", self._taints).items()
                if (taint.effect == "PreferNoSchedule") == soft
                and not any(toleration.tolerates(taint) for toleration in tolerations)
            },
        )

    def _taints(self) -> dict[Taint, Mask]:
        masks: dict[Taint, Mask] = {}
        for row, node in enumerate(self.records):
            for taint in node.taints if node else ():
                if taint not in masks:
                    masks[taint] = np.zeros(self.size, np.bool_)
                masks[taint][row] = True
        return masks

    def _set(self, row: int, node: Node, sign: int) -> None:
        self.records[row] = node if sign > 0 else None
        self.resources.update(name for name, _ in (*node.allocatable, *node.capacity))
        self.allocatable.add(row, node.allocatable, sign)
        self.capacity.add(row, node.capacity, sign)
        self.changed()

    def _grow(self) -> None:
        more = self.size // 8 + 8
        self._vacant.extend(reversed(range(self.size, self.size + more)))
        self.records.extend([None] * more)
        self.names.extend([""] * more)
        self.size += more
        self.layout += 1
        self.changed()

    def changed(self) -> None:
        """What was derived from the nodes is out of date."""
        self.version += 1
        self._derived.clear()
        self._last_offer = None
