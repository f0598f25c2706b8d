"""A set of victims in the making, which never breaks a disruption budget or leaves a gang below its minimum."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple, Protocol

from extender.dra.source import Dra
from extender.ledger.room import Room
from extender.objects.budgets import DisruptionBudget
from extender.objects.groups import Group
from extender.objects.kinds import Key
from extender.objects.pods import Pod
from extender.objects.quantity import Bill, total
from extender.objects.selectors import matches, required_labels
from extender.planning.device_victims import DeviceVictims, played_through
from extender.planning.victim_rights import Stake, VictimRights
from extender.planning.work import Work
from extender.planning.work_lost import work_lost
from extender.rules.base import Blockers

_LOSS_OF_A_LAST_RESORT = 1e12
LEADER = "(leader)"
"""The role of a member that the others cannot run without."""


@dataclass(frozen=True, eq=False)
class VictimGang:
    members: Sequence[Pod]  # live and bound
    spare: int  # how many of them it can lose
    spare_by_role: Mapping[str, int] = field(default_factory=dict)  # only `spare` limits a role that is not here
    role_of: Callable[[Pod], str] = lambda pod: ""
    parts: "Parts | None" = None

    @cached_property
    def nodes(self) -> int:
        return len({member.node for member in self.members})

    def can_spare(self, pods: Collection[Pod]) -> bool:
        by_role = Counter(map(self.role_of, pods))
        if len(pods) > self.spare or any(by_role[role] > most for role, most in self.spare_by_role.items()):
            return False
        return self.parts is None or self.parts.can_spare(pods)

    def part_with(self, pod: Pod) -> "VictimGang | None":
        """The members that go when this one does, if it cannot go alone and the gang can do without them."""
        return self.parts.around(pod) if self.parts else None

    def may_lose_alone(self, pod: Pod) -> bool:
        return bool(self.spare) and not (self.parts and self.parts.has(pod))


class Parts(Protocol):
    """Of a gang that shrinks only by whole segments or replicas."""

    def has(self, pod: Pod) -> bool: ...
    def around(self, pod: Pod) -> VictimGang | None: ...
    def can_spare(self, pods: Collection[Pod]) -> bool: ...


class VictimClass(NamedTuple):
    """Pods that agree in this free the same room and draw on the same allowances, so they are weighed by kind."""

    requests: Bill
    priority: int
    gang: VictimGang | None
    budget: Key | None
    role: str = ""
    stake: Stake | None = None
    along: VictimGang | None = None  # a segment and those above it, or the gang, if none of them can go alone


Candidates = Mapping[VictimClass, Sequence[Pod]]
"""One node's possible victims. Of each kind, the one that loses least comes first."""


class WholeGangs(Enum):
    """When a gang may be evicted whole."""

    IF_OF_ONE = auto()  # as much as the scheduler is sure to take whole
    AS_A_LAST_RESORT = auto()
    IF_CHEAPER = auto()


