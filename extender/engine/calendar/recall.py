"""Evicts interruptible work from room that it was lent, so that it has left when the owner is ready."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from extender.engine.calendar.ends import START_SECONDS
from extender.engine.calendar.spells import Spells
from extender.engine.effects import Count
from extender.engine.env import Part
from extender.engine.preemption.evictions import Evictions
from extender.gangs.gang import Gang
from extender.gangs.round import Round
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Slot
from extender.objects.lifetimes import Basis
from extender.objects.pods import Pod
from extender.objects.reservations import Reservation
from extender.planning.drain import Departure, Opening
from extender.planning.planner import still_fits
from extender.planning.rights import RECALL
from extender.planning.view import View
from extender.planning.work import finish_within

_MOST_REPRIEVES = 16
_STEPS_OF_A_CHECK = 20_000


@dataclass(eq=False)
class Recalls(Part):
    evictions: Evictions
    spells: Spells

    def from_drain(self, waiter: Waiter, opening: Opening, view: View) -> float:
        """When to ask again. Where the others in its way are sure to end, all leave at the same time."""
        guests = [
            (each.pod, spell)
            for each in opening.in_the_way
            if not each.stand_in and (spell := self.spells.of(each.pod)) and str(waiter) in spell.lenders
        ]
        lent = {pod.uid for pod, _ in guests}
        others = [each for each in opening.in_the_way if each.pod.uid not in lent]
        if not guests or any(each.end.basis is not Basis.DEADLINE for each in others):
            return math.inf
        when = max((each.end.at for each in others), default=0) - max(spell.grace for _, spell in guests)
        if self.timers.now() < when:
            return when
        needed = self._needed([pod for pod, _ in guests], others, opening, view)
        self._evict(needed, f"from room that it was lent, since {waiter} is ready", lambda: waiter.drain is not None)
        return math.inf

    def from_maintenance(self, reservation: Reservation, pods: Iterable[Pod], is_wanted: Callable[[], bool]) -> float:
        """These pods are on its nodes. When to ask again."""
        now, leaving = self.timers.now(), dict[Pod, float]()
        for pod in pods:
            if (spell := self.spells.of(pod)) and self.spells.must_leave(pod, reservation):
                leaving[pod] = reservation.start - spell.grace - START_SECONDS
        self._evict([pod for pod, at in leaving.items() if at <= now], f"for {reservation}", is_wanted)
        return min((at for at in leaving.values() if at > now), default=math.inf)

    def _needed(self, guests: list[Pod], others: Sequence[Departure], opening: Opening, view: View) -> list[Pod]:
        """A pod that ends later can free so much that an earlier one may stay."""
        ending = view.scenario.without(it.stand_in if isinstance(it.stand_in, Slot) else it.pod for it in others)
        for pod in guests[:_MOST_REPRIEVES]:
            fewer = [each for each in guests if each is not pod]
            if finish_within(still_fits(opening.plan.placements, view.of(ending.without(fewer))), _STEPS_OF_A_CHECK):
                guests = fewer
        return guests

    def _evict(self, pods: Sequence[Pod], purpose: str, is_wanted: Callable[[], bool]) -> None:
        """Each gang and each lone pod has a round of its own, so one whose eviction is denied holds up no other."""
        victims, units = self.evictions.victims, defaultdict[Gang | Pod, list[Pod]](list)
        doomed = victims.doomed()
        for pod in victims.still_running(pod.uid for pod in pods if pod.uid not in doomed):
            units[self.gangs.of(pod.uid) or pod].append(pod)
        policy = victims.policy(0, right=RECALL, past_budgets=True) if units else None
        for unit, going in units.items():
            for gang in policy.broken_by(going) if policy else ():
                going[:] = gang.members
            self._begin(unit, going, purpose, is_wanted)

    def _begin(self, unit: Gang | Pod, going: list[Pod], purpose: str, is_wanted: Callable[[], bool]) -> None:
        def goes_on() -> bool:
            has_begun = len(current.unconfirmed) < len(going)  # no gang is left half evicted
            return bool(self.evictions.victims.still_running(current.victims)) and (has_begun or is_wanted())

        if isinstance(unit, Pod) or len(going) == len(unit.members.bound):
            self.spells.stops.note(unit, purpose)
        current = Round(unit, {pod.uid: pod for pod in going}, purpose, goes_on, right=RECALL, past_budgets=True)
        self.outbox.emit(Count("loan_recalled"))
        self.evictions.evict(current)
