"""The fields that Gangway reads of each kind of object, in the notation of `schema`."""

from typing import Any

from extender.objects.annotations import MIN_MEMBER, OF_TOPOLOGY, READ, VOLCANO_QUEUE
from extender.objects.schema import ANY, NUMBER, QUANTITY, TIME, Checked, MapOf, UpTo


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
    "matchLabelKeys": [str],
    "mismatchLabelKeys": [str],
}
_SPREAD = {
    "topologyKey": str,
    "whenUnsatisfiable": str,
    "maxSkew": int,
    "minDomains": int,
    "labelSelector": LABEL_SELECTOR,
    "matchLabelKeys": [str],
    "nodeAffinityPolicy": str,
    "nodeTaintsPolicy": str,
}
_TOLERATIONS = [{"key": str, "operator": str, "value": str, "effect": str}]
_IN_TREE_DISKS = {
    "awsElasticBlockStore": {"volumeID": str},
    "gcePersistentDisk": {"pdName": str, "readOnly": bool},
    "azureDisk": {"diskURI": str},
    "cinder": {"volumeID": str},
    "vsphereVolume": {"volumePath": str},
    "portworxVolume": {"volumeID": str},
    "iscsi": {"iqn": str, "readOnly": bool},
    "rbd": {"monitors": [str], "pool": str, "image": str, "readOnly": bool},
}
_CLAIM_SPEC = {
    "volumeName": str,
    "storageClassName": str,
    "accessModes": [str],
    "volumeMode": str,
    "selector": LABEL_SELECTOR,
    "resources": {"requests": QUANTITIES},
}
_POD_VOLUME = {
    "name": str,
    "persistentVolumeClaim": {"claimName": str},
    "ephemeral": {"volumeClaimTemplate": {"spec": _CLAIM_SPEC}},
    **_IN_TREE_DISKS,
}
_POD_AFFINITY = {_REQUIRED: [_POD_TERM], _PREFERRED: [{"weight": int, "podAffinityTerm": _POD_TERM}]}
_RESOURCES = {"requests": QUANTITIES, "limits": QUANTITIES}
_SECURITY = {"seccompProfile": {"type": str, "localhostProfile": str}}
_CONTAINER = {
    "name": str,
    "restartPolicy": str,
    "restartPolicyRules": [{"action": str}],
    "resources": _RESOURCES,
    "ports": [{"containerPort": int, "hostPort": int, "hostIP": str, "protocol": str}],
    "securityContext": _SECURITY,
}
_CONTAINER_STATE = {
    "waiting": {"reason": str, "message": str},
    "running": {"startedAt": TIME},
    "terminated": {"reason": str, "exitCode": int, "finishedAt": TIME},  # its message is the program's own output
}
_CONTAINER_STATUS = {
    "name": str,
    "resources": _RESOURCES,
    "allocatedResources": QUANTITIES,
    "restartCount": int,
    "state": _CONTAINER_STATE,
}
_CONDITIONS = [{"type": str, "status": str, "reason": str, "message": str, "lastTransitionTime": TIME}]

