"""The time zone of whoever reads a command's output."""

import time
from contextlib import contextmanager

import pytest


@contextmanager
def reader_in(zone):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        yield
    time.tzset()
