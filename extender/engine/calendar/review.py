"""Keeps small work from starving large work: nodes drain for whoever has waited long, and room freed there is kept.

The drains are chosen again whenever pods start or end. That comes before the queue's pass, so that room which a
drain needs is not given away first; backfill comes after it.
"""

import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from extender.cluster.scenario import Scenario
from extender.engine.admit.decide import Decider
from extender.engine.calendar.backfill import Backfill
from extender.engine.calendar.book import Candidate, DrainBook, slots_of
from extender.engine.calendar.ends import LATE_SECONDS
from extender.engine.calendar.outlook import Outlook
from extender.engine.env import Part
from extender.engine.hooks import Blocked
from extender.engine.stepper import Job, Stepper, spending
from extender.gangs.gang import Gang
from extender.gangs.verdict import AskForNodes, Drain, Verdict, Wait, waiting_fields
from extender.gangs.waiter import Waiter
from extender.ledger.nodes import Mask
from extender.objects.lifetimes import Basis
from extender.objects.pods import Pod
from extender.objects.reasons import Trait, some_of
from extender.planning.drain import Opening, usable_nodes
from extender.planning.work import Work, cost_of_pass

_MOST_DRAINS = 32  # in the whole cluster
_WAITERS_AT_A_TIME = 500
_URGENT_STEPS = 20_000  # of a review, after which the queue goes on beside it
_MOST_IN_VAIN = 16  # kinds of work, in one review, for which no nodes can drain
_PAUSE_SECONDS_PER_STEP = 5e-6  # so that reviews take at most a fifth of the time
_SAVED_SECONDS = 0.5  # a quiet time earns this much pause in advance, so that a few reviews can follow at once
_UNUSED_SECONDS = 60  # for a lone pod to take the room that has drained for it
_SECONDS_A_GUESS_STANDS = 10


@dataclass(slots=True)
class _Review:
    """What has been settled so far, in the order of precedence."""

    layout: int  # of the table of nodes, to which the masks belong
    due: list[Candidate] = field(default_factory=list)
    ahead: dict[Candidate, Mask] = field(default_factory=dict)  # those with drains, and the nodes that each could use
    usable: dict[Hashable, Mask] = field(default_factory=dict)
    in_vain: set[Hashable] = field(default_factory=set)


