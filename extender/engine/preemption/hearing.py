"""Lets the scheduler try new pods before anybody is evicted for them. It may have a filter that we do not know."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from extender.engine.env import Part
from extender.gangs.gang import Gang
from extender.gangs.verdict import PlanRequest
from extender.gangs.waiter import Waiter
from extender.objects.pods import Pod
from extender.objects.shapes import Shape


class _Wait(NamedTuple):
    untried: dict[Shape, set[str]]  # a try of any of these pods speaks for its shape
    then: Callable[[], None]


@dataclass(eq=False)
class Hearing(Part):
    patience: float = 2  # seconds. It takes milliseconds, but behind a long queue a minute.

    def __post_init__(self) -> None:
        self._waits: dict[Waiter, _Wait] = {}
        self.hooks.pod_changed.append(self._pod_changed)
        self.hooks.reset.append(self._waits.clear)

    def await_word(self, waiter: Waiter, request: PlanRequest, then: Callable[[], None]) -> None:
        """A gated pod will not be tried, so it is not waited for."""
        tried = {shape for pod, shape in request.members.items() if self._was_tried(pod.uid)}
        self._waits[waiter] = wait = _Wait({}, then)
        for pod, shape in request.members.items():
            if shape not in tried and not pod.gates:
                wait.untried.setdefault(shape, set()).add(pod.uid)
        if wait.untried:
            when = self.timers.now() + self.patience
            self.timers.at(("hearing", waiter), when, partial(self._end, waiter), waiter)
        else:
            self._end(waiter)

    def _was_tried(self, uid: str) -> bool:
        return (pod := self.cluster.pods.get(uid)) is None or pod.last_failure is not None

    def _pod_changed(self, old: Pod | None, new: Pod | None, gang: Gang | None) -> None:
        for waiter, wait in list(self._waits.items()) if new and new.last_failure is not None else ():
            for shape in [shape for shape, uids in wait.untried.items() if new and new.uid in uids]:
                del wait.untried[shape]
            if not wait.untried:
                self.timers.at(("hearing", waiter), self.timers.now(), partial(self._end, waiter), waiter)

    def _end(self, waiter: Waiter) -> None:
        self.timers.cancel(("hearing", waiter))
        if wait := self._waits.pop(waiter, None):
            wait.then()
