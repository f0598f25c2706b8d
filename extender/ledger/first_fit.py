"""Which devices of one node a request would get. The scheduler takes the first that fit, so this does too."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

Amounts = tuple[tuple[str, int], ...]
"""By dimension, such as memory."""

WHOLE: Amounts = (("slots", 1),)
"""The one dimension of a device that cannot be shared."""

Used = Counter[tuple[int, str]]
"""What is taken of one node's devices, by a device's position and a dimension."""

Taken = frozenset[tuple[tuple[int, str], int]]
"""The same as a key. Thousands of nodes are in a few such states, so results are kept by it: do not alter them."""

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


@lru_cache(maxsize=1024)
def allocate(requests: tuple[tuple[Offer, int], ...], taken: Taken) -> Used | None:
    """What is taken after one pod, each of whose requests needs so many different devices. None if it does not fit.

    Within a pod the scheduler goes back on a choice that leaves a later request short.
    """
    tries, used = iter(range(_MOST_TRIES)), Used(dict(taken))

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


@lru_cache(maxsize=1024)
def serve_all(wanted: tuple[tuple[Offer, int], ...], taken: Taken) -> tuple[Used, list[int]]:
    """What is taken after so many requests of each offer for one device, and how many of each got none.

    They are of several pods, which can come in any order. So none goes without if any way is found to serve all.
    """
    used = Used(dict(taken))
    filled, unmet = used.copy(), [0] * len(wanted)
    for number in sorted(range(len(wanted)), key=lambda number: len(wanted[number][0].options)):
        unmet[number] = wanted[number][0].fill(filled, wanted[number][1])
    if not any(unmet) or any(offer.copies(used) < count for offer, count in wanted):
        return filled, unmet
    found = _search(wanted, used.copy())
    if found is None:
        return filled, unmet
    if found:
        filled = used.copy()
        _take(found, filled, 1)
    return filled, [0] * len(wanted)


def _search(wanted: Sequence[tuple[Offer, int]], used: Used) -> tuple[Option, ...] | None:
    """An option for each request, a device at a time. None if there is no way, and empty if there are too many."""
    tries = 0
    by_device: dict[int, list[tuple[int, Option]]] = {}
    for number, (offer, _) in enumerate(wanted):
        for option in offer.options:
            by_device.setdefault(option.position, []).append((number, option))
    reached: dict[tuple[int, ...], tuple[Option, ...]] = {tuple(count for _, count in wanted): ()}  # by what is left
    for options in by_device.values():
        before, reached = reached, {}
        for left, chosen in before.items():
            for still_left, more in _ways_to_fill(options, left, used):
                reached[still_left] = chosen + more
                if (tries := tries + 1) > _MOST_TRIES:
                    return ()
    return reached.get((0,) * len(wanted))


def _ways_to_fill(
    options: Sequence[tuple[int, Option]], left: tuple[int, ...], used: Used
) -> Iterator[tuple[tuple[int, ...], tuple[Option, ...]]]:
    """Of one device: the requests that are then left, and the options taken."""
    if not options:
        yield left, ()
        return
    (number, option), rest = options[0], options[1:]
    most = min(left[number], option.copies(used))
    for times in range(0 if rest else most, most + 1):
        option.take(used, times)
        for still_left, more in _ways_to_fill(rest, (*left[:number], left[number] - times, *left[number + 1 :]), used):
            yield still_left, (option,) * times + more
        option.take(used, -times)


def _open(offer: Offer, used: Used) -> list[Option]:
    return [option for option in offer.options if option.copies(used)]


def _take(options: Iterable[Option], used: Used, times: int) -> None:
    for option in options:
        option.take(used, times)