class VictimPolicy:
    """Who may be evicted for someone of this priority, at what loss, and which allowances an eviction draws on."""

    def __init__(
        self,
        priority: int,
        budgets: Mapping[Key, DisruptionBudget],
        gang_of: Callable[[Pod], VictimGang | None],
        immune: Callable[[Pod], bool],
        now: float = 0,
        whole_gangs: WholeGangs = WholeGangs.IF_CHEAPER,
        rights: VictimRights | None = None,
        *,
        shielded: Callable[[Sequence[Pod]], bool] = lambda unit: False,
        dependants: Callable[[Pod], Iterable[Pod]] = lambda pod: (),
        group_of: Callable[[Pod], Group | None] = lambda pod: None,
    ) -> None:
        """With `rights`, quotas have a say as well. A pod's `dependants` end with it."""
        self._shielded, self._dependants, self._group_of = shielded, dependants, group_of
        self.priority = rights.grounds.ceiling if rights else priority
        self.rights = rights
        self.whole_gangs = whole_gangs
        self.weighs_work = True  # else the fewest pods go, however long they have run
        self._now = now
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
        self._losses: dict[VictimGang, float] = {}
        self._stakes: dict[VictimGang, Stake | None] = {}

    def loss(self, pod: Pod) -> float:
        if not self.weighs_work:
            return 1
        if pod.terminating:  # it lingers. Cutting its grace period short is slower than evicting another.
            return _LOSS_OF_A_LAST_RESORT
        lost = work_lost(pod, self._now, self._group_of(pod))
        return lost + sum(work_lost(each, self._now) for each in its) if (its := self._dependants(pod)) else lost

    def loss_of_gang(self, gang: VictimGang) -> float:
        """No two gangs tie, or a plan would take one node from each of them."""
        if gang not in self._losses:
            self._losses[gang] = sum(map(self.loss, gang.members)) + 1 + len(self._losses) * 1e-6
        return self._losses[gang]

    def candidates(self, residents: Iterable[Pod], dra: Dra) -> Candidates:
        kinds: dict[VictimClass, list[Pod]] = {}
        for pod in sorted(filter(self.evictable, residents), key=lambda pod: (self.loss(pod), -pod.created)):
            kind = self.class_of(pod)
            kinds.setdefault(
                kind._replace(requests=dra.freed_by(pod, self.priority)) if pod.own_requests else kind, []
            ).append(pod)
        return kinds

    def class_of(self, pod: Pod) -> VictimClass:
        gang, budget = self.gang_of(pod), next(iter(self.budgets_of(pod)), None)
        stake = self.rights.stake([pod]) if self.rights else None
        along = gang.part_with(pod) or gang if gang and gang.parts and gang.parts.has(pod) else None
        return VictimClass(pod.requests, pod.priority, gang, budget, gang.role_of(pod) if gang else "", stake, along)

    def stake_of_gang(self, gang: VictimGang) -> Stake | None:
        if gang not in self._stakes:
            self._stakes[gang] = self.rights.stake(gang.members) if self.rights else None
        return self._stakes[gang]

    def may_end(self, gang: VictimGang) -> bool:
        if self.whole_gangs is WholeGangs.IF_OF_ONE and len(gang.members) > 1:
            return False
        if gang not in self._whole:
            self._whole[gang] = self._may_go(gang.members)
        return self._whole[gang]

    def within_budgets(self, pods: Iterable[Pod]) -> bool:
        drawn = Counter(key for pod in pods for key in self.budgets_of(pod))
        return all(count <= self.allowances[key] for key, count in drawn.items())

    def permits(self, victims: Collection[Pod]) -> bool:
        """Whether exactly these may go."""
        if not (all(map(self._may_go, self.units(victims))) and self.within_budgets(victims)):
            return False
        return not self.broken_by(victims) and self.within_quotas(victims)

    def units(self, victims: Collection[Pod]) -> list[Sequence[Pod]]:
        """Each whole gang among them, the segments that a gang gives up, and each other pod by itself."""
        losing = self.by_gang(victims).items()
        ends = (pods if len(pods) == len(gang.members) else list(filter(gang.part_with, pods)) for gang, pods in losing)
        whole = list(filter(None, ends))
        ending = {pod.uid for pods in whole for pod in pods}
        return [*whole, *([pod] for pod in victims if pod.uid not in ending)]

    def protects(self, victims: Collection[Pod]) -> bool:
        """For the scheduler's own choice, which has judged their priorities and budgets."""
        return any(self._shielded(unit) or any(map(self._immune, unit)) for unit in self.units(victims))

    def within_quotas(self, victims: Collection[Pod]) -> bool:
        if self.rights is None:
            return True
        units = self.units(victims)
        return all(map(self.rights.concerns, units)) and self.rights.permits(units)

    def concerns(self, pod: Pod) -> bool:
        """The quick part of `evictable`."""
        return (
            pod.priority < self.priority and not pod.tied_to_node and (not self.rights or self.rights.concerns([pod]))
        )

    def broken_by(self, victims: Iterable[Pod]) -> list[VictimGang]:
        """The gangs that would be left with members, but below their minimum."""
        losing = self.by_gang(victims).items()
        return [gang for gang, pods in losing if len(pods) < len(gang.members) and not gang.can_spare(pods)]

    def by_gang(self, victims: Iterable[Pod]) -> dict[VictimGang, list[Pod]]:
        losing: dict[VictimGang, list[Pod]] = {}
        for pod in victims:
            if gang := self.gang_of(pod):
                losing.setdefault(gang, []).append(pod)
        return losing

    def budgets_of(self, pod: Pod) -> list[Key]:
        """Those that its eviction draws on."""
        return [key for key in self._covered_by(pod) if self._budgets[key].counts(pod)]

    def evictable(self, pod: Pod) -> bool:
        return self.concerns(pod) and self._may_go([pod])

    def _may_go(self, unit: Sequence[Pod]) -> bool:
        """A gang is judged as one, so that no single member, such as a launcher, protects what the others borrow."""
        if self.rights:
            outranked = self.rights.concerns(unit) and min(pod.priority for pod in unit) < self.priority
        else:
            outranked = all(pod.priority < self.priority for pod in unit)
        # The Eviction API refuses a pod that several budgets cover.
        stays = (pod.tied_to_node or self._immune(pod) or len(self._covered_by(pod)) > 1 for pod in unit)
        return outranked and not any(stays) and not self._shielded(unit)

    def _covered_by(self, pod: Pod) -> list[Key]:
        # The Eviction API asks no budget about a pod that has not begun.
        if pod.phase == "Pending" or not self._budgets:
            return []
        labels = ((pod.namespace, *label) for label in ((), *pod.labels.items()))
        keys = (key for label in labels for key in self._by_label.get(label, ()))
        return [key for key in keys if matches(self._budgets[key].selector, pod.labels)]


