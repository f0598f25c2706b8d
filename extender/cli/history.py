"""`gangway history`."""

from contextlib import suppress

import click

from extender.cli import reading, spreadsheet
from extender.cli.history_reports import print_csv, print_list, print_story, run_report
from extender.cli.history_source import NOT_OF_HISTORY, Forbidden, note_cuts, read_details
from extender.cli.printing import print_json, say
from extender.cli.reading import Source
from extender.documents import InputError
from extender.history.jobs import Job, Run
from extender.history.reading import Detail
from extender.objects.pods import format_time
from extender.snapshot.owner_kinds import WELL_KNOWN
from extender.snapshot.survey import OwnerKind

_KINDS = (
    *WELL_KNOWN,
    OwnerKind(kind="Pod", names=["po"]),
    OwnerKind(kind="Gang", names=["podgroup", "podgroups", "pg"]),
)
_RUNS_SHOWN = 20


@click.command()
@click.argument("target", metavar="[KIND/NAME]", required=False)
@click.option(
    "--last", type=click.IntRange(1), metavar="N", help=f"The latest N runs. Default: {_RUNS_SHOWN} in text, else all."
)
@reading.with_source(without=NOT_OF_HISTORY)
@reading.all_namespaces
@spreadsheet.output
def command(source: Source, target: str | None, last: int | None, all_namespaces: bool, output: str) -> None:
    """Tell what a job waited for, where it ran, who evicted it and how it ended. Times are in your zone.

    KIND is that of a pod's controller, such as job or deployment, or else gang, podgroup or pod. With no argument,
    it lists the latest runs. Exits with 1 if nothing of that name is recorded.
    """
    kind, _, name = (target or "").rpartition("/")
    if target is not None and (not name or (not kind and "/" in target)):
        raise InputError(f"{target!r} is not KIND/NAME, such as job/train")
    details = read_details(source, everywhere=all_namespaces)
    runs = [(job, run) for detail in details for job in _jobs(detail, kind.lower(), name) for run in job.runs]
    runs.sort(key=lambda each: each[1].ended or each[1].seen_at + each[1].came)  # what goes on comes last
    shown = runs[-(last or (_RUNS_SHOWN if output == "text" else len(runs))) :]
    evictors = _evictors(source, shown, details, has_all=all_namespaces) if target or output != "text" else {}
    reports = [run_report(job, run, evictors) for job, run in shown]
    if output == "csv":
        print_csv(reports)
    elif output == "text" and reports:
        print_story(reports) if target else print_list(reports, with_namespaces=all_namespaces)
    cuts = note_cuts(details)
    if output == "json":
        print_json({"items": reports, "cutBefore": {namespace: format_time(cut) for namespace, cut in cuts.items()}})
    if len(shown) < len(runs) and not last:
        say(f"These are the latest {len(shown)} of {len(runs)} runs; --last shows more.", err=True)
    if not runs:
        where = "any namespace" if all_namespaces else f"namespace {details[0].namespace}"
        say(f"Nothing is recorded{f' of {target}' * bool(target)} in {where}.", err=True)
        say("Only gangs and pods with devices are recorded, about ten seconds after they come.", err=True)
        raise SystemExit(1 if target else 0)


def _jobs(detail: Detail, kind: str, name: str) -> list[Job]:
    if not name:
        return detail.jobs()
    meant = {each.kind.lower() for each in _KINDS if each.answers_to(kind.partition(".")[0])}
    meant |= {kind.partition(".")[0], kind.partition(".")[0].removesuffix("s")}

    def is_meant(its_kind: str, its_name: str) -> bool:
        return its_name == name and (not kind or its_kind.lower() in meant)

    found = []
    for job in detail.jobs_mentioning(name):
        names = {("Gang", job.record.gang)}
        names |= {owner.partition("/")[::2] for member in job.members for owner in member.record.owners}
        if any(is_meant(*each) for each in names):
            found.append(job)
        elif members := [member for member in job.members if is_meant("Pod", member.pod.name)]:
            found.append(Job(job.namespace, job.seen_at, members))
    return found


def _evictors(source: Source, runs: list[tuple[Job, Run]], details: list[Detail], *, has_all: bool) -> dict[str, str]:
    """The work that pods were evicted for, by its pod's id, as far as this user may read its history."""
    wanted = {pod.eviction.for_pod for _, run in runs for pod in run.pods if pod.eviction and pod.eviction.for_pod}

    def named_in(details: list[Detail]) -> dict[str, str]:
        jobs = (job for detail in details for job in detail.jobs_with_pods(wanted))
        return {
            member.pod.id: f"{job.name} in {job.namespace}"
            for job in jobs
            for member in job.members
            if member.pod.id in wanted
        }

    found = named_in(details)
    if len(found) < len(wanted) and not has_all:
        with suppress(Forbidden):
            found = named_in(read_details(source, everywhere=True))
    return found
