"""How a long queue is grouped, so that work on it grows with the kinds of waiter and not with their number."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from extender.gangs.waiter import Waiter
from extender.ledger.holds import Lead, Tier
from extender.objects.constraints import Constraints
from extender.objects.device_needs import NO_COSTS
from extender.objects.pods import Pod
from extender.objects.quantity import Bill, Requests, is_device
from extender.objects.shapes import Demand, Shape, shape_of

FRONT = 32  # of a lane: so many are looked at for drains, backfill and rotation


class Need(NamedTuple):
    """The least that must come about before a waiter can start. Many unlike waiters, of any team, have the same."""

    tier: Tier
    may_evict: bool
    pods: frozenset[tuple[Shape, int]]  # by their devices and their nodes alone
    needed: int  # so many of them must have room
    is_barred: Callable[[], bool] | None  # by a check
    expedited: bool = False


class Kind(NamedTuple):
    """Where counting shows no room for one waiter of a kind, there is none for the others."""

    need: Need
    traits: Hashable  # what features know of it, such as for how long it may run
    details: Hashable
    shares_verdicts: bool  # if one has to go on waiting for any other cause, so have the others


@dataclass(slots=True, eq=False)
class Entry:
    waiter: Waiter
    lane: "Lane"
    key: tuple[Lead, tuple[float, int], int]  # its rank when it joined, made unique
    asks: Bill | None = None


@dataclass(slots=True, eq=False)
class Lane:
    """One team's waiters of one kind, lowest rank first. Those with no verdict, or room of their own, have no kind."""

    team: str
    kind: Kind | None
    entries: list[Entry] = field(default_factory=list)
    due: list[Entry] = field(default_factory=list)  # those still to be visited in this pass
    is_retried: bool = False  # in this pass it is decided again, whatever counting says

    def front(self) -> Iterator[Waiter]:
        """The first come first. A lane of no kind is all front."""
        return iter([entry.waiter for entry in islice(reversed(self.entries), self.kind and FRONT)])


def first_that_fit(lanes: Iterable[Lane], fits: Callable[[Waiter], bool]) -> list[Waiter]:
    """The front of several lanes together. In a lane of a kind all fit, or none."""
    found: list[Waiter] = []
    front: list[Entry] = []
    for lane in sorted((lane for lane in lanes if lane.entries), key=lambda lane: lane.entries[-1].key, reverse=True):
        if lane.kind is None:
            found += filter(fits, lane.front())
        elif len(front) == FRONT and lane.entries[-1].key < front[-1].key:
            break
        elif fits(lane.entries[-1].waiter):
            front = sorted(front + lane.entries[-FRONT:], key=attrgetter("key"), reverse=True)[:FRONT]
    return found + [entry.waiter for entry in front]


def roughly(demand: Demand) -> frozenset[tuple[Shape, int]]:
    """A demand that fits wherever this one does, and that the jobs of a sweep have in common."""
    counts: dict[Shape, int] = {}
    for shape, count in demand.items():
        rough = _rough(shape.pod, shape.requests, shape.constraints)
        counts[rough] = counts.get(rough, 0) + count
    return frozenset(counts.items())


def _rough(pod: Pod, requests: Requests, own: Constraints) -> Shape:
    devices = tuple(each for each in requests if is_device(each[0]))
    of_nodes = Constraints(own.selector, own.node_affinity, own.tolerations)
    return replace(
        shape_of(pod), requests=devices or requests, constraints=of_nodes, scored_as=None, device_costs=NO_COSTS
    )
