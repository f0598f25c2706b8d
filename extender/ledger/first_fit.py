"""Which devices of one node a pod would get. The scheduler takes the first that fit, so this does too."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from extender.ledger.offers import Offer, Option, Request, Taken, Used, Values, Way, as_key

_MOST_LOOKS = 10_000  # at a device, for one pod
_MOST_DEVICES = 128  # of one pod, which bounds the depth of the search
_MOST_PODS = 256  # on one node
_Candidates = list[tuple[Option, Values]]


class Served(NamedTuple):
    taken: Taken  # with the pod
    rank: int = 0  # how many alternatives were passed over
    gave_up: bool = False  # so it may or may not fit, and nothing more is used


class Stock(NamedTuple):
    """What a node has left for one kind of request."""

    copies: int
    rank: int  # of the next
    at_that_rank: int
    gave_up: bool


@lru_cache(maxsize=4096)
def allocate(wanted: tuple[tuple[Offer, int], ...], taken: Taken) -> Served | None:
    """For one pod, which wants so many different devices of each offer. None if it does not fit."""
    requests = [(claim, request) for claim, (offer, count) in enumerate(wanted) for request in offer.asking(count)]
    search = _Search(requests, Used(dict(taken)))
    try:
        rank = search.serve(0) if all(search.is_open(request) for _, request in requests) else None
    except _GaveUp:
        return Served(taken, gave_up=True)
    return None if rank is None else Served(as_key(search.used - search.leaked), rank)


@lru_cache(maxsize=16384)
def stock(offer: Offer, taken: Taken) -> Stock:
    """For like pods that come one after the other."""
    if not offer.requests:
        copies = _MOST_PODS * len(offer.options)
        copies -= fill(offer, Used(dict(taken)), copies)
        return Stock(copies, 0, copies, False)
    pods = list(islice(_in_succession(offer, taken), _MOST_PODS))
    rank = pods[0].rank if pods else 0
    return Stock(len(pods), rank, sum(each.rank <= rank for each in pods), bool(pods) and pods[-1].gave_up)


def fill(offer: Offer, used: Used, count: int) -> int:
    """Serve so many pods, each with one copy. Returns how many got none."""
    if offer.requests:
        for served in islice(_in_succession(offer, as_key(used)), count):
            dict.update(used, served.taken)
            count -= 1
        return count
    for option in offer.options:
        if times := min(count, option.copies(used)):
            option.take(used, times)
            count -= times
    return count


def _in_succession(offer: Offer, taken: Taken) -> Iterator[Served]:
    while served := allocate(((offer, 1),), taken):
        yield served
        if served.gave_up:
            return
        taken = served.taken


class _GaveUp(Exception):
    pass


class _Search:
    """Within a pod the scheduler goes back on a choice that leaves a later request short."""

    def __init__(self, requests: Sequence[tuple[int, Request]], used: Used) -> None:
        """Each request comes with a number for its claim."""
        self._before, self.used, self._requests = used, used.copy(), requests
        self._values: dict[tuple[int, int], list[int]] = {}  # of the devices so far, by claim and tie
        self._looks, self._depth = 0, 0
        # Where it matters which devices the scheduler looks at, no short cut is taken.
        self._leaks, self.leaked = any(way.leaks for _, request in requests for way in request), Used()

    def is_open(self, request: Request) -> bool:
        """Whether it could be served by itself. If not, no choice for the requests before it is worth trying."""
        return any(sum(each.copies(self.used) > 0 for each in way.options) >= (way.wanted or 1) for way in request)

    def serve(self, number: int) -> int | None:
        """The requests from this one on. Returns how many alternatives were passed over, or None."""
        if number == len(self._requests):
            return 0
        for rank, way in enumerate(self._requests[number][1]):
            options = list(zip(way.options, way.values or [()] * len(way.options), strict=True))
            if not way.wanted:  # "all" leaves out the shared devices that were full before the pod came
                options = [each for each in options if each[0].is_exclusive or each[0].copies(self._before)]
            count, candidates = way.wanted or len(options), self._still_open(number, way, options)
            if count and (later := self._choose(number, way, candidates, count)) is not None:
                return rank + later
        return None

    def _choose(self, number: int, way: Way, candidates: _Candidates, count: int) -> int | None:
        if not count:
            return self.serve(number + 1)
        claim, starts = self._requests[number][0], len(candidates) - (0 if self._leaks else count - 1)
        for place, (option, values) in enumerate(candidates[: max(starts, 0)]):
            self._looks += 1
            if self._looks > _MOST_LOOKS or self._depth >= _MOST_DEVICES:
                raise _GaveUp
            if self._leaks and not option.copies(self.used):
                continue
            if values is None or (self._leaks and not self._agrees(claim, way, values)):
                self._leak(option)
                continue
            option.take(self.used)
            for tie, value in zip(way.ties, values, strict=True):
                self._values.setdefault((claim, tie.number), []).append(value)
            rest, self._depth = candidates[place + 1 :] if count > 1 else [], self._depth + 1
            rest = self._still_open(number, way, rest) if way.ties or option.draws else rest
            if (rank := self._choose(number, way, rest, count - 1)) is not None:
                return rank
            option.take(self.used, -1)
            for tie in way.ties:
                self._values[claim, tie.number].pop()
            self._depth -= 1
        return None

    def _still_open(self, number: int, way: Way, candidates: _Candidates) -> _Candidates:
        if self._leaks:
            return candidates
        self._looks += len(candidates)
        claim = self._requests[number][0]
        return [
            it for it in candidates if (not way.ties or self._agrees(claim, way, it[1])) and it[0].copies(self.used)
        ]

    def _agrees(self, claim: int, way: Way, values: Values) -> bool:
        for tie, value in zip(way.ties, values or (), strict=False):
            if (known := self._values.get((claim, tie.number))) and (value in known) == tie.distinct:
                return False
        return True

    def _leak(self, option: Option) -> None:
        for spot, amount, _ in option.draws:
            self.used[spot] += amount
            self.leaked[spot] += amount
