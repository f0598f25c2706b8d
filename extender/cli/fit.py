"""`gangway fit`."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from extender.cli import options, reading
from extender.cli.printing import listed, print_json, print_reason, print_unchecked, say
from extender.cli.reading import Source
from extender.documents import InputError
from extender.objects.reasons import Code, Trait
from extender.objects.words import counted

if TYPE_CHECKING:
    from extender.fit.forecast import Forecast

_MOST_NODES_SHOWN = 20
_OUTCOMES = {Code.CREATE_REFUSED: "be refused", Code.NEVER_COMPLETE: "never start", Code.UNDETERMINED: "perhaps start"}


@click.command()
@click.option(
    "-f",
    "--filename",
    "files",
    type=options.FILE,
    multiple=True,
    required=True,
    metavar="FILE",
    help="Manifests, or - for standard input; may be repeated.",
)
@reading.with_source(without=("url",))
@reading.output
def command(source: Source, files: tuple[Path, ...], output: str) -> None:
    """Say whether workloads would start now, where, and at whose expense.

    Takes Pod, PodGroup, Job, CronJob, Deployment, ReplicaSet, ReplicationController, StatefulSet, DaemonSet, JobSet,
    LeaderWorkerSet, TrainJob, RayCluster, RayJob, RayService, RayCronJob, Volcano's Job and CronJob, MPIJob,
    PyTorchJob, TFJob, XGBoostJob, PaddleJob, JAXJob and ComputeDomain.

    Nodes in the files are added first. With only Nodes, it says which of the waiting pods would then start.

    A user who may read only one namespace is told whether its quota allows them, and whether any node could take them.

    Writes nothing. Exits with 0 if all would start, 1 if not, and 2 if it cannot tell.
    """
    # Imported here, because neither --help nor completion should wait for the engine.
    from extender.fit.own_view import try_out_as_tenant
    from extender.fit.trial import try_out
    from extender.fit.workloads import read_submission

    snapshot, namespace = source.read()
    submission = read_submission(files, namespace, snapshot)
    fit = try_out(snapshot, submission) if snapshot.sees_room else try_out_as_tenant(snapshot, submission, namespace)
    if output == "json":
        items = [forecast.as_json() for forecast in fit.forecasts]
        rest = {"overtakes": fit.overtaken, "notes": fit.notes, "notChecked": submission.unchecked}
        print_json({"starts": fit.starts, "items": items, **rest})
    else:
        for forecast in fit.forecasts:
            _print(forecast)
        if fit.overtaken:
            say(listed(fit.overtaken), lead="Takes the room of:", colour="yellow")
        for note in fit.notes:
            say(note, lead="Note:")
        print_unchecked(submission.unchecked)
    if not snapshot.sees_room and all(each.reason and each.reason.has(Trait.VAGUE) for each in fit.forecasts):
        raise InputError("whether it would start now cannot be told without reading all nodes and pods")
    if not fit.starts:
        raise SystemExit(1)


def _print(forecast: "Forecast") -> None:
    by_node = defaultdict(list)
    for pod, node in sorted(forecast.placements.items()):
        by_node[node].append(pod)
    placed = len(forecast.placements)
    share = counted(placed, "pod") if placed == forecast.pods else f"{placed} of {forecast.pods} pods"
    where = f"{forecast.subject}: {share} on {counted(len(by_node), 'node')}"
    if not forecast.reason:
        say(where, lead="Would start after evictions:" if forecast.victims else "Would start:", colour="green")
    else:
        outcome = "start only in part" if 0 < placed < forecast.pods else _OUTCOMES.get(forecast.reason.code, "wait")
        say(where if placed else forecast.subject, lead=f"Would {outcome}:", colour="red")
    for node in sorted(by_node)[:_MOST_NODES_SHOWN]:
        say(f"{node}: {listed(by_node[node])}", indent=2)
    if len(by_node) > _MOST_NODES_SHOWN:
        say(f"and {len(by_node) - _MOST_NODES_SHOWN} more nodes; -o json lists all", indent=2)
    if forecast.victims:
        say(listed(forecast.victims), lead="Evicts:", indent=2, colour="yellow")
    if forecast.reason:
        print_reason(forecast.reason, indent=2)
