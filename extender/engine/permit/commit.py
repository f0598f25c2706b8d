"""Holds members' bind calls until the minimum has arrived, then writes all their Bindings."""

from datetime import UTC, datetime

from extender.cluster import annotations
from extender.cluster.holds import HoldKind
from extender.cluster.reasons import Code, Reason
from extender.engine.effects import Outcome
from extender.engine.holds.revoke import Revoker
from extender.engine.world import World
from extender.engine.writes.binder import Binder
from extender.gangs.gang import Gang
from extender.gangs.phases import Trigger
from extender.gangs.reservation import MemberSlot, Reservation


def has_quorum(gang: Gang, reservation: Reservation) -> bool:
    return bool(reservation.waiting_on_permit) and len(reservation.waiting_on_permit) >= gang.shortfall


class Committer:
    def __init__(self, world: World, binder: Binder, revoker: Revoker) -> None:
        self._world, self._binder, self._revoker = world, binder, revoker

    def commit_if_ready(self, gang: Gang) -> bool:
        reservation = gang.reservation
        assert reservation and gang.progress
        if not (reservation.waiting_on_permit and (gang.started or has_quorum(gang, reservation))):
            return False
        # Another scheduler's pod or a cordon may have come since the seats were booked.
        for node in {slot.node: None for slot in reservation.waiting_on_permit.values()}:
            self._revoker.check(node)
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
        for slot in list(reservation.waiting_on_permit.values()):
            self._write(gang, reservation, slot, marks)
        self._world.ledger.regrade(reservation.hold, HoldKind.RESERVED, gang.rank)
        return True

    def _new_mark(self) -> str:
        time = datetime.fromtimestamp(self._world.clock(), UTC)
        return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def _write(self, gang: Gang, reservation: Reservation, slot: MemberSlot, marks: dict[str, str]) -> None:
        world, pod = self._world, gang.members.all[slot.member]

        def finish(_: Outcome, failure: Reason | None) -> None:
            gang.writing.discard(pod.uid)
            if failure:
                gang.attempt.commit_whole = False
                gang.cause = failure
            # The room goes back into a seat in the same step, so that no rival sees it free.
            if failure and gang.reservation is reservation and pod.uid not in gang.members.bound:
                again = reservation.add(slot.shape, slot.node)
                world.ledger.disturb(slot.node)
                if pod.uid in gang.members.waiting:
                    reservation.assign(again, pod.uid)
                    reservation.offered.add(pod.uid)
            world.review(gang)

        gang.writing.add(pod.uid)
        self._binder.write(pod, slot.node, finish, marks, commit=bool(marks))
        reservation.cancel(slot, filled=True)