POD_SPEC = {
    "schedulerName": str,
    "nodeName": str,
    "priority": int,
    "priorityClassName": str,
    "preemptionPolicy": str,
    "activeDeadlineSeconds": int,
    "restartPolicy": str,
    "terminationGracePeriodSeconds": int,
    "serviceAccountName": str,
    "runtimeClassName": str,
    "schedulingGates": [{"name": str}],
    "schedulingGroup": {"podGroupName": str},
    "workloadRef": {"name": str, "podGroup": str, "podGroupReplicaKey": str},
    "containers": [_CONTAINER],
    "initContainers": [_CONTAINER],
    "resources": _RESOURCES,
    "resourceClaims": [{"name": str, "resourceClaimName": str, "resourceClaimTemplateName": str}],
    "overhead": QUANTITIES,
    "hostNetwork": bool,
    "hostUsers": bool,
    "securityContext": _SECURITY,
    "nodeSelector": STRINGS,
    "tolerations": _TOLERATIONS,
    "topologySpreadConstraints": [_SPREAD],
    "affinity": {
        "nodeAffinity": {_REQUIRED: _NODE_SELECTOR, _PREFERRED: [{"weight": int, "preference": _NODE_TERM}]},
        "podAffinity": _POD_AFFINITY,
        "podAntiAffinity": _POD_AFFINITY,
    },
    "volumes": [_POD_VOLUME],
}
POD = object_shape(
    spec=POD_SPEC,
    status={
        "phase": str,
        "reason": str,
        "message": str,
        "qosClass": str,
        "startTime": TIME,
        "resources": _RESOURCES,
        "allocatedResources": QUANTITIES,
        "nominatedNodeName": str,
        "resourceClaimStatuses": [{"name": str, "resourceClaimName": str}],
        "conditions": _CONDITIONS,
        "containerStatuses": [_CONTAINER_STATUS],
        "initContainerStatuses": [_CONTAINER_STATUS],
    },
)
NODE = object_shape(
    spec={
        "unschedulable": bool,
        "taints": [{"key": str, "value": str, "effect": str}],
        "providerID": UpTo("://"),  # the rest names the account and the machine
    },
    status={
        "capacity": QUANTITIES,
        "allocatable": QUANTITIES,
        "conditions": [{"type": str, "status": str}],
        "declaredFeatures": [str],
    },
)
NETWORK_TIER = {"mode": str, "highestTierAllowed": int, "highestTierName": str}
_SUBGROUP_POLICY = {
    "name": str,
    "subGroupSize": int,
    "minSubGroups": int,
    "labelSelector": LABEL_SELECTOR,
    "matchLabelKeys": [str],
    "networkTopology": NETWORK_TIER,
}
POD_GROUP = object_shape(
    spec={
        "minMember": int,
        "minResources": QUANTITIES,
        "scheduleTimeoutSeconds": int,
        "queue": str,
        "priorityClassName": str,
        "minTaskMember": MapOf(int),
        "networkTopology": NETWORK_TIER,
        "subGroupPolicy": [_SUBGROUP_POLICY],
    },
    status={"phase": str, "occupiedBy": str, "running": int, "succeeded": int, "failed": int},
)
_NATIVE_POLICY = {"basic": {}, "gang": {"minCount": int}}
NATIVE_SCHEDULING = {
    "schedulingPolicy": _NATIVE_POLICY,
    "schedulingConstraints": {"topology": [{"key": str}]},
    "disruptionMode": ANY,
    "resourceClaims": [{"name": str}],
}
NATIVE_POD_GROUP = object_shape(
    spec=NATIVE_SCHEDULING | {"priority": int, "preemptionPolicy": str, "parentCompositePodGroupName": str},
    status={"conditions": [{"type": str}]},
)
COMPOSITE_POD_GROUP = object_shape(
    spec=NATIVE_SCHEDULING
    | {"schedulingPolicy": {"basic": {}, "gang": {"minGroupCount": int}}, "parentCompositePodGroupName": str}
)
NATIVE_WORKLOAD = object_shape(spec={"podGroups": [{"name": str, "policy": _NATIVE_POLICY}]})
ELASTIC_QUOTA = object_shape(spec={"min": QUANTITIES, "max": QUANTITIES}, status={"used": QUANTITIES})
QUEUE = object_shape(
    spec={
        "deserved": QUANTITIES,
        "capability": QUANTITIES,
        "guarantee": {"resource": QUANTITIES},
        "weight": int,
        "parent": str,
        "reclaimable": bool,
        "priority": int,
        "affinity": ANY,
    },
    status={"state": str},
)
RESERVATION = object_shape(
    spec={
        "start": TIME,
        "end": TIME,
        "nodeSelector": LABEL_SELECTOR,
        "maintenance": bool,
        "teams": [str],
        "amount": QUANTITIES,
        "reason": str,
    },
    status={"phase": str, "nodes": [str], "nodeCount": int, "kept": str, "message": str},
)

