"""Figures of each node's devices, as arrays by row. Only the nodes that have changed are measured again."""

import itertools
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from extender.ledger.first_fit import stock
from extender.ledger.nodes import Ints
from extender.ledger.offers import Offer, Taken, Used
from extender.objects.quantity import CARD

Measure = Callable[[Offer, Taken], Sequence[int]]

COPIES, RANK, AT_THAT_RANK, GAVE_UP, STATE = range(5)
_STATE_NUMBERS = itertools.count(1)


@lru_cache(maxsize=16384)
def in_stock(offer: Offer, taken: Taken) -> Sequence[int]:
    """A `Stock`, and a number that no other state gets."""
    return (*stock(offer, taken), next(_STATE_NUMBERS)) if offer.options else (0,) * 5


@lru_cache(maxsize=16384)
def left_of_cards(offer: Offer, taken: Taken) -> Sequence[int]:
    """Of each, out of `CARD`, in the order in which the scheduler tries them."""
    used = Used(dict(taken))
    return [CARD - card.part(used) for card in offer.cards]


class Measured:
    """By figure and row. A figure that a node lacks is 0."""

    def __init__(self, figures: int) -> None:
        self.values = np.zeros((figures, 0), np.int64)
        self.version = 0

    def grow(self, figures: int, rows: int) -> None:
        more = (max(figures - self.values.shape[0], 0), rows - self.values.shape[1])
        if any(more):
            self.values = np.pad(self.values, ((0, more[0]), (0, more[1])))


def put(values: Ints, rows: int | list[int], figures: Sequence[int]) -> None:
    padded = [*figures, *[0] * (len(values) - len(figures))]
    values.T[rows] = padded
