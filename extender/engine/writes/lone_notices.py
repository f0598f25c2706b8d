"""Tells lone pods, by events, what the scheduler's message on them does not say."""

from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from weakref import WeakKeyDictionary

from extender.engine.effects import Outcome, RecordEvent
from extender.engine.env import Part
from extender.engine.hooks import Urgency
from extender.engine.writes.status import event_text
from extender.gangs.attempt import Backoff
from extender.gangs.lone import AlikePods
from extender.gangs.verdict import Wait
from extender.gangs.waiter import Waiter
from extender.objects.pods import Pod
from extender.objects.reasons import Reason, Trait, quotes_a_reason

_EVENTS_AT_A_TIME = 100  # the next wait until these are written, so that none is dropped and others are not held up
_SETTLE_SECONDS = 15  # outlasts a turn, so that only room which stays held is told of
_LONGEST_PAUSE_SECONDS = 600


@dataclass(slots=True)
class _News:
    since: float | None = None
    told: tuple[str, object] = ("", None)
    pauses: Backoff = field(default_factory=Backoff)


@dataclass(eq=False)
class LoneNotices(Part):
    def __post_init__(self) -> None:
        self._news: WeakKeyDictionary[AlikePods, _News] = WeakKeyDictionary()
        self._unwritten: set[RecordEvent] = set()
        self._in_line: dict[Waiter, None] = {}
        self.hooks.reset += (self._unwritten.clear, self._in_line.clear)
        self.hooks.waiter_left.append(lambda waiter: self._in_line.pop(waiter, None))
        self.hooks.tasks.append((Urgency.STATUS, self._go_on))

    def publish(self, alike: AlikePods) -> None:
        verdict, reason = alike.attempt.verdict, alike.cause
        if isinstance(verdict, Wait) and reason and alike in self.queue:
            refused = verdict.objection is not None
            self._tell_each(alike, reason, refused=refused)
            self._tell_the_oldest(alike, reason, refused=refused)

    def _tell_each(self, alike: AlikePods, reason: Reason, *, refused: bool) -> None:
        """Once. The scheduler records nothing about a gated pod, and blames a full cluster before it asks a check."""
        among = alike.untold if refused else (uid for uid in alike.gated if uid in alike.untold)
        places = _EVENTS_AT_A_TIME - len(self._unwritten)
        pods = [self.cluster.pods[uid] for uid in islice(among, places)] if alike.untold else []
        for pod in pods:
            del alike.untold[pod.uid]
            if pod.gates or (pod.last_failure is not None and not quotes_a_reason(pod.last_failure)):
                self._unwritten.add(event := _event(pod, reason.about(str(alike), f"pod {pod}")))
                self.outbox.write(event, partial(self._written, event))
                self._news.setdefault(alike, _News()).told = (reason.code, None)
        if len(pods) == places and alike.untold:
            self._in_line[alike] = None

    def _written(self, event: RecordEvent, _: Outcome) -> None:
        self._unwritten.discard(event)

    def _go_on(self) -> bool:
        """Sets take turns, so a sweep does not keep the owner of one pod waiting."""
        if not self._in_line or len(self._unwritten) > _EVENTS_AT_A_TIME // 2:
            return False
        del self._in_line[alike := next(iter(self._in_line))]
        if isinstance(alike, AlikePods):
            self.publish(alike)
        return True

    def _tell_the_oldest(self, alike: AlikePods, reason: Reason, *, refused: bool) -> None:
        """Who holds its room, which filter does not say as each change would be a write to every pod.

        Also that what it was told is no longer so.
        """
        is_behind, known = reason.has(Trait.BEHIND), self._news.get(alike)
        if not (is_behind or known or (refused and not quotes_a_reason(alike.head.last_failure or ""))):
            return
        now, news = self.timers.now(), self._news.setdefault(alike, _News())
        latest = (reason.text, reason.evidence.get("heldUntil")) if is_behind else (reason.code, None)
        if news.told == latest or not (is_behind or refused or news.told[0]):
            news.since = None
            return
        news.since = news.since or now
        if now < (due := max(news.since + _SETTLE_SECONDS, news.pauses.resting_until)):
            self.work.publish_by(alike, due)
            return
        news.told, news.since = latest, None
        news.pauses.rest(now, _SETTLE_SECONDS, _LONGEST_PAUSE_SECONDS)
        self.outbox.emit(_event(alike.head, reason))


def _event(pod: Pod, reason: Reason) -> RecordEvent:
    return RecordEvent(pod.ref, reason.code, event_text(reason), warning=True)
