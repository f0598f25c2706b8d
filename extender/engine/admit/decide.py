"""The one decision: what is this work waiting for, and what should be done about it?

It changes nothing, so the queue, the page, `why` and `fit` can all ask. It yields the steps that it has spent.
"""

import math
from dataclasses import dataclass

from extender.cluster.scenario import Scenario
from extender.engine.admit.causes import Causes
from extender.engine.admit.min_resources import worth_clearing_for
from extender.engine.env import Part
from extender.engine.holds.planner import Planner
from extender.engine.hooks import Applicant, Blocked, first_objection
from extender.gangs.gang import Gang
from extender.gangs.lone import LonePods
from extender.gangs.selection import easiest_members
from extender.gangs.verdict import Objection, Start, Verdict, Wait
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Hold, Standing
from extender.objects.reasons import Code, Reason, Trait
from extender.planning.planner import plan_some
from extender.planning.view import GaveUp, NoFit, Plan
from extender.planning.work import Work

_POLL_SECONDS = 5  # policies' data changes without opening any room
_POLL_SECONDS_PER_WAITER = 0.02
_UNEXPLAINED = Reason(Code.NO_ROOM, "there is no room")


@dataclass(eq=False)
class Decider(Part):
    planner: Planner

    def __post_init__(self) -> None:
        self._causes = Causes(self.env)

    def decide(self, waiter: Waiter, scenario: Scenario) -> Work[Verdict]:
        members, needed = waiter.wanting_slots()
        scenario = scenario.opening(self.open_to(waiter))

        # 1. May it have room at all?
        objection = self.objection(waiter, scenario)
        if objection and not objection.evictions_lift:
            return Wait(objection.reason, objection.until, objection)

        # 2. Does it fit? A long queue has few kinds of work, so one that is like another is not planned again.
        demand = waiter.demand(members)
        view = self.planner.view(waiter, scenario.for_tier(waiter.rank.tier), demand)
        cause = objection.reason if objection else self._causes.of_its_kind(waiter, members, demand, view)
        found = NoFit() if cause else (yield from self.find_start(waiter, scenario))
        if isinstance(found, Start):
            return found

        # 3. Why not?
        missing = waiter.quorum.missing(waiter.assigned)
        easiest = members
        if len(members) > max(missing, 1):
            easiest = yield from easiest_members(waiter, members, max(missing, 1), view.of(view.scenario.emptied()))
        request = self.planner.request(waiter, easiest, view.scenario)
        cause = cause or (None if self.work.explaining else _UNEXPLAINED)
        cause = cause or (yield from self._causes.work_out(waiter, request, view, found, members))
        verdict: Verdict = Wait(cause, self._next_look(waiter), objection, (demand, needed))

        # 4. What would help? Members beyond a gang's minimum that must stay near it only take what is free.
        if missing <= 0:
            return verdict
        if request.rest and isinstance(waiter, Gang) and not cause.has(Trait.LASTING):
            request = yield from worth_clearing_for(self.planner, waiter, request, view)
        for remedy in self.hooks.remedies * waiter.ways.remedies + self.hooks.schedulers_remedies:
            if isinstance(verdict, Wait):
                verdict = yield from remedy(Blocked(waiter, request, view), verdict)
        return verdict

    def open_to(self, waiter: Waiter) -> list[Hold]:
        """The held room that its plans may use."""
        return [*waiter.holds_ahead, *self.hooks.open_to(waiter.example, waiter)]

    def objection(self, waiter: Waiter, scenario: Scenario | None = None) -> Objection | None:
        if isinstance(waiter, LonePods) and not self.gangs.is_ours(waiter.head):
            return None
        return first_objection(self.hooks.checks, Applicant(*waiter.wanting_slots(), waiter, scenario))

    def find_start(self, waiter: Waiter, scenario: Scenario) -> Work[Start | NoFit | GaveUp]:
        (members, needed), changes = waiter.wanting_slots(), self.cluster.ledger.changes
        request, found = yield from self.planner.find(waiter, members, needed, scenario)
        if not isinstance(found, Plan):
            return found
        goes_singly = waiter.rank.tier.standing is Standing.ORDINARY and not waiter.quorum.wholes
        if isinstance(waiter, Gang) and waiter.started and goes_singly and len(request.members) < len(members):
            # Not all fit, and they go one by one: give a slot to as many as there is free room for.
            everyone = waiter.request(members)
            some = yield from plan_some(everyone.demand, self.planner.view(waiter, scenario, everyone.demand))
            request, found = (everyone, some) if some.placements else (request, found)
        return Start(request, found, changes)

    def _next_look(self, waiter: Waiter) -> float:
        """For the changes that no event announces."""
        now, refused = self.timers.now(), waiter.attempt.feedback.refused
        times = [until for nodes in refused.values() for until in nodes.values() if until > now]
        if self.policies.optional:
            times.append(now + max(_POLL_SECONDS, self.queue.waiters * _POLL_SECONDS_PER_WAITER))
        return min(times, default=math.inf)
