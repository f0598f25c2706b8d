"""Evicts pods of lower priority: once, and only for a plan that fits afterwards."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

from extender.engine.env import Part
from extender.engine.hooks import Blocked
from extender.engine.pods.placement import Placer
from extender.engine.preemption.rollouts import rolling_workload
from extender.engine.preemption.victims import Victims
from extender.gangs.lone import LonePods
from extender.gangs.verdict import Evict, Notice, Search, Verdict, Wait
from extender.gangs.waiter import Waiter
from extender.objects import annotations
from extender.objects.pods import Pod
from extender.objects.reasons import NOT_PREEMPTING, Trait, some_of
from extender.planning.planner import plan
from extender.planning.proportion import disproportion
from extender.planning.rights import PREEMPT, RECALL, RECLAIM, Right
from extender.planning.victim_rights import grounds_to_preempt
from extender.planning.victim_set import VictimPolicy
from extender.planning.victims import Eviction, Protected, choose_victims, protection
from extender.planning.view import Plan
from extender.planning.work import Work
from extender.quotas.entitlement import QuotaTerms
from extender.rules.registry import doubts

AGAIN_SECONDS = 300  # whoever has evicted and not started chooses no new victims for this long
RETRY_SECONDS = 5  # budgets and ages change without opening any room
_BUDGETS_HOLD = "it has a right to the room, and disruption budgets hold that up for {:g} s at most"
_WASTED = "its namespace has twice deleted work that had just evicted others, so it waits some minutes"
_STALE_SECONDS = 0.2  # before a search that the cluster overtook is made again
_PREDECESSOR_SECONDS = 1  # a rolling update's new pod can show a moment before the old one is told to go


@dataclass(eq=False)
class Preempt(Part):
    victims: Victims
    placer: Placer
    right: ClassVar[Right] = PREEMPT
    would_event: ClassVar[str] = "WouldPreempt"

    def propose(self, blocked: Blocked, verdict: Wait) -> Work[Verdict]:
        waiter, request, view = blocked
        # The scheduler preempts for a lone pod in any mode, so that one is told why it is not enough.
        is_off = self.config.preemption.mode == "off" and waiter.ways.together
        if is_off or verdict.reason.has(Trait.LASTING) or not self._may_find_victims(blocked):
            return verdict
        if objection := self.objection(blocked):
            return self._nobody(waiter, verdict, objection, tell=all(pod.may_preempt for pod in request.members))
        search, now = waiter.attempt.preemption.searches.get(self.right.key, Search()), self.timers.now()
        namespace = next(iter(request.members)).namespace
        if now < (when := self.victims.repeats.may_evict_from(namespace)):
            return self._nobody(waiter, verdict, _WASTED).retrying(when)
        if now < (when := _not_before(waiter)):
            return verdict.noting(**search.evidence).until(when)
        if now < search.again_at:
            return verdict.noting(**search.evidence).retrying(search.again_at)

        terms, changes = self._terms(blocked), self.cluster.ledger.changes
        leaving = [pod for pod in self.victims.leaving() if not self.cluster.ledger.refills(pod, namespace)]
        past_budgets, since = False, None
        choice = yield from choose_victims(request.demand, view, self._policy(blocked, terms), leaving, search.tries)
        if isinstance(choice, Protected) and self.cluster.budgets and self.right.budgets_hold_for < math.inf:
            policy = self._policy(blocked, terms, past_budgets=True)
            if isinstance(
                forced := (yield from choose_victims(request.demand, view, policy, leaving, search.tries)), Eviction
            ):
                is_lasting = search.budgets_since is not None and now < search.again_at + AGAIN_SECONDS
                since = search.budgets_since if is_lasting else now
                past_budgets = since is not None and now >= since + self.right.budgets_hold_for
                choice = forced if past_budgets else choice
        if choice is None:
            return verdict.noting(**{self.right.key: self.right.useless})

        if isinstance(choice, Protected):
            why = _BUDGETS_HOLD.format(self.right.budgets_hold_for) if since else self._why_protected(waiter, terms)
            verdict = self._nobody(waiter, verdict, why).retrying(now + RETRY_SECONDS)
        elif why := disproportion(choice, self._policy(blocked, terms), waiter.rank.tier.priority, self.cluster.quotas):
            verdict = self._nobody(waiter, verdict, why)
        elif risk := (yield from self.risk_of(blocked, choice)):
            return self._nobody(waiter, verdict, risk).retrying(now + RETRY_SECONDS)
        elif changes != self.cluster.ledger.changes and not (
            terms == self._terms(blocked)
            and self.victims.still_holds(choice, view, self._policy(blocked, terms, past_budgets=past_budgets))
        ):
            return verdict.noting(**search.evidence).until(self.timers.now() + _STALE_SECONDS)
        elif not self._only_reports:
            return Evict(request, choice, verdict.reason, self.right, past_budgets=past_budgets)
        elif choice.victims:
            verdict = self._report(waiter, verdict, choice)
        found = {key: value for key, value in verdict.reason.evidence.items() if key in (self.right.key, "wouldEvict")}
        failed = Search(search.tries + 1, now + min(search.tries + 1, RETRY_SECONDS), found, since)
        return replace(verdict, searches={**verdict.searches, self.right.key: failed})

    def objection(self, blocked: Blocked) -> str:
        """Why nobody is evicted for this work, whoever is in its way."""
        waiter, request, view = blocked
        if waiter.booking:
            return "other members are being placed"
        for pod in request.members:
            if not (pod.may_preempt or self.right is RECALL):
                return f"{_called(waiter, pod)} has preemptionPolicy Never"
            if pod.uid in self.placer.denied and not waiter.ways.together:
                return f"its Binding would be refused: {self.placer.denied[pod.uid]}"
        if cause := waiter.unknown_cause:
            return (
                f'the scheduler says "{cause}", a cause that Gangway has no rule for, so evictions might be for nothing'
            )
        for shape in dict.fromkeys(request.members.values()):
            for doubt in doubts(shape, view.scenario):
                return f"{_called(waiter, shape.pod)} has {doubt}, so evictions might be for nothing"
        return ""

    def risk_of(self, blocked: Blocked, eviction: Eviction) -> Work[str]:
        """Why the work might not start although its plan holds."""
        _, request, view = blocked
        ungated = {shape: pod for pod, shape in request.members.items() if annotations.GATE not in pod.gates}
        cleared = view.of(view.scenario.without([*self.cluster.leaving.values(), *eviction.victims]))
        for shape, pod in ungated.items():
            # No node takes it before a sibling, and once the scheduler has refused it, no wake reaches it.
            if shape in eviction.plan.ordered and not isinstance((yield from plan({shape: 1}, cleared)), Plan):
                why = "has to be placed after a sibling and has no scheduling gate"
                return f"member {pod.name} {why}, so evictions might be for nothing"
        if (yield from self.victims.counts_on_holds(eviction, view)):
            return "it counts on a pod that has no node yet, so evictions might be for nothing"
        return ""

    def only_victims(self, waiter: Waiter) -> set[str] | None:
        """If it has evicted already, it may finish that round, but begin no other."""
        memory, now = waiter.attempt.preemption, self.timers.now()
        at, victims = memory.evicted or waiter.recorded_victims(now) or (-math.inf, set())
        has_had_enough = memory.futile or memory.rounds >= waiter.ways.most_evictions
        return victims if has_had_enough or now < at + AGAIN_SECONDS else None

    def _may_find_victims(self, blocked: Blocked) -> bool:
        waiter = blocked.waiter
        return waiter.ways.preempts and any(other < waiter.rank.tier.priority for other in self.cluster.ledger.movable)

    def _spares(self, waiter: Waiter) -> Callable[[Pod], bool]:
        """Those that this right does not reach, although their priority is low enough."""
        return lambda pod: False

    def _terms(self, blocked: Blocked) -> QuotaTerms | None:
        return grounds_to_preempt(blocked.request.demand, blocked.view.scenario, blocked.waiter.rank.tier.priority)

    @property
    def _only_reports(self) -> str:
        mode = self.config.preemption.mode
        return "" if mode == "on" else f"preemption.mode is {mode}"

    def _policy(self, blocked: Blocked, terms: QuotaTerms | None, *, past_budgets: bool = False) -> VictimPolicy:
        waiter = blocked.waiter
        only, siblings, spares = self.only_victims(waiter), waiter.siblings, self._spares(waiter)
        return self.victims.policy(
            waiter.rank.tier.priority,
            lambda pod: pod.uid in siblings or spares(pod) or (only is not None and pod.uid not in only),
            waiter.ways.whole_gangs,
            self.victims.doomed_in(blocked.view.scenario),
            terms,
            right=self.right,
            by=next(iter(blocked.request.members)).namespace,
            past_budgets=past_budgets,
        )

    def _why_protected(self, waiter: Waiter, terms: QuotaTerms | None) -> str:
        has_evicted = self.only_victims(waiter) is not None
        namespace = waiter.example.namespace if waiter.example else ""
        if refusal := self.victims.latest_denial(namespace):
            return f"an eviction would be refused ({refusal})"
        if not has_evicted and self.victims.repeats.any_rest_from(namespace):
            return "work that has been stopped twice for its namespace is left alone for some minutes"
        if terms and terms.priority is None:
            return "it is within its min, but it has evicted pods once already" if has_evicted else RECLAIM.useless
        if has_evicted:
            return "pods of lower priority are in the way, but it has evicted pods once already"
        return protection(self.config.preemption.min_runtime_seconds, quotas=terms is not None)

    def _nobody(self, waiter: Waiter, verdict: Wait, why: str, *, tell: bool = True) -> Wait:
        """A gang's reason is published with its evidence. A lone pod's is not, so it gets an event."""
        if tell and not waiter.ways.together:
            verdict = replace(verdict, notice=Notice(NOT_PREEMPTING, f"Nobody is evicted: {why}", warning=True))
        return verdict.noting(**{self.right.key: why})

    def _report(self, waiter: Waiter, verdict: Wait, eviction: Eviction) -> Wait:
        names = some_of(map(str, eviction.victims), 8)
        text = f"Evicting {names} would let {waiter} start, but {self._only_reports}"
        notice = Notice(self.would_event, text) if waiter.ways.together else Notice(NOT_PREEMPTING, text, warning=True)
        if waiter.attempt.preemption.searches.get(self.right.key, Search()).evidence.get("wouldEvict"):
            notice = (
                waiter.attempt.told or notice
            )  # once is enough, since the victims change with every pod that starts
        return replace(verdict, notice=notice).noting(**{self.right.key: self._only_reports, "wouldEvict": names})


def _called(waiter: Waiter, pod: Pod) -> str:
    return f"member {pod.name}" if waiter.ways.together else "it"


def _not_before(waiter: Waiter) -> float:
    if isinstance(waiter, LonePods) and rolling_workload(waiter.head):
        return waiter.noticed_at + _PREDECESSOR_SECONDS
    return -math.inf
