"""Settings of the whole process: its event loop, descriptors, signals and garbage collector."""

import asyncio
import gc
import logging
import signal
import sys
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")

WANTED_DESCRIPTORS = 1 << 17
SPARE_DESCRIPTORS = 128  # listeners, watches, write pools, and the scheduler's other calls
GROWTH_BEFORE_FULL_COLLECTION = 1.3


def run(main: Coroutine[Any, Any, T]) -> T:
    if sys.platform == "win32":
        return asyncio.run(main)
    import uvloop

    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        runner.get_loop().set_exception_handler(_report)
        return runner.run(main)


def _report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """If a connection is given up just as its TLS handshake ends, uvloop still writes to it, and calls that fatal.

    Whoever gave it up has reported the timeout.
    """
    error = context.get("exception")
    if "transport" in context and isinstance(error, RuntimeError) and "the handler is closed" in str(error):
        log.debug("a connection was closed during its TLS handshake")
    else:
        loop.default_exception_handler(context)


def raise_descriptor_limit() -> int:
    """Each held bind is a connection. Returns how many there is room for."""
    if sys.platform == "win32":
        return WANTED_DESCRIPTORS
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return WANTED_DESCRIPTORS
    wanted = WANTED_DESCRIPTORS if hard == resource.RLIM_INFINITY else min(WANTED_DESCRIPTORS, hard)
    while wanted > soft:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            soft = wanted
        except (OSError, ValueError):  # macOS allows less than its hard limit says
            wanted //= 2
    return max(soft - SPARE_DESCRIPTORS, soft // 4)


def on_stop_signal(stop: Callable[[], None]) -> None:
    """The first SIGTERM or SIGINT asks for a clean stop. A second one ends the process at once."""
    loop = asyncio.get_running_loop()
    signals = (signal.SIGTERM, signal.SIGINT)

    def received() -> None:
        for number in signals:
            signal.signal(number, signal.SIG_DFL)
        stop()

    with suppress(NotImplementedError):  # on Windows, Ctrl+C cancels the main task instead
        for number in signals:
            loop.add_signal_handler(number, received)


async def pace_garbage_collection(is_synced: Callable[[], bool]) -> None:
    """A full collection walks the whole cache and would stall every verb, so automatic ones are turned off.

    Reference counts free nearly everything, and young cycles are collected often and in small doses. A full
    collection runs only when memory has grown so much that old cycles may be the cause.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(2000, 2, 1 << 30)
    try:
        while not is_synced():
            await asyncio.sleep(0.1)
        gc.collect(1)
        gc.freeze()  # exempts the modules and the first list from all later collections
        baseline = previous = sys.getallocatedblocks()
        while True:
            for _ in range(100):
                await asyncio.sleep(0.1)
                gc.collect(1)  # a relist frees as much as it allocates, so it never trips the threshold
            blocks = sys.getallocatedblocks()
            still_filling = blocks > previous * 1.1
            previous = blocks
            if blocks > baseline * GROWTH_BEFORE_FULL_COLLECTION and not still_filling:
                started = time.perf_counter()
                freed = gc.collect()
                baseline = sys.getallocatedblocks()
                log.debug("a full collection freed %d objects in %.3f s", freed, time.perf_counter() - started)
            baseline = min(baseline, blocks)
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()
