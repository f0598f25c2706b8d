"""Keeps small work from starving large work: whoever has waited long claims nodes, and room freed there is kept.

The claims are chosen again whenever pods start or end. That comes before the queue's pass, so that room which a
claimant needs is not given away first; backfill comes after it.
"""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from extender.cluster.scenario import Scenario
from extender.cluster.shaper import Shaper
from extender.cluster.state import Cluster
from extender.config import Config
from extender.engine.admit.checks import AdmissionCheck, Applicant, first_objection
from extender.engine.admit.errands import Errand, Errands, spending
from extender.engine.admit.remedy import Applied, Blocked
from extender.engine.backfill.backfill import Backfill
from extender.engine.backfill.book import ClaimBook, Waiter, slots_of
from extender.engine.backfill.ends import LATE_SECONDS, Ends
from extender.engine.backfill.outlook import Outlook
from extender.engine.containment import Containment
from extender.engine.pods.placement import LonePods
from extender.engine.timers import Timers
from extender.engine.workqueue import WorkQueue
from extender.gangs.gang import Gang
from extender.gangs.queue import PendingGangs
from extender.gangs.registry import GangRegistry
from extender.ledger.nodes import Mask
from extender.objects import annotations
from extender.objects.lifetimes import Basis
from extender.objects.pods import Pod
from extender.objects.quantity import is_device
from extender.objects.reasons import some_of
from extender.planning.drain import Opening, usable_nodes
from extender.planning.work import Work, cost_of_pass

_MOST_CLAIMS = 32  # in the whole cluster
_WAITERS_AT_A_TIME = 500
_URGENT_STEPS = 20_000  # of a review, after which the queue goes on beside it
_MOST_IN_VAIN = 16  # kinds of work, in one review, for which no nodes can drain
_PAUSE_SECONDS_PER_STEP = 5e-6  # so that reviews take at most a fifth of the time
_SAVED_SECONDS = 0.5  # of pause, so that a few reviews can follow each other at once
_UNUSED_SECONDS = 60  # for a lone pod to take the room that has drained for it
_SECONDS_A_GUESS_STANDS = 10


@dataclass(slots=True)
class _Review:
    """What has been settled so far, in the order of precedence."""

    layout: int  # of the table of nodes, to which the masks belong
    due: list[Waiter] = field(default_factory=list)
    ahead: dict[Waiter, Mask] = field(default_factory=dict)  # the claimants, and the nodes that each could use
    usable: dict[Hashable, Mask] = field(default_factory=dict)
    in_vain: set[Hashable] = field(default_factory=set)


