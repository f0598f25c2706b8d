"""`gangway reserve`."""

import asyncio
from collections.abc import Iterator
from typing import Any

import click
import yaml

from extender.cli import reading
from extender.cli.bookings import print_pods_in_the_way, title
from extender.cli.printing import listed, print_json, print_unchecked, say
from extender.cli.reading import Source
from extender.cli.reservation_spec import check_name, spec_of
from extender.cli.times import read_duration, read_time, shown
from extender.doctor.calendar import INSTALL_RESERVATIONS, WHAT_ENDS_THEM
from extender.documents import InputError
from extender.objects.kinds import NAMESPACES, NODES, RESERVATIONS, Raw
from extender.objects.pods import format_time, parse_time
from extender.objects.selectors import label_selector, matches
from extender.objects.words import counted
from extender.snapshot.calendar import bookings_of, reservation_named, with_reservation
from extender.snapshot.snapshot import Snapshot

_THIS_MINUTE = 60  # at 9:00:30, "9:00" is not past


@click.command()
@click.argument("name")
@click.option("--from", "start", required=True, metavar="TIME", help="When the room must be free.")
@click.option("--for", "duration", required=True, metavar="DURATION", help="Such as 90m, 4h or 2d12h.")
@click.option("-l", "--selector", default="", metavar="SELECTOR", help="The nodes, by label, as for kubectl.")
@click.option("--all-nodes", is_flag=True, help="The whole cluster, in place of a selector.")
@click.option("--maintenance", is_flag=True, help="The nodes are for nobody.")
@click.option("--team", "teams", multiple=True, metavar="NS", help="A namespace that it is for; may be repeated.")
@click.option("--amount", "amounts", multiple=True, metavar="RESOURCE=N", help="Only so much, and not whole nodes.")
@click.option("--reason", default="", metavar="TEXT", help="Shown to those whose work waits for it.")
@click.option("--dry-run", is_flag=True, help="Only say whether it could be kept.")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json", "yaml"]),
    default="text",
    help="json and yaml print the object, and send the text to standard error.",
)
@reading.with_source(without=("namespace", "url", "scheduler_config"))
def command(source: Source, name: str, start: str, duration: str, dry_run: bool, output: str, **what: Any) -> None:
    """Book nodes or an amount, for teams or for maintenance. If NAME exists, it is changed.

    \b
    gangway reserve rack-7 --from 'Thursday 9:00 Europe/Berlin' --for 4h -l rack=7 --maintenance
    gangway reserve deadline --from 'Sat 8am UTC' --for 2d --team vision --amount nvidia.com/gpu=64

    TIME is now, +2h, 'tomorrow 18:00', '2027-01-07 09:00 CET' or the like. With no zone it is in yours.

    Exits with 0 if it is booked, even at risk; with 1 if it cannot be kept, and so is not booked; and with 2 on bad
    input or if it may not be written. `kubectl delete reservations.gangway.dev NAME` cancels it.
    """
    check_name(name)
    spec, seconds = spec_of(**what), read_duration(duration)
    if source.snapshot and not dry_run:
        raise InputError("a snapshot cannot be written to; add --dry-run")
    snapshot, _ = source.read()
    _check_cluster(snapshot, spec, writes=not dry_run)
    old = reservation_named(snapshot, name)
    begins = _start(start, snapshot.survey.taken_at, old)
    spec = {"start": format_time(begins), "end": format_time(begins + seconds), **spec}
    raw = {"apiVersion": RESERVATIONS.api_version, "kind": RESERVATIONS.name, "metadata": {"name": name}, "spec": spec}

    after = bookings_of(with_reservation(snapshot, raw))
    entry = next(each for each in after if (each["source"], each["name"]) == (RESERVATIONS.name, name))
    if entry["kept"] == "no":
        lead = f"{title(entry)} cannot be kept, and is not {'changed' if old else 'created'}:"
        say(entry["message"], lead=lead, colour="red", err=True)
        raise SystemExit(1)
    warnings = [*_unknown_teams(snapshot, spec), *_harm_to_others(snapshot, after, entry)]
    if not dry_run:
        asyncio.run(_write(source, raw, old))
    _tell(entry, old, spec, dry_run, err=output != "text")
    for warning in warnings:
        say(warning, lead="Warning:", colour="yellow", err=True)
    if why := snapshot.survey.unread_extras.get(RESERVATIONS.resource):
        print_unchecked({"other reservations": why}, err=True)
    status = {key: entry[key] for key in ("phase", "kept", "message")} | {"nodeCount": len(entry["nodes"])}
    if output == "json":
        print_json(raw | {"status": status})
    elif output == "yaml":
        click.echo(yaml.safe_dump(raw | {"status": status}, sort_keys=False), nl=False)


