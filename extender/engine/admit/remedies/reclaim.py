"""Takes borrowed room back for a gang that is within its quota's min, whatever the priorities."""

from dataclasses import dataclass

from extender.engine.admit.remedies.base import Applied, Blocked
from extender.engine.admit.remedies.preempt import Preempt
from extender.engine.holds.request import PlanRequest
from extender.gangs.attempt import Searches
from extender.gangs.gang import Gang
from extender.planning.victim_rights import RECLAIM, anybody_borrows, grounds_to_reclaim, outlook
from extender.planning.view import View
from extender.planning.work import Work
from extender.quotas.entitlement import Grounds


@dataclass(eq=False)
class Reclaim(Preempt):
    """The search, its checks and the eviction are those of preemption. Only the grounds differ."""

    words = RECLAIM

    def apply(self, blocked: Blocked) -> Work[Applied]:
        if not self.cluster.quotas.active:
            return Applied()
        evidence = outlook(blocked.request.demand, blocked.view.scenario)
        applied = yield from super().apply(blocked)
        return applied._replace(evidence={**evidence, **applied.evidence})

    def _may_find_victims(self, gang: Gang, request: PlanRequest, view: View) -> bool:
        grounds = self._grounds(gang, request, view)
        return grounds is not None and anybody_borrows(grounds, self.cluster.quotas)

    def _grounds(self, gang: Gang, request: PlanRequest, view: View) -> Grounds | None:
        return grounds_to_reclaim(request.demand, view.scenario)

    def _searches(self, gang: Gang) -> Searches:
        return gang.attempt.preemption.to_reclaim

    @property
    def _only_reports(self) -> str:
        return super()._only_reports if self.cluster.quotas.enforced else "quotas.mode is report"
