"""Which devices of one node a request would get. The scheduler takes the first that fit, so this does too."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

Amounts = tuple[tuple[str, int], ...]
"""By dimension, such as memory."""

WHOLE: Amounts = (("slots", 1),)
"""The one dimension of a device that cannot be shared."""

Used = Counter[tuple[int, str]]
"""What is taken of one node's devices, by a device's position and a dimension."""

_MOST_COPIES = 1024  # of a share that takes nothing
_MOST_TRIES = 2000


class Option(NamedTuple):
    """A device that suits a request, and what the request would take of it."""

    position: int
    takes: Amounts
    capacity: Amounts

    def copies(self, used: Used) -> int:
        capacity, most = dict(self.capacity), _MOST_COPIES
        for dimension, amount in self.takes:
            most = min(most, (capacity[dimension] - used[self.position, dimension]) // amount)
        return max(most, 0)

    def copies_within(self, amounts: Amounts | None) -> int:
        """In so much of the device, or with None, in all of it."""
        room = dict(self.capacity if amounts is None else amounts)
        return min((room.get(dimension, 0) // amount for dimension, amount in self.takes), default=1)

    def take(self, used: Used, times: int = 1) -> None:
        for dimension, amount in self.takes:
            used[self.position, dimension] += amount * times


@dataclass(frozen=True, eq=False)
class Offer:
    """All of one node's options for a request. Like nodes share one, so it compares by identity."""

    options: tuple[Option, ...] = ()

    def copies(self, used: Used) -> int:
        return sum(option.copies(used) for option in self.options)

    def overlaps(self, other: "Offer") -> bool:
        return not {each.position for each in self.options}.isdisjoint(each.position for each in other.options)

    def fill(self, used: Used, count: int) -> int:
        """Serve so many requests for one device each. Returns how many got none."""
        for option in self.options:
            option.take(used, times := min(count, option.copies(used)))
            count -= times
        return count


def allocate(requests: Sequence[tuple[Offer, int]], used: Used) -> Used | None:
    """What is taken after one pod, each of whose requests needs so many different devices. None if it does not fit.

    Within a pod the scheduler goes back on a choice that leaves a later request short.
    """
    tries, used = iter(range(_MOST_TRIES)), used.copy()

    def serve(number: int) -> bool:
        if number == len(requests):
            return True
        offer, count = requests[number]
        for chosen, _ in zip(combinations(_open(offer, used), count), tries, strict=False):
            _take(chosen, used, 1)
            if serve(number + 1):
                return True
            _take(chosen, used, -1)
        return False

    return used if serve(0) else None


def _open(offer: Offer, used: Used) -> list[Option]:
    return [option for option in offer.options if option.copies(used)]


def _take(options: Iterable[Option], used: Used, times: int) -> None:
    for option in options:
        option.take(used, times)
