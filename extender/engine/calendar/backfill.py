"""Starts work on draining nodes if it will have left before they are needed, the shortest first."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from extender.cluster.scenario import Scenario
from extender.engine.admit.admission import Admission
from extender.engine.calendar.book import Candidate, DrainBook, holds_of, slots_of
from extender.engine.calendar.ends import START_SECONDS
from extender.engine.effects import Count
from extender.engine.env import Part
from extender.engine.stepper import Job
from extender.gangs.verdict import Start, Wait
from extender.objects.pods import Pod
from extender.planning.work import Work, cost_of_pass


@dataclass(eq=False)
class Backfill(Part):
    admission: Admission
    book: DrainBook

    def jobs(self) -> Iterator[Job]:
        likely: list[tuple[Candidate, float]] = []
        yield Job(None, self._shortlist(likely))
        for candidate, _ in likely:
            yield Job(candidate.waiter, self._try(candidate))

    def _shortlist(self, likely: list[tuple[Candidate, float]]) -> Work[None]:
        self.admission.capacities.clear()
        yield cost_of_pass(self.cluster.nodes)
        for candidate in list(self.book.candidates.values()):
            if self._has_room_by_counting(candidate, self.book.draining):
                likely.append((candidate, self.book.ends.likely_run(candidate.examples, self.timers.now())))
            yield 10 * len(candidate.demand)
        likely.sort(key=lambda each: (each[0].waiter.rank.tier, -each[1], each[0].waiter.rank.seniority), reverse=True)

    def _is_current(self, candidate: Candidate) -> bool:
        waiter = candidate.waiter
        lacks_room = isinstance(waiter.attempt.verdict, Wait) and not waiter.booking
        return lacks_room and waiter in self.queue and waiter.revision == candidate.revision

    def _has_room_by_counting(self, candidate: Candidate, lenders: Sequence[Candidate]) -> bool:
        tier, drains, capacities = candidate.waiter.rank.tier, holds_of(lenders), self.admission.capacities
        fits = (capacities.of(shape, tier, drains) >= count for shape, count in candidate.demand.items())
        return self._is_current(candidate) and all(fits)

    def _try(self, candidate: Candidate) -> Work[None]:
        waiter, decider = candidate.waiter, self.admission.decider
        lenders, _ = self._lenders(candidate, candidate.examples)
        if not lenders or not self._has_room_by_counting(candidate, [*lenders, candidate]):
            return
        members, needed = waiter.wanting_slots()
        lenders, _ = self._lenders(candidate, members)
        if not lenders or needed <= 0:
            return
        own = [slot for hold in waiter.holds_ahead for slot in hold.slots]
        verdict = yield from decider.find_start(waiter, Scenario(self.cluster).without([*own, *slots_of(lenders)]))
        still, slack = self._lenders(candidate, members)
        if isinstance(verdict, Start) and self._is_current(candidate) and still == lenders:
            if decider.objection(waiter):
                return
            self.admission.actor.start(waiter, verdict, within=slack)  # were it bound any later, it would end too late
            self.admission.capacities.clear()
            if waiter.ways.together:
                self.outbox.emit(Count("gang_backfilled"))

    def _lenders(self, candidate: Candidate, pods: Sequence[Pod]) -> tuple[list[Candidate], float]:
        """Also how long these pods may take to start."""
        if not pods:
            return [], 0
        end = self.book.ends.if_started(pods, self.timers.now() + START_SECONDS)
        lenders = [each for each in self.book.lenders(end) if each is not candidate]
        until = min((self.book.lends_until(each, end.basis) for each in lenders), default=math.inf)
        return lenders, until - end.at + START_SECONDS
