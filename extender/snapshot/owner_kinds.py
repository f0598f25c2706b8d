"""The kinds of object that own pods, how kubectl lets them be spelled, and what a survey keeps of one."""

from extender.gangs.grouping import gang_key
from extender.gangs.grouping.dialects import JOB_SET
from extender.objects import annotations
from extender.objects.fields import METADATA, STRINGS
from extender.objects.kinds import Raw
from extender.objects.pods import parse_pod, parse_time
from extender.objects.schema import FieldError, conform
from extender.snapshot.late_members import ceiling_of
from extender.snapshot.survey import Owner, OwnerKind, OwnerName


def _kinds(group: str, *rows: str) -> list[OwnerKind]:
    return [OwnerKind(group=group, kind=kind, names=names) for kind, *names in map(str.split, rows)]


BUILT_IN = (
    *_kinds("batch", "Job jobs", "CronJob cronjobs cj"),
    *_kinds("apps", "Deployment deployments deploy", "ReplicaSet replicasets rs"),
    *_kinds("apps", "StatefulSet statefulsets sts", "DaemonSet daemonsets ds"),
    *_kinds("", "ReplicationController replicationcontrollers rc"),
)
# These are read even if they own nothing yet. Any other kind is read once something names it.
WELL_KNOWN = (
    *BUILT_IN,
    *_kinds("jobset.x-k8s.io", "JobSet jobsets"),
    *_kinds("leaderworkerset.x-k8s.io", "LeaderWorkerSet leaderworkersets lws"),
    *_kinds("kubeflow.org", "PyTorchJob pytorchjobs", "MPIJob mpijobs", "TFJob tfjobs"),
    *_kinds("trainer.kubeflow.org", "TrainJob trainjobs"),
    *_kinds("ray.io", "RayCluster rayclusters", "RayJob rayjobs"),
    *_kinds("sparkoperator.k8s.io", "SparkApplication sparkapplications sparkapp"),
    *_kinds("batch.volcano.sh", "Job jobs vcjob vj"),
)
_BUILT_IN = {(kind.group, kind.kind) for kind in BUILT_IN}
_GROUP_OF = {kind.kind: kind.group for kind in BUILT_IN}
_ENDINGS = {"Complete": "completed", "Completed": "completed", "Succeeded": "completed", "Failed": "failed"}
_SHAPE = {
    "spec": {
        "suspend": bool,
        "runPolicy": {"suspend": bool},
        "replicas": int,
        "parallelism": int,
        "completions": int,
        "podManagementPolicy": str,
        "template": {"metadata": {"labels": STRINGS, "annotations": STRINGS}},
    },
    "status": {
        "succeeded": int,
        "failed": int,
        "desiredNumberScheduled": int,
        "conditions": [{"type": str, "status": str, "reason": str, "message": str}],
    },
}


def named_by(reference: Raw) -> OwnerName:
    """From an owner reference, or an event's object."""
    kind, version = reference.get("kind", ""), reference.get("apiVersion")
    group = version.rpartition("/")[0] if version else _GROUP_OF.get(kind, "")
    return OwnerName(group, kind, reference.get("name", ""))


def is_built_in(name: OwnerName) -> bool:
    return (name.group, name.kind) in _BUILT_IN


def parse_owner(kind: OwnerKind, raw: Raw) -> Owner:
    metadata = conform(raw.get("metadata") or {}, METADATA, "metadata")
    name = OwnerName(kind.group, kind.kind, metadata.get("name", ""))
    spec, status = (_readable(raw, part) for part in ("spec", "status"))
    holding = {each.get("type"): each for each in status.get("conditions", ()) if each.get("status") == "True"}
    template = spec.get("template", {}).get("metadata", {})
    key = gang_key(parse_pod({"metadata": template}))
    # A Deployment copies its annotations to its ReplicaSets.
    has_template = "template" in spec and is_built_in(name) and kind.kind != "ReplicaSet"
    own = metadata.get("annotations", {}) if has_template or kind.kind in ("JobSet", "LeaderWorkerSet") else {}
    passed_on = {*template.get("annotations", ()), *template.get("labels", ())}
    return Owner(
        namespace=metadata.get("namespace") or "default",
        name=name,
        uid=metadata.get("uid", ""),
        created=parse_time(metadata.get("creationTimestamp")),
        owners=[named_by(each) for each in metadata.get("ownerReferences", ())],
        wanted=_wanted(kind.kind, spec, status) if is_built_in(name) else None,
        one_by_one=name[:2] == ("apps", "StatefulSet") and spec.get("podManagementPolicy") != "Parallel",
        ceiling=ceiling_of(kind.group, kind.kind, raw),
        failed=status.get("failed", 0),
        suspended=spec.get("suspend") or spec.get("runPolicy", {}).get("suspend", False),
        ended=next((word for condition, word in _ENDINGS.items() if condition in holding), ""),
        refusal=holding.get("ReplicaFailure", {}).get("message", "") if kind.kind != "Deployment" else "",
        pod_group=key.name if key and key.dialect.name_keys and key.dialect is not JOB_SET else "",
        misplaced=sorted(annotations.READ.intersection(own) - passed_on),
    )


def _readable(raw: Raw, part: str) -> Raw:
    """An operator may use these names for something else, so each field stands or falls alone."""
    given = raw.get(part)
    kept: Raw = {}
    for key, value in given.items() if isinstance(given, dict) else ():
        try:
            kept |= conform({key: value}, _SHAPE[part], "")
        except FieldError:
            continue
    return kept


def _wanted(kind: str, spec: Raw, status: Raw) -> int | None:
    if kind == "Job":
        at_once, done = spec.get("parallelism", 1), status.get("succeeded", 0)
        left = spec["completions"] - done if "completions" in spec else 0 if done else at_once
        return int(max(0, min(at_once, left)))
    if kind == "DaemonSet":
        return int(status.get("desiredNumberScheduled", 0))
    return None if kind == "CronJob" else int(spec.get("replicas", 1))
