"""The gangs that are due to be looked at. Each look acts on how things stand, so one too many does no harm."""

from extender.engine.status_throttle import StatusThrottle
from extender.engine.timers import Timers
from extender.gangs.gang import Gang


class WorkQueue:
    def __init__(self, timers: Timers) -> None:
        self.active = False  # a standby only follows the cluster
        self.explaining = True  # a replay of a long log works out no reasons, and writes no status
        self.to_reconcile: dict[Gang, None] = {}
        self.to_publish: dict[Gang, None] = {}  # their status, annotations and events
        self.status_throttle = StatusThrottle(timers)
        self._timers = timers

    def reconcile(self, gang: Gang) -> None:
        if self.active:
            self.to_reconcile[gang] = None

    def reconcile_by(self, gang: Gang, when: float) -> None:
        self._timers.by(("reconcile", gang), when, lambda: self.reconcile(gang))

    def publish(self, gang: Gang) -> None:
        if self.active and self.explaining:
            self.to_publish[gang] = None