NODE_INCIDENT = object_shape(spec={"node": str, "cause": str, "time": TIME, "message": str})
INTERVENTION = object_shape(
    spec={
        "action": str,
        "workloads": [{"kind": str, "name": str}],
        "reason": str,
        "until": TIME,
        "upTo": {"pods": int, "devices": int, "milliCpu": int},
    }
)
TENANT_VIEW = object_shape(status=MapOf(ANY))
_JOB_SIZE = {"parallelism": int, "completions": int}
_SIZE_MARK = {"metadata": {"labels": {MIN_MEMBER: str}, "annotations": {MIN_MEMBER: str}}}
_REPLICATED_JOB = {
    "name": str,
    "replicas": int,
    "dependsOn": [{"name": str, "status": str}],
    "template": {"spec": {**_JOB_SIZE, "template": _SIZE_MARK}},
}
_FAILURE_RULE = {
    "action": str,
    "onExitCodes": {"operator": str, "values": [int]},
    "onPodConditions": [{"type": str, "status": str}],
}
JOB_ENDS = {
    **dict.fromkeys(("activeDeadlineSeconds", "backoffLimit", "backoffLimitPerIndex"), int),
    "podFailurePolicy": {"rules": [_FAILURE_RULE]},
    "podReplacementPolicy": str,
}
JOB = object_shape(
    spec={**_JOB_SIZE, **JOB_ENDS},
    status={"startTime": TIME, "failed": int},
)
STATEFUL_SET = object_shape(spec={"replicas": int, "podManagementPolicy": str, "ordinals": {"start": int}})
JOB_SET = object_shape(spec={"startupPolicy": {"startupPolicyOrder": str}, "replicatedJobs": [_REPLICATED_JOB]})

_GUARDED = {"securityContext": ANY}  # Pod Security admission looks at all of it
_TEMPLATE_METADATA = {"labels": STRINGS, "annotations": dict.fromkeys(sorted({*READ, *OF_TOPOLOGY}), str)}
_POD_TEMPLATE = {
    "metadata": _TEMPLATE_METADATA,
    "spec": POD_SPEC | _GUARDED | {key: [_CONTAINER | _GUARDED] for key in ("containers", "initContainers")},
}
_RUNTIME_JOB = {"metadata": {"labels": STRINGS}, "spec": {**_JOB_SIZE, "template": _POD_TEMPLATE}}
TRAINING_RUNTIME = object_shape(
    spec={
        "mlPolicy": {"numNodes": int, "mpi": {"runLauncherAsNode": bool}},
        "podGroupPolicy": {
            "coscheduling": {"scheduleTimeoutSeconds": int},
            "volcano": {"networkTopology": NETWORK_TIER},
        },
        "template": {
            "metadata": {"annotations": {VOLCANO_QUEUE: str}},
            "spec": JOB_SET["spec"] | {"replicatedJobs": [_REPLICATED_JOB | {"template": _RUNTIME_JOB}]},
        },
    }
)

VOLUME = object_shape(
    spec={
        "nodeAffinity": {"required": _NODE_SELECTOR},
        "capacity": QUANTITIES,
        "storageClassName": str,
        "accessModes": [str],
        "volumeMode": str,
        "claimRef": {"namespace": str, "name": str, "uid": str},
        "csi": {"driver": str, "volumeHandle": str},
        **_IN_TREE_DISKS,
    },
    status={"phase": str},
)
VOLUME_CLAIM = object_shape(spec=_CLAIM_SPEC, status={"phase": str})
STORAGE_CLASS = object_shape(
    volumeBindingMode=str,
    provisioner=str,
    allowedTopologies=[{"matchLabelExpressions": [{"key": str, "values": [str]}]}],
)
CSI_NODE = object_shape(spec={"drivers": [{"name": str, "allocatable": {"count": int}}]})
CSI_DRIVER = object_shape(spec={"storageCapacity": bool, "preventPodSchedulingIfMissing": bool})
STORAGE_CAPACITY = object_shape(
    storageClassName=str, nodeTopology=LABEL_SELECTOR, capacity=QUANTITY, maximumVolumeSize=QUANTITY
)
ATTACHMENT = object_shape(spec={"attacher": str, "nodeName": str, "source": {"persistentVolumeName": str}})
_COUNT_OR_PERCENTAGE = Checked(lambda given: int(str(given).removesuffix("%")))
BUDGET = object_shape(
    spec={
        "selector": LABEL_SELECTOR,
        "unhealthyPodEvictionPolicy": str,
        "maxUnavailable": _COUNT_OR_PERCENTAGE,
        "minAvailable": _COUNT_OR_PERCENTAGE,
    },
    status={"disruptionsAllowed": int, "observedGeneration": int, "currentHealthy": int, "desiredHealthy": int},
)

