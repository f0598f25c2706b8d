"""`gangway simulate`: a trace through the real engine, once for each strategy and seed."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple, get_args

import click
import orjson
from click.core import ParameterSource
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from extender.cli import options
from extender.cli.plot import check_can_plot, save_plot
from extender.cli.simulate_history import with_history
from extender.config import Strategy, load_config
from extender.documents import InputError
from extender.objects.lifetimes import format_duration, parse_duration
from extender.runtime.text import one_line
from extender.simulate.experiments import fill, replay
from extender.simulate.faults import Recovery, read_faults, replay_faults
from extender.simulate.job_replay import replay_jobs
from extender.simulate.jobs import fitting, read_jobs
from extender.simulate.measures import Measured
from extender.simulate.trace import TraceNode, count_misfits, draw, read_nodes, read_pods

COMPARED = ("pack", "best-fit", "fgd", "least-allocated")
# Each figure's heading, and how it is written.
COLUMNS = {
    "firstRefusal": ("first refusal", "{:.2f}%"),
    "atFullDemand": ("at 100%", "{:.2f}%"),
    "end": ("at the end", "{:.2f}%"),
    "wholeAtHalf": ("whole at half", "{:.1f}%"),
    "peakAllocated": ("peak GPUs", "{:.1f}%"),
    "meanAllocated": ("mean GPUs", "{:.1f}%"),
    "meanNodesInUse": ("nodes in use", "{:,.1f}"),
    "podsThatWaited": ("waited", "{:,.0f}"),
    "meanWaitSeconds": ("mean wait", "{:,.0f} s"),
    "podsNeverPlaced": ("never placed", "{:,.0f}"),
    "interruptions": ("interruptions", "{:,.0f}"),
    "usefulPercent": ("useful", "{:.2f}%"),
    "meanBoundedSlowdown": ("slowdown", "{:,.1f}"),
    "longestWaitSeconds": ("longest wait", "{:,.0f} s"),
    "jobsNeverStarted": ("never started", "{:,.0f}"),
}
LEGENDS = {
    "fill": (
        "first refusal: GPUs allocated when the first GPU pod found no node",
        "whole at half: free GPUs that lay on nodes with none in use, with half allocated",
    ),
    "replay": ("GPU pods only; means of GPUs allocated and of nodes in use are over time",),
    "jobs": ("slowdown: the mean of (wait + duration) / duration, with a duration of at least 10 s",),
}
AT_FULL_DEMAND = "at 100%: GPUs allocated when the pods so far had asked for all that there are"

USEFUL = "useful: of jobs' GPU time from first start to end, with a checkpoint every {} and {} to restart"

Results = dict[str, list[Measured]]


class _Trial(NamedTuple):
    mode: str
    source: Path
    size: int
    workload: Callable[[int], Sequence[Any]]  # for a seed
    experiment: Callable[..., Measured]


@click.command("simulate")
@click.option(
    "--nodes",
    "nodes_file",
    type=options.FILE,
    metavar="CSV",
    help="Columns: cpu_milli, memory_mib, gpu, and optionally model and count.",
)
@click.option(
    "--pods",
    "pods_file",
    type=options.FILE,
    metavar="CSV",
    help="Columns: cpu_milli, memory_mib, num_gpu, and optionally gpu_spec (models, joined by |).",
)
@click.option(
    "--jobs",
    "jobs_file",
    type=options.FILE,
    metavar="FILE",
    help="In place of --pods: the output of `sacct --parsable2`, a log in SWF, or CSV with the columns members, "
    "submit_time, duration, and optionally team, deadline, priority, interruptible, gpu_spec, and each member's "
    "num_gpu (1), cpu_milli and memory_mib.",
)
@click.option("--interruptible", is_flag=True, help="With --jobs: every job may be stopped, and keeps its progress.")
@click.option(
    "--faults",
    "faults_file",
    type=options.FILE,
    metavar="CSV",
    help="With --jobs: nodes fail. Columns: node, start_time, end_time (in seconds, as the jobs' times are).",
)
@click.option("--checkpoint-interval", default="30m", show_default=True, help="With --faults: how often jobs save.")
@click.option("--restart-time", default="5m", show_default=True, help="With --faults: how long they take to load that.")
@click.option(
    "--strategy",
    "strategies",
    type=click.Choice(get_args(Strategy)),
    multiple=True,
    help=f"May be repeated. Default: {', '.join(COMPARED)}; with --jobs, the configured one.",
)
@click.option("--seeds", type=click.IntRange(1, 1000), default=1, show_default=True, help="How many shuffles.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=1, show_default=True, help="The first seed.")
@click.option(
    "--load",
    type=click.FloatRange(0, 1000, min_open=True),
    default=130,
    show_default=True,
    help="The percent of all GPUs that the pods ask for.",
)
@click.option("--replay", "timed", is_flag=True, help="Pods come at creation_time and go at deletion_time.")
@click.option("--shares", is_flag=True, help="Pods take gpu_milli thousandths of each GPU, through DRA.")
@click.option("--sample-nodes", is_flag=True, help="Offer only a sample of the nodes, as kube-scheduler does.")
@options.config
@click.option("--plot", type=click.Path(path_type=Path, dir_okay=False), help="Draw a .png, .svg or .pdf.")
@click.option("-o", "--output", type=click.Choice(["table", "json"]), default="table", show_default=True)
@with_history
def command(
    nodes_file: Path,
    pods_file: Path | None,
    jobs_file: Path | None,
    interruptible: bool,
    faults_file: Path | None,
    checkpoint_interval: str,
    restart_time: str,
    strategies: tuple[Strategy, ...],
    seeds: int,
    seed: int,
    load: float,
    timed: bool,
    shares: bool,
    sample_nodes: bool,
    config_file: Path | None,
    plot: Path | None,
    output: str,
) -> None:
    """Replay a trace under each strategy, and compare how well they pack GPUs.

    The pods are shuffled, repeated or dropped until they ask for --load percent of the GPUs, and placed one
    by one; none leaves. With --replay they come and go at their own times, and wait while there is no room.

    With --jobs, gangs are submitted at their times and run for their durations, and their waits are measured.

    With --history, the cluster's recorded jobs come again, and each team's real and simulated waits are compared.
    """
    _check_flags(pods_file, jobs_file, timed, load)
    if jobs_file and sample_nodes:
        raise InputError("--sample-nodes does not go with --jobs: a gang is planned on all nodes, whatever the sample")
    if jobs_file and shares:
        raise InputError("--shares goes only with --pods")
    if pods_file and interruptible:
        raise InputError("--interruptible goes only with --jobs")
    recovery = _recovery(faults_file, jobs_file, checkpoint_interval, restart_time)
    if plot:
        check_can_plot(plot)
    config = load_config(config_file)
    nodes = read_nodes(nodes_file, note=_note)
    if pods_file:
        trial = _of_pods(nodes, pods_file, load, timed=timed, shares=shares, sample_nodes=sample_nodes)
    else:
        trial = _of_jobs(nodes, jobs_file or Path(), interruptible)
    if faults_file:
        faults = read_faults(faults_file, nodes, note=_note)
        trial = trial._replace(experiment=partial(replay_faults, faults, recovery))
    gpus, all_seeds = sum(node.gpus for node in nodes), range(seed, seed + seeds)

    results: Results = {name: [] for name in strategies or (COMPARED if pods_file else [config.scoring.strategy])}
    terminal = Console(stderr=True)
    with Progress(console=terminal, transient=True, disable=not terminal.is_terminal) as progress:
        bar = progress.add_task("", total=seeds * len(results))
        for each_seed in all_seeds:
            workload = trial.workload(each_seed)
            step = 1 / len(workload)
            for strategy, outcomes in results.items():
                progress.update(bar, description=f"seed {each_seed}, {strategy:<15}")
                scoring = config.scoring.model_copy(update={"strategy": strategy})
                outcomes.append(
                    trial.experiment(
                        nodes,
                        workload,
                        config.model_copy(update={"scoring": scoring}),
                        seed=each_seed,
                        on_arrival=partial(progress.advance, bar, step),
                    )
                )

    filling, things = trial.mode == "fill", "pods" if pods_file else "jobs"
    if output == "json":
        setting = {"mode": trial.mode, "nodes": len(nodes), "gpus": gpus, things: trial.size}
        setting |= {"sampleNodes": sample_nodes, "shares": shares} | ({"load": load} if filling else {})
        if faults_file:
            setting |= {"checkpointSeconds": recovery.checkpoint_interval, "restartSeconds": recovery.restart_time}
        report = setting | {"strategies": _as_json(results, all_seeds)}
        click.echo(orjson.dumps(report, option=orjson.OPT_INDENT_2))
    else:
        how = f"drawn to {load:g}% of the GPUs" if filling else "at their own times"
        runs = f"seed {seed}" if seeds == 1 else f"mean of {seeds} seeds"
        click.echo(f"{len(nodes):,} nodes, {gpus:,} GPUs; {trial.size:,} {things} {how}; {runs}")
        Console(highlight=False).print(_as_table(results))
        legends = [*LEGENDS[trial.mode], *[AT_FULL_DEMAND] * (shares and filling)]
        legends += [USEFUL.format(*map(format_duration, recovery))] * bool(faults_file)
        click.echo("\n".join([*legends, *(_remarks(results) if jobs_file else ())]))
    if plot:
        allocated, days = "GPUs allocated (%)", 86400 if jobs_file else 1
        save_plot(
            plot,
            {
                strategy: [[(across / days, up) for across, up in outcome.curve] for outcome in outcomes]
                for strategy, outcomes in results.items()
            },
            title=one_line(trial.source.name) + (", a line for each seed" if seeds > 1 else ""),
            across=allocated if filling else "time (days)" if jobs_file else "time (s)",
            up="GPU pods refused so far" if filling else "jobs that wait" if jobs_file else allocated,
            counts=filling,
        )


def _note(text: str) -> None:
    click.echo(f"Note: {one_line(text)}.", err=True)


def _check_flags(pods_file: Path | None, jobs_file: Path | None, timed: bool, load: float) -> None:
    if bool(pods_file) == bool(jobs_file):
        raise click.UsageError("give either --pods or --jobs")
    if math.isnan(load):
        raise InputError("--load must be a number")
    if click.get_current_context().get_parameter_source("load") is not ParameterSource.DEFAULT:
        if jobs_file:
            raise InputError("--load does not go with --jobs, which takes the jobs as they are")
        if timed:
            raise InputError("--load does not go with --replay, which takes the pods as they are")


def _recovery(faults_file: Path | None, jobs_file: Path | None, interval: str, restart: str) -> Recovery:
    source = click.get_current_context().get_parameter_source
    if faults_file and not jobs_file:
        raise InputError("--faults goes only with --jobs")
    if not faults_file and {source("checkpoint_interval"), source("restart_time")} != {ParameterSource.DEFAULT}:
        raise InputError("--checkpoint-interval and --restart-time go only with --faults")
    if not (saves := parse_duration(interval)):
        raise InputError(f"--checkpoint-interval: {interval!r:.40} is no duration above zero, such as 30m")
    if (loads := parse_duration(restart)) is None:
        raise InputError(f"--restart-time: {restart!r:.40} is no duration, such as 5m")
    return Recovery(saves, loads)


def _of_pods(
    nodes: list[TraceNode], source: Path, load: float, *, timed: bool, shares: bool, sample_nodes: bool
) -> _Trial:
    pods = read_pods(source, timed=timed, shares=shares, note=_note)
    if misfits := count_misfits(nodes, pods):
        click.echo(f"Note: {misfits:,} of {len(pods):,} pods would fit no node of an empty cluster.", err=True)
    if timed:
        return _Trial(
            "replay", source, len(pods), lambda _: pods, partial(replay, sample_nodes=sample_nodes, shares=shares)
        )
    drawn = partial(draw, pods, sum(node.gpus for node in nodes) * load / 100)
    return _Trial("fill", source, len(pods), drawn, partial(fill, sample_nodes=sample_nodes, shares=shares))


def _of_jobs(nodes: list[TraceNode], source: Path, interruptible: bool) -> _Trial:
    jobs = read_jobs(source, all_interruptible=interruptible, note=_note)
    if misfits := len(jobs) - len(fitting(jobs, nodes)):
        click.echo(
            f"Note: {misfits:,} of {len(jobs):,} jobs would not fit an empty cluster, and never start.", err=True
        )
    if not any(job.deadline for job in jobs):
        click.echo("Note: no job has a deadline, so all run times are guessed.", err=True)
    return _Trial("jobs", source, len(jobs), lambda _: jobs, replay_jobs)


def _remarks(results: Results) -> Iterator[str]:
    for strategy, outcomes in results.items():
        mean = _means(outcomes)
        if restarts := mean["restarts"]:
            yield f"{strategy}: restarts after an eviction: {restarts:,.0f}; the time that they lost counts as waiting"
        if told := mean["jobsToldBy"]:
            yield f'{strategy}: of {told:,.0f} claimants told "by" when, {mean["jobsLaterThanTold"]:,.0f} started later'
        if told := mean["jobsToldAbout"]:
            yield (
                f'{strategy}: of {told:,.0f} claimants told "about" when, half started within '
                f"{mean['medianAboutErrorSeconds']:,.0f} s of it, and 90% within {mean['p90AboutErrorSeconds']:,.0f} s"
            )


def _means(outcomes: list[Measured]) -> dict[str, float]:
    return {name: fmean(outcome.figures[name] for outcome in outcomes) for name in outcomes[0].figures}


def _as_json(results: Results, seeds: range) -> list[dict[str, object]]:
    return [
        {
            "strategy": strategy,
            "mean": _means(outcomes),
            "runs": [{"seed": seed} | outcome.figures for seed, outcome in zip(seeds, outcomes, strict=True)],
        }
        for strategy, outcomes in results.items()
    ]


def _as_table(results: Results) -> Table:
    means = {strategy: _means(outcomes) for strategy, outcomes in results.items()}
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("strategy", no_wrap=True)
    shown = [name for name in next(iter(means.values())) if name in COLUMNS]
    for name in shown:
        table.add_column(COLUMNS[name][0], justify="right", overflow="fold")
    for strategy, figures in means.items():
        table.add_row(strategy, *(COLUMNS[name][1].format(figures[name]) for name in shown))
    return table
