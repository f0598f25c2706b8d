"""Which gang a pod is in. `dialects` has the table; a dialect that a row cannot describe has a module as well."""

from extender.cluster.state import Cluster
from extender.gangs.grouping import controller, koordinator, native
from extender.gangs.grouping.dialects import (
    CONTROLLER,
    COSCHEDULING,
    DIALECT_OF_KIND,
    DIALECTS,
    NATIVE,
    Declared,
    Dialect,
    GangKey,
)
from extender.objects import annotations, kinds
from extender.objects.pods import Pod
from extender.objects.ranks import index_of
from extender.objects.topology_marks import marks_of
from extender.objects.workloads import Ceiling, Source
from extender.workloads import registry
from extender.workloads.kinds import job_set

__all__ = ["DIALECTS", "DIALECT_OF_KIND", "Ceiling", "Declared", "Dialect", "GangKey", "Source"]

_KEYS = frozenset(CONTROLLER.size_keys).union(*(dialect.name_keys for dialect in DIALECTS))
_CEILINGS = [each.ceiling for each in registry.ALL if each.ceiling]


def gang_key(pod: Pod, cluster: Cluster | None = None) -> GangKey | None:
    """Without the cluster, a JobSet's stages are not told apart, nor PodGroups joined, nor native groups read."""
    if _KEYS.isdisjoint(pod.labels) and _KEYS.isdisjoint(pod.annotations):
        return native.key(pod, cluster)
    for dialect in DIALECTS:
        if dialect is CONTROLLER:
            return controller.key(pod) or native.key(pod, cluster)
        name = pod.marked(dialect.name_keys)
        if not name or (dialect.whole and not annotations.means_all(pod.marked(dialect.size_keys))):
            continue
        if dialect.whole:
            return GangKey(dialect, pod.namespace, *dialect.whole.key(pod, cluster))
        return GangKey(
            dialect, pod.namespace, koordinator.first_name(pod, cluster) if dialect is COSCHEDULING else name
        )
    return None


def declared_by(pod: Pod, dialect: Dialect) -> Declared:
    size, of_role = pod.marked(dialect.size_keys), pod.marked((annotations.ROLE_MIN_MEMBER,))
    index, stated_size = index_of(pod), dialect.whole and dialect.whole.stated_size
    return Declared(
        size=stated_size(pod) or size if stated_size else size,
        timeout=pod.marked(dialect.timeout_keys),
        ignored=tuple(key for key in dialect.ignored_keys if key in pod.annotations),
        on_degraded=pod.annotations.get(annotations.ON_DEGRADED, ""),
        role_minimum=(pod.role, of_role) if of_role else None,
        joined=koordinator.declared_by(pod) if dialect is COSCHEDULING else None,
        native_group=pod.native_group,
        marks=marks_of(pod.annotations),
        pod_set=index.pod_set,
        has_index=index.number is not None,
    )


def source_of(pod: Pod, dialect: Dialect) -> Source | None:
    """The object, beside its gang's own PodGroup, that bears on which gang the pod is in and on that gang's size."""
    if dialect is COSCHEDULING:
        return Source(kinds.SIGS_POD_GROUPS, pod.namespace, pod.marked(dialect.name_keys))
    if dialect is NATIVE:
        return native.source(pod)
    return controller.source(pod) if dialect is CONTROLLER else job_set.source(pod)


def whole_size(member: Pod, dialect: Dialect, cluster: Cluster) -> int | None:
    """What `min-member: all` comes to. None while the workload has not been seen; a ValueError if none can say."""
    if dialect.whole and dialect.whole.size:
        return dialect.whole.size(member, cluster)
    if dialect is CONTROLLER:
        return controller.size(member, cluster)
    raise ValueError("its size is `all`, but no one workload knows all of its pods, so it has to be a number")


def ceiling(member: Pod, dialect: Dialect, cluster: Cluster) -> Ceiling | None:
    """The most members that can exist while this one waits, where its workload sets a limit."""
    own = controller.ceiling(member, cluster) if dialect is CONTROLLER else None
    found = filter(None, (own, *(of_a_kind(member, cluster) for of_a_kind in _CEILINGS)))
    return min(found, key=lambda each: each.pods, default=None)
