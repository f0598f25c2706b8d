"""Tells lone pods, by events, what the scheduler's message on them does not say."""

from dataclasses import dataclass, field
from itertools import islice
from weakref import WeakKeyDictionary

from extender.engine.effects import RecordEvent
from extender.engine.env import Part
from extender.engine.writes.status import event_text
from extender.gangs.attempt import Backoff
from extender.gangs.lone import AlikePods
from extender.gangs.verdict import Wait
from extender.objects.pods import Pod
from extender.objects.reasons import Reason, Trait, quotes_a_reason

_EVENTS_AT_A_TIME = 100
_SETTLE_SECONDS = 15  # outlasts a turn, so that only room which stays held is told of
_LONGEST_PAUSE_SECONDS = 600


@dataclass(slots=True)
class _Behind:
    since: float | None = None
    told: tuple[str, object] = ("", None)
    pauses: Backoff = field(default_factory=Backoff)


@dataclass(eq=False)
class LoneNotices(Part):
    def __post_init__(self) -> None:
        self._behind: WeakKeyDictionary[AlikePods, _Behind] = WeakKeyDictionary()

    def publish(self, alike: AlikePods) -> None:
        verdict, reason = alike.attempt.verdict, alike.cause
        if isinstance(verdict, Wait) and reason and alike in self.queue:
            self._tell_each(alike, reason, refused=verdict.objection is not None)
            self._tell_who_holds(alike, reason)

    def _tell_each(self, alike: AlikePods, reason: Reason, *, refused: bool) -> None:
        """Once. The scheduler records nothing about a gated pod, and blames a full cluster before it asks a check."""
        among = alike.untold if refused else (uid for uid in alike.gated if uid in alike.untold)
        pods = [self.cluster.pods[uid] for uid in islice(among, _EVENTS_AT_A_TIME)] if alike.untold else []
        for pod in pods:
            del alike.untold[pod.uid]
            if pod.gates or (pod.last_failure is not None and not quotes_a_reason(pod.last_failure)):
                self._tell(pod, reason.about(str(alike), f"pod {pod}"))
        if len(pods) == _EVENTS_AT_A_TIME:
            self.work.publish(alike)

    def _tell_who_holds(self, alike: AlikePods, reason: Reason) -> None:
        """Filter's message names nobody, since every change of it is a write to every pod. So the oldest is told."""
        if not reason.has(Trait.BEHIND):
            if behind := self._behind.get(alike):
                behind.since = None
            return
        now, behind = self.timers.now(), self._behind.setdefault(alike, _Behind())
        behind.since = behind.since or now
        if behind.told == (news := (reason.text, reason.evidence.get("heldUntil"))):
            return
        if now < (due := max(behind.since + _SETTLE_SECONDS, behind.pauses.resting_until)):
            self.work.publish_by(alike, due)
            return
        behind.told = news
        behind.pauses.rest(now, _SETTLE_SECONDS, _LONGEST_PAUSE_SECONDS)
        self._tell(alike.head, reason)

    def _tell(self, pod: Pod, reason: Reason) -> None:
        self.outbox.emit(RecordEvent(pod.ref, reason.code, event_text(reason), warning=True))
