"""A policy's own arrays about nodes.

They cannot be indexed by the node table's rows: a report may come before its node, and rows are reused.
So each name has a place here, and one cached array leads from rows to places.
"""

from collections.abc import Hashable, Iterator
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from extender.ledger.nodes import Ints, NodeTable


class NodeArrays:
    """The last axis of each array runs over places. Place 0 stays blank, and stands for every node without one."""

    def __init__(self, nodes: NodeTable) -> None:
        self.places: dict[str, int] = {}
        self.size = 1
        self._nodes = nodes
        self._vacant: list[int] = []
        self._arrays: dict[Hashable, NDArray[Any]] = {}
        self._by_row = np.zeros(0, np.int64)
        self._mapped_version: int | None = None

    def __contains__(self, key: Hashable) -> bool:
        return key in self._arrays

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._arrays)

    def __getitem__(self, key: Hashable) -> NDArray[Any]:
        """The live array: do not keep it."""
        return self._arrays[key]

    def declare(self, key: Hashable, blank: Any, depth: int | None = None) -> None:
        """Make an array: one value for each place, or at least `depth` of them."""
        old = self._arrays.get(key)
        if old is None:
            self._arrays[key] = np.full(self.size if depth is None else (depth, self.size), blank)
        elif depth is not None and len(old) < depth:
            self._arrays[key] = np.vstack((old, np.full((depth - len(old), self.size), blank)))

    def place(self, name: str) -> int:
        if name not in self.places:
            if not self._vacant:
                self._grow()
            self.places[name] = self._vacant.pop()
            self._remap(name)
        return self.places[name]

    def clear(self, place: int) -> None:
        for array in self._arrays.values():
            array[..., place] = array[..., 0]

    def drop(self, name: str) -> None:
        if place := self.places.pop(name, 0):
            self.clear(place)
            self._vacant.append(place)
            self._remap(name)

    @property
    def by_row(self) -> Ints:
        """The place of each row of the node table."""
        if self._mapped_version != self._nodes.version:
            self._mapped_version = self._nodes.version
            self._by_row = np.fromiter(map(self.places.get, self._nodes.names, repeat(0)), np.int64)
        return self._by_row

    def _remap(self, name: str) -> None:
        if self._mapped_version == self._nodes.version and name in self._nodes.index:
            self._by_row[self._nodes.index[name]] = self.places.get(name, 0)

    def _grow(self) -> None:
        more = self.size // 8 + 8
        for key, array in self._arrays.items():
            self._arrays[key] = np.concatenate((array, np.repeat(array[..., :1], more, axis=-1)), axis=-1)
        self._vacant.extend(reversed(range(self.size, self.size + more)))
        self.size += more
