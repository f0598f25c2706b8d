"""The slots that one gang holds, and which member each is for."""

from bisect import insort
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import chain, count, takewhile

from extender.gangs.spec import GangSpec
from extender.ledger.holds import Hold, HoldKind, Rank, Slot
from extender.ledger.ledger import Ledger
from extender.objects.reasons import Reason
from extender.objects.shapes import Placement


@dataclass(slots=True, eq=False)
class MemberSlot(Slot):
    member: str = ""  # a UID
    turn: int | None = None  # its place in the sequence, if the scheduler accepts members only in the planned one
    rank: int | None = None  # of the member that it suits best, while it is vacant
    follows: bool = False  # a member of another shape has to come first

    @property
    def goes_by_siblings(self) -> bool:
        """Even the first in the sequence may have been refused for where an earlier plan held a sibling."""
        return self.follows or (self.turn is not None and bool(self.shape.constraints.affinity))


class Booking:
    """A member's slot is open, then steered (filter gave it the node), then waits on permit (bind was called)."""

    def __init__(self, ledger: Ledger, hold: Hold, spec: GangSpec, now: float) -> None:
        self.hold = hold
        self.spec = spec
        self.made_at = now
        self.assigned: dict[str, MemberSlot] = {}
        self.open: dict[str, MemberSlot] = {}
        self.waiting_on_permit: dict[str, MemberSlot] = {}
        self.vacant: dict[MemberSlot, None] = {}  # for members that do not exist yet, or no longer
        self.placeholders: dict[MemberSlot, None] = {}  # what minResources asks for beyond the members
        self.uninvited: dict[str, None] = {}  # members that have yet to be woken, ungated or nominated
        self.offered: set[str] = set()  # members that have reached filter
        self.followers_invited_at: float | None = None
        self.reminders = 0
        self.remind_at = now
        self.on_a_detour: set[str] = set()  # members of a native group that filter passed on a node not theirs
        self.detours: Counter[str] = Counter()
        self.sequence: list[MemberSlot] = []  # the slots with a turn that are not steered yet, the next one first
        self.lost_placeholder = False
        self.vacated = 0  # counts the times that a slot lost its member
        self.enough_for: object = None  # the state of the gang in which the assigned slots last met its minimum
        self.tried: set[Hashable] = set()  # shapes and members whose Binding has had a dry run
        self.dry_runs = 0  # under way
        self.displaced: Reason | None = None  # why a slot was revoked, until the plan is repaired
        self.bind_failure: Reason | None = None
        self._ledger = ledger
        self._turns = count()

    def regrade(self, kind: HoldKind, rank: Rank) -> None:
        self._ledger.regrade(self.hold, kind, rank)

    def restart(self, now: float, timeout: float) -> None:
        """The room has only now become free: start the clock, and invite everyone."""
        self.made_at, self.remind_at, self.reminders = now, now, 0
        self.hold.deadline = now + timeout
        self.uninvited = dict.fromkeys(self.open)
        self.offered.clear()

    def add(self, placement: Placement, *, ordered: bool = False) -> MemberSlot:
        slot = MemberSlot(self.hold, placement)
        if ordered:
            slot.turn = next(self._turns)
            slot.follows = bool(self.sequence) and (self.sequence[-1].follows or self.sequence[-1].shape != slot.shape)
            self.sequence.append(slot)
        self._ledger.book(slot)
        self.vacant[slot] = None
        return slot

    def assign(self, slot: MemberSlot, uid: str) -> None:
        del self.vacant[slot]
        slot.member = uid
        self.assigned[uid] = self.open[uid] = slot
        self.uninvited[uid] = None

    def set_aside(self, slot: MemberSlot) -> None:
        self.placeholders[slot] = self.vacant.pop(slot)

    def vacate(self, slot: MemberSlot) -> None:
        for table in (self.assigned, self.open, self.waiting_on_permit, self.uninvited):
            table.pop(slot.member, None)
        self.vacated += bool(slot.member)
        slot.member = ""
        self.placeholders.pop(slot, None)
        self.vacant[slot] = None

    def cancel(self, slot: MemberSlot, *, filled: bool = False) -> None:
        self.vacate(slot)
        del self.vacant[slot]
        self._leave_sequence(slot)
        self._ledger.cancel(slot, filled=filled)

    def swap(self, one: MemberSlot, other: MemberSlot) -> None:
        one.member, other.member = other.member, one.member
        for slot in (one, other):
            self.assigned[slot.member] = self.open[slot.member] = slot

    def steer(self, uid: str) -> None:
        if slot := self.open.pop(uid, None):
            self._leave_sequence(slot)
        self.uninvited.pop(uid, None)

    def hold_call(self, uid: str) -> None:
        self.steer(uid)
        self.waiting_on_permit[uid] = self.assigned[uid]

    def reopen(self, uid: str) -> None:
        self.waiting_on_permit.pop(uid, None)
        slot = self.open[uid] = self.assigned[uid]
        if slot.turn is not None and slot not in self.sequence:
            insort(self.sequence, slot, key=lambda each: each.turn or 0)

    def due(self) -> Iterator[MemberSlot]:
        """The slots whose turn it is: those at the head of the sequence that have one shape."""
        taken = (slot for slot in self.sequence if slot.member)
        head = next(taken, None)
        return chain([head], takewhile(lambda slot: slot.shape == head.shape, taken)) if head else iter(())

    def unassigned(self) -> list[MemberSlot]:
        return [*self.vacant, *self.placeholders]

    def sharing_node(self, slot: MemberSlot) -> Iterator[MemberSlot]:
        others = (other for other in self._ledger.slots_on(slot.node) if other is not slot)
        return (other for other in others if other.hold is self.hold and isinstance(other, MemberSlot))

    def _leave_sequence(self, slot: MemberSlot) -> None:
        if slot.turn is not None and slot in self.sequence:
            self.sequence.remove(slot)
