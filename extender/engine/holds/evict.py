"""Carries an eviction out: books the room, records the victims, evicts them, and waits until they have left."""

from dataclasses import dataclass

import orjson

from extender.cluster import annotations
from extender.cluster.pods import Pod, format_time
from extender.cluster.reasons import Code, Reason, some_of
from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.config import Config
from extender.engine.effects import Annotate, Count, Evict, Outcome, RecordEvent, Result
from extender.engine.holds.request import GangPlanner, PlanRequest
from extender.engine.holds.reserve import Reserver
from extender.engine.holds.revoke import Revoker
from extender.engine.outbox import Outbox
from extender.engine.timers import Timers
from extender.engine.workqueue import WorkQueue
from extender.gangs.gang import Gang
from extender.gangs.phases import Preempting, Reserved
from extender.gangs.reservation import Reservation
from extender.planning.planner import holds
from extender.planning.victims import Eviction
from extender.planning.work import finish_within

_RETRY_SECONDS = 5
_STEPS_OF_A_CHECK = 20_000
_EVICTIONS_PER_STEP = 500
_MOST_RECORDED = 2000  # annotations are limited to 256 KiB


@dataclass(eq=False)
class Evictor:
    config: Config
    cluster: Cluster
    timers: Timers
    outbox: Outbox
    work: WorkQueue
    reserver: Reserver
    revoker: Revoker
    planner: GangPlanner

    def __post_init__(self) -> None:
        self._rounds: dict[Gang, Preempting] = {}

    def begin(self, gang: Gang, request: PlanRequest, eviction: Eviction) -> None:
        ledger = self.cluster.ledger
        nodes = eviction.plan.nodes
        # A lower tier would commit into the room that the plan counts on, and more pods would have to go.
        for slot in [slot for node in nodes for slot in ledger.slots_on(node)]:
            if (
                slot.hold.rank.tier < gang.rank.tier
                and slot.hold.owner is not gang
                and not slot.hold.kind.ahead_of_room
            ):
                self.revoker.take(slot, "a higher priority is clearing it")
        reservation = self.reserver.new_reservation(gang, self.config.preemption.victim_wait_seconds)
        victims, doomed = {pod.uid: pod for pod in eviction.victims}, self.doomed()
        # Besides the victims, the plan counts on pods that were leaving already.
        going = {pod.uid for pod in eviction.leaving} | {
            uid for node in nodes for uid, pod in ledger.residents(node).items() if pod.terminating or uid in doomed
        }
        self._rounds[gang] = current = Preempting(reservation, victims, {*victims, *going}, unconfirmed=set(victims))
        gang.enter(current, gang.cause)
        self.reserver.book(gang, request, eviction.plan)
        ledger.cleared[reservation.hold] = None
        if victims:
            self._record(gang, current)

    def tend(self, gang: Gang, current: Preempting) -> None:
        """Send the evictions that are due. When the room is free, the permit clock starts."""
        now = self.timers.now()
        if now >= current.retry_at:
            for _ in range(min(len(current.unsent), _EVICTIONS_PER_STEP)):  # each outcome brings the gang back here
                self._evict(gang, current, current.unsent.popitem()[1])
        elif current.unsent:
            self.work.reconcile_by(gang, current.retry_at)
        current.awaited = {uid for uid in current.awaited if self.cluster.ledger.node_of(uid)}
        if not current.unconfirmed and (
            not (current.awaited or self._claims_linger(current.reservation))
            or self._is_clear(gang, current.reservation)
        ):
            assert gang.spec
            current.reservation.restart(now, gang.spec.timeout)
            gang.enter(Reserved(current.reservation), gang.cause)
            self.work.reconcile(gang)
            return
        doomed = self.doomed()
        if any(uid not in doomed and not self.cluster.pods[uid].terminating for uid in current.awaited):
            # It was another gang's victim, and that gang has gone.
            self.reserver.release(gang, Reason(Code.QUEUED, f"{gang} counted on a pod that is no longer leaving"))
            return
        leaving = [str(self.cluster.pods[uid]) for uid in current.awaited]
        gang.cause = Reason(
            Code.PREEMPTING,
            f"{gang} is waiting for pods to leave the room that is kept for it",
            {"leaving": some_of(leaving, 10), "moreNodesWouldHelp": False}
            | ({"evictionRefused": current.objection} if current.objection else {}),
            "Wait for their grace periods to end.",
        )

    def is_ending(self, gang: Gang) -> bool:
        """Whether all of the gang's bound members are about to be evicted."""
        return bool(self._rounds and gang.members.bound) and gang.members.bound.keys() <= self.doomed().keys()

    def room_opened(self) -> None:
        self._prune()
        for gang in self._rounds:
            self.work.reconcile(gang)

    def _prune(self) -> None:
        self._rounds = {gang: it for gang, it in self._rounds.items() if gang.phase is it}

    def doomed(self) -> dict[str, Pod]:
        """Victims of rounds under way that the watch does not show as terminating yet."""
        self._prune()
        pods = (self.cluster.pods.get(uid) for current in self._rounds.values() for uid in current.victims)
        return {pod.uid: pod for pod in pods if pod and not pod.terminating and not pod.finished}

    def _record(self, gang: Gang, current: Preempting) -> None:
        """The victims are written down first, so that a successor finishes this round and starts no other."""
        status_target, now = gang.status_target(), self.timers.now()
        assert status_target
        names = {uid: str(pod) for uid, pod in list(current.victims.items())[:_MOST_RECORDED]}

        def recorded(outcome: Outcome) -> None:
            if gang.phase is not current:
                return
            if outcome.result is not Result.DONE:
                gang.attempt.preemption.search_again_at = self.timers.now() + _RETRY_SECONDS
                gang.attempt.preemption.evidence = {"preemption": f"cannot record the victims: {outcome.message}"}
                self.reserver.release(gang, Reason(Code.PREEMPTING, f"{gang} could not record its victims"))
                return
            gang.attempt.preemption.evicted = (now, set(current.victims))
            current.unsent = dict(current.victims)
            self.outbox.emit(Count("gang_preempted"))
            self.outbox.emit(
                RecordEvent(status_target, "Preempting", f"Evicting {some_of(names.values(), 8)} to make room")
            )
            self.work.reconcile(gang)

        record = orjson.dumps({"at": format_time(now), "victims": names}).decode()
        self.outbox.write(Annotate(status_target, {annotations.VICTIMS: record}), recorded)

    def _evict(self, gang: Gang, current: Preempting, victim: Pod) -> None:

        def evicted(outcome: Outcome) -> None:
            if outcome.result in (Result.DONE, Result.GONE):
                current.unconfirmed.discard(victim.uid)
                if outcome.result is Result.DONE and self.work.active:
                    self.outbox.emit(RecordEvent(victim.ref, "Preempted", f"Evicted to make room for {gang}"))
            else:
                current.unsent[victim.uid] = victim
                current.retry_at = self.timers.now() + _RETRY_SECONDS
                current.objection = f"{victim}: {outcome.message}"
            self.work.reconcile(gang)

        self.outbox.write(Evict(victim.ref), evicted)

    def _claims_linger(self, reservation: Reservation) -> bool:
        """A controller frees a resource claim some time after its last pod has gone."""
        ledger = self.cluster.ledger
        nodes = {slot.node for slot in reservation.hold.slots} if ledger.devices.grants else ()
        grants = (grant for node in nodes for grant in ledger.devices.grants_on(node))
        return any(grant.users and not any(map(self.cluster.dra.keys_of, grant.users)) for grant in grants)

    def _is_clear(self, gang: Gang, reservation: Reservation) -> bool:
        """Whether the plan holds already, beside what others hold, although some pods have yet to leave."""
        slots, ledger = list(reservation.hold.slots), self.cluster.ledger
        if any(ledger.shortages(slot.node, [slot]) for slot in slots):
            return False
        view = self.planner.view(gang, Scenario(self.cluster).without(slots).for_tier(gang.rank.tier), ())
        return bool(finish_within(holds([slot.placement for slot in slots], view), _STEPS_OF_A_CHECK))
