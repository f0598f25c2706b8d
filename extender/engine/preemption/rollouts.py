"""Keeps the room that a replica frees for the replica that follows it.

Otherwise a gang of lower priority would start in each gap of a rolling update, only to be preempted by the next pod.
The room is kept only from lower priorities, so it gives a workload no right that preemption does not give it.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from extender.engine.env import Part
from extender.gangs.gang import Gang
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Hold, HoldKind, Rank, Slot, Standing, Tier
from extender.objects.pods import Pod
from extender.objects.shapes import Placement, shape_of

_KEPT_SECONDS = 5  # a controller makes the next pod at once, and the scheduler needs a moment to bring it
_SUCCESSOR_SECONDS = 30  # a Job waits before it replaces a pod that was evicted


@dataclass(eq=False)
class Rollouts(Part):
    def __post_init__(self) -> None:
        self._holds: dict[str, dict[Hold, None]] = {}  # by workload
        self._moves: set[Hold] = set()  # those of them that are for a pod that consolidation moves
        self._lowest_gang_priority: float = math.inf

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        if self._moves and new and new.node and not (old and old.node):
            self._successor_bound(new)
        if new and self.gangs.of(new.uid):
            self._lowest_gang_priority = min(self._lowest_gang_priority, new.priority)
        elif old and old.node and not was_in and old.priority > self._lowest_gang_priority:
            left = not old.finished and not self.cluster.ledger.node_of(old.uid)
            if left and self.work.active and old.may_preempt and self.gangs.is_ours(old):
                self._keep_room_of(old)

    def holds_for(self, pod: Pod, waiter: Waiter | None) -> Iterable[Hold]:
        return self._holds.get(workload_of(pod), ()) if self._holds and not isinstance(waiter, Gang) else ()

    def reset(self) -> None:
        for hold in (hold for holds in self._holds.values() for hold in holds):
            if hold in self.cluster.ledger.holds:
                self.cluster.ledger.drop(hold)
        self._holds.clear()
        self._moves.clear()

    def keep_for_successor(
        self, pod: Pod, node: str, rank: Rank, seconds: float, is_wanted: Callable[[], bool]
    ) -> None:
        """For a pod that is evicted to move to this node. Some controllers make the next only when it has gone."""
        workload, now = workload_of(pod), self.timers.now()
        hold = Hold(workload, HoldKind.EXPECTED, rank, now + seconds)

        def check() -> None:
            current = self.cluster.pods.get(pod.uid)
            if current is None or current.finished:
                hold.deadline = min(hold.deadline, self.timers.now() + _SUCCESSOR_SECONDS)
            if self.timers.now() >= hold.deadline or (current and not current.terminating and not is_wanted()):
                self._drop(workload, hold)
            else:
                self.timers.at(("rollout", hold), self.timers.now() + _KEPT_SECONDS, check)

        self._holds.setdefault(workload, {})[hold] = None
        self._moves.add(hold)
        self.cluster.ledger.book(Slot(hold, Placement(shape_of(pod), node)))
        self.timers.at(("rollout", hold), now + _KEPT_SECONDS, check)

    def _successor_bound(self, pod: Pod) -> None:
        holds = [hold for hold in self._holds.get(workload_of(pod), ()) if hold in self._moves]
        if holds:
            self._drop(workload_of(pod), max(holds, key=lambda hold: any(slot.node == pod.node for slot in hold.slots)))

    def _keep_room_of(self, pod: Pod) -> None:
        # No priority gives a right to a node that is reserved for others.
        if not (workload := rolling_workload(pod)) or self.cluster.reserved_for_others(pod.node, pod.namespace):
            return
        just_below = Rank(Tier(False, Standing.ORDINARY, pod.priority - 1, below_minimum=True))
        hold = Hold(workload, HoldKind.EXPECTED, just_below, self.timers.now() + _KEPT_SECONDS)
        self._holds.setdefault(workload, {})[hold] = None
        self.cluster.ledger.book(Slot(hold, Placement(shape_of(pod), pod.node)))
        self.cluster.ledger.disturb(pod.node)
        self.timers.at(("rollout", hold), hold.deadline, lambda: self._drop(workload, hold))

    def _drop(self, workload: str, hold: Hold) -> None:
        self.timers.cancel(("rollout", hold))
        self._moves.discard(hold)
        self.cluster.ledger.drop(hold)
        del self._holds[workload][hold]
        if not self._holds[workload]:
            del self._holds[workload]


def workload_of(pod: Pod) -> str:
    return rolling_workload(pod) or (f"{pod.owner.kind} {pod.namespace}/{pod.owner.name}" if pod.owner else "")


def rolling_workload(pod: Pod) -> str:
    """What the old and the new pods of a rolling update have in common. Empty for a pod that has no such updates."""
    owner, suffix = pod.owner, f"-{pod.labels.get('pod-template-hash')}"
    if owner and owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
        return f"Deployment {pod.namespace}/{owner.name.removesuffix(suffix)}"
    return f"StatefulSet {pod.namespace}/{owner.name}" if owner and owner.kind == "StatefulSet" else ""
