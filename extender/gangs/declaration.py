"""Works out a gang's spec from what its group, its members and its workload say. All of that is tenants' input."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from extender.cluster.state import Cluster
from extender.config import LONGEST_HOLD_SECONDS
from extender.gangs.grouping import Declared, GangKey, ceiling, koordinator, native, whole_size
from extender.gangs.grouping.dialects import COSCHEDULING, GROUP, NATIVE
from extender.gangs.layout import Layout
from extender.gangs.layout_reader import LayoutReader
from extender.gangs.members import Members
from extender.gangs.quorum import OTHER_ROLES
from extender.gangs.spec import GangSpec, PodSet, asks_for_release
from extender.ledger.network import Levels
from extender.objects import annotations, limits
from extender.objects.groups import Group
from extender.objects.lifetimes import parse_duration
from extender.objects.native import NativeGroup, NativePolicy
from extender.objects.quantity import as_requests, total
from extender.objects.topology_marks import UnknownLevelError


@dataclass(slots=True)
class Declaration:
    key: GangKey
    group: Group | None
    members: Members
    cluster: Cluster
    default_timeout: float
    levels: Levels  # of the network

    def spec(self) -> GangSpec | None:
        """None while nothing gives a size."""
        group, declared = self.group, self.members.declared
        if self.members.releasing or (group and asks_for_release(group.annotations)):
            return GangSpec(1, self.default_timeout, layout=Layout(released=True))
        spec = None
        # A gang that has started goes on with as much as could be read.
        try:
            spec = self._joined(declared) if self.key.dialect is COSCHEDULING else self._sized(group, declared)
            if spec is not None:
                spec = self._with_native_groups(self._with_layout(spec, declared), declared)
                spec = self._with_roles(spec, declared)
                spec = self._with_ceiling(_with_on_degraded(spec, group, declared))
        except ValueError as error:
            spec = spec or GangSpec(1, self.default_timeout)
            return replace(spec, problem=spec.problem or str(error), on_degraded="report")
        return spec

    def _sized(self, group: Group | None, declared: Collection[Declared]) -> GangSpec | None:
        if self.key.dialect is NATIVE:
            return self._of_native_group(group, declared)
        if group:
            return GangSpec(
                minimum=max(1, group.min_member),
                timeout=min(group.timeout or self.default_timeout, LONGEST_HOLD_SECONDS),
                min_resources=group.min_resources,
                ignored=tuple(name for name in group.ignored if name != "queue" or not self.cluster.quotas.has_queues),
                problem=group.problem,
            )
        sizes = [self._size(text) for text in sorted({item.size.strip() for item in declared if item.size})]
        if not sizes and self.key.dialect is GROUP and declared:
            if not any(item.role_minimum and "=" in item.role_minimum[1] for item in declared):
                raise ValueError(f"{annotations.GROUP} needs {annotations.MIN_MEMBER}, the size of the whole gang")
            sizes = [1]  # the list of roles raises it
        numbers = sorted({size for size in sizes if size})
        if not sizes or None in sizes:
            return None
        return GangSpec(
            minimum=numbers[-1],
            timeout=self._timeout(declared),
            ignored=tuple(sorted({key for item in declared for key in item.ignored})),
            problem=f"members disagree on its size: {numbers[0]} and {numbers[-1]}" if len(numbers) > 1 else "",
        )

    def _timeout(self, declared: Collection[Declared]) -> float:
        longest = max((_parse_duration(item.timeout) for item in declared if item.timeout), default=0)
        return min(longest or self.default_timeout, LONGEST_HOLD_SECONDS)

    def _of_native_group(self, group: Group | None, declared: Collection[Declared]) -> GangSpec | None:
        if group is None:  # on 1.35 the group is an entry of a Workload
            return GangSpec(1, self._timeout(declared)) if self._native_policies(declared) else None
        return GangSpec(max(1, group.min_member), self._timeout(declared), ignored=group.ignored)

    def _native_policies(self, declared: Collection[Declared]) -> dict[NativeGroup, NativePolicy]:
        named = filter(None, (item.native_group for item in declared))
        return {each: policy for each in named if (policy := self.cluster.native_policy(self.key.namespace, each))}

    def _with_layout(self, spec: GangSpec, declared: Collection[Declared]) -> GangSpec:
        groups = [self.group]
        if self.key.dialect is COSCHEDULING:
            groups = [part.group for part in koordinator.parts(self.key, declared, self.cluster)[0]]
        try:
            reader = LayoutReader(self.key.dialect, self.members, self.cluster, self.levels)
            layout = reader.read(list(filter(None, groups)))
        except ValueError as error:
            return _without_a_layout(spec, str(error), may_mend=isinstance(error, UnknownLevelError))
        least = sum(policy.least * policy.size for policy, _ in layout.policies)
        return replace(spec, minimum=max(spec.minimum, least), layout=layout)

    def _with_native_groups(self, spec: GangSpec, declared: Collection[Declared]) -> GangSpec:
        """The scheduler may enforce these itself, so no annotation can ask for less."""
        if not (policies := self._native_policies(declared)):
            return spec
        counts, composite = sorted(policy.min_count for policy in policies.values()), None
        parents = (native.composite_of(pod, self.cluster) for pod in self.members.examples.values())
        if parent := next(filter(None, parents), None):
            composite = self.cluster.composites.get((parent.namespace, parent.name))
            if composite is None:
                return _without_a_layout(spec, f"its {parent} does not exist, or Gangway may not read it")
            if composite.parent:
                return _without_a_layout(spec, f"its {parent} has a parent itself, which Gangway cannot honour")
            if self.key.dialect is not NATIVE:
                return _without_a_layout(spec, f"it is part of {parent}, and is declared a gang in another way too")
            counts = [max(1, count) for count in counts[: composite.min_count]]
        layout = replace(spec.layout, native=policies, composite=composite)
        spec = replace(spec, minimum=max(spec.minimum, sum(counts)), layout=layout)
        member = next(iter(self.members.waiting.values()), None)
        # A ResourceQuota can keep a priority from a tenant's pods, but not from its groups.
        if member and any(policy.priority not in (0, member.priority) for policy in policies.values()):
            return replace(spec, ignored=(*spec.ignored, "priority (that of its pods counts)"))
        return spec

    def _size(self, text: str) -> int | None:
        if not annotations.means_all(text):
            return _parse_number(text, "its size", least=1)
        size = whole_size(
            next(iter((self.members.waiting or self.members.all).values())), self.key.dialect, self.cluster
        )
        return None if size is None else max(1, size)

    def _joined(self, declared: Collection[Declared]) -> GangSpec | None:
        parts, ignored = koordinator.parts(self.key, declared, self.cluster)
        specs = {part.name: self._sized(part.group, part.declared) for part in parts}
        known = [spec for spec in specs.values() if spec]
        if not known:
            return None
        spec = replace(known[0], ignored=tuple(sorted({*ignored, *(key for each in known for key in each.ignored)})))
        if len(parts) == 1:
            return spec
        if sizeless := [part.name for part in parts if part.declared and not specs[part.name]]:
            raise ValueError(f"it starts with gang {sizeless[0]:.63}, which has neither a PodGroup nor a size")
        # Of a gang that is only listed so far, one member must come, and will say how many more.
        roles = tuple(PodSet(name, its.minimum if its else 1) for name, its in specs.items())
        return replace(
            spec,
            minimum=sum(role.minimum for role in roles),
            roles=roles,
            timeout=max(each.timeout for each in known),
            min_resources=as_requests(total((each.min_resources, 1) for each in known)),
            problem=next((each.problem for each in known if each.problem), ""),
        )

    def _with_roles(self, spec: GangSpec, declared: Collection[Declared]) -> GangSpec:
        group, said = self.group, {item.role_minimum for item in declared if item.role_minimum}
        if group and (text := group.annotations.get(annotations.ROLE_MIN_MEMBER)):
            said.add(("", text))
        if not said and not (group and group.roles):
            return spec
        minimums = dict([*spec.roles, *(group.roles if group else ())])
        for role, text in sorted(said):
            for name, number in _parse_roles(role, text):
                if minimums.setdefault(name, number) != number:
                    raise ValueError(f"its role {name!r:.63} has two minimums: {minimums[name]} and {number}")
                if len(minimums) > limits.ROLES:
                    raise ValueError(f"it has more roles than Gangway's limit of {limits.ROLES}")
        # Pods that speak only of their own role cannot name one whose pods are yet to be made. But a sole role
        # needs no minimum of its own, so one that is lower than the gang's says that there is another.
        if len(minimums) == 1 and any("=" not in text for _, text in said) and sum(minimums.values()) < spec.minimum:
            minimums[OTHER_ROLES] = 1
        roles = tuple(PodSet(*each) for each in sorted(minimums.items()))
        return replace(spec, minimum=max(spec.minimum, sum(minimums.values())), roles=roles)

    def _with_ceiling(self, spec: GangSpec) -> GangSpec:
        member = next(iter(self.members.waiting.values()), None)
        if member and (most := ceiling(member, self.key.dialect, self.cluster)) and most.pods < spec.minimum:
            return replace(spec, ceiling=most)
        return spec


def _without_a_layout(spec: GangSpec, problem: str, *, may_mend: bool = False) -> GangSpec:
    return replace(spec, layout=Layout(problem=problem), problem=spec.problem or problem, may_mend=may_mend)


def _with_on_degraded(spec: GangSpec, group: Group | None, declared: Collection[Declared]) -> GangSpec:
    """The group's word comes first. Members that disagree get the choice that evicts nobody."""
    own = group.annotations.get(annotations.ON_DEGRADED) if group else None
    said = {text.strip().lower() for text in ([own] if own else (item.on_degraded for item in declared)) if text}
    if odd := said - {"report", "restart"}:
        raise ValueError(f"its {annotations.ON_DEGRADED} {min(odd)!r:.40} is neither report nor restart")
    return replace(spec, on_degraded="report" if "report" in said else "restart") if said else spec


def _parse_roles(own: str, text: str) -> Iterable[tuple[str, int]]:
    """`2` for the pod's own role, or `master=1,worker=2`."""
    for entry in text.split(",", limits.ROLES) if "=" in text else [f"{own}={text}"]:
        name, _, number = entry.rpartition("=")
        if not name.strip():
            raise ValueError(
                f"its {annotations.ROLE_MIN_MEMBER} {text!r:.40} names no role; "
                f"it needs {annotations.ROLE} beside it, or the form master=1,worker=2"
            )
        yield name.strip(), _parse_number(number.strip(), f"for its role {name.strip()!r:.63}, the minimum", least=0)


def _parse_number(text: str, what: str, least: int) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or int(text) < least:
        raise ValueError(f"{what} {text!r:.40} is not a whole number{' above 0' * least}")
    return int(text)


def _parse_duration(text: str) -> float:
    if (seconds := parse_duration(text := text.strip())) is None:
        raise ValueError(f"its timeout {text!r:.40} is not a duration such as 90s or 5m")
    return seconds
