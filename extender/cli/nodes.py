"""`gangway nodes`."""

import click

from extender.cli import reading
from extender.cli.printing import print_json, print_table, say
from extender.cli.reading import Source
from extender.cli.status_api import read_nodes, read_service
from extender.engine.report import node_reports
from extender.explain.replay import Replay

_STATES = ("allocatable", "used", "reserved", "free", "unhealthy")


@click.command()
@reading.with_source(without=("scheduler_config",))
@reading.output
def command(source: Source, output: str) -> None:
    """List device use by node, one line for each node and device.

    With --url, only the running service is asked. Without, RESERVED is what Gangway would set aside now.
    """
    if source.url:
        read_service(source.url, source.timeout)  # refuses a standby, which reserves nothing
        nodes = read_nodes(source.url, source.timeout)
    else:
        snapshot, _ = source.read()
        snapshot.require_room()
        nodes = node_reports(Replay(snapshot).engine)
    if output == "json":
        print_json({"items": nodes})
    elif not nodes:
        say("No nodes.", err=True)
    else:
        rows = [
            [node["name"], device, *map(counts.get, _STATES), node["pods"], ",".join(node["taints"] or ())]
            for node in nodes
            for device, counts in (node["devices"] or {"": {}}).items()
        ]
        print_table(["NAME", "DEVICE", *map(str.upper, _STATES), "PODS", "TAINTS"], rows)
