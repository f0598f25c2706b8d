"""Where features join the engine. The core calls what is listed here, and imports no feature."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any, NamedTuple

from extender.cluster.scenario import Scenario
from extender.gangs.gang import Gang
from extender.gangs.grouping import GangKey
from extender.gangs.round import Round
from extender.gangs.verdict import Evict, Objection, PlanRequest, Verdict, Wait
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Hold, Rank
from extender.ledger.nodes import Mask
from extender.objects.kinds import Kind, Raw
from extender.objects.lifetimes import NO_TERMS, Terms
from extender.objects.pods import Pod
from extender.planning.view import View
from extender.planning.work import Work


class Applicant(NamedTuple):
    """What a check is shown."""

    pods: Sequence[Pod]
    needed: int  # how many of them must have room
    waiter: Waiter | None = None  # None for a lone pod in filter or bind
    scenario: Scenario | None = None  # None for the cluster as it is

    @property
    def gang(self) -> Gang | None:
        return self.waiter if isinstance(self.waiter, Gang) else None


class Blocked(NamedTuple):
    """What a remedy is shown: work that does not fit now."""

    waiter: Waiter
    request: PlanRequest  # the least that would start it
    view: View


Check = Callable[[Applicant], Objection | None]
"""Says why work may have no room, however much is free. It changes nothing."""

Remedy = Callable[[Blocked, Wait], Work[Verdict]]
"""Is given the verdict so far, and answers with that or a better one. It changes nothing.

The cluster can change wherever it yields, so a remedy that evicts checks its choice again after the last yield.
"""

PodChanged = Callable[[Pod | None, Pod | None, Gang | None], None]
"""The pod before and after, and the gang that it was in before."""


class Urgency(IntEnum):
    """The order in which the engine takes up its tasks. Those up to QUEUE decide who gets room."""

    BOOKS = auto()  # counts that every answer rests on
    GANGS = auto()  # slots that no longer fit, waiters that have changed, and timers
    OPENINGS = auto()
    SPARES = auto()
    DRAINS = auto()  # before the queue, so that room which a drain needs is not given away first
    QUEUE = auto()
    CALENDAR = auto()  # what the passing of time has brought
    BACKFILL = auto()
    STATUS = auto()
    TIDYING = auto()
    REASONS = auto()


@dataclass(eq=False)
class Hooks:
    # The decision. Checks and remedies are asked in the order of their registration.
    checks: list[Check] = field(default_factory=list)
    checks_at_commit: list[Check] = field(default_factory=list)  # of what may have come to be forbidden since
    remedies: list[Remedy] = field(default_factory=list)
    schedulers_remedies: list[Remedy] = field(default_factory=list)  # what it will do without us
    ranks: list[Callable[[Waiter, Rank], Rank]] = field(default_factory=list)  # each may change its place in a tier
    # Holds of others whose room a pod may take, which may be asked for a waiter or only in filter.
    open_holds: list[Callable[[Pod, Waiter | None], Iterable[Hold]]] = field(default_factory=list)
    open_to_some: list[Callable[[], Iterable[Hold]]] = field(default_factory=list)  # all that those may give
    traits: list[Callable[[Waiter], Hashable]] = field(default_factory=list)  # all of a waiter that they go by
    lent_holds: list[Callable[[Pod, Waiter | None, Container[str] | None], Iterable[Hold]]] = field(
        default_factory=list
    )  # if it starts at once
    first_choice: list[Callable[[Pod], Mask | None]] = field(default_factory=list)  # nodes to try before all others

    # Acting on it.
    terms: Callable[[Pod, str, Sequence[Hold]], Terms] = lambda pod, node, lenders: NO_TERMS
    evictors: dict[type[Evict], Callable[[Any, Any], None]] = field(default_factory=dict)
    waits: list[Callable[[Waiter, Wait], None]] = field(default_factory=list)  # each acts on its own kind of wait

    # Events.
    applied: list[Callable[[Applicant], None]] = field(default_factory=list)  # work has come up for room
    waiter_left: list[Callable[[Waiter], None]] = field(default_factory=list)  # it has no pending pod left
    pod_changed: list[PodChanged] = field(default_factory=list)  # also on a standby
    pod_reported: list[Callable[[Pod | None, Pod, GangKey | None], None]] = field(
        default_factory=list
    )  # has ended or been restarted: as it was and is, before it is stored or forgotten
    pod_finished: list[Callable[[Pod], None]] = field(default_factory=list)  # one that was seen running
    pod_leaving: list[Callable[[Pod, Raw], None]] = field(default_factory=list)  # with its status, before it is stored
    pod_missed: list[Callable[[Pod, Raw], None]] = field(default_factory=list)  # it came and ended between two watches
    evicting: list[Callable[[Pod, Round], None]] = field(default_factory=list)  # the eviction is about to be sent
    object_changed: defaultdict[Kind, list[Callable[[], None]]] = field(default_factory=lambda: defaultdict(list))
    node_changed: list[Callable[[str], None]] = field(default_factory=list)  # its name; also on a standby
    room_opened: list[Callable[[], None]] = field(default_factory=list)
    activated: list[Callable[[], None]] = field(default_factory=list)
    reset: list[Callable[[], None]] = field(default_factory=list)  # forget all that a new process would not know

    # Each does one bounded piece of work, and says whether there was any.
    tasks: list[tuple[Urgency, Callable[[], bool]]] = field(default_factory=list)

    def ranked(self, waiter: Waiter, rank: Rank) -> Rank:
        for adjust in self.ranks:
            rank = adjust(waiter, rank)
        return rank

    def open_to(self, pod: Pod | None, waiter: Waiter | None) -> list[Hold]:
        return [hold for find in self.open_holds for hold in find(pod, waiter)] if pod else []

    def lent_to(self, pod: Pod, waiter: Waiter | None, on: Container[str] | None = None) -> list[Hold]:
        """With `on`, only those whose room it would take on these nodes."""
        return [hold for lend in self.lent_holds for hold in lend(pod, waiter, on)]

    def preferred_by(self, pod: Pod) -> Mask | None:
        return next((mask for choose in self.first_choice if (mask := choose(pod)) is not None), None)


def first_objection(checks: Iterable[Check], applicant: Applicant) -> Objection | None:
    for check in checks:
        if objection := check(applicant):
            return objection
    return None
