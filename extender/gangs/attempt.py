"""What is remembered of a waiter's attempt to start, from one phase to the next."""

from dataclasses import dataclass, field

from extender.gangs.verdict import Notice, Search, Verdict
from extender.objects.reasons import Reason
from extender.objects.shapes import Shape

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

    def rest(self, now: float, first: float, longest: float = _LONGEST_REST_SECONDS) -> None:
        self.resting_until = now + backoff(self.setbacks, first, longest)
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
class PreemptionMemory:
    searches: dict[str, Search] = field(default_factory=dict)  # by remedy
    evicted: tuple[float, set[str]] | None = None  # when, and whom
    rounds: int = 0
    futile: bool = False  # the room was cleared, and the work still did not start


@dataclass(slots=True)
class Attempt:
    """Forgotten when the work starts, or has no pod left to place."""

    feedback: SchedulerFeedback = field(default_factory=SchedulerFeedback)
    backoff: Backoff = field(default_factory=Backoff)
    preemption: PreemptionMemory = field(default_factory=PreemptionMemory)
    waiting_since: float | None = None
    verdict: Verdict | None = None  # None once the waiter has changed
    told: Notice | None = None
    arrivals_over: bool = False  # room is booked ahead only once
