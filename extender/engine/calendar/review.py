"""Keeps small work from starving large work: nodes drain for whoever has waited long, and room freed there is kept.

The drains are chosen again whenever pods start or end. That comes before the queue's pass, so that room which a
drain needs is not given away first; backfill comes after it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from extender.engine.calendar.backfill import Backfill
from extender.engine.calendar.book import OVERDUE_SECONDS, Candidate, DrainBook
from extender.engine.calendar.choice import DrainChoice, Review
from extender.engine.calendar.ends import LATE_SECONDS
from extender.engine.calendar.limits import unlike
from extender.engine.calendar.spells import Spells
from extender.engine.env import Part
from extender.engine.stepper import Job, Stepper
from extender.gangs.gang import Gang
from extender.gangs.verdict import AskForNodes, Drain, Wait
from extender.gangs.waiter import Waiter
from extender.objects.lifetimes import Basis
from extender.objects.pods import Pod
from extender.planning.work import Work

_URGENT_STEPS = 20_000  # of a review, after which the queue goes on beside it
_PAUSE_SECONDS_PER_STEP = 5e-6  # so that reviews take at most a fifth of the time
_SAVED_SECONDS = 0.5  # a quiet time earns this much pause in advance, so that a few reviews can follow at once
_SECONDS_A_GUESS_STANDS = 10


@dataclass(eq=False)
class DrainReview(Part):
    book: DrainBook
    choice: DrainChoice
    backfill: Backfill
    spells: Spells

    def __post_init__(self) -> None:
        self._reviewing: Stepper | None = None
        self._backfill: Stepper | None = None
        self._outdated = self._resting = self._may_backfill = self._any_due = False
        self._openings = self._closings = 0  # of the ledger, as the last review saw them
        self._pressing = (
            False  # nodes may drain for somebody at once, as after a restart, before later work takes the room
        )
        self._last = Review(-1)
        self._quiet_renewals, self._paid_until = 0, -math.inf

    def note(self, waiter: Waiter, verdict: Wait) -> None:
        since = waiter.attempt.waiting_since
        if since is None or not (isinstance(verdict, Drain) or (isinstance(verdict, AskForNodes) and verdict.drains)):
            self.forget(waiter)
            return
        candidate, request = self.book.candidates.get(waiter), verdict.request
        if candidate is None or candidate.since != since:
            self.book.remove(waiter)
            candidate = self.book.candidates[waiter] = Candidate(waiter, since, {}, had=self.spells.had(waiter))
            self.choice.records.restore(candidate)
        if candidate.is_expedited and not waiter.rank.expedited and not candidate.is_promised:
            self.book.drop(candidate)  # it may have had its drain out of turn
        candidate.is_expedited = waiter.rank.expedited
        if candidate.granted_at is None:
            candidate.lacks_quota = verdict.objection is not None
            self.choice.records.publish(waiter)  # it may have lost a drain while it was out of the queue
        if (candidate.demand, candidate.revision) != (request.demand, waiter.revision):
            candidate.demand, candidate.revision = request.demand, waiter.revision
            candidate.examples, self._may_backfill = unlike(request.members), True
            self._note(candidate)
        elif not candidate.slots and not self._any_due:  # it may have been out of the queue at the last review
            self._note(candidate)

    def forget(self, waiter: Waiter) -> None:
        if waiter in self.book.candidates:
            self.book.remove(waiter)
            self.choice.records.publish(waiter)
            if not self.book.candidates:
                self._rest()
                self.choice.idling.measure(())

    def pod_changed(self, old: Pod | None, new: Pod | None, _: Gang | None) -> None:
        if self.work.active and old and new and old.node and old.lifetime != new.lifetime:
            self._review_soon()

    def reset(self) -> None:
        for waiter in list(self.book.candidates):
            self.book.remove(waiter)
        self._reviewing, self._backfill, self._last = None, None, Review(-1)
        self._outdated = self._resting = self._may_backfill = self._pressing = False
        self.choice.idling.reset()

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
            self._backfill, self._may_backfill = Stepper(self.env, self._lend()), False
        stepper = self._backfill
        self._may_backfill |= stepper.spoiled
        if stepper.spoiled or not stepper.step():
            self._backfill = None
            self._pause(stepper)
        return True

    def _note(self, candidate: Candidate) -> None:
        if not self.config.claims.enabled:
            return
        if (due := self.choice.due_at(candidate)) > self.timers.now():
            self.timers.by("drains are due", due, self._review_soon)
        else:
            self._review_soon()
            is_next = candidate.granted_at is not None or self.choice.has_its_turn(candidate, self._latest())
            self._pressing |= is_next and not candidate.slots

    def _latest(self) -> Review:
        """What the last review settled, as far as it still stands."""
        last = self._last if self._last.layout == self.cluster.nodes.layout else Review(self.cluster.nodes.layout)
        self._last = replace(last, ahead={each: usable for each, usable in last.ahead.items() if each.slots})
        return self._last

    def _review_soon(self) -> None:
        self._outdated = True

    def _needs_review(self) -> bool:
        ledger = self.cluster.ledger
        changed = (self._openings, self._closings) != (ledger.openings, ledger.closings)
        return self._outdated or (changed and (self._any_due or self.book.had_drains))

    def _wants_backfill(self) -> bool:
        return self._may_backfill

    def _pause(self, stepper: Stepper) -> None:
        def resume() -> None:
            self._resting = False

        now = self.timers.now()
        self._paid_until = max(self._paid_until, now - _SAVED_SECONDS) + stepper.spent * _PAUSE_SECONDS_PER_STEP
        if self._paid_until > now:
            self._resting = True
            self.timers.at("drains rest", self._paid_until, resume)

    def _rest(self) -> None:
        for timer in ("drains are due", "drains renew", "idled enough"):
            self.timers.cancel(timer)

    def _review(self) -> Iterator[Job]:
        ledger, review = self.cluster.ledger, Review(self.cluster.nodes.layout)
        seen = (ledger.openings, ledger.closings)
        self._quiet_renewals = (self._quiet_renewals + 1) * (seen == (self._openings, self._closings))
        self._outdated, self._pressing, (self._openings, self._closings) = False, False, seen
        self._rest()
        yield from self.choice.jobs(review)
        self._last, self._any_due = review, review.any_due
        self._openings += review.openings  # our own doing calls for no further review
        if review.again_at < math.inf:
            self.timers.by("drains are due", review.again_at, self._review_soon)
        self._set_timer(review)

    def _lend(self) -> Iterator[Job]:
        if self.book.had_drains or self.cluster.ledger.booked or self.cluster.ledger.spares:
            yield from self.backfill.jobs()
        yield Job(None, self._measure_waste())

    def _measure_waste(self) -> Work[None]:
        """What is idle after backfill, although waiting work would fit there."""
        wasteful, idling = [], self.choice.idling
        for candidate in self.book.draining:
            is_idle = candidate.is_charged and idling.keeps_free_room(candidate)
            if is_idle and (yield from self.backfill.would_fit_in(candidate)):
                wasteful.append(candidate)
        idling.measure(wasteful := [each for each in wasteful if each.slots])
        pools = ((each, self.choice.usable(each.demand, self._latest())) for each in wasteful if not each.is_promised)
        if (left := min((idling.seconds_left(*each) for each in pools), default=math.inf)) < math.inf:
            self.timers.at("idled enough", self.timers.now() + left + 1, self._review_soon)

    def _set_timer(self, review: Review) -> None:
        """For what no event announces. While nothing happens at all, each renewal waits twice as long."""
        if not review.any_due:
            return
        now = self.timers.now()
        when = min(review.watch_at, now + self.config.claims.renew_seconds * (1 << min(self._quiet_renewals, 20)))
        for candidate in self.book.draining:
            if (overdue := (candidate.granted_at or 0) + OVERDUE_SECONDS) > now:
                when = min(when, overdue)
            in_the_way = candidate.opening.in_the_way if candidate.opening else ()
            for end in {each.end for each in in_the_way if not each.gives_way}:
                late = LATE_SECONDS + 1 if end.basis is Basis.DEADLINE else 0
                when = min(when, max(end.at + late, now + _SECONDS_A_GUESS_STANDS))
        for candidate in self.book.draining:
            assert candidate.waiter.drain
            candidate.waiter.drain.deadline = when
        self.timers.at("drains renew", when, self._review_soon)
