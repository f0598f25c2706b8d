"""What a survey keeps of an owner of pods."""

from extender.gangs.grouping import gang_key
from extender.gangs.grouping.dialects import JOB_SET
from extender.objects import annotations
from extender.objects.fields import METADATA, STRINGS
from extender.objects.kinds import Raw
from extender.objects.pods import parse_pod, parse_time
from extender.objects.schema import FieldError, conform
from extender.snapshot.owner_kinds import named_by
from extender.snapshot.survey import Owner, OwnerKind, OwnerName
from extender.workloads import registry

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


def parse_owner(kind: OwnerKind, raw: Raw) -> Owner:
    metadata = conform(raw.get("metadata") or {}, METADATA, "metadata")
    name = OwnerName(kind.group, kind.kind, metadata.get("name", ""))
    spec, status = (_readable(raw, part) for part in ("spec", "status"))
    holding = {each.get("type"): each for each in status.get("conditions", ()) if each.get("status") == "True"}
    template = spec.get("template", {}).get("metadata", {})
    key = gang_key(parse_pod({"metadata": template}))
    workload = registry.named(kind.group, kind.kind)
    own = metadata.get("annotations", {}) if workload.warns_of_annotations else {}
    passed_on = {*template.get("annotations", ()), *template.get("labels", ())}
    return Owner(
        namespace=metadata.get("namespace") or "default",
        name=name,
        uid=metadata.get("uid", ""),
        created=parse_time(metadata.get("creationTimestamp")),
        owners=[named_by(each) for each in metadata.get("ownerReferences", ())],
        wanted=workload.wanted(spec, status) if workload.wanted else None,
        one_by_one=bool(workload.one_by_one and workload.one_by_one(spec)),
        ceiling=registry.late_members(workload, raw),
        failed=status.get("failed", 0),
        suspended=spec.get("suspend") or spec.get("runPolicy", {}).get("suspend", False),
        ended=next((word for condition, word in _ENDINGS.items() if condition in holding), ""),
        # A Deployment repeats its ReplicaSet's.
        refusal=holding.get("ReplicaFailure", {}).get("message", "") if not workload.through else "",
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
