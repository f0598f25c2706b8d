"""Builders of raw Kubernetes objects, valid for a real API server as well as for the one in memory."""

from collections.abc import Mapping
from typing import Any

from extender.objects.kinds import POD_GROUPS, Kind, Raw
from extender.objects.selectors import HOSTNAME

GPU = "nvidia.com/gpu"
MOST_PODS = 110  # on a node
GROUP_LABEL = "scheduling.x-k8s.io/pod-group"

Quantity = str | int
Strings = Mapping[str, str] | None


def node(
    name: str,
    gpus: int = 0,
    *,
    device: str = GPU,
    cpu: Quantity = 64,
    memory: Quantity = "256Gi",
    pods: int = MOST_PODS,
    resources: Mapping[str, Quantity] | None = None,
    labels: Strings = None,
    **spec: Any,
) -> Raw:
    room = _quantities({"cpu": cpu, "memory": memory, "pods": pods, device: gpus, **(resources or {})})
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOSTNAME: name, **(labels or {})}},
        "spec": spec,
        "status": {"capacity": room, "allocatable": dict(room)},
    }


def pod(
    name: str,
    gpus: int = 0,
    *,
    group: str = "",
    device: str = GPU,
    cpu: Quantity = 1,
    memory: Quantity = "1Gi",
    resources: Mapping[str, Quantity] | None = None,
    namespace: str = "default",
    scheduler: str = "gangway",
    labels: Strings = None,
    annotations: Strings = None,
    **spec: Any,
) -> Raw:
    """Further keywords, such as `nodeName` or `tolerations`, go into the pod's spec."""
    requests = _quantities({"cpu": cpu, "memory": memory, device: gpus, **(resources or {})})
    limits = {resource: amount for resource, amount in requests.items() if "/" in resource}
    container = {"name": "main", "image": "pause", "resources": {"requests": requests, "limits": limits}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": _metadata(
            name, namespace, {**({GROUP_LABEL: group} if group else {}), **(labels or {})}, annotations
        ),
        "spec": {"schedulerName": scheduler, "containers": [container], **spec},
    }


def pod_group(
    name: str,
    min_member: int,
    *,
    namespace: str = "default",
    kind: Kind = POD_GROUPS,
    annotations: Strings = None,
    **spec: Any,
) -> Raw:
    """Further keywords, such as `minResources`, go into the group's spec."""
    return {
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": _metadata(name, namespace, None, annotations),
        "spec": {"minMember": min_member, **spec},
    }


def _metadata(name: str, namespace: str, labels: Strings, annotations: Strings) -> Raw:
    maps = {"labels": labels, "annotations": annotations}
    return {"name": name, "namespace": namespace} | {key: dict(given) for key, given in maps.items() if given}


def _quantities(amounts: Mapping[str, Quantity]) -> dict[str, str]:
    return {resource: str(amount) for resource, amount in amounts.items() if amount}
