"""What one node has for a kind of request: the devices that suit it, and what it would take of each.

A card is what a person would call one device: a device by itself, or the counters that its partitions share.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from extender.objects.quantity import CARD

Amounts = tuple[tuple[str, int], ...]
"""By dimension, such as memory."""

SLOTS = "slots"
WHOLE: Amounts = ((SLOTS, 1),)
"""The one dimension of a device that cannot be shared."""

Spot = tuple[int, str]
"""A position on the node and a dimension. Devices have the positions from 0 up, and sets of counters those below."""

Used = Counter[Spot]

Taken = frozenset[tuple[Spot, int]]
"""`Used` as a key. Thousands of nodes are in a few such states, so results are kept by it: do not alter them."""

Takes = tuple[tuple[Spot, int, int], ...]
"""So much of each spot, which has so much in all."""

MOST_COPIES = 1024  # of a share that takes nothing
_ONE_UNIT = 1000  # amounts are in thousandths


def as_key(used: Used) -> Taken:
    return frozenset(each for each in used.items() if each[1])


class Card(NamedTuple):
    position: int
    capacity: Amounts

    def part(self, used: Used) -> int:
        """How much of it is used, out of `CARD`: the largest part of any one dimension.

        Dimensions of a single unit, such as MIG's eight slices of memory, count together as one.
        """
        most, units, units_used = 0, 0, 0
        for dimension, size in self.capacity:
            if size:
                part = min(used[self.position, dimension], size) * CARD // size
                if size > _ONE_UNIT:
                    most = max(most, part)
                else:
                    units, units_used = units + 1, units_used + part
        return max(most, units_used // units if units else 0)

    def takes(self, amounts: Amounts) -> Takes:
        sizes = dict(self.capacity)
        return tuple(((self.position, name), amount, sizes.get(name, 0)) for name, amount in amounts if amount)


class Option(NamedTuple):
    """A device that suits a request."""

    position: int
    takes: Takes
    draws: Takes  # on counters, by the device's first user alone
    cards: tuple[Card, ...]
    cost: int  # out of `CARD`

    def copies(self, used: Used) -> int:
        most = MOST_COPIES
        for spot, amount, size in self.takes:
            most = min(most, (size - used[spot]) // amount)
        if self.draws and most > 0 and not used[self.position, SLOTS]:
            return most * all(used[spot] + amount <= size for spot, amount, size in self.draws)
        return max(most, 0)

    def take(self, used: Used, times: int = 1) -> None:
        """With a negative number, give back."""
        before = used[self.position, SLOTS] if self.draws else 0
        for spot, amount, _ in self.takes:
            used[spot] += amount * times
        if self.draws and (opened := bool(before + times) - bool(before)):
            for spot, amount, _ in self.draws:
                used[spot] += amount * opened

    @property
    def is_exclusive(self) -> bool:
        return self.takes == (((self.position, SLOTS), 1, 1),)

    @property
    def is_whole_card(self) -> bool:
        return self.is_exclusive and self.cost == CARD


class Layout(NamedTuple):
    """What a device can give, and what it needs of counters."""

    position: int
    shareable: Amounts | None = None
    partition: tuple[tuple[Card, Amounts], ...] = ()

    def option(self, share: Amounts | None = None) -> Option:
        """For so much of the device, or with None, for all of it."""
        return _option(self, share)

    def without_taking(self) -> Option:
        return Option(self.position, (), (), (), 0)


@lru_cache(maxsize=16384)
def _option(layout: Layout, share: Amounts | None) -> Option:
    position, shareable, partition = layout
    own = Card(position, shareable or WHOLE)
    if shareable is None:
        takes = own.takes(WHOLE)
    else:
        users = ((position, SLOTS), MOST_COPIES if share is None else 1, MOST_COPIES)
        takes = own.takes(shareable if share is None else share) + (users,) * bool(partition or not shareable)
    draws = tuple(each for card, amounts in partition for each in card.takes(amounts))
    used = Used({spot: amount for spot, amount, _ in takes + draws})
    # A share that takes nothing measurable has the run of the device.
    cost = own.part(used) or CARD
    if partition:
        cost = cost * sum(card.part(used) for card, _ in partition) // CARD
    return Option(position, takes, draws, tuple(card for card, _ in partition) or (own,), max(cost, 1))


class Tie(NamedTuple):
    """A constraint on an attribute: all the devices that it binds have the same value, or each has another."""

    number: int
    distinct: bool


Values = tuple[int, ...] | None
"""A number for a device's value under each tie. None if it is tainted, or lacks one of the attributes."""


class Way(NamedTuple):
    """One of the alternatives of a request."""

    options: tuple[Option, ...]
    wanted: int  # 0 for all
    ties: tuple[Tie, ...] = ()
    values: tuple[Values, ...] = ()  # for each option
    # Up to 1.36, a partition that is turned down for a taint or a tie keeps its counters while the pod is tried.
    leaks: bool = False


Request = tuple[Way, ...]
"""In order of preference."""


@dataclass(frozen=True, eq=False)
class Offer:
    """For one device, or with `requests`, for a whole claim. Like nodes share one, so it compares by identity."""

    options: tuple[Option, ...] = ()
    requests: tuple[Request, ...] = ()
    tainted_cards: int = 0

    def asking(self, count: int) -> tuple[Request, ...]:
        """What one pod asks that wants so many."""
        return self.requests * count or ((Way(self.options, count),),)

    @cached_property
    def is_independent(self) -> bool:
        """What one device gives has no bearing on the others."""
        return not (self.requests or any(each.draws for each in self.options))

    @cached_property
    def is_of_whole_cards(self) -> bool:
        return all(each.is_whole_card for each in self.options)

    @cached_property
    def gives_a_card_each(self) -> bool:
        """Whether or not the cards could be shared, so a request for several can be counted one by one."""
        return not self.requests and all(each.cost == CARD and each.copies(Used()) == 1 for each in self.options)

    @cached_property
    def cards(self) -> tuple[Card, ...]:
        return tuple(dict.fromkeys(card for each in self.options for card in each.cards))

    def equals(self, other: "Offer") -> bool:
        return self is other or (
            self.options == other.options
            and self.requests == other.requests
            and self.tainted_cards == other.tainted_cards
        )

    def overlaps(self, other: "Offer") -> bool:
        return not set(self.cards).isdisjoint(other.cards)


@lru_cache(maxsize=4096)
def offer_of(options: tuple[Option, ...], requests: tuple[Request, ...], tainted_cards: int) -> Offer:
    return Offer(options, requests, tainted_cards)


NO_OFFER = offer_of((), (), 0)


def card_count(offer: Offer) -> int:
    return len(offer.cards)


def tainted_cards(offer: Offer) -> int:
    return offer.tainted_cards
