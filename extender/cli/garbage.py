"""Spares a command the garbage collector, which would keep going over objects that all stay."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 2_000_000

atexit.register(gc.freeze)  # nor need it take them apart at the end


@contextmanager
def rarely_collected() -> Iterator[None]:
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.freeze()  # this pair counts them as old, or the usual threshold would start a collection at once
        gc.unfreeze()
        gc.set_threshold(*thresholds)
