"""The scheduler's own preemption, for the lone pods that the queue evicts nobody for.

It is steered to the least harm, and refused where it would break a gang.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain
from typing import NamedTuple

from extender.cluster.scenario import Scenario
from extender.engine.admit.turns import Turns
from extender.engine.effects import Bind, Outcome, Result
from extender.engine.env import Part
from extender.engine.holds.booker import Booker
from extender.engine.hooks import Applicant, first_objection
from extender.engine.informer import Informer
from extender.engine.pods.placement import Placer
from extender.engine.preemption.victims import Victims
from extender.engine.verbs.members import MemberCalls
from extender.gangs.gang import Gang
from extender.ledger.holds import HoldKind
from extender.objects.kinds import Raw
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason
from extender.objects.shapes import Placement, shape_of
from extender.planning.rights import PREEMPT
from extender.planning.victim_rights import grounds_to_preempt
from extender.rules.quota_limits import excesses

_RETURN_SECONDS = 15  # for the pod to come back through the scheduler's backoff
_NOMINATION_SECONDS = 5
_NO_VICTIM = -(1 << 63)


class Harm(IntEnum):
    LONE_PODS = 0
    SPARE_MEMBERS = 1
    RESERVED_ROOM = 2
    HELD_MEMBERS = 3
    A_WHOLE_GANG = 4


class _Cost(NamedTuple):
    breaks_a_budget: bool
    harm: Harm
    priority: int  # the highest among the victims
    work_lost: float


@dataclass(eq=False)
class PreemptVerb(Part):
    placer: Placer
    turns: Turns
    booker: Booker
    informer: Informer
    member_calls: MemberCalls
    victims: Victims

    def preempt(self, raw: Raw, candidates: Mapping[str, list[str]]) -> dict[str, list[str]]:
        pod, known = self.informer.offered(raw)
        # Gangs preempt whole, through us. One member's victims would die whether or not the rest fits.
        if known is None or not known.pending or self.member_calls.settled_gang(known):
            return {}
        if (objection := first_objection(self.hooks.checks, Applicant([known], 1))) and not objection.evictions_lift:
            self.turns.waiters.consider(known, has_failed=True)  # filter would refuse it the victims' room
            return {}
        offered = {node: uids for node, uids in candidates.items() if uids and self._can_be_accepted(node, uids)}
        if not offered or self._has_room_coming(known):
            return {}
        if self.turns.has_room_beyond_the_sample(pod) or any(map(self._was_let_go, chain(*offered.values()))):
            return {}
        if known.uid in self.placer.denied:
            self._try_binding(known, next(iter(offered)))
            return {}
        if self.victims.are_ours_to_choose(known, [shape_of(known)], self.placer.scenario_for(known)):
            # What is left is to let go of held members, which fill their nodes only in the scheduler's eyes.
            offered = {node: uids for node, uids in offered.items() if all(self._holding_gangs([it]) for it in uids)}
        costs = self._costs(pod, offered) if offered else {}
        if (least := min(costs.values(), default=None)) is None:
            self.turns.waiters.consider(known, has_failed=True)
            return {}
        best = [node for node, cost in costs.items() if cost == least]
        if kept := [node for node in best if not self._holding_gangs(offered[node])]:
            # Until the watch shows the nomination and the deletions, nobody may count on the same room or the same min.
            single = self.turns.waiters.single_out(known)
            single.attempt.backoff.resting_until = self.timers.now() + _NOMINATION_SECONDS
            self.work.reconcile(single)
            # They are all as good, and with one node we know who the victims are.
            victims = self.victims.still_running(offered[kept[0]])
            self.victims.leave_to_scheduler(victims)
            self.placer.hold(pod, kept[0], HoldKind.NOMINATED, _NOMINATION_SECONDS)
            self.victims.repeats.note(victims, PREEMPT, pod.namespace)
            return {kept[0]: offered[kept[0]]}
        # A held member is no Permit waiter, so the scheduler would really delete it. Letting go frees the same room.
        for gang in self._holding_gangs(offered[best[0]]):
            self.booker.release(gang, Reason(Code.DISPLACED, f"{gang} gave its room up to a pod of higher priority"))
        self.placer.hold(pod, best[0], HoldKind.NOMINATED, _RETURN_SECONDS)
        return {}

    def _can_be_accepted(self, node: str, uids: list[str]) -> bool:
        """From 1.37 the victims can be a whole group, yet the scheduler rejects a reply with a pod of another node."""
        pods = filter(None, map(self.cluster.pods.get, uids))
        return node in self.cluster.nodes.index and not any(
            pod.native_group and pod.node not in ("", node) for pod in pods
        )

    def _has_room_coming(self, pod: Pod) -> bool:
        slot = self.placer.slot_of(pod.uid)
        return slot is not None and slot.hold.kind is HoldKind.PREEMPTING

    def _try_binding(self, pod: Pod, node: str) -> None:
        """A pod whose Binding is denied would evict the same replicas for ever. A dry run shows when that ends."""

        def tried(outcome: Outcome) -> None:
            if outcome.result is not Result.REFUSED and self.placer.denied.pop(pod.uid, None) is not None:
                self.work.reconcile(self.lone.of(pod.uid))
                self.turns.nominator.wake(pod)

        self.outbox.write(Bind(pod.ref, node, dry_run=True), tried)

    def _costs(self, pod: Pod, offered: Mapping[str, list[str]]) -> dict[str, _Cost]:
        """Of each node on which the scheduler may evict."""
        scenario, shape, quotas = self.placer.scenario_for(pod, at_once=False), shape_of(pod), self.cluster.quotas
        if quotas.enforced and quotas.assign(pod).objection:
            return {}
        policy = self.victims.policy(
            pod.priority, grounds=grounds_to_preempt({shape: 1}, scenario, pod.priority), by=pod.namespace
        )
        doomed, costs, we_evict = self.victims.doomed(), {}, self.config.preemption.mode == "on"
        for node, uids in offered.items():
            victims = [self.cluster.pods[uid] for uid in uids if uid in self.cluster.pods]
            running = [each for each in self.victims.still_running(uids) if each.node and each.uid not in doomed]
            if policy.broken_by(running) or policy.protects(running):
                continue
            if we_evict and not quotas.is_the_systems(pod) and not policy.within_budgets(running):
                continue
            # The scheduler would wait out any grace period.
            if we_evict and any(
                each.terminating or each.lifetime.grace > self.victims.longest_grace for each in running
            ):
                continue
            # The scheduler knows no quotas. It would take work within its min, or evict for a pod that we then refuse.
            if quotas.enforced and (
                not policy.within_quotas([each for each in self.victims.still_running(uids) if each.uid not in doomed])
                or excesses([Placement(shape, node)], scenario.without(victims))
            ):
                continue
            if (harm := self._harm_to_holds(pod, node, victims, scenario)) is None:
                continue
            for gang, losing in policy.by_gang(running).items():
                harm = max(harm, Harm.SPARE_MEMBERS if gang.can_spare(losing) else Harm.A_WHOLE_GANG)
            highest = max((each.priority for each in running), default=_NO_VICTIM)
            costs[node] = _Cost(not policy.within_budgets(running), harm, highest, sum(map(policy.loss, running)))
        return costs

    def _was_let_go(self, uid: str) -> bool:
        """A member whose bind fails. The scheduler is about to forget it, and then tries the preemptor again."""
        gang = self.gangs.of(uid)
        if not gang or uid not in gang.members.waiting or uid in gang.assigned or self.cluster.ledger.node_of(uid):
            return False
        return not gang.started or gang.goes_by_a_plan(gang.members.all[uid])

    def _holding_gangs(self, uids: Sequence[str]) -> list[Gang]:
        gangs = ((uid, self.gangs.of(uid)) for uid in uids)
        return list({gang: None for uid, gang in gangs if gang and uid in gang.assigned})

    def _harm_to_holds(self, pod: Pod, node: str, victims: Sequence[Pod], scenario: Scenario) -> Harm | None:
        """None if the eviction must not happen."""
        tier = self.cluster.rank_of(pod).tier
        gangs = [gang for victim in victims if (gang := self.gangs.of(victim.uid))]
        holding = self._holding_gangs([victim.uid for victim in victims])
        if any(gang.writing for gang in gangs) or any(gang.rank.tier >= tier for gang in holding):
            return None
        harm = Harm.HELD_MEMBERS if holding else Harm.LONE_PODS
        if scenario.slots(self.cluster.ledger.slots_on(node)):
            cleared, row = scenario.without(victims), self.cluster.nodes.index[node]
            if not cleared.for_tier(tier).room.fits(pod.requests)[row]:
                return None  # our filter would refuse the node afterwards, and the victims would die for nothing
            if not cleared.room.fits(pod.requests)[row]:
                harm = max(harm, Harm.RESERVED_ROOM)
        return harm
