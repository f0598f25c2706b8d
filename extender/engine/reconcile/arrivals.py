"""Books room for a gang while its pods are still being created, which spares each of them a refusal and a wake."""

from extender.cluster import annotations
from extender.cluster.reasons import Code, Reason
from extender.engine.admit.admission import Admission
from extender.engine.holds.reserve import Reserver
from extender.engine.permit.steering import Steering
from extender.engine.world import World
from extender.gangs.gang import Gang
from extender.gangs.phases import State


class Arrivals:
    def __init__(self, world: World, reserver: Reserver, steering: Steering, admission: Admission) -> None:
        self._world, self._reserver, self._steering, self._admission = world, reserver, steering, admission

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
        elif len(reservation.assigned) == len(gang.members.waiting) or self._admission.book_ahead(gang):
            reservation.hold.deadline = until
            world.review_by(gang, until)
            self._steering.invite(gang)
            return
        if reservation:
            gang.attempt.arrivals_over = True
            self._reserver.release(gang, blocker)

    def _is_predictable(self, gang: Gang, blocker: Reason) -> bool:
        members = gang.members
        if gang.state is not State.INCOMPLETE or blocker.code is not Code.TOO_FEW_MEMBERS or gang.attempt.arrivals_over:
            return False
        if not members.waiting or len(gang.placeable()) < members.live:
            return False
        # A guess at the others could settle the first member in a domain, or by a volume, that does not suit them.
        latest = gang.shape(next(reversed(members.waiting.values())))
        tied = any(latest.topology) or latest.constraints.affinity or latest.pod.pvcs
        return not tied and annotations.GATE not in latest.pod.gates
