"""Goes through the queue in order: each waiter is decided, and its verdict acted on.

The watch drives this, not filter: in a full cluster the scheduler never calls us.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

from extender.cluster.scenario import Scenario
from extender.engine.admit.act import Actor
from extender.engine.admit.ahead import BookingAhead
from extender.engine.admit.counting import Capacities
from extender.engine.admit.decide import Decider
from extender.engine.env import Part
from extender.engine.hooks import Applicant, Urgency
from extender.engine.stepper import Job, Stepper
from extender.gangs.gang import Gang
from extender.gangs.phases import State
from extender.gangs.verdict import Start, Wait
from extender.gangs.waiter import Waiter
from extender.ledger.holds import HoldKind
from extender.planning.work import Work

_SKIPS_PER_STEP = 200
_SHORT_QUEUE = 3  # planning so few afresh costs less than telling a pod an old reason
_REFRESH_SECONDS = 0.5
_REFRESH_SECONDS_PER_WAITER = 0.02  # bounds the share of time that goes into keeping reasons fresh


@dataclass(eq=False)
class Admission(Part):
    decider: Decider
    actor: Actor
    ahead: BookingAhead
    capacities: Capacities

    def __post_init__(self) -> None:
        self._under_way: tuple[Waiter, Stepper] | None = None
        self._stale: dict[Waiter, None] = {}  # their reasons may be out of date
        self._first: dict[Waiter, None] = {}
        self._numbers = (0, 0)
        self.hooks.room_opened += (self.capacities.clear, self.queue.room_opened)
        self.hooks.reset.append(self._reset)
        self.hooks.tasks += (
            (Urgency.QUEUE, self._step),
            (Urgency.BACKFILL, self._notice_changed_numbers),
            (Urgency.REASONS, self._refresh_one),
        )

    @property
    def paused(self) -> bool:
        """In the middle of a decision that takes more than one step."""
        return self._under_way is not None

    def take_first(self, waiter: Waiter) -> None:
        """Have it decided ahead of the queue's order, since room is to be set aside for it before others ask."""
        self._first[waiter] = None

    def _reset(self) -> None:
        self._first.clear()
        self._under_way = None
        self._stale.clear()

    def _step(self) -> bool:
        """Decide for at most one waiter. Those that counting shows still not to fit are passed over."""
        if self._under_way:
            self._resume(*self._under_way)
        elif self.shares.outdated:
            self.shares.recount_some()
        elif self._first:
            del self._first[waiter := next(iter(self._first))]
            if waiter in self.queue:
                self._begin(waiter)
        elif self.queue.busy:
            self._take_next()
        else:
            return False
        return True

    def _take_next(self) -> None:
        is_short = self.work.explaining and self.queue.waiters <= _SHORT_QUEUE
        for waiter in islice(iter(self.queue.next, None), _SKIPS_PER_STEP):
            if is_short or not self._is_hopeless(waiter):
                self._begin(waiter)
                return
            self._refresh_soon()

    def _begin(self, waiter: Waiter) -> None:
        def basis() -> Hashable:
            return (waiter.revision, waiter.booking, waiter in self.queue)

        self._stale.pop(waiter, None)
        self._resume(waiter, Stepper(self.env, [Job(waiter, self._consider(waiter))], basis))

    def _resume(self, waiter: Waiter, stepper: Stepper) -> None:
        self._under_way = None
        if not stepper.spoiled:
            self._under_way = (waiter, stepper) if stepper.step() else None
        elif waiter in self.queue:
            # It changed under the plan. If that goes on, it must not keep those behind it from their turns.
            self.queue.discard(waiter)
            waiter.attempt.backoff.rest(self.timers.now(), first=0.1)
            self.work.reconcile(waiter)

    def _consider(self, waiter: Waiter) -> Work[None]:
        if isinstance(waiter, Gang) and waiter.state is State.INCOMPLETE:
            self.queue.discard(waiter)
            self.ahead.book(waiter)
            return
        if waiter.booking:
            waiter.booking.bind_failure = None
        for listener in self.hooks.applied:
            listener(Applicant(*waiter.wanting_slots(), waiter))
        verdict = yield from self.decider.decide(waiter, Scenario(self.cluster))
        self.actor.act(waiter, verdict)
        if not isinstance(verdict, Wait):
            self.capacities.clear()
        if isinstance(verdict, Start) and waiter.ways.together:
            self.work.status_throttle.note_start(len(self.queue))

    def _is_hopeless(self, waiter: Waiter) -> bool:
        verdict = waiter.attempt.verdict
        # Room that is kept for members to come may have to be given up, which only a new verdict does.
        if not isinstance(verdict, Wait) or any(hold.kind is not HoldKind.DRAIN for hold in waiter.holds_ahead):
            return False
        with self.containment.guard(waiter):
            if verdict.objection and verdict.objection.stands and verdict.objection.stands():
                return True
            if verdict.unmet is None:
                return False
            (demand, needed), tier, open_holds = verdict.unmet, waiter.rank.tier, self.decider.open_to(waiter)
            may_evict = self.config.preemption.mode == "on" and waiter.ways.preempts
            room_for = partial(self.capacities.of, tier=tier, without=open_holds, preempting=may_evict)
            return sum(min(n, room_for(shape)) for shape, n in demand.items()) < needed
        return True

    def _notice_changed_numbers(self) -> bool:
        if self._numbers != (numbers := (self.cluster.ledger.closings, len(self.queue))):
            self._numbers = numbers
            self._refresh_soon()
        return False

    def _refresh_soon(self) -> None:
        """Nothing in the queue fits, but the reasons may no longer be true."""
        if self.work.explaining and (waiters := self.queue.waiters):
            when = self.timers.now() + max(_REFRESH_SECONDS, waiters * _REFRESH_SECONDS_PER_WAITER)
            self.timers.by("stale", when, self._mark_stale)

    def _mark_stale(self) -> None:
        if self.work.status_throttle.is_on:
            self.timers.by("stale", self.work.status_throttle.until, self._mark_stale)
        else:
            self._stale.update(dict.fromkeys(chain(self.queue.number(), self.queue)))

    def _refresh_one(self) -> bool:
        if not self._stale:
            return False
        del self._stale[waiter := next(iter(self._stale))]
        if waiter in self.queue:
            self._begin(waiter)
        return True
