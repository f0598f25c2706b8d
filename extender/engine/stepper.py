"""Does long work a step at a time, so that no verb waits for all of it."""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from extender.engine.env import Env
from extender.planning.work import Work

_STEPS_AT_A_TIME = 10_000  # about ten milliseconds
_STEPS_OF_A_JOB = 20


class Job(NamedTuple):
    subject: object  # who is set aside if it fails
    work: Work[None]


class Stepper:
    """Each job is asked for when the one before is done."""

    def __init__(self, env: Env, jobs: Iterable[Job], basis: Callable[[], Hashable] = tuple) -> None:
        """`basis` gives what the jobs count on not to change, beside the nodes."""
        self._env, self._jobs, self._basis = env, iter(jobs), basis
        self._began_with = self._state()
        self._current: Job | None = None
        self.spent = 0

    @property
    def spoiled(self) -> bool:
        """What has been worked out by row is of no use once nodes have come or gone."""
        return self._began_with != self._state()

    def step(self) -> bool:
        """False when all are done."""
        until = self.spent + _STEPS_AT_A_TIME
        while self.spent < until:
            job, self._current = self._current or next(self._jobs, None), None
            if job is None:
                return False
            self.spent += _STEPS_OF_A_JOB
            with self._env.containment.guard(job.subject):
                for spent in job.work:
                    self.spent += spent
                    if self.spent >= until:
                        self._current = job
                        break
        return True

    def _state(self) -> Hashable:
        return (self._env.cluster.nodes.layout, self._basis())


def spending(steps: int) -> Work[None]:
    yield steps
