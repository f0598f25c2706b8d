"""A production trace's pods, with gangs among them, behind a real kube-scheduler.

    python -m bench.trace --nodes openb_node_list_gpu_node.csv --pods openb_pod_list_default.csv

The pods are created in the list's order while the scheduler works, and none leaves. The list asks for more GPUs
than there are, so the last gangs find a full cluster, and must then bind nothing.
"""

import random
import time
from pathlib import Path

import click

from bench import audit
from extender.documents import InputError
from extender.memory.objects import GPU, pod, pod_group
from extender.simulate.trace import read_nodes, read_pods
from tests.kit.harness import MissingPrograms, launch

GANG_SIZES = (2, 4, 8, 16, 32, 64)
GPUS_PER_MEMBER = (1, 1, 1, 2, 4, 8)
MOST_GPUS_PER_GANG = 64
BATCH = 100
QUIET_SECONDS = 5
PATIENCE_SECONDS = 900


def workload(trace_pods, gangs, seed):
    """The PodGroups, and all pods in order of arrival."""
    chance = random.Random(seed)
    arrivals = [[each.raw(f"pod-{number}")] for number, each in enumerate(trace_pods)]
    groups = []
    for number in range(gangs):
        name, size = f"gang-{number}", GANG_SIZES[number % len(GANG_SIZES)]
        gpus = chance.choice([count for count in GPUS_PER_MEMBER if count * size <= MOST_GPUS_PER_GANG])
        members = [
            pod(f"{name}-{index}", gpus, group=name, cpu=4 * gpus, memory=f"{16 * gpus}Gi") for index in range(size)
        ]
        groups.append(pod_group(name, size))
        arrivals.insert(chance.randrange(len(arrivals) + 1), members)
    return groups, [raw for together in arrivals for raw in together]


def is_decided(raw):
    return audit.node_of(raw) or any(
        each.get("reason") == "Unschedulable" for each in raw["status"].get("conditions", ())
    )


def submit(cluster, pods):
    """Returns the seconds until the scheduler had tried the last pod."""
    began = time.monotonic()
    for start in range(0, len(pods), BATCH):
        cluster.api.create_all(pods[start : start + BATCH])
    last = pods[-1]["metadata"]["name"]
    cluster.wait_until(lambda: is_decided(cluster.api.get("pods", last)), "the last pod is tried", PATIENCE_SECONDS)
    return time.monotonic() - began


def settle(cluster):
    """Wait until no more pods are being bound, and the others are Unschedulable."""

    def bindings():
        return cluster.gangway.metric("gangway_verb_duration_seconds_count", verb="bind")

    def quiet():
        before = bindings()
        time.sleep(QUIET_SECONDS)
        if bindings() != before or audit.held_room(cluster.gangway):
            return False
        untried = [raw for raw in cluster.api.list("pods", fields="spec.nodeName=") if not is_decided(raw)]
        assert not untried, f"{len(untried)} pods are neither bound nor Unschedulable, such as {untried[0]['status']}"
        return True

    cluster.wait_until(quiet, "the cluster is at rest", PATIENCE_SECONDS / 5)


def report(cluster, nodes, groups, seconds):
    pods = cluster.api.list("pods")
    bound = sum(1 for raw in pods if audit.node_of(raw))
    allocated = sum(used[GPU] for used in audit.usage(pods).values())
    gpus = sum(int(raw["status"]["allocatable"].get(GPU, 0)) for raw in nodes)
    members = audit.bound_members(pods)
    sizes = {raw["metadata"]["name"]: raw["spec"]["minMember"] for raw in groups}
    started = [size for name, size in sizes.items() if members[name] == size]
    for what, figure in {
        "pods tried": f"{len(pods):,} in {seconds:.1f} s, {len(pods) / seconds:.0f} a second, counting their creation",
        "pods bound": f"{bound:,}",
        "GPUs allocated": f"{allocated:,} of {gpus:,} ({allocated / gpus:.1%})",
        "gangs started": f"{len(started)} of {len(sizes)}, the largest with {max(started, default=0)} members",
    }.items():
        click.echo(f"{what:<36}{figure}")
    audit.conclude(
        {
            "gangs partly bound": {name for name, size in sizes.items() if 0 < members[name] < size},
            "nodes overbooked": audit.overbooked(nodes, pods),
        }
    )


@click.command(help=__doc__.partition("\n")[0])
@click.option("--nodes", "nodes_file", type=Path, required=True, metavar="CSV")
@click.option("--pods", "pods_file", type=Path, required=True, metavar="CSV")
@click.option("--gangs", type=click.IntRange(0, 1000), default=48, show_default=True, help="Of 2 to 64 members.")
@click.option("--seed", type=int, default=1, show_default=True)
def main(nodes_file, pods_file, gangs, seed):
    try:
        nodes = [each.raw(f"node-{number}") for number, each in enumerate(read_nodes(nodes_file))]
        groups, pods = workload(read_pods(pods_file), gangs, seed)
        with launch() as cluster:
            click.echo(
                f"Kubernetes {cluster.plane.version}, {len(nodes):,} nodes, {len(pods):,} pods "
                f"({sum(1 for raw in pods if audit.group_of(raw)):,} in {gangs} gangs), seed {seed}"
            )
            cluster.api.create_all([*nodes, *groups])
            # No pod leaves, so a claim would be held for ever.
            cluster.start({"claims": {"enabled": False}})
            seconds = submit(cluster, pods)
            settle(cluster)
            report(cluster, nodes, groups, seconds)
    except (InputError, MissingPrograms, TimeoutError) as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
