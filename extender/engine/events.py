"""Tells each part what a change to a pod means for it."""

from collections import Counter
from dataclasses import dataclass, replace

from extender.cluster.state import Cluster
from extender.engine.admit.lone import LoneWaiters
from extender.engine.effects import RecordEvent
from extender.engine.env import Part
from extender.engine.holds.booker import Booker
from extender.engine.pods.nominations import Nominations
from extender.engine.pods.placement import Placer
from extender.engine.pods.stranded_claims import StrandedClaims
from extender.engine.pods.volume_workaround import VolumeWorkaround
from extender.engine.reconcile.run import RunTracker
from extender.engine.writes.binder import Binder, gone
from extender.engine.writes.nominator import Nominator
from extender.gangs.attempt import backoff
from extender.gangs.gang import Gang
from extender.gangs.layout_reader import idle_marks
from extender.ledger.holds import Slot
from extender.objects import annotations
from extender.objects.annotations import unknown_keys
from extender.objects.lifetimes import unreadable_marks
from extender.objects.pods import Pod
from extender.objects.quantity import without_claims
from extender.objects.reasons import Code, Reason
from extender.objects.shapes import Shape, shape_of

_LONGEST_REST_SECONDS = 300
_NOT_FACTS = annotations.MARKS | {annotations.CONSUMES_REQUEST, annotations.LAST_CHECKPOINT}


@dataclass(eq=False)
class PodEvents(Part):
    binder: Binder
    nominator: Nominator
    nominations: Nominations
    placer: Placer
    volume_workaround: VolumeWorkaround
    stranded_claims: StrandedClaims
    booker: Booker
    runs: RunTracker
    waiters: LoneWaiters

    def __post_init__(self) -> None:
        self._moves: Counter[str] = Counter()
        self.hooks.pod_changed.append(self.pod_changed)

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        pod = new or old
        assert pod
        gang = self.gangs.of(pod.uid)
        same = bool(old and new and _same_for_planning(old, new))
        if not same:
            self.containment.forget(pod.uid)
        if not (new and new.pending) and (old is None or old.pending or new is None):
            self._no_longer_pending(pod, exists=new is not None)
        if not self.work.active:
            if was_in:
                self.gangs.discard_if_empty(was_in)
            return

        if new is None:
            self.stranded_claims.pod_deleted(pod)
        elif not same and (slot := self.placer.slot_of(pod.uid)) and _was_granted(slot, shape_of(pod), self.cluster):
            self.cluster.ledger.reshape(slot, shape_of(pod))
        if was_in and gang and gang is not was_in and pod.uid in was_in.assigned:
            # Otherwise, moving a pod to and fro would get room for each gang in turn, for good.
            gang.attempt.backoff.resting_until = self.timers.now() + backoff(
                self._moves[pod.uid], 1, _LONGEST_REST_SECONDS
            )
            self._moves[pod.uid] += 1
        if was_in:
            for listener in self.hooks.waiter_left if old and old.pending and not was_in.members.waiting else ():
                listener(was_in)
            self._keep_slot_true(was_in, pod)
            if (
                old
                and old.node
                and not old.finished
                and not self.cluster.ledger.node_of(pod.uid)
                and pod.phase != "Succeeded"
            ):
                self.runs.member_left(was_in, old)
        if new and new.pending:
            self._still_pending(old, new, gang, changed=not same or gang is not was_in)
        if gang and new and new.uid in gang.members.waiting and (old is None or old.gates != new.gates):
            gang.last_arrival = self.timers.now()
        for touched in {was_in: None, gang: None}:
            if touched and gang is was_in and same:
                self.work.publish(touched)
            elif touched:
                touched.revision += not (old and new and _only_ungated_by_us(old, new))
                self.work.reconcile(touched)

    def take_over(self, pod: Pod) -> None:
        """A pod that was pending before we became active."""
        self._still_pending(None, pod, self.gangs.of(pod.uid), inherited=True)

    def _no_longer_pending(self, pod: Pod, *, exists: bool) -> None:
        if exists:
            self.binder.settle(pod)
        else:
            self.binder.refuse(pod.uid, gone(pod))
        self.waiters.forget(pod.uid)
        self.placer.let_go(pod.uid, filled_on=pod.node if exists else "")
        self.placer.denied.pop(pod.uid, None)
        self.nominator.forget(pod.uid)
        self.nominations.forget(pod.uid)
        self.volume_workaround.forget(pod.uid)
        self._moves.pop(pod.uid, None)

    def _still_pending(
        self, old: Pod | None, pod: Pod, gang: Gang | None, *, inherited: bool = False, changed: bool = False
    ) -> None:
        ours = self.gangs.is_ours(pod)
        self.nominations.follow(old, pod, gang, inherited=inherited)
        if not ours:
            return
        if inherited:
            self.nominator.take_over(pod)
        else:
            self.nominator.pod_changed(pod)
            for warning in self._ignored_marks(pod, gang) if old is None else ():
                self.outbox.emit(RecordEvent(pod.ref, warning.code, f"{warning.text}. {warning.remedy}", warning=True))
            if old is None and (complaint := self.policies.complaint(pod)):
                self.outbox.emit(RecordEvent(pod.ref, "UnknownStrategy", complaint, warning=True))
        self.volume_workaround.consider(pod)
        # It was refused as a member, which it no longer is.
        if changed and gang is None and pod.uid in self.nominator.refused_at and not self.lone.of(pod.uid):
            self.nominator.wake(pod)
        if pod.gates or pod.last_failure is not None or self.lone.of(pod.uid):
            self.waiters.consider(pod)
        elif old is None and gang is None:
            self.waiters.note_new(pod)

    def _keep_slot_true(self, gang: Gang, pod: Pod) -> None:
        booking = gang.booking
        if booking is None or (slot := booking.assigned.get(pod.uid)) is None:
            return
        changed = Reason(Code.QUEUED, f"member {pod.name} of {gang} changed, and is planned again")
        if pod.uid in gang.members.bound:
            booking.cancel(slot, filled=pod.node == slot.node)
        elif pod.uid not in gang.members.waiting:
            self.binder.refuse(pod.uid, changed)
            if pod.uid in self.cluster.pods:
                self.nominator.withdraw(pod)
            booking.vacate(slot)
        elif gang.seat(pod).topology != slot.shape.topology:
            self.booker.revoke_slot(gang, slot, changed)
        elif (pod.requests, pod.constraints, pod.device_costs) != (
            slot.shape.requests,
            slot.shape.constraints,
            slot.shape.device_costs,
        ):
            shape = gang.shape(pod) if pod.own_requests else None
            if shape and _was_granted(slot, shape, self.cluster):
                self.cluster.ledger.reshape(slot, shape)
            else:
                self.booker.revoke_slot(gang, slot, changed)

    def _ignored_marks(self, pod: Pod, gang: Gang | None) -> list[Reason]:
        unknown = unknown_keys(pod.annotations) + unknown_keys(pod.labels, as_labels=True)
        return unknown + unreadable_marks(pod.annotations) + ([] if gang else idle_marks(pod, self.cluster))


