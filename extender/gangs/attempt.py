"""What is remembered of a gang's attempt to start, from one phase to the next."""

from collections.abc import Callable
from dataclasses import dataclass, field

from extender.objects.reasons import Reason
from extender.objects.shapes import Demand, Shape

_LONGEST_REST_SECONDS = 300
_LONGEST_PAUSE_SECONDS = 30
_FREE_RELEASES = 3


def backoff(failures: int, first: float, longest: float) -> float:
    """A pause that doubles with each failure."""
    return min(first * (1 << min(failures, 30)), longest)


@dataclass(slots=True)
class Backoff:
    setbacks: int = 0
    resting_until: float = 0
    releases: int = 0

    def rest(self, now: float, first: float) -> None:
        self.resting_until = now + backoff(self.setbacks, first, _LONGEST_REST_SECONDS)
        self.setbacks += 1

    def note_release(self, now: float, at_least: float) -> None:
        """A gang that gets room again and again, and does nothing with it, lets others have a turn."""
        self.releases += 1
        if self.releases > _FREE_RELEASES:
            pause = max(backoff(self.releases - _FREE_RELEASES, 0.5, _LONGEST_PAUSE_SECONDS), at_least)
            self.resting_until = max(self.resting_until, now + pause)


@dataclass(slots=True)
class SchedulerFeedback:
    absent: dict[str, Reason] = field(default_factory=dict)  # members that the scheduler never offered to us
    refused: dict[Shape, dict[str, float]] = field(default_factory=dict)  # nodes it refused, and until when
    denied: set[str] = field(default_factory=set)  # members whose Binding the API server has denied
    last_refused: str = ""  # the member that it last refused a planned node


@dataclass(slots=True)
class Searches:
    count: int = 0
    again_at: float = 0  # a search for victims is slow, so its evidence stands until then
    evidence: dict[str, object] = field(default_factory=dict)


@dataclass(slots=True)
class PreemptionMemory:
    by_priority: Searches = field(default_factory=Searches)
    to_reclaim: Searches = field(default_factory=Searches)
    consolidate_at: float = 0  # the next search for pods to move
    evicted: tuple[float, set[str]] | None = None  # when, and whom
    futile: bool = False  # the room was cleared, and the gang still did not start


@dataclass(slots=True)
class Attempt:
    """Forgotten when the gang starts, or has no member left to place."""

    feedback: SchedulerFeedback = field(default_factory=SchedulerFeedback)
    backoff: Backoff = field(default_factory=Backoff)
    preemption: PreemptionMemory = field(default_factory=PreemptionMemory)
    waiting_since: float | None = None
    still_refused: Callable[[], bool] | None = None  # a quick test of whether a check's objection stands
    arrivals_over: bool = False  # room is booked ahead only once
    unmet: tuple[Demand, int] | None = None  # the members that last found no room, and how many of them must
