"""Who waits for room, for whom nodes drain, and to whom that room is open meanwhile."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from extender.engine.calendar.ends import START_SECONDS, Ends
from extender.engine.calendar.start_time import StartTime
from extender.engine.env import Part
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Hold, HoldKind, Rank, Slot
from extender.objects.lifetimes import Basis, End
from extender.objects.pods import Pod
from extender.objects.shapes import Demand
from extender.planning.drain import Opening

_OVERDUE_SECONDS = 24 * 3600  # after such a wait, age alone decides for whom nodes drain
_MOST_DELAYS = 6  # fewer make a log without deadlines wait much longer: nodes then idle behind one long job
# A pod of unknown end is taken to go on for a quarter of its age, within these bounds.
_LEAST_PRESUMED_SECONDS, _MOST_PRESUMED_SECONDS = 300, 900


@dataclass(slots=True, eq=False)
class Candidate:
    """A waiter that running pods are in the way of. Nodes may drain for it."""

    waiter: Waiter
    since: float
    demand: Demand
    examples: Sequence[Pod] = ()  # one of each kind of pod in it
    revision: int = 0  # of the waiter, when the demand was taken
    opening: Opening | None = None
    first: bool = False  # no other drain has a better right to its nodes
    watched_from: float | None = None  # pods that start later have gone ahead of it
    awaited: Sequence[str] = ()  # the pods with an end that were in its way then
    passed: bool = False  # once, only pods that started later were left in its way
    delays: int = 0  # how often that happened with pods whose ends were only guessed
    ready_since: float | None = None  # its nodes have drained
    barred_until: float = 0

    @property
    def pod(self) -> Pod:
        return next(iter(self.demand)).pod

    @property
    def rank(self) -> Rank:
        return self.waiter.rank.of_a_drain

    @property
    def slots(self) -> Iterable[Slot]:
        return self.waiter.drain.slots if self.waiter.drain else ()

    @property
    def trusts_guesses(self) -> bool:
        return self.delays < _MOST_DELAYS

    def start(self, now: float) -> StartTime | None:
        """If nodes drain for it."""
        return StartTime.of(self.opening, now, first=self.first) if self.opening and self.slots else None


@dataclass(eq=False)
class DrainBook(Part):
    ends: Ends

    def __post_init__(self) -> None:
        self.candidates: dict[Waiter, Candidate] = {}
        self._draining: dict[Candidate, None] = {}

    @property
    def draining(self) -> list[Candidate]:
        """A hold can lose its slots anywhere in the engine."""
        return [each for each in self._draining if each.slots]

    @property
    def had_drains(self) -> bool:
        """At the last review."""
        return bool(self._draining)

    def is_waiting(self, candidate: Candidate) -> bool:
        return self.candidates.get(candidate.waiter) is candidate and candidate.waiter in self.queue

    def put(self, candidate: Candidate, opening: Opening) -> None:
        """Slots that the drain already has stay as they are."""
        ledger, waiter, wanted = self.cluster.ledger, candidate.waiter, Counter(opening.plan.placements)
        hold = (
            waiter.drain if waiter.drain and candidate.slots else Hold(waiter.owner, HoldKind.DRAIN, candidate.rank, 0)
        )
        for slot in list(hold.slots):
            wanted[slot.placement] -= 1
            if wanted[slot.placement] < 0:
                ledger.cancel(slot)
        for placement in wanted.elements():
            ledger.book(Slot(hold, placement))
        ledger.regrade(hold, HoldKind.DRAIN, candidate.rank)
        now = self.timers.now()
        hold.deadline = now + self.config.claims.renew_seconds
        hold.wanted_at = StartTime.of(opening, now, first=False).at
        waiter.drain, candidate.opening, self._draining[candidate] = hold, opening, None

    def drop(self, candidate: Candidate) -> None:
        if (hold := candidate.waiter.drain) and hold in self.cluster.ledger.holds:
            self.cluster.ledger.drop(hold)
        candidate.waiter.drain = candidate.opening = candidate.ready_since = None
        self._draining.pop(candidate, None)

    def remove(self, waiter: Waiter) -> None:
        if candidate := self.candidates.pop(waiter, None):
            self.drop(candidate)

    def precedence(self, candidate: Candidate) -> Any:
        """Nodes drain for the greatest first. The queue's order counts until one has been passed or is overdue."""
        rank, by_age = candidate.rank, self._goes_by_age(candidate)
        return (rank.tier, by_age, rank.seniority if by_age else self.queue.key(rank, candidate.pod))

    def passable(self, pod: Pod, waiter: Waiter | None) -> list[Hold]:
        """The drains of its own tier that this work may go ahead of."""
        if not self._draining:
            return []
        rank = waiter.rank if waiter else self.cluster.rank_of(pod)
        peers = (each for each in self.draining if each.rank.tier == rank.tier)
        return holds_of(each for each in peers if self._would_idle(each, pod) or self._is_behind(each, pod, rank))

    def _would_idle(self, candidate: Candidate, pod: Pod) -> bool:
        """Devices are not kept idle for work that wants none, until that is overdue."""
        wants_none = not any(shape.pod.wants_devices for shape in candidate.demand)
        return wants_none and pod.wants_devices and not self._is_overdue(candidate)

    def _is_behind(self, candidate: Candidate, pod: Pod, rank: Rank) -> bool:
        """In the order between teams. It can be passed once."""
        team_of, key = self.queue.order.team_of, self.queue.key
        if self.config.queue.order == "age" or self._goes_by_age(candidate) or team_of(candidate.pod) == team_of(pod):
            return False
        return bool(key(rank, pod) > key(candidate.rank, candidate.pod))

    def _is_overdue(self, candidate: Candidate) -> bool:
        return self.timers.now() >= candidate.since + _OVERDUE_SECONDS

    def lent_to(self, pod: Pod) -> list[Hold]:
        """The drains that a pod which starts at once would not put off."""
        if not self._draining:
            return []
        return holds_of(self.lenders(self.ends.if_started([pod], self.timers.now() + START_SECONDS)))

    def lenders(self, end: End) -> list[Candidate]:
        """Those that work which starts now and has this end would not put off."""
        if not self.config.claims.backfill or end.at == math.inf:
            return []
        return [each for each in self.draining if end.at <= self.lends_until(each, end.basis)]

    def lends_until(self, candidate: Candidate, basis: Basis) -> float:
        opening, now = candidate.opening, self.timers.now()
        if opening is None or not (basis is Basis.DEADLINE or candidate.trusts_guesses):
            return -math.inf
        # Work whose end is only inferred from earlier runs gets in only if the drain itself waits for a guessed end.
        if basis is Basis.HISTORY and opening.basis not in (Basis.HINT, Basis.HISTORY):
            return -math.inf
        if opening.basis is not Basis.UNKNOWN:
            return opening.at
        oldest = min(each.pod.started or now for each in opening.in_the_way if each.end.basis is Basis.UNKNOWN)
        return max(opening.at, now + min(max((now - oldest) / 4, _LEAST_PRESUMED_SECONDS), _MOST_PRESUMED_SECONDS))

    def _goes_by_age(self, candidate: Candidate) -> bool:
        """Whether its team's share no longer counts against it."""
        return self.config.queue.order != "age" and (self._is_overdue(candidate) or candidate.passed)


def holds_of(candidates: Iterable[Candidate]) -> list[Hold]:
    return [each.waiter.drain for each in candidates if each.waiter.drain]


def slots_of(candidates: Iterable[Candidate]) -> list[Slot]:
    return [slot for each in candidates for slot in each.slots]
