"""Takes borrowed room back for work that is within its quota's min, whatever the priorities."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace

from extender.engine.hooks import Blocked
from extender.engine.preemption.preempt import Preempt
from extender.gangs.verdict import Search, Verdict, Wait
from extender.objects.reasons import Trait
from extender.planning.rights import RECLAIM
from extender.planning.victim_rights import anybody_borrows, grounds_to_reclaim, quota_outlook
from extender.planning.work import Work
from extender.quotas.entitlement import QuotaTerms

_SHARED_SECONDS = 5


@dataclass(eq=False)
class Reclaim(Preempt):
    """The search, its checks and the eviction are those of preemption. Only the right to evict differs."""

    right = RECLAIM
    would_event = "WouldReclaim"

    def __post_init__(self) -> None:
        self._in_vain: dict[Hashable, Search] = {}
        self._forget_at = -math.inf

    def propose(self, blocked: Blocked, verdict: Wait) -> Work[Verdict]:
        if not self.cluster.quotas.active or verdict.reason.has(Trait.LASTING):
            return verdict
        verdict, now = verdict.noting(**quota_outlook(blocked.request.demand, blocked.view.scenario)), self.timers.now()
        # A search looks at every node, and where mins exceed the cluster, thousands of waiters can be entitled.
        if now >= self._forget_at:
            self._in_vain.clear()
        if search := self._in_vain.get(kind := self._kind(blocked)):
            verdict = replace(verdict, searches={RECLAIM.key: search})
            return verdict.noting(**search.evidence).retrying(math.inf if self._only_reports else self._forget_at)
        found = yield from super().propose(blocked, verdict)
        if kind and isinstance(found, Wait) and (search := found.searches.get(RECLAIM.key)):
            self._forget_at = self._forget_at if self._in_vain else now + _SHARED_SECONDS
            self._in_vain[kind] = search
        return found

    def _kind(self, blocked: Blocked) -> Hashable:
        """All that its search depends on. None if it has anything of its own: terms, volumes or a history."""
        waiter, request, view = blocked
        if waiter.has_history or view.barred or view.scenario.added or self.only_victims(waiter) is not None:
            return None
        if waiter.shaper.terms or any(pod.pvcs or not pod.may_preempt for pod in request.members):
            return None
        if (terms := self._terms(blocked)) is None:
            return None
        quotas = self.cluster.quotas
        place = (quotas.version, quotas.tree.parent(terms.quota), terms.levels, terms.contested, terms.reclaims_below)
        against = (frozenset(view.scenario.terms_against(shape.pod)) for shape in request.demand)
        return (
            *place,
            self.victims.repeats.has_any and next(iter(request.members)).namespace,
            waiter.ways,
            waiter.rank.tier,
            frozenset(request.demand.items()),
            *against,
        )

    def _may_find_victims(self, blocked: Blocked) -> bool:
        terms = self._terms(blocked)
        return terms is not None and anybody_borrows(terms, self.cluster.quotas)

    def _terms(self, blocked: Blocked) -> QuotaTerms | None:
        return grounds_to_reclaim(blocked.request.demand, blocked.view.scenario)

    @property
    def _only_reports(self) -> str:
        return super()._only_reports if self.cluster.quotas.enforced else "quotas.mode is report"
