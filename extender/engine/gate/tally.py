"""Counts the pods that were told to wait, and so knows which namespaces have pods in a long queue."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from extender.engine.env import Part
from extender.gangs.gang import Gang
from extender.gangs.lone import AlikePods
from extender.gangs.verdict import Wait
from extender.gangs.waiter import Waiter
from extender.objects.pods import Pod

_GATHER_SECONDS = 0.01


@dataclass(eq=False)
class Tally(Part):
    tell: Callable[[Mapping[str, int]], None]  # the waiting pods by namespace; none while the queue is short

    def __post_init__(self) -> None:
        self._counted: dict[Waiter, tuple[str, int]] = {}
        self._pods_in: dict[str, int] = {}
        self._total = 0
        self._changed: dict[Waiter, None] = {}
        self._changed_pods: dict[str, None] = {}

    def waits(self, waiter: Waiter, _: Wait) -> None:
        if self._counted.get(waiter) != _waiting_pods(waiter):
            self.count_soon(waiter)

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        """Pods join and leave a waiter without a new verdict. Features hear of a pod before it does either."""
        if self._counted and (pod := new or old):
            for waiter in (was_in, self.lone.of(pod.uid)):
                if waiter in self._counted:
                    self.count_soon(waiter)
            if new and new.pending:
                self._changed_pods[pod.uid] = None
                self._set_timer()

    def count_soon(self, waiter: Waiter) -> None:
        if waiter in self._counted or isinstance(waiter.attempt.verdict, Wait):
            self._changed[waiter] = None
            self._set_timer()

    def reset(self) -> None:
        for table in (self._counted, self._pods_in, self._changed, self._changed_pods):
            table.clear()
        self._total = 0

    @property
    def _is_long(self) -> bool:
        return self._total >= self.config.gate.min_waiting_pods

    def _set_timer(self) -> None:
        self.timers.by("gate tally", self.timers.now() + _GATHER_SECONDS, self._count_changed)

    def _count_changed(self) -> None:
        joined = (waiter for uid in self._changed_pods for waiter in (self.gangs.of(uid), self.lone.of(uid)))
        waiters = self._changed | {waiter: None for waiter in joined if waiter in self._counted}
        self._changed, self._changed_pods = {}, {}
        was_long, other_namespaces = self._is_long, False
        for waiter in waiters:
            other_namespaces |= self._count(waiter)
        if self._is_long != was_long or (was_long and other_namespaces):
            self.tell(self._pods_in if self._is_long else {})

    def _count(self, waiter: Waiter) -> bool:
        """True if a namespace got its first waiting pod, or lost its last."""
        before, now = self._counted.pop(waiter, None), _waiting_pods(waiter)
        if (either := now or before) is None:
            return False
        if now:
            self._counted[waiter] = now
        namespace, more = either[0], (now[1] if now else 0) - (before[1] if before else 0)
        had = self._pods_in.pop(namespace, 0)
        if had + more:
            self._pods_in[namespace] = had + more
        self._total += more
        return not (had and had + more)


def _waiting_pods(waiter: Waiter) -> tuple[str, int] | None:
    """Their namespace and number. A gang's further members wait as lone pods."""
    if not isinstance(waiter.attempt.verdict, Wait):
        return None
    if isinstance(waiter, Gang):
        namespace, pods = waiter.key.namespace, len(waiter.members.waiting) - len(waiter.further)
    else:
        assert isinstance(waiter, AlikePods)
        namespace, pods = waiter.head.namespace, len(waiter)
    return (namespace, pods) if pods > 0 else None
