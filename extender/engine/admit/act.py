"""Turns a verdict into holds and writes."""

import math
from dataclasses import dataclass

from extender.engine.admit.turns import Turns
from extender.engine.effects import RecordEvent
from extender.engine.env import Part
from extender.engine.holds.booker import Booker
from extender.gangs.gang import Gang
from extender.gangs.lone import AlikePods
from extender.gangs.phases import Reserved
from extender.gangs.verdict import Evict, Start, Verdict, Wait
from extender.gangs.waiter import Waiter


@dataclass(eq=False)
class Actor(Part):
    booker: Booker
    turns: Turns

    def act(self, waiter: Waiter, verdict: Verdict) -> None:
        waiter.attempt.verdict = verdict
        if isinstance(verdict, Wait):
            self._wait(waiter, verdict)
        elif isinstance(verdict, Evict):
            self.queue.discard(waiter)
            waiter.cause = verdict.reason
            self.hooks.evictors[type(verdict)](waiter, verdict)
        else:
            self.start(waiter, verdict)

    def start(self, waiter: Waiter, verdict: Start) -> None:
        if isinstance(waiter, AlikePods):
            self.turns.give(waiter, verdict)
            return
        assert isinstance(waiter, Gang) and waiter.spec
        self.queue.discard(waiter)
        booking = waiter.booking or self.booker.new_booking(waiter, waiter.spec.timeout)
        booking.hold.lenders = (*booking.hold.lenders, *verdict.lenders)
        waiter.enter(waiter.phase if waiter.booking else Reserved(booking), None)
        self.booker.book(waiter, verdict.request, verdict.plan, recheck=verdict.as_of != self.cluster.ledger.changes)

    def _wait(self, waiter: Waiter, verdict: Wait) -> None:
        attempt = waiter.attempt
        waiter.cause = verdict.reason
        attempt.preemption.searches.update(verdict.searches)
        if verdict.again_at < math.inf:
            self.work.reconcile_by(waiter, verdict.again_at)
        if verdict.notice and verdict.notice != attempt.told and (target := waiter.status_target()):
            attempt.told = verdict.notice
            self.outbox.emit(RecordEvent(target, *verdict.notice))
        for listener in self.hooks.waits:
            listener(waiter, verdict)
        self.work.publish(waiter)
