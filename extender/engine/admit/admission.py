"""Goes through the queue in order: each waiter is decided, and its verdict acted on.

The watch drives this, not filter: in a full cluster the scheduler never calls us.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from itertools import islice

from extender.cluster.scenario import Scenario
from extender.engine.admit.act import Actor
from extender.engine.admit.ahead import BookingAhead
from extender.engine.admit.counting import Capacities
from extender.engine.admit.decide import Decider
from extender.engine.admit.refresh import Refresh
from extender.engine.admit.sieve import Sieve
from extender.engine.env import Part
from extender.engine.hooks import Applicant, Urgency
from extender.engine.stepper import Job, Stepper
from extender.gangs.gang import Gang
from extender.gangs.phases import State
from extender.gangs.verdict import Start, Wait
from extender.gangs.waiter import Waiter
from extender.planning.work import Work

_SKIPS_PER_STEP = 200
_SHORT_QUEUE = 3  # planning so few afresh costs less than telling a pod an old reason


@dataclass(eq=False)
class Admission(Part):
    decider: Decider
    actor: Actor
    ahead: BookingAhead
    capacities: Capacities

    def __post_init__(self) -> None:
        self._under_way: tuple[Waiter, Stepper] | None = None
        self.sieve, self._refresh = Sieve(self.env, self.decider, self.capacities), Refresh(self.env, self._begin)
        self._first: dict[Waiter, None] = {}
        self.hooks.room_opened += (self.capacities.clear, self.queue.room_opened)
        self.hooks.reset.append(self._reset)
        self.hooks.tasks.append((Urgency.QUEUE, self._step))

    @property
    def paused(self) -> bool:
        """In the middle of a decision that takes more than one step."""
        return self._under_way is not None

    def take_first(self, waiter: Waiter) -> None:
        """Have it decided ahead of the queue's order, since room is to be set aside for it before others ask."""
        self._first.pop(waiter, None)  # or one that is left from an earlier round would go before those named now
        self._first[waiter] = None

    def _reset(self) -> None:
        self._first.clear()
        self._under_way = None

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
        queue, may_be_met = self.queue, bool if is_short else self.sieve.may_be_met
        for waiter in islice(iter(partial(queue.next, may_be_met), None), _SKIPS_PER_STEP):
            lane, verdict = queue.lane_of(waiter), waiter.attempt.verdict
            is_retried, lane.is_retried = lane.is_retried, lane.is_retried and bool(lane.due)
            if is_short or is_retried or not (isinstance(verdict, Wait) and self.sieve.is_hopeless(waiter, verdict)):
                self._begin(waiter)
                return
            if lane.kind is None:
                self._file(waiter, verdict)
            else:
                lanes = [lane] if may_be_met(lane.kind.need) else queue.needs[lane.kind.need].values()
                queue.pass_over(each for each in lanes if not each.is_retried)

    def _begin(self, waiter: Waiter) -> None:
        def basis() -> Hashable:
            return (waiter.revision, waiter.booking, waiter in self.queue)

        self._refresh.forget(waiter)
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
        elif waiter in self.queue:
            self._file(waiter, verdict)
        if isinstance(verdict, Start) and waiter.ways.together:
            self.work.status_throttle.note_start(len(self.queue))

    def _file(self, waiter: Waiter, verdict: Wait) -> None:
        before, kind = self.queue.lane_of(waiter), self.sieve.kind_of(waiter, verdict)
        self.queue.file(waiter, kind)
        if kind and kind == before.kind and kind.shares_verdicts:
            self.queue.pass_over([before])
        if verdict.retry_at == math.inf:
            return
        if kind:
            self.timers.by((before.team, kind), verdict.retry_at, partial(self.queue.retry, before.team, kind))
        else:
            self.work.reconcile_by(waiter, verdict.retry_at)
