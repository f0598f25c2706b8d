"""A gang's state, on two axes. Its phase follows the members that have no node yet, and its run those that have one.

Each phase owns the data that ends with it. `Gang.enter` makes every transition, and holds it to the one table here.
"""

from dataclasses import dataclass
from enum import StrEnum

from extender.gangs.booking import Booking
from extender.gangs.degraded import Degraded
from extender.gangs.round import Round
from extender.ledger.holds import HoldKind
from extender.objects.pods import Pod


class State(StrEnum):
    """What users are shown of the two axes together. These names are public."""

    INCOMPLETE = "Incomplete"
    QUEUED = "Queued"
    PREEMPTING = "Preempting"
    RESERVED = "Reserved"
    COMMITTING = "Committing"
    PARTLY_BOUND = "PartlyBound"
    STARTED = "Started"


class Incomplete:
    """Too few members can be placed; or the gang has started, and none needs a plan."""


class Queued:
    """It waits for room."""


@dataclass(slots=True, eq=False)
class Arriving:
    """Its pods are still being created, and room is booked ahead for them."""

    booking: Booking


@dataclass(slots=True, eq=False)
class Preempting:
    """Its room is booked, and pods have yet to leave it."""

    booking: Booking
    round: Round

    @property
    def victims(self) -> dict[str, Pod]:
        return self.round.victims


@dataclass(slots=True, eq=False)
class Reserved:
    """Its members are on their way to bind."""

    booking: Booking


@dataclass(slots=True, eq=False)
class Committing:
    """Its Bindings are being written. That runs to its end, even if the booking is released meanwhile."""

    booking: Booking | None
    whole: bool = True  # none has failed


class NotStarted:
    """No live member is bound."""


@dataclass(slots=True, eq=False)
class PartlyBound:
    since: float
    outranks_until: float = 0  # it may take others' held room to finish
    cut_short: bool = False  # we saw a commit of ours end early, so the gang has surely not started
    rolling_back: bool = False


@dataclass(slots=True, eq=False)
class Started:
    """Its minimum was bound, and some member still is."""

    most_bound: int = 0
    deserters: int = 0  # members that were taken out of the gang, and run on
    degraded: Degraded | None = None
    nodes_version: int = -1  # at which its members' nodes were last looked at
    late_from: float = 0  # when a member that has yet to run may next count as late
    round: Round | None = None  # the latest eviction of its own members
    restarted: bool = False


Phase = Incomplete | Arriving | Queued | Preempting | Reserved | Committing
Run = NotStarted | PartlyBound | Started

HOLD_KINDS = {Arriving: HoldKind.ARRIVING, Preempting: HoldKind.PREEMPTING, Reserved: HoldKind.STARTING}
TRANSITIONS: dict[type, dict[type, str]] = {
    Incomplete: {Arriving: "booked ahead", Queued: "enough members"},
    Arriving: {Reserved: "enough members", Incomplete: "released"},
    Queued: {Incomplete: "too few members", Preempting: "victims chosen", Reserved: "room booked"},
    Preempting: {Reserved: "victims gone", Queued: "released"},
    Reserved: {Committing: "minimum reached bind", Queued: "released"},
    Committing: {Reserved: "Bindings answered", Queued: "answered, and released"},
    NotStarted: {PartlyBound: "some bound", Started: "minimum bound"},
    PartlyBound: {Started: "minimum bound", NotStarted: "none bound"},
    Started: {NotStarted: "none bound"},
}


def state_of(phase: Phase, run: Run) -> State:
    shown = phase if isinstance(phase, Committing) or isinstance(run, NotStarted) else run
    return State.INCOMPLETE if isinstance(shown, Arriving) else State(type(shown).__name__)


def diagram() -> str:
    """The table as Mermaid source, for docs/architecture.md."""
    steps = ((old, new, why) for old, targets in TRANSITIONS.items() for new, why in targets.items())
    return "\n".join(["stateDiagram-v2", *(f"    {old.__name__} --> {new.__name__}: {why}" for old, new, why in steps)])
