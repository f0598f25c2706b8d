"""Turns the manifests that `gangway fit` is given into the objects that the cluster would make of them."""

import difflib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from extender.cluster import kinds
from extender.cluster.fields import METADATA, POD, POD_GROUP, POD_SPEC
from extender.cluster.kinds import PRIORITY_CLASSES, Kind, Raw
from extender.cluster.pods import format_time
from extender.cluster.schema import FieldError, conform
from extender.cluster.state import key_of
from extender.documents import InputError, read_documents
from extender.explain.fit import Submission
from extender.explain.snapshot import DEFAULT_CLASS, Snapshot
from extender.offline.snapshot import each_object, letters, objects_in

MOST_PODS = 20_000
TAKES = "Pods, PodGroups, Jobs, Deployments and StatefulSets"

_CONTROLLERS = {"Job": "batch", "Deployment": "apps", "StatefulSet": "apps", "ReplicaSet": "apps"}
_PLAIN_KINDS = (kinds.PODS, *kinds.GROUP_KINDS, *kinds.VOLUME_KINDS)
_CLAIM = kinds.VOLUME_CLAIMS.shape
_CONTROLLER = {
    "metadata": METADATA,
    "spec": {
        "replicas": int,
        "parallelism": int,
        "completions": int,
        "suspend": bool,
        "podManagementPolicy": str,
        "template": {"metadata": METADATA, "spec": POD_SPEC},
        "volumeClaimTemplates": [_CLAIM],
    },
}
_MISSPELLED = 0.89  # just above serviceAccount and serviceAccountName, the closest pair of real fields
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def read_submission(paths: Sequence[Path], namespace: str, snapshot: Snapshot) -> Submission:
    """`namespace` is for objects that name none."""
    submission, source = Submission(), ", ".join(map(str, paths))
    made: list[Raw] = []
    for path in paths:
        for where, raw in each_object(read_documents(path), str(path)):
            try:
                made += _created_from(raw, where, namespace, submission)
            except FieldError as error:
                raise InputError(f"{where}: {error}") from None
    classes = [*snapshot.of(PRIORITY_CLASSES), *(raw for raw in made if raw["kind"] == PRIORITY_CLASSES.name)]
    submission.objects = objects_in([[*snapshot.of(PRIORITY_CLASSES), *made]], _PLAIN_KINDS, source)
    if not any(kind == kinds.PODS or kind in kinds.GROUP_KINDS for kind, _ in submission.objects):
        raise InputError("; ".join([f"{source}: would make no pod", *submission.notes, f"fit takes {TAKES}"]))
    for kind, raw in submission.objects:
        _admit(kind, raw, snapshot, classes, source)
    _note_replacements(submission, snapshot)
    # A claim that exists is kept, with its volume.
    claims = {key_of(kinds.VOLUME_CLAIMS, raw) for raw in snapshot.of(kinds.VOLUME_CLAIMS)}
    submission.objects = [
        (kind, raw)
        for kind, raw in submission.objects
        if kind != kinds.VOLUME_CLAIMS or key_of(kind, raw) not in claims
    ]
    _assume_provisioning(submission, snapshot)
    return submission


def _created_from(raw: Raw, where: str, namespace: str, submission: Submission) -> list[Raw]:
    known = (*_CONTROLLERS, PRIORITY_CLASSES.name, *(kind.name for kind in _PLAIN_KINDS))
    kind = next((name for name in known if letters(raw["kind"]) in (name.lower(), f"{name.lower()}s")), None)
    group = raw.get("apiVersion", "").strip().rpartition("/")[0]
    if kind is None or (kind in _CONTROLLERS and group not in ("", _CONTROLLERS[kind])):
        if "containers" in repr(raw.get("spec")):
            # Leaving its pods out would give a confident answer to another question.
            raise InputError(f"{where}: only its operator knows which pods it makes; fit takes {TAKES}")
        submission.notes.append(f"passed over {where.rpartition(': ')[2]}")
        return []
    given = conform(raw, {"metadata": {**METADATA, "generateName": str}}, "").get("metadata", {})
    name = given.get("name") or given.get("generateName", "").rstrip("-")
    if not name:
        raise FieldError("is required", "metadata.name")
    metadata = {key: given[key] for key in ("labels", "annotations", "ownerReferences") if key in given}
    metadata |= {"name": name, "namespace": given.get("namespace") or namespace}
    shape = _CONTROLLER if kind in _CONTROLLERS else POD_GROUP if kind == "PodGroup" else POD if kind == "Pod" else {}
    _refuse_misspellings(raw, shape, "")
    if kind in _CONTROLLERS:
        made = list(_pods_of(kind, metadata, conform(raw, _CONTROLLER, "").get("spec", {}), submission))
    else:
        made = [{key: value for key, value in raw.items() if key != "status"} | {"kind": kind, "metadata": metadata}]
    return [*made, *(claim for each in made if each["kind"] == "Pod" for claim in _ephemeral_claims(each))]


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


