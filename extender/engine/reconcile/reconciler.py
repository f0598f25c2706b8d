"""Looks at one gang as it stands and takes the next step. Every event that touches a gang ends here."""

from dataclasses import dataclass

from extender.cluster.holds import HoldKind
from extender.cluster.reasons import Code, Reason, some_of
from extender.cluster.shapes import Shape
from extender.config import LONGEST_HOLD_SECONDS
from extender.engine.admit.admission import Admission, wanting_slots
from extender.engine.admit.remedies.preempt import Preempter
from extender.engine.holds.reserve import Reserver
from extender.engine.permit.commit import Committer
from extender.engine.permit.steering import Steering
from extender.engine.permit.timeout import PermitTimeout
from extender.engine.pods.unschedulable import UnschedulablePods
from extender.engine.reconcile.arrivals import Arrivals
from extender.engine.reconcile.run import RunTracker
from extender.engine.world import World
from extender.engine.writes.nominator import Nominator
from extender.gangs.completeness import blocker, hindrances
from extender.gangs.gang import Attempt, Gang
from extender.gangs.phases import State, Trigger
from extender.gangs.reservation import Reservation


@dataclass(frozen=True, slots=True)
class Reconciler:
    world: World
    reserver: Reserver
    steering: Steering
    admission: Admission
    arrivals: Arrivals
    committer: Committer
    timeout: PermitTimeout
    preempter: Preempter
    runs: RunTracker
    unschedulable: UnschedulablePods
    nominator: Nominator

    def review(self, gang: Gang) -> None:
        world = self.world
        world.unreviewed.pop(gang, None)
        if gang.writing and not gang.started:  # a commit runs to its end, whatever happens meanwhile
            return
        gang.spec = world.gangs.spec_of(gang)
        if gang.members.all and not gang.members.ours:
            self._set_aside(gang)
            return
        self.runs.follow(gang)
        if world.gangs.discard_if_empty(gang):
            self._set_aside(gang)
            return
        self._rank(gang)
        if gang.expected and (not gang.expected.slots or world.clock() >= gang.expected.deadline):
            self.reserver.drop_expected(gang)
        elif gang.expected:
            world.review_by(gang, gang.expected.deadline)

        self._assign_newcomers(gang)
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
        self.reserver.give_up_all(gang, Reason(Code.TOO_FEW_MEMBERS, f"{gang} has no member left for this scheduler"))
        gang.reset()
        self.world.timers.cancel(("review", gang))

    def _rank(self, gang: Gang) -> None:
        # A reserved gang keeps its place: finding it anew for each member's bind would be quadratic.
        if gang.reservation and gang.state is State.RESERVED and not gang.rank.finishing:
            return
        self.world.queue.discard(gang)
        gang.rank = gang.current_rank()
        for hold in (gang.reservation and gang.reservation.hold, gang.drain):
            if hold:
                self.world.ledger.regrade(hold, hold.kind, gang.rank)

    def _assign_newcomers(self, gang: Gang) -> None:
        reservation = gang.reservation
        if reservation is None or not reservation.vacant:
            return
        hopeless: set[Shape] = set()
        for pod in gang.without_slot():
            if (shape := gang.shape(pod)) not in hopeless:
                if slot := next((slot for slot in reservation.vacant if slot.shape == shape), None):
                    reservation.assign(slot, pod.uid)
                else:
                    hopeless.add(shape)

    def _tend_blocked(self, gang: Gang, why: Reason) -> None:
        reservation, members = gang.reservation, gang.members
        self.reserver.drop_drain(gang)
        if reservation and gang.state is State.PARTLY_BOUND and gang.spec:
            # Its seats are kept for the replacements until the timeout.
            self.timeout.enforce(gang, reservation)
        elif reservation and reservation.hold.kind is not HoldKind.ARRIVING:
            gang.attempt.arrivals_over = True
            self.reserver.release(gang, why)
        gang.fire(Trigger.BLOCKED)
        if gang.state is State.INCOMPLETE:
            if not members.waiting:
                gang.attempt = Attempt()
            self.arrivals.tend(gang, why)
        gang.cause = why if members.live > len(members.bound) or gang.state is State.PARTLY_BOUND else None

    def _enqueue(self, gang: Gang) -> None:
        world, attempt = self.world, gang.attempt
        gang.fire(Trigger.COMPLETED)
        if attempt.waiting_since is None:
            # After a restart, the wait is known only from the pods.
            since = max(pod.created for pod in gang.members.waiting.values())
            attempt.waiting_since = min(max(since, gang.last_arrival) or world.clock(), world.clock())
        if world.clock() < attempt.resting_until:
            world.review_by(gang, attempt.resting_until)
            return
        attempt.unmet = None
        world.queue.add(gang)

    def _tend_reserved(self, gang: Gang, reservation: Reservation) -> None:
        assert gang.spec
        booked_for, hold = reservation.spec, reservation.hold
        if (booked_for.min_resources, booked_for.topology) != (gang.spec.min_resources, gang.spec.topology):
            self.reserver.release(gang, Reason(Code.QUEUED, f"{gang} was changed, and is planned again"))
            return
        arrived = hold.kind is HoldKind.ARRIVING
        if (arrived or len(reservation.assigned) < gang.shortfall) and not self._repair(gang, reservation):
            displaced = gang.cause if gang.cause and gang.cause.code is Code.DISPLACED else None
            self.reserver.release(gang, displaced or Reason(Code.QUEUED, f"{gang} needs more room than was booked"))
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
        return self.reserver.replan(gang, []) or self.reserver.replan(gang, list(reservation.open.values()))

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
        self.timeout.enforce(gang, reservation)

    def _late(self, gang: Gang, reservation: Reservation) -> str:
        uids = list(reservation.open or reservation.assigned.keys() - reservation.waiting_on_permit.keys())
        named = some_of(gang.members.all[uid].name for uid in uids[:3])
        return f"{named} and {len(uids) - 3} more" if len(uids) > 3 else named

    def _tend_started(self, gang: Gang) -> None:
        if reservation := gang.reservation:
            for slot in reservation.unassigned():
                reservation.cancel(slot)
            if reservation.assigned:
                self._advance(gang, reservation)
            elif not gang.writing:
                gang.reservation = None
        planned, _ = wanting_slots(gang)
        if planned:
            self._enqueue(gang)
        else:
            self.reserver.drop_drain(gang)
            if not (gang.reservation and gang.reservation.assigned):
                gang.cause = next(hindrances(gang, self.world.cluster.volumes), None)
                gang.attempt = Attempt(absent=gang.attempt.absent)
        # The rest go as lone pods. Those that we refused while the gang was starting have to be told.
        planned_uids = {pod.uid for pod in planned}
        for pod in gang.without_slot():
            if pod.uid not in planned_uids:
                self.nominator.ungate(pod)
                if pod.uid in self.nominator.refused_at and pod.uid not in self.unschedulable:
                    self.nominator.wake(pod)