class VictimSet:
    def __init__(self, policy: VictimPolicy, *, whole_gangs: bool, spared: Container[str] = (), nodes: int = 1) -> None:
        """A gang that ends clears all its nodes at once, so its loss is shared among up to so many `nodes`."""
        self.cost: float = 0
        self._spared, self._nodes = spared, nodes
        self.victims: dict[str, Pod] = {}
        self._policy = policy
        self._whole_gangs = whole_gangs
        self._drawn: dict[Hashable, int] = {}  # from budgets, and from the spares of gangs and of their roles
        self._ended: dict[str, VictimGang] = {}  # by UID: the gang, or the part of one, with which a victim goes
        self._tally = policy.rights.tally() if policy.rights else None

    def units(self) -> list[list[Pod]]:
        """The victims, in groups that go or are spared as one."""
        units: dict[Hashable, list[Pod]] = {}
        for uid, pod in self.victims.items():
            units.setdefault(self._ended.get(uid, uid), []).append(pod)
        return list(units.values())

    def can_take(self, kind: VictimClass) -> bool:
        """Whether one more of this kind can go, if need be with its whole gang."""
        policy, drawn = self._policy, self._drawn
        gang = self._would_end(kind)
        if kind.stake and not self._quota_allows(kind.stake, gang):
            return False
        if gang is None:
            return kind.budget is None or drawn.get(kind.budget, 0) < policy.allowances[kind.budget]
        if (gang is kind.gang and not self._whole_gangs) or not policy.may_end(gang):
            return False
        if self._spared and any(member.uid in self._spared for member in gang.members):
            return False
        if not policy.allowances:
            return True
        wanted = Counter(key for pod in self._rest_of(gang) for key in policy.budgets_of(pod))
        return all(drawn.get(key, 0) + count <= policy.allowances[key] for key, count in wanted.items())

    def remove(self, blockers: Blockers) -> bool:
        """Add as many of these pods as have to leave, the cheapest first."""
        policy = self._policy
        pods = sorted(filter(policy.evictable, blockers.pods), key=lambda pod: (pod.priority, policy.loss(pod)))
        for may_end_gangs in (False, True):
            count = sum(pod.uid in self.victims for pod in pods)
            for pod in pods:
                kind, before = policy.class_of(pod), len(self.victims)
                if count >= blockers.needed:
                    return True
                if pod.uid not in self.victims and self.can_take(kind) and (may_end_gangs or not self._would_end(kind)):
                    self._take(kind, pod)
                    count = (
                        count + 1 if len(self.victims) == before + 1 else sum(each.uid in self.victims for each in pods)
                    )
        return sum(pod.uid in self.victims for pod in pods) >= blockers.needed

    def clear_node(self, candidates: Candidates, wanted: Mapping[str, int], room: Room, row: int) -> Work[bool]:
        """Add victims until the node has so much free."""
        if columns := played_through(wanted, room, row):
            kinds = {pod.uid: kind for kind, pods in candidates.items() for pod in pods}
            by_column = total((((column, wanted[name]),), 1) for name, column in columns.items())
            pods = (pod for pods in candidates.values() for pod in pods)
            search = DeviceVictims(by_column, room, row, pods, lambda pod: self._price(kinds[pod.uid], pod))
            more = yield from search.choose(self.victims)
            if more is None or not self.remove(Blockers(more, len(more))):
                return False
        counted = (name for name in wanted if name not in columns)
        return self.clear(candidates, {name: wanted[name] - int(room.free(name)[row]) for name in counted})

    def clear(self, candidates: Candidates, shortage: Mapping[str, float]) -> bool:
        """Add few and cheap victims from one node's candidates until the shortage there is made up."""
        left = {kind: [pod for pod in pods if pod.uid not in self.victims] for kind, pods in candidates.items()}
        short = {resource: amount for resource, amount in shortage.items() if amount > 0}
        for kind, pods in candidates.items():
            short = _relieved(short, kind.requests, len(pods) - len(left[kind]))
        while short:
            offers = [
                (offer, kind) for kind, pods in left.items() if pods and (offer := self._offer(kind, pods[0], short))
            ]
            if not offers:
                return False
            chosen = min(offers, key=lambda offer: offer[0])[1]
            gang = self._would_end(chosen)
            self._take(chosen, left[chosen][0])
            for kind in [kind for kind in left if kind.gang is chosen.gang] if gang else [chosen]:
                rest = [pod for pod in left[kind] if pod.uid not in self.victims] if gang else left[kind][1:]
                short, left[kind] = _relieved(short, kind.requests, len(left[kind]) - len(rest)), rest
        return True

    def _quota_allows(self, stake: Stake, ending: VictimGang | None) -> bool:
        """A gang that ends is judged as one, as if none of its spare members had been taken before."""
        rights, tally = self._policy.rights, self._tally
        assert rights and tally
        if ending and self.victims and (taken := [pod for pod in ending.members if pod.uid in self.victims]):
            tally = tally.what_if()
            rights.note(tally, rights.stake(taken), -1)
        return rights.allows(tally, self._policy.stake_of_gang(ending) if ending else stake)

    def _offer(self, kind: VictimClass, pod: Pod, short: Mapping[str, float]) -> tuple[float, ...] | None:
        """Lower is better: little is lost for the relief that it brings, low priority, little to spare."""
        shares = [amount / short[resource] for resource, amount in kind.requests if resource in short]
        if not shares or not self.can_take(kind):
            return None
        relief = sum([min(share, 1) for share in shares])
        held_back = self._policy.whole_gangs is not WholeGangs.IF_CHEAPER and self._would_end(kind) is not None
        return (held_back, self._price(kind, pod) / relief, kind.priority, sum(shares))

    def _price(self, kind: VictimClass, pod: Pod) -> float:
        gang = self._would_end(kind)
        return self._policy.loss_of_gang(gang) / min(gang.nodes, self._nodes) if gang else self._policy.loss(pod)

    def _take(self, kind: VictimClass, pod: Pod) -> None:
        """The pod goes, and its whole gang with it if it has no member to spare."""
        self.cost += self._price(kind, pod)
        if gang := self._would_end(kind):
            self._ended.update((member.uid, gang) for member in gang.members)
        self._add(self._rest_of(gang) if gang else [pod], kind.gang)

    def _would_end(self, kind: VictimClass) -> VictimGang | None:
        if (gang := kind.gang) is None:
            return None
        if (along := kind.along) is not None:
            if along is gang or not self._drawn.get(gang):
                return along
            going = self.victims.keys() | {member.uid for member in along.members}
            return along if gang.can_spare([member for member in gang.members if member.uid in going]) else gang
        of_its_role = gang.spare_by_role.get(kind.role, gang.spare) - self._drawn.get((gang, kind.role), 0)
        return gang if min(gang.spare - self._drawn.get(gang, 0), of_its_role) <= 0 else None

    def _rest_of(self, gang: VictimGang) -> list[Pod]:
        return [member for member in gang.members if member.uid not in self.victims]

    def _add(self, pods: Sequence[Pod], gang: VictimGang | None) -> None:
        if gang:
            self._drawn[gang] = self._drawn.get(gang, 0) + len(pods)
            for role in map(gang.role_of, pods):
                self._drawn[gang, role] = self._drawn.get((gang, role), 0) + 1
        if (rights := self._policy.rights) and self._tally:
            rights.note(self._tally, rights.stake(pods))
        for pod in pods:
            self.victims[pod.uid] = pod
            for key in self._policy.budgets_of(pod):
                self._drawn[key] = self._drawn.get(key, 0) + 1


def _relieved(short: dict[str, float], requests: Bill, times: int) -> dict[str, float]:
    if not times:
        return short
    freed = dict(requests)
    return {name: left for name, amount in short.items() if (left := amount - freed.get(name, 0) * times) > 0}
