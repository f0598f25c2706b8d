"""Books, moves and frees a gang's seats. It decides nothing about when; the other parts do."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from extender.cluster.holds import Hold, HoldKind, Slot
from extender.cluster.nodes import Mask
from extender.cluster.pods import Pod
from extender.cluster.reasons import Code, Reason
from extender.cluster.room import Room
from extender.cluster.shapes import Demand, Shape
from extender.engine.effects import Count
from extender.engine.world import World
from extender.engine.writes.binder import Binder
from extender.engine.writes.nominator import Nominator
from extender.gangs.gang import Gang
from extender.gangs.phases import State, Trigger
from extender.gangs.placeholders import consume, placeholders
from extender.gangs.reservation import MemberSlot, Reservation
from extender.gangs.selection import selections
from extender.planning.planner import plan
from extender.planning.view import GaveUp, NoFit, Plan, View
from extender.policies.base import Refusal

SCHEDULER_REFUSED = Reason(
    Code.SCHEDULER_REFUSED,
    "the scheduler refused the node, for a rule that Gangway does not model",
    remedy="Look at the members' topology spread constraints, volumes and resource claims.",
)


@dataclass(frozen=True, slots=True)
class PlanRequest:
    """Whom to find room for."""

    members: Sequence[Pod]
    demand: Demand  # the members, those still to come, and the pieces
    placeholders: Demand


class Reserver:
    def __init__(self, world: World, binder: Binder, nominator: Nominator) -> None:
        self._world, self._binder, self._nominator = world, binder, nominator

    def request(self, gang: Gang, members: Sequence[Pod], to_come: Demand | None = None) -> PlanRequest:
        demand = gang.demand(members)
        rest: Counter[Shape] = Counter()
        if to_come:
            demand.update(to_come)
        # Once members are bound, minResources has been judged, and finishing comes first.
        elif gang.spec and gang.spec.min_resources and gang.members.waiting and not gang.members.bound:
            assigned = gang.reservation.hold.slots if gang.reservation else ()
            covering = (*members, *gang.members.succeeded.values(), *(slot.pod for slot in assigned))
            first = gang.shape(next(iter(gang.members.waiting.values())))
            rest = placeholders(gang.spec.min_resources, (pod.requests for pod in covering), first)
        return PlanRequest(members, demand + rest, rest)

    def view(self, gang: Gang, room: Room, shapes: Iterable[Shape]) -> View:
        world, now = self._world, self._world.clock()
        barred = {}
        for shape, nodes in gang.attempt.refused.items():
            rows = world.nodes.rows(node for node, until in nodes.items() if until > now)
            if len(rows := rows[rows >= 0]):
                barred[shape] = [Refusal(np.isin(np.arange(world.nodes.size), rows), SCHEDULER_REFUSED)]
        keys = {key for shape in shapes for key in shape.topology if key}
        placed_domains = self._placed_domains(gang) if keys else {}
        return View(world.ledger, world.policies, room, world.config.topology.levels, barred, placed_domains)

    def find(
        self, gang: Gang, members: Sequence[Pod], needed: int, offered: Mapping[Shape, Mask] | None = None
    ) -> tuple[PlanRequest, Plan | NoFit | GaveUp]:
        """Room for all members if it is free, else for `needed` of them, if need be at lower tiers' expense."""
        ledger, tier = self._world.ledger, gang.rank.tier
        view = self.view(gang, ledger.room(), gang.demand(members))
        for shape, mask in (offered or {}).items():
            view = replace(view, barred={**view.barred, shape: [Refusal(~mask, SCHEDULER_REFUSED)]})
        if len(members) > needed:
            request = self.request(gang, members)
            if isinstance(found := plan(request.demand, view), Plan):
                return request, found
        views = [view, replace(view, room=ledger.room(tier))] if ledger.yields_to(tier) else [view]
        for view in views:
            for chosen in selections(gang, members, needed, view):
                request = self.request(gang, chosen)
                if isinstance(found := plan(request.demand, view), Plan):
                    return request, found
        return request, found

    def book(self, gang: Gang, request: PlanRequest, found: Plan, kind: HoldKind, seconds: float) -> Reservation:
        """Add the plan's seats to the gang's reservation. Only a new one gets the kind and the time."""
        world, now = self._world, self._world.clock()
        assert gang.spec
        self.drop_drain(gang)
        if gang.reservation is None:
            gang.reservation = Reservation(world.ledger, Hold(gang, kind, gang.rank, now + seconds), gang.spec, now)
        reservation = gang.reservation
        members: defaultdict[Shape, list[Pod]] = defaultdict(list)
        for pod in reversed(request.members):
            members[gang.shape(pod)].append(pod)
        displacing = world.ledger.yields_to(gang.rank.tier)
        for shape, nodes in found.nodes.items():
            for node in nodes:
                slot = reservation.add(shape, node)
                if members[shape]:
                    reservation.assign(slot, members[shape].pop().uid)
                    if gang.expected:
                        consume(world.ledger, gang.expected, shape.requests, node)
                elif shape in request.placeholders:
                    reservation.set_aside(slot)
                if displacing:
                    world.ledger.disturb(node)
        world.review(gang)
        return reservation

    def replan(self, gang: Gang, moving: Sequence[MemberSlot], offered: Mapping[Shape, Mask] | None = None) -> bool:
        """Seat as many members as the gang lacks. Of those that have a seat, only these may get another."""
        reservation = gang.reservation
        assert reservation
        members = [gang.members.all[slot.member] for slot in moving] + gang.without_slot()
        staying = len(reservation.assigned) - len(moving)
        needed = max(len(moving) if gang.started else gang.shortfall - staying, 0)
        if len(members) < needed:
            return False
        old = [*moving, *reservation.unassigned()]
        with self._world.ledger.lifted(old):
            request, found = self.find(gang, members, needed, offered)
        if not isinstance(found, Plan):
            return False
        self._exchange(gang, old, request, found)
        return True

    def move(self, gang: Gang, slot: MemberSlot, offered: Mask) -> bool:
        """Put one seat on another node, if one of these has free room."""
        pod = gang.members.all[slot.member]
        demand = {gang.shape(pod): 1}
        with self._world.ledger.lifted([slot]):
            view = self.view(gang, self._world.ledger.room(), demand)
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
        self._world.review(gang)

    def hang_up(self, gang: Gang, uid: str) -> None:
        """The scheduler has forgotten this member's node: it restarted, or its bind call timed out."""
        if gang.reservation and uid in gang.reservation.assigned:
            self._binder.refuse(uid, Reason(Code.STARTING, "the pod is being scheduled again"))
            gang.reservation.reopen(uid)

    def send_away(self, gang: Gang, uid: str, reason: Reason) -> None:
        self._binder.refuse(uid, reason)
        if pod := gang.members.all.get(uid):
            self._nominator.withdraw(pod)

    def release(self, gang: Gang, reason: Reason) -> None:
        """Answer every held call with the reason, and free the seats."""
        if (reservation := gang.reservation) is None:
            return
        gang.reservation, gang.cause = None, reason
        for uid in reservation.assigned:
            self.send_away(gang, uid, reason)
        self._world.ledger.drop(reservation.hold)
        if gang.state is not State.COMMITTING:
            gang.fire(Trigger.RELEASED)
        if reservation.assigned and reservation.hold.kind is not HoldKind.ARRIVING:
            self._world.emit(Count("gang_released", reason.code))
        self._world.review(gang)

    def drop_drain(self, gang: Gang) -> None:
        if gang.drain:
            self._world.ledger.drop(gang.drain)
            gang.drain = None

    def drop_expected(self, gang: Gang) -> None:
        if gang.expected:
            self._world.ledger.drop(gang.expected)
            gang.expected = None

    def expect(self, gang: Gang, slots: Iterable[tuple[Pod, str]], until: float) -> None:
        """Keep room for members of a started gang that are yet to be created."""
        gang.expected = hold = gang.expected or Hold(gang, HoldKind.EXPECTED, gang.current_rank(), until)
        hold.deadline = max(hold.deadline, until)
        for likeness, node in slots:
            self._world.ledger.book(Slot(hold, likeness, node))
        self._world.review(gang)

    def give_up_all(self, gang: Gang, reason: Reason) -> None:
        self.release(gang, reason)
        self.drop_drain(gang)
        self.drop_expected(gang)
        self._world.queue.discard(gang)

    def _exchange(self, gang: Gang, old: Sequence[MemberSlot], request: PlanRequest, found: Plan) -> None:
        reservation = gang.reservation
        assert reservation
        moved = [slot.member for slot in old if slot.member]
        for slot in old:
            reservation.cancel(slot)
        self.book(gang, request, found, reservation.hold.kind, 0)
        for uid in moved:
            if uid not in reservation.assigned:
                self._nominator.withdraw(gang.members.all[uid])

    def _placed_domains(self, gang: Gang) -> dict[str, list[str]]:
        """Where the members are that already share a domain."""
        assert gang.spec
        placed = [(gang.spec.topology_of(pod), pod.node) for pod in gang.members.bound.values()]
        for uid in gang.writing:
            if node := self._world.ledger.node_of(uid):
                placed.append((gang.spec.topology_of(self._world.cluster.pods[uid]), node))
        for slot in gang.reservation.hold.slots if gang.reservation else ():
            if isinstance(slot, MemberSlot):
                placed.append((slot.shape.topology, slot.node))
        placed_domains: defaultdict[str, list[str]] = defaultdict(list)
        for topology, node in placed:
            for key in filter(None, topology):
                placed_domains[key].append(node)
        return placed_domains
