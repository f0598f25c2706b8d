"""Polling. Limits are generous, because they only matter when a test fails or the machine is busy."""

import time

PATIENCE_SECONDS = 60


def wait_until(condition, what, timeout=PATIENCE_SECONDS):
    """Return the first true result of `condition`. One that fails an `assert` is tried again too."""
    __tracebackhide__ = True
    deadline, pause = time.monotonic() + timeout, 0.02
    while True:
        try:
            if last := condition():
                return last
        except (AssertionError, ConnectionError) as error:
            last = error
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s until {what}; last saw {last!r}")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.25)


def stays(condition, what, seconds=1.0):
    """Check that `condition` holds throughout. Wait first for a sign that the system has had its chance."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition(), f"no longer true: {what}"
        time.sleep(0.1)
