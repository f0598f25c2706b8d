"""Opens a snapshot for the commands that explain: one that `gangway snapshot` saved, or kubectl's own output."""

import time
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from extender.config import Config
from extender.documents import InputError, read_documents
from extender.objects import kinds
from extender.objects.fields import STRINGS
from extender.objects.kinds import Kind, Raw
from extender.objects.pods import format_time, parse_time
from extender.objects.schema import FieldError, conform
from extender.rules.versions import DRIVERS_MAY_BE_REQUIRED_FROM, FEATURES_MAY_COUNT_FROM, TAINT_RULES_FROM
from extender.snapshot import survey as parts
from extender.snapshot.discovery import Workloads
from extender.snapshot.files import HOW_TO_SAVE, each_object, objects_in
from extender.snapshot.owner_kinds import WELL_KNOWN, named_by
from extender.snapshot.owner_records import parse_owner
from extender.snapshot.records import parse_lease
from extender.snapshot.snapshot import EXTRA_KINDS, HEADER_KIND, Snapshot, installed_config, is_telling
from extender.snapshot.survey import OwnerKind, Survey, release_of

_NOT_IN_FILE = "not in the file"
_SINCE = {
    kinds.NODE_FEATURES: FEATURES_MAY_COUNT_FROM,
    kinds.DRIVER_REQUIREMENTS: DRIVERS_MAY_BE_REQUIRED_FROM,
    kinds.DEVICE_TAINT_RULES: TAINT_RULES_FROM,
}


def open_snapshot(path: Path, config: Config | None = None) -> Snapshot:
    documents, source = read_documents(path), str(path)
    objects: dict[Kind, list[Raw]] = {}
    for kind, raw in objects_in(documents, kinds.DECLARED, source):
        metadata = raw["metadata"]
        metadata["uid"] = metadata.get("uid") or f"{metadata.get('namespace', '')}/{metadata['name']}"
        objects.setdefault(kind, []).append(raw)
    everything = [raw for _, raw in each_object(documents, source)]
    headers = [raw for raw in everything if raw["kind"] == HEADER_KIND]
    if len(headers) > 1:
        raise InputError(f"{source}: holds {len(headers)} snapshots; keep one")
    if not headers and not objects.keys() & {kinds.NODES, kinds.PODS}:
        raise InputError(f"{source}: holds no nodes and no pods; {HOW_TO_SAVE}")
    survey = _saved_survey(headers[0], source) if headers else _infer_survey(everything, objects)
    looked_for = headers[0].get("extras") if headers else None
    present = set(objects)
    if not headers:
        # kubectl drops no field. Whoever saved slices meant to save their claims too, and an idle cluster has none.
        present |= {*kinds.LATER_FIELDS, *(kinds.DRA_KINDS if kinds.RESOURCE_SLICES in objects else ())}
    elif release := release_of(survey.server_version):  # what the server cannot have had is not missed
        present |= {kind for kind, since in _SINCE.items() if release[0] < since}
    for kind in (*EXTRA_KINDS, *kinds.LATER_FIELDS):
        if kind not in present and not (isinstance(looked_for, list) and kind.resource in looked_for):
            survey.unread_extras[kind.resource] = _NOT_IN_FILE
    if kinds.EVENTS in objects:
        objects[kinds.EVENTS] = list(filter(is_telling, objects[kinds.EVENTS]))
    return Snapshot(objects, survey, config or installed_config(survey))


def _saved_survey(header: Raw, source: str) -> Survey:
    try:
        return Survey.model_validate(header.get("survey"))
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{source}: {'.'.join(map(str, ('survey', *problem['loc'])))}: {problem['msg']}") from None


def _infer_survey(everything: list[Raw], objects: dict[Kind, list[Raw]]) -> Survey:
    """kubectl's output has neither a date nor a list of what was asked for. The latest time in it has to do."""
    survey, workloads, config_maps = Survey(), Workloads(), {}
    for raw in everything:
        with suppress(FieldError, KeyError):  # none of these is needed, so an odd one is passed over
            metadata = conform(raw.get("metadata") or {}, {"namespace": str, "name": str}, "")
            namespace, name = metadata.get("namespace", "default"), metadata["name"]
            if raw["kind"] == "Pod":
                workloads.add_pod(raw)
            elif raw["kind"] == "Deployment":
                workloads.add_deployment(raw)
            elif raw["kind"] == "ConfigMap":
                config_maps[namespace, name] = conform(raw.get("data") or {}, STRINGS, "")
            elif raw["kind"] == "Lease" and namespace != "kube-node-lease":
                survey.leases[f"{namespace}/{name}"] = parse_lease(raw)
    _infer_owners(survey, everything, objects)
    workloads.describe(survey, config_maps)
    created = (parse_time(raw["metadata"].get("creationTimestamp")) for some in objects.values() for raw in some)
    survey.taken_at = max([0, *created, *(lease.renewed_at for lease in survey.leases.values())]) or time.time()
    for raw in (raw for some in objects.values() for raw in some):
        raw["metadata"].setdefault("creationTimestamp", format_time(survey.taken_at))

    mounts = any(
        "persistentVolumeClaim" in volume or "ephemeral" in volume
        for pod in objects.get(kinds.PODS, ())
        for volume in pod["spec"].get("volumes", ())
    )
    expected = (kinds.NODES, *(kinds.VOLUME_KINDS if mounts else ()))
    survey.unread |= {kind.resource: _NOT_IN_FILE for kind in expected if kind not in objects}
    lacking = {parts.SCHEDULERS: not survey.schedulers, parts.LEASES: not survey.leases}
    survey.unread |= {what: _NOT_IN_FILE for what, lacks in lacking.items() if lacks}
    survey.unread |= dict.fromkeys((parts.PERMISSIONS, parts.VERSION), _NOT_IN_FILE)
    return survey


def _infer_owners(survey: Survey, everything: list[Raw], objects: dict[Kind, list[Raw]]) -> None:
    """Those of a well-known kind, and of any kind that a pod or one of them names as its owner."""
    by_kind: dict[tuple[str, str], list[Raw]] = {}
    for raw in everything:
        by_kind.setdefault(named_by(raw | {"name": ""})[:2], []).append(raw)
    references = (each for raw in objects.get(kinds.PODS, ()) for each in raw["metadata"].get("ownerReferences", ()))
    wanted = [(kind.group, kind.kind) for kind in WELL_KNOWN]
    wanted += sorted({name[:2] for name in map(named_by, references) if name.group})
    for group, name in wanted:
        if raws := by_kind.pop((group, name), None):
            survey.owner_kinds.append(kind := OwnerKind(group=group, kind=name, read_in=""))
            for raw in raws:
                with suppress(FieldError):
                    survey.owners.append(owner := parse_owner(kind, raw))
                    wanted += (each[:2] for each in owner.owners if each.group)
