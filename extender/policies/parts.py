"""Shares and partitions as `pack` sees them: each class is so many whole cards, and so much in parts.

What a part leaves of its card is worth only as much as later parts are expected to fill of it. So 32% goes beside
65% rather than beside 47%, if another 47% is likely to come.
"""

import math
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from extender.ledger.nodes import Floats, Ints
from extender.ledger.offers import Offer, card_count
from extender.ledger.room import Room
from extender.objects.pods import Pod
from extender.objects.quantity import CARD, DRA_PREFIX, Bill, Requests, as_requests, class_of
from extender.policies.usage import fingerprint

PART = "[part]"
"""After the name of a class, what is asked or left of its cards in all, in thousandths."""

_PATIENCE = 10  # a gap is expected to see about so many more parts come


@lru_cache(maxsize=4096)
def as_packed(bill: Bill) -> Requests:
    return as_requests(
        dict(
            (name + PART, math.ceil(1000 * amount)) if 0 < amount < 1 else (name, math.ceil(amount))
            for name, amount in bill
        )
    )


def free_to_pack(room: Room, resource: str, rows: Ints) -> Ints:
    if not room.devices.is_divided(column := class_of(resource)):
        return room.free(resource)[rows]
    cards = room.cards(column)
    free: Ints = np.einsum("cn->n", cards // CARD if resource == column else cards)[rows]
    return free if resource == column else free * 1000 // CARD


def all_to_pack(room: Room, resource: str) -> Ints:
    return (
        room.per_offer(resource, card_count) if room.devices.is_divided(resource) else room.nodes.allocatable[resource]
    )


class Taking(NamedTuple):
    """What a pod would take on each of some rows."""

    amounts: Mapping[str, Ints | int]
    waste: Floats | float = 0  # how much more of the cards is then expected to stay unused


def taking(pod: Pod, requests: Requests, room: Room, rows: Ints, sizes: Mapping[str, Counter[int]]) -> Taking:
    """The scheduler takes the first card that fits. `sizes` has how often each percentage of a card is asked for."""
    table, amounts = room.devices, dict[str, Ints | int]()
    if not table.columns:
        return Taking(dict(requests))
    waste = np.zeros(len(rows))
    for name, amount in pod.bill(requests):
        if not table.is_divided(name):
            amounts[name] = math.ceil(amount)
            continue
        own = [each for each in requests if class_of(each[0]) == name and each[0] in table.columns]
        size, count = np.full(len(rows), int(CARD * amount / math.ceil(amount))), math.ceil(amount)
        if len(own) == 1 and not any(offer.requests for offer in table.columns[own[0][0]].kinds):
            size, count = np.maximum(room.per_offer(own[0][0], _first_cost)[rows], 1), own[0][1]
        # Many nodes have the same left of each card, and are worked out once.
        cards = room.cards(name)
        prints = fingerprint(size, [fingerprint(np.zeros(cards.shape[1], np.int64), list(cards))[rows]])
        _, firsts, like = np.unique(prints, return_index=True, return_inverse=True)
        before, size = cards.take(rows[firsts], axis=1), size[firsts]
        fitting = before // size
        after = np.maximum(before - size * np.clip(count - (fitting.cumsum(axis=0) - fitting), 0, fitting), 0)
        amounts[name] = ((before == CARD) & (after < CARD)).sum(axis=0)[like]
        amounts[name + PART] = ((before - after).sum(axis=0) * 1000 // CARD)[like]
        unused = _expected_unused(_roughly(sizes.get(name, Counter())))
        waste += (unused[_percent(after)] - unused[_percent(before)]).sum(axis=0)[like]
    return Taking(amounts, waste)


def percent_asked(bill: Bill) -> list[tuple[str, int]]:
    parts = ((name, amount) for name, amount in bill if amount < 1 and name.startswith(DRA_PREFIX))
    return [(name, max(int(100 * amount + 0.01), 1)) for name, amount in parts]


def _first_cost(offer: Offer) -> int:
    return offer.options[0].cost if offer.options else CARD


def _percent(left: Ints) -> Ints:
    return (left * 100 + CARD // 2) // CARD


def _roughly(sizes: Counter[int]) -> tuple[tuple[int, float], ...]:
    """Each size with its share, so rounded that one more pod seldom changes any."""
    everyone = sizes.total()
    return tuple((size, 2 ** round(math.log2(count / everyone))) for size, count in sorted(sizes.items()) if count)


@lru_cache(maxsize=64)
def _expected_unused(sizes: tuple[tuple[int, float], ...]) -> Floats:
    """In cards, for each percentage that is left of one. A gap takes only the parts that leave it better off."""
    unused = [0.0] * 101
    for left in range(1, 100):
        total, weight = left / 100 / _PATIENCE, 1 / _PATIENCE
        for then, share in sorted((unused[left - size], share) for size, share in sizes if size <= left):
            if then < total / weight:
                total, weight = total + share * then, weight + share
        unused[left] = total / weight
    return np.array(unused)
