"""How much more a quota may take: up to each max above it, and nothing that is kept for others.

No sum of mins and no share is a limit, so any other idle room may be borrowed.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from extender.quotas.tree import Path, Quota
from extender.quotas.use import Charge, Use

PROTECTED = "protected "
"""Pods that may not be reclaimed are counted a second time, under each resource's name with this before it."""


class Limit(NamedTuple):
    level: Quota | None  # None for the free room of the whole cluster
    resource: str
    left: float
    kept: float = 0  # what others keep, which is not part of `left`
    of_min: bool = False  # the work cannot be reclaimed, so it may not borrow


def _plenty(resource: str) -> int:
    return sys.maxsize


def limits(use: Use, path: Path, resources: Iterable[str], free: Callable[[str], float]) -> Iterator[Limit]:
    """Work that has no quota has an empty path. It too must leave what others keep."""
    own, tree = path[0] if path else Quota(""), use.tree
    for resource in resources:
        plain = resource.removeprefix(PROTECTED)
        if path and tree.judges(own, plain) and (plain != resource or (own.min and not own.reclaimable)):
            yield Limit(own, resource, own.min.get(plain, 0) - use.of(own, resource), of_min=True)
        kept: float = 0
        below = None
        for level in (*path, None):
            if resource in tree.kept:
                kept += use.kept_below(level, resource) - (use.idle_keep(below, resource) if below else 0)
            if level and resource in level.max:
                yield Limit(level, resource, level.max[resource] - use.of(level, resource) - kept, kept)
            below = level
        if kept:  # where more is kept than there is, each quota may still have its own
            yield Limit(
                None, resource, max(free(resource) - kept, own.keep.get(resource, 0) - use.of(own, resource)), kept
            )


def exceeded(use: Use, path: Path, charge: Charge, free: Callable[[str], float] = _plenty) -> Limit | None:
    asked = dict(charge)
    return next((limit for limit in limits(use, path, asked, free) if asked[limit.resource] > limit.left), None)


def copies_allowed(use: Use, path: Path, charge: Charge) -> int:
    """How many such units the quotas would allow, were there room for all."""
    asked = dict(charge)
    bounds = (limit.left // asked[limit.resource] for limit in limits(use, path, asked, _plenty))
    return max(0, int(min(bounds, default=sys.maxsize)))
