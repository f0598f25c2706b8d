"""`gangway simulate --history`: the recorded days again, on today's cluster or a changed one."""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import click
import numpy as np
from click.core import ParameterSource
from rich.console import Console
from rich.progress import Progress

from extender.cli import options
from extender.cli.printing import print_json, print_table, say
from extender.cli.reading import Source
from extender.cli.times import shown
from extender.documents import InputError, read_documents
from extender.history.totals import DAY
from extender.objects.kinds import NODES, Kind, Raw
from extender.objects.lifetimes import format_duration
from extender.objects.pods import format_time
from extender.simulate.history_objects import CHANGEABLE, cluster_objects
from extender.simulate.history_replay import HistoryReplay, Replayed
from extender.simulate.history_tasks import tasks_of
from extender.snapshot.files import each_object, objects_in

_OWN = ("history", "files", "days", "kubeconfig", "context")
_SHARED = ("config_file", "output")
_FIRST_WRITE_SECONDS = 10  # recording began at most this long before its first write
_FLAGS = (
    click.option("--history", is_flag=True, help="In place of a trace: replay this cluster's recorded days."),
    click.option(
        "-f",
        "--filename",
        "files",
        type=options.FILE,
        multiple=True,
        metavar="FILE",
        help="With --history: Nodes, ElasticQuotas or Queues to add, or to replace those of their names.",
    ),
    click.option("--days", type=click.IntRange(1, 400), metavar="N", help="With --history: only the last N days."),
    options.kubeconfig,
    options.context,
)


def with_history(of_a_trace: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags, and takes the command over if --history is given."""

    @functools.wraps(of_a_trace)
    def run(**given: Any) -> None:
        context = click.get_current_context()
        for each in context.command.params:
            is_given = context.get_parameter_source(each.name or "") is ParameterSource.COMMANDLINE
            if is_given and each.name not in _SHARED and (each.name in _OWN) != given["history"]:
                raise InputError(f"{each.opts[0]} {'does not go' if given['history'] else 'goes only'} with --history")
        history, files, days, kubeconfig, its_context = map(given.pop, _OWN)
        if history:
            _compare(Source(kubeconfig, its_context, config_file=given["config_file"]), files, days, given["output"])
        elif given["nodes_file"] is None:
            raise click.UsageError("give --nodes with a trace, or --history")
        else:
            of_a_trace(**given)

    flagged: Callable[..., None] = run
    for flag in reversed(_FLAGS):
        flagged = flag(flagged)
    return flagged


def _compare(source: Source, files: Sequence[Path], days: int | None, output: str) -> None:
    # Imported here, because a trace should not wait for the Kubernetes client.
    from extender.cli.history_source import note_cuts, read_details

    changes = [change for path in files for change in _changes_in(path)]
    details = [each for each in read_details(source, everywhere=True) if each.head.totals.since]
    if not details:
        raise InputError("no history is recorded yet; `gangway doctor` says whether Gangway can write it")
    snapshot, _ = source.read()
    snapshot.require_room()
    if unread := [kind.resource for kind in CHANGEABLE if not snapshot.sees(kind)]:
        raise InputError(f"a replay needs the quotas, and you may not list {unread[0]}")
    # Every namespace's record must be whole, or the others would meet less competition than they did.
    ends, cut = max(each.head.totals.through for each in details), max(note_cuts(details).values(), default=0)
    jobs = [job for detail in details for job in detail.jobs()]
    first_seen = min(each.head.totals.since for each in details)
    begins = max(cut, first_seen - _FIRST_WRITE_SECONDS, ends - days * DAY if days else 0)
    tasks = tasks_of(jobs, begins, ends)
    replay = HistoryReplay(cluster_objects(snapshot, changes), snapshot.config, begins)
    terminal = Console(stderr=True)
    with Progress(console=terminal, transient=True, disable=not terminal.is_terminal) as progress:
        replayed = replay.play(
            tasks, ends, functools.partial(progress.advance, progress.add_task("", total=len(tasks)))
        )

    measured, by_team = [each for each in replayed if not each.task.had_started], defaultdict(list)
    if not measured:
        raise InputError(f"no work has come or waited since {shown(begins)}, so there are no waits to compare")
    for each in measured:
        by_team[each.task.team].append(each)
    teams, everyone = [{"team": team, **_waits(its)} for team, its in sorted(by_team.items())], _waits(measured)
    nodes = len(
        {raw["metadata"]["name"] for raw in (*snapshot.of(NODES), *(it for kind, it in changes if kind == NODES))}
    )
    if output == "json":
        setting = {"mode": "history", "from": format_time(begins), "until": format_time(ends), "nodes": nodes}
        print_json(setting | {"teams": teams, "all": everyone})
        return
    say(f"{nodes:,} nodes; {len(measured):,} jobs from {shown(begins)} to {shown(ends)}")
    header = ["TEAM", "JOBS", *(f"{side}-{name}" for name in ("MEAN", "P90", "UNSTARTED") for side in ("REAL", "SIM"))]
    print_table(header, [_cells(each) for each in (*teams, {"team": "(all)", **everyone})])


def _changes_in(path: Path) -> list[tuple[Kind, Raw]]:
    documents = read_documents(path)
    for where, raw in each_object(documents, str(path)):
        if not objects_in([raw], CHANGEABLE, str(path)):
            raise InputError(f"{where}: -f takes only Nodes, ElasticQuotas and Volcano's Queues")
    changes = objects_in(documents, CHANGEABLE, str(path))
    if not changes:
        raise InputError(f"{path}: holds no Node, ElasticQuota or Queue")
    for kind, raw in changes:
        if kind == NODES and not raw.get("status", {}).get("allocatable"):
            raise InputError(f"{path}: Node {raw['metadata']['name']} has no status.allocatable, so it has no room")
    return changes


def _waits(replayed: list[Replayed]) -> Raw:
    def figures(waits: list[float], unstarted: int) -> Raw:
        mean, high = round(fmean(waits), 1), round(float(np.percentile(waits, 90)), 1)
        return {"meanWaitSeconds": mean, "p90WaitSeconds": high, "neverStarted": unstarted}

    tasks = [each.task for each in replayed]
    return {
        "jobs": len(replayed),
        "real": figures([each.real_wait for each in tasks], sum(not each.members[0].pod.started for each in tasks)),
        "simulated": figures([each.waited for each in replayed], sum(not each.has_started for each in replayed)),
    }


def _cells(team: Raw) -> list[object]:
    sides = (team["real"], team["simulated"])
    waits = [format_duration(round(side[key])) for key in ("meanWaitSeconds", "p90WaitSeconds") for side in sides]
    return [team["team"], team["jobs"], *waits, *(side["neverStarted"] for side in sides)]
