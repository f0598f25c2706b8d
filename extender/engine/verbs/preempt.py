"""The scheduler's own preemption, for lone pods: steered away from gangs and held room where it has a choice."""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import IntEnum

from extender.cluster.holds import HoldKind, lone_rank
from extender.cluster.pods import Pod
from extender.cluster.quantity import total
from extender.cluster.reasons import Code, Reason
from extender.engine.holds.reserve import Reserver
from extender.engine.pods.placement import LonePods
from extender.engine.victim_policy import victim_policy
from extender.engine.world import World
from extender.gangs.gang import Gang
from extender.planning.victim_set import VictimPolicy

_RETURN_SECONDS = 15  # for the pod to come back through the scheduler's backoff


class Harm(IntEnum):
    LONE_PODS = 0
    SPARE_MEMBERS = 1
    RESERVED_ROOM = 2
    HELD_MEMBERS = 3
    BREAKS_A_GANG = 4


class PreemptVerb:
    def __init__(self, world: World, reserver: Reserver, lone: LonePods) -> None:
        self._world, self._reserver, self._lone = world, reserver, lone

    def narrow(self, pod: Pod, candidates: Mapping[str, list[str]]) -> dict[str, list[str]]:
        world = self._world
        rules = victim_policy(world, pod.priority, (), lambda _: False)
        harms = {}
        with world.ledger.lifted(self._lone.own_slots(pod)):
            for node, uids in candidates.items():
                victims = [world.cluster.pods[uid] for uid in uids if uid in world.cluster.pods]
                if uids and node in world.nodes.index and (harm := self._harm(pod, node, victims, rules)):
                    harms[node] = harm
        if not harms:
            return {}
        least = min(harms.values())
        best = [node for node, harm in harms.items() if harm == least]
        if kept := {node: candidates[node] for node in best if not self._holding_gangs(candidates[node])}:
            return kept
        # A held member is no Permit waiter, so the scheduler would really delete it. Letting go frees the same room.
        for gang in self._holding_gangs(candidates[best[0]]):
            self._reserver.release(gang, Reason(Code.DISPLACED, f"{gang} gave its room up to a pod of higher priority"))
        self._lone.hold(pod, best[0], HoldKind.NOMINATED, _RETURN_SECONDS)
        return {}

    def _holding_gangs(self, uids: Sequence[str]) -> list[Gang]:
        gangs = ((uid, self._world.gangs.of(uid)) for uid in uids)
        return list(
            {gang: None for uid, gang in gangs if gang and gang.reservation and uid in gang.reservation.assigned}
        )

    def _harm(self, pod: Pod, node: str, victims: Sequence[Pod], rules: VictimPolicy) -> tuple[bool, Harm, int] | None:
        """Whether a budget breaks, the harm to gangs, and their size. None if the eviction must not happen."""
        world, tier = self._world, lone_rank(pod).tier
        gangs = [gang for victim in victims if (gang := world.gangs.of(victim.uid))]
        holding = self._holding_gangs([victim.uid for victim in victims])
        if any(gang.writing for gang in gangs) or any(gang.rank.tier >= tier for gang in holding):
            return None
        harm = Harm.HELD_MEMBERS if holding else Harm.LONE_PODS
        if any(world.ledger.slots_on(node)):
            if not self._fits(pod, node, victims, of_equals_only=True):
                return None  # our filter would refuse the node afterwards, and the victims would die for nothing
            if not self._fits(pod, node, victims, of_equals_only=False):
                harm = max(harm, Harm.RESERVED_ROOM)
        running = [victim for victim in victims if victim.node and not victim.terminating]
        broken = 0
        for losing, count in Counter(filter(None, map(rules.gang_of, running))).items():
            harm = max(harm, Harm.BREAKS_A_GANG if count > losing.spare else Harm.SPARE_MEMBERS)
            broken += len(losing.members) * (count > losing.spare)
        drawn = Counter(key for victim in running for key in rules.budgets_of(victim))
        return (any(count > rules.allowances[key] for key, count in drawn.items()), harm, broken)

    def _fits(self, pod: Pod, node: str, victims: Sequence[Pod], *, of_equals_only: bool) -> bool:
        """Whether the pod fits beside the holds on the node, once the victims have left."""
        ledger, row = self._world.ledger, self._world.nodes.index[node]
        room = ledger.room(lone_rank(pod).tier if of_equals_only else None)
        freed = total((victim.requests, 1) for victim in victims if ledger.node_of(victim.uid) == node)
        return all(room.free(resource)[row] + freed.get(resource, 0) >= amount for resource, amount in pod.requests)