@dataclass(eq=False)
class DrainReview(Part):
    decider: Decider
    book: DrainBook
    outlook: Outlook
    backfill: Backfill

    def __post_init__(self) -> None:
        self._reviewing: Stepper | None = None
        self._backfill: Stepper | None = None
        self._outdated = self._resting = self._may_backfill = self._any_due = False
        self._openings = self._closings = 0  # of the ledger, as the last review saw them
        self._pressing = (
            False  # nodes may drain for somebody at once, as after a restart, before later work takes the room
        )
        self._last = _Review(-1)
        self._quiet_renewals, self._paid_until = 0, -math.inf

    def propose(self, blocked: Blocked, verdict: Wait) -> Work[Verdict]:
        """Whether nodes do drain for it is for the review to say, which sees all that wait."""
        yield 1
        if verdict.objection or verdict.reason.has(Trait.LASTING) or not blocked.request.demand:
            return verdict
        return Drain(**waiting_fields(verdict), request=blocked.request).noting(**_evidence(blocked.waiter))

    def note(self, waiter: Waiter, verdict: Wait) -> None:
        since = waiter.attempt.waiting_since
        if since is None or not (isinstance(verdict, Drain) or (isinstance(verdict, AskForNodes) and verdict.drains)):
            self.forget(waiter)
            return
        candidate, request = self.book.candidates.get(waiter), verdict.request
        if candidate is None or candidate.since != since:
            self.book.remove(waiter)
            candidate = self.book.candidates[waiter] = Candidate(waiter, since, {})
        if (candidate.demand, candidate.revision) != (request.demand, waiter.revision):
            candidate.demand, candidate.revision = request.demand, waiter.revision
            candidate.examples, self._may_backfill = _unlike(request.members), True
            self._note(candidate)
        elif not candidate.slots and not self._any_due:  # it may have been out of the queue at the last review
            self._note(candidate)

    def forget(self, waiter: Waiter) -> None:
        if waiter in self.book.candidates:
            self.book.remove(waiter)
            if not self.book.candidates:
                self._rest()

    def pod_changed(self, old: Pod | None, new: Pod | None, _: Gang | None) -> None:
        if old and old.node and not self.cluster.ledger.node_of(old.uid):
            self.book.ends.forget(old)
        elif self.work.active and old and new and old.node and old.lifetime != new.lifetime:
            self._review_soon()

    def reset(self) -> None:
        for waiter in list(self.book.candidates):
            self.book.remove(waiter)
        self._reviewing, self._backfill, self._last = None, None, _Review(-1)
        self._outdated = self._resting = self._may_backfill = self._pressing = False

    def room_opened(self) -> None:
        self._may_backfill = True

    def urgent_step(self) -> bool:
        """Room has opened since the drains were chosen, perhaps because one has been used and the next is due."""
        if self._reviewing:
            return self._reviewing.spent < _URGENT_STEPS and self._work()
        opened = self._openings != self.cluster.ledger.openings and self.book.had_drains
        return not self._resting and (opened or self._pressing) and self._needs_review() and self._work()

    def step(self) -> bool:
        is_due = self.book.candidates and not self._resting and (self._needs_review() or self._wants_backfill())
        return bool(self._reviewing or self._backfill or is_due) and self._work()

    def _work(self) -> bool:
        if self._reviewing is None and not self._resting and self._needs_review():
            self._reviewing = Stepper(self.env, self._review())
        if stepper := self._reviewing:
            self._outdated |= stepper.spoiled
            if stepper.spoiled or not stepper.step():
                self._reviewing, self._may_backfill = None, True
                self._pause(stepper)
            return True
        if self._backfill is None:
            self._backfill, self._may_backfill = Stepper(self.env, self.backfill.jobs()), False
        stepper = self._backfill
        self._may_backfill |= stepper.spoiled
        if stepper.spoiled or not stepper.step():
            self._backfill = None
            self._pause(stepper)
        return True

    def _note(self, candidate: Candidate) -> None:
        if not self.config.claims.enabled:
            return
        if (due := candidate.since + self.config.claims.after_seconds) > self.timers.now():
            self.timers.by("drains are due", due, self._review_soon)
        else:
            self._review_soon()
            self._pressing = self._pressing or (not candidate.slots and self._has_its_turn(candidate, self._latest()))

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
        return self._outdated or (changed and (self._any_due or self.book.had_drains))

    def _wants_backfill(self) -> bool:
        return self._may_backfill and self.config.claims.backfill and bool(self.book.draining)

    def _pause(self, stepper: Stepper) -> None:
        def resume() -> None:
            self._resting = False

        now = self.timers.now()
        self._paid_until = max(self._paid_until, now - _SAVED_SECONDS) + stepper.spent * _PAUSE_SECONDS_PER_STEP
        if self._paid_until > now:
            self._resting = True
            self.timers.at("drains rest", self._paid_until, resume)

    def _rest(self) -> None:
        for timer in ("drains are due", "drains renew"):
            self.timers.cancel(timer)

    def _review(self) -> Iterator[Job]:
        ledger, review = self.cluster.ledger, _Review(self.cluster.nodes.layout)
        seen = (ledger.openings, ledger.closings)
        self._quiet_renewals = (self._quiet_renewals + 1) * (seen == (self._openings, self._closings))
        self._outdated, self._pressing, (self._openings, self._closings) = False, False, seen
        self._rest()
        yield Job(None, self._sort(review))
        for number, candidate in enumerate(review.due, 1):
            if not number % _WAITERS_AT_A_TIME:
                yield Job(None, spending(10 * _WAITERS_AT_A_TIME))
            if self._has_its_turn(candidate, review):
                yield Job(candidate.waiter, self._choose(candidate, review))
            elif candidate.opening:
                self._settle(candidate, None)
        self._last, self._any_due = review, bool(review.due)
        self._set_timer(review)

    def _sort(self, review: _Review) -> Work[None]:
        claims, keys = self.config.claims, {}
        for waiter, candidate in list(self.book.candidates.items()):
            if self.book.candidates.get(waiter) is not candidate:
                continue
            if waiter.attempt.waiting_since != candidate.since:
                self.book.remove(waiter)
            elif waiter not in self.queue:
                self.book.drop(candidate)
            elif not claims.enabled:
                pass
            elif (due := max(candidate.since + claims.after_seconds, candidate.barred_until)) > self.timers.now():
                self.timers.by("drains are due", due, self._review_soon)
            elif candidate.slots or waiter.revision == candidate.revision:
                keys[candidate] = self.book.precedence(candidate)
                if tuple(candidate.demand) not in review.usable:
                    self._usable(candidate, review)
                    yield 8 * len(candidate.demand) * cost_of_pass(self.cluster.nodes)
            else:  # it has changed and has no slot left; it is noted again when the queue comes to it
                self.book.drop(candidate)
            yield 15
        review.due = sorted(keys, key=keys.__getitem__, reverse=True)

    def _usable(self, candidate: Candidate, review: _Review) -> Mask:
        if (kind := tuple(candidate.demand)) not in review.usable:
            review.usable[kind] = usable_nodes(candidate.demand, Scenario(self.cluster))
        return review.usable[kind]

    def _rivals(self, candidate: Candidate, review: _Review) -> int:
        usable = self._usable(candidate, review)
        return sum(bool((usable & theirs).any()) for theirs in review.ahead.values())

    def _has_its_turn(self, candidate: Candidate, review: _Review) -> bool:
        if len(review.ahead) >= _MOST_DRAINS or (len(review.in_vain) >= _MOST_IN_VAIN and not candidate.slots):
            return False
        return self._rivals(candidate, review) < self.config.claims.max and _kind(candidate) not in review.in_vain

    def _is_admissible(self, candidate: Candidate) -> bool:
        waiter = candidate.waiter
        return self.book.is_waiting(candidate) and waiter.wanting_slots()[1] > 0 and not self.decider.objection(waiter)

    def _choose(self, candidate: Candidate, review: _Review) -> Work[None]:
        opening, usable = None, self._usable(candidate, review)
        if usable.any() and self._is_admissible(candidate):
            behind = (each for each in self.book.draining if each not in review.ahead)
            scenario = Scenario(self.cluster).without(slots_of(behind)).for_tier(candidate.rank.tier)
            changes = self.cluster.ledger.changes
            departures = yield from self.outlook.departures(candidate, scenario, usable)
            opening = yield from self.outlook.opening(candidate, self.outlook.view(candidate, scenario), departures)
            if changes != self.cluster.ledger.changes and not self._is_admissible(candidate):
                opening = None
            elif opening is None:
                review.in_vain.add(_kind(candidate))
        if self.book.candidates.get(candidate.waiter) is not candidate:
            return
        if not self.book.is_waiting(candidate):
            opening = None
        if opening and self._has_left_it_unused(candidate, opening):
            opening = None
        self._settle(candidate, opening)
        if opening:
            candidate.first, review.ahead[candidate] = not self._rivals(candidate, review), usable
            self._count_delay(candidate, opening)

    def _settle(self, candidate: Candidate, opening: Opening | None) -> None:
        ledger, waiter = self.cluster.ledger, candidate.waiter
        before, evidence = ledger.openings, _evidence(waiter)
        self.book.put(candidate, opening) if opening else self.book.drop(candidate)
        self._openings += ledger.openings - before  # our own doing calls for no further review
        if waiter.cause and evidence != (now := _evidence(waiter)):
            others = {key: value for key, value in waiter.cause.evidence.items() if key not in evidence}
            waiter.cause = replace(waiter.cause, evidence=others | now)
            self.work.publish(waiter)

    def _has_left_it_unused(self, candidate: Candidate, opening: Opening) -> bool:
        """The scheduler may refuse a lone pod for what Gangway cannot see. A gang has its timeout for that."""
        now = self.timers.now()
        if opening.in_the_way or candidate.waiter.ways.together:
            candidate.ready_since = None
            return False
        candidate.ready_since = candidate.ready_since or now
        if now < candidate.ready_since + _UNUSED_SECONDS:
            return False
        candidate.barred_until = now + max(now - candidate.since, _UNUSED_SECONDS)
        self.timers.by("drains are due", candidate.barred_until, self._review_soon)
        return True

    def _count_delay(self, candidate: Candidate, opening: Opening) -> None:
        """It has been put off when those that it was waiting for have left, and only later pods are in its way."""
        now, since, in_the_way = self.timers.now(), candidate.watched_from, opening.in_the_way
        if since is not None:
            later = all(not each.stand_in and each.pod.started >= int(since) for each in in_the_way)
            if not (in_the_way and later) or any(map(self.cluster.ledger.node_of, candidate.awaited)):
                return
            candidate.passed = True
            candidate.delays += opening.basis is not Basis.DEADLINE
        candidate.watched_from = now + (since is not None)
        candidate.awaited = [each.pod.uid for each in in_the_way if each.end.basis < Basis.UNKNOWN]

    def _set_timer(self, review: _Review) -> None:
        """For what no event announces. While nothing happens at all, each renewal waits twice as long."""
        if not review.due:
            return
        now = self.timers.now()
        when = now + self.config.claims.renew_seconds * (1 << min(self._quiet_renewals, 20))
        for candidate in self.book.draining:
            if candidate.ready_since:
                when = min(when, candidate.ready_since + _UNUSED_SECONDS)
            for end in {each.end for each in candidate.opening.in_the_way} if candidate.opening else ():
                late = LATE_SECONDS + 1 if end.basis is Basis.DEADLINE else 0
                when = min(when, max(end.at + late, now + _SECONDS_A_GUESS_STANDS))
        for candidate in self.book.draining:
            assert candidate.waiter.drain
            candidate.waiter.drain.deadline = when
        self.timers.at("drains renew", when, self._review_soon)


def _kind(candidate: Candidate) -> Hashable:
    waiter = candidate.waiter
    return (frozenset(candidate.demand.items()), candidate.rank.tier, waiter.has_history and waiter)


def _unlike(pods: Iterable[Pod]) -> list[Pod]:
    """One of each kind, as far as their ends go."""
    return list({(pod.lifetime, pod.owner, pod.requests): pod for pod in pods}.values())


def _evidence(waiter: Waiter) -> dict[str, str]:
    nodes = {slot.node for slot in waiter.drain.slots} if waiter.drain else ()
    return {"claimedNodes": some_of(nodes, 8)} if nodes else {}
