"""A log of jobs in CSV, and the gangs that stand for them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from extender.documents import InputError
from extender.memory import objects
from extender.objects import annotations, limits
from extender.objects.kinds import Raw
from extender.simulate.tables import Row
from extender.simulate.trace import LONGEST_TRACE_SECONDS, TraceNode, named_rows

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

    def pods(self, group: str, scheduler: str) -> Iterator[Raw]:
        """A log's deadline is when the room is free again, so they have no grace period."""
        spec: Raw = {"priority": self.priority} if self.priority else {}
        marks = {annotations.INTERRUPTIBLE: "true"} if self.interruptible else {}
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


def read_jobs(path: Path, *, all_interruptible: bool = False) -> list[TraceJob]:
    jobs = [_job(row, all_interruptible) for row in named_rows(path, "name", ("members", "submit_time", "duration"))]
    first = min(job.submitted for job in jobs)
    if max(job.submitted + job.duration for job in jobs) - first > LONGEST_TRACE_SECONDS:
        raise InputError(f"{path}: the jobs' times span over 100 years; they must be in seconds, from one origin")
    return jobs


def fitting(jobs: Sequence[TraceJob], nodes: Sequence[TraceNode]) -> list[int]:
    """The positions of the jobs that would fit the cluster if it were empty."""
    kinds = Counter((node.cpu_milli, node.memory_mib, node.gpus) for node in nodes)

    @cache
    def most_members(*wanted: int) -> int:
        return sum(
            count * min([objects.MOST_PODS, *(has // asks for has, asks in zip(kind, wanted, strict=True) if asks)])
            for kind, count in kinds.items()
        )

    return [n for n, job in enumerate(jobs) if job.members <= most_members(job.cpu_milli, job.memory_mib, job.gpus)]


def _job(row: Row, all_interruptible: bool) -> TraceJob:
    members = int(row.number("members"))
    if not 1 <= members <= limits.MEMBERS:
        raise row.error(f"members is {members}; it must be from 1 to {limits.MEMBERS:,}")
    deadline = math.ceil(row.number("deadline", whole=False)) if row.text("deadline") else 0
    duration = float(row.number("duration", whole=False))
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
        float(row.number("submit_time", whole=False)),
        duration if interruptible else min(duration, deadline or duration),
        deadline or None,
        interruptible,
        priority,
    )


def _optional(row: Row, column: str, default: int) -> int:
    return int(row.number(column)) if row.text(column) else default
