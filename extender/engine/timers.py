"""The clock, and deadlines as data. The runtime only asks for the next one."""

import heapq
from collections.abc import Callable, Hashable
from itertools import count


class Timers:
    def __init__(self, clock: Callable[[], float]) -> None:
        self.now = clock
        self._heap: list[tuple[float, int, Hashable]] = []
        self._set: dict[Hashable, tuple[float, Callable[[], object], object]] = {}
        self._order = count()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._set

    def at(self, key: Hashable, when: float, action: Callable[[], object], subject: object = None) -> None:
        """Replaces the timer of that key. `subject` is set aside if the action fails."""
        self._set[key] = (when, action, subject)
        heapq.heappush(self._heap, (when, next(self._order), key))

    def by(self, key: Hashable, when: float, action: Callable[[], object], subject: object = None) -> None:
        """Like `at`, but an earlier timer of that key stands."""
        if key not in self._set or when < self._set[key][0]:
            self.at(key, when, action, subject)

    def cancel(self, key: Hashable) -> None:
        self._set.pop(key, None)

    def clear(self) -> None:
        self._heap.clear()
        self._set.clear()

    def next(self) -> float | None:
        while self._heap:
            when, _, key = self._heap[0]
            if key in self._set and self._set[key][0] == when:
                return when
            heapq.heappop(self._heap)
        return None

    def take_due(self) -> tuple[object, Callable[[], object]] | None:
        """A timer that is due: its subject, and its action."""
        when = self.next()
        if when is None or when > self.now():
            return None
        _, action, subject = self._set.pop(heapq.heappop(self._heap)[2])
        return subject, action
