"""Carries a gang's preemption out: books the room, has the victims evicted, and waits until they have left."""

from collections.abc import Callable
from dataclasses import dataclass

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.config import Config
from extender.engine.holds.booker import Booker
from extender.engine.holds.request import GangPlanner, PlanRequest
from extender.engine.holds.revoke import Revoker
from extender.engine.preemption.evictions import Evictions
from extender.engine.preemption.rollouts import Rollouts
from extender.engine.preemption.victims import Victims
from extender.engine.timers import Timers
from extender.engine.workqueue import WorkQueue
from extender.gangs.booking import Booking
from extender.gangs.gang import Gang
from extender.gangs.phases import Preempting, Reserved
from extender.gangs.round import Round
from extender.ledger.holds import Rank
from extender.objects.kinds import Ref
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason, some_of
from extender.planning.planner import still_fits
from extender.planning.victim_rights import RECLAIM, RECLAIMING
from extender.planning.victims import Eviction
from extender.planning.view import Plan
from extender.planning.work import finish_within
from extender.quotas.reasons import who_borrows

_RETRY_SECONDS = 5
_STEPS_OF_A_CHECK = 20_000


@dataclass(eq=False)
class Evictor:
    config: Config
    cluster: Cluster
    timers: Timers
    work: WorkQueue
    booker: Booker
    revoker: Revoker
    planner: GangPlanner
    victims: Victims
    evictions: Evictions
    rollouts: Rollouts

    def __post_init__(self) -> None:
        self._preempting: dict[Gang, Preempting] = {}

    def begin(self, gang: Gang, request: PlanRequest, eviction: Eviction) -> None:
        self.make_way(eviction.plan, gang, gang.rank)
        booking = self.booker.new_booking(gang, self.config.preemption.victim_wait_seconds)
        victims = {pod.uid: pod for pod in eviction.victims}
        current: Round = Round(
            gang,
            victims,
            f"to make room for {gang}",
            lambda: gang.phase is phase,
            lambda: self.work.reconcile(gang),
            grounds=eviction.grounds,
        )
        if current.reclaims:
            gang.rank = gang.rank.reclaiming
            gang.standing = gang.rank.tier.standing
        self._preempting[gang] = phase = Preempting(booking, current, self.awaited_for(eviction))
        gang.enter(phase, gang.cause)
        self.booker.book(gang, request, eviction.plan)
        self.cluster.ledger.cleared[booking.hold] = None
        if victims:
            target, member, now = gang.status_target(), next(iter(request.members)), self.timers.now()
            assert target
            self.evict(
                eviction, current, target, member, gang.rank, lambda why: self._recorded(gang, current, now, why)
            )

    def evict(
        self, eviction: Eviction, current: Round, target: Ref, preemptor: Pod, rank: Rank, then: Callable[[str], object]
    ) -> None:
        """Pods that only move may be of the preemptor's own priority, and have room kept for their successors."""
        for pod, node in eviction.moves.items():
            seconds = self.config.preemption.victim_wait_seconds
            self.rollouts.keep_for_successor(pod, node, rank.of_a_drain, seconds, current.is_wanted)
        if eviction.moves:
            current.reason, current.purpose = "Moved", f"{current.purpose}, with room kept on another node"
        self.evictions.preempt(current, target, preemptor, rank.tier.priority + bool(eviction.moves), then)

    def make_way(self, found: Plan, owner: object, rank: Rank) -> None:
        """A lower tier would commit into the room that the plan counts on, and more pods would have to go."""
        for slot in [slot for node in found.nodes for slot in self.cluster.ledger.slots_on(node)]:
            hold = slot.hold
            if hold.rank.tier < rank.tier and hold.owner is not owner and not hold.kind.ahead_of_room:
                self.revoker.take(slot, "a higher priority is clearing it")

    def awaited_for(self, eviction: Eviction) -> set[str]:
        """Besides the victims, the plan counts on pods that were leaving already."""
        doomed = self.victims.doomed()
        residents = (pod for node in eviction.plan.nodes for pod in self.cluster.ledger.residents(node).values())
        going = (pod for pod in residents if pod.terminating or pod.uid in doomed)
        return {pod.uid for pod in (*eviction.victims, *eviction.leaving, *going)}

    def are_leaving(self, uids: set[str]) -> bool:
        """Not so if one was the victim of someone else, who has gone."""
        doomed = self.victims.doomed()
        return all(uid in doomed or self.cluster.pods[uid].terminating for uid in uids)

    def tend(self, gang: Gang, current: Preempting) -> None:
        """When the room is free, the permit clock starts."""
        current.awaited = {uid for uid in current.awaited if self.cluster.ledger.node_of(uid)}
        if not current.round.unconfirmed and (
            not (current.awaited or self._claims_linger(current.booking)) or self._is_clear(gang, current.booking)
        ):
            assert gang.spec
            current.booking.restart(self.timers.now(), gang.spec.timeout)
            gang.enter(Reserved(current.booking), gang.cause)
            self.work.reconcile(gang)
            return
        if not self.are_leaving(current.awaited):
            self.booker.release(gang, Reason(Code.QUEUED, f"{gang} counted on a pod that is no longer leaving"))
            return
        leaving = [str(self.cluster.pods[uid]) for uid in current.awaited]
        gang.cause = Reason(
            Code.PREEMPTING,
            f"{gang} is waiting for pods to leave the room that is kept for it",
            {"leaving": some_of(leaving, 10), "moreNodesWouldHelp": False}
            | ({"evictionRefused": current.round.objection} if current.round.objection else {})
            | self._reclaim_evidence(current.round),
            "Wait for their grace periods to end.",
        )

    def is_ending(self, gang: Gang) -> bool:
        return self.victims.is_ending(gang)

    def room_opened(self) -> None:
        self._preempting = {gang: phase for gang, phase in self._preempting.items() if gang.phase is phase}
        for gang in self._preempting:
            self.work.reconcile(gang)

    def _recorded(self, gang: Gang, current: Round, at: float, objection: str) -> None:
        memory = gang.attempt.preemption
        if objection:
            for searches in (memory.by_priority, memory.to_reclaim):
                searches.again_at, searches.evidence = self.timers.now() + _RETRY_SECONDS, {"preemption": objection}
            self.booker.release(gang, Reason(Code.QUEUED, f"{gang} has evicted nobody yet, and will try again"))
        else:
            memory.evicted = (at, set(current.victims))

    def _reclaim_evidence(self, current: Round) -> dict[str, str]:
        if not (current.reclaims and current.grounds):
            return {}
        borrowers = who_borrows(self.cluster.quotas, current.grounds.contested)
        return {"quota": current.grounds.quota, **borrowers, RECLAIM.key: RECLAIMING}

    def _claims_linger(self, booking: Booking) -> bool:
        """A controller frees a resource claim some time after its last pod has gone."""
        ledger = self.cluster.ledger
        nodes = {slot.node for slot in booking.hold.slots} if ledger.devices.grants else ()
        grants = (grant for node in nodes for grant in ledger.devices.grants_on(node))
        return any(grant.users and not any(map(self.cluster.dra.keys_of, grant.users)) for grant in grants)

    def _is_clear(self, gang: Gang, booking: Booking) -> bool:
        """Whether the plan holds already, beside what others hold, although some pods have yet to leave."""
        slots, ledger = list(booking.hold.slots), self.cluster.ledger
        if any(ledger.shortages(slot.node, [slot]) for slot in slots):
            return False
        view = self.planner.view(gang, Scenario(self.cluster).without(slots).for_tier(gang.rank.tier), ())
        return bool(finish_within(still_fits([slot.placement for slot in slots], view), _STEPS_OF_A_CHECK))
