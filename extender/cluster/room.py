"""The free amount of each resource on each node."""

from collections.abc import Sequence

import numpy as np

from extender.cluster.nodes import Columns, Ints, Mask, NodeTable
from extender.cluster.quantity import DEVICE_CLASS_PREFIX, Requests

# Stands in for devices that DRA serves: they are not in a node's allocatable, and only the scheduler counts them.
UNCOUNTED = 1 << 20


class Room:
    """Valid until the ledger next changes. The arrays that it returns are shared: do not alter them."""

    def __init__(
        self,
        nodes: NodeTable,
        dynamic: frozenset[str],
        taken: Sequence[Columns],
        returned: Sequence[Columns] = (),
    ) -> None:
        self.nodes = nodes
        self._dynamic = dynamic
        self._taken = taken
        self._returned = returned
        self._free: dict[str, Ints] = {}

    def plus(self, *returned: Columns) -> "Room":
        return Room(self.nodes, self._dynamic, self._taken, (*self._returned, *returned))

    def minus(self, *taken: Columns) -> "Room":
        return Room(self.nodes, self._dynamic, (*self._taken, *taken), self._returned)

    def is_dynamic(self, resource: str) -> bool:
        return resource in self._dynamic or resource.startswith(DEVICE_CLASS_PREFIX)

    def allocatable(self, resource: str) -> Ints:
        allocatable = self.nodes.allocatable[resource]
        if self.is_dynamic(resource):
            return np.where((allocatable == 0) & self.nodes.live, UNCOUNTED, allocatable)
        return allocatable

    def free(self, resource: str) -> Ints:
        """By row. Negative where more is spoken for than there is."""
        free = self._free.get(resource)
        if free is None:
            free = self.allocatable(resource)
            for columns in self._taken:
                if resource in columns:
                    free = free - columns[resource]
            for columns in self._returned:
                if resource in columns:
                    free = free + columns[resource]
            self._free[resource] = free
        return free

    def fits(self, requests: Requests) -> Mask:
        fits = self.nodes.live
        for resource, amount in requests:
            fits = fits & (self.free(resource) >= amount)
        return fits

    def replicas_that_fit(self, requests: Requests) -> Ints:
        """How many such pods each row has room for."""
        times = np.where(self.nodes.live, UNCOUNTED, 0)
        for resource, amount in requests:
            np.minimum(times, self.free(resource) // amount, out=times)
        return np.maximum(times, 0, out=times)
