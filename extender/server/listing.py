"""Long JSON lists, built so that they take little time from the verbs, and never much at once."""

import asyncio
import time
from collections.abc import Callable, Hashable, Iterable

import orjson

_SLICE_SECONDS = 0.001
_CHEAP_SECONDS = 0.005
_REUSED_TIMES_AS_LONG = 20


class Listing:
    """A list that was slow to build is served again, so any number of viewers cost at most a twentieth of the loop."""

    def __init__(self, rows: Callable[[], Iterable[object]], role: Callable[[], Hashable]) -> None:
        """`rows` must bear changes between two rows, and may give None for none. A new `role` outdates the list."""
        self._rows, self._role = rows, role
        self._building = asyncio.Lock()
        self._body = b""
        self._built_as: Hashable = None
        self._fresh_until = 0.0

    async def body(self) -> bytes:
        async with self._building:
            role = self._role()
            if time.monotonic() >= self._fresh_until or role != self._built_as:
                self._body, spent = await self._build()
                self._built_as = role
                self._fresh_until = time.monotonic() + _REUSED_TIMES_AS_LONG * spent if spent > _CHEAP_SECONDS else 0
            return self._body

    async def _build(self) -> tuple[bytes, float]:
        items, spent = bytearray(), 0.0
        started = time.thread_time()
        for row in self._rows():
            if row is not None:
                items += b"," * bool(items) + orjson.dumps(row)
            if (taken := time.thread_time() - started) > _SLICE_SECONDS:
                await asyncio.sleep(0)
                spent, started = spent + taken, time.thread_time()
        return b'{"items":[%b]}' % bytes(items), spent + time.thread_time() - started
