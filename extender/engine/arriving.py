"""Books room for a gang while its pods are still being created, which spares each of them a refusal and a wake."""

from extender.cluster import annotations
from extender.cluster.reasons import Code, Reason
from extender.engine.admission import Admission
from extender.engine.seating import Seating
from extender.engine.steering import Steering
from extender.engine.world import World
from extender.gangs.gang import Gang
from extender.gangs.lifecycle import State


class Arrivals:
    def __init__(self, world: World, seating: Seating, steering: Steering, admission: Admission) -> None:
        self._world, self._seating, self._steering, self._admission = world, seating, steering, admission

    def tend(self, gang: Gang, blocker: Reason) -> None:
        """The gang is incomplete. It keeps seats only for as long as members keep coming, and only once."""
        world, reservation = self._world, gang.reservation
        until = gang.last_arrival + world.config.gangs.arrival_seconds
        if reservation:
            until = min(until, reservation.made_at + reservation.spec.timeout)
        if world.clock() >= until or not self._is_predictable(gang, blocker):
            world.queue.discard(gang)
        elif reservation is None:
            world.queue.add(gang)
        elif len(reservation.seats) == len(gang.roster.waiting) or self._admission.book_ahead(gang):
            reservation.hold.deadline = until
            world.review_by(gang, until)
            self._steering.invite(gang)
            return
        if reservation:
            gang.attempt.arrivals_over = True
            self._seating.release(gang, blocker)

    def _is_predictable(self, gang: Gang, blocker: Reason) -> bool:
        roster = gang.roster
        if gang.state is not State.INCOMPLETE or blocker.code is not Code.TOO_FEW_MEMBERS or gang.attempt.arrivals_over:
            return False
        if not roster.waiting or len(gang.placeable()) < roster.live:
            return False
        # A guess at the others could settle the first member in a domain, or by a volume, that does not suit them.
        latest = gang.shape(next(reversed(roster.waiting.values())))
        tied = any(latest.closeness) or latest.constraints.affinity or latest.pod.claims
        return not tied and annotations.GATE not in latest.pod.gates
