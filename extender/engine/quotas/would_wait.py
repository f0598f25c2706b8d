"""Where quotas are only reported, tells work once that it would have to wait."""

from dataclasses import dataclass

from extender.engine.effects import RecordEvent
from extender.engine.env import Part
from extender.engine.hooks import Applicant
from extender.engine.quotas.check import QuotaCheck
from extender.gangs.gang import Gang
from extender.gangs.waiter import Waiter
from extender.objects.pods import Pod
from extender.objects.reasons import Code


@dataclass(eq=False)
class WouldWait(Part):
    check: QuotaCheck

    def __post_init__(self) -> None:
        self._told: set[Waiter | str] = set()  # gangs, and lone pods by UID
        self.hooks.waiter_left.append(self._told.discard)
        self.hooks.pod_changed.append(self._pod_changed)
        self.hooks.reset.append(self._told.clear)

    def note(self, applicant: Applicant) -> None:
        gang, pods = applicant.gang, applicant.pods
        if not (self.cluster.quotas.active and pods) or (whom := gang or pods[0].uid) in self._told:
            return
        if (reason := self.check.reason(applicant)) and (target := gang.status_target() if gang else pods[0].ref):
            self._told.add(whom)
            text = f"With quotas.mode enforce, this would wait: {reason.message}"
            self.outbox.emit(RecordEvent(target, Code.QUOTA_NOT_ENFORCED, text))

    def _pod_changed(self, old: Pod | None, new: Pod | None, _: Gang | None) -> None:
        if old and not (new and new.pending):
            self._told.discard(old.uid)
