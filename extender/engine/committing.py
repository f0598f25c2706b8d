"""Holds members' bind calls until the minimum has arrived, then writes all their Bindings."""

from datetime import UTC, datetime

from extender.cluster import annotations
from extender.cluster.holds import HoldKind
from extender.cluster.reasons import Code, Reason
from extender.engine.binding import Binder
from extender.engine.effects import Outcome
from extender.engine.overbooking import Overbooking
from extender.engine.world import World
from extender.gangs.gang import Gang
from extender.gangs.lifecycle import Trigger
from extender.gangs.reservation import Reservation, Seat


def has_quorum(gang: Gang, reservation: Reservation) -> bool:
    return bool(reservation.held) and len(reservation.held) >= gang.shortfall


class Committer:
    def __init__(self, world: World, binder: Binder, overbooking: Overbooking) -> None:
        self._world, self._binder, self._overbooking = world, binder, overbooking

    def commit_if_ready(self, gang: Gang) -> bool:
        reservation = gang.reservation
        assert reservation and gang.progress
        if not (reservation.held and (gang.started or has_quorum(gang, reservation))):
            return False
        # Another scheduler's pod or a cordon may have come since the seats were booked.
        for node in {seat.node: None for seat in reservation.held.values()}:
            self._overbooking.check(node)
        marks = {}
        if not gang.started:
            if not has_quorum(gang, reservation):
                return False
            gang.fire(Trigger.QUORUM)
            gang.attempt.commit_whole = True
            if gang.cause and gang.cause.code is Code.STARTING:
                gang.cause = Reason(Code.STARTING, f"{gang} is being bound", {"moreNodesWouldHelp": False})
            gang.rank = gang.current_rank()
            gang.progress.commit = marks[annotations.COMMIT] = gang.progress.commit or self._new_mark()
        for seat in list(reservation.held.values()):
            self._write(gang, reservation, seat, marks)
        self._world.ledger.regrade(reservation.hold, HoldKind.RESERVED, gang.rank)
        return True

    def _new_mark(self) -> str:
        time = datetime.fromtimestamp(self._world.clock(), UTC)
        return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def _write(self, gang: Gang, reservation: Reservation, seat: Seat, marks: dict[str, str]) -> None:
        world, pod = self._world, gang.roster.members[seat.member]

        def finish(_: Outcome, failure: Reason | None) -> None:
            gang.writing.discard(pod.uid)
            if failure:
                gang.attempt.commit_whole = False
                gang.cause = failure
            # The room goes back into a seat in the same step, so that no rival sees it free.
            if failure and gang.reservation is reservation and pod.uid not in gang.roster.bound:
                again = reservation.add(seat.shape, seat.node)
                world.ledger.disturb(seat.node)
                if pod.uid in gang.roster.waiting:
                    reservation.assign(again, pod.uid)
                    reservation.offered.add(pod.uid)
            world.review(gang)

        gang.writing.add(pod.uid)
        self._binder.write(pod, seat.node, finish, marks, commit=bool(marks))
        reservation.cancel(seat, filled=True)
