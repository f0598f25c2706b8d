"""`gangway gangs`."""

import re
import shutil
import sys
from collections.abc import Mapping

import click

from extender.cli import reading
from extender.cli.printing import print_json, print_table, print_unchecked, say, short_names, start_in_words
from extender.cli.reading import Source
from extender.cli.status_api import read_leader
from extender.objects.kinds import Raw
from extender.objects.words import counted
from extender.runtime.text import one_line
from extender.why.words import span

_WIDTH = 120
_GAP = 3  # between the columns of a table
_SHORTEST_TEXT = 20  # less of a reason's text says nothing
_SHORTEST_NAME = 12
_SAID_BY_THE_CODE = re.compile(r"^is ((degraded|invalid|partly bound): )?")

Table = dict[str, list[str]]
"""Each column's cells, by its heading."""


@click.command()
@reading.with_source()
@reading.all_namespaces
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "wide", "json"]),
    default="text",
    help="Default: text, which is cut to 120 columns or a wider terminal. wide cuts nothing.",
)
def command(source: Source, all_namespaces: bool, output: str) -> None:
    """List the gangs: those that wait first, in the order in which they get room.

    With --url, only the running service is asked, for every namespace unless -n names one.
    """
    unread: dict[str, str] = {}
    if source.url:
        service = read_leader(source.url, source.timeout)
        namespace = None if all_namespaces else source.namespace
        rows = [row for row in service.gangs if namespace in (None, row["namespace"])]
    else:
        # Imported here, because --url needs no engine.
        from extender.why.listing import gang_rows

        snapshot, current = source.read()
        namespace = None if all_namespaces else current
        rows, unread = gang_rows(snapshot, namespace), snapshot.survey.unread
    if output == "json":
        print_json({"items": rows, "notChecked": unread})
        return
    if rows:
        names = short_names(name for row in rows for key in ("devices", "heldDevices") for name in row.get(key) or ())
        cells = [_cells(row, names) for row in rows]
        table = {heading: [each[heading] for each in cells] for heading in cells[0]}
        for rare in ("STARTS", "SPARES", "EVICTED"):
            if not any(table[rare]):
                del table[rare]
        if namespace:
            del table["NAMESPACE"]
        if output == "text":
            _fit(table, max(_WIDTH, shutil.get_terminal_size().columns) if sys.stdout.isatty() else _WIDTH)
        print_table(list(table), list(zip(*table.values(), strict=True)))
    else:
        say(f"No gangs in namespace {namespace}." if namespace else "No gangs.", err=True)
    print_unchecked(unread, err=True)


def _cells(row: Raw, names: Mapping[str, str]) -> dict[str, str]:
    # Once it runs, what counts is how far it has grown and what it holds.
    has_started = bool(row["minimum"]) and row["bound"] >= row["minimum"]
    waited, devices = row["waitingSeconds"], (has_started and row.get("heldDevices")) or row["devices"] or {}
    cells = {
        "NAMESPACE": row["namespace"],
        "NAME": row["name"],
        "STATE": row["state"],
        "BOUND": f"{row['bound']}/{row['members'] if has_started else row['minimum'] or '?'}",
        "PODS": row["members"],
        "PRIORITY": row["priority"],
        "QUEUE": row["position"],
        "WAITING": None if waited is None else span(waited),
        "STARTS": start_in_words((row["reason"] or {}).get("evidence") or {}, short=True),
        "DEVICES": ",".join(f"{names[name]}={amount}" for name, amount in devices.items()),
        "SPARES": f"{len(spares['ready'])}/{spares['wanted']}" if (spares := row.get("spares")) else None,
        "EVICTED": f"{span(evicted['secondsAgo'])} ago" if (evicted := row.get("evicted")) else None,
        "REASON": _reason(row),
    }
    return {heading: "" if cell is None else one_line(str(cell)) for heading, cell in cells.items()}


def _reason(row: Raw) -> str:
    if reason := row["reason"]:
        text = reason.get("text", "").removeprefix(f"gang {row['namespace']}/{row['name']}").lstrip(": ")
        lead = "Expedited; " * ("expedited" in (reason.get("evidence") or {}))
        return f"{lead}{reason.get('code')}: {_SAID_BY_THE_CODE.sub('', text)}"
    return f"{counted(row['pending'], 'member')} pending" if row["pending"] else ""


def _fit(table: Table, width: int) -> None:
    """Give up as little as it takes: reasons' text, then further devices and lesser columns, and names last."""

    def widest(heading: str) -> int:
        return max(map(len, (heading, *table[heading])))

    def excess() -> int:
        return sum(widest(heading) + _GAP for heading in table) - _GAP - width

    reasons = table["REASON"]
    table["REASON"] = codes = [reason.partition(": ")[0] for reason in reasons]
    if excess() > 0:
        table["DEVICES"] = [devices.partition(",")[0] for devices in table["DEVICES"]]
    for lesser in ("PODS", "PRIORITY", "EVICTED"):
        if excess() > 0:
            table.pop(lesser, None)
    widths = {heading: widest(heading) for heading in ("NAMESPACE", "NAME", "DEVICES") if heading in table}
    for _ in range(min(excess(), sum(max(0, each - _SHORTEST_NAME) for each in widths.values()))):
        widths[max(widths, key=widths.__getitem__)] -= 1
    for heading, most in widths.items():
        table[heading] = [_without_middle(cell, most) for cell in table[heading]]

    room = widest("REASON") - excess()
    for number, (code, reason) in enumerate(zip(codes, reasons, strict=True)):
        if len(reason) <= room:
            codes[number] = reason
        elif room - len(code) >= _SHORTEST_TEXT:
            codes[number] = f"{reason[: room - 3].rstrip()}..."


def _without_middle(name: str, most: int) -> str:
    """Generated names differ at their ends."""
    kept = most - 3
    return name if len(name) <= most else f"{name[: kept - kept // 2]}...{name[-(kept // 2) :]}"
