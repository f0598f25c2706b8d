"""Lengths of time and moments in a table's cells: seconds, or as Slurm writes them."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

from extender.simulate.tables import Row

_CLOCK = re.compile(r"(?:(\d{1,5})-)?(\d{1,6}):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_DATE = re.compile(r"\d{1,4}[-/]\d+[-/]|\d\d?\.\d\d?\.\d{2}|\d{8}T|.*[A-Za-z]{3}")
_DAYS_OF_2000 = 36_526
_NO_LIMIT = ("", "unlimited", "infinite", "partition_limit", "invalid")


def seconds(row: Row, column: str) -> float:
    text = row.text(column).removeprefix("'")
    if clock := _CLOCK.fullmatch(text):
        return sum(float(part) * unit for part, unit in zip(clock.groups("0"), (86400, 3600, 60, 1), strict=True))
    if ":" in text:  # 10:30 is minutes to Slurm, and hours to a spreadsheet
        raise row.error(f"{column} is {text!r:.40}; it must be seconds, HH:MM:SS or D-HH:MM:SS")
    return float(row.number(column, whole=False))


def limit(row: Row, column: str) -> float:
    """0 for none."""
    return 0 if row.text(column).lower() in _NO_LIMIT else seconds(row, column)


def moments(cells: Sequence[tuple[Row, str]]) -> list[float]:
    """In seconds. All must be written one way, or they would not count from one origin."""
    read = [_moment(*cell) for cell in cells]
    for (row, column), (_, form) in zip(cells, read, strict=True):
        if form != read[0][1]:
            raise row.error(f"{column} is {form}, but line {cells[0][0].line} has {read[0][1]}; write all one way")
    return [moment for moment, _ in read]


def look_like_days(read: Sequence[float]) -> bool:
    """A spreadsheet keeps a time as days since 1900, and saves it so when the column loses its format."""
    return all(_DAYS_OF_2000 <= each < 2 * _DAYS_OF_2000 for each in read) and any(each % 1 for each in read)


def _moment(row: Row, column: str) -> tuple[float, str]:
    text = row.text(column).removeprefix("'")
    if not _DATE.match(text):
        return seconds(row, column), "a number of seconds"
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise row.error(f"{column} is {text!r:.40}; it must be seconds, or a time like 2026-03-02T08:00:00") from None
    if moment.tzinfo:
        return moment.timestamp(), "a time with a zone"
    return moment.replace(tzinfo=UTC).timestamp(), "a time with no zone"
