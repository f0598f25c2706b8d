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
from extender.engine.binding import Binder
from extender.engine.effects import Count
from extender.engine.waking import Waker
from extender.engine.world import World
from extender.gangs.gang import Gang
from extender.gangs.lifecycle import State, Trigger
from extender.gangs.pieces import consume, pieces
from extender.gangs.reservation import Reservation, Seat
from extender.gangs.selection import selections
from extender.planning.planner import plan
from extender.planning.shapes import Demand, Shape
from extender.planning.view import GaveUp, NoFit, Plan, View
from extender.policies.base import Refusal

SCHEDULER_REFUSED = Reason(
    Code.SCHEDULER_REFUSED,
    "the scheduler refused the node, for a rule that Gangway does not model",
    remedy="Look at the members' topology spread constraints, volumes and resource claims.",
)


@dataclass(frozen=True, slots=True)
class Wish:
    """Whom to find room for."""

    members: Sequence[Pod]
    demand: Demand  # the members, those still to come, and the pieces
    pieces: Demand


class Seating:
    def __init__(self, world: World, binder: Binder, waker: Waker) -> None:
        self._world, self._binder, self._waker = world, binder, waker

    def wish(self, gang: Gang, members: Sequence[Pod], to_come: Demand | None = None) -> Wish:
        demand = gang.demand(members)
        rest: Counter[Shape] = Counter()
        if to_come:
            demand.update(to_come)
        # Once members are bound, minResources has been judged, and finishing comes first.
        elif gang.spec and gang.spec.min_resources and gang.roster.waiting and not gang.roster.bound:
            seats = gang.reservation.hold.slots if gang.reservation else ()
            covering = (*members, *gang.roster.succeeded.values(), *(seat.pod for seat in seats))
            first = gang.shape(next(iter(gang.roster.waiting.values())))
            rest = pieces(gang.spec.min_resources, (pod.requests for pod in covering), first)
        return Wish(members, demand + rest, rest)

    def view(self, gang: Gang, room: Room, shapes: Iterable[Shape]) -> View:
        world, now = self._world, self._world.clock()
        barred = {}
        for shape, nodes in gang.attempt.refused.items():
            rows = world.nodes.rows(node for node, until in nodes.items() if until > now)
            if len(rows := rows[rows >= 0]):
                barred[shape] = [Refusal(np.isin(np.arange(world.nodes.size), rows), SCHEDULER_REFUSED)]
        keys = {key for shape in shapes for key in shape.closeness if key}
        anchors = self._anchors(gang) if keys else {}
        return View(world.ledger, world.ranking, room, world.config.topology.levels, barred, anchors)

    def find(
        self, gang: Gang, members: Sequence[Pod], needed: int, offered: Mapping[Shape, Mask] | None = None
    ) -> tuple[Wish, Plan | NoFit | GaveUp]:
        """Room for all members if it is free, else for `needed` of them, if need be at lower tiers' expense."""
        ledger, tier = self._world.ledger, gang.rank.tier
        view = self.view(gang, ledger.room(), gang.demand(members))
        for shape, mask in (offered or {}).items():
            view = replace(view, barred={**view.barred, shape: [Refusal(~mask, SCHEDULER_REFUSED)]})
        if len(members) > needed:
            wish = self.wish(gang, members)
            if isinstance(found := plan(wish.demand, view), Plan):
                return wish, found
        views = [view, replace(view, room=ledger.room(tier))] if ledger.yields_to(tier) else [view]
        for view in views:
            for chosen in selections(gang, members, needed, view):
                wish = self.wish(gang, chosen)
                if isinstance(found := plan(wish.demand, view), Plan):
                    return wish, found
        return wish, found

    def book(self, gang: Gang, wish: Wish, found: Plan, kind: HoldKind, seconds: float) -> Reservation:
        """Add the plan's seats to the gang's reservation. Only a new one gets the kind and the time."""
        world, now = self._world, self._world.clock()
        assert gang.spec
        self.drop_claim(gang)
        if gang.reservation is None:
            gang.reservation = Reservation(world.ledger, Hold(gang, kind, gang.rank, now + seconds), gang.spec, now)
        reservation = gang.reservation
        members: defaultdict[Shape, list[Pod]] = defaultdict(list)
        for pod in reversed(wish.members):
            members[gang.shape(pod)].append(pod)
        displacing = world.ledger.yields_to(gang.rank.tier)
        for shape, nodes in found.nodes.items():
            for node in nodes:
                seat = reservation.add(shape, node)
                if members[shape]:
                    reservation.assign(seat, members[shape].pop().uid)
                    if gang.expected:
                        consume(world.ledger, gang.expected, shape.requests, node)
                elif shape in wish.pieces:
                    reservation.set_aside(seat)
                if displacing:
                    world.ledger.disturb(node)
        world.review(gang)
        return reservation

    def replan(self, gang: Gang, moving: Sequence[Seat], offered: Mapping[Shape, Mask] | None = None) -> bool:
        """Seat as many members as the gang lacks. Of those that have a seat, only these may get another."""
        reservation = gang.reservation
        assert reservation
        members = [gang.roster.members[seat.member] for seat in moving] + gang.unseated()
        staying = len(reservation.seats) - len(moving)
        needed = max(len(moving) if gang.started else gang.shortfall - staying, 0)
        if len(members) < needed:
            return False
        old = [*moving, *reservation.unassigned()]
        with self._world.ledger.lifted(old):
            wish, found = self.find(gang, members, needed, offered)
        if not isinstance(found, Plan):
            return False
        self._exchange(gang, old, wish, found)
        return True

    def move(self, gang: Gang, seat: Seat, offered: Mask) -> bool:
        """Put one seat on another node, if one of these has free room."""
        pod = gang.roster.members[seat.member]
        demand = {gang.shape(pod): 1}
        with self._world.ledger.lifted([seat]):
            view = self.view(gang, self._world.ledger.room(), demand)
            found = plan(demand, replace(view, within=offered, barred={}))
        if not isinstance(found, Plan):
            return False
        self._exchange(gang, [seat], Wish([pod], demand, {}), found)
        return True

    def unseat(self, gang: Gang, seat: Seat, reason: Reason) -> None:
        assert gang.reservation
        self.send_away(gang, seat.member, reason)
        gang.reservation.cancel(seat)
        gang.cause = reason
        self._world.review(gang)

    def hang_up(self, gang: Gang, uid: str) -> None:
        """The scheduler has forgotten this member's node: it restarted, or its bind call timed out."""
        if gang.reservation and uid in gang.reservation.seats:
            self._binder.refuse(uid, Reason(Code.STARTING, "the pod is being scheduled again"))
            gang.reservation.reopen(uid)

    def send_away(self, gang: Gang, uid: str, reason: Reason) -> None:
        self._binder.refuse(uid, reason)
        if pod := gang.roster.members.get(uid):
            self._waker.withdraw(pod)

    def release(self, gang: Gang, reason: Reason) -> None:
        """Answer every held call with the reason, and free the seats."""
        if (reservation := gang.reservation) is None:
            return
        gang.reservation, gang.cause = None, reason
        for uid in reservation.seats:
            self.send_away(gang, uid, reason)
        self._world.ledger.drop(reservation.hold)
        if gang.state is not State.COMMITTING:
            gang.fire(Trigger.RELEASED)
        if reservation.seats and reservation.hold.kind is not HoldKind.ARRIVING:
            self._world.emit(Count("gang_released", reason.code))
        self._world.review(gang)

    def drop_claim(self, gang: Gang) -> None:
        if gang.claim:
            self._world.ledger.drop(gang.claim)
            gang.claim = None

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
        self.drop_claim(gang)
        self.drop_expected(gang)
        self._world.queue.discard(gang)

    def _exchange(self, gang: Gang, old: Sequence[Seat], wish: Wish, found: Plan) -> None:
        reservation = gang.reservation
        assert reservation
        moved = [seat.member for seat in old if seat.member]
        for seat in old:
            reservation.cancel(seat)
        self.book(gang, wish, found, reservation.hold.kind, 0)
        for uid in moved:
            if uid not in reservation.seats:
                self._waker.withdraw(gang.roster.members[uid])

    def _anchors(self, gang: Gang) -> dict[str, list[str]]:
        """Where the members are that already share a domain."""
        assert gang.spec
        placed = [(gang.spec.closeness_of(pod), pod.node) for pod in gang.roster.bound.values()]
        for uid in gang.writing:
            if node := self._world.ledger.node_of(uid):
                placed.append((gang.spec.closeness_of(self._world.cluster.pods[uid]), node))
        for slot in gang.reservation.hold.slots if gang.reservation else ():
            if isinstance(slot, Seat):
                placed.append((slot.shape.closeness, slot.node))
        anchors: defaultdict[str, list[str]] = defaultdict(list)
        for closeness, node in placed:
            for key in filter(None, closeness):
                anchors[key].append(node)
        return anchors
