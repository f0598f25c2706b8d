from collections.abc import Callable
from typing import NamedTuple


class Action(NamedTuple):
    act: Callable  # takes the stage, the step's dice, and in a step its number, to name things by
    weight: float
    needs: frozenset  # features and faults


class Actions(list):
    """One player's."""

    def add(self, weight, *needs):
        def register(act):
            self.append(Action(act, weight, frozenset(needs)))
            return act

        return register
