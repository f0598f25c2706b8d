"""Tells the teams' accounts what the ledger cannot: who waits, who ran before we looked, and who was preempted."""

from dataclasses import dataclass

from extender.engine.env import Part
from extender.gangs.gang import Gang
from extender.objects.pods import Pod


@dataclass(eq=False)
class Accounting(Part):
    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        if not self.work.active and self.shares.outdated:  # a standby takes no steps
            self.shares.recount_some()
        if new and new.node and not old:
            self.shares.note_running(new)
        elif new and new.pending:
            self.usage.note_waiting(new.uid, new if self.gangs.is_ours(new) else None)
        elif old and old.pending:
            self.usage.note_waiting(old.uid, None, started=bool(new and new.node))
        elif old and new and new.preempted and not old.preempted and self.work.active:
            self.usage.note_eviction(old)
