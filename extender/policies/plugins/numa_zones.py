"""The kubelet's single-numa-node admission, played on many nodes at once."""

from collections.abc import Callable

import numpy as np

from extender.ledger.nodes import Ints, Mask
from extender.objects.quantity import Requests
from extender.policies.plugins.numa_inputs import Needs, may_lack_zone

UNLISTED = -1


class Zones:
    """A scratch copy of what is available on some nodes. Arrays are by zone and node."""

    def __init__(self, exists: Mask, pod_scope: Mask, copy_available: Callable[[str], Ints]) -> None:
        self.exists = exists
        self.pod_scope = pod_scope
        self.loaded: dict[str, Ints] = {}
        self._copy_available = copy_available

    def __getitem__(self, resource: str) -> Ints:
        if resource not in self.loaded:
            self.loaded[resource] = self._copy_available(resource)
        return self.loaded[resource]

    def subset(self, nodes: Ints) -> "Zones":
        return Zones(
            self.exists.take(nodes, axis=1), self.pod_scope[nodes], lambda name: self[name].take(nodes, axis=1)
        )

    def admit(self, needs: Needs, whole: Requests, where: Mask) -> Mask:
        """Place a pod on each of these nodes, and say where it was aligned."""
        aligned = where.copy()
        if (by_pod := where & self.pod_scope).any():
            aligned &= self._take(needs, whole, by_pod) | ~by_pod
        if (by_container := where & ~self.pod_scope).any():
            for requests, passing in needs.containers:
                fits = self._fit(needs, requests).any(axis=0) if passing else self._take(needs, requests, by_container)
                aligned &= fits | ~by_container
        return aligned

    def drain(self, requests: Requests, chosen: Mask) -> None:
        """Take from the chosen zones, each emptied before the next."""
        for resource, amount in requests:
            offered = np.maximum(self[resource], 0) * chosen
            self[resource][:] -= np.clip(amount - (offered.cumsum(axis=0) - offered), 0, offered)

    def _fit(self, needs: Needs, requests: Requests) -> Mask:
        fit = self.exists
        for resource, amount in requests:
            enough = self[resource] >= (amount if needs.pins(resource) else 0)
            if may_lack_zone(resource):
                enough |= (self[resource] == UNLISTED).all(axis=0)
            fit = fit & enough
        return fit

    def _take(self, needs: Needs, requests: Requests, where: Mask) -> Mask:
        """From the lowest zone that fits. A pod that fits none but is there all the same is spread over them."""
        fit = self._fit(needs, requests)
        pinned = [(resource, amount) for resource, amount in requests if needs.pins(resource)]
        homeless = where.copy()
        for zone, fits in enumerate(fit):
            chosen = homeless & fits
            homeless &= ~fits
            for resource, amount in pinned:
                available = self[resource][zone]
                available -= amount * (chosen & (available > 0))
        if homeless.any():
            self.drain(tuple(pinned), self.exists & homeless)
        return ~homeless
