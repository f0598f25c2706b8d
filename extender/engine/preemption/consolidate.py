"""Moves a few lone pods out of the way of work whose room is there, but in fragments."""

from dataclasses import dataclass, replace

from extender.engine.env import Part
from extender.engine.hooks import Blocked
from extender.engine.preemption.preempt import RETRY_SECONDS, Preempt
from extender.engine.preemption.victims import Victims
from extender.gangs.verdict import Evict, Search, Verdict, Wait
from extender.objects.reasons import Trait
from extender.planning.rights import CONSOLIDATE
from extender.planning.work import Work


@dataclass(eq=False)
class Consolidate(Part):
    victims: Victims
    preempt: Preempt

    def propose(self, blocked: Blocked, verdict: Wait) -> Work[Verdict]:
        waiter, request, view = blocked
        if not (verdict.reason.has(Trait.FRAGMENTED) and waiter.ways.preempts):
            return verdict
        now, priority = self.timers.now(), waiter.rank.tier.priority
        if now < (when := waiter.attempt.preemption.searches.get(CONSOLIDATE.key, Search()).again_at):
            return verdict.retrying(when)
        if self.preempt.objection(blocked) or self.preempt.only_victims(waiter) is not None:
            return verdict
        eviction = yield from self.victims.choose_moves(request.demand, view, priority)
        is_safe = eviction and not (yield from self.preempt.risk_of(blocked, eviction))
        if eviction and is_safe and self.victims.moves_still_hold(eviction, view, priority):
            return Evict(request, eviction, verdict.reason, CONSOLIDATE)
        failed = Search(again_at=now + RETRY_SECONDS)
        return replace(verdict, searches={**verdict.searches, CONSOLIDATE.key: failed}).retrying(failed.again_at)
