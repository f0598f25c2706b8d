"""Evicts lower-priority pods for a whole gang: once, and only for a plan that fits afterwards."""

from dataclasses import dataclass, field
from typing import Any

import orjson

from extender.cluster import annotations
from extender.cluster.holds import HoldKind
from extender.cluster.pods import Pod, format_time
from extender.cluster.reasons import Code, Reason, some_of
from extender.cluster.shapes import follows
from extender.engine.effects import Annotate, Count, Evict, Outcome, RecordEvent, Result
from extender.engine.holds.reserve import PlanRequest, Reserver
from extender.engine.holds.revoke import Revoker
from extender.engine.victim_policy import victim_policy
from extender.engine.world import World
from extender.gangs.gang import Gang
from extender.gangs.phases import Trigger
from extender.gangs.progress import read_record, read_time
from extender.gangs.reservation import Reservation
from extender.planning.victims import Eviction, Protected, choose_victims
from extender.planning.view import View

_AGAIN_SECONDS = 300  # a gang that evicted and did not start chooses no new victims for this long
_RETRY_SECONDS = 5
_STUCK_SECONDS = 60  # a pod still there this long after its grace period is not counted on to leave
_MOST_RECORDED = 2000  # annotations are limited to 256 KiB


@dataclass(slots=True)
class _Round:
    reservation: Reservation
    victims: dict[str, Pod]
    awaited: set[str]
    unsent: dict[str, Pod] = field(default_factory=dict)
    unconfirmed: set[str] = field(default_factory=set)
    retry_at: float = 0
    objection: str = ""