_DEVICE_SELECTORS = [{"cel": {"expression": str}}]
_REQUEST_POLICY = {
    "default": QUANTITY,
    "validValues": [QUANTITY],
    "validRange": {"min": QUANTITY, "max": QUANTITY, "step": QUANTITY},
}
_COUNTERS = MapOf({"value": QUANTITY})
_DEVICE = {
    "name": str,
    "nodeName": str,
    "attributes": MapOf({"int": int, "bool": bool, "string": str, "version": str}),
    "capacity": MapOf({"value": QUANTITY, "requestPolicy": _REQUEST_POLICY}),
    "allowMultipleAllocations": bool,
    "consumesCounters": [{"counterSet": str, "counters": _COUNTERS}],
    "bindingConditions": [str],
    "taints": [{"key": str, "value": str, "effect": str}],
}
_DEVICE_REQUEST = {
    "deviceClassName": str,
    "selectors": _DEVICE_SELECTORS,
    "allocationMode": str,
    "count": int,
    "adminAccess": bool,
    "capacity": {"requests": QUANTITIES},
    "tolerations": _TOLERATIONS,
}
_DEVICE_CLAIM = {
    "devices": {
        "requests": [{"name": str, "exactly": _DEVICE_REQUEST, "firstAvailable": [{"name": str, **_DEVICE_REQUEST}]}],
        "constraints": [{"requests": [str], "matchAttribute": str, "distinctAttribute": str}],
    }
}
_ALLOCATED_DEVICE = {
    **dict.fromkeys(("request", "driver", "pool", "device", "shareID"), str),
    "adminAccess": bool,
    "consumedCapacity": QUANTITIES,
    "bindingConditions": [str],
}
_DEVICE_STATUS = {**dict.fromkeys(("driver", "pool", "device"), str), "conditions": [{"type": str, "status": str}]}
DEVICE_CLASS = object_shape(spec={"extendedResourceName": str, "selectors": _DEVICE_SELECTORS})
RESOURCE_SLICE = object_shape(
    spec={
        "driver": str,
        "pool": {"name": str, "generation": int, "resourceSliceCount": int},
        "nodeName": str,
        "devices": [_DEVICE],
        "sharedCounters": [{"name": str, "counters": _COUNTERS}],
    }
)
RESOURCE_CLAIM = object_shape(
    metadata=METADATA | {"finalizers": [str]},
    spec=_DEVICE_CLAIM,
    status={
        "allocation": {"devices": {"results": [_ALLOCATED_DEVICE]}, "nodeSelector": _NODE_SELECTOR},
        "reservedFor": [{"resource": str, "name": str, "uid": str}],
        "devices": [_DEVICE_STATUS],
    },
)
CLAIM_TEMPLATE = object_shape(spec={"spec": _DEVICE_CLAIM})
DEVICE_TAINT_RULE = object_shape(
    spec={
        "deviceSelector": {"driver": str, "pool": str, "device": str},
        "taint": {"key": str, "value": str, "effect": str},
    }
)

PROVISIONING_REQUEST = object_shape(
    spec={"provisioningClassName": str, "podSets": [{"count": int, "podTemplateRef": {"name": str}}]},
    status={"conditions": _CONDITIONS},
)
PRIORITY_CLASS = {"metadata": {"name": str}, "value": int, "globalDefault": bool, "preemptionPolicy": str}
_BOUNDS = dict.fromkeys(("default", "defaultRequest", "min", "max", "maxLimitRequestRatio"), QUANTITIES)
LIMIT_RANGE = object_shape(spec={"limits": [{"type": str, **_BOUNDS}]})
RUNTIME_CLASS = object_shape(
    overhead={"podFixed": QUANTITIES}, scheduling={"nodeSelector": STRINGS, "tolerations": _TOLERATIONS}
)
_SCOPE_SELECTOR = {"matchExpressions": [{"scopeName": str, "operator": str, "values": [str]}]}
RESOURCE_QUOTA = object_shape(
    spec={"hard": QUANTITIES, "scopes": [str], "scopeSelector": _SCOPE_SELECTOR},
    status={"hard": QUANTITIES, "used": QUANTITIES},
)
_REFERENCE = {"apiVersion": str, "kind": str, "namespace": str, "name": str, "uid": str}
EVENT = object_shape(
    involvedObject=_REFERENCE,
    related=_REFERENCE,
    reason=str,
    message=str,
    lastTimestamp=TIME,
    eventTime=TIME,
    count=int,
)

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
