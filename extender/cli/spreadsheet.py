"""CSV that is safe to open. Tenants choose names, and a spreadsheet runs a cell that begins like a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

import click

from extender.runtime.text import one_line

# Where the list separator is a semicolon, a cell also begins after one.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-=+@])""")

output = click.option(
    "-o", "--output", type=click.Choice(["text", "csv", "json"]), default="text", help="Default: text."
)


def print_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([header, *([_as_text(cell) for cell in row] for row in rows)])
    click.echo(text.getvalue().encode(), nl=False)


def _as_text(cell: object) -> object:
    return _FORMULA.sub(r"\1'", one_line(cell)) if isinstance(cell, str) else cell
