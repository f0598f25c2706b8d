"""Kubernetes' own groups as gangs. Another dialect's gang stays one gang, and takes on what its groups demand."""

from extender.cluster.state import Cluster
from extender.gangs.grouping.dialects import NATIVE, GangKey
from extender.objects import kinds
from extender.objects.pods import Pod
from extender.objects.workloads import Source


def key(pod: Pod, cluster: Cluster | None) -> GangKey | None:
    """A group that does not exist yet may turn out to be a gang, so its pods wait for it."""
    if cluster is None or (group := pod.native_group) is None:
        return None
    policy = cluster.native_policy_of(pod)
    if parent := composite_of(pod, cluster):
        return GangKey(NATIVE, pod.namespace, parent.name, parent.kind.name)
    if policy and not policy._replace(parent="").ties_its_pods:
        return None
    return GangKey(NATIVE, pod.namespace, str(group), "/".join(group) if group.entry else "")


def composite_of(pod: Pod, cluster: Cluster) -> Source | None:
    """The parent of the pod's group, unless that is known to ask nothing of its children."""
    policy = cluster.native_policy_of(pod)
    if not (policy and policy.parent):
        return None
    parent = cluster.composites.get((pod.namespace, policy.parent))
    is_idle = parent and not parent.ties_its_pods
    return None if is_idle else Source(kinds.COMPOSITE_POD_GROUPS, pod.namespace, policy.parent)


def source(pod: Pod) -> Source | None:
    if (group := pod.native_group) is None:
        return None
    return Source(kinds.NATIVE_WORKLOADS if group.entry else kinds.NATIVE_POD_GROUPS, pod.namespace, group.name)
