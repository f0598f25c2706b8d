"""The clock, and deadlines as data. The runtime only asks for the next one."""

import heapq
from collections.abc import Callable, Hashable
from itertools import count


class Timers:
    def __init__(self, clock: Callable[[], float]) -> None:
        self.now = clock
        self._heap: list[tuple[float, int, Hashable]] = []
        self._set: dict[Hashable, tuple[float, Callable[[], object]]] = {}
        self._order = count()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._set

    def at(self, key: Hashable, when: float, action: Callable[[], object]) -> None:
        """Replaces the timer of that key."""
        self._set[key] = (when, action)
        heapq.heappush(self._heap, (when, next(self._order), key))

    def by(self, key: Hashable, when: float, action: Callable[[], object]) -> None:
        """Like `at`, but an earlier timer of that key stands."""
        if key not in self._set or when < self._set[key][0]:
            self.at(key, when, action)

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
        """A timer that is due: what it is about, which is the last part of its key, and its action."""
        when = self.next()
        if when is None or when > self.now():
            return None
        key = heapq.heappop(self._heap)[2]
        return key[-1] if isinstance(key, tuple) else None, self._set.pop(key)[1]
