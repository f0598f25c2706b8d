"""Reads the files that `gangway fit` is given, and refuses what would make its answer one to another question."""

import difflib
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from extender.cluster.state import key_of
from extender.documents import InputError, read_documents
from extender.fit import other_kinds, versions
from extender.objects import kinds
from extender.objects.fields import METADATA
from extender.objects.kinds import Kind, Raw
from extender.objects.schema import FieldError, MapOf, conform
from extender.snapshot.files import each_object, letters
from extender.workloads.kinds import train_job
from extender.workloads.registry import EXPANDED
from extender.workloads.templates import at, check_pod_sets, check_pod_spec, pod_sets, refuse_unknown_keys

log = logging.getLogger(__name__)

_NO_MANIFEST = "if it is a chart's values or a patch, give the manifests that are made with it"
_ADMISSION_KINDS = (kinds.PRIORITY_CLASSES, kinds.RUNTIME_CLASSES, kinds.LIMIT_RANGES, kinds.RESOURCE_QUOTAS)
_DEVICE_KINDS = (kinds.DEVICE_CLASSES, kinds.CLAIM_TEMPLATES, kinds.RESOURCE_CLAIMS)
_NODE_KINDS = (kinds.NODES, kinds.RESOURCE_SLICES, kinds.CSI_NODES)
_SHAPES = {
    **{kind: workload.shape for kind, workload in EXPANDED.items()},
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
    **{kind: kind.shape for kind in (*_DEVICE_KINDS, *_NODE_KINDS, *kinds.QUOTA_KINDS)},
}
_PLACING = frozenset(
    {"resources", "limits", "requests", "resourceClaims", "nodeSelector", "affinity", "tolerations", "schedulerName"}
    | {"priorityClassName", "runtimeClassName", "topologySpreadConstraints", "schedulingGates"}
)
_MISSPELLED = 0.89  # just above serviceAccount and serviceAccountName, the closest pair of real fields


@dataclass(slots=True)
class Manifests:
    objects: list[tuple[Kind, Raw]] = field(
        default_factory=list
    )  # in the order of the files, with no status but a node's
    sources: dict[tuple[Kind, str, str], str] = field(default_factory=dict)  # how an error names each of them
    notes: list[str] = field(default_factory=list)
    custom: list[str] = field(default_factory=list)  # a refusal for each of those that an operator acts on

    @contextmanager
    def blaming(self, kind: Kind, raw: Raw) -> Iterator[None]:
        """An error in a field gets the name of the object and its file."""
        try:
            yield
        except FieldError as error:
            raise InputError(f"{self.sources[kind, *key_of(kind, raw)]}: {error}") from None


def read_manifests(paths: Sequence[Path], namespace: str) -> Manifests:
    """`namespace` is for objects that name none. Of two with one name the later wins, as in apply."""
    manifests = Manifests()
    found: dict[tuple[Kind, str, str], Raw] = {}
    for path in paths:
        for where, raw in each_object(read_documents(path, manifests.notes.append), str(path), _NO_MANIFEST):
            kind = _kind_of(raw, where)
            if kind is None:
                _pass_over(raw, where, manifests)
                continue
            try:
                checked = _checked(kind, versions.converted(kind, raw), namespace, len(found), manifests.notes)
            except FieldError as error:
                raise InputError(f"{where}: {error}") from None
            if versions.is_converted(kind, raw):
                manifests.notes.append(f"the cluster is taken to serve {versions.version_of(raw)} still")
            if found.get(key := (kind, *key_of(kind, checked)), checked) != checked:
                log.warning("%s: appears twice; using the later one", where)
            found[key], manifests.sources[key] = checked, where
    manifests.objects = [(kind, raw) for (kind, _, _), raw in found.items()]
    return manifests


def _kind_of(raw: Raw, where: str) -> Kind | None:
    typed, version = letters(raw["kind"]), versions.version_of(raw)
    named = [kind for kind in _SHAPES if typed in (kind.name.lower(), kind.plural)]
    if found := next((kind for kind in named if not version or version in versions.versions_read(kind)), None):
        return found
    # Another project's kind may have the same name. From 1.36 a Workload is only a template for controllers.
    group = version.rpartition("/")[0]
    meant = [kind for kind in named if kind.group == group] or ([] if other_kinds.is_custom(group) else named)
    if meant and meant != [kinds.NATIVE_WORKLOADS]:
        read = ", ".join(each for kind in meant for each in versions.versions_read(kind))
        raise InputError(f"{where}: apiVersion {raw['apiVersion']:.80} is not read; write it for {read}")
    return None


def _pass_over(raw: Raw, where: str, manifests: Manifests) -> None:
    group = versions.version_of(raw).rpartition("/")[0]
    if refusal := other_kinds.refusal(raw, group):
        raise InputError(f"{where}: {refusal}")
    is_namesake = any(kind.name == raw["kind"] for kind in _SHAPES)
    manifests.notes.append(f"passed over {where.rpartition(': ')[2]}" + f" of {group}" * is_namesake)
    if other_kinds.is_custom(group):
        manifests.custom.append(f"{where}: {other_kinds.cannot_expand(raw, group)}")


def _checked(kind: Kind, raw: Raw, namespace: str, number: int, notes: list[str]) -> Raw:
    shape = _SHAPES[kind] | {"metadata": METADATA | {"generateName": str}}
    if kind != kinds.NODES:
        shape.pop("status", None)
    strays = list(_strays(raw, shape, ""))
    checked: Raw = conform(raw, shape, "")
    given = checked.get("metadata", {})
    name = given.get("name") or (given.get("generateName") and f"{given['generateName']}{number}")
    if not name:
        raise FieldError("is required", "metadata.name")
    if kind not in _NODE_KINDS:
        refuse_unknown_keys(given, "metadata")
    metadata = {key: given[key] for key in ("labels", "annotations", "ownerReferences") if key in given} | {
        "name": name
    }
    if kind.namespaced:
        metadata["namespace"] = given.get("namespace") or namespace
    if kind == kinds.PODS:
        check_pod_spec(at(checked, "spec"), "spec")
    versions.check_device_requests(kind, checked)
    if workload := EXPANDED.get(kind):
        found = list(pod_sets(checked, *workload.places))
        if not found and (place := next((each for each in workload.places if each.required), None)):
            raise FieldError("is required", place.entries.rstrip("[]{}"))
        check_pod_sets(found)
        checked.setdefault("spec", {})
        notes += (f"{kind.name} {name}: {path} has no effect on where its pods go; check its place" for path in strays)
    return checked | {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}


def _strays(value: Any, shape: Any, path: str) -> Iterator[str]:
    """The paths of placing fields that are out of place. A near miss is refused: `limit` would make a job look free."""
    if isinstance(value, list) and isinstance(shape, list):
        for index, item in enumerate(value):
            yield from _strays(item, shape[0], f"{path}[{index}]")
    elif isinstance(value, dict) and isinstance(shape, MapOf):
        for key, item in value.items():
            yield from _strays(item, shape.value, f"{path}.{key}")
    elif isinstance(value, dict) and isinstance(shape, dict):
        known = {name.lower(): name for name in shape}
        for key, item in value.items():
            if name := known.get(str(key).lower()):
                yield from _strays(item, shape[name], f"{path}.{name}")
            elif close := difflib.get_close_matches(str(key).lower(), known, n=1, cutoff=_MISSPELLED):
                raise FieldError(f"unknown field; did you mean {known[close[0]]}?", f"{path}.{key}")
            elif key in _PLACING and item:
                yield f"{path}.{key}".removeprefix(".")
