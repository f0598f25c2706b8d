"""The way out for effects, and the way back for their outcomes."""

from collections.abc import Callable

from extender.engine.effects import Effect, Outcome, Write


class Outbox:
    def __init__(self) -> None:
        self.effects: list[Effect] = []
        self._awaited: dict[Write, Callable[[Outcome], object]] = {}

    def emit(self, effect: Effect) -> None:
        self.effects.append(effect)

    def write(self, write: Write, then: Callable[[Outcome], object]) -> None:
        self._awaited[write] = then
        self.effects.append(write)

    def abandon(self, write: Write) -> None:
        """Take back a write that the runtime has not been given yet."""
        self.effects.remove(write)
        self._awaited.pop(write, None)

    def finished(self, write: Write, outcome: Outcome) -> None:
        if then := self._awaited.pop(write, None):
            then(outcome)
