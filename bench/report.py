"""What both speed benchmarks print: each measure as a ratio from one run, beside its goal."""

import dataclasses
import json
import operator
import os
import platform
import statistics
import time
from pathlib import Path

import click

_RELATIONS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}

json_option = click.option("--json", "json_file", type=Path, metavar="FILE", help="Also write the rows here.")


@dataclasses.dataclass(frozen=True)
class Row:
    measure: str
    ratio: float
    of: str
    goal: str | None
    met: bool | None
    detail: str


class Report:
    def __init__(self, json_file=None):
        self.rows = []
        self._json_file = json_file
        self._started = time.monotonic()
        self._machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
        click.echo(f"{self._machine}; load {os.getloadavg()[0]:.1f} at the start")

    def note(self, text):
        click.echo(f"[{time.monotonic() - self._started:4.0f} s] {text}", err=True)

    def add(self, measure, ratio, of, goal=None, detail=""):
        """A goal is a relation and a limit, such as ("at most", 2)."""
        met = goal and bool(_RELATIONS[goal[0]](ratio, goal[1]))
        self.rows.append(Row(measure, ratio, of, goal and f"{goal[0]} {goal[1]:g}", met, detail))
        if self._json_file:  # after each row, so that a run that is cut short keeps what it has
            rows = [dataclasses.asdict(row) for row in self.rows]
            self._json_file.write_text(json.dumps({"machine": self._machine, "rows": rows}, indent=1) + "\n")

    def show(self):
        table = [("measure", "ratio", "of", "goal", "result", "figures")]
        for row in self.rows:
            result = {True: "met", False: "MISSED", None: ""}[row.met]
            table.append((row.measure, f"{row.ratio:.2f}", row.of, row.goal or "", result, row.detail))
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        click.echo()
        for line in table:
            click.echo("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
        click.echo(f"\nTook {time.monotonic() - self._started:.0f} s.")


def milliseconds(seconds):
    return f"{seconds * 1000:.2f} ms" if seconds < 0.01 else f"{seconds * 1000:.0f} ms"


def hours(seconds):
    return f"{seconds / 3600:,.2f} h"


def percentiles(seconds):
    p99 = sorted(seconds)[int(0.99 * len(seconds))]
    return f"p50 {milliseconds(statistics.median(seconds))}, p99 {milliseconds(p99)}"
