"""Evicts lower-priority pods for a whole gang: once, and only for a plan that fits afterwards."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from extender.cluster import annotations
from extender.cluster.pods import Pod
from extender.cluster.reasons import some_of
from extender.cluster.state import Cluster
from extender.config import Config
from extender.engine.admit.remedies.base import Applied, Blocked
from extender.engine.effects import RecordEvent
from extender.engine.holds.evict import Evictor
from extender.engine.holds.request import PlanRequest
from extender.engine.outbox import Outbox
from extender.engine.timers import Timers
from extender.engine.victims import Victims
from extender.engine.workqueue import WorkQueue
from extender.gangs.gang import Gang
from extender.gangs.progress import read_record, read_time
from extender.gangs.registry import GangRegistry
from extender.planning.planner import plan
from extender.planning.victim_set import VictimPolicy
from extender.planning.victims import Eviction, Protected, choose_victims, protection
from extender.planning.view import Plan, View
from extender.planning.work import Work
from extender.rules.registry import doubts

AGAIN_SECONDS = 300  # whoever has evicted and not started chooses no new victims for this long
_RETRY_SECONDS = 5
_STALE_SECONDS = 0.2  # before a search that the cluster overtook is made again
EVICTED_ONCE = "pods of lower priority are in the way, but it has evicted pods once already"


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

    def apply(self, blocked: Blocked) -> Work[Applied]:
        choice = yield from self._choose(blocked.gang, blocked.request, blocked.view)
        if not isinstance(choice, Eviction):
            return Applied(choice)
        self.evictor.begin(blocked.gang, blocked.request, choice)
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

    def _choose(self, gang: Gang, request: PlanRequest, view: View) -> Work[Eviction | dict[str, Any]]:
        """The eviction to carry out, or evidence of why there is none."""
        attempt, now = gang.attempt, self.timers.now()
        priority = gang.rank.tier.priority
        if self.config.preemption.mode == "off" or not any(other < priority for other in self.cluster.ledger.movable):
            return {}
        if objection := self._objection(gang, request, view):
            return {"preemption": objection}
        if now < attempt.preemption.search_again_at:
            self.work.reconcile_by(gang, attempt.preemption.search_again_at)
            return attempt.preemption.evidence

        chosen_at, earlier = self._earlier_victims(gang)
        cooling = now < chosen_at + AGAIN_SECONDS or attempt.preemption.futile
        only, changes = earlier if cooling else None, self.cluster.ledger.changes
        policy, leaving = self._policy(gang, only), self.victims.leaving()
        choice = yield from choose_victims(request.demand, view, policy, leaving, attempt.preemption.searches)
        if isinstance(choice, Eviction):
            if sleeper := (yield from self._sleeper(request, choice, view)):
                why = "has to be placed after a sibling and has no scheduling gate"
                return {"preemption": f"member {sleeper.name} {why}, so evictions might be for nothing"}
            if changes != self.cluster.ledger.changes and not self.victims.still_holds(
                choice, view, self._policy(gang, only)
            ):
                self.work.reconcile_by(gang, self.timers.now() + _STALE_SECONDS)
                return attempt.preemption.evidence
            if (yield from self.victims.counts_on_holds(choice, view)):
                self.work.reconcile_by(gang, now + _RETRY_SECONDS)
                return {"preemption": "it counts on a pod that has no node yet, so evictions might be for nothing"}
        if isinstance(choice, Eviction) and self.config.preemption.mode == "on":
            return choice

        evidence: dict[str, Any] = {"preemption": "evicting pods of lower priority would not let it start"}
        if isinstance(choice, Eviction):
            evidence = self._report(gang, choice)
        elif isinstance(choice, Protected):
            evidence = {
                "preemption": EVICTED_ONCE if cooling else protection(self.config.preemption.min_runtime_seconds)
            }
        if choice is not None:
            attempt.preemption.searches += 1
            attempt.preemption.search_again_at = now + min(attempt.preemption.searches, _RETRY_SECONDS)
            attempt.preemption.evidence = evidence
            if isinstance(choice, Protected):
                self.work.reconcile_by(gang, now + _RETRY_SECONDS)
        return evidence

    def _policy(self, gang: Gang, only: Container[str] | None) -> VictimPolicy:
        return self.victims.policy(
            gang.rank.tier.priority,
            lambda pod: self.gangs.of(pod.uid) is gang or (only is not None and pod.uid not in only),
        )

    def _objection(self, gang: Gang, request: PlanRequest, view: View) -> str | None:
        if gang.reservation:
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
        evidence = {"preemption": "it is set to report only", "wouldEvict": names}
        if not gang.attempt.preemption.evidence.get("wouldEvict") and (status_target := gang.status_target()):
            self.outbox.emit(RecordEvent(status_target, "WouldPreempt", f"Evicting {names} would let {gang} start"))
        return evidence
