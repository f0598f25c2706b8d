"""Stops interruptible work for a waiter: work that has had its turn, and work that was lent the waiter's room.

The search, its checks and the eviction are those of preemption. Only the right to evict differs.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from extender.cluster.scenario import Scenario
from extender.engine.calendar.reservations import Reservations
from extender.engine.calendar.spells import Spells
from extender.engine.hooks import Blocked
from extender.engine.preemption.preempt import Preempt
from extender.gangs.verdict import Verdict, Wait
from extender.gangs.waiter import Waiter
from extender.objects.pods import Pod
from extender.objects.reasons import Trait
from extender.planning.planner import STEPS, plan
from extender.planning.rights import RECALL, ROTATE, Right
from extender.planning.victim_rights import grounds_to_preempt
from extender.planning.view import Plan
from extender.planning.work import Work
from extender.quotas.entitlement import QuotaTerms


@dataclass(eq=False)
class Rotate(Preempt):
    spells: Spells
    reservations: Reservations
    right = ROTATE

    def propose(self, blocked: Blocked, verdict: Wait) -> Work[Verdict]:
        waiter, request, view = blocked
        if not self.spells.exist or verdict.reason.has(Trait.LASTING) or not (pods := self.giving_way(waiter)):
            return verdict
        yield 10 * len(pods)
        cleared = view.of(self.without(pods, waiter, view.scenario.without(self.victims.leaving())))
        if not isinstance((yield from plan(request.demand, cleared, STEPS // 4)), Plan):
            return verdict
        return (yield from super().propose(blocked, verdict))

    def giving_way(self, waiter: Waiter) -> list[Pod]:
        """Empty unless some of them do so by this right."""
        reservations, had, now = self.reservations.of_team(waiter.example), self.spells.had(waiter), self.timers.now()
        likely = [spell for spell in self.spells if reservations or spell.lenders or spell.turn_ends(had) <= now]
        if not likely:
            return []
        yielding = self.spells.yielding_to(waiter, self.reservations.owed_to, with_a_drain=waiter.drain is not None)
        found = {pod: it.right for spell in likely for pod in spell.pods if (it := yielding(pod)) and it.at <= now}
        return self._by_this_right(found) if self.right in found.values() else []

    def without(self, pods: Iterable[Pod], waiter: Waiter, scenario: Scenario) -> Scenario:
        return scenario.perhaps_without(pods, below=waiter.rank.tier.priority)

    def _by_this_right(self, found: Mapping[Pod, Right]) -> list[Pod]:
        return list(found)

    def _may_find_victims(self, blocked: Blocked) -> bool:
        return True

    def _terms(self, blocked: Blocked) -> QuotaTerms | None:
        above = blocked.waiter.rank.tier.priority + ROTATE.reach
        return grounds_to_preempt(blocked.request.demand, blocked.view.scenario, above, may_reclaim=False)

    def _spares(self, waiter: Waiter) -> Callable[[Pod], bool]:
        uids, priority = {pod.uid for pod in self.giving_way(waiter)}, waiter.rank.tier.priority
        return lambda pod: pod.uid not in uids and (self.right is RECALL or pod.priority >= priority)


@dataclass(eq=False)
class TakeBack(Rotate):
    """For work with a reservation that has begun, a quota's kept room or a spare. No priority or quota has a say."""

    right = RECALL

    def giving_way(self, waiter: Waiter) -> list[Pod]:
        return super().giving_way(waiter) if self.has_room_of_its_own(waiter) else []

    def has_room_of_its_own(self, waiter: Waiter) -> bool:
        is_booked = self.reservations.of_team(waiter.example) or self.spells.spares_of(waiter)
        return bool(is_booked) or self.spells.is_within_keep(waiter)

    def without(self, pods: Iterable[Pod], waiter: Waiter, scenario: Scenario) -> Scenario:
        return scenario.perhaps_without(pods)

    def _by_this_right(self, found: Mapping[Pod, Right]) -> list[Pod]:
        """A gang may have to end whole, also where it reaches beyond the reservation."""
        spells = {self.spells.of(pod): None for pod, right in found.items() if right is RECALL}
        return [pod for spell in spells if spell for pod in spell.pods]

    def _terms(self, blocked: Blocked) -> QuotaTerms | None:
        return None
