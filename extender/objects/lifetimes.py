"""What a pod says of how long it will run, and the words for when it will end."""

import math
import re
from collections.abc import Mapping
from datetime import datetime
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import orjson

from extender.objects import annotations
from extender.objects.kinds import Raw
from extender.objects.reasons import Code, Reason

_DEFAULT_GRACE_SECONDS = 30
_LONGEST_SECONDS = 10 * 365 * 86400  # past this a limit says nothing, and its end may be no date at all
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "": 1}
_SPAN = r"(\d{1,9}(?:\.\d{1,9})?)(ms|s|m|h|d|$)"
_MARKS = (annotations.EXPECTED_DURATION, annotations.TIME_LIMIT, annotations.INTERRUPTIBLE)


class Basis(IntEnum):
    """What an end rests on. A later one is less sure."""

    DEADLINE = 0  # it is enforced, and nobody can put it off
    HINT = 1  # its owner's word, which includes a Job's deadline, since that can be removed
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
    limit: float | None = None  # that it asks for. Gangway makes a deadline of it.
    interruptible: bool = False
    problem: str = ""  # with its limit


class Consent(NamedTuple):
    """The terms on which an interruptible pod began. They are kept in its status, where its owner cannot undo them."""

    assured: float  # seconds
    lenders: tuple[str, ...] = ()  # whose room it was lent

    @classmethod
    def read(cls, message: str) -> "Consent":
        try:
            record = orjson.loads(message)
            return cls(float(record["assuredSeconds"]), tuple(map(str, record.get("lentBy", ()))))
        except (ValueError, TypeError, KeyError):
            return cls(0)

    @property
    def message(self) -> str:
        return orjson.dumps({"assuredSeconds": self.assured, "lentBy": self.lenders}).decode()


class Terms(NamedTuple):
    """What is fixed on a pod just before its Binding."""

    deadline: int | None = None
    consent: Consent | None = None


USUAL, NO_TERMS = Lifetime(), Terms()


def parse_lifetime(spec: Raw, marks: Mapping[str, str], labels: Mapping[str, str]) -> Lifetime:
    deadline, grace = spec.get("activeDeadlineSeconds"), spec.get("terminationGracePeriodSeconds")
    said = [marks.get(key, "")[:64] for key in _MARKS] if marks else ()
    return _lifetime(deadline, grace, labels.get(annotations.KUEUE_TIME_LIMIT, "")[:64], *said)


def usable(seconds: float | None) -> float | None:
    return seconds if seconds and 0 < seconds <= _LONGEST_SECONDS else None


def parse_duration(text: str) -> float | None:
    """Such as 1h30m or 2d, or a number of seconds."""
    if not re.fullmatch(f"(?:{_SPAN})+", text := text.strip()):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_SPAN, text))


def format_duration(seconds: float) -> str:
    """As `parse_duration` reads it."""
    left, parts = math.ceil(seconds), ""
    for unit in "dhms":
        count, left = divmod(left, int(_UNITS[unit]))
        parts += f"{count}{unit}" * bool(count)
    return parts or "0s"


def last_checkpoint(marks: Mapping[str, str]) -> float:
    """0 if none is given, or it names no one moment."""
    try:
        time = datetime.fromisoformat(text.strip()) if (text := marks.get(annotations.LAST_CHECKPOINT)) else None
        return time.timestamp() if time and time.tzinfo else 0
    except (ValueError, OverflowError):
        return 0


def unreadable_marks(marks: Mapping[str, str]) -> list[Reason]:
    """A warning for each that has no effect. A limit that cannot be read keeps the work waiting instead."""
    faults = []
    if (key := annotations.EXPECTED_DURATION) in marks and not parse_lifetime({}, marks, {}).hint:
        faults.append((key, "no duration", "Write it as 45m, 1h30m or 2d."))
    if marks.get(key := annotations.INTERRUPTIBLE, "true").strip().lower() not in ("true", "false"):
        faults.append((key, "neither true nor false", 'Write "true", in quotes.'))
    if not annotations.is_a_count(marks.get(key := annotations.SPARES, "0").strip()):
        faults.append((key, "no whole number", 'Write a number of nodes, such as "1".'))
    if (key := annotations.LAST_CHECKPOINT) in marks and not last_checkpoint(marks):
        faults.append((key, "no RFC 3339 time", "Write it as 2027-01-31T09:00:00Z."))
    return [
        Reason(
            Code.UNKNOWN_ANNOTATION,
            f"{key} is {marks[key]!r:.40}, which is {what}, so Gangway ignores it",
            {"key": key, "nearest": key},
            remedy,
        )
        for key, what, remedy in faults
    ]


@lru_cache(maxsize=1024)
def _lifetime(
    deadline: int | None, grace: int | None, kueues: str, hint: str = "", limit: str = "", interruptible: str = ""
) -> Lifetime:
    grace = _DEFAULT_GRACE_SECONDS if grace is None else min(max(grace, 0), _LONGEST_SECONDS)
    key, limit = (annotations.TIME_LIMIT, limit) if limit else (annotations.KUEUE_TIME_LIMIT, kueues)
    seconds = parse_duration(limit)
    return Lifetime(
        usable(deadline),
        usable(parse_duration(hint)),
        grace,
        min(seconds, _LONGEST_SECONDS) if seconds else None,
        interruptible.strip().lower() == "true",
        f"{key} is {limit!r:.40}, which is no duration above zero" if limit and not seconds else "",
    )
