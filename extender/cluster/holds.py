"""Room that is set aside. There is one kind of it, always with a rank and a deadline, so nothing can deadlock."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from extender.cluster.pods import Pod

Tier = tuple[bool, int, bool]


class Rank(NamedTuple):
    """Greater goes first."""

    finishing: bool  # committing or partly bound
    priority: int
    below_minimum: bool = False  # started, and has lost members since
    seniority: tuple[float, int] = (0, 0)

    @property
    def tier(self) -> Tier:
        """Only a higher tier takes room from a hold. Age orders the queue, but displaces nobody."""
        return (self.finishing, self.priority, self.below_minimum)


def lone_rank(pod: Pod) -> Rank:
    return Rank(False, pod.priority, False, (-pod.created, 0))


class HoldKind(StrEnum):
    ARRIVING = "arriving"  # for a gang whose pods are still being created
    RESERVED = "reserved"  # for members on their way to bind
    EXPECTED = "expected"  # for members of a started gang that do not exist yet
    PREEMPTING = "preempting"  # room that victims are leaving
    CLAIM = "claim"  # nodes that drain for a gang that has waited long
    PICKED = "picked"  # for a lone pod between filter and bind
    NOMINATED = "nominated"  # the scheduler's own nomination

    @property
    def ahead_of_room(self) -> bool:
        """Such a hold is booked on room that is still in use, so it does not overbook a node."""
        return self in (HoldKind.PREEMPTING, HoldKind.CLAIM, HoldKind.NOMINATED)

    @property
    def holds_calls(self) -> bool:
        """Each slot of such a hold will have a bind call open."""
        return self in (HoldKind.ARRIVING, HoldKind.RESERVED, HoldKind.PREEMPTING)


@dataclass(slots=True, eq=False)
class Slot:
    """Room for one pod on one node. For a pod that does not exist yet, `pod` is a likeness of it."""

    hold: "Hold"
    pod: Pod
    node: str


@dataclass(slots=True, eq=False)
class Hold:
    owner: object
    kind: HoldKind
    rank: Rank
    deadline: float
    slots: dict[Slot, None] = field(default_factory=dict)  # a set with a stable order
