"""A set of victims in the making, which never breaks a disruption budget or leaves a gang below its minimum."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from extender.cluster.budgets import Budget
from extender.cluster.pods import Pod
from extender.cluster.selectors import matches
from extender.cluster.state import Key


@dataclass(frozen=True, slots=True, eq=False)
class VictimGang:
    members: Sequence[Pod]  # live and bound
    spare: int  # how many of them it can lose


class Rules:
    """Who may be evicted for a gang of this priority, and which allowances an eviction draws on."""

    def __init__(
        self,
        priority: int,
        budgets: Mapping[Key, Budget],
        gang_of: Callable[[Pod], VictimGang | None],
        immune: Callable[[Pod], bool],
    ) -> None:
        self.priority = priority
        self.gang_of = gang_of
        self.allowances: dict[Hashable, int] = {key: budget.allowed for key, budget in budgets.items()}
        self._immune = immune
        self._budgets: dict[str, list[tuple[Key, Budget]]] = {}
        for key, budget in budgets.items():
            self._budgets.setdefault(key[0], []).append((key, budget))
        self._covering: dict[str, list[Key]] = {}

    def evictable(self, pod: Pod) -> bool:
        if pod.priority >= self.priority or pod.tied_to_node or pod.terminating or self._immune(pod):
            return False
        # The Eviction API refuses a pod that several budgets cover.
        budgets = self.budgets_of(pod)
        return len(budgets) <= 1 and all(self.allowances[key] > 0 for key in budgets)

    def budgets_of(self, pod: Pod) -> list[Key]:
        if pod.uid not in self._covering:
            budgets = self._budgets.get(pod.namespace, ())
            self._covering[pod.uid] = [key for key, budget in budgets if matches(budget.selector, pod.labels)]
        return self._covering[pod.uid]


class Toll:
    def __init__(self, rules: Rules, *, whole_gangs: bool) -> None:
        self.units: list[Sequence[Pod]] = []  # each goes, or is spared, as one
        self.uids: set[str] = set()
        self._rules = rules
        self._whole_gangs = whole_gangs
        self._drawn: Counter[Hashable] = Counter()

    def unit_of(self, pod: Pod) -> Sequence[Pod] | None:
        """Who would have to go for this pod to go; None if it cannot."""
        rules, unit = self._rules, [pod]
        gang = rules.gang_of(pod)
        if gang and self._drawn[gang] >= gang.spare:
            unit = [member for member in gang.members if member.uid not in self.uids]
            if not self._whole_gangs or not all(map(rules.evictable, unit)):
                return None
        wanted = Counter(key for member in unit for key in rules.budgets_of(member))
        allowed = all(self._drawn[key] + count <= rules.allowances[key] for key, count in wanted.items())
        return unit if allowed else None

    def clear(self, candidates: Iterable[Pod], shortage: Mapping[str, int]) -> bool:
        """Add few and cheap victims from one node's candidates until the shortage there is made up."""
        candidates = list(candidates)
        while short := _left_of(shortage, (pod for pod in candidates if pod.uid in self.uids)):
            offers = []
            for pod in candidates:
                relief = sum(min(amount / short[name], 1) for name, amount in pod.requests if name in short)
                if relief and pod.uid not in self.uids and (unit := self.unit_of(pod)):
                    excess = sum(amount / short[name] for name, amount in pod.requests if name in short)
                    order = (self._is_whole(pod), len(unit) / relief, pod.priority, excess, -pod.created)
                    offers.append((order, unit))
            if not offers:
                return False
            self._add(min(offers, key=lambda offer: offer[0])[1])
        return True

    @property
    def cost(self) -> float:
        """The number of victims, and a little more for each gang that ends."""
        ended = sum(isinstance(key, VictimGang) and count > key.spare for key, count in self._drawn.items())
        return len(self.uids) + ended

    def _is_whole(self, pod: Pod) -> bool:
        gang = self._rules.gang_of(pod)
        return gang is not None and self._drawn[gang] >= gang.spare

    def _add(self, unit: Sequence[Pod]) -> None:
        gang = self._rules.gang_of(unit[0])
        if gang and self._is_whole(unit[0]):
            self.units = [other for other in self.units if self._rules.gang_of(other[0]) is not gang]
            self.units.append(gang.members)
        else:
            self.units.append(unit)
        for pod in unit:
            self.uids.add(pod.uid)
            self._drawn.update([*self._rules.budgets_of(pod), *([gang] if gang else [])])


def _left_of(shortage: Mapping[str, int], leaving: Iterable[Pod]) -> dict[str, int]:
    left = dict(shortage)
    for pod in leaving:
        for resource, amount in pod.requests:
            if resource in left:
                left[resource] -= amount
    return {resource: amount for resource, amount in left.items() if amount > 0}
