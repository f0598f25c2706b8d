"""A set of victims in the making, which never breaks a disruption budget or leaves a gang below its minimum."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from extender.cluster.budgets import DisruptionBudget
from extender.cluster.kinds import Key
from extender.cluster.pods import Pod
from extender.cluster.quantity import Requests
from extender.cluster.selectors import matches, required_labels
from extender.rules.base import Blockers


@dataclass(frozen=True, slots=True, eq=False)
class VictimGang:
    members: Sequence[Pod]  # live and bound
    spare: int  # how many of them it can lose


class VictimClass(NamedTuple):
    """Pods that agree in this are equally good victims, so a node's pods are weighed by kind."""

    requests: Requests
    priority: int
    gang: VictimGang | None
    budget: Key | None


Candidates = Mapping[VictimClass, Sequence[Pod]]
"""One node's possible victims, the youngest of each kind first."""


class VictimPolicy:
    """Who may be evicted for a gang of this priority, and which allowances an eviction draws on."""

    def __init__(
        self,
        priority: int,
        budgets: Mapping[Key, DisruptionBudget],
        gang_of: Callable[[Pod], VictimGang | None],
        immune: Callable[[Pod], bool],
    ) -> None:
        self.priority = priority
        self.gang_of = gang_of
        self.allowances = {key: budget.allowed for key, budget in budgets.items()}
        self._immune = immune
        self._budgets = budgets
        # By a label that they require, so that a pod is matched against a few budgets and not against all.
        self._by_label: defaultdict[tuple[str, ...], list[Key]] = defaultdict(list)
        for key, budget in budgets.items():
            for label in required_labels(budget.selector):
                self._by_label[key[0], *label].append(key)
        self._whole: dict[VictimGang, bool] = {}

    def candidates(self, residents: Iterable[Pod]) -> Candidates:
        kinds: dict[VictimClass, list[Pod]] = {}
        for pod in sorted(filter(self.evictable, residents), key=lambda pod: -pod.created):
            kinds.setdefault(self.class_of(pod), []).append(pod)
        return kinds

    def class_of(self, pod: Pod) -> VictimClass:
        return VictimClass(pod.requests, pod.priority, self.gang_of(pod), next(iter(self.budgets_of(pod)), None))

    def may_end(self, gang: VictimGang) -> bool:
        if gang not in self._whole:
            self._whole[gang] = all(map(self.evictable, gang.members))
        return self._whole[gang]

    def budgets_of(self, pod: Pod) -> list[Key]:
        """Those that its eviction draws on."""
        return [key for key in self._covered_by(pod) if self._budgets[key].counts(pod)]

    def evictable(self, pod: Pod) -> bool:
        if pod.priority >= self.priority or pod.tied_to_node or pod.terminating or self._immune(pod):
            return False
        return len(self._covered_by(pod)) <= 1  # the Eviction API refuses a pod that several budgets cover

    def _covered_by(self, pod: Pod) -> list[Key]:
        if (
            pod.phase == "Pending" or not self._budgets
        ):  # the Eviction API asks no budget about a pod that has not begun
            return []
        labels = ((pod.namespace, *label) for label in ((), *pod.labels.items()))
        keys = (key for label in labels for key in self._by_label.get(label, ()))
        return [key for key in keys if matches(self._budgets[key].selector, pod.labels)]


