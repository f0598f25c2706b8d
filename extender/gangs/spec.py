"""What a gang asks for, whichever dialect it was written in: pod sets, each with a minimum."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from extender.gangs.grouping import Ceiling
from extender.objects import annotations
from extender.objects.native import NativeGroup, NativePolicy
from extender.objects.pods import Pod
from extender.objects.quantity import Requests
from extender.objects.selectors import HOSTNAME
from extender.objects.shapes import NO_TOPOLOGY, TopologyRequest

_KUEUE_TAS = "kueue.x-k8s.io/tas"


class PodSet(NamedTuple):
    role: str
    minimum: int


class Closeness(NamedTuple):
    """The topology annotations of one object."""

    required: str = ""
    preferred: str = ""
    per: str = ""

    @classmethod
    def of(cls, given: Mapping[str, str]) -> "Closeness":
        kueue_required, kueue_preferred = annotations.KUEUE_TOPOLOGY
        required = given.get(annotations.REQUIRED_TOPOLOGY) or given.get(kueue_required, "")
        preferred = given.get(annotations.PREFERRED_TOPOLOGY) or given.get(kueue_preferred, "")
        return cls(required.strip(), preferred.strip(), given.get(annotations.TOPOLOGY_PER, "").strip())


@dataclass(frozen=True, slots=True)
class GangSpec:
    minimum: int  # never less than its roles' together
    timeout: float
    min_resources: Requests = ()
    topology: Closeness = Closeness()  # noqa: RUF009 (immutable)
    released: bool = False  # an operator lets the members go one by one
    ignored: tuple[str, ...] = ()
    problem: str = ""
    on_degraded: Literal["report", "restart"] | None = None  # None leaves it to the configuration
    roles: tuple[PodSet, ...] = ()
    ceiling: Ceiling | None = None  # only if it is below the minimum
    native: Mapping[NativeGroup, NativePolicy] = field(
        default_factory=dict, hash=False
    )  # of the groups that its members name

    @property
    def goes_whole(self) -> bool:
        """Then no member is spare."""
        return any(policy.goes_whole for policy in self.native.values())

    def topology_of(self, pod: Pod) -> TopologyRequest:
        asked = self.annotated_topology(pod)
        if pod.native_group and (policy := self.native.get(pod.native_group)) and policy.topology:
            return TopologyRequest(
                policy.topology, asked.preferred, f"PodGroup={pod.native_group}" * (len(self.native) > 1)
            )
        return asked

    def annotated_topology(self, pod: Pod) -> TopologyRequest:
        if not (pod.annotations or self.released or self.topology.per or _KUEUE_TAS in pod.labels):
            return TopologyRequest(self.topology.required, self.topology.preferred)
        if self.released or _assigned_by_kueue(pod):
            return NO_TOPOLOGY
        own, common = Closeness.of(pod.annotations), self.topology
        required, preferred, per = (
            own.required or common.required,
            own.preferred or common.preferred,
            own.per or common.per,
        )
        value = per and (required or preferred) and (pod.role if per == "role" else pod.labels.get(per))
        return TopologyRequest(required, preferred, f"{per}={value}" if value else "")

    def role_of(self, pod: Pod) -> str:
        """Members of different roles cannot stand in for each other, but only where roles have minimums."""
        role = pod.role if self.roles else ""
        return role if any(each.role == role for each in self.roles) else ""


def asks_for_release(given: Mapping[str, str]) -> bool:
    return given.get(annotations.RELEASE, "").strip().lower() == "true"


def _assigned_by_kueue(pod: Pod) -> bool:
    """Kueue writes its choice of domain into the node selector before it removes its gate."""
    asked = set(map(pod.annotations.get, annotations.KUEUE_TOPOLOGY)) - {None}
    pinned = any(requirement.key in {HOSTNAME, *asked} for requirement in pod.constraints.selector)
    return _KUEUE_TAS in pod.labels or (bool(asked) and pinned)