def _check_cluster(snapshot: Snapshot, spec: Raw, *, writes: bool) -> None:
    snapshot.require_room()
    if writes and RESERVATIONS.resource in snapshot.survey.absent:
        raise InputError(f"the cluster has no {RESERVATIONS.resource}. {INSTALL_RESERVATIONS}")
    if writes and (why := snapshot.survey.unread_extras.get(RESERVATIONS.resource)):
        raise InputError(f"cannot list {RESERVATIONS.resource}: {why}")
    # With a slip in its key or value, `rack!=7` is true of every node.
    selector = label_selector(spec.get("nodeSelector") or {})
    if selector and "amount" not in spec and matches(selector, {}):
        labels = [raw["metadata"].get("labels") or {} for raw in snapshot.of(NODES)]
        if labels and all(matches(selector, each) for each in labels):
            raise InputError("the selector leaves out no node; if the whole cluster is meant, say --all-nodes instead")


def _start(text: str, now: float, old: Raw | None) -> float:
    try:
        start = read_time(text, now)
    except InputError as error:
        raise InputError(f"--from: {error}") from None
    # One that has begun can be given its own start again, which is shown to the minute.
    if old and start < now and 0 <= (begun := parse_time(old.get("spec", {}).get("start"))) - start < _THIS_MINUTE:
        return begun
    if start <= now - _THIS_MINUTE:
        raise InputError(f"--from: {text!r} is past: that is {shown(start)}, and it is now {shown(now)}")
    return max(start, now)


def _unknown_teams(snapshot: Snapshot, spec: Raw) -> Iterator[str]:
    known = {raw["metadata"]["name"] for raw in snapshot.of(NAMESPACES)}
    if known and (unknown := [team for team in spec.get("teams", ()) if team not in known]):
        yield f"there is no namespace {listed(unknown)}, so it is kept for pods that cannot be made yet"


def _harm_to_others(snapshot: Snapshot, after: list[Raw], own: Raw) -> Iterator[str]:
    if broken := [entry for entry in after if entry is not own and entry["kept"] == "no"]:
        before = {title(entry) for entry in bookings_of(snapshot) if entry["kept"] == "no"}
        yield from (f"{title(it)} can then not be kept: {it['message']}" for it in broken if title(it) not in before)


async def _write(source: Source, raw: Raw, old: Raw | None) -> None:
    # Imported here, because neither --help nor a snapshot should wait for the Kubernetes client.
    from extender.kube.client import Client
    from extender.kube.reservations import write_reservation

    async with await Client.connect(source.kubeconfig, source.context, source.timeout) as client:
        await write_reservation(client, raw, old)


def _tell(entry: Raw, old: Raw | None, spec: Raw, dry_run: bool, *, err: bool) -> None:
    done = "changed" if old else "created"
    say(lead=f"{title(entry)} {f'would be {done} (dry run)' if dry_run else done}", err=err)
    say(_period(spec) + _for_whom(spec), indent=2, err=err)
    if old and old.get("spec", {}).keys() >= {"start", "end"}:
        say(f"It was: {_period(old['spec'])}{_for_whom(old['spec'])}", indent=2, err=err)
    devices = ", ".join(f"{count} {resource}" for resource, count in entry["devices"].items())
    room = f"{counted(len(entry['nodes']), 'node')}{f' with {devices}' if devices else ''}"
    say(f"{room}: {listed(entry['nodes'])}", indent=2, err=err)
    if entry["kept"] == "yes":
        say(lead="It can be kept.", colour="green", err=err)
        return
    say(entry["message"], lead="At risk:", colour="yellow", err=err)
    print_pods_in_the_way(entry, err=err)
    if entry["inTheWay"]:
        say(WHAT_ENDS_THEM, lead="Remedy:", err=err)


def _period(spec: Raw) -> str:
    return f"{shown(spec['start'])} to {shown(spec['end'])}"


def _for_whom(spec: Raw) -> str:
    return f", for {listed(spec['teams'])}" if spec.get("teams") else ""
