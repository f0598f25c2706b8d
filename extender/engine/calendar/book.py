"""Who waits for room, and for whom nodes drain."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any, NamedTuple

from extender.engine.calendar.start_time import StartTime
from extender.engine.env import Part
from extender.gangs.verdict import Wait
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Hold, HoldKind, Rank, Slot, Standing, Tier
from extender.objects.lifetimes import Basis
from extender.objects.pods import Pod
from extender.objects.shapes import Demand
from extender.planning.drain import Departure, Opening

OVERDUE_SECONDS = 24 * 3600


class Step(IntEnum):
    """Precedence within a tier."""

    WAITING = auto()
    OVERDUE = auto()
    UNOPENED = auto()  # stands in for the two above, of a need whose lanes have yet to be looked into
    DRAINING = auto()
    EXPEDITED = auto()
    EXPEDITED_UNOPENED = auto()
    EXPEDITED_DRAINING = auto()
    PROMISED = auto()


class Expectation(NamedTuple):
    """When a drain needs its room, which is all that a loan of that room goes by."""

    at: float  # when the last has left whose end can be told
    basis: Basis
    takes_guesses: bool  # a guest need not have a deadline


class Inheritance(NamedTuple):
    """What was recorded of a drain, by a predecessor or by the service that a snapshot is of.

    That one may have learned more of when pods end, so for a moment its word stands.
    """

    until: float = 0
    nodes: Collection[str] = ()
    expectation: Expectation | None = None


@dataclass(slots=True, eq=False)
class Candidate:
    """A waiter that running pods are in the way of. Nodes may drain for it."""

    waiter: Waiter
    since: float
    demand: Demand
    examples: Sequence[Pod] = ()  # one of each kind of pod in it
    revision: int = 0  # of the waiter, when the demand was taken
    had: float = 0  # for how long it ran before it was stopped
    opening: Opening | None = None
    granted_at: float | None = None  # since then nodes have drained for it
    inherited: Inheritance = field(default_factory=Inheritance)
    is_promised: bool = False  # it is told a time that nothing of its own priority can put off
    promised_for: float = 0  # the latest such time, which it keeps to even if the promise is put at risk
    is_charged: bool = False  # what it keeps idle counts against its team's allowance
    lacks_quota: bool = False  # its drain is for room under a max, and keeps out only that quota's other work
    is_expedited: bool = False
    has_doubts: bool = False  # nobody is evicted for it
    put_off_since: float | None = None  # from then on only pods that came later have been in its way
    ready_since: float | None = None  # its nodes have drained
    paused_until: float = 0
    idled: bool = False  # it is paused because its team's allowance is used up
    stands: tuple[Hashable, float] = (None, 0)  # its drain needs no new look while this is so, and until then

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
    def wants_devices(self) -> bool:
        return any(shape.pod.wants_devices for shape in self.demand)

    def was_there_first(self, departure: Departure) -> bool:
        """Any other has been let in because it seemed to cost the drain nothing."""
        return self.granted_at is None or 0 < departure.pod.started <= self.granted_at

    def expectation(self, now: float) -> Expectation | None:
        if self.opening is None:
            return None
        if self.inherited.expectation and self.opening.in_the_way and now <= self.inherited.until:
            return self.inherited.expectation
        return Expectation(self.opening.at, self.opening.basis, self._takes_guesses(now))

    def _takes_guesses(self, now: float) -> bool:
        """Until they have put it off for as long as it had stood before."""
        since, granted = self.put_off_since, self.granted_at or now
        return not (self.is_promised or now < self.promised_for) and (since is None or now - since < since - granted)

    def start(self, now: float) -> StartTime | None:
        """If nodes drain for it."""
        return StartTime.of(self.opening, now, promised=self.is_promised) if self.opening and self.slots else None


@dataclass(eq=False)
class DrainBook(Part):
    def __post_init__(self) -> None:
        self.candidates: dict[Waiter, Candidate] = {}
        self._draining: dict[Candidate, None] = {}
        self._last_grant = 0  # in milliseconds

    @property
    def draining(self) -> list[Candidate]:
        """A hold can lose its slots anywhere in the engine."""
        return [each for each in self._draining if each.slots]

    @property
    def had_drains(self) -> bool:
        """At the last review."""
        return bool(self._draining)

    @property
    def granted(self) -> list[Candidate]:
        """Also those that have lost their slots, and those that an earlier leader had nodes drain for."""
        return list(self._draining)

    def inherit(self, candidate: Candidate, since: float) -> None:
        candidate.granted_at, self._draining[candidate] = since, None

    def is_waiting(self, candidate: Candidate) -> bool:
        return self.candidates.get(candidate.waiter) is candidate and candidate.waiter in self.queue

    def put(self, candidate: Candidate, opening: Opening) -> None:
        """Slots that the drain already has stay as they are."""
        ledger, waiter, wanted = self.cluster.ledger, candidate.waiter, Counter(opening.plan.placements)
        hold = waiter.drain or Hold(waiter.owner, HoldKind.DRAIN, candidate.rank, 0)
        for slot in list(hold.slots):
            wanted[slot.placement] -= 1
            if wanted[slot.placement] < 0:
                ledger.cancel(slot)
        for placement in wanted.elements():
            ledger.book(Slot(hold, placement))
        ledger.regrade(hold, HoldKind.DRAIN, self._rank_of_hold(candidate))
        hold.is_raised, now = hold.rank != candidate.rank, self.timers.now()
        hold.deadline = now + self.config.claims.renew_seconds
        hold.wanted_at = StartTime.of(opening, now, promised=False).at
        waiter.drain, candidate.opening, self._draining[candidate] = hold, opening, None
        self._take_out_of_its_lane(waiter)
        candidate.granted_at, candidate.idled = candidate.granted_at or self._grant(), False
        is_put_off = not any(map(candidate.was_there_first, opening.in_the_way))
        candidate.put_off_since = (candidate.put_off_since or now) if is_put_off else None

    def _take_out_of_its_lane(self, waiter: Waiter) -> None:
        """With room of its own it is like no other, and the lane's timer no longer has it looked at."""
        if waiter in self.queue and self.queue.lane_of(waiter).kind:
            self.queue.file(waiter, None)
            if isinstance(verdict := waiter.attempt.verdict, Wait) and verdict.retry_at < math.inf:
                self.work.reconcile_by(waiter, verdict.retry_at)

    def drop(self, candidate: Candidate) -> None:
        if (hold := candidate.waiter.drain) and hold in self.cluster.ledger.holds:
            self.cluster.ledger.drop(hold)
        candidate.waiter.drain = candidate.opening = candidate.ready_since = candidate.granted_at = None
        candidate.is_promised, candidate.promised_for, candidate.put_off_since = False, 0, None
        self._draining.pop(candidate, None)

    def note_quota(self, candidate: Candidate, *, lacks: bool) -> None:
        if candidate.lacks_quota != lacks and candidate.granted_at is not None:
            self.cluster.ledger.openings += 1
            candidate.granted_at = candidate.granted_at if lacks else self._grant()
        candidate.lacks_quota = lacks

    def _grant(self) -> float:
        """No two at the same time, since that orders them. Of two equals, each would keep the other out."""
        self._last_grant = max(math.ceil(self.timers.now() * 1000), self._last_grant + 1)
        return self._last_grant / 1000

    def has_place(self, candidate: Candidate) -> bool:
        """Among those for whom nodes drain."""
        return candidate.granted_at is not None and not candidate.lacks_quota

    def remove(self, waiter: Waiter) -> None:
        if candidate := self.candidates.pop(waiter, None):
            self.drop(candidate)

    def precedence(self, candidate: Candidate, rank: Rank | None = None) -> Any:
        """Nodes drain for the greatest first. Whoever has a drain keeps it; the next goes by the queue's order.

        Work that has had a turn comes after work that has had less. After a day's wait age alone counts, or lighter
        teams and new work could stay ahead for good. Expedited work goes before every drain that is not promised.
        """
        rank = rank or candidate.rank
        if self.has_place(candidate):
            if candidate.is_promised and self.cluster.interventions.in_force:
                step = Step.PROMISED
            else:
                step = Step.EXPEDITED_DRAINING if rank.expedited else Step.DRAINING
            return (rank.tier, step, -(candidate.granted_at or 0), rank.seniority)
        if not rank.expedited and self.is_overdue(candidate):
            return (rank.tier, Step.OVERDUE, rank.seniority)
        return self._by_the_queue(candidate, rank, candidate.pod)

    def precedence_of_a_follower(self, candidate: Candidate, pod: Pod) -> Any:
        """Of a lone pod that waits behind the candidate, which is like it."""
        return self._by_the_queue(candidate, candidate.rank._replace(seniority=(-pod.created, 0)), pod)

    def _by_the_queue(self, candidate: Candidate, rank: Rank, pod: Pod) -> Any:
        if rank.expedited:
            return (rank.tier, Step.EXPEDITED, rank.seniority)
        return (rank.tier, Step.WAITING, -candidate.had, self.queue.key(rank, pod))

    def passable(self, pod: Pod, waiter: Waiter | None) -> list[Hold]:
        """The drains that do not keep this work out, although it is of no higher tier."""
        if not self._draining:
            return []
        tier = (waiter.rank.of_a_drain if waiter else self.cluster.rank_of(pod)).tier
        own = self.candidates.get(its) if (its := waiter or self.lone.of(pod.uid)) else None
        place = self.precedence(own) if own and self.has_place(own) else None
        if place is None and its and its.rank.expedited:
            place = (tier, Step.EXPEDITED)
        maxes = self._maxes_over(pod)

        def passes(other: Candidate) -> bool:
            if other.lacks_quota and maxes.isdisjoint(self._maxes_over(other.pod)):
                return True
            if tier == other.rank.tier:
                is_later = (place is not None and self.precedence(other) < place) or _queues_behind(other, own)
                return is_later or (pod.wants_devices and self.yields_to_devices(other))
            if own and own.slots and self._wait_for_each_other(own, other):
                return (own.granted_at or 0) < (other.granted_at or 0)
            is_raised = other.waiter.drain is not None and other.waiter.drain.rank.tier >= tier > other.rank.tier
            return is_raised and not self.is_behind_its_own(pod, tier, other)

        return holds_of(each for each in self.draining if each is not own and passes(each))

    def passable_by_some(self) -> list[Hold]:
        """All that `passable` may give to work with no drain of its own."""
        holds = ((each, each.waiter.drain) for each in self._draining if each.waiter.drain)
        if self.cluster.interventions.in_force:
            return [hold for _, hold in holds]
        return [hold for each, hold in holds if hold.is_raised or each.lacks_quota or self.yields_to_devices(each)]

    def is_behind_its_own(self, pod: Pod, tier: Tier, other: Candidate) -> bool:
        """A min ranks a team's work above other teams', but not above its own, or small work would starve large."""
        quota_of = self.cluster.quotas.of
        is_entitled = tier.standing is Standing.ENTITLED and tier.priority <= other.rank.tier.priority
        return is_entitled and quota_of(pod) is quota_of(other.pod)

    def _wait_for_each_other(self, one: Candidate, other: Candidate) -> bool:
        """The one is behind the other's tier, and the other behind its own team's work. The older drain goes first."""
        lower, higher = sorted((one, other), key=lambda each: each.rank.tier)
        is_raised = lower.waiter.drain is not None and lower.waiter.drain.rank.tier >= higher.rank.tier
        return is_raised and self.is_behind_its_own(higher.pod, higher.rank.tier, lower)

    def _rank_of_hold(self, candidate: Candidate) -> Rank:
        """High enough to keep its own team's entitled work out. To all others, `passable` makes up for that."""
        rank, quota = candidate.rank, self.cluster.quotas.of(candidate.pod)
        return rank.standing(max(rank.tier.standing, Standing.ENTITLED)) if quota and quota.min else rank

    def share_a_max(self, one: Pod, other: Pod) -> bool:
        return not self._maxes_over(one).isdisjoint(self._maxes_over(other))

    def _maxes_over(self, pod: Pod) -> set[str]:
        return {level.name for level in self.cluster.quotas.assign(pod).path if level.max}

    def yields_to_devices(self, candidate: Candidate) -> bool:
        """Devices are not kept idle for work that wants none, until that is overdue."""
        return bool(self.cluster.nodes.devices) and not (candidate.wants_devices or self.is_overdue(candidate))

    def is_overdue(self, candidate: Candidate) -> bool:
        return self.timers.now() >= candidate.since + OVERDUE_SECONDS


def _queues_behind(other: Candidate, own: Candidate | None) -> bool:
    """Of two drains for room in a quota. Each would otherwise be told that it waits for the other."""
    if not (own and own.granted_at and own.lacks_quota and other.lacks_quota):
        return False
    return own.granted_at < (other.granted_at or 0)


def holds_of(candidates: Iterable[Candidate]) -> list[Hold]:
    return [each.waiter.drain for each in candidates if each.waiter.drain]
