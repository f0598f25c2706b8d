"""Stops interruptible work for a waiter: work that has had its turn, and work that was lent the waiter's room.

The search, its checks and the eviction are those of preemption. Only the right to evict differs.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from extender.cluster.scenario import Scenario
from extender.engine.admit.decide import Decider
from extender.engine.calendar.reservations import Reservations
from extender.engine.calendar.spells import Spells
from extender.engine.env import Part
from extender.engine.hooks import Blocked
from extender.engine.preemption.preempt import Preempt
from extender.engine.stepper import Job, Stepper
from extender.gangs.verdict import Verdict, Wait
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Hold
from extender.ledger.room import Room
from extender.objects.pods import Pod
from extender.objects.reasons import Trait
from extender.planning.planner import STEPS, plan
from extender.planning.rights import RECALL, ROTATE, Right
from extender.planning.victim_rights import grounds_to_preempt
from extender.planning.view import Plan
from extender.planning.work import Work, cost_of_pass
from extender.quotas.entitlement import QuotaTerms

_LONGEST_PAUSE_SECONDS = 600  # work that is long past its assured run catches up with one waiter after another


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
        yielding = self.spells.yielding_to(waiter, reservations)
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
    """For a team whose reservation has begun, or whose quota keeps room. Neither priorities nor quotas have a say."""

    right = RECALL

    def giving_way(self, waiter: Waiter) -> list[Pod]:
        return super().giving_way(waiter) if self.has_room_of_its_own(waiter) else []

    def has_room_of_its_own(self, waiter: Waiter) -> bool:
        return bool(self.reservations.of_team(waiter.example)) or self.spells.is_within_keep(waiter)

    def without(self, pods: Iterable[Pod], waiter: Waiter, scenario: Scenario) -> Scenario:
        return scenario.perhaps_without(pods)

    def _by_this_right(self, found: Mapping[Pod, Right]) -> list[Pod]:
        """A gang may have to end whole, also where it reaches beyond the reservation."""
        spells = {self.spells.of(pod): None for pod, right in found.items() if right is RECALL}
        return [pod for spell in spells if spell for pod in spell.pods]

    def _terms(self, blocked: Blocked) -> QuotaTerms | None:
        return None


@dataclass(eq=False)
class TurnWatch(Part):
    """A turn ends without any event, and opens no room. So this has the waiters decided again that it may help."""

    decider: Decider
    rotate: Rotate
    take_back: TakeBack

    def __post_init__(self) -> None:
        self._sweep: Stepper | None = None
        self._outdated = False
        self._seen = 0
        self._hads: set[float] = set()  # for how long the waiters have run that the timer is set for

    def outdate(self) -> None:
        self._outdated = self.rotate.spells.exist

    def note(self, waiter: Waiter, verdict: Wait) -> None:
        if self.rotate.spells.exist and (had := self.rotate.spells.had(waiter)) not in self._hads:
            self._hads.add(had)
            self._look_again([had])

    def reset(self) -> None:
        self._sweep, self._outdated = None, False

    def step(self) -> bool:
        if self._sweep is None:
            if not (self._outdated or self._seen != self.rotate.spells.version):
                return False
            self._outdated, self._seen = False, self.rotate.spells.version
            self._sweep = Stepper(self.env, [Job(None, self._find_the_helped())])
        self._outdated |= self._sweep.spoiled
        if self._sweep.spoiled or not self._sweep.step():
            self._sweep = None
        return True

    def _find_the_helped(self) -> Work[None]:
        spells, now = self.rotate.spells, self.timers.now()
        origins = sorted(spell.origin for spell in spells if spell.assured_until <= now)
        running = {spell.work for spell in spells}
        hads = self._hads = set()
        rooms: dict[Hashable, list[Room]] = {}
        self.timers.cancel("a turn ends")
        for waiter in list(self.queue) if spells.exist else ():
            verdict, pod = waiter.attempt.verdict, waiter.example
            yield 5
            if not (isinstance(verdict, Wait) and verdict.unmet and pod):
                continue
            hads.add(had := spells.had(waiter))
            ripe, owns = bisect_right(origins, now - had - 1), self.take_back.has_room_of_its_own(waiter)
            if not (ripe or owns):
                continue
            open_holds, name = self.decider.open_to(waiter), spells.stops.name_of(pod)
            wants_devices = any(shape.pod.wants_devices for shape in verdict.unmet[0])
            kind = (
                ripe,
                owns,
                wants_devices,
                waiter.ways,
                waiter.rank.tier,
                self.cluster.quotas.tenancy(pod),
                name in running and name,
                *open_holds,
            )
            if kind not in rooms:
                rooms[kind] = self._rooms_if_stopped(waiter, open_holds)
                yield 20 * len(running)
            demand, needed = verdict.unmet
            for room in rooms[kind]:
                if sum(min(n, int(room.replicas_that_fit(it.requests).sum())) for it, n in demand.items()) >= needed:
                    self.work.reconcile(waiter)
                yield len(demand) * cost_of_pass(self.cluster.nodes)
        if hads:
            self._look_again(hads)

    def _rooms_if_stopped(self, waiter: Waiter, open_holds: Sequence[Hold]) -> list[Room]:
        scenario = Scenario(self.cluster).opening(open_holds).for_tier(waiter.rank.tier)
        remedies = (self.take_back, self.rotate)
        return [each.without(pods, waiter, scenario).room for each in remedies if (pods := each.giving_way(waiter))]

    def _look_again(self, hads: Collection[float]) -> None:
        now, ordered, times = self.timers.now(), sorted(hads), list[float]()
        starts = [it.start for it in self.rotate.reservations.of_any_team()]
        for spell in self.rotate.spells:
            times += (start - spell.grace for start in starts)
            if spell.assured_until > now:
                times.append(spell.assured_until)
            elif (behind := bisect_right(ordered, now - spell.origin - 1)) < len(ordered):
                soonest = now + min((now - spell.assured_until) / 16, _LONGEST_PAUSE_SECONDS)
                times.append(max(spell.turn_ends(ordered[behind]), soonest))
        if (when := min((each for each in times if each > now), default=math.inf)) < math.inf:
            self.timers.by("a turn ends", when, self.outdate)
