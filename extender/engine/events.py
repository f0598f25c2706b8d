"""Tells each part what a change to a pod means for it."""

from extender.cluster import annotations
from extender.cluster.pods import Pod
from extender.cluster.reasons import Code, Reason
from extender.engine.effects import RecordEvent
from extender.engine.parts import Parts
from extender.engine.world import World
from extender.engine.writes.binder import gone
from extender.gangs.gang import Gang


def pod_changed(world: World, parts: Parts, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
    pod = new or old
    assert pod
    gang = world.gangs.of(pod.uid)
    if not (new and new.pending) and (old is None or old.pending or new is None):
        _no_longer_pending(parts, pod, exists=new is not None)
    if not world.active:
        if was_in:
            world.gangs.discard_if_empty(was_in)
        return

    if was_in:
        _keep_slot_true(world, parts, was_in, pod)
        if old and old.node and not old.finished and not world.ledger.node_of(pod.uid) and pod.phase != "Succeeded":
            parts.runs.member_left(was_in, old)
    if new and new.pending:
        _still_pending(world, parts, old, new, gang)
    if (
        gang
        and new
        and new.uid in gang.members.waiting
        and (old is None or gang is not was_in or old.gates != new.gates)
    ):
        gang.last_arrival = world.clock()
    for touched in {was_in: None, gang: None}:
        if touched and gang is was_in and old and new and _same_for_planning(old, new):
            world.publish(touched)
        elif touched:
            world.review(touched)


def take_over(world: World, parts: Parts, pod: Pod) -> None:
    """A pod that was pending before we became active."""
    _still_pending(world, parts, None, pod, world.gangs.of(pod.uid), inherited=True)


def _no_longer_pending(parts: Parts, pod: Pod, *, exists: bool) -> None:
    if exists:
        parts.binder.settle(pod)
    else:
        parts.binder.refuse(pod.uid, gone(pod))
    parts.lone.let_go(pod.uid, filled_on=pod.node if exists else "")
    parts.unschedulable.forget(pod.uid)
    parts.nominator.forget(pod.uid)
    parts.volume_workaround.forget(pod.uid)


def _still_pending(
    world: World, parts: Parts, old: Pod | None, pod: Pod, gang: Gang | None, *, inherited: bool = False
) -> None:
    ours = world.is_ours(pod)
    if not (ours and gang):  # the preempt verb lets the scheduler nominate no member of ours
        parts.lone.follow_nomination(old, pod)
    if not ours:
        return
    if inherited:
        parts.nominator.take_over(pod)
    else:
        parts.nominator.pod_changed(pod)
        if old is None and (complaint := world.policies.complaint(pod)):
            world.emit(RecordEvent(pod.ref, "UnknownStrategy", complaint, warning=True))
    parts.volume_workaround.consider(pod)
    if gang is None:
        parts.nominator.ungate(pod)
        if (
            pod.uid in parts.nominator.refused_at and pod.uid not in parts.unschedulable
        ):  # refused as a member, which it was
            parts.nominator.wake(pod)


def _keep_slot_true(world: World, parts: Parts, gang: Gang, pod: Pod) -> None:
    reservation = gang.reservation
    if reservation is None or (slot := reservation.assigned.get(pod.uid)) is None:
        return
    changed = Reason(Code.QUEUED, f"member {pod.name} of {gang} changed, and is planned again")
    if pod.uid in gang.members.bound:
        reservation.cancel(slot, filled=pod.node == slot.node)
    elif pod.uid not in gang.members.waiting:
        parts.binder.refuse(pod.uid, changed)
        if pod.uid in world.cluster.pods:
            parts.nominator.withdraw(pod)
        reservation.vacate(slot)
    elif (pod.requests, pod.constraints) != (slot.shape.requests, slot.shape.constraints):
        parts.reserver.revoke_slot(gang, slot, changed)


def _same_for_planning(old: Pod, new: Pod) -> bool:
    """Our own wakes and the scheduler's notes of failure come back as events, and must not cause a new plan."""
    return _planning_facts(old) == _planning_facts(new)


def _planning_facts(pod: Pod) -> tuple[object, ...]:
    given = {key: value for key, value in pod.annotations.items() if key not in annotations.WRITTEN}
    state = (pod.node, pod.finished and pod.phase, pod.terminating, pod.gates)
    return (*state, pod.requests, pod.constraints, pod.priority, pod.labels, pod.facts, given)
