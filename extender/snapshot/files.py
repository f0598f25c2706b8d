"""Reads a saved cluster: what `kubectl get -o yaml` or `-o json` prints, raw API lists, or manifests.

Objects of kinds that the engine does not watch are passed over, so `kubectl get all` is fine too.
"""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from extender.documents import InputError
from extender.memory.defaults import with_defaults
from extender.objects.kinds import PODS, PRIORITY_CLASSES, VOLUME_CLAIMS, WORKLOAD_KINDS, Kind, Raw
from extender.objects.schema import FieldError, conform
from extender.snapshot.snapshot import BIND_COMPLETED, HEADER_KIND, check_format

log = logging.getLogger(__name__)

HOW_TO_SAVE = "save one with `kubectl get nodes,pods,podgroups -A -o yaml`"

_VALID_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]*[a-z0-9])?")
_BUILT_IN_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


def objects_in(documents: list[Any], kinds: Sequence[Kind], source: str) -> list[tuple[Kind, Raw]]:
    """The objects of these kinds, checked and completed. Of two with one name the later wins, as in apply."""
    found: dict[tuple[Kind, str, str], Raw] = {}
    spelled = defaultdict(list)
    for each in (*kinds, PRIORITY_CLASSES):
        for name in (each.name.lower(), f"{each.name.lower()}s"):
            spelled[name].append(each)
    for where, raw in each_object(documents, source):
        try:
            if raw["kind"] == HEADER_KIND:
                check_format(raw, source)
            elif kind := _kind_of(raw, spelled):
                raw = with_defaults(kind, _checked(kind, raw))
                if kind is VOLUME_CLAIMS and raw["status"]["phase"] == "Bound":  # older snapshots left the mark out
                    raw["metadata"]["annotations"] = {BIND_COMPLETED: "yes"} | raw["metadata"].get("annotations", {})
                key = (kind, raw["metadata"].get("namespace", ""), raw["metadata"]["name"])
                _warn_of_odd_names(where, raw)
                if found.get(key, raw) != raw:
                    log.warning("%s: appears twice; using the later one", where)
                found[key] = raw
        except FieldError as error:
            raise InputError(f"{where}: {error}") from None
    pods = [raw for (kind, _, _), raw in found.items() if kind is PODS]
    _resolve_priorities(pods, [raw for (kind, _, _), raw in found.items() if kind is PRIORITY_CLASSES])
    _check_uids(pods, source)
    wanted = set(kinds)
    return [(kind, raw) for (kind, _, _), raw in found.items() if kind in wanted]


def each_object(documents: list[Any], source: str, advice: str = HOW_TO_SAVE) -> Iterator[tuple[str, Raw]]:
    """Every object with lists opened, and how to name it in an error. Each has a `kind`."""
    for number, document in enumerate(documents, 1):
        yield from _opened(document, source, f"document {number}", {}, 0, advice)


def _opened(value: Any, source: str, place: str, implied: Raw, depth: int, advice: str) -> Iterator[tuple[str, Raw]]:
    if not isinstance(value, dict | list) or depth > 3:
        raise InputError(f"{source}: {place} is not a Kubernetes object; {advice}")
    raw = {"items": value} if isinstance(value, list) else _with_type(value, implied)
    kind = raw.get("kind", "")
    if not isinstance(kind, str) or not isinstance(raw.get("apiVersion", ""), str):
        raise InputError(f"{source}: {place}: kind and apiVersion must be strings")
    if kind == "List" or ("items" in raw and (not kind or letters(kind).endswith("list"))):
        items = raw.get("items") or []
        if not isinstance(items, list):
            raise InputError(f"{source}: {place}: items must be a list")
        # The API server leaves the kind off the items of a typed list such as PodList.
        item_kind = re.sub(r"(?i)list\W*$", "", unicodedata.normalize("NFKC", kind)).strip()
        implied = {"kind": item_kind, "apiVersion": raw.get("apiVersion", "")} if item_kind else {}
        for index, item in enumerate(items):
            if item is not None:
                yield from _opened(item, source, f"{place}, items[{index}]", implied, depth + 1, advice)
    elif not kind:
        raise InputError(f"{source}: {place} has no kind; {advice}")
    else:
        metadata = raw.get("metadata")
        name = metadata.get("name") if isinstance(metadata, dict) else None
        yield f"{source}: {kind} {name}" if name else f"{source}: {place} ({kind})", raw


