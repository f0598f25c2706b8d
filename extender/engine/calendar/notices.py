"""Tells owners some minutes before a time limit ends their work, and when marking it interruptible has no effect."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from extender.engine.calendar.limits import TimeLimits
from extender.engine.effects import RecordEvent
from extender.engine.env import Part
from extender.engine.preemption.evictions import owners_of
from extender.gangs.gang import Gang
from extender.objects.pods import Pod, format_time
from extender.objects.reasons import Code, Reason

_NOTICE_SECONDS = 600  # or half of a shorter limit
_SHORTEST_LIMIT_SECONDS = 20


@dataclass(eq=False)
class LimitNotices(Part):
    limits: TimeLimits

    def __post_init__(self) -> None:
        self._told: WeakKeyDictionary[Gang, tuple[str, float]] = WeakKeyDictionary()

    def take_over(self) -> None:
        for pod in self.cluster.pods.values():
            self._expect_end(pod)

    def pod_changed(self, old: Pod | None, new: Pod | None, _: Gang | None) -> None:
        if not self.work.active:
            return
        if new is None or new.finished or new.terminating:
            if old and old.lifetime.deadline:
                self.timers.cancel(("limit", old.uid))
        elif old is None or (old.started, old.lifetime) != (new.started, new.lifetime):
            self._expect_end(new)
            if old is None and new.pending and self.limits.wish(new).interruptible and self.gangs.is_ours(new):
                self._tell(new, self.limits.lack(new))

    def _expect_end(self, pod: Pod) -> None:
        seconds = pod.lifetime.deadline or 0
        if pod.started and seconds >= _SHORTEST_LIMIT_SECONDS and self.work.explaining and self.gangs.is_ours(pod):
            end, uid = pod.started + seconds, pod.uid
            if not pod.finished and self.timers.now() < end:
                self.timers.at(
                    ("limit", uid), end - min(_NOTICE_SECONDS, seconds / 2), lambda: self._warn(uid, end), uid
                )

    def _warn(self, uid: str, end: float) -> None:
        if (pod := self.cluster.pods.get(uid)) and self.timers.now() + self.limits.left_of_its_job(pod) >= end - 1:
            text = f"{self.gangs.of(uid) or f'pod {pod}'} reaches its time limit at {format_time(end)}"
            self._tell(pod, Reason(Code.TIME_LIMIT_NEAR, text, remedy="It is stopped then, so save its work now."))

    def _tell(self, pod: Pod, news: Reason | None) -> None:
        """A gang is told once, not by each member."""
        gang, now = self.gangs.of(pod.uid), self.timers.now()
        code, at = self._told.get(gang, ("", 0)) if gang else ("", 0)
        if news is None or (code == news.code and now < at + _SHORTEST_LIMIT_SECONDS):
            return
        if gang:
            self._told[gang] = (news.code, now)
        for target in (pod.ref, *owners_of(pod, gang)):
            self.outbox.emit(RecordEvent(target, news.code, f"{news.text}. {news.remedy}", warning=True))
