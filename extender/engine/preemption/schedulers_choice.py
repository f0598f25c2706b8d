"""Foresees the scheduler's own preemption, for a lone pod that it has not tried and for which we evict nobody."""

from dataclasses import dataclass, replace

from extender.engine.env import Part
from extender.engine.hooks import Blocked
from extender.engine.preemption.victims import Victims
from extender.gangs.lone import LonePods
from extender.gangs.verdict import Verdict, Wait
from extender.objects.reasons import Trait
from extender.planning.victim_rights import grounds_to_preempt
from extender.planning.victim_set import WholeGangs
from extender.planning.victims import Eviction, Protected, choose_victims, protection
from extender.planning.work import Work
from extender.policies.base import Refusal
from extender.rules.dynamic_resources import beyond_preemption


@dataclass(eq=False)
class SchedulersChoice(Part):
    victims: Victims

    def propose(self, blocked: Blocked, verdict: Wait) -> Work[Verdict]:
        waiter, request, view = blocked
        if not isinstance(waiter, LonePods) or not waiter.ways.preempts or verdict.reason.has(Trait.LASTING):
            return verdict
        pod, scenario = waiter.head, view.scenario
        outranks = pod.may_preempt and any(priority < pod.priority for priority in self.cluster.ledger.movable)
        if (
            pod.last_failure is not None
            or not outranks
            or self.victims.are_ours_to_choose(pod, request.demand, scenario)
        ):
            return verdict
        # It deletes pods on one node only, and the preempt verb lets it break no gang. Other schedulers do not ask.
        ours = self.gangs.is_ours(pod)
        policy = self.victims.policy(
            pod.priority,
            whole_gangs=WholeGangs.IF_OF_ONE if ours else WholeGangs.AS_A_LAST_RESORT,
            by=pod.namespace,
            doomed=self.victims.doomed_in(scenario),
            grounds=grounds_to_preempt(request.demand, scenario, pod.priority, may_reclaim=False) if ours else None,
        )
        barred = {each: [*view.barred.get(each, ()), *beyond_preemption(each, scenario)] for each in request.demand}
        if verdict.objection:  # filter refuses the nodes that have room, and the scheduler evicts on none of those
            for each in request.demand:
                barred[each].append(Refusal(scenario.room.fits(each.requests), verdict.reason))
        choice = yield from choose_victims(request.demand, replace(view, barred=barred), policy, self.victims.leaving())
        if isinstance(choice, Protected) and not ours:
            return verdict.noting(preemption=protection(self.config.preemption.min_runtime_seconds))
        return replace(verdict, schedulers_choice=choice) if isinstance(choice, Eviction) else verdict
