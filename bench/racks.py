"""What knowing the racks is worth on a log of jobs, and what planning in levels costs.

    python -m bench.racks --nodes NODES.csv --jobs JOBS.csv

The log's nodes are dealt into racks. Every other job of several members that a rack could hold requires one. The log
is replayed twice: with a rack label that Gangway does not know and pods without an index, and then with both.
"""

import random
import time
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median

import click

from bench.report import Report, hours, json_option, milliseconds
from extender.config import Config, parse_config
from extender.documents import InputError
from extender.engine import effects
from extender.engine.engine import Engine
from extender.memory import objects
from extender.objects import kinds
from extender.simulate.job_replay import JobReplay
from extender.simulate.jobs import TraceJob, read_jobs
from extender.simulate.trace import TraceNode, read_nodes
from tests.kit.builders.segments import BLOCK, INDEX, RACK

ZONE = "topology.kubernetes.io/zone"
REQUIRED = "gangway.dev/required-topology"


def replayed(nodes, jobs, rack_size, *, knowing):
    """The waits of the jobs that require a rack and of the others, and the pairs of ranks in all and across racks."""
    bound_to_a_rack = {job.name for job in [each for each in jobs if 1 < each.members <= rack_size][::2]}
    racks, pairs = defaultdict(dict), []

    class Node(TraceNode):
        def raw(self, name):
            raw = super().raw(name)
            raw["metadata"]["labels"][RACK] = f"r{int(name) // rack_size}"
            return raw

    class Job(TraceJob):
        def pods(self, group, scheduler):
            for rank, raw in enumerate(super().pods(group, scheduler)):
                raw["metadata"]["labels"] |= {INDEX: str(rank)} if knowing else {}
                raw["metadata"]["annotations"] = {REQUIRED: RACK} if self.name in bound_to_a_rack else {}
                yield raw

    class Watched(JobReplay):
        def apply(self, write):
            if isinstance(write, effects.Bind) and not write.dry_run:
                group, _, rank = write.target.name.rpartition("-")
                racks[group][int(rank)] = int(write.node) // rack_size
            return super().apply(write)

    config = parse_config({} if knowing else {"topology": {"levels": []}})
    replay = Watched([Node(*each) for each in nodes], [Job(*each) for each in jobs], config, 1)
    replay.play()
    waits = defaultdict(list)
    for course in (each for each in replay.courses if each.runs):
        waits[course.job.name in bound_to_a_rack].append(course.runs[0].start - course.job.submitted)
    for its in racks.values():
        pairs += (one != other for one, other in pairwise(its[rank] for rank in sorted(its)))
    least = sum((len(its) - 1) // rack_size for its in racks.values())
    return fmean(waits[True] or [0]), fmean(waits[False] or [0]), len(pairs), sum(pairs), least


def seconds_to_plan(nodes, members, marks):
    """From a complete gang to its slots, on racks of 18 where one node in fifty has lost a card."""
    engine, dice = Engine(Config(), time.time), random.Random(1)
    for number in range(nodes):
        labels = {RACK: f"r{number // 18}", BLOCK: f"b{number // 630}", ZONE: "z"}
        engine.put(kinds.NODES, objects.node(f"n{number}", 3 if dice.random() < 0.02 else 4, labels=labels))
    for kind in engine.kinds:
        engine.end_list(kind)
    engine.activate()
    for rank in range(members):
        raw = objects.pod(f"p{rank}", 4, group="g", labels={INDEX: str(rank)}, annotations=marks)
        raw["metadata"]["uid"] = f"p{rank}"
        engine.put(kinds.PODS, raw)
    while engine.step():
        pass
    gang, began = engine.parts.gangs.of("p0"), time.process_time()
    engine.put(kinds.POD_GROUPS, objects.pod_group("g", members))
    while len(gang.assigned) < members:
        if not engine.step() and gang.reason and gang.reason.evidence.get("members"):
            raise click.ClickException(gang.reason.text)
    return time.process_time() - began


@click.command(help=__doc__.partition("\n")[0])
@click.option("--nodes", "nodes_file", type=Path, metavar="CSV")
@click.option("--jobs", "jobs_file", type=Path, metavar="CSV", help="Without a log, only planning is timed.")
@click.option("--rack-size", type=click.IntRange(2), default=8, show_default=True)
@click.option("--first", type=click.IntRange(1), metavar="N", help="Only the N jobs that were submitted first.")
@click.option("--members", type=click.IntRange(256), default=4096, show_default=True, help="Of the gang that is timed.")
@json_option
def main(nodes_file, jobs_file, rack_size, first, members, json_file):
    report = Report(json_file)
    layers = f'[{{"topology": "{BLOCK}", "size": 256}}, {{"topology": "{RACK}", "size": 16}}]'
    nested = {REQUIRED: ZONE, "kueue.x-k8s.io/podset-slice-required-topology-constraints": layers}
    size = members + 904  # 5,000 nodes for the default gang
    flat, in_levels = map(
        median, zip(*([seconds_to_plan(size, members, it) for it in ({}, nested)] for _ in range(5)), strict=True)
    )
    detail = f"{milliseconds(in_levels)} against {milliseconds(flat)}"
    report.add(f"planning {members:,} members in three levels", in_levels / flat, "a flat gang", ("at most", 3), detail)
    if jobs_file and nodes_file:
        try:
            nodes, jobs = read_nodes(nodes_file), sorted(read_jobs(jobs_file), key=lambda job: job.submitted)[:first]
        except InputError as error:
            raise click.ClickException(str(error)) from None
        before, after = (replayed(nodes, jobs, rack_size, knowing=knowing) for knowing in (False, True))
        for at, whose in enumerate(("gangs that require a rack", "other jobs")):
            detail = f"{hours(after[at])} against {hours(before[at])}"
            report.add(f"mean wait of {whose}", after[at] / (before[at] or 1), "not knowing", None, detail)
        detail = f"{after[3]:,} against {before[3]:,} of {after[2]:,}; the jobs' sizes force {after[4]:,}"
        report.add(
            "neighbouring ranks on two racks", after[3] / (before[3] or 1), "not knowing", ("at most", 0.5), detail
        )
    report.show()


if __name__ == "__main__":
    main()
