"""Books room for a gang while its pods are still being created, which spares each of them a refusal and a wake."""

from dataclasses import dataclass

from extender.engine.admit.ahead import BookingAhead
from extender.engine.env import Part
from extender.engine.holds.booker import Booker
from extender.engine.permit.steering import Steering
from extender.gangs.gang import Gang
from extender.objects import annotations
from extender.objects.reasons import Reason, Trait


@dataclass(eq=False)
class Arrivals(Part):
    booker: Booker
    steering: Steering
    ahead: BookingAhead

    def tend(self, gang: Gang, blocker: Reason) -> None:
        """The gang is incomplete. It keeps slots only for as long as members keep coming, and only once."""
        booking = gang.booking
        until = gang.last_arrival + self.config.gangs.arrival_seconds
        if booking:
            until = min(until, booking.made_at + booking.spec.timeout)
        if self.timers.now() >= until or not self._is_predictable(gang, blocker):
            self.queue.discard(gang)
        elif booking is None:
            self.queue.add(gang)
        elif len(booking.assigned) == len(gang.members.waiting) or self.ahead.book(gang):
            booking.hold.deadline = until
            self.work.reconcile_by(gang, until)
            self.steering.invite(gang)
            return
        if booking:
            gang.attempt.arrivals_over = True
            self.booker.release(gang, blocker)

    def _is_predictable(self, gang: Gang, blocker: Reason) -> bool:
        members = gang.members
        if not blocker.has(Trait.MAY_GROW) or gang.attempt.arrivals_over or gang.expected:
            return False
        if gang.quorum.roles:  # those to come are of other roles, and unlike those that are here
            return False
        if not members.waiting or len(gang.placeable()) < members.live:
            return False
        # A guess at the others could settle the first member in a domain, or by a volume, that does not suit them.
        latest = gang.shape(next(reversed(members.waiting.values())))
        tied = latest.topology or latest.constraints.affinity or latest.constraints.spread or latest.pod.pvcs
        return not tied and annotations.GATE not in latest.pod.gates
