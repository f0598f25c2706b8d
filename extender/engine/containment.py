"""Keeps an error about one gang or pod from harming any other.

The culprit is set aside, with a reason, until it changes. If the error came while the books were being changed, the
engine rebuilds them from its cache of the cluster.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from extender.cluster.state import Cluster
from extender.engine.effects import Count, RecordEvent
from extender.engine.outbox import Outbox
from extender.engine.timers import Timers
from extender.engine.workqueue import WorkQueue
from extender.gangs.gang import Gang
from extender.gangs.lone import LonePods, LoneRegistry
from extender.gangs.registry import GangRegistry
from extender.objects.pods import Pod
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason

log = logging.getLogger(__name__)

_RETRY_SECONDS = 600  # the fault may lie with another object, which has gone by then
_REMEDY = "It is tried again when it changes. Please report this, with the error from Gangway's log."


class Damaged(Exception):
    """The books may be wrong. It passes through every guard, up to the engine."""


@dataclass(eq=False)
class Containment:
    cluster: Cluster
    gangs: GangRegistry
    lone: LoneRegistry
    timers: Timers
    outbox: Outbox
    work: WorkQueue
    enabled: bool  # off, as in the simulator and the tests, an error ends the run

    def __post_init__(self) -> None:
        self._gangs: WeakKeyDictionary[Gang, tuple[int, float, Reason]] = WeakKeyDictionary()
        self._pods: dict[str, tuple[float, Reason]] = {}

    def reason_of(self, unit: Gang | Pod) -> Reason | None:
        """If it is set aside."""
        if isinstance(unit, Pod):
            until, reason = self._pods.get(unit.uid, (0, None))
            return reason if reason and self.timers.now() < until else None
        revision, until, reason = self._gangs.get(unit, (0, 0, None))
        return reason if reason and revision == unit.revision and self.timers.now() < until else None

    def forget(self, uid: str) -> None:
        """The pod has changed, or has gone."""
        if self._pods.pop(uid, None):
            self.work.reconcile(self.lone.of(uid))

    def guard(self, subject: object, repair: Callable[[], None] | None = None) -> "Guard":
        """Blame an error within on a waiter, a pod or a pod's UID. A member stands for its gang.

        If the books may be wrong afterwards, `repair` is called. Without one, `Damaged` is raised.
        """
        return Guard(self, subject, repair)

    def contain(self, subject: object, error: Exception, writes_before: int) -> bool:
        """Set the culprit aside. False if that may not be enough."""
        culprit = self._culprit(subject)
        log.error("Setting %s aside after an error", culprit or "nothing", exc_info=error)
        if culprit:
            self._set_aside(culprit, error)
        return culprit is not None and writes_before == self.cluster.ledger.writes

    def _culprit(self, subject: object) -> Gang | Pod | None:
        subject = self.cluster.pods.get(subject) if isinstance(subject, str) else subject
        subject = subject.head if isinstance(subject, LonePods) else subject
        if isinstance(subject, Pod):
            return self.gangs.of(subject.uid) or subject
        return subject if isinstance(subject, Gang) else None

    def _set_aside(self, culprit: Gang | Pod, error: Exception) -> None:
        if self.reason_of(culprit):
            return
        name, until = culprit if isinstance(culprit, Gang) else f"pod {culprit}", self.timers.now() + _RETRY_SECONDS
        text = f"{name} is set aside, because Gangway failed on it with {type(error).__name__}"
        reason = Reason(Code.INTERNAL_ERROR, text, NODES_WOULD_NOT_HELP, _REMEDY)
        if isinstance(culprit, Gang):
            self._gangs[culprit], target = (culprit.revision, until, reason), culprit.status_target()
            self.work.reconcile(culprit)
        else:
            self._pods[culprit.uid], target = (until, reason), culprit.ref
            self.work.reconcile(self.lone.of(culprit.uid))
        if self.work.active:
            self.outbox.emit(Count("set_aside"))
            if target:
                self.outbox.emit(RecordEvent(target, reason.code, f"{text}. {_REMEDY}", warning=True))

    def retry_at(self, unit: Gang | Pod) -> float:
        return self._pods[unit.uid][0] if isinstance(unit, Pod) else self._gangs[unit][1]


class Guard:
    """A class, since a generator costs four times as much, and every event and verb passes through one or two."""

    __slots__ = ("_containment", "_repair", "_subject", "_writes")

    def __init__(self, containment: Containment, subject: object, repair: Callable[[], None] | None) -> None:
        self._containment, self._subject, self._repair = containment, subject, repair

    def __enter__(self) -> None:
        self._writes = self._containment.cluster.ledger.writes

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        if not isinstance(error, Exception) or not self._containment.enabled:
            return False
        if isinstance(error, Damaged) or not self._containment.contain(self._subject, error, self._writes):
            if self._repair is None:
                raise Damaged from error
            self._repair()
        return True
