"""Goes through the queue in order, and gives each gang room, victims, a claim or a reason.

The watch drives this, not filter: in a full cluster the scheduler never calls us.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.config import Config
from extender.engine.admit.causes import Causes
from extender.engine.admit.checks import AdmissionCheck, Applicant, evictions_may_lift, first_objection
from extender.engine.admit.counting import Capacities
from extender.engine.admit.min_resources import worth_clearing_for
from extender.engine.admit.remedy import Applied, Blocked, Remedy
from extender.engine.admit.turns import Turns
from extender.engine.backfill.book import ClaimBook
from extender.engine.containment import Containment
from extender.engine.holds.booker import Booker
from extender.engine.holds.request import Found, GangPlanner, PlanRequest
from extender.engine.holds.speculation import Speculation
from extender.engine.timers import Timers
from extender.engine.workqueue import WorkQueue
from extender.gangs.gang import Gang
from extender.gangs.phases import Arriving, Reserved, State
from extender.gangs.queue import PendingGangs
from extender.gangs.selection import easiest_members
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason
from extender.planning.planner import plan, plan_some
from extender.planning.view import GaveUp, NoFit, Plan, View
from extender.planning.work import Work, finish_within
from extender.policies.policy_set import PolicySet
from extender.teams.shares import Shares

_SKIPS_PER_STEP = 200
_SHORT_QUEUE = 3  # planning so few afresh costs less than telling a member an old reason
_REFRESH_SECONDS = 0.5
_REFRESH_SECONDS_PER_GANG = 0.02  # bounds the share of time that goes into keeping reasons fresh
_POLL_SECONDS = 5  # policies' data changes without opening any room
_STEPS_AT_A_TIME = 10_000  # about ten milliseconds
_UNEXPLAINED = Reason(Code.NO_ROOM, "there is no room")


class _Job(NamedTuple):
    """A gang whose planning takes more than one step."""

    gang: Gang
    work: Work[bool]
    began_with: Hashable


@dataclass(eq=False)
class Admission:
    config: Config
    cluster: Cluster
    queue: PendingGangs
    policies: PolicySet
    timers: Timers
    work: WorkQueue
    booker: Booker
    planner: GangPlanner
    speculation: Speculation
    containment: Containment
    checks: Sequence[AdmissionCheck]
    remedies: Sequence[Remedy]  # on the nodes that there are
    evicting: Sequence[Remedy]  # those of them that can also make room in a quota
    more_nodes: Remedy  # tried last, and also for a gang that would never fit those
    shares: Shares
    capacities: Capacities
    claims: ClaimBook
    turns: Turns

    def __post_init__(self) -> None:
        self._job: _Job | None = None
        self._causes = Causes(self.cluster)
        self.stale: dict[Gang, None] = {}  # gangs that cannot fit, whose reasons may be out of date

    def room_opened(self) -> None:
        self.capacities.clear()
        self.queue.room_opened()

    @property
    def busy(self) -> bool:
        return self._job is not None or self.queue.busy or self.shares.outdated

    @property
    def paused(self) -> bool:
        return self._job is not None

    def reset(self) -> None:
        self._job = None
        self.stale.clear()

    def step(self) -> None:
        """Plan for at most one gang. Those that counting shows still not to fit are skipped without a plan."""
        if self._job:
            self._resume(self._job)
            return
        if self.shares.outdated:
            self.shares.recount_some()
            return
        for _ in range(_SKIPS_PER_STEP):
            waiter = self.queue.next()
            if waiter is None:
                return
            if not isinstance(waiter, Gang):
                if self.turns.visit(waiter):
                    return
            elif (self.work.explaining and len(self.queue) <= _SHORT_QUEUE) or not self._is_hopeless(waiter):
                self._resume(_Job(waiter, self._consider(waiter), self._basis(waiter)))
                return
            else:
                self.numbers_changed()

    def numbers_changed(self) -> None:
        """No queued gang fits, but their reasons may no longer be true."""
        if self.work.explaining and (queue := self.queue):
            when = self.timers.now() + max(_REFRESH_SECONDS, len(queue) * _REFRESH_SECONDS_PER_GANG)
            self.timers.by("stale", when, self._mark_stale)

    def _mark_stale(self) -> None:
        if self.work.status_throttle.is_on:
            self.timers.by("stale", self.work.status_throttle.until, self._mark_stale)
        else:
            self.stale.update(dict.fromkeys(self.queue.number()))

    def refresh_one(self) -> None:
        gang = next(iter(self.stale))
        del self.stale[gang]
        if gang in self.queue:
            self._resume(_Job(gang, self._consider(gang), self._basis(gang)))

    def _resume(self, job: _Job) -> None:
        gang, self._job = job.gang, None
        if job.began_with == self._basis(gang):
            with self.containment.guard(gang):
                self._job = None if finish_within(job.work, _STEPS_AT_A_TIME) else job
        elif gang in self.queue:
            # It changed under the plan. If that goes on, it must not keep the gangs behind it from their turns.
            self.queue.discard(gang)
            gang.attempt.backoff.rest(self.timers.now(), first=0.1)
            self.work.reconcile(gang)

    def _basis(self, gang: Gang) -> Hashable:
        return (gang.revision, gang.booking, gang in self.queue, self.cluster.nodes.layout)

    def _consider(self, gang: Gang) -> Work[bool]:
        self.stale.pop(gang, None)
        gang.attempt.unmet = None
        members, needed = gang.wanting_slots()
        if gang.state is State.INCOMPLETE:
            self.queue.discard(gang)
            self.book_ahead(gang)
            return True
        objection = first_objection(self.checks, Applicant(gang, members, needed))
        if objection and not evictions_may_lift(objection):
            gang.cause = objection
            self.claims.remove(gang)
            self.work.publish(gang)
            return True
        own = (slot for hold in (*gang.holds_ahead, *self.claims.passable_by(gang)) for slot in hold.slots)
        scenario = Scenario(self.cluster).without(own)
        if gang.booking:
            gang.booking.bind_failure = None
        changes, demand = self.cluster.ledger.changes, gang.demand(members)
        view = self.planner.view(gang, scenario.for_tier(gang.rank.tier), demand)
        known = objection or self._causes.of_its_kind(gang, members, demand, view)
        found: Plan | NoFit | GaveUp = NoFit()
        if known is None:
            request, found = yield from self._find(gang, members, needed, scenario)
        if isinstance(found, Plan):
            assert gang.spec
            self.queue.discard(gang)
            gang.enter(
                gang.phase if gang.booking else Reserved(self.booker.new_booking(gang, gang.spec.timeout)),
                None,
            )
            self.booker.book(gang, request, found, recheck=changes != self.cluster.ledger.changes)
            self.work.status_throttle.note_start(len(self.queue))
            self.capacities.clear()
        elif (yield from self._remedy(gang, members, found, view, known)):
            self.queue.discard(gang)
            self.capacities.clear()
        else:
            gang.attempt.unmet = (demand, needed)
            self._look_again(gang)
            self.work.publish(gang)
        return True

    def book_ahead(self, gang: Gang) -> bool:
        """Book the members that exist, and take those to come to be like the latest. Nobody is displaced for it."""
        booking = gang.booking
        members, missing = gang.wanting_slots()
        to_come = Counter({gang.shape(members[-1]): missing - len(members)})
        old = booking.unassigned() if booking else []
        scenario = Scenario(self.cluster).without(old)
        request = (
            PlanRequest.of(gang, members, to_come)
            if missing > len(members)
            else self.planner.request(gang, members, scenario)
        )
        found = None
        if self.speculation.allows(gang, missing - len(members)) and not first_objection(
            self.checks, Applicant(gang, members, missing)
        ):
            found = finish_within(
                plan(request.demand, self.planner.view(gang, scenario, request.demand)), _STEPS_AT_A_TIME
            )
        if not isinstance(found, Plan):
            gang.attempt.arrivals_over = True
            return False
        if booking is None:
            booking = self.booker.new_booking(gang, self.config.gangs.arrival_seconds)
            gang.enter(Arriving(booking), gang.cause)
        for slot in old:
            booking.cancel(slot)
        self.booker.book(gang, request, found)
        return True

    def _find(self, gang: Gang, members: Sequence[Pod], needed: int, scenario: Scenario) -> Work[Found]:
        request, found = yield from self.planner.find(gang, members, needed, scenario)
        if not gang.started or len(request.members) == len(members) or not isinstance(found, Plan):
            return request, found
        # Not all fit, and they go one by one: give a slot to as many as there is free room for.
        everyone = PlanRequest.of(gang, members)
        some = yield from plan_some(everyone.demand, self.planner.view(gang, scenario, everyone.demand))
        return (everyone, some) if some.placements else (request, found)

    def _remedy(
        self, gang: Gang, members: Sequence[Pod], failure: NoFit | GaveUp, view: View, cause: Reason | None
    ) -> Work[bool]:
        """Say why the gang has no room, and try the remedies. True if one has reserved room for it."""
        missing = gang.quorum.missing(gang.assigned)
        easiest = members
        if len(members) > max(missing, 1):
            easiest = yield from easiest_members(gang, members, max(missing, 1), view.of(view.scenario.emptied()))
        request = self.planner.request(gang, easiest, view.scenario)
        cause = cause or (None if self.work.explaining else _UNEXPLAINED)
        cause = cause or (yield from self._causes.work_out(gang, request, view, failure, members))
        applied = Applied()
        # A degraded gang that never fits beside its other members may yet restart elsewhere.
        if missing <= 0 or (cause.code is Code.NEVER_FITS and not gang.degraded):
            self.claims.remove(gang)
            remedies = [self.more_nodes] if missing > 0 else []
        else:
            request = (yield from worth_clearing_for(self.planner, gang, request, view)) if request.rest else request
            remedies = [*self.evicting] if evictions_may_lift(cause) else [*self.remedies, self.more_nodes]
        for remedy in remedies:
            applied = yield from remedy.apply(Blocked(gang, request, view, cause))
            cause = (applied.reason or cause).noting(**applied.evidence)
            if applied.reserved:
                break
        gang.cause = cause
        return applied.reserved

    def _look_again(self, gang: Gang) -> None:
        """Set a timer for the changes that no event announces."""
        now = self.timers.now()
        expiries = [
            until for nodes in gang.attempt.feedback.refused.values() for until in nodes.values() if until > now
        ]
        if self.policies.optional:
            expiries.append(now + max(_POLL_SECONDS, len(self.queue) * _REFRESH_SECONDS_PER_GANG))
        if expiries:
            self.work.reconcile_by(gang, min(expiries))

    def _is_hopeless(self, gang: Gang) -> bool:
        with self.containment.guard(gang):
            refused = gang.attempt.still_refused
            return bool(refused and not gang.expected and refused()) or self._still_lacks_room(gang)
        return True

    def _still_lacks_room(self, gang: Gang) -> bool:
        """Whether counting shows that the gang still does not fit. Equal shapes are counted once in a pass."""
        if gang.attempt.unmet is None or gang.expected or gang.awaiting:
            return False
        demand, needed = gang.attempt.unmet
        tier, claims = gang.rank.tier, [*gang.holds_ahead, *self.claims.passable_by(gang)]
        return sum(min(count, self.capacities.of(shape, tier, claims)) for shape, count in demand.items()) < needed
