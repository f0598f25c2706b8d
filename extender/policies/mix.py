"""The mix of device pods that a cluster runs, learned from the pods that appear in it.

Like pods are counted together and old counts fade, so the mix takes bounded room and follows the workload.
"""

import math
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from extender.objects.constraints import Constraints
from extender.objects.quantity import Bill, Requests, is_device
from extender.policies.parts import as_packed, percent_asked

# Long enough to remember a job that comes once in a few thousand pods.
HALF_LIFE_PODS = 8192
MOST_BUCKETS = 1024
_EXACT_UP_TO = 16


class MixEntry(NamedTuple):
    requests: Requests
    share: float  # of all device pods
    constraints: Constraints  # only those that depend on the node alone


class _Key(NamedTuple):
    devices: Requests
    others: Requests
    constraints: Constraints


@dataclass(slots=True)
class _Bucket:
    count: float
    sums: list[float]
    resources: tuple[str, ...]

    def mean(self) -> Requests:
        return tuple(zip(self.resources, (round(total / self.count) for total in self.sums), strict=True))


class Mix:
    def __init__(self) -> None:
        self.seen = 0
        self._buckets: dict[_Key, _Bucket] = {}
        self.parts: dict[str, Counter[int]] = {}  # by class, how often each percentage of a card is asked for

    def __len__(self) -> int:
        return len(self._buckets)

    def observe(self, bill: Bill, constraints: Constraints) -> None:
        for name, percent in percent_asked(bill):
            self.parts.setdefault(name, Counter())[percent] += 1
        requests = as_packed(bill)
        key = _key(requests, constraints)
        bucket = self._buckets.get(key)
        if bucket is None:
            if len(self._buckets) >= MOST_BUCKETS:
                self._buckets = dict(self._most_typical(MOST_BUCKETS // 2))
            resources = tuple(resource for resource, _ in requests)
            bucket = self._buckets[key] = _Bucket(0, [0] * len(requests), resources)
        bucket.count += 1
        for position, (_, amount) in enumerate(requests):
            bucket.sums[position] += amount
        self.seen += 1
        if self.seen % HALF_LIFE_PODS == 0:
            self._fade()

    def shapes(self, most: int) -> list[MixEntry]:
        """The shares sum to 1. A shape that is left out gives its share to those with the same devices."""
        chosen = self._most_typical(most)
        everyone = _count_by_devices(list(self._buckets.items()))
        kept = _count_by_devices(chosen)
        total = sum(everyone[devices] for devices in kept)
        return [
            MixEntry(
                bucket.mean(),
                bucket.count / kept[key.devices] * everyone[key.devices] / total,
                key.constraints,
            )
            for key, bucket in chosen
        ]

    def _most_typical(self, most: int) -> list[tuple[_Key, _Bucket]]:
        """Judged among pods with the same devices, or small pods would crowd out the rare large ones."""
        buckets = list(self._buckets.items())
        peers = _count_by_devices(buckets)
        return sorted(buckets, key=lambda item: -item[1].count / peers[item[0].devices])[:most]

    def _fade(self) -> None:
        self.parts = {name: Counter({size: n // 2 for size, n in its.items()}) for name, its in self.parts.items()}
        self._buckets = {
            key: _Bucket(bucket.count / 2, [total / 2 for total in bucket.sums], bucket.resources)
            for key, bucket in self._buckets.items()
            if bucket.count >= 0.5
        }


def _count_by_devices(buckets: list[tuple[_Key, _Bucket]]) -> dict[Requests, float]:
    counts: dict[Requests, float] = {}
    for key, bucket in buckets:
        counts[key.devices] = counts.get(key.devices, 0) + bucket.count
    return counts


@lru_cache(maxsize=4096)
def _key(requests: Requests, constraints: Constraints) -> _Key:
    sizes = [(resource, _size(amount)) for resource, amount in requests]
    return _Key(
        tuple(size for size in sizes if is_device(size[0])),
        tuple(size for size in sizes if not is_device(size[0])),
        Constraints(constraints.selector, constraints.node_affinity, constraints.tolerations),
    )


def _size(amount: int) -> int:
    """Small counts stay exact; larger amounts fall into two classes for each doubling."""
    return amount if amount <= _EXACT_UP_TO else _EXACT_UP_TO + round(2 * math.log2(amount))
