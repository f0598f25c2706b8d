"""The arithmetic of a gang's minimum, of its roles' and of its whole subgroups: who is missing, and who is spare."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from extender.gangs.members import Members
from extender.gangs.progress import Progress
from extender.gangs.seating import Seating, Wholes
from extender.gangs.spec import GangSpec
from extender.objects.pods import Pod

OTHER_ROLES = ""
"""Stands for all the members whose role has no minimum of its own."""


class RoleQuorum(NamedTuple):
    role: str
    minimum: int
    placed: int


class Spare(NamedTuple):
    """What a gang can lose and still run: no more than `total`, and of a role no more than its entry."""

    total: int
    by_role: Mapping[str, int]  # keyed as `Quorum.role_of` answers. Only `total` limits a role that is not here.


@dataclass(frozen=True, slots=True)
class Quorum:
    minimum: int  # less the members that have succeeded, which need not run again
    placed: int  # members that are bound, or whose Binding is on its way
    roles: tuple[RoleQuorum, ...] = ()
    members_roles: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)  # by UID
    wholes: Wholes | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(
        cls,
        spec: GangSpec | None,
        members: Members,
        progress: Progress | None,
        writing: Iterable[str],
        seating: Seating | None = None,
    ) -> "Quorum":
        on_their_way = [uid for uid in writing if uid not in members.bound]
        minimum = max(1, (spec.minimum if spec else 1) - (progress.succeeded if progress else 0))
        placed = len(members.bound) + len(on_their_way)
        wholes = None
        # Which subgroup a member that succeeded was in is known only while its pod exists.
        if seating and (seating.whole_of or seating.layout.least_wholes) and not (progress and progress.deleted):
            begun = seating.bound + seating.count(on_their_way) if on_their_way else seating.bound
            wholes = Wholes(seating, begun, members.live == minimum)
        if not (spec and spec.roles):
            return cls(minimum, placed, wholes=wholes)
        placed_as = members.bound_roles + Counter(members.roles[uid] for uid in on_their_way if uid in members.all)
        done_as = Counter(progress.succeeded_as if progress else ())
        named = [role for role, _ in spec.roles if role != OTHER_ROLES]
        placed_as[OTHER_ROLES] = placed - sum(placed_as[role] for role in named)
        done_as[OTHER_ROLES] = max(0, (progress.succeeded if progress else 0) - sum(done_as[role] for role in named))
        roles = tuple(RoleQuorum(role, max(0, its - done_as[role]), placed_as[role]) for role, its in spec.roles)
        return cls(max(minimum, sum(role.minimum for role in roles)), placed, roles, members.roles, wholes)

    def role_of(self, pod: Pod) -> str:
        """The role whose minimum the member counts towards."""
        role = pod.role if self.roles else OTHER_ROLES
        return role if any(each.role == role for each in self.roles) else OTHER_ROLES

    def missing(self, coming: Collection[str] = ()) -> int:
        """How many more members need a node, beside those with these UIDs. Negative if there are more than enough."""
        missing = self.minimum - self.placed - len(coming)
        if self.wholes and (of_wholes := self.wholes.missing(coming)):
            missing = max(missing, of_wholes)
        return max(missing, sum(short.values())) if (short := self.missing_by_role(coming)) else missing

    def missing_by_role(self, coming: Collection[str] = ()) -> dict[str, int]:
        """The same for each role that falls short."""
        if not self.roles or all(placed >= minimum for _, minimum, placed in self.roles):
            return {}
        counts = self._by_role(Counter(map(self.members_roles.get, coming)).items())
        return {role: short for role, minimum, placed in self.roles if (short := minimum - placed - counts[role]) > 0}

    def most_needed_first(self, pods: Iterable[Pod], coming: Collection[str] = ()) -> list[Pod]:
        """Each role gets its due before any gets more. Otherwise the order is kept, but for whole subgroups."""
        if self.wholes:
            return [pod for batch in self._batches(self.wholes, pods, coming) for pod in batch]
        if not self.roles:
            return list(pods)
        short, named = Counter(self.missing_by_role(coming)), {each.role for each in self.roles}

        def is_spare(pod: Pod) -> bool:
            short[role := its if (its := pod.role) in named else OTHER_ROLES] -= 1
            return short[role] < 0

        return sorted(pods, key=is_spare)

    def first(self, pods: Iterable[Pod], needed: int, coming: Collection[str] = ()) -> list[Pod]:
        """The most needed so many, and as many more as it takes to cut no subgroup."""
        if not self.wholes:
            return self.most_needed_first(pods, coming)[:needed]
        chosen: list[Pod] = []
        for batch in self._batches(self.wholes, pods, coming):
            if len(chosen) >= needed and (self.placed or self.met_by([*coming, *(pod.uid for pod in chosen)])):
                break
            chosen += batch
        return chosen

    def _batches(self, wholes: Wholes, pods: Iterable[Pod], coming: Collection[str]) -> list[list[Pod]]:
        begun = wholes.placed + wholes.seating.count(coming)
        roles, families = Counter(self.missing_by_role(coming)), wholes.lacking(begun)

        def is_spare(batch: list[Pod]) -> bool:
            whole, given = wholes.seating.whole_of.get(batch[0].uid), self._count(batch)
            is_due = any(roles[role] > 0 for role in given)
            roles.subtract(given)
            if whole and whole not in begun:
                is_due, begun[whole] = is_due or families[whole.family] > 0, 0
                families[whole.family] -= 1
            elif whole and 0 < begun[whole] < wholes.size(whole):
                is_due = True
            return not is_due

        return sorted(wholes.batches(pods, coming), key=is_spare)

    def ready(self, coming: Collection[str]) -> Collection[str]:
        """Those of these members that may be bound together: none of a subgroup that they leave short."""
        return self.wholes.ready(coming) if self.wholes else coming

    def met_by(self, coming: Collection[str]) -> bool:
        if self.placed + len(coming) < self.minimum:
            return False
        return self.missing(self.ready(coming)) <= 0

    def met_by_roles(self, coming: Mapping[str, int]) -> bool:
        """The same, given how many are coming of each role."""
        counts = self._by_role(coming.items())
        enough = self.placed + counts.total() >= self.minimum
        return enough and all(placed + counts[role] >= minimum for role, minimum, placed in self.roles)

    def kept_by(self, running: Collection[Pod]) -> bool:
        """Whether these members alone make up the minimum, and that of every role. Only whole subgroups count."""
        if wholes := self.wholes:
            broken = wholes.broken(pod.uid for pod in running)
            running = [pod for pod in running if wholes.seating.whole_of.get(pod.uid) not in broken]
            if wholes.lacking(wholes.seating.count(pod.uid for pod in running)):
                return False
        counts = self._count(running)
        return len(running) >= self.minimum and all(counts[role] >= minimum for role, minimum, _ in self.roles)

    def spare_among(self, running: Collection[Pod]) -> Spare:
        if not self.kept_by(running):
            return Spare(0, {})
        counts = self._count(running)
        by_role = {role: counts[role] - minimum for role, minimum, _ in self.roles if minimum}
        return Spare(len(running) - self.minimum, by_role)

    def spare(self, running: Collection[Pod]) -> int:
        """How many of these the gang can lose, whichever they are."""
        total, by_role = self.spare_among(running)
        return min([total, *by_role.values()])

    def _count(self, pods: Iterable[Pod]) -> Counter[str]:
        return self._by_role((pod.role, 1) for pod in pods) if self.roles else Counter()

    def _by_role(self, counted: Iterable[tuple[str | None, int]]) -> Counter[str]:
        """With the roles that have no minimum as one. None is the role of a pod that is no member."""
        named, counts = {each.role for each in self.roles}, Counter[str]()
        for role, count in counted:
            if role is not None:
                counts[role if role in named else OTHER_ROLES] += count
        return counts
