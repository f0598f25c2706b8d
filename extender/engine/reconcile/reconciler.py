"""Looks at one gang as it stands and takes the next step. Every event that touches a gang ends here."""

from dataclasses import dataclass, replace
from itertools import chain, islice

from extender.config import LONGEST_HOLD_SECONDS
from extender.engine.admit.lone import LoneWaiters
from extender.engine.env import Part
from extender.engine.holds.booker import Booker
from extender.engine.permit.commit import Committer
from extender.engine.permit.steering import Steering
from extender.engine.permit.timeout import PermitTimeout
from extender.engine.preemption.evict import Evictor
from extender.engine.reconcile.arrivals import Arrivals
from extender.engine.reconcile.run import RunTracker
from extender.gangs.attempt import Attempt, Backoff, SchedulerFeedback
from extender.gangs.booking import Booking
from extender.gangs.completeness import blocker, hindrances
from extender.gangs.degraded import restarting
from extender.gangs.gang import Gang
from extender.gangs.lone import AlikePods
from extender.gangs.phases import Arriving, Incomplete, Preempting, Queued, Reserved, State
from extender.gangs.quota_needs import standing_of
from extender.gangs.spec import GangSpec
from extender.gangs.waiter import Waiter
from extender.objects.reasons import UNPREPARED, Code, Reason, Trait, some_of
from extender.objects.shapes import Shape

_LOOK_AGAIN_SECONDS = 10
_LARGE = 256  # members or victims
_SECONDS_FOR_EACH = 0.00005


