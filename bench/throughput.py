"""Throughput behind a real kube-scheduler, beside a null extender and the scheduler alone.

    python -m bench.throughput [--measure NAME]... [--nodes N]...

The set-ups take turns on one control plane, in another order each round. A ratio is the median of the rounds' own
ratios, since a shared machine's speed drifts. Everything shares its cores, so whatever Gangway costs the API server
counts against it too.
"""

import contextlib
import functools
import statistics
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import click
import yaml

from bench import drain, population, trials
from bench.report import Report, json_option, percentiles
from tests.kit.harness import MissingPrograms, launch

MEASURES = ("drain", "lone", "gangs", "trickle", "writes", "backlog")
ALONE, NULL, GANGWAY, LOOSE = "the scheduler alone", "the null extender", "Gangway", "Gangway, compact off"
GATED, SHIPPED, OTHER = "Gangway, gated", "Gangway as shipped, with the policy", "the other scheduler"
EARLIER = "the other checkout"
SETUPS = {
    ALONE: trials.scheduler_alone,
    GANGWAY: trials.behind_gangway,
    SHIPPED: trials.with_gate_policy,
    NULL: trials.behind_null_extender,
    LOOSE: functools.partial(trials.behind_gangway, config={"gangs": {"compact": False}}),
}
MEMBERS = {1: "sharing nodes", population.GPUS: "a node each"}  # by the GPUs of one
_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
MOST_TIME = {NULL: ("at most", 2), EARLIER: ("at most", 0.5)}
A_FEW_WRITES = 5
WARM_UP_PODS = 40


