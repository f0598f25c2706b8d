"""What a pod says of how long it will run, and the words for when it will end."""

import re
from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from extender.objects import annotations
from extender.objects.kinds import Raw
from extender.objects.reasons import Code, Reason

_DEFAULT_GRACE_SECONDS = 30
_LONGEST_SECONDS = 10 * 365 * 86400  # past this a limit says nothing, and its end may be no date at all
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "": 1}
_SPAN = r"(\d{1,9}(?:\.\d{1,9})?)(ms|s|m|h|d|$)"


class Basis(IntEnum):
    """What an end rests on. A later one is less sure."""

    DEADLINE = 0  # Kubernetes enforces it
    HINT = 1
    HISTORY = 2  # of like work
    UNKNOWN = 3
    NEVER = 4


class End(NamedTuple):
    at: float  # when the room is free again; infinite if that is unknown, or never
    basis: Basis


class Lifetime(NamedTuple):
    """In seconds."""

    deadline: float | None = None
    hint: float | None = None
    grace: float = _DEFAULT_GRACE_SECONDS


USUAL = Lifetime()


def parse_lifetime(spec: Raw, marks: Mapping[str, str]) -> Lifetime:
    grace = spec.get("terminationGracePeriodSeconds")
    return _lifetime(spec.get("activeDeadlineSeconds"), marks.get(annotations.EXPECTED_DURATION, "")[:64], grace)


def usable(seconds: float | None) -> float | None:
    return seconds if seconds and 0 < seconds <= _LONGEST_SECONDS else None


def parse_duration(text: str) -> float | None:
    """Such as 1h30m or 2d, or a number of seconds."""
    if not re.fullmatch(f"(?:{_SPAN})+", text := text.strip()):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_SPAN, text))


def unreadable_hint(marks: Mapping[str, str]) -> list[Reason]:
    """A warning, if there is a hint that has no effect."""
    key = annotations.EXPECTED_DURATION
    if key not in marks or parse_lifetime({}, marks).hint:
        return []
    text = f"{key} is {marks[key]!r:.40}, which is no duration, so Gangway ignores it"
    return [Reason(Code.UNKNOWN_ANNOTATION, text, {"key": key, "nearest": key}, "Write it as 45m, 1h30m or 2d.")]


@lru_cache(maxsize=1024)
def _lifetime(deadline: int | None, hint: str, grace: int | None) -> Lifetime:
    grace = _DEFAULT_GRACE_SECONDS if grace is None else min(max(grace, 0), _LONGEST_SECONDS)
    return Lifetime(usable(deadline), usable(parse_duration(hint)), grace)
