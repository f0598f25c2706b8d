"""`gangway usage`."""

import re
from collections import defaultdict
from datetime import UTC, date, datetime

import click

from extender.cli import reading, spreadsheet
from extender.cli.history_source import NOT_OF_HISTORY, read_totals
from extender.cli.printing import print_json, print_table, say
from extender.cli.reading import Source
from extender.cli.times import shown
from extender.documents import InputError
from extender.history.reading import DIMENSIONS, device_hours
from extender.history.totals import DAY, KEPT_DAYS, Totals
from extender.objects.pods import format_time


@click.command()
@click.option("--month", metavar="YYYY-MM", help="In UTC. Default: this one.")
@click.option("--by", default="team,model", metavar="LIST", help=f"Of {', '.join(DIMENSIONS)}. Default: team,model.")
@reading.with_source(without=NOT_OF_HISTORY)
@spreadsheet.output
def command(source: Source, month: str | None, by: str, output: str) -> None:
    """List a month's device hours: what pods held, whichever scheduler placed them.

    It covers all namespaces, deleted ones included. With -n, or without the right to read all, it covers one.
    """
    first_day, columns = _first_day(month), _columns(by)
    totals = read_totals(source)
    hours = device_hours(totals, first_day, columns)
    through = max((each.through for each in totals.values()), default=0)
    if output == "json":
        items = [dict(zip(columns, key, strict=True)) | {"deviceHours": round(used, 6)} for key, used in hours.items()]
        print_json(
            {"month": f"{first_day:%Y-%m}", "through": format_time(through) if through else None, "items": items}
        )
    elif output == "csv":
        rows = ([f"{first_day:%Y-%m}", *key, round(used, 3)] for key, used in hours.items())
        spreadsheet.print_csv(["month", *columns, "device_hours"], rows)
    elif hours:
        _print_text(columns, hours)
        say(f"{first_day:%B %Y} in UTC, as recorded by {shown(through)}.", err=True)
    if not hours:
        say(f"No use is recorded for {first_day:%Y-%m}.", err=True)
    _note_missing_days(totals, first_day)


def _first_day(month: str | None) -> date:
    if month is None:
        return datetime.now(UTC).date().replace(day=1)
    if not (found := re.fullmatch(r"([1-9][0-9]{3})-(0?[1-9]|1[0-2])", month.strip())):
        raise InputError(f"--month: {month!r} is not a year and a month, such as 2027-01")
    return date(int(found[1]), int(found[2]), 1)


def _columns(by: str) -> list[str]:
    """Hours of different resources are never added up."""
    names = list(dict.fromkeys(name.strip().lower() for name in by.split(",")))
    if unknown := [name for name in names if name not in DIMENSIONS]:
        raise InputError(f"--by: {unknown[0]!r} is none of {', '.join(DIMENSIONS)}")
    if "resource" not in names:
        names.insert(names.index("model") if "model" in names else len(names), "resource")
    return names


def _print_text(columns: list[str], hours: dict[tuple[str, ...], float]) -> None:
    sums: defaultdict[str, list[float]] = defaultdict(list)
    for key, used in hours.items():
        sums[key[columns.index("resource")]].append(used)
    rows = [[*key, f"{used:.2f}"] for key, used in hours.items()]
    other = next((name for name in columns if name != "resource"), "")
    for resource, parts in sums.items():
        if len(parts) > 1:
            cells = {other: "(total)", "resource": resource}
            rows.append([*(cells.get(name, "") for name in columns), f"{sum(parts):.2f}"])
    print_table([*map(str.upper, columns), "DEVICE-HOURS"], rows)


def _note_missing_days(totals: dict[str, Totals], first_day: date) -> None:
    begins = datetime(first_day.year, first_day.month, 1, tzinfo=UTC).timestamp()
    since = min((each.since for each in totals.values()), default=0)
    if begins < datetime.now(UTC).timestamp() - KEPT_DAYS * DAY:
        say(f"Totals are kept for {KEPT_DAYS} days.", lead="Note:", err=True)
    elif begins < since:
        say(f"Recording began on {shown(since)}. Pods that had gone by then are not counted.", lead="Note:", err=True)
