"""Gangway against a real kube-scheduler, on random small clusters.

    python -m bench.differential

First, each pod's feasible nodes must be the scheduler's. Then each gang whose pods the bare scheduler can place must
start, with no timeout. A failure names its seed: `--seed N --pods 1 --gangs 0` or `--seed N --pods 0 --gangs 1` repeats
it. The bare scheduler breaks ties at random, so it may not place a gang every time. From 1.32 on it does not retry an
ungated member that waits for a held sibling; such gangs are counted apart.
"""

import contextlib
import math
import statistics
from collections import Counter

import click

from tests.kit.differential.gangs import PATIENCE_SECONDS, GangTrials
from tests.kit.differential.in_memory import PODS_A_CLUSTER, disputed_pods, judge_plan
from tests.kit.differential.plane import launch_with_gates
from tests.kit.differential.pods import SIDES, compare, explain
from tests.kit.differential.probe import Probe
from tests.kit.generator.traits import NEWER_TRAITS, TRAITS
from tests.kit.harness import MissingPrograms
from tests.kit.reference import NEWEST, OLDEST

GATES = {"both": (True, False), "with": (True,), "without": (False,)}


def judge_pods(cluster, seeds, batch, traits, either_version, shown):
    """Returns the number of failures, and accounts of the first few."""
    with contextlib.closing(Probe(cluster)) as probe:
        result = compare(probe, seeds, batch, traits)
        counts = result.counts
        click.echo(f"{counts['pods']} pods judged in {len(seeds)} clusters; {counts['fitting']} fit somewhere")
        click.echo(
            f"{counts['nodes']} pairs of a pod and a node; {counts['feasible']} feasible; refused by one filter:"
        )
        click.echo("  " + ", ".join(f"{name} {count}" for name, count in result.sole_refusals.most_common()))
        report("no verdict, because the scheduler failed", result.errors)
        for side in SIDES:
            report(f"{side} disagrees", [each for each in result.against(side) if not each.by_version])
            report(f"{side} gives another version's answer", [each for each in result.against(side) if each.by_version])
        failures = [
            each for each in result.disagreements if not (either_version and each.by_version and each.side == "Gangway")
        ]
        one_a_cluster = {each.seed: each for each in reversed(failures)}.values()
        first = sorted(one_a_cluster, key=lambda each: (each.by_version, each.seed))[:shown]
        return len(failures), [explain(probe, each) for each in first]


def judge_gangs(cluster, seeds, traits, gates, patience, shown):
    """Returns the number of failures, and accounts of the first few."""
    judge = GangTrials(cluster, patience)
    trials = [trial for seed in seeds for trial in judge.run(seed, gates, traits)]
    click.echo(f"{len(seeds)} gangs; the bare scheduler placed {len(trials) // len(gates)}")
    for gated in gates:
        seconds = [each.seconds for each in trials if each.gated == gated and each.seconds is not None]
        times = (
            f", in {statistics.median(seconds):.1f} s at the median and {max(seconds):.1f} s at most" if seconds else ""
        )
        click.echo(f"{'with' if gated else 'without'} the gate: {len(seconds)} started{times}")
        waiting = [each for each in trials if each.gated == gated and each.seconds is None]
        report("  did not start", [f"seed {each.seed}" for each in waiting if not each.needs_the_gate])
        if not gated:
            report("  were told to use the gate", [f"seed {each.seed}" for each in waiting if each.needs_the_gate])
    failures = [each for each in trials if each.seconds is None and not each.needs_the_gate]
    return len(failures), [each.account for each in failures[:shown]]


def judge_in_memory(pods, gangs, seed, traits):
    """Returns the number of failures, and an account of each."""
    faults = []
    for minor in (OLDEST, NEWEST) if TRAITS.keys() >= set(traits) else (NEWEST,):
        seeds = range(seed, seed + math.ceil(pods / PODS_A_CLUSTER))
        faults += (fault for each in seeds for fault in disputed_pods(each, minor, traits))
        plans = [judge_plan(each, minor, traits) for each in range(seed, seed + gangs)]
        faults += (fault for _, fault in plans if fault)
        answers = dict(Counter(answer for answer, _ in plans))
        click.echo(f"as on 1.{minor}: {len(seeds) * PODS_A_CLUSTER} pods; {gangs} gangs {answers}")
    return len(faults), [f"# {fault}\n" for fault in faults]


def report(what, cases):
    click.echo(f"{what}: {len(cases)}  {', '.join(map(str, cases[:12]))}".rstrip())


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--pods", type=click.IntRange(0), default=3000, help="Rounded up to whole batches.")
@click.option("--batch", type=click.IntRange(1), default=60, help="Pods for each cluster.")
@click.option("--gangs", type=click.IntRange(0), default=100, help="Each has a cluster of its own.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the first cluster; the others count up from it.")
@click.option("--trait", "traits", type=click.Choice([*TRAITS, *NEWER_TRAITS]), multiple=True, help="Draw only these.")
@click.option("--gate", type=click.Choice(list(GATES)), default="both", help="Whether members carry gangway.dev/gang.")
@click.option("--patience", type=click.FloatRange(1), default=PATIENCE_SECONDS, help="Seconds for a gang to start.")
@click.option("--in-memory", is_flag=True, help="Let the reference judge pods and plans, with no control plane.")
@click.option("--either-version", is_flag=True, help="Where versions of Kubernetes differ, let Gangway follow either.")
@click.option("--show", type=click.IntRange(0), default=3, help="How many failures of each half to give as YAML.")
@click.option("--output", type=click.File("w"), default="-", help="Where that YAML goes.")
def main(pods, batch, gangs, seed, traits, gate, patience, in_memory, either_version, show, output):
    if in_memory:
        return conclude([judge_in_memory(pods, gangs, seed, traits)], output)
    halves = []
    try:
        with launch_with_gates() as cluster:
            click.echo(f"Kubernetes {cluster.plane.version}")
            if pods:
                seeds = range(seed, seed + math.ceil(pods / batch))
                halves.append(judge_pods(cluster, seeds, batch, traits, either_version, show))
            if gangs:
                halves.append(judge_gangs(cluster, range(seed, seed + gangs), traits, GATES[gate], patience, show))
    except MissingPrograms as error:
        raise click.ClickException(str(error)) from None
    return conclude(halves, output)


def conclude(halves, output):
    for _, accounts in halves:
        output.writelines(f"---\n{account}" for account in accounts)
    if failures := sum(count for count, _ in halves):
        raise click.ClickException(f"failures: {failures}")
    click.echo("PASS")


if __name__ == "__main__":
    main()
