"""The Standard Workload Format of the Parallel Workloads Archive. Each processor is a member with one GPU."""

import re
from collections import defaultdict
from collections.abc import Iterator

from extender.documents import InputError
from extender.objects import limits
from extender.simulate.tables import Note, Row, note_rows

_FIELDS = (
    *("job", "submit_time", "wait_time", "run_time", "processors", "cpu_time", "used_memory"),
    *("requested_processors", "requested_time", "requested_memory", "status", "user", "group", "executable"),
    *("queue", "partition", "preceding_job", "think_time"),
)
_UNREAD = ("requested_memory", "queue", "partition", "preceding_job")  # of those that bear on when a job may start
_PARTS_OF_A_JOB = ("2", "3", "4")  # statuses of the lines that follow a swapped job's summary
_RECORD = re.compile(r"\d+(\s+-?[\d.]+){8,}")


def is_swf(text: str) -> bool:
    return bool(_RECORD.fullmatch(next((line for _, line in _lines(text)), "")))


def job_rows(text: str, source: str, note: Note) -> list[Row]:
    """In the columns of Gangway's own list of jobs."""
    records = [_record(source, number, line) for number, line in _lines(text)]
    if unread := [field for field in _UNREAD if len({row.text(field) for row in records}) > 1]:
        note(f"{source}: fields that are not read: {', '.join(unread)}")
    team = "group" if any(row.text("group") for row in records) else "user"
    remarks: defaultdict[str, list[Row]] = defaultdict(list)
    rows = []
    for row in (each for each in records if each.text("status") not in _PARTS_OF_A_JOB):
        size = "processors" if row.text("processors") else "requested_processors"
        if not (row.text("submit_time") and row.text("run_time") and row.text(size) and row.number(size)):
            remarks["left out, because they have no submit time, run time or processors"].append(row)
        elif row.number(size) > limits.MEMBERS:
            remarks[f"left out, because a gang has at most {limits.MEMBERS:,} members"].append(row)
        else:
            cells = {
                "name": f"job-{row.text('job')}",
                "team": row.text(team) and f"{team}-{row.text(team)}",
                "members": row.text(size),
                "submit_time": row.text("submit_time"),
                "duration": row.text("run_time"),
                "deadline": row.text("requested_time"),
            }
            rows.append(Row(source, row.line, cells, ","))
    note_rows(remarks, note)
    if not rows:
        raise InputError(f"{source}: has no job that ran")
    return rows


def _lines(text: str) -> Iterator[tuple[int, str]]:
    lines = (line.partition(";")[0].strip().strip("\ufeff\x1a") for line in text.splitlines())
    return ((number, line) for number, line in enumerate(lines, 1) if line)


def _record(source: str, number: int, line: str) -> Row:
    """What the log does not know, it writes as -1."""
    values = ["" if re.fullmatch(r"-1(\.0*)?", value) else value for value in line.split()]
    row = Row(source, number, dict(zip(_FIELDS, values, strict=False)), ",")
    if len(values) != len(_FIELDS):
        raise row.error(f"has {len(values)} fields; a job in SWF has {len(_FIELDS)}")
    return row
