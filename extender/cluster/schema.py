"""The fields that Gangway reads, declared as data.

Objects from the wire or from a file pass through `conform`, so that the parsers can trust their types and a
fault is reported by its field. What is not declared is dropped, which also keeps secrets out of snapshots.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

from extender.cluster import kinds
from extender.cluster.quantity import exact_amount
from extender.documents import InputError


class FieldError(InputError):
    def __init__(self, problem: str, path: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.path = path

    def __str__(self) -> str:
        return f"{self.path.removeprefix('.')}: {self.problem}" if self.path else self.problem

    def under(self, step: str) -> "FieldError":
        return FieldError(self.problem, step + self.path)


@dataclass(frozen=True, slots=True)
class MapOf:
    value: Any


@dataclass(frozen=True, slots=True)
class Checked:
    """A scalar that a function accepts or refuses with a ValueError."""

    check: Callable[[Any], object]


def _check_quantity(value: Any) -> None:
    if type(value) not in (str, int, float):
        raise ValueError(f"expected a quantity, got {_type_name(value)}")
    if exact_amount("", value) < 0:
        raise ValueError(f"{value!r} is negative")


def _check_time(value: Any) -> None:
    try:
        datetime.fromisoformat(value).timestamp()
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{value!r:.60} is not a time (example: 2025-01-31T12:00:00Z)") from None


def _check_number(value: Any) -> None:
    if type(value) not in (int, float) or not abs(value) < 1 << 63:
        raise ValueError(f"{value!r:.60} is not a finite number")


NUMBER = Checked(_check_number)
ANY = Checked(lambda _: None)
QUANTITY = Checked(_check_quantity)
TIME = Checked(_check_time)

_TYPE_NAMES = {str: "a string", int: "an integer", float: "a number", bool: "a boolean", list: "a list"}


def _type_name(value: Any) -> str:
    return "null" if value is None else _TYPE_NAMES.get(type(value), "an object")


def conform(value: Any, shape: Any, path: str) -> Any:
    """A copy of `value` with only the fields of `shape`, in their canonical letter case."""
    try:
        return _conform(value, shape)
    except FieldError as error:
        raise error.under(path) from None


def _conform(value: Any, shape: Any) -> Any:
    form = type(shape)
    if form is type:
        if type(value) is not shape:
            raise FieldError(f"expected {_TYPE_NAMES[shape]}, got {_type_name(value)}")
        if shape is int and abs(value) >= 1 << 63:
            raise FieldError("is out of range")
        return value
    if form is Checked:
        try:
            shape.check(value)
        except ValueError as error:
            raise FieldError(str(error)) from None
        return value
    return _conform_list(value, shape[0]) if form is list else _conform_object(value, shape)


def _conform_list(value: Any, item_shape: Any) -> list[Any]:
    if type(value) is not list:
        raise FieldError(f"expected a list, got {_type_name(value)}")
    items: list[Any] = []
    try:
        for item in value:
            items.append(_conform(item, item_shape))
    except FieldError as error:
        raise error.under(f"[{len(items)}]") from None
    return items


def _conform_object(value: Any, shape: dict[str, Any] | MapOf) -> dict[str, Any]:
    if type(value) is not dict:
        raise FieldError(f"expected an object, got {_type_name(value)}")
    fields, spellings = {}, None
    for given, item in value.items():
        key = str(given)
        if isinstance(shape, MapOf):
            item_shape = shape.value
        elif (item_shape := shape.get(key)) is None:
            spellings = spellings or _by_lower_case(tuple(shape))
            key = spellings.get(key.lower(), "")
            item_shape = shape.get(key)
        if item is None or item_shape is None:
            continue
        try:
            fields[key] = item if item_shape is str and type(item) is str else _conform(item, item_shape)
        except FieldError as error:
            raise error.under(f".{key}") from None
    return fields


@cache
def _by_lower_case(keys: tuple[str, ...]) -> dict[str, str]:
    return {key.lower(): key for key in reversed(keys)}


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

_LOAD = {"mean": NUMBER, "deviation": NUMBER}
_ZONE = {
    "name": str,
    "type": str,
    "costs": [{"name": str, "value": int}],
    "resources": [{"name": str, "available": QUANTITY}],
}
_WORKLOAD = {"selector": str}
_ORIGIN = {"origin": str, "costList": [{"destination": str, "networkCost": int}]}
_POLICY_SHAPES = {
    kinds.NODE_METRICS: object_shape(timestamp=TIME, usage=QUANTITIES),
    kinds.NODE_LOADS: object_shape(timestamp=TIME, cpu=_LOAD, memory=_LOAD),
    kinds.NUMA_REPORTS: object_shape(topologyPolicies=[str], attributes=[{"name": str, "value": str}], zones=[_ZONE]),
    kinds.APP_GROUPS: object_shape(
        spec={
            "topologySortingAlgorithm": str,
            "workloads": [{"workload": _WORKLOAD, "dependencies": [{"workload": _WORKLOAD, "maxNetworkCost": int}]}],
        }
    ),
    kinds.NETWORK_TOPOLOGIES: object_shape(
        spec={"weights": [{"name": str, "topologyList": [{"topologyKey": str, "originList": [_ORIGIN]}]}]}
    ),
    kinds.SECCOMP_PROFILES: object_shape(spec={"syscalls": [{"action": str, "names": [str]}]}),
    kinds.ELASTIC_QUOTAS: object_shape(),
}

SHAPES: dict[kinds.Kind, Any] = {
    kinds.PODS: POD,
    kinds.NODES: NODE,
    kinds.VOLUMES: object_shape(spec={"nodeAffinity": {"required": _NODE_SELECTOR}}),
    kinds.VOLUME_CLAIMS: object_shape(spec={"volumeName": str, "storageClassName": str}, status={"phase": str}),
    kinds.STORAGE_CLASSES: object_shape(volumeBindingMode=str),
    kinds.BUDGETS: object_shape(
        spec={"selector": LABEL_SELECTOR}, status={"disruptionsAllowed": int, "observedGeneration": int}
    ),
    kinds.DEVICE_CLASSES: object_shape(spec={"extendedResourceName": str}),
    **dict.fromkeys(kinds.GROUP_KINDS, POD_GROUP),
    **_POLICY_SHAPES,
}
