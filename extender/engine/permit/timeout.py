"""Ends a booking whose members did not all come, and notes who was missing so that it is not just made again."""

from dataclasses import dataclass

from extender.config import LONGEST_HOLD_SECONDS
from extender.engine.env import Part
from extender.engine.holds.booker import Booker
from extender.gangs.booking import Booking
from extender.gangs.gang import Gang
from extender.gangs.phases import Preempting, Reserved
from extender.ledger.holds import HoldKind
from extender.objects import annotations
from extender.objects.reasons import UNPREPARED, Code, Reason, some_of
from extender.objects.words import members_that

_FOLLOWER_SECONDS = 5  # a scheduler that heeds the wake at all does so within its backoff
_FOLLOWER_RETRY_SECONDS = 120
_EXTENSION_SECONDS = 10
_SWEEP_SECONDS = 360  # twice a minute, the scheduler retries whatever it refused over five minutes ago
_REPELLED = "existing pods anti-affinity"
_NOT_NEAR = "didn't match pod affinity rules"


@dataclass(eq=False)
class PermitTimeout(Part):
    booker: Booker

    def enforce(self, gang: Gang, booking: Booking) -> None:
        now, hold = self.timers.now(), booking.hold
        if self._followers_are_stuck(gang, booking):
            return
        if now >= hold.deadline and (self.preparing(gang, booking) or self._overlooked(gang, booking)):
            hold.deadline = min(now + _EXTENSION_SECONDS, booking.made_at + LONGEST_HOLD_SECONDS)
        if now < hold.deadline:
            self.work.reconcile_by(gang, hold.deadline)
        elif isinstance(gang.phase, Preempting):
            self._give_up(gang, Reason(Code.TIMED_OUT, f"{gang} timed out waiting for its victims to leave"))
        else:
            self._time_out(gang, booking)

    def preparing(self, gang: Gang, booking: Booking) -> str:
        """What the scheduler waits for before it calls bind for a member whose node it has chosen, if anything."""
        if not (gang.has_claims or self.cluster.dra.attaching):  # this is asked at every member's bind
            return ""
        late = (gang.members.all[uid] for uid in booking.assigned if uid not in booking.waiting_on_permit)
        found = (self.cluster.being_prepared(pod, has_node=pod.uid not in booking.open) for pod in late)
        return next(filter(None, found), "")

    def _overlooked(self, gang: Gang, booking: Booking) -> bool:
        """From 1.32 on, the end of a pod that repelled a member does not wake it. The scheduler's sweep will."""
        if not gang.attempt.preemption.evicted or self.timers.now() >= booking.made_at + _SWEEP_SECONDS:
            return False
        unoffered = (gang.members.all[uid] for uid in booking.open if uid not in booking.offered)
        return isinstance(gang.phase, Reserved) and any(_REPELLED in (pod.last_failure or "") for pod in unoffered)

    def _time_out(self, gang: Gang, booking: Booking) -> None:
        gang.attempt.preemption.futile = gang.attempt.preemption.evicted is not None
        if awaited := self.preparing(gang, booking):
            text = f"{gang} timed out after {LONGEST_HOLD_SECONDS:g} s: the scheduler still waits for {awaited}"
            self._give_up(gang, Reason(Code.TIMED_OUT, text, remedy=UNPREPARED))
            return
        late = [gang.members.all[uid] for uid in booking.assigned if uid not in booking.waiting_on_permit]
        # A follower is offered only while its sibling is held, so waiting for it to come first would be for ever.
        unoffered = (pod for pod in late if pod.uid not in booking.offered and pod.uid not in booking.uninvited)
        absent = [pod for pod in unoffered if not booking.assigned[pod.uid].follows]
        missed = [pod.name for pod in absent or late]
        names, who = some_of(missed), members_that(missed) if missed else "a member that was deleted"
        remedy = "`kubectl describe pod` on that member shows the scheduler's own reason."
        text = f"{members_that(missed, 'is', 'are')} blocked: the scheduler offered no node"
        for pod in absent:
            gang.attempt.feedback.absent[pod.uid] = Reason(Code.MEMBER_BLOCKED, text, {"member": names}, remedy)
        text = f"{gang} timed out after {booking.spec.timeout:g} s: {who} did not reach bind"
        self._give_up(gang, booking.bind_failure or Reason(Code.TIMED_OUT, text, {"member": names}, remedy))

    def _give_up(self, gang: Gang, reason: Reason) -> None:
        """Rest a while, or a gang that always times out would hold its room for good. A bound part cannot wait."""
        # One whose members the scheduler had yet to come to may start at once when it does, but not again and again.
        if not gang.rank.tier.finishing and (gang.attempt.backoff.releases or not gang.attempt.feedback.absent):
            gang.attempt.backoff.rest(self.timers.now(), first=2)
        self.booker.release(gang, reason)

    def _followers_are_stuck(self, gang: Gang, booking: Booking) -> bool:
        """From 1.32 on, a pod that only the scheduler's own filters refused sleeps through a wake."""
        invited_at = booking.followers_invited_at
        if invited_at is None or booking.hold.kind is not HoldKind.STARTING:
            return False
        if self.timers.now() < invited_at + _FOLLOWER_SECONDS:
            self.work.reconcile_by(gang, invited_at + _FOLLOWER_SECONDS)
            return False
        stuck = [
            pod
            for uid, slot in booking.open.items()
            if uid not in booking.offered and uid not in booking.uninvited
            if (pod := gang.members.all[uid]).last_failure is not None and slot.goes_by_siblings
            if slot.follows or _NOT_NEAR in pod.last_failure
        ]
        if not stuck:
            return False
        names = [pod.name for pod in stuck]
        reason = Reason(
            Code.SIBLING_AFFINITY,
            f"{members_that(names, 'needs', 'need')} a sibling placed first, "
            "and the scheduler tries no such pod again while that sibling is held",
            {"member": some_of(names)},
            f"Give the members the scheduling gate {annotations.GATE}, so that they are let in in the right order.",
        )
        absent = gang.attempt.feedback.absent
        absent.update(dict.fromkeys((pod.uid for pod in stuck), reason))

        def try_again() -> None:
            for pod in stuck:
                absent.pop(pod.uid, None)
            self.work.reconcile(gang)

        self.timers.at(("followers", gang), self.timers.now() + _FOLLOWER_RETRY_SECONDS, try_again, gang)
        self.booker.release(gang, Reason(reason.code, f"{gang}: {reason.text}", reason.evidence, reason.remedy))
        return True
