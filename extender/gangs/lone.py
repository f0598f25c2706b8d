"""Waiting lone pods that can stand in for each other. They take one place in the queue, and go oldest first."""

from dataclasses import dataclass, field

from extender.ledger.holds import Rank
from extender.objects.pods import Pod
from extender.objects.shapes import Shape


@dataclass(slots=True, eq=False)
class AlikePods:
    shape: Shape
    rank: Rank  # of the pod whose turn is next
    gated: bool
    pods: list[tuple[float, int, str]] = field(default_factory=list)  # sorted: creation, arrival and UID
    untold: dict[str, None] = field(default_factory=dict)  # gated pods that have had no event about it

    @property
    def example(self) -> Pod:
        return self.shape.pod
