"""Lets the scheduler try new pods before anybody is evicted for them. It may have a filter that we do not know."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from extender.engine.env import Part
from extender.gangs.gang import Gang
from extender.gangs.verdict import PlanRequest
from extender.gangs.waiter import Waiter
from extender.objects.pods import Pod
from extender.objects.shapes import Shape


@dataclass(eq=False)
class Hearing(Part):
    patience: float = 2  # seconds. It takes milliseconds, but behind a long queue a minute.

    def __post_init__(self) -> None:
        self._until: WeakKeyDictionary[Waiter, float] = WeakKeyDictionary()
        self._awaited: dict[Waiter, list[set[str]]] = {}  # by shape: a try of any of these pods speaks for all
        self.hooks.pod_changed.append(self._pod_changed)
        self.hooks.reset += (self._until.clear, self._awaited.clear)

    def defers(self, waiter: Waiter, request: PlanRequest) -> bool:
        """If so, the waiter is decided again once the scheduler has spoken. A gated pod is not waited for."""
        pods = self.cluster.pods
        tried = {shape for pod, shape in request.members.items() if pods.get(pod.uid, pod).last_failure is not None}
        untried: dict[Shape, set[str]] = {}
        for pod, shape in request.members.items():
            if shape not in tried and not pod.gates:
                untried.setdefault(shape, set()).add(pod.uid)
        now = self.timers.now()
        if not untried or now >= (until := self._until.setdefault(waiter, now + self.patience)):
            self._until.pop(waiter, None)
            return False
        self._awaited[waiter] = list(untried.values())
        self.timers.at(("hearing", waiter), until, lambda: self._end(waiter), waiter)
        return True

    def _pod_changed(self, old: Pod | None, new: Pod | None, gang: Gang | None) -> None:
        if new and new.last_failure is not None:
            for waiter, shapes in list(self._awaited.items()):
                shapes[:] = (uids for uids in shapes if new.uid not in uids)
                if not shapes:
                    self._end(waiter)

    def _end(self, waiter: Waiter) -> None:
        self.timers.cancel(("hearing", waiter))
        self._awaited.pop(waiter, None)
        self.work.reconcile(waiter)
