"""How long the jobs of a log wait under Gangway, beside a queue that starts whatever fits and keeps no room.

    python -m bench.waiting --nodes NODES.csv --jobs JOBS.csv

The model of that queue shares no code with the engine. It knows no priorities, and never stops a job.
"""

import heapq
import math
from collections import deque
from pathlib import Path
from statistics import fmean

import click

from bench.report import hours
from extender.config import load_config
from extender.documents import InputError
from extender.simulate.job_replay import replay_jobs
from extender.simulate.jobs import read_jobs
from extender.simulate.trace import read_nodes

MOST_PODS = 110  # on a node


def needs(job):
    return job.gpus, job.cpu_milli, job.memory_mib, 1


def change(free, places, need, sign):
    for node in places:
        free[node] = [has + sign * asks for has, asks in zip(free[node], need, strict=True)]


def best_fit(free, need, members):
    """A node for each member, the fewest free GPUs first; none unless all fit."""
    places = []
    for node in sorted(range(len(free)), key=lambda node: free[node][0]):
        places += [node] * min(has // asks for has, asks in zip(free[node], need, strict=True) if asks)
        if len(places) >= members:
            return places[:members]
    return []


def whatever_fits(nodes, jobs):
    """The wait of each job that starts. Whenever one comes or ends, all that wait are tried, the oldest first."""
    free = [[node.gpus, node.cpu_milli, node.memory_mib, MOST_PODS] for node in nodes]
    coming, waiting, running, waits = deque(sorted(jobs, key=lambda job: job.submitted)), [], [], []
    while coming or running:
        now = min(coming[0].submitted if coming else math.inf, running[0][0] if running else math.inf)
        while running and running[0][0] <= now:
            _, places, need = heapq.heappop(running)
            change(free, places, need, +1)
        while coming and coming[0].submitted <= now:
            waiting.append(coming.popleft())
        tried, waiting, refused = waiting, [], set()  # room only shrinks in a pass, so a refusal stands
        for job in tried:
            need = needs(job)
            if (need, job.members) not in refused and (places := best_fit(free, need, job.members)):
                change(free, places, need, -1)
                heapq.heappush(running, (now + job.duration, places, need))
                waits.append(now - job.submitted)
            else:
                refused.add((need, job.members))
                waiting.append(job)
    return waits


def report(name, mean, longest):
    click.echo(f"{name:<16}{mean:>12}{longest:>15}")


def ratio(ours, theirs):
    return f"{ours / theirs:.2f}" if theirs else "-"


@click.command(help=__doc__.partition("\n")[0])
@click.option("--nodes", "nodes_file", type=Path, required=True, metavar="CSV")
@click.option("--jobs", "jobs_file", type=Path, required=True, metavar="CSV")
@click.option("--interruptible", is_flag=True, help="Every job may be stopped, and keeps its progress.")
@click.option("--config", "config_file", type=Path, metavar="FILE", help="Gangway's configuration.")
@click.option("--first", type=click.IntRange(1), metavar="N", help="Only the N jobs that were submitted first.")
@click.option("--seed", type=int, default=1, show_default=True)
def main(nodes_file, jobs_file, interruptible, config_file, first, seed):
    try:
        config, nodes = load_config(config_file), read_nodes(nodes_file)
        jobs = sorted(read_jobs(jobs_file, all_interruptible=interruptible), key=lambda job: job.submitted)[:first]
        click.echo(f"{len(nodes):,} nodes, {len(jobs):,} jobs{', all interruptible' * interruptible}, seed {seed}")
        report("", "mean wait", "longest wait")
        waits = whatever_fits(nodes, jobs)
        model = fmean(waits or [0]), max(waits, default=0)
        report("whatever fits", *map(hours, model))
        figures = replay_jobs(nodes, jobs, config, seed=seed).figures
    except InputError as error:
        raise click.ClickException(str(error)) from None
    gangway = figures["meanWaitSeconds"], figures["longestWaitSeconds"]
    report("gangway", *map(hours, gangway))
    report("ratio", *map(ratio, gangway, model))
    click.echo(f'told "by": {figures["jobsToldBy"]:,}, late: {figures["jobsLaterThanTold"]:,}')
    click.echo(f"restarts: {figures['restarts']:,}")
    click.echo(f"never started: {figures['jobsNeverStarted']:,}, and {len(jobs) - len(waits):,} in the model")


if __name__ == "__main__":
    main()