class VictimSet:
    def __init__(self, policy: VictimPolicy, *, whole_gangs: bool, spared: Container[str] = ()) -> None:
        self._spared = spared
        self.victims: dict[str, Pod] = {}
        self._policy = policy
        self._whole_gangs = whole_gangs
        self._drawn: dict[Hashable, int] = {}  # from budgets, and from gangs' spares
        self._ended: set[VictimGang] = set()

    @property
    def cost(self) -> int:
        """The number of victims, and one more for each gang that ends."""
        return len(self.victims) + len(self._ended)

    def units(self) -> list[list[Pod]]:
        """The victims, in groups that go or are spared as one."""
        units: dict[Hashable, list[Pod]] = {}
        for uid, pod in self.victims.items():
            gang = self._policy.gang_of(pod)
            units.setdefault(gang if gang in self._ended else uid, []).append(pod)
        return list(units.values())

    def price(self, kind: VictimClass) -> int | None:
        """How many pods have to go for one more of this kind to go. None if it cannot."""
        policy, drawn = self._policy, self._drawn
        if (gang := self._would_end(kind)) is None:
            return 1 if kind.budget is None or drawn.get(kind.budget, 0) < policy.allowances[kind.budget] else None
        if not self._whole_gangs or not policy.may_end(gang):
            return None
        if self._spared and any(member.uid in self._spared for member in gang.members):
            return None
        if policy.allowances:
            wanted = Counter(key for pod in self._rest_of(gang) for key in policy.budgets_of(pod))
            if any(drawn.get(key, 0) + count > policy.allowances[key] for key, count in wanted.items()):
                return None
        return len(gang.members) - drawn.get(gang, 0)

    def remove(self, blockers: Blockers) -> bool:
        """Add as many of these pods as have to leave, the cheapest first."""
        policy = self._policy
        pods = sorted(filter(policy.evictable, blockers.pods), key=lambda pod: (pod.priority, -pod.created))
        for may_end_gangs in (False, True):
            count = sum(pod.uid in self.victims for pod in pods)
            for pod in pods:
                kind, before = policy.class_of(pod), len(self.victims)
                if count >= blockers.needed:
                    return True
                if pod.uid not in self.victims and self.price(kind) and (may_end_gangs or not self._would_end(kind)):
                    self._take(kind, pod)
                    count = (
                        count + 1 if len(self.victims) == before + 1 else sum(each.uid in self.victims for each in pods)
                    )
        return sum(pod.uid in self.victims for pod in pods) >= blockers.needed

    def clear(self, candidates: Candidates, shortage: Mapping[str, int]) -> bool:
        """Add few and cheap victims from one node's candidates until the shortage there is made up."""
        left = {kind: [pod for pod in pods if pod.uid not in self.victims] for kind, pods in candidates.items()}
        short = {resource: amount for resource, amount in shortage.items() if amount > 0}
        for kind, pods in candidates.items():
            short = _relieved(short, kind.requests, len(pods) - len(left[kind]))
        while short:
            offers = [(offer, kind) for kind, pods in left.items() if pods and (offer := self._offer(kind, short))]
            if not offers:
                return False
            chosen = min(offers, key=lambda offer: offer[0])[1]
            gang = self._would_end(chosen)
            self._take(chosen, left[chosen][0])
            for kind in [kind for kind in left if kind.gang is gang] if gang else [chosen]:
                gone = len(left[kind]) if gang else 1
                short, left[kind] = _relieved(short, kind.requests, gone), left[kind][gone:]
        return True

    def _offer(self, kind: VictimClass, short: Mapping[str, int]) -> tuple[float, ...] | None:
        """Lower is better: no gang ends, few go for the relief they bring, low priority, little to spare."""
        shares = [amount / short[resource] for resource, amount in kind.requests if resource in short]
        if not shares or (price := self.price(kind)) is None:
            return None
        relief = sum([min(share, 1) for share in shares])
        return (self._would_end(kind) is not None, price / relief, kind.priority, sum(shares))

    def _take(self, kind: VictimClass, pod: Pod) -> None:
        """The pod goes, and its whole gang with it if it has no member to spare."""
        if gang := self._would_end(kind):
            self._ended.add(gang)
        self._add(self._rest_of(gang) if gang else [pod], kind.gang)

    def _would_end(self, kind: VictimClass) -> VictimGang | None:
        return kind.gang if kind.gang and self._drawn.get(kind.gang, 0) >= kind.gang.spare else None

    def _rest_of(self, gang: VictimGang) -> list[Pod]:
        return [member for member in gang.members if member.uid not in self.victims]

    def _add(self, pods: Sequence[Pod], gang: VictimGang | None) -> None:
        if gang:
            self._drawn[gang] = self._drawn.get(gang, 0) + len(pods)
        for pod in pods:
            self.victims[pod.uid] = pod
            for key in self._policy.budgets_of(pod):
                self._drawn[key] = self._drawn.get(key, 0) + 1


def _relieved(short: dict[str, int], requests: Requests, times: int) -> dict[str, int]:
    if not times:
        return short
    freed = dict(requests)
    return {name: left for name, amount in short.items() if (left := amount - freed.get(name, 0) * times) > 0}
