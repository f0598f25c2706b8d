"""Kubernetes' own groups as gangs. Another dialect's gang stays one gang, and takes on what its groups demand."""

from extender.cluster.state import Cluster
from extender.gangs.grouping.dialects import NATIVE, GangKey, Source
from extender.objects import kinds
from extender.objects.pods import Pod


def key(pod: Pod, cluster: Cluster | None) -> GangKey | None:
    """A group that does not exist yet may turn out to be a gang, so its pods wait for it."""
    if cluster is None or (group := pod.native_group) is None:
        return None
    policy = cluster.native_policy(pod.namespace, group)
    if policy and not policy.ties_its_pods:
        return None
    return GangKey(NATIVE, pod.namespace, str(group), "/".join(group) if group.entry else "")


def source(pod: Pod) -> Source | None:
    if (group := pod.native_group) is None:
        return None
    return Source(kinds.NATIVE_WORKLOADS if group.entry else kinds.NATIVE_POD_GROUPS, pod.namespace, group.name)