class Preempter:
    def __init__(self, world: World, reserver: Reserver, revoker: Revoker) -> None:
        self._world, self._reserver, self._revoker = world, reserver, revoker
        self._settings = world.config.preemption
        self._rounds: dict[Gang, _Round] = {}

    def choose(self, gang: Gang, request: PlanRequest, view: View) -> Eviction | dict[str, Any]:
        """The eviction to carry out, or evidence of why there is none."""
        world, attempt, now = self._world, gang.attempt, self._world.clock()
        priority = gang.rank.priority
        if self._settings.mode == "off" or not any(other < priority for other in world.ledger.movable):
            return {}
        if objection := self._objection(gang, request, view):
            return {"preemption": objection}
        if now < attempt.victims_weighed_until:
            world.review_by(gang, attempt.victims_weighed_until)
            return attempt.preemption_evidence

        doomed = self._doomed()
        chosen_at, earlier = self._earlier_victims(gang)
        cooling = now < chosen_at + _AGAIN_SECONDS

        def immune(pod: Pod) -> bool:
            theirs = world.gangs.of(pod.uid)
            busy = theirs is gang or (theirs is not None and bool(theirs.writing))
            # A native gang's minimum is not known to us, so no eviction from it is known to be harmless.
            return busy or pod.native_gang or not pod.node or pod.uid in doomed or (cooling and pod.uid not in earlier)

        rules = victim_policy(world, priority, doomed, immune)
        for key in (key for pod in doomed.values() for key in rules.budgets_of(pod)):
            rules.allowances[key] -= 1
        leaving = [pod for pod in world.cluster.leaving.values() if now < (pod.deleted_at or 0) + _STUCK_SECONDS]
        choice = choose_victims(request.demand, view, rules, [*leaving, *doomed.values()], attempt.victims_weighed)
        if isinstance(choice, Eviction) and self._settings.mode == "on":
            return choice

        evidence: dict[str, Any] = {"preemption": "evicting every pod of lower priority would not make room"}
        if isinstance(choice, Eviction):
            evidence = self._report(gang, choice)
        elif isinstance(choice, Protected):
            why = (
                "it has evicted pods once already" if cooling else "disruption budgets or their own gangs protect them"
            )
            evidence = {"preemption": f"pods of lower priority are in the way, but {why}"}
        if choice is not None:
            attempt.victims_weighed += 1
            attempt.victims_weighed_until = now + min(attempt.victims_weighed, _RETRY_SECONDS)
            attempt.preemption_evidence = evidence
            if isinstance(choice, Protected):
                world.review_by(gang, now + _RETRY_SECONDS)
        return evidence

    def begin(self, gang: Gang, request: PlanRequest, eviction: Eviction) -> None:
        ledger = self._world.ledger
        nodes = {node: None for nodes in eviction.plan.nodes.values() for node in nodes}
        # A lower tier would commit into the room that the plan counts on, and more pods would have to go.
        for slot in [slot for node in nodes for slot in ledger.slots_on(node)]:
            if (
                slot.hold.rank.tier < gang.rank.tier
                and slot.hold.owner is not gang
                and not slot.hold.kind.ahead_of_room
            ):
                self._revoker.take(slot, "a higher priority is clearing it")
        seconds = self._settings.victim_wait_seconds
        reservation = self._reserver.book(gang, request, eviction.plan, HoldKind.PREEMPTING, seconds)
        gang.fire(Trigger.VICTIMS_CHOSEN)
        victims, doomed = {pod.uid: pod for pod in eviction.victims}, self._doomed()
        going = (
            uid for node in nodes for uid, pod in ledger.residents(node).items() if pod.terminating or uid in doomed
        )
        self._rounds[gang] = current = _Round(reservation, victims, {*victims, *going}, unconfirmed=set(victims))
        if victims:
            self._record(gang, current)

    def tend(self, gang: Gang) -> None:
        """Send the evictions that are due. When the room is free, the permit clock starts."""
        world, current, now = self._world, self._rounds[gang], self._world.clock()
        hold = current.reservation.hold
        if now >= current.retry_at:
            while current.unsent:
                self._evict(gang, current, current.unsent.popitem()[1])
        elif current.unsent:
            world.review_by(gang, current.retry_at)
        current.awaited = {uid for uid in current.awaited if world.ledger.node_of(uid)}
        if not current.unconfirmed and (not current.awaited or self._room_is_free(current.reservation)):
            assert gang.spec
            del self._rounds[gang]
            world.ledger.regrade(hold, HoldKind.RESERVED, gang.rank)
            current.reservation.restart(now, gang.spec.timeout)
            gang.fire(Trigger.ROOM_BOOKED)
            world.review(gang)
            return
        leaving = [str(world.cluster.pods[uid]) for uid in current.awaited]
        gang.cause = Reason(
            Code.PREEMPTING,
            f"{gang} is waiting for pods to leave the room that is kept for it",
            {"leaving": some_of(leaving, 10), "moreNodesWouldHelp": False}
            | ({"evictionRefused": current.objection} if current.objection else {}),
            "Wait for their grace periods to end.",
        )

    def is_ending(self, gang: Gang) -> bool:
        """Whether all of the gang's bound members are about to be evicted."""
        return bool(self._rounds and gang.members.bound) and gang.members.bound.keys() <= self._doomed().keys()

    def room_opened(self) -> None:
        self._prune()
        for gang in self._rounds:
            self._world.review(gang)

    def _prune(self) -> None:
        self._rounds = {gang: it for gang, it in self._rounds.items() if gang.reservation is it.reservation}

    def _doomed(self) -> dict[str, Pod]:
        """Victims of rounds under way that the watch does not show as terminating yet."""
        self._prune()
        pods = (self._world.cluster.pods.get(uid) for current in self._rounds.values() for uid in current.victims)
        return {pod.uid: pod for pod in pods if pod and not pod.terminating and not pod.finished}

    def _objection(self, gang: Gang, request: PlanRequest, view: View) -> str | None:
        if gang.reservation:
            return "other members are being placed"
        for pod in request.members:
            shape, unmodelled = gang.shape(pod), list(pod.constraints.unmodelled)
            if not pod.may_preempt:
                return f"member {pod.name} has preemptionPolicy Never"
            if self._world.cluster.volumes.needs(pod).provisioning:
                unmodelled.append("a volume that is yet to be provisioned")
            if any(view.room.is_dynamic(resource) for resource, _ in pod.requests):
                unmodelled.append("devices that DRA serves")
            if annotations.GATE not in pod.gates and any(follows(shape, other) for other in request.demand):
                unmodelled.append("affinity to a sibling and no scheduling gate")
            if unmodelled:
                return f"member {pod.name} has {unmodelled[0]}, so evictions might be for nothing"
        return None

    def _earlier_victims(self, gang: Gang) -> tuple[float, set[str]]:
        """When the gang last chose victims without starting since, and whom."""
        if gang.attempt.evicted:
            return gang.attempt.evicted
        status_targets = [gang.group] if gang.group else gang.members.all.values()
        records = (read_record(status_target.annotations.get(annotations.VICTIMS)) for status_target in status_targets)
        record = max(records, key=lambda record: read_time(record.get("at")), default={})
        at, victims = read_time(record.get("at")), record.get("victims")
        # A record from before the waiting members were created is of an earlier run.
        if not isinstance(victims, dict) or all(pod.created > at for pod in gang.members.waiting.values()):
            return float("-inf"), set()
        return at, set(victims)

    def _record(self, gang: Gang, current: _Round) -> None:
        """The victims are written down first, so that a successor finishes this round and starts no other."""
        world, status_target, now = self._world, gang.status_target(), self._world.clock()
        assert status_target
        names = {uid: str(pod) for uid, pod in list(current.victims.items())[:_MOST_RECORDED]}

        def recorded(outcome: Outcome) -> None:
            if gang.reservation is not current.reservation:
                return
            if outcome.result is not Result.DONE:
                gang.attempt.victims_weighed_until = world.clock() + _RETRY_SECONDS
                gang.attempt.preemption_evidence = {"preemption": f"cannot record the victims: {outcome.message}"}
                self._reserver.release(gang, Reason(Code.PREEMPTING, f"{gang} could not record its victims"))
                return
            gang.attempt.evicted = (now, set(current.victims))
            current.unsent = dict(current.victims)
            world.emit(Count("gang_preempted"))
            world.emit(RecordEvent(status_target, "Preempting", f"Evicting {some_of(names.values(), 8)} to make room"))
            world.review(gang)

        record = orjson.dumps({"at": format_time(now), "victims": names}).decode()
        world.write(Annotate(status_target, {annotations.VICTIMS: record}), recorded)

    def _evict(self, gang: Gang, current: _Round, victim: Pod) -> None:
        world = self._world

        def evicted(outcome: Outcome) -> None:
            if outcome.result in (Result.DONE, Result.GONE):
                current.unconfirmed.discard(victim.uid)
                if outcome.result is Result.DONE and world.active:
                    world.emit(RecordEvent(victim.ref, "Preempted", f"Evicted to make room for {gang}"))
            else:
                current.unsent[victim.uid] = victim
                current.retry_at = world.clock() + _RETRY_SECONDS
                current.objection = f"{victim}: {outcome.message}"
            world.review(gang)

        world.write(Evict(victim.ref), evicted)

    def _room_is_free(self, reservation: Reservation) -> bool:
        ledger = self._world.ledger
        return not any(
            ledger.shortages(node, (slot for slot in ledger.slots_on(node) if slot.hold is reservation.hold))
            for node in {slot.node for slot in reservation.hold.slots}
        )

    def _report(self, gang: Gang, eviction: Eviction) -> dict[str, Any]:
        if not eviction.victims:
            return {}
        names = some_of(map(str, eviction.victims), 8)
        evidence = {"preemption": "it is set to report only", "wouldEvict": names}
        if not gang.attempt.preemption_evidence.get("wouldEvict") and (status_target := gang.status_target()):
            self._world.emit(RecordEvent(status_target, "WouldPreempt", f"Evicting {names} would let {gang} start"))
        return evidence
