"""Moves a few lone pods out of the way of a gang whose room is there, but in fragments."""

from dataclasses import dataclass

from extender.config import Config
from extender.engine.admit.remedy import Applied, Blocked
from extender.engine.preemption.evict import Evictor
from extender.engine.preemption.preempt import Preempt
from extender.engine.preemption.victims import Victims
from extender.engine.timers import Timers
from extender.engine.workqueue import WorkQueue
from extender.objects.reasons import Code
from extender.planning.work import Work

_RETRY_SECONDS = 5  # budgets and ages change without opening any room


@dataclass(eq=False)
class Consolidate:
    config: Config
    timers: Timers
    work: WorkQueue
    victims: Victims
    evictor: Evictor
    preempt: Preempt

    def apply(self, blocked: Blocked) -> Work[Applied]:
        gang, request, view, cause = blocked
        if not self.config.preemption.consolidate or cause.code is not Code.FRAGMENTED:
            return Applied()
        memory, priority = gang.attempt.preemption, gang.rank.tier.priority
        if self.timers.now() >= memory.consolidate_at and self.preempt.may_evict(blocked):
            memory.consolidate_at = self.timers.now() + _RETRY_SECONDS
            eviction = yield from self.victims.choose_moves(request.demand, view, priority)
            safe = eviction and not (yield from self.preempt.might_be_for_nothing(blocked, eviction))
            if eviction and safe and self.victims.moves_still_hold(eviction, view, priority):
                self.evictor.begin(gang, request, eviction)
                return Applied(reserved=True)
        if memory.consolidate_at > self.timers.now():
            self.work.reconcile_by(gang, memory.consolidate_at)
        return Applied()
