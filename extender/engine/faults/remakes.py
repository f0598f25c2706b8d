"""Keeps a gang's room after a failure, while its controller makes its pods again."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field

from extender.engine.env import Part
from extender.engine.faults.retries import has_just_failed
from extender.engine.holds.speculation import Speculation
from extender.engine.preemption.evicted_gangs import EvictedGangs
from extender.gangs.degraded import REMADE_SECONDS, is_dead
from extender.gangs.gang import Gang
from extender.gangs.quota_needs import rank_of_kept_room
from extender.gangs.verdict import Wait
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Hold, HoldKind, Slot
from extender.objects import annotations, kinds
from extender.objects.pods import Pod
from extender.objects.quantity import total
from extender.objects.shapes import Placement, shape_of
from extender.objects.workloads import Source


@dataclass(slots=True, eq=False)
class _Remake:
    hold: Hold  # its owner is the gang that has the new pods
    failed: Gang
    members: int
    had: dict[str, float]
    ran_from: float
    last_event: float
    controller: Source | None  # if it is of a kind that says when it has given up
    has_kept: bool = field(default=False, init=False)
    most_live: int = field(default=0, init=False)  # of the heir's members, since one of the old ones last left


@dataclass(eq=False)
class Remakes(Part):
    """A JobSet's next attempt is another gang, so these go by what the attempts have in common."""

    speculation: Speculation
    evicted_gangs: EvictedGangs

    def __post_init__(self) -> None:
        self._under_way: dict[Hashable, _Remake] = {}

    def __contains__(self, gang: Gang) -> bool:
        return gang.lineage in self._under_way

    def reset(self) -> None:
        for remake in list(self._under_way.values()):
            self._end(remake)

    def pod_changed(self, old: Pod | None, new: Pod | None, gang: Gang | None) -> None:
        if not (gang and gang.started and old and old.node and old.owner and self.work.active):
            return
        leaves = not (old.finished or old.terminating) and (new is None or new.terminating or new.phase == "Failed")
        is_lost = leaves and ((new or old).disrupted or is_dead(self.cluster.nodes, old.node))
        has_failed = (
            new and has_just_failed(old, new) and not (new.trouble and new.trouble.reason == "DeadlineExceeded")
        )
        if (is_lost or has_failed) and self.config.faults.restart_seconds:
            self._begin(gang, old)

    def controllers_changed(self) -> None:
        for remake in [each for each in self._under_way.values() if self._has_given_up(each)]:
            self._end(remake)

    def keep_room_of(self, gang: Gang, member: Pod) -> bool:
        """Of a member that has left. False if the gang has had no failure."""
        if (remake := self._under_way.get(gang.lineage)) is None:
            return False
        if self._was_stopped(remake) or self._has_to_make_way(member, gang):
            self._end(remake)
            return False
        hold, heir = remake.hold, _heir(remake)
        is_short = not gang.members.bound or gang.quorum.missing() > 0
        is_wanted = len(hold.slots) + len(heir.members.bound) + len(heir.assigned) < remake.members
        is_usable = self._may_return(member, member.node) and self.speculation.allows(gang, len(hold.slots) + 1)
        if is_short and is_wanted and is_usable:
            self.cluster.ledger.book(Slot(hold, Placement(shape_of(member), member.node)))
            self.cluster.ledger.disturb(member.node)
            remake.has_kept = True
            self.work.reconcile(heir)
        remake.last_event, remake.most_live = self.timers.now(), 0
        self._set_deadline(remake)
        return True

    def note_wait(self, waiter: Waiter, verdict: Wait) -> None:
        """Room is not kept for new pods that may not have it."""
        remake = self._under_way.get(waiter.lineage) if self._under_way and isinstance(waiter, Gang) else None
        if remake is None or waiter is not remake.hold.owner or not (pod := waiter.example):
            return
        if (objection := verdict.objection) and objection.until == math.inf and not objection.evictions_lift:
            self._end(remake)
        elif self.cluster.ledger.booked:
            for slot in [slot for slot in remake.hold.slots if not self._may_return(pod, slot.node)]:
                self.cluster.ledger.cancel(slot)

    def set_aside(self, gang: Gang) -> None:
        """While its run is looked at, since a gang whose run has ended gives up all that it holds."""
        if gang.kept_after_failure:
            gang.expected = gang.kept_after_failure = None

    def follow(self, gang: Gang) -> None:
        if not self._under_way or (remake := self._under_way.get(gang.lineage)) is None:
            return
        hold, members = remake.hold, gang.members
        if members.waiting and (gang is remake.hold.owner or gang is not remake.failed):
            hold.owner = gang
        is_whole_again = gang is hold.owner and remake.has_kept and gang.started and gang.quorum.missing() <= 0
        if is_whole_again or (not gang.started and not gang.booking and _has_grown(gang, remake)):
            self._end(remake)
        else:
            self._set_deadline(remake)
            if gang is hold.owner and members.waiting and hold.slots and gang.expected is None:
                gang.expected = gang.kept_after_failure = hold

    def _begin(self, gang: Gang, member: Pod) -> None:
        now, remake = self.timers.now(), self._under_way.get(gang.lineage)
        if remake and (remake.has_kept or now < remake.hold.since + 1):
            return
        pods = list((gang.members.bound | {member.uid: member}).values())
        hold = Hold(gang, HoldKind.EXPECTED, rank_of_kept_room(pods, self.cluster.quotas, gang.members.all), now, now)
        ran_from = gang.progress.started_at if gang.progress else 0
        had = total([(pod.bill(), 1) for pod in pods])
        remake = _Remake(hold, gang, len(pods), had, ran_from, now, self._controller_of(member))
        if not (self._was_stopped(remake) or self._has_given_up(remake)):
            self._under_way[gang.lineage] = remake
            self._set_deadline(remake)

    def _may_return(self, pod: Pod, node: str) -> bool:
        ledger = self.cluster.ledger
        reserved = {slot.hold for slot in ledger.slots_on(node) if slot.hold in ledger.booked}
        is_closed = reserved and reserved.difference(self.hooks.open_to(pod, None))
        return not (is_closed or is_dead(self.cluster.nodes, node))

    def _controller_of(self, member: Pod) -> Source | None:
        assert member.owner
        if name := member.labels.get(f"{annotations.JOB_SET}jobset-name"):
            found = Source(kinds.JOB_SETS, member.namespace, name)
        elif member.owner.kind == kinds.JOBS.name:
            found = Source(kinds.JOBS, member.namespace, member.owner.name)
        else:
            return None
        return None if found.kind in self.cluster.unread else found

    def _has_given_up(self, remake: _Remake) -> bool:
        if remake.controller is None:
            return False
        workload = self.cluster.workload(*remake.controller, "")
        return workload is None or workload.is_over

    def _was_stopped(self, remake: _Remake) -> bool:
        """Then its room is somebody else's, or has been planned anew."""
        evicted = self.evicted_gangs.of(remake.failed)
        return evicted is not None and evicted.at >= remake.ran_from

    def _has_to_make_way(self, member: Pod, gang: Gang) -> bool:
        """New pods get a new time limit and a new assured run. Failing must not put off an end that others wait for."""
        holds = (slot.hold for slot in self.cluster.ledger.slots_on(member.node))
        is_awaited = any(hold.kind in (HoldKind.DRAIN, HoldKind.SPARE) and hold.owner is not gang for hold in holds)
        return is_awaited and bool(member.lifetime.deadline or member.consent)

    def _set_deadline(self, remake: _Remake) -> None:
        hold, heir, old = remake.hold, _heir(remake), remake.failed.members
        if (live := heir.members.live) > remake.most_live:
            remake.most_live, remake.last_event = live, self.timers.now()
        is_queued = len(heir.members.waiting) >= heir.quorum.missing() > 0
        is_leaving = len(old.all) > old.live + len(old.succeeded) + len(old.failed)
        deadline = hold.since + max(REMADE_SECONDS, seconds := self.config.faults.restart_seconds)
        if not (is_leaving or is_queued):
            deadline = min(deadline, remake.last_event + seconds)
        if deadline != hold.deadline:
            hold.deadline = deadline
            self.timers.at(("remake", remake.failed.lineage), deadline, lambda: self._end(remake))

    def _end(self, remake: _Remake) -> None:
        hold, heir = remake.hold, _heir(remake)
        del self._under_way[heir.lineage]
        self.timers.cancel(("remake", heir.lineage))
        if hold in self.cluster.ledger.holds:
            self.speculation.charge(heir, hold.slots, hold.since)
            self.cluster.ledger.drop(hold)
        for gang in (remake.failed, heir):
            self.set_aside(gang)
            self.work.reconcile(gang)


def _heir(remake: _Remake) -> Gang:
    assert isinstance(remake.hold.owner, Gang)
    return remake.hold.owner


def _has_grown(gang: Gang, remake: _Remake) -> bool:
    """A small gang's failure must not put a large one at the head of the queue."""
    first = gang.quorum.first(list(gang.members.waiting.values()), gang.quorum.minimum) if gang.members.waiting else ()
    return any(amount > remake.had.get(name, 0) for name, amount in total([(it.bill(), 1) for it in first]).items())
