"""Room that an administrator has booked, as a Reservation or as a mark on a node says it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from extender.objects import annotations, kinds
from extender.objects.kinds import Raw, Ref
from extender.objects.pods import format_time, parse_time
from extender.objects.quantity import DEVICE_CLASS_PREFIX, DRA_PREFIX, Requests, amounts, as_requests
from extender.objects.reasons import Code, Reason
from extender.objects.remedies import any_of, by_administrator, by_owner, waiting
from extender.objects.selectors import Selector, label_selector

GKE_MAINTENANCE = "cloud.google.com/scheduled-maintenance-time"
MAINTENANCE_PLANNED, MAINTENANCE_IN_PROGRESS = "MaintenancePlanned", "MaintenanceInProgress"


@dataclass(frozen=True, slots=True)
class Reservation:
    name: str
    start: float  # infinite for maintenance whose time nobody has given
    end: float  # infinite for maintenance that lasts until the mark is taken off its nodes
    selector: Selector = ()
    teams: tuple[str, ...] = ()  # namespaces; with none, it is for maintenance
    amount: Requests = ()  # with none, all of the nodes that it selects
    reason: str = ""
    created: float = 0
    ref: Ref | None = None  # None if the nodes themselves tell of it
    problem: str = ""  # why it books nothing
    status: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def kind(self) -> str:
        return "reservation" if self.teams else "maintenance"

    def phase(self, now: float) -> str:
        return "Planned" if now < self.start else "Active" if now < self.end else "Ended"

    def refusal(self, subject: str, now: float) -> Reason:
        """For work that would fit but for this."""
        times = {"reservedFrom": self.start, "reservedUntil": self.end}
        evidence = {"reservation": self.name} | {key: format_time(at) for key, at in times.items() if 0 < at < math.inf}
        ways = [f"give it a {annotations.TIME_LIMIT} of 15m or less"] * (self.start == math.inf)
        if now < self.start < math.inf:
            ways.append(f"give it a {annotations.TIME_LIMIT} that ends before {format_time(self.start)}")
        ways += [f"mark it {annotations.INTERRUPTIBLE}, with a grace period that ends in time"] * (
            bool(self.teams) or now < self.start
        )
        steps = list(map(by_owner, ways))
        if self.end < math.inf:  # before it begins, to fit in ahead of it is much the sooner way
            steps.insert(len(steps) if now < self.start else 0, waiting("wait until that is over"))
        remedy = any_of(*steps or [by_administrator("end it, or add nodes outside it")])
        return Reason(Code.ROOM_RESERVED, f"{subject} would run into {self}", evidence, remedy)


def parse_reservation(raw: Raw) -> Reservation:
    metadata, spec = raw["metadata"], raw.get("spec") or {}
    teams, start, end, amount, problem = tuple(spec.get("teams") or ()), 0.0, 0.0, as_requests({}), ""
    try:
        start, end = parse_time(spec.get("start")), parse_time(spec.get("end"))
        given = amounts(spec.get("amount")).items()
        amount = as_requests({name.replace(DEVICE_CLASS_PREFIX, DRA_PREFIX): each for name, each in given})
    except (ValueError, TypeError) as error:
        problem = f"its times or its amount cannot be read: {error}"
    if not problem and not 0 < start < end:
        problem = "it needs a spec.start and a later spec.end"
    elif bool(teams) == bool(spec.get("maintenance")):
        problem = "it needs either spec.teams or spec.maintenance"
    elif spec.get("amount") and not (teams and amount):
        problem = problem or "spec.amount must be above 0, and is only for teams"
    return Reservation(
        name=metadata["name"],
        start=start,
        end=end,
        selector=label_selector(spec.get("nodeSelector") or {}),
        teams=teams,
        amount=amount,
        reason=str(spec.get("reason") or ""),
        created=parse_time(metadata.get("creationTimestamp")),
        ref=Ref(kinds.RESERVATIONS, "", metadata["name"], metadata.get("uid", "")),
        problem=problem,
        status=raw.get("status") or {},
    )


def maintenance_of(node: Raw) -> float | None:
    """When the node says that its maintenance begins: 0 if it has begun, and infinite if it names no time."""
    conditions = (node.get("status") or {}).get("conditions") or ()
    true = {each.get("type") for each in conditions if each.get("status") == "True"}
    if MAINTENANCE_IN_PROGRESS in true:
        return 0
    if (label := ((node.get("metadata") or {}).get("labels") or {}).get(GKE_MAINTENANCE)) is not None:
        return int(label) if label.isdecimal() and len(label) <= 10 else math.inf
    return math.inf if MAINTENANCE_PLANNED in true else None
