"""Refuses work that its quota does not allow."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.engine.env import Part
from extender.engine.hooks import Applicant
from extender.engine.pods.placement import Placer
from extender.gangs.gang import Gang
from extender.gangs.lone import LonePods
from extender.gangs.quota_needs import gang_objection, least_needed, standing_of
from extender.gangs.verdict import Objection
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Standing
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason, Trait
from extender.quotas.accounts import QuotaAccounts
from extender.quotas.directory import Tenancy
from extender.quotas.limits import copies_allowed
from extender.quotas.use import Charge
from extender.rules.quota_limits import pods_objection

_BUDGET_SECONDS = 30  # a disruption budget goes without opening any room


@dataclass(frozen=True, slots=True)
class _StillRefuses:
    """Whether a quota that has refused this charge would do so again."""

    quotas: QuotaAccounts
    version: int
    tenancy: Tenancy
    charge: Charge | None  # None if less use would not help

    def __call__(self) -> bool:
        quotas, charge = self.quotas, self.charge
        if self.version != quotas.version or charge is None:
            return self.version == quotas.version
        path, used = quotas.directory.assign(self.tenancy).path, quotas.used
        for name, amount in charge if path else ():  # the usual cause, and a thousand quotas may be asked in one pass
            if used.of(path[0], name) + amount > path[0].max.get(name, math.inf):
                return True
        return not copies_allowed(used, path, charge)


@dataclass(eq=False)
class QuotaCheck(Part):
    placer: Placer

    def __post_init__(self) -> None:
        self._quotas = self.cluster.quotas

    def objection(self, applicant: Applicant) -> Objection | None:
        pods, _, waiter, _ = applicant
        if not (self._quotas.enforced and pods):
            return None
        if waiter and _standing(waiter, self.cluster) is not waiter.rank.tier.standing and waiter in self.queue:
            text = f"{waiter} is waiting for its turn to be planned"
            return Objection(Reason(Code.QUEUED, text), until=self.timers.now())
        if not waiter and (problem := pods[0].constraints.devices.problem) and self._quotas.assign(pods[0]).path:
            # The scheduler has seen a claim before us, so what the pod would be charged is not known yet.
            return Objection(problem)
        if (reason := self.reason(applicant)) is None:
            return None
        stands = self._test_of(applicant, reason) if waiter else None
        # A max that was lowered only stops new work. Nobody is evicted to bring the quota down to it.
        lifts = reason.has(Trait.EVICTIONS_LIFT) and not self._is_above_its_max(pods[0])
        until = (
            self.timers.now() + _BUDGET_SECONDS if self.cluster.budgets and reason.has(Trait.PROTECTED) else math.inf
        )
        return Objection(reason, until, lifts, stands)

    def reason(self, applicant: Applicant) -> Reason | None:
        """Whether or not quotas are enforced."""
        pods, needed, waiter, scenario = applicant
        if gang := applicant.gang:
            return gang_objection(
                gang, pods, needed, scenario or Scenario(self.cluster).opening(self.hooks.open_to(pods[0], gang))
            )
        # A pod that holds room has been charged. Were it judged by others' holds, two could wait for each other.
        use = self._quotas.bound if self.placer.slot_of(pods[0].uid) else None
        scenario = (scenario or self.placer.scenario_for(pods[0])).for_tier(self.cluster.rank_of(pods[0]).tier)
        return pods_objection(str(waiter or f"pod {pods[0]}"), pods, scenario, use)

    def _test_of(self, applicant: Applicant, reason: Reason) -> Callable[[], bool]:
        quotas, (pods, needed, _, _) = self._quotas, applicant
        charge = least_needed(applicant.gang, pods, needed, quotas) if applicant.gang else quotas.asked_by(pods[0])
        eases = reason.has(Trait.EASES_WITH_USE)
        return _StillRefuses(quotas, quotas.version, quotas.tenancy(pods[0]), charge if eases else None)

    def _is_above_its_max(self, pod: Pod) -> bool:
        quotas = self._quotas
        limited = ((level, name) for level in quotas.assign(pod).path for name, _ in quotas.asked_by(pod))
        return any(quotas.bound.of(level, name) > level.max.get(name, math.inf) for level, name in limited)


def _standing(waiter: Waiter, cluster: Cluster) -> Standing:
    """As it would be ranked now."""
    if isinstance(waiter, LonePods):
        return cluster.quotas.lone_standing(waiter.head)
    assert isinstance(waiter, Gang)
    return standing_of(waiter, cluster.quotas)
