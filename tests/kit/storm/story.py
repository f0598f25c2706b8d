"""Tells a run in a few lines: what the players did, and who got or lost a node."""

from extender.engine.effects import Evict
from extender.objects import kinds
from extender.simulate.scheduler import START
from tests.kit.model.part import Part
from tests.kit.reference.objects import name_of
from tests.kit.reference.world import uid_of

_FIRST_LINES, _LAST_LINES = 30, 15


class Story(Part):
    aloud = False

    def __init__(self, model):
        super().__init__(model)
        self.lines, self._pending = [], set()

    def tell(self, text):
        self.lines.append(f"{self.model.clock.now - START:9.1f} s  {text}")
        if self.aloud:
            print(self.lines[-1])

    def observe(self, changes):
        for raw in (raw for kind, raw, _ in changes if kind == kinds.PODS):
            if not (node := raw["spec"].get("nodeName")):
                self._pending.add(uid_of(raw))
            elif uid_of(raw) in self._pending:
                self._pending.remove(uid_of(raw))
                self.tell(f"  {name_of(raw)} is bound to {node}")

    def before_write(self, write):
        if isinstance(write, Evict) and not write.dry_run:
            self.tell(f"  Gangway evicts {write.target.name}")

    def __str__(self):
        lines, skipped = self.lines, len(self.lines) - _FIRST_LINES - _LAST_LINES
        if skipped > 1:
            lines = [*lines[:_FIRST_LINES], f"{'':13}({skipped} more lines)", *lines[-_LAST_LINES:]]
        return "\n".join(lines)
