"""Takes borrowed room back for a gang that is within its quota's min, whatever the priorities."""

from collections.abc import Hashable
from dataclasses import dataclass

from extender.engine.admit.remedy import Applied, Blocked
from extender.engine.holds.request import PlanRequest
from extender.engine.preemption.preempt import Preempt
from extender.gangs.attempt import Searches
from extender.gangs.gang import Gang
from extender.planning.victim_rights import RECLAIM, anybody_borrows, grounds_to_reclaim, quota_outlook
from extender.planning.view import View
from extender.planning.work import Work
from extender.quotas.entitlement import QuotaTerms

_SHARED_SECONDS = 5


@dataclass(eq=False)
class Reclaim(Preempt):
    """The search, its checks and the eviction are those of preemption. Only the grounds differ."""

    words = RECLAIM

    def __post_init__(self) -> None:
        self._in_vain: dict[Hashable, Applied] = {}
        self._forget_at = float("-inf")

    def apply(self, blocked: Blocked) -> Work[Applied]:
        if not self.cluster.quotas.active:
            return Applied()
        evidence = quota_outlook(blocked.request.demand, blocked.view.scenario)
        applied = yield from self._once_for_like_gangs(blocked)
        return applied._replace(evidence={**evidence, **applied.evidence})

    def _once_for_like_gangs(self, blocked: Blocked) -> Work[Applied]:
        """A search looks at every node, and where mins exceed the cluster, thousands of gangs can be entitled."""
        gang, now = blocked.gang, self.timers.now()
        if now >= self._forget_at:
            self._in_vain.clear()
        if (kind := self._kind(blocked)) in self._in_vain:
            if not self._only_reports:
                self.work.reconcile_by(gang, self._forget_at)
            return self._in_vain[kind]
        before = self._searches(gang).count
        applied = yield from super().apply(blocked)
        if kind and self._searches(gang).count > before:
            self._forget_at = self._forget_at if self._in_vain else now + _SHARED_SECONDS
            self._in_vain[kind] = applied
        return applied

    def _kind(self, blocked: Blocked) -> Hashable:
        """All that its search depends on. None if it has anything of its own: terms, volumes or a history."""
        gang, request, view, _ = blocked
        has_history = gang.members.bound or view.barred or self._earlier_victims(gang)[1]
        if has_history or gang.shaper.terms or any(pod.pvcs or not pod.may_preempt for pod in request.members):
            return None
        if (grounds := self._grounds(gang, request, view)) is None:
            return None
        quotas = self.cluster.quotas
        place = (quotas.version, quotas.tree.parent(grounds.quota), grounds.levels, grounds.contested)
        against = (frozenset(view.scenario.terms_against(shape.pod)) for shape in request.demand)
        return (*place, gang.rank.tier, frozenset(request.demand.items()), *against)

    def _may_find_victims(self, gang: Gang, request: PlanRequest, view: View) -> bool:
        grounds = self._grounds(gang, request, view)
        return grounds is not None and anybody_borrows(grounds, self.cluster.quotas)

    def _grounds(self, gang: Gang, request: PlanRequest, view: View) -> QuotaTerms | None:
        return grounds_to_reclaim(request.demand, view.scenario)

    def _searches(self, gang: Gang) -> Searches:
        return gang.attempt.preemption.to_reclaim

    @property
    def _only_reports(self) -> str:
        return super()._only_reports if self.cluster.quotas.enforced else "quotas.mode is report"
