"""What is known of each recorded pod, by namespace, until it has been told."""

from collections import deque
from dataclasses import dataclass, field

from extender.engine.history.waits import Waited
from extender.gangs.gang import Gang
from extender.history.meter import Charge, Meter
from extender.history.records import Eviction, Outcome
from extender.objects.pods import Pod

MOST_UNTOLD_ENDS = 50_000  # in a namespace


@dataclass(slots=True, eq=False)
class Stint:
    """One pod, from its coming to its end."""

    pod: Pod
    gang: Gang | None
    came: float
    started: float = 0
    ended: float = 0
    team: str = ""
    charge: Charge = ()  # nothing once its node has gone
    devices: Charge = ()  # what it had before that
    waited: Waited | None = None
    outcome: Outcome | None = None
    eviction: Eviction | None = None
    dead_node: bool = False
    due_again: float = 0  # when its wait is to be recorded anew


@dataclass(slots=True, eq=False)
class Journal:
    """Of one namespace."""

    meter: Meter = field(default_factory=Meter)
    open: dict[str, Stint] = field(default_factory=dict)  # by UID
    changed: dict[Stint, None] = field(default_factory=dict)  # the open ones that have news
    ended: deque[Stint] = field(default_factory=deque)
    dropped_until: float = 0

    @property
    def has_news(self) -> bool:
        return bool(self.changed or self.ended)

    @property
    def is_empty(self) -> bool:
        return not (self.open or self.ended) and self.meter.is_empty

    def close(self, stint: Stint) -> None:
        del self.open[stint.pod.uid]
        self.changed.pop(stint, None)
        self.ended.append(stint)
        if len(self.ended) > MOST_UNTOLD_ENDS:
            self.dropped_until = max(self.dropped_until, self.ended.popleft().ended)

    def forget_ends(self, before: float) -> None:
        self.ended = deque(stint for stint in self.ended if stint.ended >= before)
