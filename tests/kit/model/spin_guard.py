"""Fails where a spinning engine would hang the test."""

from tests.kit.model.part import Part

_MOST_STEPS_IN_A_SECOND = 10_000


class Spinning(AssertionError):
    pass


class SpinGuard(Part):
    _second = _steps = 0

    def before_step(self):
        second = int(self.model.clock.now)
        self._second, self._steps = second, self._steps + 1 if second == self._second else 0
        if self._steps >= _MOST_STEPS_IN_A_SECOND:
            raise Spinning("the engine works on while no time passes")