@dataclass(eq=False)
class Drain:
    config: Config
    cluster: Cluster
    gangs: GangRegistry
    queue: PendingGangs
    timers: Timers
    work: WorkQueue
    lone: LonePods
    containment: Containment
    book: ClaimBook
    ends: Ends
    outlook: Outlook
    backfill: Backfill
    checks: Sequence[AdmissionCheck]

    def __post_init__(self) -> None:
        self._errands: Errands | None = None
        self._backfill: Errands | None = None
        self._outdated = self._resting = self._may_backfill = self._any_due = False
        self._openings = self._closings = 0  # of the ledger, as the last review saw them
        self._pressing = False  # somebody may claim at once, as after a restart, before later work takes the room
        self._last = _Review(-1)
        self._quiet_renewals, self._paid_until = 0, -math.inf

    def apply(self, blocked: Blocked) -> Work[Applied]:
        """The gang joins those that wait. Whether it claims is for the review to say, which sees them all."""
        yield 1
        gang, demand = blocked.gang, blocked.request.demand
        if (since := gang.attempt.waiting_since) is None or not demand:
            return Applied()
        waiter = self.book.waiters.get(gang)
        if waiter is None or waiter.since != since:
            self.book.remove(gang)
            waiter = self.book.waiters[gang] = Waiter(self.cluster, gang, since, {})
        if (waiter.demand, waiter.revision) != (demand, gang.revision):
            waiter.demand, waiter.revision, waiter.examples = demand, gang.revision, _unlike(blocked.request.members)
            self._may_backfill = True
            self._note(waiter)
        elif not waiter.slots and not self._any_due:  # it may have been out of the queue at the last review
            self._note(waiter)
        return Applied(_evidence(waiter))

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        pod = new or old
        assert pod
        if old and old.node and not self.cluster.ledger.node_of(pod.uid):
            self.ends.forget(old)
        if not self.work.active:
            return
        if new and self._waits_alone(new):
            self.take_over(new)
        elif old and old.pending and self.book.waiters:
            self.book.remove(pod.uid)
            if was_in and not was_in.members.waiting:
                self.book.remove(was_in)
            if not self.book.waiters:
                self._rest()
        elif old and new and new.node and old.lifetime != new.lifetime:
            self._review_soon()

    def take_over(self, pod: Pod) -> None:
        if not self._waits_alone(pod):
            return
        demand = {Shaper(self.cluster, [pod]).shape(pod): 1}
        if (waiter := self.book.waiters.get(pod.uid)) is None:
            since = min(pod.created or math.inf, self.timers.now())
            waiter = self.book.waiters[pod.uid] = Waiter(self.cluster, pod, since, {})
        waiter.owner, waiter.examples = pod, [pod]
        if waiter.demand != demand:
            waiter.demand = demand
            self._note(waiter)

    def reset(self) -> None:
        self.book.reset()
        self._errands, self._backfill, self._last = None, None, _Review(-1)
        self._outdated = self._resting = self._may_backfill = self._pressing = False

    def room_opened(self) -> None:
        self._may_backfill = True

    @property
    def urgent(self) -> bool:
        """Room has opened since the claims were chosen, perhaps because a claimant has started and the next is due."""
        if self._errands:
            return self._errands.spent < _URGENT_STEPS
        opened = self._openings != self.cluster.ledger.openings and self.book.had_claims
        return not self._resting and (opened or self._pressing) and self._needs_review()

    @property
    def busy(self) -> bool:
        if self._errands or self._backfill:
            return True
        return bool(self.book.waiters) and not self._resting and (self._needs_review() or self._wants_backfill())

    def step(self) -> None:
        if self._errands is None and not self._resting and self._needs_review():
            self._errands = Errands(self.cluster, self.containment, self._review())
        if errands := self._errands:
            self._outdated |= errands.spoiled
            if errands.spoiled or not errands.step():
                self._errands, self._may_backfill = None, True
                self._pause(errands)
            return
        if self._backfill is None:
            self._backfill, self._may_backfill = Errands(self.cluster, self.containment, self.backfill.errands()), False
        errands = self._backfill
        self._may_backfill |= errands.spoiled
        if errands.spoiled or not errands.step():
            self._backfill = None
            self._pause(errands)

    def _waits_alone(self, pod: Pod) -> bool:
        """The scheduler does not call filter for a pod that it finds no room for, so the watch has to tell."""
        return (
            pod.pending
            and (pod.last_failure is not None or pod.gates == (annotations.GATE,))
            and self.gangs.is_ours(pod)
            and not (self.gangs.of(pod.uid) or pod.native_gang or pod.over_limit)
            and any(is_device(resource) for resource, _ in pod.requests)
        )

    def _note(self, waiter: Waiter) -> None:
        if not self.config.claims.enabled:
            return
        if (due := waiter.since + self.config.claims.after_seconds) > self.timers.now():
            self.timers.by("claims are due", due, self._review_soon)
        else:
            self._review_soon()
            self._pressing = self._pressing or (not waiter.slots and self._has_its_turn(waiter, self._latest()))

    def _latest(self) -> _Review:
        """What the last review settled, as far as it still stands."""
        last = self._last if self._last.layout == self.cluster.nodes.layout else _Review(self.cluster.nodes.layout)
        self._last = replace(last, ahead={each: usable for each, usable in last.ahead.items() if each.slots})
        return self._last

    def _review_soon(self) -> None:
        self._outdated = True

    def _needs_review(self) -> bool:
        ledger = self.cluster.ledger
        changed = (self._openings, self._closings) != (ledger.openings, ledger.closings)
        return self._outdated or (changed and (self._any_due or self.book.had_claims))

    def _wants_backfill(self) -> bool:
        return self._may_backfill and self.config.claims.backfill and bool(self.book.claimants)

    def _pause(self, errands: Errands) -> None:
        def resume() -> None:
            self._resting = False

        now = self.timers.now()
        self._paid_until = max(self._paid_until, now - _SAVED_SECONDS) + errands.spent * _PAUSE_SECONDS_PER_STEP
        if self._paid_until > now:
            self._resting = True
            self.timers.at("claims rest", self._paid_until, resume)

    def _rest(self) -> None:
        for timer in ("claims are due", "claims renew"):
            self.timers.cancel(timer)

    def _review(self) -> Iterator[Errand]:
        ledger, review = self.cluster.ledger, _Review(self.cluster.nodes.layout)
        seen = (ledger.openings, ledger.closings)
        self._quiet_renewals = (self._quiet_renewals + 1) * (seen == (self._openings, self._closings))
        self._outdated, self._pressing, (self._openings, self._closings) = False, False, seen
        self._rest()
        yield Errand(None, self._sort(review))
        for number, waiter in enumerate(review.due, 1):
            if not number % _WAITERS_AT_A_TIME:
                yield Errand(None, spending(10 * _WAITERS_AT_A_TIME))
            if self._has_its_turn(waiter, review):
                yield Errand(waiter.owner, self._choose(waiter, review))
            elif waiter.hold:
                self._settle(waiter, None)
        self._last, self._any_due = review, bool(review.due)
        self._set_timer(review)

    def _sort(self, review: _Review) -> Work[None]:
        claims, keys = self.config.claims, {}
        for key, waiter in list(self.book.waiters.items()):
            if self.book.waiters.get(key) is not waiter:
                continue
            if isinstance(key, Gang) and key not in self.queue:
                self.book.drop(waiter)
                if not key.members.waiting or key.attempt.waiting_since != waiter.since:
                    self.book.remove(key)
            elif not claims.enabled:
                pass
            elif (due := max(waiter.since + claims.after_seconds, waiter.barred_until)) > self.timers.now():
                self.timers.by("claims are due", due, self._review_soon)
            elif waiter.slots or not isinstance(key, Gang) or key.revision == waiter.revision:
                keys[waiter] = self.book.precedence(waiter)
                if tuple(waiter.demand) not in review.usable:
                    self._usable(waiter, review)
                    yield 8 * len(waiter.demand) * cost_of_pass(self.cluster.nodes)
            else:  # it has changed and has no slot left; it is noted again when the queue comes to it
                self.book.drop(waiter)
            yield 15
        review.due = sorted(keys, key=keys.__getitem__, reverse=True)

    def _usable(self, waiter: Waiter, review: _Review) -> Mask:
        if (kind := tuple(waiter.demand)) not in review.usable:
            review.usable[kind] = usable_nodes(waiter.demand, Scenario(self.cluster))
        return review.usable[kind]

    def _rivals(self, waiter: Waiter, review: _Review) -> int:
        usable = self._usable(waiter, review)
        return sum(bool((usable & theirs).any()) for theirs in review.ahead.values())

    def _has_its_turn(self, waiter: Waiter, review: _Review) -> bool:
        if len(review.ahead) >= _MOST_CLAIMS or (len(review.in_vain) >= _MOST_IN_VAIN and not waiter.slots):
            return False
        return self._rivals(waiter, review) < self.config.claims.max and _kind(waiter) not in review.in_vain

    def _is_admissible(self, waiter: Waiter) -> bool:
        owner = waiter.owner
        if not self.book.is_waiting(waiter) or self.containment.reason_of(owner):
            return False
        if isinstance(owner, Gang):
            members, needed = owner.wanting_slots()
            return needed > 0 and not first_objection(self.checks, Applicant(owner, members, needed))
        # With a hold of another kind, or on a node, it has its room.
        if self.lone.slot_of(owner.uid) or self.cluster.ledger.node_of(owner.uid) or self.cluster.problem_of(owner):
            return False
        return not first_objection(self.checks, Applicant(None, [owner], 1))

    def _choose(self, waiter: Waiter, review: _Review) -> Work[None]:
        opening, usable = None, self._usable(waiter, review)
        if usable.any() and self._is_admissible(waiter):
            behind = (each for each in self.book.claimants if each not in review.ahead)
            scenario = Scenario(self.cluster).without(slots_of(behind)).for_tier(waiter.rank.tier)
            changes = self.cluster.ledger.changes
            departures = yield from self.outlook.departures(waiter, scenario, usable)
            opening = yield from self.outlook.opening(waiter, self.outlook.view(waiter, scenario), departures)
            if changes != self.cluster.ledger.changes and not self._is_admissible(waiter):
                opening = None
            elif opening is None:
                review.in_vain.add(_kind(waiter))
        if not self.book.is_waiting(waiter):
            opening = None
        if opening and self._has_left_it_unused(waiter, opening):
            opening = None
        self._settle(waiter, opening)
        if opening:
            waiter.first, review.ahead[waiter] = not self._rivals(waiter, review), usable
            self._count_delay(waiter, opening)

    def _settle(self, waiter: Waiter, opening: Opening | None) -> None:
        ledger, evidence = self.cluster.ledger, _evidence(waiter)
        before = ledger.openings
        self.book.put(waiter, opening) if opening else self.book.drop(waiter)
        self._openings += ledger.openings - before  # our own doing calls for no further review
        if isinstance(gang := waiter.owner, Gang) and gang.cause and evidence != (now := _evidence(waiter)):
            others = {key: value for key, value in gang.cause.evidence.items() if key not in evidence}
            gang.cause = replace(gang.cause, evidence=others | now)
            self.work.publish(gang)

    def _has_left_it_unused(self, waiter: Waiter, opening: Opening) -> bool:
        """The scheduler may refuse a lone pod for what Gangway cannot see. A gang has its timeout for that."""
        now = self.timers.now()
        if opening.in_the_way or isinstance(waiter.owner, Gang):
            waiter.ready_since = None
            return False
        waiter.ready_since = waiter.ready_since or now
        if now < waiter.ready_since + _UNUSED_SECONDS:
            return False
        waiter.barred_until = now + max(now - waiter.since, _UNUSED_SECONDS)
        self.timers.by("claims are due", waiter.barred_until, self._review_soon)
        return True

    def _count_delay(self, waiter: Waiter, opening: Opening) -> None:
        """It has been put off when those that it was waiting for have left, and only later pods are in its way."""
        now, since, in_the_way = self.timers.now(), waiter.watched_from, opening.in_the_way
        if since is not None:
            later = all(not each.stand_in and each.pod.started >= int(since) for each in in_the_way)
            if not (in_the_way and later) or any(map(self.cluster.ledger.node_of, waiter.awaited)):
                return
            waiter.passed = True
            waiter.delays += opening.basis is not Basis.DEADLINE
        waiter.watched_from = now + (since is not None)
        waiter.awaited = [each.pod.uid for each in in_the_way if each.end.basis < Basis.UNKNOWN]

    def _set_timer(self, review: _Review) -> None:
        """For what no event announces. While nothing happens at all, each renewal waits twice as long."""
        if not review.due:
            return
        now = self.timers.now()
        when = now + self.config.claims.renew_seconds * (1 << min(self._quiet_renewals, 20))
        for claimant in self.book.claimants:
            if claimant.ready_since:
                when = min(when, claimant.ready_since + _UNUSED_SECONDS)
            for end in {each.end for each in claimant.opening.in_the_way} if claimant.opening else ():
                late = LATE_SECONDS + 1 if end.basis is Basis.DEADLINE else 0
                when = min(when, max(end.at + late, now + _SECONDS_A_GUESS_STANDS))
        for claimant in self.book.claimants:
            assert claimant.hold
            claimant.hold.deadline = when
        self.timers.at("claims renew", when, self._review_soon)


def _kind(waiter: Waiter) -> Hashable:
    return (
        frozenset(waiter.demand.items()),
        waiter.rank.tier,
        isinstance(waiter.owner, Gang) and waiter.owner.started and waiter,
    )


def _unlike(pods: Iterable[Pod]) -> list[Pod]:
    """One of each kind, as far as their ends go."""
    return list({(pod.lifetime, pod.owner, pod.requests): pod for pod in pods}.values())


def _evidence(waiter: Waiter) -> dict[str, str]:
    return {"claimedNodes": some_of({slot.node for slot in waiter.slots}, 8)} if waiter.slots else {}
