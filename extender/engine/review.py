"""Looks at one gang as it stands and takes the next step. Every event that touches a gang ends here."""

from dataclasses import dataclass

from extender.cluster.holds import HoldKind
from extender.cluster.reasons import Code, Reason, some_of
from extender.config import LONGEST_HOLD_SECONDS
from extender.engine.admission import Admission, wanting_seats
from extender.engine.arriving import Arrivals
from extender.engine.committing import Committer
from extender.engine.deadlines import Deadlines
from extender.engine.preempting import Preempter
from extender.engine.seating import Seating
from extender.engine.starting import Starter
from extender.engine.steering import Steering
from extender.engine.waits import Waits
from extender.engine.waking import Waker
from extender.engine.world import World
from extender.gangs.completeness import blocker, hindrances
from extender.gangs.gang import Attempt, Gang
from extender.gangs.lifecycle import State, Trigger
from extender.gangs.reservation import Reservation
from extender.planning.shapes import Shape


@dataclass(frozen=True, slots=True)
class Reviewer:
    world: World
    seating: Seating
    steering: Steering
    admission: Admission
    arrivals: Arrivals
    committer: Committer
    deadlines: Deadlines
    preempter: Preempter
    starter: Starter
    waits: Waits
    waker: Waker

    def review(self, gang: Gang) -> None:
        world = self.world
        world.unreviewed.pop(gang, None)
        if gang.writing and not gang.started:  # a commit runs to its end, whatever happens meanwhile
            return
        gang.spec = world.gangs.spec_of(gang)
        if gang.roster.members and not gang.roster.ours:
            self._set_aside(gang)
            return
        self.starter.follow(gang)
        if world.gangs.discard_if_empty(gang):
            self._set_aside(gang)
            return
        self._rank(gang)
        if gang.expected and (not gang.expected.slots or world.clock() >= gang.expected.deadline):
            self.seating.drop_expected(gang)
        elif gang.expected:
            world.review_by(gang, gang.expected.deadline)

        self._seat_newcomers(gang)
        if why := blocker(gang, world.cluster.volumes):
            self._tend_blocked(gang, why)
        elif gang.started:
            self._tend_started(gang)
        elif gang.reservation:
            self._tend_reserved(gang, gang.reservation)
        else:
            self._enqueue(gang)
        world.publish(gang)

    def _set_aside(self, gang: Gang) -> None:
        self.seating.give_up_all(gang, Reason(Code.TOO_FEW_MEMBERS, f"{gang} has no member left for this scheduler"))
        gang.reset()
        self.world.timers.cancel(("review", gang))

    def _rank(self, gang: Gang) -> None:
        # A reserved gang keeps its place: finding it anew for each member's bind would be quadratic.
        if gang.reservation and gang.state is State.RESERVED and not gang.rank.finishing:
            return
        self.world.queue.discard(gang)
        gang.rank = gang.current_rank()
        for hold in (gang.reservation and gang.reservation.hold, gang.claim):
            if hold:
                self.world.ledger.regrade(hold, hold.kind, gang.rank)

    def _seat_newcomers(self, gang: Gang) -> None:
        reservation = gang.reservation
        if reservation is None or not reservation.vacant:
            return
        hopeless: set[Shape] = set()
        for pod in gang.unseated():
            if (shape := gang.shape(pod)) not in hopeless:
                if seat := next((seat for seat in reservation.vacant if seat.shape == shape), None):
                    reservation.assign(seat, pod.uid)
                else:
                    hopeless.add(shape)

    def _tend_blocked(self, gang: Gang, why: Reason) -> None:
        reservation, roster = gang.reservation, gang.roster
        self.seating.drop_claim(gang)
        if reservation and gang.state is State.PARTLY_BOUND and gang.spec:
            # Its seats are kept for the replacements until the timeout.
            self.deadlines.enforce(gang, reservation)
        elif reservation and reservation.hold.kind is not HoldKind.ARRIVING:
            gang.attempt.arrivals_over = True
            self.seating.release(gang, why)
        gang.fire(Trigger.BLOCKED)
        if gang.state is State.INCOMPLETE:
            if not roster.waiting:
                gang.attempt = Attempt()
            self.arrivals.tend(gang, why)
        gang.cause = why if roster.live > len(roster.bound) or gang.state is State.PARTLY_BOUND else None

    def _enqueue(self, gang: Gang) -> None:
        world, attempt = self.world, gang.attempt
        gang.fire(Trigger.COMPLETED)
        if attempt.waiting_since is None:
            # After a restart, the wait is known only from the pods.
            since = max(pod.created for pod in gang.roster.waiting.values())
            attempt.waiting_since = min(max(since, gang.last_arrival) or world.clock(), world.clock())
        if world.clock() < attempt.resting_until:
            world.review_by(gang, attempt.resting_until)
            return
        attempt.unmet = None
        world.queue.add(gang)

    def _tend_reserved(self, gang: Gang, reservation: Reservation) -> None:
        assert gang.spec
        booked_for, hold = reservation.spec, reservation.hold
        if (booked_for.min_resources, booked_for.closeness) != (gang.spec.min_resources, gang.spec.closeness):
            self.seating.release(gang, Reason(Code.QUEUED, f"{gang} was changed, and is planned again"))
            return
        arrived = hold.kind is HoldKind.ARRIVING
        if (arrived or len(reservation.seats) < gang.shortfall) and not self._repair(gang, reservation):
            displaced = gang.cause if gang.cause and gang.cause.code is Code.DISPLACED else None
            self.seating.release(gang, displaced or Reason(Code.QUEUED, f"{gang} needs more room than was booked"))
            return
        if arrived:
            now = self.world.clock()
            gang.fire(Trigger.COMPLETED)
            gang.fire(Trigger.ROOM_BOOKED)
            gang.attempt.waiting_since, gang.cause = now, None
            self.world.ledger.regrade(hold, HoldKind.RESERVED, gang.rank)
            hold.deadline = min(now + gang.spec.timeout, reservation.made_at + LONGEST_HOLD_SECONDS)
        self._advance(gang, reservation)

    def _repair(self, gang: Gang, reservation: Reservation) -> bool:
        if reservation.hold.kind is HoldKind.PREEMPTING:
            return False  # planned again from the queue, where the victims that are leaving count as gone
        return self.seating.replan(gang, []) or self.seating.replan(gang, list(reservation.open.values()))

    def _advance(self, gang: Gang, reservation: Reservation) -> None:
        if reservation.hold.kind is HoldKind.PREEMPTING:
            self.preempter.tend(gang)
        elif self.committer.commit_if_ready(gang) and not gang.started:
            return
        elif not (gang.cause and gang.cause.code is Code.BIND_FAILED):
            gang.cause = Reason(
                Code.STARTING,
                f"{gang} has room, and waits for the scheduler to bring its members",
                {"waitingFor": self._late(gang, reservation), "moreNodesWouldHelp": False},
                "If this lasts, `kubectl describe pod` on those members shows the scheduler's own reason.",
            )
        self.steering.invite(gang)
        self.deadlines.enforce(gang, reservation)

    def _late(self, gang: Gang, reservation: Reservation) -> str:
        uids = list(reservation.open or reservation.seats.keys() - reservation.held.keys())
        named = some_of(gang.roster.members[uid].name for uid in uids[:3])
        return f"{named} and {len(uids) - 3} more" if len(uids) > 3 else named

    def _tend_started(self, gang: Gang) -> None:
        if reservation := gang.reservation:
            for seat in reservation.unassigned():
                reservation.cancel(seat)
            if reservation.seats:
                self._advance(gang, reservation)
            elif not gang.writing:
                gang.reservation = None
        planned, _ = wanting_seats(gang)
        if planned:
            self._enqueue(gang)
        else:
            self.seating.drop_claim(gang)
            if not (gang.reservation and gang.reservation.seats):
                gang.cause = next(hindrances(gang, self.world.cluster.volumes), None)
                gang.attempt = Attempt(absent=gang.attempt.absent)
        # The rest go as lone pods. Those that we refused while the gang was starting have to be told.
        planned_uids = {pod.uid for pod in planned}
        for pod in gang.unseated():
            if pod.uid not in planned_uids:
                self.waker.ungate(pod)
                if pod.uid in self.waker.refused_at and pod.uid not in self.waits:
                    self.waker.wake(pod)