def _with_type(value: dict[Any, Any], implied: Raw) -> Raw:
    """Keys match in any letter case here as well."""
    canonical = {"kind": "kind", "apiversion": "apiVersion", "items": "items", "metadata": "metadata"}
    given = {canonical.get(str(key).lower(), key): item for key, item in value.items()}
    return implied | {key: item for key, item in given.items() if item is not None or key == "items"}


@lru_cache(maxsize=256)
def letters(text: str) -> str:
    return re.sub(r"\W", "", unicodedata.normalize("NFKC", text)).lower()


def _kind_of(raw: Raw, spelled: Mapping[str, Sequence[Kind]]) -> Kind | None:
    """Lenient, because a kind that is not recognized is passed over: `pods` must not make a pod vanish."""
    named = spelled.get(letters(raw["kind"]), ())
    if not raw.get("apiVersion"):
        return next(iter(named), None)
    group = raw["apiVersion"].strip().rpartition("/")[0]
    kind = next((kind for kind in named if kind.group == group), None)
    if named and not kind and named[0] not in WORKLOAD_KINDS:  # another project's Job is still read as an owner
        log.warning("passing over a %s of %s, which Gangway does not read", raw["kind"], raw["apiVersion"])
    return kind


def _checked(kind: Kind, raw: Raw) -> Raw:
    checked: Raw = conform(raw, kind.shape, "")
    if not checked.get("metadata", {}).get("name"):
        raise FieldError("is required", "metadata.name")
    return checked


def _warn_of_odd_names(where: str, raw: Raw) -> None:
    """A stray space or capital would part a pod from its node, group or scheduler without a word."""
    for section, fields in (("metadata", ("name", "namespace")), ("spec", ("nodeName", "schedulerName"))):
        for field in fields:
            if (name := raw.get(section, {}).get(field)) and not _VALID_NAME.fullmatch(name):
                log.warning("%s: %s.%s %r is not a valid name; using it as typed", where, section, field, name)


def _resolve_priorities(pods: list[Raw], classes: list[Raw]) -> None:
    """Admission does this for a real pod."""
    by_name: dict[str, Raw] = {name: {"value": value} for name, value in _BUILT_IN_PRIORITIES.items()}
    for each in classes:
        by_name[each.get("metadata", {}).get("name", "?")] = each
        if each.get("globalDefault"):
            by_name[""] = each
    unknown = set()
    for spec in (pod["spec"] for pod in pods if "priority" not in pod["spec"]):
        name = spec.get("priorityClassName", "")
        if name in by_name:
            spec["priority"] = by_name[name].get("value", 0)
            if policy := by_name[name].get("preemptionPolicy"):
                spec.setdefault("preemptionPolicy", policy)
        elif name:
            unknown.add(name)
    for name in sorted(unknown):
        log.warning("PriorityClass %s is not in the file, so its pods count as priority 0", name)


def _check_uids(pods: list[Raw], source: str) -> None:
    """A pod copied by hand keeps its UID, and the two would be counted as one."""
    names: dict[str, str] = {}
    for metadata in (pod["metadata"] for pod in pods):
        name = f"{metadata['namespace']}/{metadata['name']}"
        if metadata.get("uid") and names.setdefault(metadata["uid"], name) != name:
            raise InputError(f"{source}: pods {names[metadata['uid']]} and {name} have one uid; remove or change it")
