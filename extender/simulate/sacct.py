"""Slurm's accounting, as `sacct --parsable2` prints it. A job has a member for each of its nodes."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from extender.documents import InputError
from extender.simulate import times
from extender.simulate.tables import Note, Row, Table, note_rows

COMMAND = "sacct --parsable2 --allusers --format=JobID,JobName,Account,Submit,Start,Elapsed,Timelimit,AllocTRES,ReqTRES"
HEADERS = (("alloctres",), ("reqtres",), ("jobid", "state"), ("jobid", "submit"), ("jobidraw",))
"""A table with all the columns of any of these is sacct's."""

_IDS, _TEAMS, _AMOUNTS = ("jobid", "jobidraw"), ("account", "user"), ("alloctres", "reqtres")
_OTHERS = ("jobname", "submit", "start", "end", "elapsed", "elapsedraw", "timelimit", "timelimitraw", "nnodes", "state")
_GPU = "gres/gpu"
_MIB: dict[str, Decimal | int] = {"K": Decimal(1) / 1024, "": 1, "M": 1, "G": 1 << 10, "T": 1 << 20, "P": 1 << 30}
_AMOUNT = re.compile(r"([\w/:.+-]+)=(\d{1,15}(?:\.\d+)?)([KMGTP]?)")
_READ_AMOUNTS = ("cpu", "mem", "node", "billing", "energy", _GPU)


def job_rows(table: Table, note: Note) -> list[Row]:
    """In the columns of Gangway's own list of jobs."""
    _require_columns(table)
    team = next((each for each in _TEAMS if each in table.columns), "")
    table.note_unread((*_IDS, team, *_AMOUNTS, *_OTHERS), note)
    # A step, such as 101.batch, runs within its job's allocation.
    jobs = [row for row in table.rows if "." not in row.first(_IDS)]
    remarks: defaultdict[str, list[Row]] = defaultdict(list)
    rows = []
    for row in jobs:
        if not _has_started(row):
            remarks["left out, because they never started"].append(row)
            continue
        cells = {"name": row.text("jobname") or row.first(_IDS), "team": row.text(team)} | _times(row) | _sizes(row)
        rows.append(replace(row, cells=cells, delimiter=","))
        for remark in _remarks(row):
            remarks[remark].append(row)
    note_rows(remarks, note)
    if not rows:
        raise InputError(f"{table.source}: has no job that started")
    submitted = times.moments([(row, "submit") for row in jobs if _has_started(row)])
    return [replace(row, cells=row.cells | {"submit_time": f"{at:f}"}) for row, at in zip(rows, submitted, strict=True)]


def _require_columns(table: Table) -> None:
    has = set(table.columns)
    needed = {
        "JobID": has & {*_IDS},
        "Submit": "submit" in has,
        "Elapsed": has & {"elapsed", "elapsedraw"} or has >= {"start", "end"},
        "AllocTRES": has & {*_AMOUNTS},
    }
    if missing := [name for name, is_there in needed.items() if not is_there]:
        raise InputError(f"{table.source}: sacct's output has no {', '.join(missing)}; print it with `{COMMAND}`")


def _has_started(row: Row) -> bool:
    if row.text("state").upper().startswith("PENDING") or ("start" in row.cells and not _is_known(row, "start")):
        return False
    if "alloctres" in row.cells and not row.text("alloctres"):
        if _run_seconds(row):
            raise row.error("the job ran, but has no alloctres")
        return False
    return True


def _is_known(row: Row, column: str) -> bool:
    return row.text(column).lower() not in ("", "unknown")


def _run_seconds(row: Row) -> float:
    if column := next((each for each in ("elapsedraw", "elapsed") if each in row.cells), None):
        return times.seconds(row, column)
    if not _is_known(row, "end"):
        raise row.error("the job has not ended; add Elapsed to sacct's --format")
    start, end = times.moments([(row, "start"), (row, "end")])
    if end < start:
        raise row.error("end is before start")
    return end - start


def _times(row: Row) -> dict[str, str]:
    in_minutes = "timelimit" not in row.cells
    deadline = 60 * times.limit(row, "timelimitraw") if in_minutes else times.limit(row, "timelimit")
    return {"duration": f"{_run_seconds(row):f}", "deadline": f"{deadline:f}"}


def _sizes(row: Row) -> dict[str, str]:
    amounts, nodes = _allocation(row), _nodes(row)
    totals = {"num_gpu": _gpus(amounts), "cpu_milli": 1000 * amounts.get("cpu", 0), "memory_mib": amounts.get("mem", 0)}
    each = {column: str(math.ceil(total / nodes)) for column, total in totals.items()}
    # The model that a job got does not bind it. One that it asked for does.
    return each | {"members": str(nodes), "gpu_spec": "|".join(_models(_amounts(row, "reqtres")))}


def _remarks(row: Row) -> Iterator[str]:
    amounts = _allocation(row)
    if row.text("state").upper() in ("RUNNING", "SUSPENDED") or ("end" in row.cells and not _is_known(row, "end")):
        yield "still running, and replayed for as long as they have run"
    if _gpus(amounts) % _nodes(row):
        yield "with GPUs that do not divide among their nodes, so each member's are rounded up"
    if _models(amounts) and "reqtres" not in row.cells:
        yield "free to take any GPU model, because only ReqTRES tells whether they asked for one"
    yield from (f"replayed without their {name}" for name in amounts if name.partition(":")[0] not in _READ_AMOUNTS)


def _nodes(row: Row) -> int:
    nodes = int(_allocation(row).get("node") or (row.number("nnodes") if row.text("nnodes") else 0))
    if not nodes:
        raise row.error("the job has no number of nodes, in alloctres or nnodes")
    return nodes


def _allocation(row: Row) -> dict[str, Decimal]:
    return _amounts(row, "alloctres" if "alloctres" in row.cells else "reqtres")


def _amounts(row: Row, column: str) -> dict[str, Decimal]:
    """Memory is in MiB. A large count has a suffix too, which stands for 1,024."""
    amounts = {}
    for entry in filter(None, map(str.strip, row.text(column).split(","))):
        if not (found := _AMOUNT.fullmatch(entry.upper())):
            raise row.error(f"{column} has {entry!r:.40}; it must be a list like cpu=8,mem=16G,node=1,{_GPU}=2")
        name, number, suffix = found.groups()
        scale = _MIB[suffix] * (1 << 20 if suffix and name != "MEM" else 1)
        amounts[name.lower()] = Decimal(number) * scale
    return amounts


def _models(amounts: dict[str, Decimal]) -> list[str]:
    return [name.partition(":")[2] for name in amounts if name.startswith(f"{_GPU}:")]


def _gpus(amounts: dict[str, Decimal]) -> Decimal:
    """Those of a model are within the plain count, where a cluster keeps both."""
    return amounts.get(_GPU) or sum((amounts[f"{_GPU}:{model}"] for model in _models(amounts)), Decimal())
