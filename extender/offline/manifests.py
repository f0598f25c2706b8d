"""Reads the files that `gangway fit` is given, and refuses what would make its answer one to another question."""

import difflib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from extender.cluster import annotations, kinds
from extender.cluster.fields import LABEL_SELECTOR, METADATA, POD_SPEC
from extender.cluster.kinds import Kind, Raw
from extender.cluster.schema import FieldError, conform
from extender.cluster.state import key_of
from extender.documents import InputError, read_documents
from extender.offline.admission import pod_security
from extender.offline.snapshot import each_object, letters

log = logging.getLogger(__name__)

TAKES = "fit takes Pods, PodGroups, Jobs, Deployments and StatefulSets"
MOST_PODS = 20_000


def _merged(shape: Any, more: Any) -> Any:
    if isinstance(shape, list):
        return [_merged(shape[0], more[0])]
    if isinstance(shape, dict):
        return shape | {key: _merged(shape[key], item) if key in shape else item for key, item in more.items()}
    return shape


_POD_SPEC = _merged(
    _merged(POD_SPEC, pod_security.FIELDS),
    {
        "restartPolicy": str,
        "activeDeadlineSeconds": int,
        "containers": [{"image": str}],
        "volumes": [{"ephemeral": {"volumeClaimTemplate": {"metadata": METADATA}}}],
    },
)
_CONTROLLER = {
    "metadata": METADATA,
    "spec": {
        "replicas": int,
        "parallelism": int,
        "completions": int,
        "completionMode": str,
        "suspend": bool,
        "paused": bool,
        "selector": LABEL_SELECTOR,
        "manualSelector": bool,
        "podManagementPolicy": str,
        "ordinals": {"start": int},
        "template": {"metadata": METADATA, "spec": _POD_SPEC},
        "volumeClaimTemplates": [kinds.VOLUME_CLAIMS.shape],
    },
}
JOBS = Kind("Job", "batch", ("v1",), "jobs", shape=_CONTROLLER)
DEPLOYMENTS = Kind("Deployment", "apps", ("v1",), "deployments", shape=_CONTROLLER)
REPLICA_SETS = Kind("ReplicaSet", "apps", ("v1",), "replicasets", shape=_CONTROLLER)
STATEFUL_SETS = Kind("StatefulSet", "apps", ("v1",), "statefulsets", shape=_CONTROLLER)
CONTROLLERS = (JOBS, DEPLOYMENTS, REPLICA_SETS, STATEFUL_SETS)

_ADMISSION_KINDS = (kinds.PRIORITY_CLASSES, kinds.RUNTIME_CLASSES, kinds.LIMIT_RANGES, kinds.RESOURCE_QUOTAS)
_KINDS = (kinds.PODS, *CONTROLLERS, *kinds.GROUP_KINDS, *kinds.VOLUME_KINDS, kinds.NAMESPACES, *_ADMISSION_KINDS)
_MISSPELLED = 0.89  # just above serviceAccount and serviceAccountName, the closest pair of real fields
# Another kind is taken to make pods if its spec has one of these, at any depth.
_SIGNS_OF_PODS = frozenset(
    {"containers", "container", "image", "replicas", "instances", "numNodes", "schedulerName", "batchScheduler"}
    | {"podTemplate", "predictor", "runtimeRef", "workflowTemplateRef", "pipelineRef", "taskRef"}
)


@dataclass(slots=True)
class Manifests:
    objects: list[tuple[Kind, Raw]] = field(default_factory=list)  # in the order of the files, with no status
    passed_over: list[str] = field(default_factory=list)
    custom: list[str] = field(default_factory=list)  # of those, the ones that an operator acts on


def read_manifests(paths: Sequence[Path], namespace: str) -> Manifests:
    """`namespace` is for objects that name none. Of two with one name the later wins, as in apply."""
    manifests = Manifests()
    found: dict[tuple[Kind, str, str], Raw] = {}
    for path in paths:
        for where, raw in each_object(read_documents(path), str(path)):
            kind = _kind_of(raw)
            if kind is None:
                _pass_over(raw, where, manifests)
                continue
            try:
                checked = _checked(kind, raw, namespace, len(found))
            except FieldError as error:
                raise InputError(f"{where}: {error}") from None
            if found.get(key := (kind, *key_of(kind, checked)), checked) != checked:
                log.warning("%s: appears twice; using the later one", where)
            found[key] = checked
    manifests.objects = [(kind, raw) for (kind, _, _), raw in found.items()]
    return manifests


