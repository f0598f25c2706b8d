"""The four scoring strategies of NodeResourceTopologyMatch."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from extender.ledger.nodes import Floats, Ints, Mask
from extender.objects.quantity import Requests
from extender.policies.plugins.numa_inputs import Distances
from extender.policies.plugins.numa_zones import UNLISTED, Zones

# Enough for every subset of eight zones, which is the kubelet's own limit. Beyond it only neighbours are tried.
_MOST_SETS = 128
_NO_SCORE = 1000


def by_allocation(zones: Zones, asks: Sequence[Requests], strategy: str, weights: Mapping[str, int]) -> Floats:
    """The mean over the asks, of each one's score in the worst zone that has any."""
    total = np.zeros(zones.exists.shape[1])
    for requests in filter(None, asks):
        amounts = [_Amounts.of(resource, asked, zones) for resource, asked in requests]
        scores = _balance(amounts) if strategy == "BalancedAllocation" else _allocation(amounts, strategy, weights)
        worst = (scores + _NO_SCORE * ~(zones.exists & (scores > 0))).min(axis=0)
        total += worst * (worst < _NO_SCORE)
    return np.floor(total / len(asks))


class _Amounts(NamedTuple):
    """In whole units, so that 500m of cpu counts as 1."""

    resource: str
    asked: int
    available: Floats  # by zone and node

    @classmethod
    def of(cls, resource: str, asked: int, zones: Zones) -> "_Amounts":
        unit = 1000 if resource == "cpu" else 1
        return cls(resource, math.ceil(asked / unit), np.ceil(np.maximum(zones[resource], 0) / unit))


def _allocation(amounts: Sequence[_Amounts], strategy: str, weights: Mapping[str, int]) -> Floats:
    total = np.zeros(amounts[0].available.shape)
    for resource, asked, available in amounts:
        counted = available - asked if strategy == "LeastAllocated" else asked
        total += np.floor(100.0 * counted / np.maximum(available, 1)) * (asked <= available) * weights.get(resource, 1)
    return np.floor(total / sum(weights.get(each.resource, 1) for each in amounts))


def _balance(amounts: Sequence[_Amounts]) -> Floats:
    shares = [np.where(available > 0, asked / np.maximum(available, 1), 1) for _, asked, available in amounts]
    mean = sum(shares) / len(shares)
    variance = sum((share - mean) ** 2 for share in shares) / max(len(shares) - 1, 1)
    scores: Floats = np.floor(100 * (1 - variance)) * np.all([share <= 1 for share in shares], axis=0)
    return scores


def by_zone_count(zones: Zones, asks: Sequence[Requests], distances: Distances, max_zones: int) -> Floats:
    """LeastNUMANodes, for nodes that have the same distances between their zones."""
    size = zones.exists.shape[1]
    most, nearest, possible = np.zeros(size, np.int64), np.ones(size, np.bool_), np.ones(size, np.bool_)
    for requests in asks:
        chosen, optimal, covered = _fewest_zones(zones, requests, distances)
        zones.drain(requests, chosen)
        most = np.maximum(most, chosen.sum(axis=0))
        nearest &= optimal
        possible &= covered
    step = 100 // max_zones
    scores: Floats = np.clip(100.0 - most * step + nearest * (step // 2), 0, 100) * possible
    return scores


def _fewest_zones(zones: Zones, requests: Requests, distances: Distances) -> tuple[Mask, Mask, Mask]:
    """The zones that cover the requests; whether no set of their size is nearer; whether there are any."""
    count, size = len(distances), zones.exists.shape[1]
    usable, unsettled = np.ones((count, size), np.bool_), np.zeros(size, np.bool_)
    wanted = []
    for resource, amount in requests:
        listed = zones[resource][:count] != UNLISTED
        zonal = listed.any(axis=0)  # a resource that no zone lists has no bearing
        usable &= listed | ~zonal
        unsettled |= zonal
        wanted.append((np.maximum(zones[resource][:count], 0), amount * zonal))

    covered = np.ones(size, np.bool_)
    for available, needed in wanted:
        covered &= (available * usable).sum(axis=0) >= needed
    unsettled &= covered
    chosen, optimal = np.zeros(zones.exists.shape, np.bool_), np.ones(size, np.bool_)
    for members in range(1, count + 1):
        nodes = np.flatnonzero(unsettled)
        if not len(nodes):
            break
        sets, is_nearest = _sets_by_distance(distances, members)
        covering = usable.take(nodes, axis=1)[sets].all(axis=1)
        for available, needed in wanted:
            covering &= available.take(nodes, axis=1)[sets].sum(axis=1) >= needed[nodes]
        found = covering.any(axis=0)
        nodes, first = nodes[found], covering.argmax(axis=0)[found]
        chosen[sets[first].T, nodes] = True
        optimal[nodes], unsettled[nodes] = is_nearest[first], False
    return chosen, optimal, covered & ~unsettled


@lru_cache(maxsize=256)
def _sets_by_distance(distances: Distances, members: int) -> tuple[Ints, Mask]:
    """Sets of so many zones, the nearest first, and which of them are as near as that."""
    count = len(distances)
    if math.comb(count, members) <= _MOST_SETS:
        sets = np.array(list(combinations(range(count), members)))
    else:
        sets = np.arange(count - members + 1)[:, np.newaxis] + np.arange(members)
    sums = np.array(distances, np.float64)[sets[:, :, np.newaxis], sets[:, np.newaxis, :]].sum(axis=(1, 2))
    order = sums.argsort(kind="stable")
    return sets[order], sums[order] == sums.min()
