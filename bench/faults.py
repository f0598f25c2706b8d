"""What suspicion, kept nodes and spares are worth to one large job, on a log of nodes' faults.

    python -m bench.faults --faults FAULTS.csv

The job has 256 of 400 nodes. First it is alone, with suspicion off and on. Then other work keeps the cluster full.
"""

import multiprocessing
import random
from pathlib import Path
from statistics import fmean

import click

from bench.report import Report, hours, json_option
from extender.config import parse_config
from extender.simulate.faults import FaultReplay, Recovery, read_faults
from extender.simulate.jobs import TraceJob
from extender.simulate.trace import TraceNode

DAY = 86400
NODES = [TraceNode(96_000, 1 << 20, 8, "")] * 400
RECOVERY = Recovery(1800, 300)
NO_SUSPICION = {"faults": {"suspectNodes": False}}
NO_CARE = {"faults": {"suspectNodes": False, "restartSeconds": 0}}


def other_work(days, seed):
    """Jobs of 1 to 8 nodes and two days on average, as many as the rest of the cluster can take, and a backlog."""
    dice, jobs, asked = random.Random(seed), [], 0
    while asked < 140 * days * DAY:
        members, duration = dice.choice([1, 1, 2, 4, 8]), dice.expovariate(1 / (2 * DAY))
        jobs.append(
            TraceJob(f"other{len(jobs)}", "other", members, 8, 0, 0, max(1, asked / 140 - 4 * DAY), duration, None)
        )
        asked += members * duration
    return jobs


def replayed(faults, days, seed, config, is_full, spares):
    """The large job's interruptions, its wait for room after them, and the share of its time that was useful."""
    train = TraceJob("train", "train", 256, 8, 0, 0, 0, days * DAY, None, spares=spares)
    jobs = [train, *(other_work(days, seed) if is_full else ())]
    replay = FaultReplay(NODES, jobs, parse_config(config), seed, faults, RECOVERY)
    replay.play()
    course = replay.saving[0]
    return course.interruptions, course.waited_for_room, train.duration / course.runs[-1].end


@click.command(help=__doc__)
@click.option("--faults", "faults_file", type=Path, required=True)
@click.option("--days", default=340, help="How much work the large job has.")
@click.option("--full-days", default=60, help="The same where the cluster is full, which is slower to replay.")
@click.option("--seeds", default=3, help="Orders of the nodes, and draws of the other work.")
@click.option("--jobs", default=1, help="How many processes run them.")
@json_option
def main(faults_file, days, full_days, seeds, jobs, json_file):
    report, faults = Report(json_file), read_faults(faults_file, NODES)

    def means(days, *setting):
        with multiprocessing.Pool(jobs) as pool:
            runs = pool.starmap(replayed, [(faults, days, seed, *setting) for seed in range(1, seeds + 1)])
        report.note(f"{setting}: {runs}")
        return [fmean(column) for column in zip(*runs, strict=True)]

    off, on = means(days, NO_SUSPICION, False, 0), means(days, {}, False, 0)
    detail = f"{on[0]:.0f} against {off[0]:.0f}; useful {on[2]:.2%} against {off[2]:.2%}"
    report.add("interruptions, alone", on[0] / off[0], "suspicion off", ("at most", 0.8), detail)
    before = means(full_days, NO_CARE, True, 0)
    for spares, goal in ((0, None), (2, ("at most", 0.5))):
        now = means(full_days, {}, True, spares)
        detail = f"{hours(now[1])} against {hours(before[1])}; useful {now[2]:.2%} against {before[2]:.2%}"
        report.add(f"wait for room, full, {spares} spares", now[1] / before[1], "nothing kept", goal, detail)
    report.show()


if __name__ == "__main__":
    main()