@dataclass(eq=False)
class Reconciler(Part):
    waiters: LoneWaiters
    booker: Booker
    steering: Steering
    committer: Committer
    timeout: PermitTimeout
    runs: RunTracker
    arrivals: Arrivals
    evictor: Evictor

    def reconcile(self, waiter: Waiter) -> None:
        self.work.to_reconcile.pop(waiter, None)
        if isinstance(waiter, AlikePods):
            self.waiters.reconcile(waiter)
        elif isinstance(waiter, Gang):
            self._reconcile(waiter)
            if waiter.further and not (waiter.started and waiter.spec):
                self.waiters.follow_gang(waiter, ())

    def _reconcile(self, gang: Gang) -> None:
        if gang.writing and not gang.started:  # a commit runs to its end, whatever happens meanwhile
            return
        if failure := self.containment.reason_of(gang):
            self._keep_aside(gang, failure)
            return
        if (due := gang.reconciled_at + _patience(gang)) > self.timers.now():
            self.work.reconcile_by(gang, due)
            return
        gang.spec, gang.reconciled_at = self.gangs.spec_of(gang), self.timers.now()
        if gang.members.all and not gang.members.ours:
            self._abandon(gang)
            return
        self.runs.follow(gang)
        if self.gangs.discard_if_empty(gang):
            self._abandon(gang)
            return
        if gang.expected and (not gang.expected.slots or self.timers.now() >= gang.expected.deadline):
            self.booker.drop_expected(gang)
        elif gang.expected:
            self.work.reconcile_by(gang, gang.expected.deadline)
        self._rank(gang)
        if gang.spec and gang.spec.may_mend and gang.members.waiting:
            self.work.reconcile_by(gang, self.timers.now() + _LOOK_AGAIN_SECONDS)

        self._assign_newcomers(gang)
        if why := blocker(gang, gang.spec, self.cluster.volumes):
            self._tend_blocked(gang, why)
        elif gang.started:
            self._tend_started(gang)
        elif gang.booking:
            self._tend_reserved(gang, gang.booking)
        else:
            self._enqueue(gang)
        self.work.publish(gang)

    def _keep_aside(self, gang: Gang, failure: Reason) -> None:
        self.booker.give_up_all(gang, failure)
        self.work.to_reconcile.pop(gang, None)
        gang.reset(inherited=True)
        gang.cause = failure
        self.work.reconcile_by(gang, self.containment.retry_at(gang))
        self.work.publish(gang)

    def _abandon(self, gang: Gang) -> None:
        self.booker.give_up_all(gang, Reason(Code.TOO_FEW_MEMBERS, f"{gang} has no member left for this scheduler"))
        gang.reset(inherited=gang.inherited)
        self.timers.cancel(("reconcile", gang))

    def _rank(self, gang: Gang) -> None:
        # A reserved gang keeps its place: finding it anew for each member's bind would be quadratic.
        if gang.state is State.RESERVED and not gang.rank.tier.finishing:
            return
        self.queue.discard(gang)
        gang.standing = standing_of(gang, self.cluster.quotas)
        gang.rank = self.hooks.ranked(gang, gang.current_rank(self.timers.now()))
        if gang.successors:
            self.work.reconcile_by(gang, gang.lost.until)
        if gang.expected and not gang.started:  # it is restarting, and keeps the place that it had when degraded
            gang.rank = gang.rank._replace(tier=gang.rank.tier._replace(below_minimum=True))
        if gang.booking:
            gang.booking.regrade(gang.booking.hold.kind, gang.rank)

    def _assign_newcomers(self, gang: Gang) -> None:
        booking = gang.booking
        if booking is None or not booking.vacant:
            return
        hopeless: set[Shape] = set()
        for pod in gang.without_slot():
            if (shape := gang.shape(pod)) not in hopeless:
                rank = gang.seat(pod).rank
                own = (slot for slot in booking.vacant if slot.rank == rank) if rank is not None else ()
                if slot := next((slot for slot in chain(own, booking.vacant) if slot.shape == shape), None):
                    booking.assign(slot, pod.uid)
                else:
                    hopeless.add(shape)

    def _tend_blocked(self, gang: Gang, why: Reason) -> None:
        booking, members = gang.booking, gang.members
        self.booker.drop_drain(gang)
        if gang.expected and not gang.started and why.has(Trait.MAY_GROW):
            why = restarting(str(gang), why, gang.expected)
        if booking and gang.state is State.PARTLY_BOUND and gang.spec:
            # Its slots are kept for the replacements until the timeout.
            self.timeout.enforce(gang, booking)
        elif booking and not isinstance(gang.phase, Arriving):
            gang.attempt.arrivals_over = True
            self.booker.release(gang, why, own_doing=True)
        if gang.booking is None:
            gang.enter(Incomplete(), gang.cause)
        if gang.state is State.INCOMPLETE:
            if not members.waiting:
                gang.attempt = Attempt()
            self.arrivals.tend(gang, why)
        gang.cause = why if members.live > len(members.bound) or gang.state is State.PARTLY_BOUND else None

    def _enqueue(self, gang: Gang) -> None:
        attempt = gang.attempt
        if gang.booking is None:
            gang.enter(Queued(), gang.cause)
        if attempt.waiting_since is None:
            # After a restart, the wait is known only from the pods.
            since = max(pod.created for pod in gang.members.waiting.values())
            attempt.waiting_since = min(max(since, gang.last_arrival) or self.timers.now(), self.timers.now())
        if self.timers.now() < attempt.backoff.resting_until:
            self.work.reconcile_by(gang, attempt.backoff.resting_until)
            return
        attempt.verdict = None
        self.queue.add(gang)

    def _tend_reserved(self, gang: Gang, booking: Booking) -> None:
        assert gang.spec
        booked_for, hold = booking.spec, booking.hold
        if booked_for.min_resources != gang.spec.min_resources or _is_laid_out_anew(gang, gang.spec, booking):
            self.booker.release(gang, Reason(Code.QUEUED, f"{gang} was changed, and is planned again"), own_doing=True)
            return
        arrived = isinstance(gang.phase, Arriving)
        if (arrived or booking.lost_placeholder or not gang.has_enough_slots(booking)) and not self._repair(
            gang, booking
        ):
            self.booker.release(
                gang, booking.displaced or Reason(Code.QUEUED, f"{gang} needs more room than was booked")
            )
            return
        if arrived:
            now = self.timers.now()
            gang.enter(Reserved(booking), None)
            gang.attempt.waiting_since = now
            hold.deadline = min(now + gang.spec.timeout, booking.made_at + LONGEST_HOLD_SECONDS)
        self._advance(gang, booking)

    def _repair(self, gang: Gang, booking: Booking) -> bool:
        if isinstance(gang.phase, Preempting):
            return False  # planned again from the queue, where the victims that are leaving count as gone
        return self.booker.replan(gang, []) or self.booker.replan(gang, list(booking.open.values()))

    def _advance(self, gang: Gang, booking: Booking) -> None:
        if isinstance(gang.phase, Preempting):
            self.evictor.tend_gang(gang, gang.phase)
            if gang.booking is None:
                return
        elif (self.committer.commit_if_ready(gang) and not gang.started) or gang.booking is None:
            return
        elif not booking.bind_failure:
            awaited = self.timeout.preparing(gang, booking)
            gang.cause = Reason(
                Code.STARTING,
                f"{gang} has room, and waits for {awaited or 'the scheduler to bring its members'}",
                {"waitingFor": self._late(gang, booking), "moreNodesWouldHelp": False},
                UNPREPARED
                if awaited
                else "If this lasts, `kubectl describe pod` on those members shows the scheduler's own reason.",
            )
        booking.displaced = None
        self.steering.invite(gang)
        self.timeout.enforce(gang, booking)

    def _late(self, gang: Gang, booking: Booking) -> str:
        late = len(booking.open) or len(booking.assigned) - len(booking.waiting_on_permit)
        uids = booking.open or (uid for uid in booking.assigned if uid not in booking.waiting_on_permit)
        named = some_of(gang.members.all[uid].name for uid in islice(uids, 3))
        return f"{named} and {late - 3} more" if late > 3 else named

    def _give_up_torn_wholes(self, gang: Gang, booking: Booking) -> None:
        """A further segment that has lost a slot is planned again whole, or its rest would be held to the timeout."""
        for uid in sorted(booking.assigned.keys() - gang.quorum.ready(booking.assigned)):
            why = booking.displaced or Reason(Code.QUEUED, f"a part of {gang} lost room, and is planned again")
            self.booker.revoke_slot(gang, booking.assigned[uid], why)

    def _tend_started(self, gang: Gang) -> None:
        if booking := gang.booking:
            for slot in booking.unassigned():
                booking.cancel(slot)
            self._give_up_torn_wholes(gang, booking)
            if booking.assigned:
                self._advance(gang, booking)
            elif not gang.writing:
                gang.enter(Queued(), gang.cause)
        planned, _ = gang.needing_a_plan()
        if planned and self.evictor.is_ending(gang):
            gang.cause = None
            self.work.reconcile_by(gang, self.timers.now() + 1)
        elif gang.eligible(planned):
            self._enqueue(gang)
        else:
            self.booker.drop_drain(gang)
            if not gang.assigned:
                hindrance = next(hindrances(gang, self.cluster.volumes), None)
                gang.enter(gang.phase if gang.booking else Incomplete(), hindrance)
                absent = gang.attempt.feedback.absent
                gang.attempt = Attempt(SchedulerFeedback(absent), gang.attempt.backoff if absent else Backoff())
        planned_uids = {pod.uid for pod in planned}
        further = [pod for pod in gang.without_slot() if pod.uid not in planned_uids]
        if further and self.evictor.is_ending(gang):
            further.clear()
            self.work.reconcile_by(gang, self.timers.now() + 1)
        self.waiters.follow_gang(gang, further)


def _is_laid_out_anew(gang: Gang, spec: GangSpec, booking: Booking) -> bool:
    """Whether a member's subgroups are no longer those that its slot was planned for."""
    if booking.spec.layout == spec.layout:
        return False
    booking.spec = replace(booking.spec, layout=spec.layout)
    return any(it.shape.topology != gang.seat(gang.members.all[uid]).topology for uid, it in booking.assigned.items())


def _patience(gang: Gang) -> float:
    """Each look is a pass over the members, so a large gang gets few while it grows, waits for victims or ends."""
    members, phase = gang.members, gang.phase
    size = len(members.all) + (len(phase.round.awaited) if isinstance(phase, Preempting) else 0)
    if size <= _LARGE:
        return 0
    growing = gang.state is State.INCOMPLETE and members.waiting and members.live < gang.quorum.minimum
    ending = gang.started and members.bound and not (members.waiting or gang.booking)
    return size * _SECONDS_FOR_EACH if growing or ending or isinstance(phase, Preempting) else 0
