"""`gangway reservations`."""

import click

from extender.cli import reading
from extender.cli.bookings import print_pods_in_the_way, title
from extender.cli.printing import print_json, print_table, print_unchecked, say, short_names
from extender.cli.reading import Source
from extender.cli.status_api import read_calendar, read_leader
from extender.cli.times import shown
from extender.objects.kinds import RESERVATIONS, Raw


@click.command()
@reading.with_source(without=("namespace", "scheduler_config"))
@reading.output
def command(source: Source, output: str) -> None:
    """List the reservations, and the maintenance that nodes announce, by their start. Times are in your zone.

    Below the table it says what stands in the way of each that may not be kept. With --url, only the running service
    is asked.
    """
    unread: dict[str, str] = {}
    if source.url:
        read_leader(source.url, source.timeout)
        entries = [entry for entry in read_calendar(source.url, source.timeout) if entry["kind"] != "claim"]
    else:
        # Imported here, because --url needs no engine.
        from extender.snapshot.calendar import bookings_of

        snapshot, _ = source.read()
        snapshot.require_room()
        entries, unread = bookings_of(snapshot), snapshot.not_checked(RESERVATIONS)
    entries.sort(key=lambda entry: (entry["phase"] == "Planned" and not entry["start"], entry["start"] or ""))
    if output == "json":
        print_json({"items": entries, "notChecked": unread})
        return
    names = short_names(name for entry in entries for name in entry["devices"] or ())
    if rows := [_cells(entry, names) for entry in entries]:
        header = [heading for heading in rows[0] if heading != "REASON" or any(row[heading] for row in rows)]
        print_table(header, [[row[heading] for heading in header] for row in rows])
    else:
        say("Nothing is reserved, and no node announces maintenance.", err=True)
    for entry in entries:
        if entry["kept"] != "yes" and entry["phase"] != "Ended":
            say(err=True)
            say(entry["message"] or "", lead=f"{title(entry)}:", colour="yellow", err=True)
            print_pods_in_the_way(entry, err=True)
    print_unchecked(unread, err=True)


def _cells(entry: Raw, names: dict[str, str]) -> dict[str, object]:
    return {
        "NAME": entry["name"],
        "FOR": ",".join(entry["teams"] or ()) or "(maintenance)",
        "PHASE": entry["phase"],
        "FROM": entry["start"] and shown(entry["start"]),
        "UNTIL": entry["end"] and shown(entry["end"]),
        "NODES": len(entry["nodes"] or ()),
        "DEVICES": ",".join(f"{names[name]}={count}" for name, count in (entry["devices"] or {}).items()),
        "KEPT": None if entry["phase"] == "Ended" else entry["kept"],
        "REASON": entry["reason"],
    }
