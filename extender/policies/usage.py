"""How full nodes would be with a pod on them: the measure behind both packing and spreading."""

from collections.abc import Sequence

import numpy as np

from extender.ledger.nodes import Floats, Ints, Mask
from extender.policies.base import ScoreRequest

_HASH_MULTIPLIER = np.int64(0x2545F4914F6CDD1D)

Weighted = Sequence[tuple[str, int, float]]
"""Resource, amount asked for, and weight."""


def compute_of(question: ScoreRequest) -> Weighted:
    requests = dict(question.requests)
    return [(resource, requests.get(resource, 0), 1) for resource in ("cpu", "memory")]


def share_left(question: ScoreRequest, resources: Weighted) -> Floats:
    """The weighted mean share of each node that would stay free, from 0 to 1."""
    room, rows = question.room, question.rows
    left = np.zeros(len(rows))
    for resource, amount, weight in resources:
        share = (room.free(resource)[rows] - amount) / np.maximum(room.allocatable(resource)[rows], 1)
        left += weight * np.maximum(share, 0)
    return left / sum(weight for _, _, weight in resources)


def fingerprint(prints: Ints, columns: Sequence[Ints | Mask]) -> Ints:
    """A 64-bit hash for each node, since sorting one number is far cheaper than sorting rows."""
    for column in columns:
        prints = (prints + column) * _HASH_MULTIPLIER
    return prints
