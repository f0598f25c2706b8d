"""Holds a pod that is being deleted to its deadline. Its kubelet would wait out any grace period that it is given."""

import math
from dataclasses import dataclass
from functools import partial

from extender.engine.calendar.ends import LATE_SECONDS
from extender.engine.effects import Evict
from extender.engine.env import Part
from extender.gangs.gang import Gang
from extender.objects.pods import Pod


@dataclass(eq=False)
class Overstays(Part):
    def take_over(self) -> None:
        for pod in self.cluster.leaving.values():
            self.pod_changed(None, pod, None)

    def pod_changed(self, old: Pod | None, new: Pod | None, _: Gang | None) -> None:
        if new and new.deleted_at and (end := self._end_of(new)) + new.lifetime.grace + LATE_SECONDS < new.deleted_at:
            self.timers.by(("overstay", new.uid), end, partial(self._cut_short, new.uid), new.uid)
        elif old and old.deleted_at:
            self.timers.cancel(("overstay", old.uid))

    def _end_of(self, pod: Pod) -> float:
        may_evict = self.work.active and self.config.preemption.mode == "on" and self.gangs.is_ours(pod)
        return pod.started + pod.lifetime.deadline if may_evict and pod.started and pod.lifetime.deadline else math.inf

    def _cut_short(self, uid: str) -> None:
        if (pod := self.cluster.leaving.get(uid)) and (
            pod.deleted_at or 0
        ) > self.timers.now() + pod.lifetime.grace + 1:
            self.outbox.emit(Evict(pod.ref, grace=max(1, math.ceil(pod.lifetime.grace))))