class Workload(NamedTuple):
    gpus: int
    gang_size: int = 0

    def __str__(self):
        return f"gangs of {self.gang_size}, {MEMBERS[self.gpus]}" if self.gang_size else f"lone {self.gpus}-GPU pods"

    def objects(self, pods):
        if not self.gang_size:
            return [], [population.device_pod(f"lone-{number}", self.gpus) for number in range(pods)]
        numbers = range(pods // self.gang_size)
        gangs = [population.gang(f"gang-{number}", self.gang_size, self.gpus) for number in numbers]
        return [group for group, _ in gangs], [pod for _, members in gangs for pod in members]


def comparisons(measures, gang_sizes, others, has_policy):
    """A set-up and its workload, the same for its yardstick, and the least ratio that is the goal, if any."""
    lone = Workload(1)
    if "lone" in measures:
        yield (GANGWAY, lone), (NULL, lone), 1.0
        yield (GANGWAY, lone), (ALONE, lone), 0.85
        if has_policy:
            yield (SHIPPED, lone), (GANGWAY, lone), 0.95
        yield from (((other, lone), (ALONE, lone), None) for other in others)
        if EARLIER in others:
            yield (GANGWAY, lone), (EARLIER, lone), None
    for gangs in (Workload(gpus, size) for size in gang_sizes for gpus in MEMBERS if "gangs" in measures):
        yield (GANGWAY, gangs), (ALONE, Workload(gangs.gpus)), None
        for other in others:
            yield (GANGWAY, gangs), (other, gangs), 1.15 if other == OTHER else None


def in_turns(names, rounds):
    """Each name once a round, in another order each time."""
    return (names[(turn + place) % len(names)] for turn in range(rounds) for place in range(len(names)))


@contextlib.contextmanager
def warmed_up(cluster, setup, pods):
    with setup(cluster) as programs:
        trials.place(cluster, programs, *Workload(1).objects(min(pods, WARM_UP_PODS)))
        trials.clear(cluster)
        yield programs


def add_ratio(report, title, ours, theirs, of, goal, unit):
    """`ours` and `theirs` have a figure for each round."""
    ratios = [figure / yardstick for figure, yardstick in zip(ours, theirs, strict=True)]
    medians = " against ".join(f"{statistics.median(each):.3g}" for each in (ours, theirs))
    detail = f"{min(ratios):.2f} to {max(ratios):.2f} by round; {medians} {unit}"
    report.add(title, statistics.median(ratios), of, goal, detail)


def run_rounds(report, cluster, wanted, setups, pods, rounds, live):
    results = defaultdict(list)
    for setup in in_turns([setup for setup in setups if any(setup == name for name, _ in wanted)], rounds):
        with warmed_up(cluster, setups[setup], pods) as programs:
            for workload in (workload for name, workload in wanted if name == setup):
                trial = trials.place(cluster, programs, *workload.objects(pods), live=live)
                results[setup, workload].append(trial)
                cpu = ", ".join(f"{name} {seconds * 1000:.2f}" for name, seconds in trial.cpu.items())
                report.note(f"{setup}, {workload}: {trial.rate:.0f} pods/s; CPU ms a pod: {cpu}")
                trials.clear(cluster)
    return results


def measure_rates(report, cluster, nodes, compared, **options):
    wanted = list(dict.fromkeys(run for ours, theirs, _ in compared for run in (ours, theirs)))
    results = run_rounds(report, cluster, wanted, **options)
    for ours, theirs, goal in compared:
        title, runs = f"{nodes:,} nodes, {ours[1]}, {ours[0]}", (results[ours], results[theirs])
        rates = [[trial.rate for trial in run] for run in runs]
        add_ratio(report, title, *rates, theirs[0], goal and ("at least", goal), "pods/s")
        if theirs[0] in (NULL, EARLIER):
            spent = [[trial.cpu["extender"] * 1000 for trial in run] for run in runs]
            add_ratio(report, f"{title}: its processor time", *spent, theirs[0], MOST_TIME[theirs[0]], "ms a pod")


def measure_trickle(report, cluster, nodes, setups, samples, rounds):
    spent = defaultdict(list)
    for name in in_turns(list(setups), rounds):
        with warmed_up(cluster, setups[name], samples):
            spent[name].append(trials.serial_seconds(cluster, samples) * 1000)
            trials.clear(cluster)
    alone = spent.pop(ALONE)
    for name, ours in spent.items():
        title = f"{nodes:,} nodes, the scheduler's serial time at a trickle, {name}"
        add_ratio(report, title, ours, alone, ALONE, ("at most", 1) if name == GANGWAY else None, "ms")


def measure_drain(report, cluster, others, gangs, rounds):
    setups = {GANGWAY: SETUPS[GANGWAY], GATED: SETUPS[GANGWAY]}
    setups |= ({SHIPPED: SETUPS[SHIPPED]} if cluster.plane.has_admission_policies else {}) | others
    results = defaultdict(list)
    for name in in_turns(list(setups), rounds):
        with setups[name](cluster):
            spec = trials.GATED if name == GATED else {}
            results[name].append(drain.drain(cluster, drain.jobs(gangs), **spec))
            trials.clear(cluster)
    for name, runs in results.items():
        seconds, used, stranded, gated = zip(*runs, strict=True)
        spread = f"{min(used):.2f} to {max(used):.2f} by round"
        detail = f"{spread}; nine in ten had run after {statistics.median(seconds):.1f} s"
        if name == SHIPPED:
            detail += f"; pods gated, by round: {', '.join(map(str, gated))}"
        if any(stranded):
            detail += f"; left waiting, by round: {', '.join(map(str, stranded))}"
        title = f"device time used by {gangs} queued gangs, {name}"
        report.add(title, statistics.median(used), "all there was", None, detail)
    idle = {name: [1 - run.used for run in runs] for name, runs in results.items()}
    for name in (name for name in idle if OTHER in idle and name != OTHER):
        goal = ("at most", round(1 / 3, 3)) if name == SHIPPED else None
        add_ratio(report, f"idle device time, {name}", idle[name], idle[OTHER], OTHER, goal, "of all there was")


def other_setups(binary, config):
    if not binary and not config:
        return {}
    if not binary or not config:
        raise click.UsageError("--other-scheduler and --other-config go together")
    try:
        profile = dict(yaml.safe_load(config.read_bytes())["profiles"][0])
    except (yaml.YAMLError, LookupError, TypeError, ValueError):
        raise click.UsageError(f"{config} is not a KubeSchedulerConfiguration with a profile") from None
    return {OTHER: functools.partial(trials.other_scheduler, binary=str(binary), profile=profile)}


def measure_writes(report, cluster, size):
    for setup in (GANGWAY, LOOSE):
        with SETUPS[setup](cluster):
            for gpus, kind in MEMBERS.items():
                counts = trials.burst_writes(cluster, size, gpus)
                detail = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
                title = f"API writes, burst of {size}, {kind}{setup.removeprefix(GANGWAY)}"
                goal = ("at most", round(1 + A_FEW_WRITES / size, 3))
                report.add(title, round(sum(counts.values()) / size, 3), "one a member", goal, detail)


def measure_backlog(report, cluster, members, samples):
    with trials.behind_gangway(cluster):
        trials.ordinary_waits(cluster, 5)  # to warm up
        free = trials.ordinary_waits(cluster, samples // 2)
        with trials.gated_backlog(cluster, members):
            behind = trials.ordinary_waits(cluster, samples)
        free += trials.ordinary_waits(cluster, samples // 2)
    title, ratio = f"a pod's wait behind {members:,} gated members", statistics.median(behind) / statistics.median(free)
    report.add(title, ratio, "its wait with none", ("at most", 2), f"{percentiles(behind)} against {percentiles(free)}")


def _sized(*flags, default, within, text):
    many = isinstance(default, tuple)
    return click.option(
        *flags, type=click.IntRange(*within), default=default, multiple=many, show_default=True, help=text
    )


@click.command(help=__doc__.partition("\n")[0])
@click.option("--measure", "measures", type=click.Choice(MEASURES), multiple=True, help="Default: all.")
@_sized("--nodes", "sizes", default=(1000, 5000), within=(8, 10_000), text="Writes and backlog use the smallest.")
@_sized("--pods", default=512, within=(1, 10_000), text="In each trial.")
@_sized("--gang-size", "gang_sizes", default=(8, 128), within=(2, 5000), text="The burst is of the largest.")
@_sized("--rounds", default=3, within=(1, 20), text="Trials of each workload in each set-up.")
@_sized("--backlog", default=2000, within=(8, 20_000), text="Gated members in the queue.")
@_sized("--samples", default=100, within=(2, 10_000), text="Pods that are timed behind them, and in a trickle.")
@_sized("--gangs", default=60, within=(1, 2000), text=f"That drain through {drain.NODES} nodes.")
@click.option("--other-scheduler", type=_FILE, help="Another build of kube-scheduler, for rows of its own.")
@click.option("--other-config", type=_FILE, help="Its configuration, of which the first profile is used.")
@click.option(
    "--other-checkout",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    help="Another version of Gangway, for rows of its own.",
)
@click.option(
    "--live",
    is_flag=True,
    help="Create the pods while the scheduler works, and time that too, with the policy's share.",
)
@json_option
def main(measures, sizes, gang_sizes, backlog, samples, gangs, json_file, **options):
    measures, sizes = measures or MEASURES, sorted(set(sizes))
    if "gangs" in measures and not max(gang_sizes) <= options["pods"] <= sizes[0]:
        raise click.UsageError("--pods must be at least --gang-size, and at most --nodes: some members fill a node")
    if "writes" in measures and max(gang_sizes) > sizes[0]:
        raise click.UsageError("--gang-size must be at most --nodes: some members fill a node")
    others = other_setups(options.pop("other_scheduler"), options.pop("other_config"))
    if checkout := options.pop("other_checkout"):
        others[EARLIER] = functools.partial(trials.behind_gangway, env={"PYTHONPATH": checkout})
    report = Report(json_file)
    try:
        with launch(admission_policies=True) as cluster:
            compared = list(comparisons(measures, gang_sizes, others, cluster.plane.has_admission_policies))
            if "drain" in measures:
                cluster.api.create_all(map(population.bare_node, range(drain.NODES)))
                measure_drain(report, cluster, others, gangs, options["rounds"])
                cluster.api.delete("nodes", None)
            if set(measures) == {"drain"}:
                return
            for present, nodes in zip(
                [0, *sizes], sizes if compared or "trickle" in measures else sizes[:1], strict=False
            ):
                report.note(f"Kubernetes {cluster.plane.version}, {nodes:,} nodes")
                cluster.api.create_all(map(population.bare_node, range(present, nodes)))
                if compared:
                    measure_rates(report, cluster, nodes, compared, setups=SETUPS | others, **options)
                if "trickle" in measures:
                    setups = {name: SETUPS[name] for name in (ALONE, GANGWAY)} | others
                    measure_trickle(report, cluster, nodes, setups, samples, options["rounds"])
                if "writes" in measures and not present:
                    measure_writes(report, cluster, max(gang_sizes))
                if "backlog" in measures and not present:
                    measure_backlog(report, cluster, backlog, samples)
    except (MissingPrograms, RuntimeError, TimeoutError) as error:
        raise click.ClickException(str(error)) from None
    finally:
        if report.rows:
            report.show()


if __name__ == "__main__":
    main()
