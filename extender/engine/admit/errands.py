"""Long work about one waiter at a time, done a step at a time."""

from collections.abc import Iterator
from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.engine.containment import Containment
from extender.planning.work import Work

_STEPS_AT_A_TIME = 10_000  # about ten milliseconds
_STEPS_OF_AN_ERRAND = 20


class Errand(NamedTuple):
    subject: object  # who is set aside if it fails
    work: Work[None]


class Errands:
    """Each is asked for when the one before is done."""

    def __init__(self, cluster: Cluster, containment: Containment, errands: Iterator[Errand]) -> None:
        self._nodes, self._containment, self._errands = cluster.nodes, containment, errands
        self._layout = self._nodes.layout
        self._current: Errand | None = None
        self.spent = 0

    @property
    def spoiled(self) -> bool:
        """What has been worked out by row is of no use once nodes have come or gone."""
        return self._layout != self._nodes.layout

    def step(self) -> bool:
        """False when all are done."""
        until = self.spent + _STEPS_AT_A_TIME
        while self.spent < until:
            errand, self._current = self._current or next(self._errands, None), None
            if errand is None:
                return False
            self.spent += _STEPS_OF_AN_ERRAND
            with self._containment.guard(errand.subject):
                for spent in errand.work:
                    self.spent += spent
                    if self.spent >= until:
                        self._current = errand
                        break
        return True


def spending(steps: int) -> Work[None]:
    yield steps
