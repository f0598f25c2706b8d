"""The gangs that want room, and the order in which they get to ask for it."""

from bisect import insort
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from extender.gangs.gang import Gang

_SHORT = 32
_SPARE_REVISITS = 64  # a job that ends opens room pod by pod, and a short queue can start again each time


QueueOrder = Callable[[Gang], Any]
"""Who is next: the gang with the greatest key. It gives no right to room that others hold; a Tier does."""

BY_RANK: QueueOrder = attrgetter("rank")


class PendingGangs:
    """Gangs are visited in passes, highest rank first.

    Room that opens during a pass sends it back to the top, so that no gang is overtaken. A pass may repeat only
    so many visits, or under constant churn the last gangs would never be reached.
    """

    def __init__(self, order: QueueOrder = BY_RANK) -> None:
        self._order = order
        self._gangs: dict[Gang, None] = {}
        self._pass: list[Gang] = []  # lowest rank first
        self._due: set[Gang] = set()
        self._room_opened = False
        self._revisits = 0
        self._positions: dict[Gang, int] = {}

    def __len__(self) -> int:
        return len(self._gangs)

    def __contains__(self, gang: Gang) -> bool:
        return gang in self._gangs

    def in_order(self) -> list[Gang]:
        return sorted(self._gangs, key=self._order, reverse=True)

    def number(self) -> None:
        """Count the gangs' positions anew. That takes a sort, so they are a little behind a queue that moves."""
        self._positions = {gang: position for position, gang in enumerate(self.in_order(), 1)}

    def position(self, gang: Gang) -> int | None:
        if gang not in self._gangs:
            return None
        if len(self._gangs) <= _SHORT:
            return 1 + sum(self._order(other) > self._order(gang) for other in self._gangs)
        if gang not in self._positions:
            self.number()
        return self._positions[gang]

    def add(self, gang: Gang) -> None:
        """Have the gang visited in this pass, whether or not it was queued before."""
        self._gangs[gang] = None
        if not self._pass:
            self._revisits = 0
        if gang in self._due:
            self._pass.remove(gang)
        self._due.add(gang)
        insort(self._pass, gang, key=self._order)

    def discard(self, gang: Gang) -> None:
        self._gangs.pop(gang, None)
        if gang in self._due:
            self._due.remove(gang)
            self._pass.remove(gang)

    def room_opened(self) -> None:
        self._room_opened = bool(self._gangs)

    @property
    def busy(self) -> bool:
        return bool(self._pass) or self._room_opened

    def next(self) -> Gang | None:
        if self._room_opened:
            revisits = self._revisits + len(self._gangs) - len(self._pass) if self._pass else 0
            if revisits <= len(self._gangs) + _SPARE_REVISITS:
                self._room_opened, self._revisits = False, revisits
                self._pass, self._due = sorted(self._gangs, key=self._order), set(self._gangs)
        if not self._pass:
            return None
        self._due.remove(self._pass[-1])
        return self._pass.pop()
