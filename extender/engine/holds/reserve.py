"""Books, moves and frees a gang's slots. It decides nothing about when; the other parts do."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from extender.cluster.holds import Hold, HoldKind, Slot
from extender.cluster.nodes import Mask
from extender.cluster.pods import Pod
from extender.cluster.reasons import Code, Reason
from extender.cluster.scenario import Scenario
from extender.cluster.shapes import Demand, Placement, Shape
from extender.cluster.state import Cluster
from extender.config import Config
from extender.engine.effects import Count
from extender.engine.outbox import Outbox
from extender.engine.timers import Timers
from extender.engine.workqueue import WorkQueue
from extender.engine.writes.binder import Binder
from extender.engine.writes.nominator import Nominator
from extender.gangs.gang import Gang
from extender.gangs.phases import Arriving, Committing, Incomplete, Queued
from extender.gangs.placeholders import consume, placeholders
from extender.gangs.queue import PendingGangs
from extender.gangs.reservation import MemberSlot, Reservation
from extender.gangs.selection import selections
from extender.planning.planner import plan
from extender.planning.view import GaveUp, NoFit, Plan, View
from extender.policies.base import Refusal
from extender.policies.policy_set import PolicySet

SCHEDULER_REFUSED = Reason(
    Code.SCHEDULER_REFUSED,
    "the scheduler refused the node, for a rule that Gangway does not model",
    remedy="Look at the members' topology spread constraints, volumes and resource claims.",
)


@dataclass(frozen=True, slots=True)
class PlanRequest:
    """Whom to find room for."""

    members: Sequence[Pod]
    demand: Demand  # the members, those still to come, and placeholders for minResources
    placeholders: Demand


@dataclass(eq=False)
class Reserver:
    config: Config
    cluster: Cluster
    queue: PendingGangs
    policies: PolicySet
    timers: Timers
    outbox: Outbox
    work: WorkQueue
    binder: Binder
    nominator: Nominator

    def request(
        self, gang: Gang, members: Sequence[Pod], scenario: Scenario, to_come: Demand | None = None
    ) -> PlanRequest:
        demand = gang.demand(members)
        rest: Counter[Shape] = Counter()
        if to_come:
            demand.update(to_come)
        # Once members are bound, minResources has been judged, and finishing comes first.
        elif gang.spec and gang.spec.min_resources and gang.members.waiting and not gang.members.bound:
            assigned = scenario.slots(gang.reservation.hold.slots) if gang.reservation else ()
            covering = (*members, *gang.members.succeeded.values(), *(slot.shape.pod for slot in assigned))
            first = gang.shape(next(iter(gang.members.waiting.values())))
            rest = placeholders(gang.spec.min_resources, (pod.requests for pod in covering), first)
        return PlanRequest(members, demand + rest, rest)

    def view(self, gang: Gang, scenario: Scenario, shapes: Iterable[Shape]) -> View:
        now = self.timers.now()
        barred = {}
        for shape, nodes in gang.attempt.feedback.refused.items():
            rows = self.cluster.nodes.rows(node for node, until in nodes.items() if until > now)
            if len(rows := rows[rows >= 0]):
                barred[shape] = [Refusal(np.isin(np.arange(self.cluster.nodes.size), rows), SCHEDULER_REFUSED)]
        keys = {key for shape in shapes for key in shape.topology if key}
        placed_domains = self._placed_domains(gang, scenario) if keys else {}
        return View(scenario, self.policies, self.config.topology.levels, barred, placed_domains)

    def find(
        self,
        gang: Gang,
        members: Sequence[Pod],
        needed: int,
        scenario: Scenario,
        offered: Mapping[Shape, Mask] | None = None,
    ) -> tuple[PlanRequest, Plan | NoFit | GaveUp]:
        """Room for all members if it is free, else for `needed` of them, if need be at lower tiers' expense."""
        ledger, tier = self.cluster.ledger, gang.rank.tier
        view = self.view(gang, scenario, gang.demand(members))
        for shape, mask in (offered or {}).items():
            view = replace(view, barred={**view.barred, shape: [Refusal(~mask, SCHEDULER_REFUSED)]})
        if len(members) > needed:
            request = self.request(gang, members, scenario)
            if isinstance(found := plan(request.demand, view), Plan):
                return request, found
        views = [view, view.of(scenario.for_tier(tier))] if ledger.yields_to(tier) else [view]
        for view in views:
            for chosen in selections(gang, members, needed, view):
                request = self.request(gang, chosen, scenario)
                if isinstance(found := plan(request.demand, view), Plan):
                    return request, found
        return request, found

    def new_reservation(self, gang: Gang, seconds: float) -> Reservation:
        """An empty one, for the phase that the gang is about to enter."""
        assert gang.spec
        now = self.timers.now()
        return Reservation(self.cluster.ledger, Hold(gang, HoldKind.RESERVED, gang.rank, now + seconds), gang.spec, now)

    def book(self, gang: Gang, request: PlanRequest, found: Plan) -> None:
        """Add the plan's slots to the gang's reservation."""
        reservation = gang.reservation
        assert reservation
        self.drop_drain(gang)
        members: defaultdict[Shape, list[Pod]] = defaultdict(list)
        for pod in reversed(request.members):
            members[gang.shape(pod)].append(pod)
        displacing = self.cluster.ledger.yields_to(gang.rank.tier)
        for placement in found.placements:
            slot, (shape, node) = reservation.add(placement), placement
            if members[shape]:
                reservation.assign(slot, members[shape].pop().uid)
                if gang.expected:
                    consume(self.cluster.ledger, gang.expected, shape.requests, node)
            elif shape in request.placeholders:
                reservation.set_aside(slot)
            if displacing:
                self.cluster.ledger.disturb(node)
        self.work.reconcile(gang)

    def replan(self, gang: Gang, moving: Sequence[MemberSlot], offered: Mapping[Shape, Mask] | None = None) -> bool:
        """Seat as many members as the gang lacks. Of those that have a seat, only these may get another."""
        reservation = gang.reservation
        assert reservation
        members = [gang.members.all[slot.member] for slot in moving] + gang.without_slot()
        staying = len(reservation.assigned) - len(moving)
        needed = max(len(moving) if gang.started else gang.quorum.missing() - staying, 0)
        if len(members) < needed:
            return False
        old = [*moving, *reservation.unassigned()]
        request, found = self.find(gang, members, needed, Scenario(self.cluster).without(old), offered)
        if not isinstance(found, Plan):
            return False
        self._exchange(gang, old, request, found)
        return True

    def move(self, gang: Gang, slot: MemberSlot, offered: Mask) -> bool:
        """Put one seat on another node, if one of these has free room."""
        pod = gang.members.all[slot.member]
        demand = {gang.shape(pod): 1}
        view = self.view(gang, Scenario(self.cluster).without([slot]), demand)
        found = plan(demand, replace(view, within=offered, barred={}))
        if not isinstance(found, Plan):
            return False
        self._exchange(gang, [slot], PlanRequest([pod], demand, {}), found)
        return True

    def revoke_slot(self, gang: Gang, slot: MemberSlot, reason: Reason) -> None:
        assert gang.reservation
        self.send_away(gang, slot.member, reason)
        gang.reservation.cancel(slot)
        gang.cause = reason
        gang.reservation.displaced = reason if reason.code is Code.DISPLACED else None
        gang.reservation.bind_failure = None
        self.work.reconcile(gang)

    def hang_up(self, gang: Gang, uid: str) -> None:
        """The scheduler has forgotten this member's node: it restarted, or its bind call timed out."""
        if gang.reservation and uid in gang.reservation.assigned:
            self.binder.refuse(uid, Reason(Code.STARTING, "the pod is being scheduled again"))
            gang.reservation.reopen(uid)

    def send_away(self, gang: Gang, uid: str, reason: Reason) -> None:
        self.binder.refuse(uid, reason)
        if pod := gang.members.all.get(uid):
            self.nominator.withdraw(pod)

    def release(self, gang: Gang, reason: Reason) -> None:
        """Answer every held call with the reason, and free the slots."""
        if (reservation := gang.reservation) is None:
            return
        if isinstance(gang.phase, Committing):
            gang.enter(Committing(None, gang.phase.whole), reason)
        else:
            gang.enter(Incomplete() if isinstance(gang.phase, Arriving) else Queued(), reason)
        for uid in reservation.assigned:
            self.send_away(gang, uid, reason)
        self.cluster.ledger.drop(reservation.hold)
        if reservation.assigned and reservation.hold.kind is not HoldKind.ARRIVING:
            self.outbox.emit(Count("gang_released", reason.code))
        self.work.reconcile(gang)

    def drop_drain(self, gang: Gang) -> None:
        if gang.drain:
            self.cluster.ledger.drop(gang.drain)
            gang.drain = None

    def drop_expected(self, gang: Gang) -> None:
        if gang.expected:
            self.cluster.ledger.drop(gang.expected)
            gang.expected = None

    def expect(self, gang: Gang, placements: Iterable[Placement], until: float) -> None:
        """Keep room for members of a started gang that are yet to be created."""
        gang.expected = hold = gang.expected or Hold(gang, HoldKind.EXPECTED, gang.current_rank(), until)
        hold.deadline = max(hold.deadline, until)
        for placement in placements:
            self.cluster.ledger.book(Slot(hold, placement))
        self.work.reconcile(gang)

    def give_up_all(self, gang: Gang, reason: Reason) -> None:
        self.release(gang, reason)
        self.drop_drain(gang)
        self.drop_expected(gang)
        self.queue.discard(gang)

    def _exchange(self, gang: Gang, old: Sequence[MemberSlot], request: PlanRequest, found: Plan) -> None:
        reservation = gang.reservation
        assert reservation
        moved = [slot.member for slot in old if slot.member]
        for slot in old:
            reservation.cancel(slot)
        self.book(gang, request, found)
        for uid in moved:
            if uid not in reservation.assigned:
                self.nominator.withdraw(gang.members.all[uid])

    def _placed_domains(self, gang: Gang, scenario: Scenario) -> dict[str, list[str]]:
        """Where the members are that already share a domain."""
        assert gang.spec
        placed = [(gang.spec.topology_of(pod), pod.node) for pod in gang.members.bound.values()]
        for uid in gang.writing:
            if node := self.cluster.ledger.node_of(uid):
                placed.append((gang.spec.topology_of(self.cluster.pods[uid]), node))
        if gang.reservation:
            placed += ((slot.shape.topology, slot.node) for slot in scenario.slots(gang.reservation.hold.slots))
        placed_domains: defaultdict[str, list[str]] = defaultdict(list)
        for topology, node in placed:
            for key in filter(None, topology):
                placed_domains[key].append(node)
        return placed_domains
