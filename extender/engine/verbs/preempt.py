"""The scheduler's own preemption, for lone pods: steered away from gangs and held room where it has a choice."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from extender.cluster.holds import HoldKind, lone_rank
from extender.cluster.kinds import Raw
from extender.cluster.pods import Pod
from extender.cluster.reasons import Code, Reason
from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.engine.holds.reserve import Reserver
from extender.engine.informer import Informer
from extender.engine.pods.placement import LonePods
from extender.engine.verbs.members import MemberCalls
from extender.engine.victims import victim_policy
from extender.gangs.gang import Gang
from extender.gangs.registry import GangRegistry
from extender.planning.victim_set import VictimPolicy

_RETURN_SECONDS = 15  # for the pod to come back through the scheduler's backoff


class Harm(IntEnum):
    LONE_PODS = 0
    SPARE_MEMBERS = 1
    RESERVED_ROOM = 2
    HELD_MEMBERS = 3
    BREAKS_A_GANG = 4


@dataclass(eq=False)
class PreemptVerb:
    cluster: Cluster
    gangs: GangRegistry
    lone: LonePods
    reserver: Reserver
    informer: Informer
    member_calls: MemberCalls

    def preempt(self, raw: Raw, candidates: Mapping[str, list[str]]) -> dict[str, list[str]]:
        pod, known = self.informer.offered(raw)
        # Gangs preempt whole, through us. One member's victims would die whether or not the rest fits.
        if known is None or known.over_limit or self.member_calls.settled_gang(known):
            return {}
        policy = victim_policy(self.cluster, self.gangs, pod.priority, (), lambda _: False)
        scenario, harms = self.lone.scenario_for(pod), {}
        for node, uids in candidates.items():
            victims = [self.cluster.pods[uid] for uid in uids if uid in self.cluster.pods]
            if uids and node in self.cluster.nodes.index and (harm := self._harm(pod, node, victims, policy, scenario)):
                harms[node] = harm
        if not harms:
            return {}
        least = min(harms.values())
        best = [node for node, harm in harms.items() if harm == least]
        if kept := {node: candidates[node] for node in best if not self._holding_gangs(candidates[node])}:
            return kept
        # A held member is no Permit waiter, so the scheduler would really delete it. Letting go frees the same room.
        for gang in self._holding_gangs(candidates[best[0]]):
            self.reserver.release(gang, Reason(Code.DISPLACED, f"{gang} gave its room up to a pod of higher priority"))
        self.lone.hold(pod, best[0], HoldKind.NOMINATED, _RETURN_SECONDS)
        return {}

    def _holding_gangs(self, uids: Sequence[str]) -> list[Gang]:
        gangs = ((uid, self.gangs.of(uid)) for uid in uids)
        return list({gang: None for uid, gang in gangs if gang and uid in gang.assigned})

    def _harm(
        self, pod: Pod, node: str, victims: Sequence[Pod], policy: VictimPolicy, scenario: Scenario
    ) -> tuple[bool, Harm, int] | None:
        """Whether a budget breaks, the harm to gangs, and their size. None if the eviction must not happen."""
        tier = lone_rank(pod).tier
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
        running = [victim for victim in victims if victim.node and not victim.terminating]
        broken = 0
        for losing, count in Counter(filter(None, map(policy.gang_of, running))).items():
            harm = max(harm, Harm.BREAKS_A_GANG if count > losing.spare else Harm.SPARE_MEMBERS)
            broken += len(losing.members) * (count > losing.spare)
        drawn = Counter(key for victim in running for key in policy.budgets_of(victim))
        return (any(count > policy.allowances[key] for key, count in drawn.items()), harm, broken)
