"""The arithmetic of a gang's minimum: who is missing, and who is spare."""

from collections.abc import Collection
from typing import NamedTuple


class Quorum(NamedTuple):
    minimum: int  # less the members that have succeeded, which need not run again
    placed: int  # members that are bound, or whose Binding is on its way

    def missing(self, coming: Collection[object] = ()) -> int:
        """How many more members need a node, beside these. Negative if there are more than enough."""
        return self.minimum - self.placed - len(coming)

    def met_by(self, coming: Collection[object]) -> bool:
        return self.missing(coming) <= 0

    def spare(self, running: Collection[object]) -> int:
        """How many of these the gang can lose."""
        return max(0, len(running) - self.minimum)
