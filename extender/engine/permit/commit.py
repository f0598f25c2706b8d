"""Holds members' bind calls until the minimum has arrived, then writes all their Bindings."""

from dataclasses import dataclass

from extender.cluster.scenario import Scenario
from extender.engine.effects import Bind, Outcome, Result
from extender.engine.env import Part
from extender.engine.holds.booker import Booker
from extender.engine.holds.revoke import Revoker
from extender.engine.hooks import Applicant, first_objection
from extender.engine.writes.binder import Binder, bind_failed
from extender.gangs.booking import Booking, MemberSlot
from extender.gangs.gang import Gang
from extender.gangs.phases import Committing, Reserved
from extender.gangs.protection import protection
from extender.gangs.quota_needs import is_finishing
from extender.ledger.holds import HoldKind
from extender.objects import annotations
from extender.objects.pods import Pod, format_exact_time
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason, Trait
from extender.quotas.accounts import summed
from extender.rules.quota_limits import quota_objection


def has_quorum(gang: Gang, booking: Booking) -> bool:
    return bool(booking.waiting_on_permit) and gang.quorum.met_by(booking.waiting_on_permit)


@dataclass(eq=False)
class Committer(Part):
    binder: Binder
    booker: Booker
    revoker: Revoker

    def hold(self, gang: Gang, booking: Booking, pod: Pod) -> None:
        """A member's bind call has come. A Binding cannot be undone, so the first of each shape gets a dry run."""
        booking.hold_call(pod.uid)
        slot = booking.assigned[pod.uid]
        trial = pod.uid if pod.uid in gang.attempt.feedback.denied else slot.shape
        if gang.started or gang.quorum.missing() <= 1 or trial in booking.tried:
            return

        def answered(outcome: Outcome) -> None:
            booking.dry_runs -= 1
            if outcome.result is Result.REFUSED and gang.booking is booking and not gang.writing:
                _note_denial(gang, pod.uid)
                gang.attempt.arrivals_over = True
                gang.attempt.backoff.rest(self.timers.now(), first=2)
                self.booker.release(gang, bind_failed(pod, slot.node, outcome.message))
            self.work.reconcile(gang)

        booking.tried.add(trial)
        booking.dry_runs += 1
        marks, terms = protection(self.config, gang, pod), self.hooks.terms(pod, slot.node, booking.hold.lenders)
        self.outbox.write(Bind(pod.ref, slot.node, marks, dry_run=True, terms=terms), answered)

    def commit_if_ready(self, gang: Gang) -> bool:
        booking = gang.booking
        assert booking and gang.progress
        if booking.dry_runs or not (booking.waiting_on_permit and (gang.started or has_quorum(gang, booking))):
            return False
        if gang.started and not gang.quorum.ready(booking.waiting_on_permit):  # a segment waits for its last member
            return False
        # Another scheduler's pod or a cordon may have come since the slots were booked.
        for node in {slot.node: None for slot in (*booking.waiting_on_permit.values(), *booking.placeholders)}:
            self.revoker.check(node)
        self.revoker.check_affinity(booking)
        if not is_finishing(gang):
            self._check_again(gang, booking)
        if gang.booking is not booking:
            return False
        marks, ready = {}, list(gang.quorum.ready(booking.waiting_on_permit))
        if booking.waiting_on_permit and not ready:
            return False
        if not gang.started:
            if booking.lost_placeholder or not has_quorum(gang, booking):
                return False
            binding = Reason(Code.STARTING, f"{gang} is being bound", NODES_WOULD_NOT_HELP)
            gang.enter(Committing(booking), binding if gang.cause and gang.cause.has(Trait.HAS_ROOM) else gang.cause)
            gang.rank = gang.current_rank(self.timers.now())
            gang.progress.commit = gang.progress.commit or format_exact_time(self.timers.now())
            marks[annotations.COMMIT] = gang.progress.commit
        for slot in [booking.waiting_on_permit[uid] for uid in ready]:
            self._write(gang, booking, slot, marks)
        if gang.started:
            gang.enter(Reserved(booking), gang.cause)
        booking.regrade(HoldKind.STARTING, gang.rank)
        return True

    def _check_again(self, gang: Gang, booking: Booking) -> None:
        """Since the slots were booked, a member may have been swapped, or the quota lowered or filled by others."""
        quotas, slots = self.cluster.quotas, list(booking.waiting_on_permit.values())
        pods = [gang.members.all[slot.member] for slot in slots]
        if objection := first_objection(self.hooks.checks_at_commit, Applicant(pods, len(pods))):
            self.booker.release(gang, objection.reason, own_doing=True)
        elif slots and quotas.enforced:
            charge = summed((entry.charge, 1) for entry in filter(None, map(quotas.entry, slots)))
            if why := quota_objection(str(gang), slots[0].shape.pod, charge, Scenario(self.cluster), quotas.bound):
                for slot in slots:
                    self.booker.revoke_slot(gang, slot, why)

    def _write(self, gang: Gang, booking: Booking, slot: MemberSlot, marks: dict[str, str]) -> None:
        pod = gang.members.all[slot.member]
        has_the_right = not gang.started or pod.uid in gang.successors  # to go first, should its Binding fail
        gang.lost.fill(pod)

        def finish(outcome: Outcome, failure: Reason | None) -> None:
            gang.writing.discard(pod.uid)
            if failure:
                if has_the_right:
                    gang.lost.add(pod, self.timers.now())
                gang.cause, booking.bind_failure, booking.displaced = failure, failure, None
                if outcome.result is Result.REFUSED:
                    _note_denial(gang, pod.uid)
                if isinstance(gang.phase, Committing):
                    gang.phase.whole = False
            # The room goes back into a slot in the same step, so that no rival sees it free.
            if failure and gang.booking is booking and pod.uid not in gang.members.bound:
                again = booking.add(slot.placement)
                self.cluster.ledger.disturb(slot.node)
                if pod.uid in gang.members.waiting:
                    booking.assign(again, pod.uid)
                    booking.offered.add(pod.uid)
            self.work.reconcile(gang)

        gang.writing.add(pod.uid)
        written = marks | protection(self.config, gang, pod)
        self.binder.write(pod, slot.node, finish, written, commit=bool(marks), lenders=booking.hold.lenders)
        booking.cancel(slot, filled=True)


def _note_denial(gang: Gang, uid: str) -> None:
    gang.attempt.feedback.denied.add(uid)
    gang.attempt.preemption.futile = gang.attempt.preemption.evicted is not None
