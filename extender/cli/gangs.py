"""`gangway gangs`."""

import click

from extender.cli import reading
from extender.cli.printing import print_json, print_table, print_unchecked, say
from extender.cli.reading import Source
from extender.cli.status_api import read_service
from extender.cluster.kinds import Raw
from extender.documents import InputError
from extender.explain.listing import gang_rows
from extender.explain.words import span

_HEADER = ("NAMESPACE", "NAME", "STATE", "BOUND", "PODS", "PRIORITY", "QUEUE", "WAITING", "REASON")


@click.command()
@reading.with_source()
@reading.all_namespaces
@reading.output
def command(source: Source, all_namespaces: bool, output: str) -> None:
    """List the gangs: those that wait first, in the order in which they get room.

    With --url, only the running service is asked, for every namespace unless -n names one.
    """
    unread: dict[str, str] = {}
    if source.url:
        service = read_service(source.url, source.timeout)
        if not service.status["leader"]:
            raise InputError(f"{source.url} is not ready: {'; '.join(service.status['problems'])}")
        namespace = None if all_namespaces else source.namespace
        rows = [row for row in service.gangs if namespace in (None, row["namespace"])]
    else:
        snapshot, current = source.read()
        namespace = None if all_namespaces else current
        rows, unread = gang_rows(snapshot, namespace), snapshot.survey.unread
    if output == "json":
        print_json({"items": rows, "notChecked": unread})
        return
    first = 1 if namespace else 0
    if rows:
        print_table(_HEADER[first:], [_cells(row)[first:] for row in rows])
    else:
        say(f"No gangs in namespace {namespace}." if namespace else "No gangs.", err=True)
    print_unchecked(unread, err=True)


def _cells(row: Raw) -> list[object]:
    reason, waited = row["reason"] or {}, row["waitingSeconds"]
    text = reason.get("text", "").removeprefix(f"gang {row['namespace']}/{row['name']}").lstrip(": ")
    return [
        row["namespace"],
        row["name"],
        row["state"],
        f"{row['bound']}/{row['minimum'] or '?'}",
        row["members"],
        row["priority"],
        row["position"],
        None if waited is None else span(waited),
        f"{reason.get('code')}: {text}" if reason else None,
    ]
