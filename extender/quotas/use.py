"""What each quota uses, its descendants included, and how much of what is never lent lies idle."""

from collections.abc import Iterable

from extender.objects.quantity import Bill
from extender.quotas.tree import Path, Quota, Tree

Charge = Bill
"""What one pod, or one gang, counts for."""

_CLUSTER = ""


class Use:
    def __init__(self, tree: Tree, base: "Use | None" = None) -> None:
        """With a `base` it holds only the differences from that one, so a what-if costs no copy."""
        self.tree, self._base = tree, base
        self._used: dict[tuple[str, str], float] = {}
        self._kept_below: dict[tuple[str, str], float] = {}
        if base is None and tree.kept:
            for quota in sorted(tree, key=lambda each: -len(tree.path(each.name))):
                for resource in tree.kept:
                    self._keep(tree.parent(quota.name), resource, self.idle_keep(quota, resource))

    def what_if(self) -> "Use":
        return Use(self.tree, self)

    def of(self, quota: Quota, resource: str) -> float:
        own = self._used.get((quota.name, resource), 0)
        return own + self._base.of(quota, resource) if self._base else own

    def above_min(self, quota: Quota, resource: str) -> float:
        """Negative while it is below its min."""
        return self.of(quota, resource) - quota.min.get(resource, 0)

    def borrows(self, quota: Quota, resource: str, more: float = 0) -> bool:
        """Now, or with so much more."""
        return self.tree.judges(quota, resource) and self.above_min(quota, resource) + more > 0

    def kept_below(self, quota: Quota | None, resource: str) -> float:
        """What lies idle for its children, or with None, for the quotas that have no parent."""
        own = self._kept_below.get((quota.name if quota else _CLUSTER, resource), 0)
        return own + self._base.kept_below(quota, resource) if self._base else own

    def idle_keep(self, quota: Quota, resource: str) -> float:
        return max(quota.keep.get(resource, 0) - self.of(quota, resource), self.kept_below(quota, resource))

    def add(self, path: Path, charge: Iterable[tuple[str, float]], sign: int = 1) -> None:
        used = self._used
        for resource, amount in charge:
            if resource in self.tree.kept:
                self._add_kept(path, resource, amount * sign)
                continue
            for level in path:
                key = (level.name, resource)
                used[key] = used.get(key, 0) + amount * sign

    def _add_kept(self, path: Path, resource: str, amount: float) -> None:
        change: float = 0
        for level in path:
            before, key = self.idle_keep(level, resource), (level.name, resource)
            self._used[key] = self._used.get(key, 0) + amount
            self._keep(level.name, resource, change)
            change = self.idle_keep(level, resource) - before
        self._keep(_CLUSTER, resource, change)

    def _keep(self, name: str, resource: str, amount: float) -> None:
        if amount:
            self._kept_below[name, resource] = self._kept_below.get((name, resource), 0) + amount