def _pods_of(kind: str, metadata: Raw, spec: Raw, submission: Submission) -> Iterator[Raw]:
    name, namespace, template = metadata["name"], metadata["namespace"], spec.get("template", {})
    if not template.get("spec", {}).get("containers"):
        raise FieldError("is required", "spec.template.spec.containers")
    size_field = "parallelism" if kind == "Job" else "replicas"
    count: int = spec.get(size_field, 1)
    if kind == "Job" and "completions" in spec:
        count = min(count, spec["completions"])
    if not 0 <= count <= MOST_PODS:
        raise FieldError(f"must be from 0 to {MOST_PODS}", f"spec.{size_field}")
    if not count:
        submission.notes.append(f"{kind} {name} is scaled to 0")
    if spec.get("suspend"):
        submission.notes.append(f"{kind} {name} is suspended; this is for when it is resumed")
    if kind == "StatefulSet" and count > 1 and spec.get("podManagementPolicy") != "Parallel":
        submission.notes.append(
            f"StatefulSet {name} makes each pod only when the one before is ready; "
            "as a gang it needs podManagementPolicy: Parallel"
        )
    owner = {"kind": kind, "name": name, "uid": f"new/{kind}/{namespace}/{name}", "controller": True}
    inherited = {key: value for key, value in template.get("metadata", {}).items() if key in ("labels", "annotations")}
    if kind == "Job":
        inherited["labels"] = {"job-name": name, "batch.kubernetes.io/job-name": name, **inherited.get("labels", {})}
    for number in range(count):
        pod_name, volumes = f"{name}-{number}", list(template["spec"].get("volumes", ()))
        for claim in spec.get("volumeClaimTemplates", ()):
            claim_name = f"{claim.get('metadata', {}).get('name', '')}-{pod_name}"
            volumes.append({"name": claim_name, "persistentVolumeClaim": {"claimName": claim_name}})
            yield _claim(namespace, claim_name, claim.get("spec", {}))
        yield {
            "kind": "Pod",
            "metadata": {**inherited, "name": pod_name, "namespace": namespace, "ownerReferences": [owner]},
            "spec": {**template["spec"], "volumes": volumes},
        }


def _claim(namespace: str, name: str, spec: Raw) -> Raw:
    return {"kind": kinds.VOLUME_CLAIMS.name, "metadata": {"namespace": namespace, "name": name}, "spec": spec}


def _ephemeral_claims(pod: Raw) -> Iterator[Raw]:
    metadata, spec = pod["metadata"], conform(pod, {"spec": POD_SPEC}, "").get("spec", {})
    if not spec.get("containers"):
        raise FieldError("is required", "spec.containers")
    for volume in spec.get("volumes", ()):
        if "ephemeral" in volume:
            yield _claim(metadata["namespace"], f"{metadata['name']}-{volume.get('name', '')}", {"volumeName": "(new)"})


def _admit(kind: Kind, raw: Raw, snapshot: Snapshot, classes: list[Raw], source: str) -> None:
    """What the API server does, or refuses, when the object is created."""
    metadata = raw["metadata"]
    metadata["uid"] = f"new/{kind.name}/{metadata.get('namespace', '')}/{metadata['name']}"
    metadata["creationTimestamp"] = format_time(snapshot.survey.taken_at + 1)  # last in the queue
    if kind.resource in snapshot.survey.absent:
        raise InputError(
            f"{source}: {kind.name} {metadata['name']}: the cluster has no {kind.resource}; install the CRD"
        )
    if kind != kinds.PODS:
        return
    spec = raw["spec"]
    if "priority" not in spec and spec.get("priorityClassName") and snapshot.survey.live and classes:
        raise InputError(
            f"{source}: the cluster has no PriorityClass {spec['priorityClassName']}, and would refuse the pods"
        )
    if node := spec.pop("nodeName", ""):
        pinned = {
            "nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]
        }
        spec["affinity"] = {**spec.get("affinity", {}), "nodeAffinity": {_REQUIRED: pinned}}


def _note_replacements(submission: Submission, snapshot: Snapshot) -> None:
    """A workload that exists is tried as if it had been deleted first, or its pods would be counted twice."""
    new = {_identity(raw) for kind, raw in submission.objects if kind == kinds.PODS}
    names = {key_of(kind, raw) for kind, raw in submission.objects if kind == kinds.PODS}
    for raw in snapshot.of(kinds.PODS):
        if (identity := _identity(raw)) in new or (key_of(kinds.PODS, raw) in names and identity[0] == "Pod"):
            submission.replaced.add(raw["metadata"]["uid"])
            submission.notes.append("{} {}/{} exists; it is counted as deleted first".format(*identity))


def _identity(pod: Raw) -> tuple[str, str, str]:
    metadata = pod["metadata"]
    owner: Raw = next(iter(metadata.get("ownerReferences", ())), {})
    kind, name = owner.get("kind", ""), owner.get("name", "")
    if kind == "ReplicaSet" and (template_hash := metadata.get("labels", {}).get("pod-template-hash")):
        kind, name = "Deployment", name.removesuffix(f"-{template_hash}")
    return (
        (kind, metadata["namespace"], name)
        if kind in _CONTROLLERS
        else ("Pod", metadata["namespace"], metadata["name"])
    )


def _assume_provisioning(submission: Submission, snapshot: Snapshot) -> None:
    """A new claim gets its volume if it has a storage class, its own or the default. Where is not known yet."""
    classes = [
        *snapshot.of(kinds.STORAGE_CLASSES),
        *(raw for kind, raw in submission.objects if kind == kinds.STORAGE_CLASSES),
    ]
    names: set[str | None] = {raw["metadata"]["name"] for raw in classes}
    if any(raw["metadata"].get("annotations", {}).get(DEFAULT_CLASS) == "true" for raw in classes):
        names.add(None)
    unknown = not snapshot.sees(kinds.STORAGE_CLASSES) or not (classes or snapshot.survey.live)
    for kind, raw in submission.objects:
        spec = raw.setdefault("spec", {})
        if kind == kinds.VOLUME_CLAIMS and (unknown or spec.get("storageClassName") in names):
            spec.setdefault("volumeName", "(new)")
            submission.notes.append("new volume claims are taken to get a volume that every node reaches")
