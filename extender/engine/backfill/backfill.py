"""Starts gangs in claimed room if they will have left before it is needed, the shortest first."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.engine.admit.checks import AdmissionCheck, Applicant, first_objection
from extender.engine.admit.counting import Capacities
from extender.engine.admit.errands import Errand
from extender.engine.backfill.book import ClaimBook, Waiter, holds_of, slots_of
from extender.engine.backfill.ends import START_SECONDS, Ends
from extender.engine.effects import Count
from extender.engine.holds.booker import Booker
from extender.engine.holds.request import GangPlanner
from extender.engine.outbox import Outbox
from extender.engine.timers import Timers
from extender.gangs.gang import Gang
from extender.gangs.phases import Reserved
from extender.gangs.queue import PendingGangs
from extender.objects.pods import Pod
from extender.planning.view import Plan
from extender.planning.work import Work, cost_of_pass


@dataclass(eq=False)
class Backfill:
    cluster: Cluster
    queue: PendingGangs
    timers: Timers
    outbox: Outbox
    booker: Booker
    planner: GangPlanner
    capacities: Capacities
    book: ClaimBook
    ends: Ends
    checks: Sequence[AdmissionCheck]

    def errands(self) -> Iterator[Errand]:
        likely: list[tuple[Gang, Waiter, float]] = []
        yield Errand(None, self._shortlist(likely))
        for gang, waiter, _ in likely:
            yield Errand(gang, self._try(gang, waiter))

    def _shortlist(self, likely: list[tuple[Gang, Waiter, float]]) -> Work[None]:
        self.capacities.clear()
        yield cost_of_pass(self.cluster.nodes)
        for waiter in list(self.book.waiters.values()):
            if isinstance(gang := waiter.owner, Gang) and self._has_room_by_counting(gang, waiter, self.book.claimants):
                likely.append((gang, waiter, self.ends.likely_run(waiter.examples, self.timers.now())))
            yield 10 * len(waiter.demand)
        likely.sort(key=lambda each: (each[0].rank.tier, -each[2], each[0].rank.seniority), reverse=True)

    def _has_room_by_counting(self, gang: Gang, waiter: Waiter, lenders: Sequence[Waiter]) -> bool:
        if gang not in self.queue or gang.revision != waiter.revision or gang.booking:
            return False
        claims = holds_of(lenders)
        return all(self.capacities.of(shape, gang.rank.tier, claims) >= count for shape, count in waiter.demand.items())

    def _try(self, gang: Gang, waiter: Waiter) -> Work[None]:
        lenders, _ = self._lenders(waiter, waiter.examples)
        if not lenders or not self._has_room_by_counting(gang, waiter, [*lenders, waiter]):
            return
        members, needed = gang.wanting_slots()
        lenders, _ = self._lenders(waiter, members)
        if not lenders or needed <= 0:
            return
        own = [slot for hold in gang.holds_ahead for slot in hold.slots]
        changes = self.cluster.ledger.changes
        scenario = Scenario(self.cluster).without([*own, *slots_of(lenders)])
        request, found = yield from self.planner.find(gang, members, needed, scenario)
        if not isinstance(found, Plan) or gang not in self.queue or gang.revision != waiter.revision:
            return
        still, slack = self._lenders(waiter, members)
        if still != lenders or first_objection(self.checks, Applicant(gang, members, needed)):
            return
        assert gang.spec
        self.queue.discard(gang)
        # Were it bound any later, it would end too late.
        gang.enter(Reserved(self.booker.new_booking(gang, min(gang.spec.timeout, slack))), None)
        self.booker.book(gang, request, found, recheck=changes != self.cluster.ledger.changes)
        self.capacities.clear()
        self.outbox.emit(Count("gang_backfilled"))

    def _lenders(self, waiter: Waiter, pods: Sequence[Pod]) -> tuple[list[Waiter], float]:
        """Also how long these pods may take to start."""
        if not pods:
            return [], 0
        end = self.ends.if_started(pods, self.timers.now() + START_SECONDS)
        lenders = [each for each in self.book.lenders(end) if each is not waiter]
        until = min((self.book.lends_until(each, end.basis) for each in lenders), default=math.inf)
        return lenders, until - end.at + START_SECONDS
