"""The way out for effects, and the way back for their outcomes."""

from collections.abc import Callable
from dataclasses import replace

from extender.cluster.discretion import told_in
from extender.cluster.state import Cluster
from extender.engine.effects import Effect, Outcome, RecordEvent, Write


class Outbox:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.effects: list[Effect] = []
        self._awaited: dict[Write, Callable[[Outcome], object]] = {}

    def emit(self, effect: Effect) -> None:
        self.effects.append(self._discreet(effect) if isinstance(effect, RecordEvent) else effect)

    def write(self, write: Write, then: Callable[[Outcome], object]) -> None:
        write = self._discreet(write) if isinstance(write, RecordEvent) else write
        self._awaited[write] = then
        self.effects.append(write)

    def abandon(self, write: Write) -> None:
        """Take back a write that the runtime has not been given yet."""
        self.effects.remove(write)
        self._awaited.pop(write, None)

    def finished(self, write: Write, outcome: Outcome) -> None:
        if then := self._awaited.pop(write, None):
            then(outcome)

    def _discreet(self, event: RecordEvent) -> RecordEvent:
        return replace(event, text=told_in(self._cluster, event.target.namespace, event.text))