def _was_granted(slot: Slot, shape: Shape, cluster: Cluster) -> bool:
    """Whether the slot's pod differs at most in that claims of its own have been allocated on the slot's node."""
    needs, before, node = shape.constraints.devices, dict(slot.shape.requests), cluster.nodes.get(slot.node)
    # Like claims are counted together, so once one has its devices the rest go by another name.
    asked = without_claims(shape.requests) if needs.reach != slot.shape.constraints.devices.reach else shape.requests
    return (
        bool(shape.pod.own_requests)
        and not needs.problem
        and shape.constraints == slot.shape.constraints._replace(devices=needs)
        and all(amount <= before.get(name, 0) for name, amount in asked)
        and node is not None
        and all(node.matches_any(reach) for reach in needs.reach)
    )


def _same_for_planning(old: Pod, new: Pod) -> bool:
    """Our own wakes and the scheduler's notes of failure come back as events, and must not cause a new plan."""
    return old.node == new.node and _planning_facts(old) == _planning_facts(new)


def _only_ungated_by_us(old: Pod, new: Pod) -> bool:
    gates = tuple(gate for gate in old.gates if gate != annotations.GATE)
    return gates != old.gates and _same_for_planning(replace(old, gates=gates), new)


def _planning_facts(pod: Pod) -> tuple[object, ...]:
    given = {key: value for key, value in pod.annotations.items() if key not in _NOT_FACTS}
    state = (pod.node, pod.finished and pod.phase, pod.terminating, pod.gates, pod.unknown_cause)
    return (*state, pod.requests, pod.device_costs, pod.constraints, pod.priority, pod.labels, pod.facts, given)
