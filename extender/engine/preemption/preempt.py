"""Evicts lower-priority pods for a whole gang: once, and only for a plan that fits afterwards."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any, ClassVar

from extender.cluster.state import Cluster
from extender.config import Config
from extender.engine.admit.remedy import Applied, Blocked
from extender.engine.effects import RecordEvent
from extender.engine.holds.request import PlanRequest
from extender.engine.outbox import Outbox
from extender.engine.preemption.evict import Evictor
from extender.engine.preemption.victims import Victims
from extender.engine.timers import Timers
from extender.engine.workqueue import WorkQueue
from extender.gangs.attempt import Searches
from extender.gangs.gang import Gang
from extender.gangs.progress import read_record, read_time
from extender.gangs.registry import GangRegistry
from extender.objects import annotations
from extender.objects.pods import Pod
from extender.objects.reasons import some_of
from extender.planning.planner import plan
from extender.planning.victim_rights import PREEMPT, RECLAIM, Words, grounds_to_preempt
from extender.planning.victim_set import VictimPolicy
from extender.planning.victims import Eviction, Protected, choose_victims, protection
from extender.planning.view import Plan, View
from extender.planning.work import Work
from extender.quotas.entitlement import QuotaTerms
from extender.rules.registry import doubts

AGAIN_SECONDS = 300  # whoever has evicted and not started chooses no new victims for this long
_RETRY_SECONDS = 5
_STALE_SECONDS = 0.2  # before a search that the cluster overtook is made again


def why_protected(config: Config, grounds: QuotaTerms | None, *, cooling: bool) -> str:
    if grounds and grounds.priority is None:
        return "it is within its min, but it has evicted pods once already" if cooling else RECLAIM.useless
    if cooling:
        return "pods of lower priority are in the way, but it has evicted pods once already"
    return protection(config.preemption.min_runtime_seconds, quotas=grounds is not None)


@dataclass(eq=False)
class Preempt:
    config: Config
    cluster: Cluster
    gangs: GangRegistry
    timers: Timers
    outbox: Outbox
    work: WorkQueue
    victims: Victims
    evictor: Evictor

    words: ClassVar[Words] = PREEMPT

    def apply(self, blocked: Blocked) -> Work[Applied]:
        gang, request, view, _ = blocked
        if self.config.preemption.mode == "off" or not self._may_find_victims(gang, request, view):
            return Applied()
        choice = yield from self._choose(gang, request, view, self._grounds(gang, request, view))
        if not isinstance(choice, Eviction):
            return Applied(choice)
        self.evictor.begin(gang, request, choice)
        return Applied(reserved=True)

    def may_evict(self, blocked: Blocked) -> bool:
        """For other remedies, which evict under the same guards."""
        gang = blocked.gang
        cooling = self.timers.now() < self._earlier_victims(gang)[0] + AGAIN_SECONDS or gang.attempt.preemption.futile
        return (
            self.config.preemption.mode == "on"
            and not cooling
            and not self._objection(gang, blocked.request, blocked.view)
        )

    def might_be_for_nothing(self, blocked: Blocked, eviction: Eviction) -> Work[bool]:
        sleeper = yield from self._sleeper(blocked.request, eviction, blocked.view)
        return bool(sleeper) or (yield from self.victims.counts_on_holds(eviction, blocked.view))

    def _may_find_victims(self, gang: Gang, request: PlanRequest, view: View) -> bool:
        return any(other < gang.rank.tier.priority for other in self.cluster.ledger.movable)

    def _grounds(self, gang: Gang, request: PlanRequest, view: View) -> QuotaTerms | None:
        return grounds_to_preempt(request.demand, view.scenario, gang.rank.tier.priority)

    def _searches(self, gang: Gang) -> Searches:
        return gang.attempt.preemption.by_priority

    @property
    def _only_reports(self) -> str:
        return "" if self.config.preemption.mode == "on" else "it is set to report only"

    def _choose(
        self, gang: Gang, request: PlanRequest, view: View, grounds: QuotaTerms | None
    ) -> Work[Eviction | dict[str, Any]]:
        """The eviction to carry out, or evidence of why there is none."""
        searches, key, now = self._searches(gang), self.words.key, self.timers.now()
        if objection := self._objection(gang, request, view):
            return {key: objection}
        if now < searches.again_at:
            self.work.reconcile_by(gang, searches.again_at)
            return searches.evidence

        chosen_at, earlier = self._earlier_victims(gang)
        cooling = now < chosen_at + AGAIN_SECONDS or gang.attempt.preemption.futile
        only, changes = earlier if cooling else None, self.cluster.ledger.changes
        policy, leaving = self._policy(gang, only, grounds), self.victims.leaving()
        choice = yield from choose_victims(request.demand, view, policy, leaving, searches.count)
        if isinstance(choice, Eviction):
            if sleeper := (yield from self._sleeper(request, choice, view)):
                why = "has to be placed after a sibling and has no scheduling gate"
                return {key: f"member {sleeper.name} {why}, so evictions might be for nothing"}
            if changes != self.cluster.ledger.changes and not (
                grounds == self._grounds(gang, request, view)
                and self.victims.still_holds(choice, view, self._policy(gang, only, grounds))
            ):
                self.work.reconcile_by(gang, self.timers.now() + _STALE_SECONDS)
                return searches.evidence
            if (yield from self.victims.counts_on_holds(choice, view)):
                self.work.reconcile_by(gang, now + _RETRY_SECONDS)
                return {key: "it counts on a pod that has no node yet, so evictions might be for nothing"}
        if isinstance(choice, Eviction) and not self._only_reports:
            return choice

        evidence: dict[str, Any] = {key: self.words.useless}
        if isinstance(choice, Eviction):
            evidence = self._report(gang, choice)
        elif isinstance(choice, Protected):
            evidence = {key: why_protected(self.config, grounds, cooling=cooling)}
        if choice is not None:
            searches.count += 1
            searches.again_at, searches.evidence = now + min(searches.count, _RETRY_SECONDS), evidence
            if isinstance(choice, Protected):
                self.work.reconcile_by(gang, now + _RETRY_SECONDS)
        return evidence

    def _policy(self, gang: Gang, only: Container[str] | None, grounds: QuotaTerms | None) -> VictimPolicy:
        return self.victims.policy(
            gang.rank.tier.priority,
            lambda pod: self.gangs.of(pod.uid) is gang or (only is not None and pod.uid not in only),
            grounds=grounds,
        )

    def _objection(self, gang: Gang, request: PlanRequest, view: View) -> str | None:
        if gang.booking:
            return "other members are being placed"
        if pod := next((pod for pod in request.members if not pod.may_preempt), None):
            return f"member {pod.name} has preemptionPolicy Never"
        for shape in dict.fromkeys(request.members.values()):
            for doubt in doubts(shape, view.scenario):
                return f"member {shape.pod.name} has {doubt}, so evictions might be for nothing"
        return None

    def _sleeper(self, request: PlanRequest, eviction: Eviction, view: View) -> Work[Pod | None]:
        """A member that no node takes before a sibling. Once the scheduler has refused it, no wake reaches it."""
        ungated = {shape: pod for pod, shape in request.members.items() if annotations.GATE not in pod.gates}
        cleared = view.of(view.scenario.without([*self.cluster.leaving.values(), *eviction.victims]))
        for shape, pod in ungated.items():
            if shape in eviction.plan.ordered and not isinstance((yield from plan({shape: 1}, cleared)), Plan):
                return pod
        return None

    def _earlier_victims(self, gang: Gang) -> tuple[float, set[str]]:
        """When the gang last chose victims without starting since, and whom."""
        if gang.attempt.preemption.evicted:
            return gang.attempt.preemption.evicted
        status_targets = [gang.group] if gang.group else gang.members.all.values()
        records = (read_record(status_target.annotations.get(annotations.VICTIMS)) for status_target in status_targets)
        record = max(records, key=lambda record: read_time(record.get("at")), default={})
        at, victims = read_time(record.get("at"), self.timers.now()), record.get("victims")
        # A record from before the waiting members were created is of an earlier run.
        if not isinstance(victims, dict) or all(pod.created > at for pod in gang.members.waiting.values()):
            return float("-inf"), set()
        return at, set(victims)

    def _report(self, gang: Gang, eviction: Eviction) -> dict[str, Any]:
        if not eviction.victims:
            return {}
        names = some_of(map(str, eviction.victims), 8)
        evidence = {self.words.key: self._only_reports, "wouldEvict": names}
        if not self._searches(gang).evidence.get("wouldEvict") and (status_target := gang.status_target()):
            self.outbox.emit(RecordEvent(status_target, self.words.event, f"Evicting {names} would let {gang} start"))
        return evidence
