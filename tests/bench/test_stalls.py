"""When the benchmarks give up waiting for binds."""

import contextlib
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from bench import binds, drain

ADDED, ENDED = b"\n\x05ADDED", b""


def watch_of(monkeypatch, events):
    """Its patience is 3 s, and each read takes one. After the events, each watch ends empty."""
    clock, events = SimpleNamespace(now=0), iter(events)

    def read(_):
        clock.now += 1
        return next(events, ENDED)

    connection = MagicMock(**{"getresponse.return_value.status": 200})
    monkeypatch.setattr(binds.http.client, "HTTPSConnection", lambda *_, **__: connection)
    monkeypatch.setattr(binds._BindWatch, "_read", read)
    monkeypatch.setattr(binds, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return binds.watching_binds(MagicMock(), patience=3)


def test_patience_starts_anew_with_each_bind_and_then_runs_out(monkeypatch):
    with watch_of(monkeypatch, [ADDED] * 4) as wait_for, pytest.raises(binds.StalledError, match=r"^1 pods were not"):
        wait_for(5)


def test_binds_that_a_new_watch_repeats_are_no_progress(monkeypatch):
    events = [ADDED, ENDED, ADDED, ENDED, ADDED, ADDED]
    with watch_of(monkeypatch, events) as wait_for, pytest.raises(binds.StalledError, match=r"^1 pods were not"):
        wait_for(2)


def drained(monkeypatch, started):
    """Of ten gangs, only so many are ever bound."""
    queue = [drain.Job(f"job{number}", 2, 1, 0.001) for number in range(10)]
    events = [f"{job.name}-{member}".encode() for job in queue[:started] for member in range(2)]
    wait_for = MagicMock(side_effect=[*events, binds.StalledError])
    monkeypatch.setattr(drain, "watching_binds", lambda *_, **__: contextlib.nullcontext(wait_for))
    return drain.drain(MagicMock(), queue)


def test_a_drain_counts_the_gangs_that_are_left_waiting_and_needs_nine_in_ten(monkeypatch):
    assert drained(monkeypatch, 9).stranded == 1
    with pytest.raises(binds.StalledError):
        drained(monkeypatch, 8)
