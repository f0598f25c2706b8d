"""The packing experiment of `gangway simulate`, behind a real kube-scheduler and beside the stock one.

    python -m bench.packing --nodes NODES.csv --pods PODS.csv

Each run has a control plane of its own. Pods are created in order while the scheduler works, and it takes them
in that order. None leaves, so a pod that is refused once stays refused, and the final state tells everything.
"""

from pathlib import Path

import click

from extender.config import Config
from extender.documents import InputError
from extender.memory.objects import GPU
from extender.objects.reasons import Code
from extender.simulate import shares
from extender.simulate.experiments import fill
from extender.simulate.measures import measure_fill
from extender.simulate.trace import draw, read_nodes, read_pods
from tests.kit.harness import MissingPrograms, launch

LOAD = 1.3
# Gangway learns from pending pods too. A short queue keeps it from seeing more of the future than the simulator.
MOST_QUEUED = 50
PATIENCE = 600  # seconds; a refusal is slow on a busy machine
MOST_ALLOCATED = {
    "type": "MostAllocated",
    "resources": [{"name": "cpu", "weight": 1}, {"name": "memory", "weight": 1}, {"name": GPU, "weight": 5}],
}


def start_gangway(cluster):
    cluster.start()


def start_stock(cluster):
    cluster.start_stock_scheduler("gangway")


def start_most_allocated(cluster):
    fit = {"name": "NodeResourcesFit", "args": {"scoringStrategy": MOST_ALLOCATED}}
    cluster.start_scheduler(cluster.stock_config("gangway", pluginConfig=[fit]))


SETUPS = {"gangway": start_gangway, "stock": start_stock, "most-allocated": start_most_allocated}


def is_decided(pod):
    """One that is refused only to be nominated elsewhere is not."""
    conditions = pod["status"].get("conditions", ())
    refusals = (each.get("message", "") for each in conditions if each.get("reason") == "Unschedulable")
    return "nodeName" in pod["spec"] or any(Code.SLOT_NOT_OFFERED not in text for text in refusals)


def _objects_for(nodes, pods, with_shares):
    """What has to be there first, and the pods."""
    if not with_shares:
        return [it.raw(f"node-{n}") for n, it in enumerate(nodes)], [it.raw(f"pod-{n}") for n, it in enumerate(pods)]
    first = [raw for n, node in enumerate(nodes) for raw in shares.node_with_cards(node, f"node-{n}")]
    templates = {(pod.gpus, pod.gpu_milli): shares.template_for(pod) for pod in pods if pod.gpus}
    raws = [shares.pod_with_claim(pod, f"pod-{n}") for n, pod in enumerate(pods)]
    return [shares.device_class(), *first, *templates.values()], raws


def run(start, nodes, pods, with_shares=False):
    """The outcome, and the version of Kubernetes."""
    with launch() as cluster:
        api = cluster.api
        first, raws = _objects_for(nodes, pods, with_shares)
        api.create_all(first)
        if with_shares:
            cluster.start_controllers(["resourceclaim-controller"])
        start(cluster)
        for number, raw in enumerate(raws):
            api.create(raw)
            if number >= MOST_QUEUED and number % (MOST_QUEUED // 2) == 0:
                name = f"pod-{number - MOST_QUEUED // 2}"
                cluster.wait_until(lambda name=name: is_decided(api.get("pods", name)), f"{name} is tried", PATIENCE)
        cluster.wait_until(
            lambda: all(map(is_decided, api.list("pods", fields="spec.nodeName="))), "every pod is tried", PATIENCE
        )
        node_of = {pod: int(node.removeprefix("node-")) for pod, node in cluster.placements().items()}
        placed = [node_of.get(f"pod-{number}") for number in range(len(pods))]
        return measure_fill(nodes, pods, placed, shares=with_shares), cluster.plane.version


def report(name, outcome):
    first, end, whole = (outcome.figures[key] for key in ("firstRefusal", "end", "wholeAtHalf"))
    at_full = f"{outcome.figures['atFullDemand']:>9.2f}%" if "atFullDemand" in outcome.figures else ""
    click.echo(f"{name:<28}{first:>13.2f}%{end:>11.2f}%{whole:>14.1f}%{at_full}")


@click.command(help=__doc__.partition("\n")[0])
@click.option("--nodes", "nodes_file", type=Path, required=True, metavar="CSV")
@click.option("--pods", "pods_file", type=Path, required=True, metavar="CSV")
@click.option("--seed", type=int, default=1, show_default=True)
@click.option("--only", type=click.Choice(list(SETUPS)), multiple=True, help="Run just these set-ups.")
@click.option("--shares", "with_shares", is_flag=True, help="By DRA, as gpu_milli says. It takes Kubernetes 1.36.")
def main(nodes_file, pods_file, seed, only, with_shares):
    try:
        nodes = read_nodes(nodes_file)
        pods = draw(read_pods(pods_file, shares=with_shares), LOAD * sum(node.gpus for node in nodes), seed)
        click.echo(f"{len(nodes):,} nodes, {len(pods):,} pods, seed {seed}")
        click.echo(
            f"{'':<28}{'first refusal':>14}{'at the end':>12}{'whole at half':>15}" + f"{'at 100%':>10}" * with_shares
        )
        report("simulator", fill(nodes, pods, Config(), seed=seed, shares=with_shares))
        for name in only or SETUPS:
            outcome, version = run(SETUPS[name], nodes, pods, with_shares)
            report(f"{name}, {version}", outcome)
    except (InputError, MissingPrograms) as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
