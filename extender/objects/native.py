"""Kubernetes' own way to group pods, `scheduling.k8s.io`, in each version that has been served."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from extender.objects.kinds import Raw

SCHEDULERS_CONDITIONS = ("PodGroupScheduled", "PodGroupInitiallyScheduled")


class NativeGroup(NamedTuple):
    """As a pod names it."""

    name: str  # of a PodGroup, or on 1.35 of a Workload
    entry: str = ""  # on 1.35, one of the Workload's groups
    replica: str = ""

    def __str__(self) -> str:
        return "-".join(filter(None, self))


class NativePolicy(NamedTuple):
    min_count: int = 0  # of pods, or for a CompositePodGroup, of groups. 0 for a basic group
    topology: str = ""  # the node label whose value all its pods share
    goes_whole: bool = False  # no pod of it may be evicted without the others
    may_preempt: bool = True
    priority: int = 0
    parent: str = ""  # a CompositePodGroup
    is_enforced: bool = False  # by a scheduler that has the gates, as its condition on the group shows

    @property
    def ties_its_pods(self) -> bool:
        """If not, they are lone pods."""
        return bool(self.min_count or self.topology or self.goes_whole or self.parent)


def native_group_of(spec: Raw) -> NativeGroup | None:
    if name := (spec.get("schedulingGroup") or {}).get("podGroupName"):
        return NativeGroup(name)
    if (given := spec.get("workloadRef")) and given.get("name") and given.get("podGroup"):
        return NativeGroup(given["name"], given["podGroup"], given.get("podGroupReplicaKey") or "")
    return None


def parse_policy(spec: Raw, conditions: Iterable[Raw] = ()) -> NativePolicy:
    gang, mode = (spec.get("schedulingPolicy") or spec.get("policy") or {}).get("gang"), spec.get("disruptionMode")
    levels = (spec.get("schedulingConstraints") or {}).get("topology") or [{}]
    return NativePolicy(
        min_count=0 if gang is None else max(1, gang.get("minCount") or gang.get("minGroupCount") or 0),
        topology=levels[0].get("key") or "",
        goes_whole="all" in mode if isinstance(mode, dict) else mode == "PodGroup",  # an object from 1.37
        may_preempt=spec.get("preemptionPolicy") != "Never",
        priority=spec.get("priority") or 0,
        is_enforced=any(each.get("type") in SCHEDULERS_CONDITIONS for each in conditions),
        parent=spec.get("parentCompositePodGroupName") or "",
    )


def parse_native_workload(raw: Raw) -> Mapping[str, NativePolicy]:
    return {entry.get("name", ""): parse_policy(entry) for entry in (raw.get("spec") or {}).get("podGroups") or ()}


def parse_composite(raw: Raw) -> NativePolicy:
    return parse_policy(raw.get("spec") or {})
