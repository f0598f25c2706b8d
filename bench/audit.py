"""What must be true of a cluster, judged from the API server's own objects and not from Gangway's ledger."""

from collections import Counter, defaultdict

import click

from extender.memory.objects import GROUP_LABEL
from extender.objects.quantity import amounts


def node_of(pod):
    return pod["spec"].get("nodeName")


def group_of(pod):
    return pod["metadata"].get("labels", {}).get(GROUP_LABEL)


def usage(pods):
    """The requests on each node. The benchmarks' pods have one container, and are deleted when they end."""
    used = defaultdict(Counter)
    for pod in filter(node_of, pods):
        used[node_of(pod)].update(amounts(pod["spec"]["containers"][0]["resources"].get("requests", {})), pods=1)
    return used


def overbooked(nodes, pods):
    room = {node["metadata"]["name"]: node["status"]["allocatable"] for node in nodes}
    return {name for name, used in usage(pods).items() if used - Counter(amounts(room[name]))}


def is_placed(pod):
    return bool(node_of(pod)) and "deletionTimestamp" not in pod["metadata"]


def bound_members(pods):
    return Counter(group_of(pod) for pod in pods if is_placed(pod) and group_of(pod))


def conclude(failures):
    """`failures` has, for each thing that must not happen, the names of those that it happened to."""
    for what, names in failures.items():
        click.echo(f"{what:<36}{len(names)}  {' '.join(sorted(names)[:8])}".rstrip())
    if any(failures.values()):
        raise click.ClickException("the run broke its end conditions")
    click.echo("PASS")


def held_room(gangway):
    """The kinds of hold that still exist, and whether a bind call is open."""
    lines = gangway.fetch("/metrics")[1].splitlines()
    samples = (line.split() for line in lines if line.startswith(("gangway_holds", "gangway_open_binds")))
    return {name for name, value in samples if float(value)}