def _kind_of(raw: Raw) -> Kind | None:
    typed, version = letters(raw["kind"]), raw.get("apiVersion", "").strip()
    named = (kind for kind in _KINDS if typed in (kind.name.lower(), kind.plural))
    return next((kind for kind in named if not version or version.rpartition("/")[0] == kind.group), None)


def _pass_over(raw: Raw, where: str, manifests: Manifests) -> None:
    if not _SIGNS_OF_PODS.isdisjoint(_keys_in(raw.get("spec"))):
        raise InputError(f"{where}: only its operator knows which pods it makes; {TAKES}")
    manifests.passed_over.append(where.rpartition(": ")[2])
    group = raw.get("apiVersion", "").rpartition("/")[0]
    if "." in group and not group.endswith(".k8s.io"):
        manifests.custom.append(where)


def _keys_in(value: Any) -> Iterator[Any]:
    pending, seen = [value], set()
    while pending:
        # YAML's aliases can make a document contain itself.
        if isinstance(value := pending.pop(), dict | list) and id(value) not in seen:
            seen.add(id(value))
            yield from value if isinstance(value, dict) else ()
            pending += value.values() if isinstance(value, dict) else value


def _checked(kind: Kind, raw: Raw, namespace: str, number: int) -> Raw:
    shape = (
        kind.shape
        | {"metadata": METADATA | {"generateName": str}}
        | ({"spec": _POD_SPEC} if kind == kinds.PODS else {})
    )
    shape.pop("status", None)
    _refuse_misspellings(raw, shape, "")
    checked: Raw = conform(raw, shape, "")
    given = checked.get("metadata", {})
    name = given.get("name") or (given.get("generateName") and f"{given['generateName']}{number}")
    if not name:
        raise FieldError("is required", "metadata.name")
    _refuse_unknown_keys(given, "metadata")
    metadata = {key: given[key] for key in ("labels", "annotations", "ownerReferences") if key in given} | {
        "name": name
    }
    if kind.namespaced:
        metadata["namespace"] = given.get("namespace") or namespace
    spec = checked.get("spec", {})
    if kind == kinds.PODS and not spec.get("containers"):
        raise FieldError("is required", "spec.containers")
    if kind in CONTROLLERS:
        _check_controller(spec)
    return checked | {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}


def _check_controller(spec: Raw) -> None:
    template = spec.get("template", {})
    if not template.get("spec", {}).get("containers"):
        raise FieldError("is required", "spec.template.spec.containers")
    _refuse_unknown_keys(template.get("metadata", {}), "spec.template.metadata")
    for size in ("replicas", "parallelism"):
        if not 0 <= min(spec.get(size, 1), spec.get("completions", MOST_PODS + 1)) <= MOST_PODS:
            raise FieldError(f"must be from 0 to {MOST_PODS}", f"spec.{size}")


def _refuse_unknown_keys(metadata: Raw, path: str) -> None:
    """With `minmember` for `min-member` the pods would start, but not as the gang that was meant."""
    for section in ("annotations", "labels"):
        for unknown in annotations.unknown_keys(metadata.get(section, ()), as_labels=section == "labels"):
            raise FieldError(unknown.text, f"{path}.{section}")


def _refuse_misspellings(value: Any, shape: Any, path: str) -> None:
    """Fields that are not read are passed over, so `limit` for `limits` would make a job look free."""
    if isinstance(value, list) and isinstance(shape, list):
        for index, item in enumerate(value):
            _refuse_misspellings(item, shape[0], f"{path}[{index}]")
    elif isinstance(value, dict) and isinstance(shape, dict):
        known = {name.lower(): name for name in shape}
        for key, item in value.items():
            if name := known.get(str(key).lower()):
                _refuse_misspellings(item, shape[name], f"{path}.{name}")
            elif close := difflib.get_close_matches(str(key).lower(), known, n=1, cutoff=_MISSPELLED):
                raise FieldError(f"unknown field; did you mean {known[close[0]]}?", f"{path}.{key}")
