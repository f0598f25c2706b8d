"""Keeps the reasons true of waiters that a pass leaves out, by having them decided again when nothing else is to do."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import chain

from extender.engine.env import Part
from extender.engine.hooks import Urgency
from extender.gangs.waiter import Waiter

_ROUND_SECONDS = 0.5
_ROUND_SECONDS_PER_WAITER = 0.02  # bounds the share of time that goes into keeping reasons fresh
_UNHURRIED = 64  # waiters. Pods that start and end mostly move only numbers, so a longer queue takes its time.
_PAUSE_SECONDS = 0.5


@dataclass(eq=False)
class Refresh(Part):
    decide: Callable[[Waiter], None]

    def __post_init__(self) -> None:
        self._stale: dict[Waiter, None] = {}
        self._numbers = (0, 0)
        self._facts: Hashable = None
        self._hurried = 0  # so many more are decided with no pause
        self.hooks.reset.append(self._stale.clear)
        self.hooks.tasks += ((Urgency.BACKFILL, self._notice_changes), (Urgency.REASONS, self._refresh_one))

    def forget(self, waiter: Waiter) -> None:
        self._stale.pop(waiter, None)

    def _notice_changes(self) -> bool:
        if self._numbers != (numbers := (self.cluster.ledger.changes, len(self.queue))):
            self._numbers = numbers
            if self.work.explaining and (waiters := self.queue.waiters):
                when = self.timers.now() + max(_ROUND_SECONDS, waiters * _ROUND_SECONDS_PER_WAITER)
                self.timers.by("stale", when, self._begin_round)
        return False

    def _begin_round(self) -> None:
        """Those that the last round has not reached stay first."""
        if self.work.status_throttle.is_on:
            self.timers.by("stale", self.work.status_throttle.until, self._begin_round)
            return
        self._stale.update(dict.fromkeys(chain(self.queue.number(), self.queue)))
        facts = (self.cluster.nodes.version, self.cluster.quotas.version)
        if self._facts not in (None, facts) or len(self._stale) <= _UNHURRIED:
            self._hurried = len(self._stale)
        self._facts = facts

    def _refresh_one(self) -> bool:
        if not self._stale or (not self._hurried and "reasons rest" in self.timers):
            return False
        del self._stale[waiter := next(iter(self._stale))]
        self._hurried = min(max(self._hurried - 1, 0), len(self._stale))
        if waiter in self.queue:
            before = waiter.cause and waiter.cause.code
            self.decide(waiter)
            if not self._hurried and self._stale and before == (waiter.cause and waiter.cause.code):
                self.timers.at("reasons rest", self.timers.now() + _PAUSE_SECONDS, lambda: None)
        return True
