"""A gang's tree of subgroups, whichever spelling it was written in, and each member's seat in it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from extender.ledger.network import Levels
from extender.objects import annotations
from extender.objects.native import NativeGroup, NativePolicy
from extender.objects.pods import Pod
from extender.objects.ranks import LEADING_ROLES, WORKER_INDEX, Index, index_of
from extender.objects.selectors import HOSTNAME
from extender.objects.shapes import Subgroup, Topology
from extender.objects.subgroup_policies import SubgroupPolicy
from extender.objects.topology_marks import Asked, Closeness, Marks, marks_of, read_marks

CHILD_GROUPS = "PodGroups"
"""The family of a CompositePodGroup's children."""
_KUEUE_TAS = "kueue.x-k8s.io/tas"  # up to Kueue 0.16
_UNKNOWN_JOB_SIZE = 1 << 20


class Whole(NamedTuple):
    """A subgroup that starts, and is given up, as one: a segment or a replica."""

    order: tuple[int, str]
    name: str
    size: int
    family: str  # its likes, of which the gang may need some number
    is_segment: bool = False  # then it is given up only with those above it
    is_sure: bool = True  # else it may be the last, and shorter


class Seat(NamedTuple):
    topology: Topology = ()
    whole: Whole | None = None
    pod_set: str = ""
    rank: int | None = None

    @property
    def along_the_network(self) -> tuple[bool, bool, str, int]:
        """Members without a rank keep their order."""
        return (
            (False, False, "", 0)
            if self.rank is None
            else (True, self.pod_set not in LEADING_ROLES, self.pod_set, self.rank)
        )


class Numbering(NamedTuple):
    """How the indexes of a set of pods become ranks."""

    name: str  # of the set whose ranks they are; a master has the first of its workers'
    offset: int = 0
    per_job: int = 0  # 0 if it is not known
    length: int = 0  # likewise
    spans_jobs: bool = False

    def rank(self, index: Index) -> int | None:
        if index.number is None:
            return None
        return index.number + self.offset + self.spans_jobs * index.job * (self.per_job or _UNKNOWN_JOB_SIZE)


@dataclass(frozen=True, slots=True)
class Layout:
    common: Asked = Asked()  # noqa: RUF009 (immutable)
    levels: Levels = ()  # of the network, for the peers' names
    sets: Mapping[str, Numbering] = field(default_factory=dict, hash=False)
    policies: tuple[tuple[SubgroupPolicy, Closeness], ...] = ()
    native: Mapping[NativeGroup, NativePolicy] = field(default_factory=dict, hash=False)  # that its members name
    composite: NativePolicy | None = None  # whose children those are
    released: bool = False  # an operator lets the members go one by one
    problem: str = ""  # a hard constraint that cannot be honoured; then no member is placed

    @property
    def least_wholes(self) -> tuple[tuple[str, int], ...]:
        """Of each family."""
        if self.composite:
            return ((CHILD_GROUPS, self.composite.min_count),)
        return tuple((policy.name, policy.least) for policy, _ in self.policies if policy.least)

    def asked_by(self, marks: Marks) -> Asked:
        return read_marks(marks, self.levels).over(self.common) if marks else self.common

    def seat(self, pod: Pod) -> Seat:
        index = index_of(pod)
        numbering = self.sets.get(index.pod_set) or Numbering(index.pod_set)
        rank = numbering.rank(index)
        if self.released or self.problem:
            return Seat((), None, numbering.name, rank)
        try:
            asked = self.asked_by(marks_of(pod.annotations))
        except ValueError:  # the next layout has it as its problem
            asked = Asked()
        if _is_assigned_by_kueue(pod, asked):
            asked = Asked()
        parts = [*self._of_native_groups(pod), *self._annotated(pod, index, asked), *self._by_policy(pod)]
        if asked.segments and rank is not None and is_segmented(numbering):
            parts += _segments(asked, numbering, rank)
        # The gang's own levels come first, and the first whole is the outermost.
        parts.sort(key=lambda part: bool(part[0]))
        whole = next((whole for _, _, whole in parts if whole), None)
        topology = [subgroup for name, closeness, _ in parts for subgroup in _subgroups(name, closeness)]
        if whole and all(each.name != whole.name for each in topology):
            topology.append(Subgroup(whole.name))
        return Seat(tuple(dict.fromkeys(topology)), whole, numbering.name, rank)

    def _annotated(self, pod: Pod, index: Index, asked: Asked) -> Iterator["_Part"]:
        value = asked.per and (pod.role if asked.per == "role" else pod.labels.get(asked.per))
        yield f"{asked.per}={value}" if value else "", asked.of_all, None
        # A LeaderWorkerSet may have one template for all, and its pods do not tell.
        is_apart = len(self.sets) > 1 and WORKER_INDEX not in pod.labels
        yield f"pod set {asked.set_group or index.pod_set}" if is_apart else "", asked.of_its_set, None

    def _of_native_groups(self, pod: Pod) -> Iterator["_Part"]:
        if not (pod.native_group and (policy := self.native.get(pod.native_group))):
            return
        name, whole = f"PodGroup {pod.native_group}", None
        if self.composite:
            yield "", _requiring(self.composite.topology), None
            whole = Whole(_in_order(str(pod.native_group)), name, max(1, policy.min_count), CHILD_GROUPS)
        yield name if whole or len(self.native) > 1 else "", _requiring(policy.topology), whole

    def _by_policy(self, pod: Pod) -> Iterator["_Part"]:
        for policy, closeness in self.policies:
            if (values := policy.values_of(pod.labels)) is not None:
                name = " ".join(("subgroup", policy.name, *values))
                yield name, closeness, Whole(_in_order("".join(values)), name, policy.size, policy.name)
                return


_Part = tuple[str, Closeness, Whole | None]


def is_segmented(numbering: Numbering) -> bool:
    """A launcher has no rank among the workers."""
    return numbering.name not in LEADING_ROLES or numbering.length > 1


def _segments(asked: Asked, numbering: Numbering, rank: int) -> Iterator[_Part]:
    for size, closeness in asked.segments:
        size = size or numbering.per_job or 1
        number = rank // size
        first = number * size
        is_sure = first < numbering.length
        count = min(size, numbering.length - first) if is_sure else size
        name = f"segment {number}{' of ' * bool(numbering.name)}{numbering.name} (ranks {first}-{first + size - 1})"
        yield name, closeness, Whole((number, numbering.name), name, count, numbering.name, True, is_sure)


def _subgroups(name: str, closeness: Closeness) -> Iterator[Subgroup]:
    yield from (Subgroup(name, level, True) for level in closeness.required)
    if closeness.preferred and closeness.preferred not in closeness.required:
        yield Subgroup(name, closeness.preferred)


def _requiring(level: str) -> Closeness:
    return Closeness((level,) if level else ())


def _in_order(name: str) -> tuple[int, str]:
    """So that replica-10 follows replica-9."""
    return len(name), name


def _is_assigned_by_kueue(pod: Pod, asked: Asked) -> bool:
    """Kueue writes its choice of domain into the node selector before it removes its gate."""
    if _KUEUE_TAS in pod.labels:
        return True
    if not (pod.constraints.selector and any(key.startswith(annotations.KUEUE_POD_SET) for key in pod.annotations)):
        return False
    closenesses = (asked.of_its_set, *(each.closeness for each in asked.segments[-1:]))
    narrowest = [level for each in closenesses for level in (*each.required, each.preferred) if level][-1:]
    return any(requirement.key in (HOSTNAME, *narrowest) for requirement in pod.constraints.selector)
