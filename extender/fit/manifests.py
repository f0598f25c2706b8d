"""Reads the files that `gangway fit` is given, and refuses what would make its answer one to another question."""

import difflib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from extender.cluster.state import key_of
from extender.documents import InputError, read_documents
from extender.fit.expansion import train_job
from extender.fit.expansion.table import TABLE
from extender.fit.templates import at, check_pod_sets, pod_sets, refuse_unknown_keys
from extender.objects import kinds
from extender.objects.fields import METADATA
from extender.objects.kinds import Kind, Raw
from extender.objects.schema import FieldError, MapOf, conform
from extender.snapshot.files import each_object, letters

log = logging.getLogger(__name__)

TAKES = "`gangway fit --help` lists the kinds that it expands"
_ADMISSION_KINDS = (kinds.PRIORITY_CLASSES, kinds.RUNTIME_CLASSES, kinds.LIMIT_RANGES, kinds.RESOURCE_QUOTAS)
_DEVICE_KINDS = (kinds.DEVICE_CLASSES, kinds.CLAIM_TEMPLATES, kinds.RESOURCE_CLAIMS)
_SHAPES = {
    **{kind: row.shape for kind, row in TABLE.items()},
    **{
        kind: kind.shape
        for kind in (
            *kinds.GROUP_KINDS,
            kinds.NATIVE_WORKLOADS,
            kinds.COMPOSITE_POD_GROUPS,
            *kinds.VOLUME_KINDS,
            kinds.NAMESPACES,
            *_ADMISSION_KINDS,
        )
    },
    **dict.fromkeys(kinds.TRAINING_RUNTIMES, train_job.RUNTIME),
    **{kind: kind.shape for kind in (*_DEVICE_KINDS, *kinds.QUOTA_KINDS)},
}
_MISSPELLED = 0.89  # just above serviceAccount and serviceAccountName, the closest pair of real fields
# Another kind is taken to make pods if its spec has one of these, at any depth.
_SIGNS_OF_PODS = frozenset(
    {"containers", "container", "image", "replicas", "instances", "numNodes", "schedulerName", "batchScheduler"}
    | {"podTemplate", "predictor", "runtimeRef", "workflowTemplateRef", "pipelineRef", "taskRef"}
)


@dataclass(slots=True)
class Manifests:
    objects: list[tuple[Kind, Raw]] = field(default_factory=list)  # in the order of the files, with no status
    sources: dict[tuple[Kind, str, str], str] = field(default_factory=dict)  # how an error names each of them
    passed_over: list[str] = field(default_factory=list)
    custom: list[str] = field(default_factory=list)  # a refusal for each of those that an operator acts on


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
            found[key], manifests.sources[key] = checked, where
    manifests.objects = [(kind, raw) for (kind, _, _), raw in found.items()]
    return manifests


def _kind_of(raw: Raw) -> Kind | None:
    typed, version = letters(raw["kind"]), raw.get("apiVersion", "").strip()
    named = (kind for kind in _SHAPES if typed in (kind.name.lower(), kind.plural))
    return next((kind for kind in named if not version or version.rpartition("/")[0] == kind.group), None)


def _pass_over(raw: Raw, where: str, manifests: Manifests) -> None:
    group = raw.get("apiVersion", "").rpartition("/")[0]
    name = f"{raw['kind']}.{group}".rstrip(".")
    refusal = f"{where}: cannot expand {name}: only its operator knows which pods it makes; {TAKES}"
    if not _SIGNS_OF_PODS.isdisjoint(_keys_in(raw.get("spec"))):
        raise InputError(refusal)
    manifests.passed_over.append(where.rpartition(": ")[2])
    if "." in group and not group.endswith(".k8s.io"):
        manifests.custom.append(refusal)


def _keys_in(value: Any) -> Iterator[Any]:
    pending, seen = [value], set()
    while pending:
        # YAML's aliases can make a document contain itself.
        if isinstance(value := pending.pop(), dict | list) and id(value) not in seen:
            seen.add(id(value))
            yield from value if isinstance(value, dict) else ()
            pending += value.values() if isinstance(value, dict) else value


def _checked(kind: Kind, raw: Raw, namespace: str, number: int) -> Raw:
    shape = _SHAPES[kind] | {"metadata": METADATA | {"generateName": str}}
    shape.pop("status", None)
    _refuse_misspellings(raw, shape, "")
    checked: Raw = conform(raw, shape, "")
    given = checked.get("metadata", {})
    name = given.get("name") or (given.get("generateName") and f"{given['generateName']}{number}")
    if not name:
        raise FieldError("is required", "metadata.name")
    refuse_unknown_keys(given, "metadata")
    metadata = {key: given[key] for key in ("labels", "annotations", "ownerReferences") if key in given} | {
        "name": name
    }
    if kind.namespaced:
        metadata["namespace"] = given.get("namespace") or namespace
    if kind == kinds.PODS and not at(checked, "spec.containers"):
        raise FieldError("is required", "spec.containers")
    if kind in (kinds.RESOURCE_CLAIMS, kinds.CLAIM_TEMPLATES):
        _check_device_requests(checked, "spec.spec" if kind == kinds.CLAIM_TEMPLATES else "spec")
    if row := TABLE.get(kind):
        found = list(pod_sets(checked, *row.places))
        if row.places and not found:
            raise FieldError("is required", row.places[0].entries.rstrip("[]{}"))
        check_pod_sets(found)
        checked.setdefault("spec", {})
    return checked | {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}


def _check_device_requests(raw: Raw, spec: str) -> None:
    for index, request in enumerate(at(raw, f"{spec}.devices.requests") or ()):
        if request.get("exactly", {}).get("allocationMode", "All") not in ("ExactCount", "All"):
            raise FieldError("must be ExactCount or All", f"{spec}.devices.requests[{index}].exactly.allocationMode")


def _refuse_misspellings(value: Any, shape: Any, path: str) -> None:
    """Fields that are not read are passed over, so `limit` for `limits` would make a job look free."""
    if isinstance(value, list) and isinstance(shape, list):
        for index, item in enumerate(value):
            _refuse_misspellings(item, shape[0], f"{path}[{index}]")
    elif isinstance(value, dict) and isinstance(shape, MapOf):
        for key, item in value.items():
            _refuse_misspellings(item, shape.value, f"{path}.{key}")
    elif isinstance(value, dict) and isinstance(shape, dict):
        known = {name.lower(): name for name in shape}
        for key, item in value.items():
            if name := known.get(str(key).lower()):
                _refuse_misspellings(item, shape[name], f"{path}.{name}")
            elif close := difflib.get_close_matches(str(key).lower(), known, n=1, cutoff=_MISSPELLED):
                raise FieldError(f"unknown field; did you mean {known[close[0]]}?", f"{path}.{key}")
