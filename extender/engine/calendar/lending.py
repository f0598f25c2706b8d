"""The one rule for who else may use room that is set aside."""

import math
from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

from extender.cluster.scenario import Scenario
from extender.engine.calendar.book import Candidate, DrainBook, holds_of
from extender.engine.calendar.ends import START_SECONDS, Ends, ends_by
from extender.engine.calendar.limits import unlike
from extender.engine.calendar.reservations import Reservations
from extender.engine.env import Part
from extender.engine.preemption.victims import longest_grace
from extender.gangs.gang import Gang
from extender.gangs.waiter import Waiter
from extender.ledger.holds import KEPT_ROOM, Hold, HoldKind, Slot
from extender.ledger.nodes import Mask
from extender.objects.lifetimes import Basis, End, Terms
from extender.objects.pods import Pod
from extender.objects.shapes import Placement, shape_of
from extender.quotas.entitlement import SYSTEM_PRIORITY
from extender.rules.quota_limits import excesses


class Visit(NamedTuple):
    """How work that starts now would leave again."""

    end: End
    if_stopped: float  # when it would have left at the earliest; infinite unless it is interruptible


@dataclass(eq=False)
class Lending(Part):
    ends: Ends
    book: DrainBook
    reservations: Reservations

    def __post_init__(self) -> None:
        self._examples: WeakKeyDictionary[Waiter, tuple[int, list[Pod]]] = WeakKeyDictionary()

    def visit(self, pod: Pod, waiter: Waiter | None, at: float | None = None) -> Visit:
        pods, at = self._pods_of(pod, waiter), (at or self.timers.now()) + START_SECONDS
        is_stoppable = all(self.ends.limits.allowance(each).assured is not None for each in pods)
        grace = min(max(each.lifetime.grace for each in pods), longest_grace(self.config))
        return Visit(self.ends.if_started(pods, at), at + START_SECONDS + grace if is_stoppable else math.inf)

    def traits(self, waiter: Waiter) -> Hashable:
        """What its owner has said that bears on its visit."""
        pods, limits = self._pods_of(waiter.example, waiter) if waiter.example else (), self.ends.limits
        jobs = (job for pod in pods if (job := limits.job_of(pod)) and (job.deadline or not job.survives_eviction))
        ends = frozenset((job.deadline, job.deadline and job.started, job.survives_eviction) for job in jobs)
        return (frozenset(map(limits.wish, pods)), ends or None)

    def reserved(self) -> list[Hold]:
        return [hold for _, hold in self.reservations]

    def open_reservations(self, pod: Pod, waiter: Waiter | None, at: float | None = None) -> list[Hold]:
        """Those of its own team, and those that it would not hold up. It may wait and preempt there as anywhere."""
        if not self.reservations.exist:
            return []
        if _is_the_clusters(pod):
            return self.reserved()
        visit, now = self.visit(pod, waiter, at), at or self.timers.now()
        return [
            hold
            for reservation, hold in self.reservations
            if pod.namespace in reservation.teams
            or visit.if_stopped < reservation.start
            or ends_by(visit.end, reservation.start, now)
        ]

    def lent_reservations(self, pod: Pod, waiter: Waiter | None, _: object = None) -> list[Hold]:
        """Once a team's has begun, interruptible work gets only what is idle there, whatever its priority."""
        others = [hold for it, hold in self.reservations if it.teams and pod.namespace not in it.teams]
        if not others or self.visit(pod, waiter).if_stopped == math.inf:
            return []
        return [hold for hold in others if not self.reservations.is_being_entered(hold)]

    def lent_spares(self, pod: Pod, waiter: Waiter | None, on: Container[str] | None = None) -> list[Hold]:
        """To interruptible work, until their gang has a member that waits. A higher tier takes them outright."""
        spares = self.cluster.ledger.spares
        if not spares or self.visit(pod, waiter).if_stopped == math.inf:
            return []
        tier, own = (waiter.rank if waiter else self.cluster.rank_of(pod)).tier, self.gangs.of(pod.uid)
        return [
            hold
            for hold in spares
            if isinstance(hold.owner, Gang) and hold.owner is not own and not hold.owner.open_spares
            if tier <= hold.rank.tier and (on is None or any(slot.node in on for slot in hold.slots))
        ]

    def open_kept_room(self, pod: Pod, waiter: Waiter | None) -> list[Hold]:
        quotas = self.cluster.quotas
        is_lent = quotas.enforced and quotas.tree.kept and self.visit(pod, waiter).if_stopped < math.inf
        return [KEPT_ROOM] if is_lent else []

    def lent_drains(self, pod: Pod, waiter: Waiter | None, on: Container[str] | None = None) -> list[Hold]:
        """Those whose idle room it may have, if it starts at once. What a higher tier takes is no loan."""
        if not (self.book.had_drains and self.config.claims.backfill):
            return []
        visit, own = self.visit(pod, waiter), waiter or self.lone.of(pod.uid)
        tier = (waiter.rank if waiter else self.cluster.rank_of(pod)).tier
        drains = ((each, each.waiter.drain) for each in self.book.draining if each.waiter is not own)
        others = (each for each, hold in drains if hold and hold.rank.tier >= tier)
        return holds_of(each for each in others if self._lends(each, visit) and self._is_used(each, pod, on))

    def _is_used(self, drain: Candidate, pod: Pod, on: Container[str] | None) -> bool:
        if on is None or (drain.lacks_quota and self.book.share_a_max(drain.pod, pod)):
            return True
        return not drain.lacks_quota and any(slot.node in on for slot in drain.slots)

    def first_choice(self, pod: Pod) -> Mask | None:
        """A team fills its reservation first. Interruptible work goes there and to spares last."""
        spares = self.cluster.ledger.spares
        if not (self.reservations.exist or spares):
            return None
        if own := self.reservations.of_team(pod):
            return self.reservations.nodes_of(own)
        if self.ends.limits.allowance(pod).assured is None:
            return None
        elsewhere = self.cluster.nodes.live & ~self.reservations.nodes_of(self.reserved())
        gang = self.gangs.of(pod.uid)
        rows = self.cluster.nodes.rows(slot.node for hold in spares if hold.owner is not gang for slot in hold.slots)
        elsewhere[rows[rows >= 0]] = False
        return elsewhere

    def terms(self, pod: Pod, node: str, drains: Sequence[Hold]) -> Terms:
        lenders = [str(each.waiter) for each in self.book.draining if each.waiter.drain in drains] if drains else []
        spares = (slot.hold for slot in self.cluster.ledger.slots_on(node) if slot.hold.kind is HoldKind.SPARE)
        lenders += dict.fromkeys(str(hold.owner) for hold in spares if hold in drains)
        if self.reservations.exist:
            lenders += map(str, self.cluster.reserved_for_others(node, pod.namespace))
        if self.open_kept_room(pod, None) and self._takes_kept_room(pod, node):
            lenders.append(str(KEPT_ROOM.owner))
        return self.ends.limits.terms(pod, lenders)

    def _takes_kept_room(self, pod: Pod, node: str) -> bool:
        gang, slots = self.gangs.of(pod.uid), self.cluster.ledger.slots_on(node)
        own: list[Slot] = [it for it in slots if isinstance(it.hold.owner, Pod) and it.hold.owner.uid == pod.uid]
        own += filter(None, [gang.assigned.get(pod.uid)] if gang else ())
        scenario = Scenario(self.cluster).without(own).opening(self.cluster.ledger.drains)
        return any(each.limit.level is None for each in excesses([Placement(shape_of(pod), node)], scenario))

    def _lends(self, candidate: Candidate, visit: Visit) -> bool:
        if (expected := candidate.expectation(now := self.timers.now())) is None:
            return False
        at, basis, takes_guesses = expected
        if visit.if_stopped < (at if basis is Basis.DEADLINE else math.inf) and not candidate.has_doubts:
            return True
        if now < candidate.promised_for < visit.end.at:
            return False
        needed_at = at if basis < Basis.UNKNOWN else math.inf
        least_sure = Basis.HISTORY if takes_guesses else Basis.DEADLINE
        return ends_by(visit.end, needed_at, now, least_sure) or ends_by(visit.end, at, now, least_sure)

    def _pods_of(self, pod: Pod, waiter: Waiter | None) -> Sequence[Pod]:
        if not isinstance(waiter, Gang):
            return [pod]
        if (known := self._examples.get(waiter)) is None or known[0] != waiter.revision:
            known = self._examples[waiter] = (waiter.revision, unlike(waiter.members.waiting.values()))
        return known[1] or [pod]


def _is_the_clusters(pod: Pod) -> bool:
    """Any tenant can name a system priority, or a DaemonSet as an owner."""
    is_critical = pod.priority >= SYSTEM_PRIORITY and pod.namespace == "kube-system"
    return is_critical or (pod.tied_to_node and not pod.wants_devices)
