"""Brings each member of a reserved gang to its seat: invites it, and answers its filter call with one node."""

from extender.cluster.holds import HoldKind
from extender.cluster.pods import Pod
from extender.cluster.reasons import Code, Reason
from extender.engine.offer import Offer
from extender.engine.rescue import stray_hostnames
from extender.engine.seating import SCHEDULER_REFUSED, Seating
from extender.engine.waking import Waker
from extender.engine.world import World
from extender.gangs.gang import Gang
from extender.gangs.reservation import Reservation, Seat
from extender.planning.shapes import Shape, follows

_LONGEST_REFUSAL_SECONDS = 300
_LONGEST_REMINDER_SECONDS = 8


class Steering:
    def __init__(self, world: World, seating: Seating, waker: Waker) -> None:
        self._world, self._seating, self._waker = world, seating, waker

    def steer(self, gang: Gang, pod: Pod, offer: Offer, *, binding: bool = False) -> str | Reason:
        """The member's node among those offered. `pod` is the scheduler's copy, with the nomination that it saw."""
        reservation = gang.reservation
        assert reservation
        reservation.offered.add(pod.uid)
        seat = reservation.seats.get(pod.uid) or self._take_over(gang, reservation, pod, offer)
        if seat is None:
            return Reason(Code.STARTING, f"{gang} is starting with its minimum; further members follow")
        if objection := self._objection(reservation, pod, seat):
            self._remember_refusal(gang, seat)
            self._seating.unseat(gang, seat, Reason(Code.DISPLACED, f"{gang} lost node {seat.node}: {objection.text}"))
            return objection
        if seat.node not in offer:
            self._seating.hang_up(gang, pod.uid)
            if not self._swap(reservation, seat, offer):
                self._find_another(gang, pod, seat, offer, trial=binding or offer.names == [pod.nominated])
        seat = gang.reservation.seats.get(pod.uid) if gang.reservation else None
        if seat is None:
            return gang.reason or SCHEDULER_REFUSED
        if seat.node in offer:
            reservation.steer(pod.uid)
            return seat.node
        return Reason(Code.SLOT_NOT_OFFERED, f"{gang} has room for this pod on another node; it is tried there next")

    def invite(self, gang: Gang) -> None:
        """Wake, nominate and ungate the members that have a seat and may not know it."""
        reservation, now = gang.reservation, self._world.clock()
        assert reservation
        if now >= reservation.remind_at:
            self._remind(gang, reservation)
        if reservation.open:
            self._world.review_by(gang, reservation.remind_at)
        if not reservation.uninvited:
            return
        awaited = self._awaited_shapes(reservation)
        for uid in list(reservation.uninvited):
            seat, pod = reservation.seats[uid], gang.roster.members[uid]
            if any(follows(seat.shape, leader) for leader in awaited):
                continue
            del reservation.uninvited[uid]
            if is_follower(reservation, seat):
                reservation.followers_invited_at = now
            asleep = self._waker.asleep(pod) or uid in self._waker.nominated
            node = seat.node if self._wants_nomination(reservation, seat, pod, asleep) else ""
            if node or asleep:
                self._waker.wake(pod, node)
            if reservation.hold.kind is HoldKind.RESERVED:
                self._waker.ungate(pod)

    def _objection(self, reservation: Reservation, pod: Pod, seat: Seat) -> Reason | None:
        """The plan asks the policies about each shape alone. This asks again, counting the siblings that came first."""
        world = self._world
        if not world.ranking.policies or (row := world.nodes.index.get(seat.node)) is None:
            return None
        later = [
            other for other in reservation.sharing_node(seat) if not other.member or other.member in reservation.open
        ]
        with world.ledger.lifted([seat, *later]):
            return next((why for refused, why in world.ranking.refusals(pod, in_gang=True) if refused[row]), None)

    def _remind(self, gang: Gang, reservation: Reservation) -> None:
        """A failed scheduling cycle wipes a nomination out, and a wake can cross a refusal."""
        for uid, seat in reservation.open.items() if reservation.reminders else ():
            lost = uid in self._waker.nominated and gang.roster.members[uid].nominated != seat.node
            if uid in self._waker.refused_at or (lost and gang.roster.members[uid].last_failure is not None):
                reservation.uninvited[uid] = None
        pause = min(0.5 * 2 ** min(reservation.reminders, 8), _LONGEST_REMINDER_SECONDS)
        reservation.reminders += 1
        reservation.remind_at = self._world.clock() + pause

    def _awaited_shapes(self, reservation: Reservation) -> set[Shape]:
        """Shapes that a sibling's affinity may select, and of which a member has yet to reach bind."""
        seats = reservation.seats.items()
        return {seat.shape for uid, seat in seats if seat.shape.selected_by and uid not in reservation.held}

    def _wants_nomination(self, reservation: Reservation, seat: Seat, pod: Pod, asleep: bool) -> bool:
        if not self._may_nominate(pod):
            return False
        # While victims leave, the nomination keeps other schedulers off their room.
        if reservation.hold.kind is HoldKind.PREEMPTING or stray_hostnames(self._world.cluster, pod):
            return True
        return self._world.nodes.sampled and (asleep or self._is_tied(reservation, seat))

    def _may_nominate(self, pod: Pod) -> bool:
        """The scheduler counts nominated pods in its spreading, and alone knows which nodes have DRA devices."""
        room = self._world.ledger.unused_room()
        return not pod.hard_spread and not any(room.is_dynamic(resource) for resource, _ in pod.requests)

    def _is_tied(self, reservation: Reservation, seat: Seat) -> bool:
        """Whether another node would be worse, so that it is worth a write to get this one offered."""
        shape = seat.shape
        if any(shape.closeness) or shape.constraints.affinity or shape.constraints.preferred_nodes:
            return True
        return self._world.config.gangs.compact and any(reservation.sharing_node(seat))

    def _take_over(self, gang: Gang, reservation: Reservation, pod: Pod, offer: Offer) -> Seat | None:
        """A member beyond the minimum is here, and the one that was planned for may never come."""
        shape = gang.shape(gang.roster.members[pod.uid])
        seats = (*reservation.vacant, *reservation.open.values())
        seat = next((seat for seat in seats if seat.shape == shape and seat.node in offer), None)
        if seat is not None:
            if seat.member:
                self._waker.withdraw(gang.roster.members[seat.member])
                reservation.vacate(seat)
            reservation.assign(seat, pod.uid)
        return seat

    def _swap(self, reservation: Reservation, seat: Seat, offer: Offer) -> bool:
        if seat.member in self._waker.nominated:
            return False
        for uid, other in reservation.open.items():
            if other.node in offer and uid not in self._waker.nominated and other.shape == seat.shape:
                reservation.swap(seat, other)
                return True
        for other in reservation.vacant:
            if other.node in offer and other.shape == seat.shape:
                uid = seat.member
                reservation.vacate(seat)
                reservation.assign(other, uid)
                return True
        return False

    def _find_another(self, gang: Gang, pod: Pod, seat: Seat, offer: Offer, *, trial: bool) -> None:
        """The seat's node is not offered. In a `trial` one node is put to us, which says nothing of the others."""
        reservation, seating = gang.reservation, self._seating
        assert reservation
        if any(follows(seat.shape, leader) for leader in self._awaited_shapes(reservation)):
            reservation.uninvited[pod.uid] = None
            return
        refused = not trial and (pod.nominated == seat.node or not offer.sampled)
        movable = trial or not self._is_tied(reservation, seat) or not self._may_nominate(pod)
        if (not refused or pod.hard_spread) and movable and seating.move(gang, seat, offer.mask):
            return
        # What a spread constraint allows changes with each sibling, so it is no verdict on the node.
        if trial or pod.hard_spread or not (refused or self._may_nominate(pod)):
            return
        if not refused:
            reservation.uninvited[pod.uid] = None
            self._world.review(gang)
            return

        self._remember_refusal(gang, seat)
        if reservation.hold.kind is HoldKind.ARRIVING:
            repaired = seating.move(gang, seat, offer.mask)
        else:
            # As few seats as possible move, since each one that does may need a new nomination.
            all_open, offered = list(reservation.open.values()), {seat.shape: offer.mask}
            repaired = (
                seating.replan(gang, [other for other in all_open if other.node == seat.node], offered)
                or seating.replan(gang, all_open, offered)
                or seating.move(gang, seat, offer.mask)
                or (offer.sampled and seating.replan(gang, all_open))
            )
        if not repaired:
            text = f"{gang}: the scheduler refused the nodes that have room for member {pod.name}"
            gang.attempt.arrivals_over = True
            seating.release(gang, Reason(Code.SCHEDULER_REFUSED, text, {"node": seat.node}, SCHEDULER_REFUSED.remedy))

    def _remember_refusal(self, gang: Gang, seat: Seat) -> None:
        """Briefly at first: the scheduler's cache may only be a moment behind ours."""
        attempt, now = gang.attempt, self._world.clock()
        until = now + min(2 ** min(attempt.setbacks, 10), _LONGEST_REFUSAL_SECONDS)
        attempt.setbacks += 1
        attempt.refused.setdefault(seat.shape, {})[seat.node] = until


def is_follower(reservation: Reservation, seat: Seat) -> bool:
    if not seat.shape.constraints.affinity:
        return False
    return any(follows(seat.shape, leader) for leader in {other.shape for other in reservation.seats.values()})
