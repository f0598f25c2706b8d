"""`gangway simulate`: a trace through the real engine, once for each strategy and seed."""

import math
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import get_args

import click
import orjson
from click.core import ParameterSource
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from extender.cli import options
from extender.cli.plot import check_can_plot, save_plot
from extender.config import Strategy, load_config
from extender.documents import InputError
from extender.offline.experiments import fill, replay
from extender.offline.measures import Outcome
from extender.offline.trace import count_misfits, draw, read_nodes, read_pods
from extender.runtime.text import one_line

COMPARED = ("pack", "best-fit", "fgd", "least-allocated")
# Each figure's heading, and how it is written.
COLUMNS = {
    "firstRefusal": ("first refusal", "{:.2f}%"),
    "end": ("at the end", "{:.2f}%"),
    "wholeAtHalf": ("whole at half", "{:.1f}%"),
    "peakAllocated": ("peak GPUs", "{:.1f}%"),
    "meanAllocated": ("mean GPUs", "{:.1f}%"),
    "meanNodesInUse": ("nodes in use", "{:,.1f}"),
    "podsThatWaited": ("waited", "{:,.0f}"),
    "meanWaitSeconds": ("mean wait", "{:,.0f} s"),
    "podsNeverPlaced": ("never placed", "{:,.0f}"),
}
LEGENDS = {
    "fill": (
        "first refusal: GPUs allocated when the first GPU pod found no node",
        "whole at half: free GPUs that lay on nodes with none in use, with half allocated",
    ),
    "replay": ("GPU pods only; means of GPUs allocated and of nodes in use are over time",),
}

Results = dict[str, list[Outcome]]


@click.command("simulate")
@click.option(
    "--nodes",
    "nodes_file",
    type=options.FILE,
    required=True,
    metavar="CSV",
    help="Columns: cpu_milli, memory_mib, gpu, and optionally model.",
)
@click.option(
    "--pods",
    "pods_file",
    type=options.FILE,
    required=True,
    metavar="CSV",
    help="Columns: cpu_milli, memory_mib, num_gpu, and optionally gpu_spec (models, joined by |).",
)
@click.option(
    "--strategy",
    "strategies",
    type=click.Choice(get_args(Strategy)),
    multiple=True,
    help=f"May be repeated. Default: {', '.join(COMPARED)}.",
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
@click.option("--sample-nodes", is_flag=True, help="Offer only a sample of the nodes, as kube-scheduler does.")
@options.config
@click.option("--plot", type=click.Path(path_type=Path, dir_okay=False), help="Draw a .png, .svg or .pdf.")
@click.option("-o", "--output", type=click.Choice(["table", "json"]), default="table", show_default=True)
def command(
    nodes_file: Path,
    pods_file: Path,
    strategies: tuple[Strategy, ...],
    seeds: int,
    seed: int,
    load: float,
    timed: bool,
    sample_nodes: bool,
    config_file: Path | None,
    plot: Path | None,
    output: str,
) -> None:
    """Replay a trace under each strategy, and compare how well they pack GPUs.

    The pods are shuffled, repeated or dropped until they ask for --load percent of the GPUs, and placed one
    by one; none leaves. With --replay they come and go at their own times, and wait while there is no room.
    """
    _check_flags(timed, load)
    if plot:
        check_can_plot(plot)
    config = load_config(config_file)
    nodes, pods = read_nodes(nodes_file), read_pods(pods_file, timed=timed)
    if misfits := count_misfits(nodes, pods):
        click.echo(f"Note: {misfits:,} of {len(pods):,} pods would fit no node of an empty cluster.", err=True)
    gpus = sum(node.gpus for node in nodes)
    mode, experiment = ("replay", replay) if timed else ("fill", fill)
    all_seeds = range(seed, seed + seeds)

    results: Results = {strategy: [] for strategy in strategies or COMPARED}
    terminal = Console(stderr=True)
    with Progress(console=terminal, transient=True, disable=not terminal.is_terminal) as progress:
        bar = progress.add_task("", total=seeds * len(results))
        for each_seed in all_seeds:
            workload = pods if timed else draw(pods, gpus * load / 100, each_seed)
            step = 1 / len(workload)
            for strategy, outcomes in results.items():
                progress.update(bar, description=f"seed {each_seed}, {strategy:<15}")
                scoring = config.scoring.model_copy(update={"strategy": strategy})
                outcomes.append(
                    experiment(
                        nodes,
                        workload,
                        config.model_copy(update={"scoring": scoring}),
                        seed=each_seed,
                        sample_nodes=sample_nodes,
                        on_arrival=partial(progress.advance, bar, step),
                    )
                )

    if output == "json":
        setting = {"mode": mode, "nodes": len(nodes), "gpus": gpus, "pods": len(pods)}
        setting |= {"sampleNodes": sample_nodes} | ({} if timed else {"load": load})
        report = setting | {"strategies": _as_json(results, all_seeds)}
        click.echo(orjson.dumps(report, option=orjson.OPT_INDENT_2))
    else:
        how = "at their own times" if timed else f"drawn to {load:g}% of the GPUs"
        runs = f"seed {seed}" if seeds == 1 else f"mean of {seeds} seeds"
        click.echo(f"{len(nodes):,} nodes, {gpus:,} GPUs; {len(pods):,} pods {how}; {runs}")
        Console(highlight=False).print(_as_table(results))
        click.echo("\n".join(LEGENDS[mode]))
    if plot:
        allocated = "GPUs allocated (%)"
        save_plot(
            plot,
            {strategy: [outcome.curve for outcome in outcomes] for strategy, outcomes in results.items()},
            title=one_line(pods_file.name) + (", a line for each seed" if seeds > 1 else ""),
            across="time (s)" if timed else allocated,
            up=allocated if timed else "GPU pods refused so far",
            counts=not timed,
        )


def _check_flags(timed: bool, load: float) -> None:
    if math.isnan(load):
        raise InputError("--load must be a number")
    if timed and click.get_current_context().get_parameter_source("load") is not ParameterSource.DEFAULT:
        raise InputError("--load does not go with --replay, which takes the pods as they are")


def _means(outcomes: list[Outcome]) -> dict[str, float]:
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
    for name in next(iter(means.values())):
        table.add_column(COLUMNS[name][0], justify="right")
    for strategy, figures in means.items():
        table.add_row(strategy, *(COLUMNS[name][1].format(value) for name, value in figures.items()))
    return table
