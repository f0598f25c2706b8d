"""A quota in any dialect: an ElasticQuota, with Koordinator's labels or without, or one of Volcano's Queues.

A part that cannot be read is left out and noted for `doctor`; the rest of the quota holds.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import orjson

from extender.objects import annotations, kinds, limits
from extender.objects.annotations import KOORDINATOR_QUOTA
from extender.objects.kinds import Kind, Raw, Ref
from extender.objects.lifetimes import parse_duration, usable
from extender.objects.pods import parse_time
from extender.objects.quantity import CARD, DEVICE_CLASS_PREFIX, DRA_PREFIX, amounts, exact_amount
from extender.quotas.tree import MODEL_MARK, Amounts, Quota

_Value = TypeVar("_Value")

QUEUE = "Queue/"  # no namespace has a capital, so no other quota's name begins like this
# They stand for the whole cluster, or for pods that named no quota, which must never become victims by that.
BUILT_IN = ("koordinator-root-quota", "koordinator-default-quota", "koordinator-system-quota", f"{QUEUE}root")
_VOLCANO_CLASS = "deviceclass/"
_IGNORED_OF_A_QUEUE = ("priority", "affinity")


@dataclass(frozen=True, slots=True)
class QuotaObject:
    ref: Ref
    created: float
    quota: Quota  # its parent is as it was written
    namespaces: tuple[str, ...]  # if it names any, no other namespace can charge it
    home: str  # a further namespace, whose pods are charged to it unless they name another quota
    ignored: tuple[str, ...]  # what it sets and Gangway does not act on
    problems: tuple[str, ...]
    used: Amounts | None = field(compare=False)  # as its status says; None if it has no status


def parse_quota(kind: Kind, raw: Raw) -> QuotaObject:
    metadata, spec, status = raw["metadata"], raw.get("spec") or {}, raw.get("status")
    labels, notes = metadata.get("labels") or {}, metadata.get("annotations") or {}
    namespace = (metadata.get("namespace") or "default") if kind.namespaced else ""
    ref, reader = Ref(kind, namespace, metadata["name"], metadata.get("uid", "")), _Reader()
    named: tuple[str, ...] = ()
    home = ""
    if kind == kinds.QUEUES:
        quota = _of_queue(ref, spec, status or {}, reader)
        ignored = [f"spec.{name}" for name in _IGNORED_OF_A_QUEUE if spec.get(name)] + reader.ignored
    else:
        least, most = (reader.amounts(f"spec.{key}", spec.get(key)) for key in ("min", "max"))
        quota, ignored = Quota(str(ref), least, most), []
        if any(key.startswith(KOORDINATOR_QUOTA) for key in (*labels, *notes)):
            quota = _with_koordinator_keys(quota, labels, notes, reader)
            key = f"{KOORDINATOR_QUOTA}namespaces"
            named, home = reader.read(key, _names, notes.get(key), ()), namespace * (namespace == ref.name)
            ignored = [key for key in [f"{KOORDINATOR_QUOTA}tree-id"] if labels.get(key)]
        else:
            named = (namespace,)

    def ours(key: str, parse: Callable[[Any], _Value], otherwise: _Value) -> _Value:
        return reader.read(key, parse, notes.get(key), otherwise)

    quota = replace(
        quota,
        parent=ours(annotations.QUOTA_PARENT, str.strip, quota.parent),
        weight=ours(annotations.QUOTA_WEIGHT, _weight, quota.weight),
        weights={} if annotations.QUOTA_WEIGHT in notes else quota.weights,
        keep=ours(annotations.QUOTA_KEEP, _listed_amounts, quota.keep),
        reclaims_lower_only=ours(annotations.QUOTA_RECLAIM, _is_lower_only, False),
        default_time_limit=ours(annotations.QUOTA_DEFAULT_TIME_LIMIT, _duration, None),
        max_time_limit=ours(annotations.QUOTA_MAX_TIME_LIMIT, _duration, math.inf),
    )
    named = ours(annotations.QUOTA_NAMESPACES, _names, named)
    ignored += sorted(
        key[:80] for key in notes if key.startswith(annotations.PREFIX) and key not in annotations.OF_A_QUOTA
    )
    quota = _consistent(quota, reader.problems)
    used = None if status is None else _Reader().amounts("", status.get("used"))
    created = parse_time(metadata.get("creationTimestamp"))
    return QuotaObject(ref, created, quota, named, home, tuple(ignored), tuple(reader.problems), used)


class _Reader:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self.ignored: list[str] = []

    def read(self, where: str, parse: Callable[[Any], _Value], given: Any, otherwise: _Value) -> _Value:
        try:
            return otherwise if given is None else parse(given)
        except (ValueError, TypeError, AttributeError) as error:
            self.problems.append(f"{where} is ignored: {error}")
            return otherwise

    def amounts(self, where: str, given: Any) -> dict[str, float]:
        return self.read(where, _amounts, given, dict[str, float]())

    def volcano_amounts(self, where: str, given: Any) -> dict[str, float]:
        """Volcano names a class of DRA devices in its own way, and can also count a dimension of their shares."""
        found = self.amounts(where, given)
        self.ignored += (f"{where} {name:.80}" for name in found if f".{_VOLCANO_CLASS}" in name)
        return {
            DRA_PREFIX + name.removeprefix(_VOLCANO_CLASS) if name.startswith(_VOLCANO_CLASS) else name: amount
            for name, amount in found.items()
            if f".{_VOLCANO_CLASS}" not in name
        }


def _of_queue(ref: Ref, spec: Raw, status: Raw, reader: _Reader) -> Quota:
    keep = reader.volcano_amounts("spec.guarantee.resource", (spec.get("guarantee") or {}).get("resource"))
    deserved = reader.volcano_amounts("spec.deserved", spec.get("deserved"))
    capability = reader.volcano_amounts("spec.capability", spec.get("capability"))
    return Quota(
        QUEUE + ref.name,
        min={name: max(keep.get(name, 0), deserved.get(name, 0)) for name in keep | deserved},
        max={name: most for name, most in capability.items() if most or name not in ("cpu", "memory")},  # 0 is no limit
        keep=keep,
        parent=QUEUE + spec["parent"] if spec.get("parent") else "",
        weight=reader.read("spec.weight", _weight, spec.get("weight") or None, 1.0),
        open=status.get("state") not in ("Closing", "Closed"),  # without Volcano's controller it is empty
        reclaimable=spec.get("reclaimable") is not False,
    )


def _with_koordinator_keys(quota: Quota, labels: Mapping[str, str], notes: Mapping[str, str], reader: _Reader) -> Quota:
    key = f"{KOORDINATOR_QUOTA}shared-weight"
    return replace(
        quota,
        parent=labels.get(f"{KOORDINATOR_QUOTA}parent", ""),
        keep=quota.min if labels.get(f"{KOORDINATOR_QUOTA}allow-lent-resource") == "false" else {},
        weights=reader.read(key, _listed_amounts, notes.get(key), quota.max),
    )


def _consistent(quota: Quota, problems: list[str]) -> Quota:
    """With keep within min and max. A min for a model is one for its resource too."""
    least = dict(quota.min)
    for name, amount in quota.min.items():
        if (plain := name.partition(MODEL_MARK)[0]) not in quota.min:
            least[plain] = least.get(plain, 0) + amount
    if over := sorted(name for name in quota.min if least[name] > quota.max.get(name, math.inf)):
        problems.append(f"its min of {over[0]} is above its max, so it protects what runs but starts no more")
    if over := sorted(name for name, amount in quota.keep.items() if amount > least.get(name, 0)):
        problems.append(f"it keeps more {over[0]} than its min, which counts only up to that")
    if (quota.default_time_limit or 0) > quota.max_time_limit:
        problems.append("its default time limit is above its maximum, which applies instead")
    keep = {name: min(kept, least.get(name, 0), quota.max.get(name, kept)) for name, kept in quota.keep.items()}
    return replace(quota, min=least, keep=keep)


def _amounts(quantities: Raw) -> dict[str, float]:
    if over := limits.excess(len(quantities), limits.RESOURCE_NAMES, "resource names"):
        raise ValueError(f"it has {over}")
    found: dict[str, float] = dict(amounts(quantities))
    for name in (name for name in found if name.startswith((DEVICE_CLASS_PREFIX, DRA_PREFIX, _VOLCANO_CLASS))):
        if 0 < (exact := exact_amount(name, quantities[name])) < found[name]:  # a part of a card
            found[name] = math.ceil(exact * CARD) / CARD
    return {name.replace(DEVICE_CLASS_PREFIX, DRA_PREFIX): amount for name, amount in found.items()}


def _listed_amounts(text: str) -> dict[str, float]:
    """`cpu=8,nvidia.com/gpu=2`, or a JSON object."""
    if text.lstrip().startswith("{"):
        return _amounts(orjson.loads(text))
    pairs = [part.strip().rpartition("=") for part in text.split(",") if part.strip()]
    if not all(name for name, _, _ in pairs):
        raise ValueError(f"{text!r:.60} is not a list such as nvidia.com/gpu=2,cpu=16")
    return _amounts({name.strip(): amount for name, _, amount in pairs})


def _names(text: str) -> tuple[str, ...]:
    """`a,b`, or a JSON list."""
    given = orjson.loads(text) if text.lstrip().startswith("[") else text.split(",")
    return tuple(dict.fromkeys(name.strip() for name in given if name.strip()))


def _weight(given: str | int) -> float:
    if not 0 <= (weight := float(given)) <= 1e9:
        raise ValueError(f"{given!r:.60} is not a number from 0 to 1e9")
    return weight


def _is_lower_only(given: str) -> bool:
    if (word := given.strip()) not in ("lower-priority", "any"):
        raise ValueError(f"{given!r:.60} is neither lower-priority nor any")
    return word == "lower-priority"


def _duration(given: str) -> float:
    if not (seconds := usable(parse_duration(given[:64]))):
        raise ValueError(f"{given!r:.60} is no duration such as 45m, 8h or 7d")
    return seconds
