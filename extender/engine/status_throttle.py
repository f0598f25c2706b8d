"""Tells when gangs from a long queue are starting, so that explaining the rest of it can wait.

The scheduler retries every waiting pod when one ends, and devices idle until it comes to those that have room.
Each reason that we write, and each pod that we wake to be told one, makes that round longer.
"""

from extender.engine.timers import Timers

_LONG_QUEUE = 10
_SECONDS_PER_QUEUED_GANG = 0.1  # the round grows with the queue
_LONGEST_SECONDS = 10
_CALM_SECONDS = 1  # follows every rush, so that reasons are written however long gangs keep starting


class StatusThrottle:
    def __init__(self, timers: Timers) -> None:
        self.until = self._began = float("-inf")
        self._timers = timers

    @property
    def is_on(self) -> bool:
        return self._timers.now() < self.until

    def note_start(self, queued: int) -> None:
        now = self._timers.now()
        if queued < _LONG_QUEUE or self.until <= now < self.until + _CALM_SECONDS:
            return
        if not self.is_on:
            self._began = now
        self.until = min(now + queued * _SECONDS_PER_QUEUED_GANG, self._began + _LONGEST_SECONDS)
