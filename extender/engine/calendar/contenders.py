"""Gives the candidates for drains in the order of precedence, and never looks at those that could have none."""

from bisect import insort
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from extender.engine.calendar.book import Candidate, DrainBook, Step
from extender.engine.env import Part
from extender.gangs.lanes import Lane, Need
from extender.ledger.holds import Rank, Standing

_STAND_INS = {False: Step.UNOPENED, True: Step.EXPEDITED_UNOPENED}
_STEPS_AT_A_TIME = 2000
_FIRST = itemgetter(0)


@dataclass(eq=False)
class Contenders(Part):
    """For one review. A need stands in for its waiters until its turn comes, and then a lane's first for the lane."""

    book: DrainBook
    is_due: Callable[[Candidate], bool]
    has_place: Callable[[Need], bool]

    def __post_init__(self) -> None:
        self._next: list[tuple[Any, Need | None, Candidate | None, Iterator[Candidate]]] = []  # the first is last
        self._seen: set[Candidate] = set()
        self._goes_on, self._steps = True, 0

    def __iter__(self) -> Iterator[Candidate | None]:
        """None when it is time for a pause."""
        for each in (*self.book.granted, *self._of_no_kind()):
            self._add(None, iter([each]))
            yield from self._pause()
        needs = [(Rank(need.tier).of_a_drain.tier, need) for need in self.queue.needs if need]
        self._next += (((tier, _STAND_INS[need.expedited]), need, None, iter(())) for tier, need in needs)
        self._next.sort(key=_FIRST)
        places: dict[Need | None, bool] = {None: True}  # since a candidate was last given
        while self._next:
            _, need, candidate, rest = self._next.pop()
            if need and need not in places:
                places[need], self._steps = self.has_place(need), self._steps + 20
            if places[need] and candidate:
                self._goes_on = True
                if self.book.candidates.get(candidate.waiter) is candidate:
                    yield candidate
                if self._goes_on:
                    self._add(need, rest)
                    places = {None: True}
            elif places[need]:
                for lane in list(self.queue.needs.get(need, {}).values()):
                    self._add(need, self._in(lane))
                    yield from self._pause()
            yield from self._pause()

    def pass_over_its_lane(self) -> None:
        """Of the candidate that was given last."""
        self._goes_on = False

    def take_steps(self) -> int:
        steps, self._steps = self._steps, 0
        return steps

    def _pause(self) -> tuple[None, ...]:
        return (None,) if self._steps >= _STEPS_AT_A_TIME else ()

    def _of_no_kind(self) -> Iterator[Candidate]:
        return (candidate for lane in self.queue.needs.get(None, {}).values() for candidate in self._in(lane))

    def _in(self, lane: Lane) -> Iterator[Candidate]:
        return filter(None, map(self.book.candidates.get, lane.front()))

    def _add(self, need: Need | None, candidates: Iterator[Candidate]) -> None:
        """The first of them that is due."""
        for candidate in candidates:
            self._steps += 10
            if candidate not in self._seen and self.is_due(candidate):
                self._seen.add(candidate)
                insort(self._next, (self._precedence(candidate), need, candidate, candidates), key=_FIRST)
                return

    def _precedence(self, candidate: Candidate) -> Any:
        """Its min gives no waiter a drain before an older one of its own quota."""
        is_entitled = candidate.rank.tier.standing is Standing.ENTITLED
        if is_entitled and not candidate.is_promised and self._is_younger(candidate):
            return self.book.precedence(candidate, candidate.rank.standing(Standing.ORDINARY))
        return self.book.precedence(candidate)

    def _is_younger(self, candidate: Candidate) -> bool:
        quota_of, own = self.cluster.quotas.of, (-candidate.rank.tier.priority, candidate.since)
        for lane in list(self.queue.lanes_beside(candidate.waiter)):
            if lane.kind is None or lane.kind.need.tier.standing is Standing.ORDINARY:
                for other in self._in(lane):
                    tier, self._steps = other.rank.tier, self._steps + 2
                    is_older = tier.standing is Standing.ORDINARY and (-tier.priority, other.since) <= own
                    if is_older and quota_of(other.pod) is quota_of(candidate.pod) and self.is_due(other):
                        return True
        return False
