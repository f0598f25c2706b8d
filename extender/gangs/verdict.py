"""What is to be done for work that waits. Deciding makes one of these, acting carries it out, and reports read it."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

from extender.ledger.holds import Hold
from extender.objects.pods import Pod
from extender.objects.reasons import Reason
from extender.objects.shapes import Demand, Shape
from extender.planning.rights import Right
from extender.planning.victims import Eviction
from extender.planning.view import Plan


@dataclass(frozen=True, slots=True)
class PlanRequest:
    """Whom to find room for."""

    members: Mapping[Pod, Shape]
    demand: Demand  # the members, those still to come, and the placeholders
    rest: Mapping[str, int] = field(default_factory=dict)  # what minResources asks for beyond the members
    placeholders: Demand = field(default_factory=dict)

    def with_placeholders(self, rest: Mapping[str, int], placeholders: Demand) -> "PlanRequest":
        return PlanRequest(self.members, Counter(self.members.values()) + Counter(placeholders), rest, placeholders)


class Objection(NamedTuple):
    """A check's refusal, and what ends it. The waiter is also asked again when it changes and when room opens."""

    reason: Reason
    until: float = math.inf
    evictions_lift: bool = False  # as for a quota at its max, which has room again once some of its pods have gone
    stands: Callable[[], bool] | None = None  # spares a long queue the checks; waiters whose tests are equal share one


def until_it_changes() -> bool:
    """The `stands` of an objection that no room can lift."""
    return True


class Search(NamedTuple):
    """Searches for victims that came to nothing. They are slow, so the evidence of the last stands for a while."""

    tries: int = 0
    again_at: float = 0
    evidence: Mapping[str, object] = {}
    budgets_since: float | None = None  # from then on, only disruption budgets have been in the way


class Notice(NamedTuple):
    """An event for the waiter's owner."""

    reason: str
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Start:
    """There is room now."""

    request: PlanRequest
    plan: Plan
    as_of: int  # the ledger's changes when planning began
    lenders: Sequence[Hold] = ()  # the drains whose room it is lent


@dataclass(frozen=True)
class Evict:
    """There is room once these pods have left."""

    request: PlanRequest
    eviction: Eviction
    reason: Reason  # why there is none now
    right: Right
    past_budgets: bool = field(default=False, kw_only=True)  # they have held it up for as long as they may


@dataclass(frozen=True)
class Wait:
    reason: Reason
    again_at: float = math.inf  # when the verdict may change without any event
    objection: Objection | None = None
    unmet: tuple[Demand, int] | None = None  # the pods that found no room, and how many of them must
    searches: Mapping[str, Search] = field(default_factory=dict)  # by the remedy that made them
    notice: Notice | None = None
    schedulers_choice: Eviction | None = None  # what the scheduler's own preemption will do, once it tries the pod
    retry_at: float = math.inf  # when to look for a change that no event announces. The first of like waiters does.

    def noting(self, **evidence: object) -> Self:
        return replace(self, reason=self.reason.noting(**evidence)) if evidence else self

    def until(self, when: float) -> Self:
        return replace(self, again_at=when) if when < self.again_at else self

    def retrying(self, when: float) -> Self:
        return replace(self, retry_at=when) if when < self.retry_at else self


@dataclass(frozen=True, kw_only=True)
class Drain(Wait):
    """Running pods are in the way, so nodes may drain for it."""

    request: PlanRequest


@dataclass(frozen=True, kw_only=True)
class AskForNodes(Wait):
    """More nodes would start it."""

    request: PlanRequest
    drains: bool  # today's nodes would do as well


Verdict = Start | Evict | Drain | AskForNodes | Wait


def waiting_fields(verdict: Wait) -> dict[str, Any]:
    """For making one kind of wait out of another."""
    return {each.name: getattr(verdict, each.name) for each in fields(Wait)}
