"""Books, moves and frees a gang's slots. It decides nothing about when; the other parts do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from extender.engine.effects import Count
from extender.engine.env import Part
from extender.engine.holds.planner import Planner
from extender.engine.holds.speculation import Speculation
from extender.engine.writes.binder import Binder
from extender.engine.writes.nominator import Nominator
from extender.gangs.booking import Booking, MemberSlot
from extender.gangs.gang import Gang
from extender.gangs.phases import Arriving, Committing, Incomplete, Queued
from extender.gangs.placeholders import consume
from extender.gangs.rank_order import takers
from extender.gangs.verdict import PlanRequest
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Hold, HoldKind, Slot
from extender.ledger.nodes import Mask
from extender.objects.reasons import Code, Reason, Trait
from extender.objects.shapes import Placement, Shape
from extender.planning.alike import vicinity
from extender.planning.planner import plan
from extender.planning.view import Plan
from extender.planning.work import finish, finish_within

_STEPS_OF_A_REPAIR = 20_000  # a verb may be waiting; a longer one is left to the queue


@dataclass(eq=False)
class Booker(Part):
    binder: Binder
    nominator: Nominator
    planner: Planner
    speculation: Speculation

    def new_booking(self, gang: Gang, seconds: float) -> Booking:
        """An empty one, for the phase that the gang is about to enter."""
        assert gang.spec
        now = self.timers.now()
        return Booking(self.cluster.ledger, Hold(gang, HoldKind.STARTING, gang.rank, now + seconds), gang.spec, now)

    def book(self, gang: Gang, request: PlanRequest, found: Plan, *, recheck: bool = False) -> None:
        """Add the plan's slots to the gang's booking. With `recheck`, the cluster has changed since."""
        booking = gang.booking
        assert booking
        self.drop_drain(gang)
        self.drop_awaiting(gang)
        line = takers(found.placements, request.members, gang.seat, self.cluster.nodes, self.planner.levels)
        displacing = self.cluster.ledger.yields_to(gang.rank.tier)
        for placement, (member, rank) in zip(found.placements, line, strict=True):
            shape, node = placement
            slot = booking.add(placement, ordered=shape in found.ordered)
            slot.rank = rank
            if member:
                booking.assign(slot, member.uid)
                if gang.expected:
                    consume(self.cluster.ledger, gang.expected, shape.requests, node)
            elif shape in request.placeholders:
                booking.set_aside(slot)
            if displacing or recheck:
                self.cluster.ledger.disturb(node)
        self.work.reconcile(gang)

    def replan(self, gang: Gang, moving: Sequence[MemberSlot], offered: Mapping[Shape, Mask] | None = None) -> bool:
        """Give a slot to as many members as the gang lacks. Of those that have one, only these may get another."""
        booking = gang.booking
        assert booking
        members = [gang.members.all[slot.member] for slot in moving] + gang.eligible(gang.without_slot())
        quorum, staying = gang.quorum, booking.assigned.keys() - {slot.member for slot in moving}
        needed = max(len(moving) if gang.started else quorum.missing(staying), 0)
        if not (gang.started or quorum.met_by(staying | {pod.uid for pod in members})):
            return False
        old = [*moving, *booking.unassigned()]
        work = self.planner.find(gang, members, needed, self.planner.scenario_for(gang).without(old), offered)
        request, found = finish_within(work, _STEPS_OF_A_REPAIR) or (None, None)
        if not (request and isinstance(found, Plan)):
            return False
        self._exchange(gang, old, request, found)
        booking.lost_placeholder = False
        return True

    def move(self, gang: Gang, slot: MemberSlot, offered: Mask) -> bool:
        """Put one slot on another node, if one of these has free room."""
        request = gang.request([gang.members.all[slot.member]])
        scenario = self.planner.scenario_for(gang).without([slot])
        view = self.planner.view(gang, scenario, request.demand, near_siblings=False)
        found = finish(plan(request.demand, replace(view, within=offered, barred={})))
        if not isinstance(found, Plan):
            return False
        self._exchange(gang, [slot], request, found)
        return True

    def vicinity(self, slot: MemberSlot) -> Mask:
        """Where a slot can move to without leaving the model and the domain that the plan chose for it."""
        nodes = self.cluster.nodes
        return vicinity(nodes, self.planner.levels, slot.shape, slot.node) if self.config.gangs.compact else nodes.live

    def revoke_slot(self, gang: Gang, slot: MemberSlot, reason: Reason) -> None:
        assert gang.booking
        self.send_away(gang, slot.member, reason)
        gang.booking.lost_placeholder |= slot in gang.booking.placeholders
        gang.booking.cancel(slot)
        gang.cause = reason
        gang.booking.displaced = reason if reason.has(Trait.DISPLACED) else None
        gang.booking.bind_failure = None
        self.work.reconcile(gang)

    def hang_up(self, gang: Gang, uid: str) -> None:
        """The scheduler has forgotten this member's node: it restarted, or its bind call timed out."""
        if gang.booking and uid in gang.booking.assigned:
            self.binder.refuse(uid, Reason(Code.STARTING, "the pod is being scheduled again"))
            gang.booking.reopen(uid)

    def send_away(self, gang: Gang, uid: str, reason: Reason) -> None:
        self.binder.refuse(uid, reason)
        if pod := gang.members.all.get(uid):
            self.nominator.withdraw(pod)

    def release(self, gang: Gang, reason: Reason, *, own_doing: bool = False) -> None:
        """Answer every held call with the reason, and free the slots."""
        if (booking := gang.booking) is None:
            return
        if isinstance(gang.phase, Committing):
            gang.enter(Committing(None, gang.phase.whole), reason)
        else:
            gang.enter(Incomplete() if isinstance(gang.phase, Arriving) else Queued(), reason)
        for uid in booking.assigned:
            self.send_away(gang, uid, reason)
        now = self.timers.now()
        if booking.hold.kind is HoldKind.ARRIVING:
            self.speculation.charge(gang, booking.vacant, booking.made_at)
        elif self.work.active and not gang.rank.tier.finishing:
            gang.attempt.backoff.note_release(now, at_least=now - booking.made_at if own_doing else 0)
        self.cluster.ledger.drop(booking.hold)
        if booking.assigned and booking.hold.kind is not HoldKind.ARRIVING:
            self.outbox.emit(Count("gang_released", reason.code))
        self.work.reconcile(gang)

    def drop_drain(self, waiter: Waiter) -> None:
        if waiter.drain:
            self.cluster.ledger.drop(waiter.drain)
            waiter.drain = None

    def drop_awaiting(self, gang: Gang, *, in_vain: bool = False) -> None:
        if gang.awaiting:
            if in_vain:
                self.speculation.charge(gang, gang.awaiting.slots, gang.awaiting.since)
            self.cluster.ledger.drop(gang.awaiting)
            gang.awaiting = None

    def drop_expected(self, gang: Gang) -> None:
        if gang.expected:
            self.speculation.charge(gang, gang.expected.slots, gang.expected.since)
            self.cluster.ledger.drop(gang.expected)
            gang.expected = None

    def expect(self, gang: Gang, placements: Sequence[Placement], until: float) -> None:
        """Keep room for members of a started gang that are yet to be created."""
        now = self.timers.now()
        if not (
            gang.spec
            and self.speculation.allows(gang, len(placements) + len(gang.expected.slots if gang.expected else ()))
        ):
            return
        gang.expected = hold = gang.expected or Hold(gang, HoldKind.EXPECTED, gang.current_rank(now), until, now)
        hold.deadline = max(hold.deadline, min(until, hold.since + gang.spec.timeout))
        for placement in placements:
            self.cluster.ledger.book(Slot(hold, placement))
        self.work.reconcile(gang)

    def give_up_all(self, gang: Gang, reason: Reason) -> None:
        self.release(gang, reason)
        self.drop_drain(gang)
        self.drop_awaiting(gang, in_vain=True)
        self.drop_expected(gang)
        self.queue.discard(gang)

    def _exchange(self, gang: Gang, old: Sequence[MemberSlot], request: PlanRequest, found: Plan) -> None:
        booking = gang.booking
        assert booking
        moved = [slot.member for slot in old if slot.member]
        for slot in old:
            booking.cancel(slot)
        self.book(gang, request, found)
        for uid in moved:
            if uid not in booking.assigned:
                self.nominator.withdraw(gang.members.all[uid])
