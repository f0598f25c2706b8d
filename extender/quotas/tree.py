"""Quotas, and which is the parent of which."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

Amounts = Mapping[str, float]

DEEPEST = 8
MODEL_MARK = "@"
"""`RESOURCE@MODEL` is the part of a resource that lies on the nodes of one device model."""


@dataclass(frozen=True, slots=True)
class Quota:
    name: str
    min: Amounts = field(default_factory=dict)
    max: Amounts = field(default_factory=dict)  # a resource that is left out is unlimited
    keep: Amounts = field(default_factory=dict)  # the part of min that is never lent
    parent: str = ""
    weight: float = 1
    weights: Mapping[str, float] = field(default_factory=dict)  # for these resources, in place of `weight`
    open: bool = True
    reclaimable: bool = True
    reclaims_lower_only: bool = False  # it takes room back only from lower priorities
    default_time_limit: float | None = None  # in seconds, for its device pods
    max_time_limit: float = math.inf

    def __str__(self) -> str:
        return self.name


Path = tuple[Quota, ...]
"""A quota, its parent, and so on. Empty for work that has no quota."""


class Tree:
    """A quota whose parent is missing, too far down or in a circle with it is treated as having none."""

    def __init__(self, quotas: Iterable[Quota] = ()) -> None:
        self._quotas = {quota.name: quota for quota in quotas}
        self._paths: dict[str, Path] = {}
        self.circles: list[list[str]] = []
        self.too_deep: list[str] = []
        for quota in self._quotas.values():
            self._link(quota)
        self.governed = frozenset(name for quota in self for name in quota.min)  # what some quota is assured
        self.kept = frozenset(name for quota in self for name, amount in quota.keep.items() if amount)
        self.promised = defaultdict[str, float](int)  # to the quotas that have no parent
        for path in self._paths.values():
            for name, amount in path[0].min.items() if len(path) == 1 else ():
                self.promised[name] += amount
        named = self.governed.union(*(quota.max for quota in self))
        self.models = tuple(sorted(name for name in named if MODEL_MARK in name))

    def __iter__(self) -> Iterator[Quota]:
        return iter(self._quotas.values())

    def __len__(self) -> int:
        return len(self._quotas)

    def path(self, name: str) -> Path:
        return self._paths.get(name, ())

    def judges(self, quota: Quota, resource: str) -> bool:
        """Whether the quota's use of it is set against its min. One with no min at all borrows all that is assured."""
        return resource in self.governed and (not quota.min or resource.partition(MODEL_MARK)[0] in quota.min)

    def parent(self, name: str) -> str:
        path = self.path(name)
        return path[1].name if len(path) > 1 else ""

    def _link(self, quota: Quota) -> None:
        chain: dict[str, None] = {}
        name = quota.name
        while name in self._quotas and name not in self._paths and name not in chain:
            chain[name] = None
            name = self._quotas[name].parent
        names = list(chain)
        if name in chain:
            names, circle = names[: names.index(name)], names[names.index(name) :]
            self.circles.append(sorted(circle))
            self._paths |= {each: (self._quotas[each],) for each in circle}
        for each in reversed(names):
            above = self.path(self._quotas[each].parent)
            if len(above) >= DEEPEST:
                self.too_deep.append(each)
                above = ()
            self._paths[each] = (self._quotas[each], *above)


def parting(path: Path, other: Path) -> int:
    """How many levels of the path lie below the first quota that the two have in common."""
    shared = 0
    while shared < min(len(path), len(other)) and path[-1 - shared] is other[-1 - shared]:
        shared += 1
    return len(path) - shared
