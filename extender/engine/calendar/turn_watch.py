"""A turn ends without any event, and opens no room. So this has the waiters decided again that it may help."""

import math
from bisect import bisect_right
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from extender.cluster.scenario import Scenario
from extender.engine.admit.admission import Admission
from extender.engine.calendar.rotation import Rotate, TakeBack
from extender.engine.env import Part
from extender.engine.stepper import Job, Stepper
from extender.gangs.verdict import Wait
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Hold
from extender.ledger.room import Room
from extender.objects.shapes import Demand
from extender.planning.work import Work, cost_of_pass

_LONGEST_PAUSE_SECONDS = 600  # work that is long past its assured run catches up with one waiter after another


@dataclass(eq=False)
class TurnWatch(Part):
    admission: Admission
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
        """The turn goes to the one that has had least. If it takes it, there is another sweep for the rest."""
        spells, now = self.rotate.spells, self.timers.now()
        origins = sorted(spell.origin for spell in spells if spell.assured_until <= now)
        running = {spell.work for spell in spells}
        rooms: dict[Hashable, list[Room]] = {}
        helped: dict[Hashable, list[tuple[Any, Waiter]] | None] = {}
        hads = self._hads = set()
        self.timers.cancel("a turn ends")
        for waiter in self.queue.fronts() if spells.exist else ():
            verdict, pod = waiter.attempt.verdict, waiter.example
            yield 5
            if not (isinstance(verdict, Wait) and verdict.unmet and pod):
                continue
            hads.add(had := spells.had(waiter))
            ripe, owns = bisect_right(origins, now - had - 1), self.take_back.has_room_of_its_own(waiter)
            if not (ripe or owns):
                continue
            (demand, needed), name = verdict.unmet, spells.stops.name_of(pod)
            open_holds, wants_devices = (
                self.admission.decider.open_to(waiter),
                any(it.pod.wants_devices for it in demand),
            )
            rights = (waiter.ways, waiter.rank.tier, self.cluster.quotas.tenancy(pod), wants_devices, owns)
            if (kind := (ripe, *rights, name in running and name, *open_holds)) not in rooms:
                rooms[kind] = self._rooms_if_stopped(waiter, open_holds)
                yield 20 * len(running)
            like = (kind, frozenset(demand.items()), (waiter.has_history or not pod.may_preempt) and waiter)
            if like not in helped:
                helped[like] = [] if any(_counts(room, demand) >= needed for room in rooms[kind]) else None
                yield len(demand) * cost_of_pass(self.cluster.nodes)
            if (alike := helped[like]) is not None:
                alike.append(((waiter.rank.tier, -had, self.queue.key(waiter.rank, pod)), waiter))
        firsts = (max(alike, key=itemgetter(0)) for alike in helped.values() if alike)
        for _, waiter in sorted(firsts, key=itemgetter(0), reverse=True):
            self.admission.take_first(waiter)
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


def _counts(room: Room, demand: Demand) -> int:
    return sum(min(count, int(room.replicas_that_fit(shape.requests).sum())) for shape, count in demand.items())
