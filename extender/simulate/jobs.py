"""A log of jobs, and the gangs that stand for them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from extender.documents import InputError, read_text
from extender.memory import objects
from extender.objects import annotations, limits
from extender.objects.kinds import Raw
from extender.simulate import sacct, swf, times
from extender.simulate.tables import LOG, Note, Row, parse_table
from extender.simulate.trace import LONGEST_TRACE_SECONDS, MODEL_LOOKALIKES, TraceNode, models_of, on_models

_REQUIRED = ("members", "submit_time", "duration")
_OPTIONAL = (
    *("name", "team", "num_gpu", "cpu_milli", "memory_mib", "gpu_spec"),
    *("deadline", "interruptible", "priority", "spares"),
)
_COUNT_OF = r"((n|num|number_of|req|requested|alloc|total)_?)?({})(_(num|count|request|requested|per_\w+))?"
_LOOKALIKES = {
    "num_gpu": _COUNT_OF.format("gpus?|gres"),
    "cpu_milli": _COUNT_OF.format("v?cpus?|cores"),
    "memory_mib": _COUNT_OF.format("(mem|memory|ram)(_[kmgt]i?b?)?"),
    "gpu_spec": MODEL_LOOKALIKES,
}
_PRIORITIES = range(-(2**31), 2**31)  # what a pod's spec can hold


class TraceJob(NamedTuple):
    name: str
    team: str
    members: int
    gpus: int  # of each member, as are the next two
    cpu_milli: int
    memory_mib: int
    submitted: float
    duration: float  # cut at the deadline, unless it is interruptible
    deadline: int | None
    interruptible: bool = False
    priority: int = 0
    models: tuple[str, ...] = ()  # none means any
    spares: int = 0

    def pods(self, group: str, scheduler: str) -> Iterator[Raw]:
        """A log's deadline is when the room is free again, so they have no grace period."""
        spec: Raw = on_models(self.models) | ({"priority": self.priority} if self.priority else {})
        marks = {annotations.INTERRUPTIBLE: "true"} if self.interruptible else {}
        marks |= {annotations.SPARES: str(self.spares)} if self.spares else {}
        if self.deadline and self.interruptible:
            marks[annotations.TIME_LIMIT] = f"{self.deadline}s"
        elif self.deadline:
            spec["activeDeadlineSeconds"] = self.deadline
        for number in range(self.members):
            yield objects.pod(
                f"{group}-{number}",
                self.gpus,
                group=group,
                cpu=f"{self.cpu_milli}m" if self.cpu_milli else 0,
                memory=f"{self.memory_mib}Mi" if self.memory_mib else 0,
                namespace=self.team,
                scheduler=scheduler,
                annotations=marks,
                terminationGracePeriodSeconds=0,
                **spec,
            )


def read_jobs(path: Path, *, all_interruptible: bool = False, note: Note = LOG) -> list[TraceJob]:
    """From Gangway's own list, sacct's output or SWF."""
    rows = _rows(read_text(path), str(path), note)
    submitted = times.moments([(row, "submit_time") for row in rows])
    if times.look_like_days(submitted):
        note(f"{path}: the submit times are read as seconds, but look like a spreadsheet's days; save them as dates")
    jobs = [_job(row, moment, all_interruptible) for row, moment in zip(rows, submitted, strict=True)]
    first = min(job.submitted for job in jobs)
    if max(job.submitted + job.duration for job in jobs) - first > LONGEST_TRACE_SECONDS:
        raise InputError(f"{path}: the jobs' times span over 100 years; they must be in seconds, from one origin")
    return jobs


def fitting(jobs: Sequence[TraceJob], nodes: Sequence[TraceNode]) -> list[int]:
    """The positions of the jobs that would fit the cluster if it were empty."""
    kinds = Counter(nodes)

    @cache
    def most_members(models: tuple[str, ...], *wanted: int) -> int:
        return sum(
            count * min([objects.MOST_PODS, *(has // asks for has, asks in zip(node[:3], wanted, strict=True) if asks)])
            for node, count in kinds.items()
            if not models or node.model in models
        )

    asked = ((job.members, most_members(job.models, job.cpu_milli, job.memory_mib, job.gpus)) for job in jobs)
    return [position for position, (members, most) in enumerate(asked) if members <= most]


def _rows(text: str, source: str, note: Note) -> list[Row]:
    if swf.is_swf(text):
        return swf.job_rows(text, source, note)
    table = parse_table(text, source, _REQUIRED, *sacct.HEADERS)
    if not set(_REQUIRED) <= set(table.columns):
        return sacct.job_rows(table, note)
    table.refuse_totals("name")
    table.refuse_lookalikes(_REQUIRED + _OPTIONAL, _LOOKALIKES)
    table.note_unread(_REQUIRED + _OPTIONAL, note)
    return table.rows


def _job(row: Row, submitted: float, all_interruptible: bool) -> TraceJob:
    members = int(row.number("members"))
    if not 1 <= members <= limits.MEMBERS:
        raise row.error(f"members is {members}; it must be from 1 to {limits.MEMBERS:,}")
    deadline, duration = math.ceil(times.limit(row, "deadline")), times.seconds(row, "duration")
    interruptible = row.truth("interruptible") or all_interruptible
    priority = int(row.number("priority", signed=True)) if row.text("priority") else 0
    if priority not in _PRIORITIES:
        raise row.error(f"priority is {priority}; it must be from {_PRIORITIES[0]:,} to {_PRIORITIES[-1]:,}")
    return TraceJob(
        row.text("name"),
        row.text("team") or "default",
        members,
        _optional(row, "num_gpu", 1),
        _optional(row, "cpu_milli", 0),
        _optional(row, "memory_mib", 0),
        submitted,
        duration if interruptible else min(duration, deadline or duration),
        deadline or None,
        interruptible,
        priority,
        models_of(row),
        _optional(row, "spares", 0),
    )


def _optional(row: Row, column: str, default: int) -> int:
    return int(row.number(column)) if row.text(column) else default
