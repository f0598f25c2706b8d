"""Starts work in room that is set aside if that may be lent to it, the shortest first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from extender.cluster.scenario import Scenario
from extender.engine.admit.admission import Admission
from extender.engine.calendar.book import Candidate, DrainBook, holds_of
from extender.engine.calendar.lending import Lending
from extender.engine.effects import Count
from extender.engine.env import Part
from extender.engine.stepper import Job
from extender.gangs.verdict import Start, Wait
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Hold
from extender.planning.work import Work, cost_of_pass


@dataclass(eq=False)
class Backfill(Part):
    admission: Admission
    book: DrainBook
    lending: Lending

    def jobs(self) -> Iterator[Job]:
        likely: list[tuple[Candidate, float]] = []
        yield Job(None, self._shortlist(likely))
        for candidate, _ in likely:
            yield Job(candidate.waiter, self._try(candidate))

    def would_fit_in(self, drain: Candidate) -> Work[bool]:
        """Whether other work that waits could start in that one's room, by counting."""
        for candidate in self._perhaps_with(holds_of([drain])):
            if candidate is not drain and self._is_kept_out(candidate, drain):
                return True
            yield 10 * len(candidate.demand)
        return False

    def _perhaps_with(self, lent: Sequence[Hold]) -> Iterator[Candidate]:
        """The first few of each kind that this room might be enough for."""
        # One count serves all whose pods are alike. With its own open holds, each would need a count of its own.
        every = [*holds_of(self.book.draining), *self.lending.reserved(), *self.cluster.ledger.spares]

        def fits(waiter: Waiter) -> bool:
            candidate = self.book.candidates.get(waiter)
            return candidate is None or self._fits(candidate, every)

        waiters = self.queue.fronts(partial(self.admission.sieve.may_be_met, lent=lent), fits)
        return filter(None, map(self.book.candidates.get, waiters))

    def _fits(self, candidate: Candidate, holds: Sequence[Hold]) -> bool:
        tier, capacities = candidate.waiter.rank.tier, self.admission.capacities
        return all(capacities.of(shape, tier, holds) >= count for shape, count in candidate.demand.items())

    def _is_kept_out(self, candidate: Candidate, drain: Candidate) -> bool:
        holds, waiter = holds_of([drain]), candidate.waiter
        if drain.lacks_quota and not self.book.share_a_max(drain.pod, candidate.pod):
            return False
        if not self._has_room_by_counting(candidate, holds):
            return False
        is_limited = candidate.lacks_quota or drain.lacks_quota
        return not (is_limited and self.admission.decider.objection(waiter, Scenario(self.cluster).opening(holds)))

    def _shortlist(self, likely: list[tuple[Candidate, float]]) -> Work[None]:
        self.admission.capacities.clear()
        yield cost_of_pass(self.cluster.nodes)
        drains = holds_of(self.book.draining) if self.config.claims.backfill else []
        for candidate in self._perhaps_with([*drains, *self.cluster.ledger.spares]):
            if self._lenders(candidate):
                likely.append((candidate, self.lending.ends.likely_run(candidate.examples, self.timers.now())))
            yield 10 * len(candidate.demand)
        likely.sort(key=lambda each: (each[0].waiter.rank.lead, -each[1], each[0].waiter.rank.seniority), reverse=True)

    def _is_current(self, candidate: Candidate) -> bool:
        waiter = candidate.waiter
        lacks_room = isinstance(waiter.attempt.verdict, Wait) and not waiter.booking
        return lacks_room and waiter in self.queue and waiter.revision == candidate.revision

    def _has_room_by_counting(self, candidate: Candidate, drains: Sequence[Hold]) -> bool:
        holds = [*drains, *self.hooks.open_to(candidate.pod, candidate.waiter)]
        return self._fits(candidate, holds) and self._is_current(candidate)

    def _lenders(self, candidate: Candidate) -> list[Hold]:
        """None, unless counting shows that they would be enough."""
        lenders = self.hooks.lent_to(candidate.pod, candidate.waiter)
        return lenders if lenders and self._has_room_by_counting(candidate, [*lenders, *holds_of([candidate])]) else []

    def _try(self, candidate: Candidate) -> Work[None]:
        waiter, decider = candidate.waiter, self.admission.decider
        if not (lenders := self._lenders(candidate)) or waiter.wanting_slots()[1] <= 0:
            return
        scenario = Scenario(self.cluster).opening([*decider.open_to(waiter), *lenders])
        verdict = None if decider.objection(waiter, scenario) else (yield from decider.find_start(waiter, scenario))
        if not (isinstance(verdict, Start) and self._is_current(candidate)) or decider.objection(
            waiter, replace(scenario)
        ):
            return
        if lenders == self.hooks.lent_to(candidate.pod, waiter):
            used = self.hooks.lent_to(candidate.pod, waiter, verdict.plan.nodes)
            self.admission.actor.start(waiter, replace(verdict, lenders=used))
            self.admission.capacities.clear()
            if waiter.ways.together:
                self.outbox.emit(Count("gang_backfilled"))
