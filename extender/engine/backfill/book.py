"""Who waits for room, who of them has claimed nodes, and to whom that room is open meanwhile."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from extender.cluster.state import Cluster
from extender.config import Config
from extender.engine.backfill.ends import START_SECONDS, Ends
from extender.engine.backfill.start import Start
from extender.engine.timers import Timers
from extender.gangs.gang import Gang
from extender.gangs.queue import PendingGangs
from extender.ledger.holds import Hold, HoldKind, Rank, Slot
from extender.objects.lifetimes import Basis, End
from extender.objects.pods import Pod
from extender.objects.shapes import Demand
from extender.planning.drain import Opening

_OVERDUE_SECONDS = 24 * 3600  # after such a wait, age alone decides who claims
_MOST_DELAYS = 6  # fewer make a log without deadlines wait much longer: nodes then idle behind one long job
# A pod of unknown end is taken to go on for a quarter of its age, within these bounds.
_LEAST_PRESUMED_SECONDS, _MOST_PRESUMED_SECONDS = 300, 900


@dataclass(slots=True, eq=False)
class Waiter:
    """A gang or a lone pod that lacks room."""

    cluster: Cluster
    owner: Gang | Pod
    since: float
    demand: Demand
    examples: Sequence[Pod] = ()  # one of each kind of pod in it
    revision: int = 0  # of the gang, when the demand was taken
    hold: Hold | None = None
    opening: Opening | None = None
    first: bool = False  # no other claim has a better right to its nodes
    watched_from: float | None = None  # pods that start later have gone ahead of it
    awaited: Sequence[str] = ()  # the pods with an end that were in its way then
    passed: bool = False  # later pods alone have been in its way
    delays: int = 0  # how often, where their ends were only guessed
    ready_since: float | None = None  # its nodes have drained
    barred_until: float = 0

    @property
    def pod(self) -> Pod:
        return next(iter(self.demand)).pod

    @property
    def rank(self) -> Rank:
        return self.owner.rank.of_a_drain if isinstance(self.owner, Gang) else self.cluster.rank_of(self.owner)

    @property
    def slots(self) -> Iterable[Slot]:
        return self.hold.slots if self.hold else ()

    @property
    def wary(self) -> bool:
        """It has been put off too often to go by guesses."""
        return self.delays >= _MOST_DELAYS

    def start(self, now: float) -> Start | None:
        """If it has a claim."""
        return Start.of(self.opening, now, first=self.first) if self.opening and self.slots else None


@dataclass(eq=False)
class ClaimBook:
    config: Config
    cluster: Cluster
    queue: PendingGangs
    timers: Timers
    ends: Ends

    def __post_init__(self) -> None:
        self.waiters: dict[Gang | str, Waiter] = {}  # lone pods by UID
        self._claimants: dict[Waiter, None] = {}

    @property
    def claimants(self) -> list[Waiter]:
        """A hold can lose its slots anywhere in the engine."""
        return [waiter for waiter in self._claimants if waiter.slots]

    @property
    def had_claims(self) -> bool:
        """At the last review."""
        return bool(self._claimants)

    def waiter_of(self, unit: Gang | Pod) -> Waiter | None:
        return self.waiters.get(unit if isinstance(unit, Gang) else unit.uid)

    def is_waiting(self, waiter: Waiter) -> bool:
        owner = waiter.owner
        return self.waiter_of(owner) is waiter and (isinstance(owner, Pod) or owner in self.queue)

    def put(self, waiter: Waiter, opening: Opening) -> None:
        """Slots that the claim already has stay as they are."""
        ledger, wanted = self.cluster.ledger, Counter(opening.plan.placements)
        deadline = self.timers.now() + self.config.claims.renew_seconds
        hold = waiter.hold if waiter.hold and waiter.slots else Hold(waiter.owner, HoldKind.DRAIN, waiter.rank, 0)
        for slot in list(hold.slots):
            wanted[slot.placement] -= 1
            if wanted[slot.placement] < 0:
                ledger.cancel(slot)
        for placement in wanted.elements():
            ledger.book(Slot(hold, placement))
        ledger.regrade(hold, HoldKind.DRAIN, waiter.rank)
        hold.deadline, waiter.hold, waiter.opening = deadline, hold, opening
        self._claimants[waiter] = None
        if isinstance(waiter.owner, Gang):
            waiter.owner.drain = hold

    def drop(self, waiter: Waiter) -> None:
        if waiter.hold and waiter.hold in self.cluster.ledger.holds:
            self.cluster.ledger.drop(waiter.hold)
        if isinstance(waiter.owner, Gang) and waiter.owner.drain is waiter.hold:
            waiter.owner.drain = None
        waiter.hold = waiter.opening = waiter.ready_since = None
        self._claimants.pop(waiter, None)

    def remove(self, key: Gang | str) -> None:
        if waiter := self.waiters.pop(key, None):
            self.drop(waiter)
            if not self.waiters:
                self.timers.cancel("claims are due")

    def precedence(self, waiter: Waiter) -> Any:
        """The greatest claims first. The order of the queue counts until a waiter has been passed or is overdue."""
        rank = waiter.rank
        firm = self._is_firm(waiter)
        return (rank.tier, firm, rank.seniority if firm else self.queue.key(rank, waiter.pod))

    def passable(self, rank: Rank, pod: Pod) -> list[Waiter]:
        """The claimants of other teams that this work is ahead of in the order. Each can be passed once."""
        if not self._claimants or self.config.queue.order == "age":
            return []
        team_of, key = self.queue.order.team_of, self.queue.key
        return [
            each
            for each in self.claimants
            if each.rank.tier == rank.tier and not self._is_firm(each) and team_of(each.pod) != team_of(pod)
            if key(rank, pod) > key(each.rank, each.pod)
        ]

    def lenders(self, end: End) -> list[Waiter]:
        """The claimants that work which starts now and has this end would not put off."""
        if not self.config.claims.backfill or end.at == math.inf:
            return []
        return [each for each in self.claimants if end.at <= self.lends_until(each, end.basis)]

    def lends_until(self, claimant: Waiter, basis: Basis) -> float:
        opening, now = claimant.opening, self.timers.now()
        if opening is None or (basis is not Basis.DEADLINE and claimant.wary):
            return -math.inf
        # What Gangway merely infers may put off no start but one that is as unsure.
        if basis is Basis.HISTORY and opening.basis not in (Basis.HINT, Basis.HISTORY):
            return -math.inf
        if opening.basis is not Basis.UNKNOWN:
            return opening.at
        oldest = min(each.pod.started or now for each in opening.in_the_way if each.end.basis is Basis.UNKNOWN)
        return max(opening.at, now + min(max((now - oldest) / 4, _LEAST_PRESUMED_SECONDS), _MOST_PRESUMED_SECONDS))

    def open_to(self, pod: Pod, *, at_once: bool = True) -> list[Hold]:
        """The claims whose room a pod which goes alone may take, its own included."""
        if not self._claimants:
            return []
        end = self.ends.if_started([pod], self.timers.now() + START_SECONDS)
        claimants = (
            *self.passable(self.cluster.rank_of(pod), pod),
            *(self.lenders(end) if at_once else ()),
            self.waiters.get(pod.uid),
        )
        return holds_of(dict.fromkeys(filter(None, claimants)))

    def passable_by(self, gang: Gang) -> list[Hold]:
        member = next(iter(gang.members.waiting.values()), None) if self._claimants else None
        return holds_of(self.passable(gang.rank, member)) if member else []

    def reset(self) -> None:
        for key in list(self.waiters):
            self.remove(key)

    def _is_firm(self, waiter: Waiter) -> bool:
        overdue = self.timers.now() >= waiter.since + _OVERDUE_SECONDS
        return self.config.queue.order != "age" and (overdue or waiter.passed)


def holds_of(claimants: Iterable[Waiter]) -> list[Hold]:
    return [each.hold for each in claimants if each.hold]


def slots_of(claimants: Iterable[Waiter]) -> list[Slot]:
    return [slot for each in claimants for slot in each.slots]
