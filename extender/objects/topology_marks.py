"""What an object's annotations say of a gang's shape, in Gangway's spelling and in those of its peers."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from extender.objects import annotations
from extender.objects.annotations import (
    GATHER,
    KAI_PREFERRED,
    KAI_REQUIRED,
    KAI_SEGMENT_PREFERRED,
    KAI_SEGMENT_REQUIRED,
    KAI_SEGMENT_SIZE,
    KUEUE_GROUP,
    KUEUE_PREFERRED,
    KUEUE_REQUIRED,
    KUEUE_SLICE_LEVEL,
    KUEUE_SLICE_SIZE,
    KUEUE_SLICES,
    OF_TOPOLOGY,
    SEGMENT_SIZE,
    SEGMENT_TOPOLOGY,
)
from extender.objects.reasons import Code, Reason
from extender.objects.selectors import HOSTNAME

_MOST_LAYERS = 8

Marks = tuple[tuple[str, str], ...]
"""Those of an object's annotations that are among `OF_TOPOLOGY`."""


class Closeness(NamedTuple):
    """The node labels whose domain some members must, or would like to, share."""

    required: tuple[str, ...] = ()
    preferred: str = ""

    def over(self, other: "Closeness") -> "Closeness":
        return Closeness(self.required or other.required, self.preferred or other.preferred)

    def beside(self, other: "Closeness") -> "Closeness":
        return Closeness(tuple(dict.fromkeys(self.required + other.required)), self.preferred or other.preferred)


class Segments(NamedTuple):
    size: int  # 0 for as many as one Job has
    closeness: Closeness


class Asked(NamedTuple):
    of_all: Closeness = Closeness()
    per: str = ""  # a pod label, or `role`: `of_all` then holds for each value apart
    of_its_set: Closeness = Closeness()  # Kueue's holds for each pod set apart
    set_group: str = ""  # but for the sets that share this
    segments: tuple[Segments, ...] = ()  # the largest first, and each divides the one before

    def over(self, common: "Asked") -> "Asked":
        """A pod's word, with that of its group where it has none."""
        of_all, segments = self.of_all.over(common.of_all), self.segments or common.segments
        return self._replace(of_all=of_all, per=self.per or common.per, segments=segments)

    def for_the_whole(self) -> "Asked":
        """On a group, Kueue's annotations are about all of it."""
        return Asked(self.of_all.beside(self.of_its_set), self.per, segments=self.segments)


class UnknownLevelError(ValueError):
    """Labels on the nodes can mend it."""


def marks_of(given: Mapping[str, str]) -> Marks:
    return (
        () if OF_TOPOLOGY.isdisjoint(given) else tuple(sorted(each for each in given.items() if each[0] in OF_TOPOLOGY))
    )


def idle_outside_a_gang(marks: Marks) -> list[Reason]:
    """A warning for a pod that goes alone. Kueue honours its own annotations."""
    keys = [key for key, _ in marks if not key.startswith(annotations.KUEUE_POD_SET)]
    remedy = f"Make the pods a gang, with {annotations.MIN_MEMBER} on their template."
    return [
        Reason(Code.UNKNOWN_ANNOTATION, f"{key} has no effect outside a gang", {"key": key}, remedy) for key in keys[:1]
    ]


@lru_cache(maxsize=1024)
def read_marks(marks: Marks, levels: tuple[str, ...]) -> Asked:
    """`levels` are those of the network, narrowest first. A ValueError's text follows "the gang is invalid:"."""
    said = {key: value.strip() for key, value in marks if value.strip()}
    of_all = _closeness(said, annotations.REQUIRED_TOPOLOGY, annotations.PREFERRED_TOPOLOGY)
    of_all = of_all.beside(_closeness(said, KAI_REQUIRED, KAI_PREFERRED))
    segments = [*_segments(said), *_slices(said)]
    for rule in _entries(said, GATHER, "gatherStrategy"):
        strategy, multiple = rule.get("strategy"), rule.get("podCountMultiple") or 1
        if strategy not in ("MustGather", "PreferGather"):
            raise ValueError(f"its {GATHER} has the strategy {strategy!r:.40}, not MustGather or PreferGather")
        is_hard = strategy == "MustGather"
        level = level_named(str(rule.get("layer")), levels, GATHER, required=is_hard or multiple != 1)
        of_all = of_all.beside(Closeness((level,)) if is_hard else Closeness((), level))
        if multiple != 1:
            segments.append(Segments(_size(f"podCountMultiple in {GATHER}", multiple), Closeness((level,))))
    of_its_set = _closeness(said, KUEUE_REQUIRED, KUEUE_PREFERRED)
    per, group = said.get(annotations.TOPOLOGY_PER, ""), said.get(KUEUE_GROUP, "")
    return Asked(of_all, per, of_its_set, group, _nested(segments))


