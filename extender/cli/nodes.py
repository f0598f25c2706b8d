"""`gangway nodes`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import click

from extender.cli import reading
from extender.cli.label_selector import parse_selector
from extender.cli.printing import print_json, print_table, say
from extender.cli.reading import Source
from extender.cli.status_api import read_nodes, read_service
from extender.documents import InputError
from extender.engine.reports.device_order import device_order
from extender.objects.kinds import Raw
from extender.objects.quantity import for_people
from extender.objects.reasons import some_of
from extender.objects.selectors import matches

_STATES = ("allocatable", "used", "reserved", "kept", "free", "unhealthy", "unavailable")
_SUMS = ("nodes", "wholeFreeNodes", *_STATES)


@click.command()
@reading.with_source(without=("scheduler_config",))
@click.option("-l", "--selector", default="", metavar="SELECTOR", help="Only these nodes, as in kubectl: pool=a.")
@click.option("--group-by", metavar="LABEL", help="Print a line for each value of this label, not for each node.")
@reading.output
def command(source: Source, selector: str, group_by: str | None, output: str) -> None:
    """List device use by node, one line for each node and device, and then the totals.

    KEPT, where there is any, is idle room that quotas keep for their own work: an amount, on no certain node.
    UNAVAILABLE is what would be free if its node were not cordoned, unreachable or otherwise out of use.
    CARDS, where cards are shared or cut into partitions, has the part of each card that each claim holds.
    A Suspect node is used last; the evidence follows the totals.
    WHOLE-FREE counts the nodes whose devices are all healthy and free.

    With --url, only the running service is asked. Without, RESERVED is what Gangway would set aside now.
    """
    wanted = parse_selector(selector)
    everything = _read(source, with_labels=bool(wanted or group_by))
    nodes = [node for node in everything if not wanted or matches(wanted, node["labels"])]
    if group_by and everything and not any(group_by in node["labels"] for node in everything):
        keys = {key for node in everything for key in node["labels"]}
        like = {key for key in keys if group_by.lower() in key.lower()}
        raise InputError(f"--group-by: no node has the label {group_by!r}; there are {some_of(like or keys, 8)}")
    totals = _totals(nodes)
    groups = _groups(nodes, group_by) if group_by else None

    if output == "json":
        print_json({"items": nodes, "totals": totals} | ({} if groups is None else {"groups": groups}))
        return
    if not nodes:
        say(f"No node matches {selector}." if everything else "No nodes.", err=True)
        return
    states = [state for state in _STATES if state != "kept" or any(total["kept"] for total in totals)]
    header = ["MODEL", "NODES", "WHOLE-FREE", *map(str.upper, states)]
    if group_by and groups is not None:
        heading = group_by.rpartition("/")[2].upper()
        print_table([heading, "DEVICE", *header], [[each["value"], *_total_cells(each, states)] for each in groups])
    else:
        _print_nodes(nodes, states)
    if totals:
        say()
        print_table(["TOTAL", *header], [_total_cells(each, states) for each in _with_sums(totals)])
    if suspects := [node for node in nodes if node.get("suspect")]:
        say()
        rows = [
            [it["name"], each["cause"], each["at"] or "now", each["message"]]
            for it in suspects
            for each in it["incidents"]
        ]
        print_table(["SUSPECT", "CAUSE", "WHEN", "EVIDENCE"], rows)


def _read(source: Source, *, with_labels: bool) -> list[Raw]:
    if source.url:
        read_service(source.url, source.timeout)  # refuses a standby, which reserves nothing
        return read_nodes(source.url, source.timeout, with_labels=with_labels)
    # Imported here, because --url needs no engine.
    from extender.engine.reports.nodes import node_reports
    from extender.snapshot.replay import Replay

    snapshot, _ = source.read()
    snapshot.require_room()
    return list(node_reports(Replay(snapshot).engine, with_labels=with_labels))


def _print_nodes(nodes: list[Raw], states: list[str]) -> None:
    has_cards = any(node.get("cards") for node in nodes)
    rows = [
        [
            node["name"],
            device,
            *map(counts.get, states),
            node["pods"],
            node["status"] + ",Suspect" * bool(node.get("suspect")),
            (node["models"] or {}).get(device),
            ",".join(node["taints"] or ()),
            *[_cards(node, device)] * has_cards,
        ]
        for node in nodes
        for device, counts in (node["devices"] or {"": {}}).items()
    ]
    print_table(
        ["NAME", "DEVICE", *map(str.upper, states), "PODS", "STATUS", "MODEL", "TAINTS", *["CARDS"] * has_cards], rows
    )


def _cards(node: Raw, device: str) -> str:
    """As in "50+25% 100% -"."""
    cards = (card["shares"] for card in node.get("cards") or () if card["resource"] == device)
    return " ".join("+".join(f"{100 * each['part']:.0f}" for each in its) + "%" if its else "-" for its in cards)


def _totals(nodes: list[Raw]) -> list[Raw]:
    """One for each device and model."""
    totals: defaultdict[str, dict[str | None, Raw]] = defaultdict(dict)
    for node in nodes:
        for device, counts in (node["devices"] or {}).items():
            model = (node["models"] or {}).get(device)
            total = totals[device].setdefault(model, {"resource": device, "model": model} | dict.fromkeys(_SUMS, 0))
            whole = 0 < counts.get("free", 0) == counts.get("allocatable") and not counts.get("unhealthy")
            for key, amount in (counts | {"nodes": 1, "wholeFreeNodes": whole}).items():
                total[key] = for_people(total.get(key, 0) + amount)
    return [
        totals[device][model]
        for device in sorted(totals, key=device_order)
        for model in sorted(totals[device], key=lambda model: model or "")
    ]


def _groups(nodes: list[Raw], label: str) -> list[Raw]:
    by_value = defaultdict(list)
    for node in nodes:
        by_value[node["labels"].get(label)].append(node)
    return [
        {"value": value, **total}
        for value in sorted(by_value, key=_natural_order)
        for total in _totals(by_value[value]) or [{"resource": None, "model": None, "nodes": len(by_value[value])}]
    ]


def _natural_order(value: str | None) -> tuple[bool, str]:
    """rack-2 goes before rack-10, and nodes without the label go last."""
    return value is None, re.sub(r"\d+", lambda digits: digits[0].zfill(20), value or "")


def _with_sums(totals: list[Raw]) -> Iterator[Raw]:
    """A device of several models gets one more line, for all of them."""
    for device, found in groupby(totals, key=itemgetter("resource")):
        models = list(found)
        yield from models
        if len(models) > 1:
            yield {"resource": device, "model": "(all)"} | {
                key: for_people(sum(it[key] for it in models)) for key in _SUMS
            }


def _total_cells(total: Raw, states: list[str]) -> list[object]:
    return [total.get(key) for key in ("resource", "model", "nodes", "wholeFreeNodes", *states)]
