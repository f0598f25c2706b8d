"""Caps what one namespace can hold for members that do not exist yet.

Room that was held in vain is paid for with a pause, in proportion to its share of the cluster and to the time. So a
namespace idles at most a fifth of the cluster in the long run, and a small job's unused slots cost next to nothing.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from extender.engine.env import Part
from extender.gangs.gang import Gang
from extender.ledger.holds import HoldKind, Slot
from extender.objects import limits
from extender.objects.quantity import total

_PAUSE_PER_SECOND_HELD = 4
_GRACE_SECONDS = 1


@dataclass(eq=False)
class Speculation(Part):
    def __post_init__(self) -> None:
        self._paused_until: dict[str, float] = {}

    def namespaces_paused(self) -> int:
        return sum(map(self._is_paused, self._paused_until))

    def allows(self, gang: Gang, slots: int) -> bool:
        """Whether the gang may hold so many slots ahead, in place of those that it has."""
        namespace = gang.key.namespace
        if self._is_paused(namespace):
            return False
        for hold in self.cluster.ledger.holds:
            other = hold.owner
            if hold.kind in (HoldKind.ARRIVING, HoldKind.EXPECTED) and isinstance(other, Gang) and other is not gang:
                ahead = len(hold.slots) - len(other.assigned) * (hold.kind is HoldKind.ARRIVING)
                slots += ahead * (other.key.namespace == namespace)
        return slots <= limits.SLOTS_AHEAD

    def charge(self, gang: Gang, unused: Iterable[Slot], since: float) -> None:
        now, allocatable = self.timers.now(), self.cluster.nodes.allocatable
        wasted = total((slot.shape.requests, 1) for slot in unused)
        share = max(
            (amount / max(allocatable[name].sum(dtype=float), amount) for name, amount in wasted.items()), default=0
        )
        if share:
            self._paused_until = {namespace: until for namespace, until in self._paused_until.items() if until > now}
            owed = self._paused_until.get(gang.key.namespace, now)
            self._paused_until[gang.key.namespace] = owed + _PAUSE_PER_SECOND_HELD * float(share) * (now - since)

    def _is_paused(self, namespace: str) -> bool:
        return self._paused_until.get(namespace, 0) > self.timers.now() + _GRACE_SECONDS
