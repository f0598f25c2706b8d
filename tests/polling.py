"""Waiting inside an event loop."""

import asyncio
import time


async def eventually(condition, timeout=20):
    """The condition's first true value."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(0.005)
    return value
