"""The waiters that are due to be looked at. Each look acts on how things stand, so one too many does no harm."""

from extender.engine.status_throttle import StatusThrottle
from extender.engine.timers import Timers
from extender.gangs.waiter import Waiter


class WorkQueue:
    def __init__(self, timers: Timers) -> None:
        self.active = False  # a standby only follows the cluster
        self.explaining = True  # a replay of a long log writes no status, and words no reasons
        self.to_reconcile: dict[Waiter, None] = {}
        self.to_publish: dict[Waiter, None] = {}  # their status, annotations and events
        self.status_throttle = StatusThrottle(timers)
        self._timers = timers

    def reconcile(self, waiter: Waiter | None) -> None:
        if self.active and waiter:
            self.to_reconcile[waiter] = None

    def reconcile_by(self, waiter: Waiter, when: float) -> None:
        self._timers.by(("reconcile", waiter), when, lambda: self.reconcile(waiter), waiter)

    def publish(self, waiter: Waiter) -> None:
        if self.active and self.explaining:
            self.to_publish[waiter] = None

    def publish_by(self, waiter: Waiter, when: float) -> None:
        self._timers.by(("publish", waiter), when, lambda: self.publish(waiter), waiter)

    def forget(self, waiter: Waiter) -> None:
        for what, table in (("reconcile", self.to_reconcile), ("publish", self.to_publish)):
            self._timers.cancel((what, waiter))
            table.pop(waiter, None)
