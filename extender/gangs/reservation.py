"""The slots that one gang holds, and which member each is for."""

from collections.abc import Iterator
from dataclasses import dataclass

from extender.cluster.holds import Hold, Slot
from extender.cluster.ledger import Ledger
from extender.gangs.spec import GangSpec
from extender.planning.shapes import Shape


@dataclass(slots=True, eq=False)
class Seat(Slot):
    shape: Shape
    member: str = ""  # a UID


class Reservation:
    """A member's seat is open, then steered (filter gave it the node), then held (its bind call has arrived)."""

    def __init__(self, ledger: Ledger, hold: Hold, spec: GangSpec, now: float) -> None:
        self.hold = hold
        self.spec = spec
        self.made_at = now
        self.seats: dict[str, Seat] = {}
        self.open: dict[str, Seat] = {}
        self.held: dict[str, Seat] = {}
        self.vacant: dict[Seat, None] = {}  # for members that do not exist yet, or no longer
        self.pieces: dict[Seat, None] = {}  # what minResources asks for beyond the members
        self.uninvited: dict[str, None] = {}  # members that have yet to be woken, ungated or nominated
        self.offered: set[str] = set()  # members that have reached filter
        self.followers_invited_at: float | None = None
        self.reminders = 0
        self.remind_at = now
        self._ledger = ledger

    def restart(self, now: float, timeout: float) -> None:
        """The room has only now become free: start the clock, and invite everyone."""
        self.made_at, self.remind_at, self.reminders = now, now, 0
        self.hold.deadline = now + timeout
        self.uninvited = dict.fromkeys(self.open)
        self.offered.clear()

    def add(self, shape: Shape, node: str) -> Seat:
        seat = Seat(self.hold, shape.pod, node, shape)
        self._ledger.book(seat)
        self.vacant[seat] = None
        return seat

    def assign(self, seat: Seat, uid: str) -> None:
        del self.vacant[seat]
        seat.member = uid
        self.seats[uid] = self.open[uid] = seat
        self.uninvited[uid] = None

    def set_aside(self, seat: Seat) -> None:
        self.pieces[seat] = self.vacant.pop(seat)

    def vacate(self, seat: Seat) -> None:
        for table in (self.seats, self.open, self.held, self.uninvited):
            table.pop(seat.member, None)
        seat.member = ""
        self.pieces.pop(seat, None)
        self.vacant[seat] = None

    def cancel(self, seat: Seat, *, filled: bool = False) -> None:
        self.vacate(seat)
        del self.vacant[seat]
        self._ledger.cancel(seat, filled=filled)

    def swap(self, one: Seat, other: Seat) -> None:
        one.member, other.member = other.member, one.member
        for seat in (one, other):
            self.seats[seat.member] = self.open[seat.member] = seat

    def steer(self, uid: str) -> None:
        self.open.pop(uid, None)
        self.uninvited.pop(uid, None)

    def hold_call(self, uid: str) -> None:
        self.steer(uid)
        self.held[uid] = self.seats[uid]

    def reopen(self, uid: str) -> None:
        self.held.pop(uid, None)
        self.open[uid] = self.seats[uid]

    def unassigned(self) -> list[Seat]:
        return [*self.vacant, *self.pieces]

    def sharing_node(self, seat: Seat) -> Iterator[Seat]:
        others = (slot for slot in self._ledger.slots_on(seat.node) if slot is not seat)
        return (slot for slot in others if slot.hold is self.hold and isinstance(slot, Seat))