def level_named(name: str, levels: tuple[str, ...], source: str, *, required: bool) -> str:
    """Peers name levels in objects that Gangway does not read. `SpineLayer` is taken for the label that ends in spine.

    Empty if there is no such level, and it is only preferred.
    """
    word = re.sub("(topology)?layer$", "", name.lower())
    if "/" in name or name in levels:
        return name
    if word in ("node", "host", "hostname"):
        return HOSTNAME
    found = next((level for level in levels if re.split("[/.-]", level.lower())[-1] == word), "")
    if required and not found:
        raise UnknownLevelError(
            f"its {source} requires the level {name!r:.63}, and no node has a label among topology.levels "
            "that ends in that word"
        )
    return found


def level_of_tier(tier: int, levels: tuple[str, ...], source: str, *, required: bool) -> str:
    """Tier 1 is the narrowest. With fewer levels than that, the widest is stricter than it need be, and so will do."""
    if required and not levels:
        raise UnknownLevelError(
            f"its {source} requires tier {tier}, and no node has a label of the network among topology.levels"
        )
    return levels[min(max(tier, 1), len(levels)) - 1] if levels else ""


def _closeness(said: Mapping[str, str], required: str, preferred: str = "") -> Closeness:
    return Closeness((said[required],) if required in said else (), said.get(preferred, ""))


def _segments(said: Mapping[str, str]) -> Iterator[Segments]:
    for size, *levels in (
        (SEGMENT_SIZE, SEGMENT_TOPOLOGY),
        (KAI_SEGMENT_SIZE, KAI_SEGMENT_REQUIRED, KAI_SEGMENT_PREFERRED),
    ):
        if size in said:
            yield Segments(_size(size, said[size]), _closeness(said, *levels))
        elif alone := next((key for key in levels if key in said), ""):
            raise ValueError(f"its {alone} needs {size} beside it")


def _slices(said: Mapping[str, str]) -> Iterator[Segments]:
    if KUEUE_SLICE_LEVEL in said or KUEUE_SLICE_SIZE in said:
        size = _size(KUEUE_SLICE_SIZE, said[KUEUE_SLICE_SIZE]) if KUEUE_SLICE_SIZE in said else 0
        yield Segments(size, _closeness(said, KUEUE_SLICE_LEVEL))
    for entry in _entries(said, KUEUE_SLICES):
        if not (isinstance(level := entry.get("topology"), str) and level):
            raise ValueError(f"its {KUEUE_SLICES} has an entry without a topology")
        yield Segments(_size(f"size in {KUEUE_SLICES}", entry.get("size")), Closeness((level,)))


def _entries(said: Mapping[str, str], key: str, field: str = "") -> list[dict[str, Any]]:
    """The objects in an annotation's list, which may be under a field."""
    if key not in said:
        return []
    try:
        found = orjson.loads(said[key])
    except orjson.JSONDecodeError as error:
        raise ValueError(f"its {key} is no JSON: {error}") from None
    entries = found.get(field) if field and isinstance(found, dict) else found
    if not (isinstance(entries, list) and len(entries) <= _MOST_LAYERS and all(type(it) is dict for it in entries)):
        raise ValueError(
            f"its {key} needs {field or 'to be'}{' as' * bool(field)} a list of up to {_MOST_LAYERS} objects"
        )
    return entries


def _size(what: str, given: object) -> int:
    if not re.fullmatch("[0-9]{1,9}", text := str(given)) or not int(text):
        raise ValueError(f"its {what}, {text!r:.40}, is not a whole number above 0")
    return int(text)


def _nested(segments: list[Segments]) -> tuple[Segments, ...]:
    by_size: dict[int, Closeness] = {}
    for size, closeness in sorted(segments, key=lambda each: (each.size > 0, -each.size)):
        if (larger := next(reversed(by_size), 0)) and larger % size:
            raise ValueError(f"its segments of {size} do not divide those of {larger}")
        by_size[size] = by_size.get(size, Closeness()).beside(closeness)
    return tuple(map(Segments._make, by_size.items()))
