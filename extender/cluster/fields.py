"""The fields that Gangway reads of each kind of object, in the notation of `schema`."""

from typing import Any

from extender.cluster.schema import ANY, NUMBER, QUANTITY, TIME, MapOf


def object_shape(**fields: Any) -> dict[str, Any]:
    return {"apiVersion": str, "kind": str, "metadata": METADATA, **fields}


STRINGS = MapOf(str)
QUANTITIES = MapOf(QUANTITY)
METADATA = {
    "name": str,
    "namespace": str,
    "uid": str,
    "resourceVersion": str,
    "generation": int,
    "creationTimestamp": TIME,
    "deletionTimestamp": TIME,
    "labels": STRINGS,
    "annotations": STRINGS,
    "ownerReferences": [{"apiVersion": str, "kind": str, "name": str, "uid": str, "controller": bool}],
}

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_EXPRESSIONS = [{"key": str, "operator": str, "values": [str]}]
_NODE_TERM = {"matchExpressions": _EXPRESSIONS, "matchFields": _EXPRESSIONS}
_NODE_SELECTOR = {"nodeSelectorTerms": [_NODE_TERM]}
LABEL_SELECTOR = {"matchLabels": STRINGS, "matchExpressions": _EXPRESSIONS}
_POD_TERM = {
    "labelSelector": LABEL_SELECTOR,
    "namespaces": [str],
    "namespaceSelector": LABEL_SELECTOR,
    "topologyKey": str,
}
_POD_AFFINITY = {_REQUIRED: [_POD_TERM], _PREFERRED: [{"weight": int, "podAffinityTerm": _POD_TERM}]}
_RESOURCES = {"requests": QUANTITIES, "limits": QUANTITIES}
_SECURITY = {"seccompProfile": {"type": str, "localhostProfile": str}}
_CONTAINER = {
    "name": str,
    "restartPolicy": str,
    "resources": _RESOURCES,
    "ports": [{"containerPort": int, "hostPort": int, "hostIP": str, "protocol": str}],
    "securityContext": _SECURITY,
}
_CONTAINER_STATUS = {"name": str, "resources": _RESOURCES, "allocatedResources": QUANTITIES}
_CONDITIONS = [{"type": str, "status": str, "reason": str, "message": str, "lastTransitionTime": TIME}]

POD_SPEC = {
    "schedulerName": str,
    "nodeName": str,
    "priority": int,
    "priorityClassName": str,
    "preemptionPolicy": str,
    "serviceAccountName": str,
    "schedulingGates": [{"name": str}],
    "schedulingGroup": {"podGroupName": str},
    "workloadRef": {"name": str, "podGroup": str},
    "containers": [_CONTAINER],
    "initContainers": [_CONTAINER],
    "resources": _RESOURCES,
    "resourceClaims": [{"name": str}],
    "overhead": QUANTITIES,
    "hostNetwork": bool,
    "securityContext": _SECURITY,
    "nodeSelector": STRINGS,
    "tolerations": [{"key": str, "operator": str, "value": str, "effect": str}],
    "topologySpreadConstraints": [
        {"topologyKey": str, "whenUnsatisfiable": str, "maxSkew": int, "labelSelector": LABEL_SELECTOR}
    ],
    "affinity": {
        "nodeAffinity": {_REQUIRED: _NODE_SELECTOR, _PREFERRED: [{"weight": int, "preference": _NODE_TERM}]},
        "podAffinity": _POD_AFFINITY,
        "podAntiAffinity": _POD_AFFINITY,
    },
    "volumes": [{"name": str, "persistentVolumeClaim": {"claimName": str}, "ephemeral": {}}],
}
POD = object_shape(
    spec=POD_SPEC,
    status={
        "phase": str,
        "qosClass": str,
        "nominatedNodeName": str,
        "conditions": _CONDITIONS,
        "containerStatuses": [_CONTAINER_STATUS],
        "initContainerStatuses": [_CONTAINER_STATUS],
    },
)
NODE = object_shape(
    spec={"unschedulable": bool, "taints": [{"key": str, "value": str, "effect": str}]},
    status={"capacity": QUANTITIES, "allocatable": QUANTITIES},
)
POD_GROUP = object_shape(
    spec={
        "minMember": int,
        "minResources": QUANTITIES,
        "scheduleTimeoutSeconds": int,
        "queue": str,
        "priorityClassName": str,
        "minTaskMember": ANY,
        "networkTopology": ANY,
        "subGroupPolicy": ANY,
    },
    status={"phase": str, "occupiedBy": str, "running": int, "succeeded": int, "failed": int},
)


VOLUME = object_shape(spec={"nodeAffinity": {"required": _NODE_SELECTOR}})
VOLUME_CLAIM = object_shape(spec={"volumeName": str, "storageClassName": str}, status={"phase": str})
STORAGE_CLASS = object_shape(volumeBindingMode=str)
BUDGET = object_shape(spec={"selector": LABEL_SELECTOR}, status={"disruptionsAllowed": int, "observedGeneration": int})
DEVICE_CLASS = object_shape(spec={"extendedResourceName": str})
PRIORITY_CLASS = {"metadata": {"name": str}, "value": int, "globalDefault": bool, "preemptionPolicy": str}

_LOAD = {"mean": NUMBER, "deviation": NUMBER}
_ZONE = {
    "name": str,
    "type": str,
    "costs": [{"name": str, "value": int}],
    "resources": [{"name": str, "available": QUANTITY}],
}
_WORKLOAD = {"selector": str}
_ORIGIN = {"origin": str, "costList": [{"destination": str, "networkCost": int}]}
NODE_METRICS = object_shape(timestamp=TIME, usage=QUANTITIES)
NODE_LOAD = object_shape(timestamp=TIME, cpu=_LOAD, memory=_LOAD)
NUMA_REPORT = object_shape(topologyPolicies=[str], attributes=[{"name": str, "value": str}], zones=[_ZONE])
APP_GROUP = object_shape(
    spec={
        "topologySortingAlgorithm": str,
        "workloads": [{"workload": _WORKLOAD, "dependencies": [{"workload": _WORKLOAD, "maxNetworkCost": int}]}],
    }
)
NETWORK_TOPOLOGY = object_shape(
    spec={"weights": [{"name": str, "topologyList": [{"topologyKey": str, "originList": [_ORIGIN]}]}]}
)
SECCOMP_PROFILE = object_shape(spec={"syscalls": [{"action": str, "names": [str]}]})
