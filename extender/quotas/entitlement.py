"""Who may take room back, and from whom.

Work reclaims only if it stays within its min in *every* resource that it asks for and that its quota is judged by.
So a reclaim lowers the sum of all that is borrowed and adds nothing to it, and evictions end. Were one resource
enough, two quotas that are each below their min in another could evict each other for ever.
"""

from typing import NamedTuple

from extender.quotas.tree import Path, parting
from extender.quotas.use import Charge, Use

SYSTEM_PRIORITY = 2_000_000_000  # from here on, a priority is not held back by others' mins


def entitled_levels(use: Use, path: Path, charge: Charge) -> int:
    """For how many levels, from its own quota upwards, the work is within the min. With 0 it is assured nothing."""
    if not (path and any(use.tree.judges(path[0], resource) for resource, _ in charge)):
        return 0
    over = (any(use.borrows(level, resource, amount) for resource, amount in charge) for level in path)
    return next((number for number, borrows in enumerate(over) if borrows), len(path))


def entitled_copies(use: Use, path: Path, charge: Charge) -> int:
    """How many such units the min of their own quota has room for."""
    judged = ((resource, amount) for resource, amount in charge if path and use.tree.judges(path[0], resource))
    copies = (-use.above_min(path[0], resource) // amount for resource, amount in judged)
    return max(0, int(min(copies, default=0)))


class QuotaTerms(NamedTuple):
    """On which work may evict others: its entitlement, its priority, or both."""

    quota: str  # empty if it has none
    priority: int | None  # None if it only reclaims
    levels: int = 0  # as `entitled_levels` gives them; 0 if it does not reclaim
    contested: frozenset[str] = frozenset()  # what it asks for of that which its min assures
    reclaims_below: int = SYSTEM_PRIORITY  # only such priorities

    @property
    def ceiling(self) -> int:
        """No victim has this priority, or a higher one."""
        return self.reclaims_below if self.levels or self.priority is None else self.priority

    def may_take(self, use: Use, theirs: Path, charge: Charge, priority: int) -> bool:
        """Of another quota's work that goes as one: a lone pod, a spare member or a whole gang."""
        ours = use.tree.path(self.quota)
        levels = theirs[: max(1, parting(theirs, ours))]
        if self.levels and priority < self.reclaims_below and parting(ours, theirs) <= self.levels:
            # What cannot be divided may take them below their min, or one large job could pin borrowed room.
            shared = [resource for resource, _ in charge if resource in self.contested]
            if all(any(use.borrows(level, resource) for resource in shared) for level in levels):
                return True
        if self.priority is None or priority >= self.priority:
            return False
        return all(
            use.above_min(level, resource) >= amount
            for level in levels
            for resource, amount in charge
            if level.min.get(resource)
        )
