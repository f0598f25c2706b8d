"""A run as JSON, and that as a story, a table or CSV."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime

from extender.cli import spreadsheet
from extender.cli.printing import listed, print_table, say
from extender.cli.times import shown
from extender.history.jobs import Job, Run
from extender.history.records import Evictor, Outcome
from extender.objects.kinds import Raw
from extender.objects.lifetimes import format_duration
from extender.objects.pods import format_time
from extender.objects.words import counted
from extender.planning import rights

_GROUNDS = {
    rights.PREEMPT.key: "for {}, of higher priority",
    rights.RECLAIM.key: "for {}, which took back what its quota had lent",
    rights.CONSOLIDATE.key: "to be moved out of the way of {}",
    rights.ROTATE.key: "for {}, whose turn had come",
    rights.RECALL.key: "from room that it had been lent",
    rights.RESTART.key: "so that its gang could start again whole",
    Evictor.SCHEDULER: "by its scheduler's preemption",
    Evictor.API: "through the Eviction API, as by a drain",
    Evictor.KUBELET: "by its kubelet",
    Evictor.TAINT: "for a taint on its node",
}
_ENDINGS = {
    Outcome.SUCCEEDED: "Succeeded",
    Outcome.FAILED: "Failed",
    Outcome.TIME_LIMIT: "Reached its time limit",
    Outcome.EVICTED: "Ended",
    Outcome.NODE_LOST: "Was lost with its node",
    Outcome.DELETED: "Was deleted",
    Outcome.UNKNOWN: "Went while Gangway was down; last seen",
}


def run_report(job: Job, run: Run, evictors: Mapping[str, str]) -> Raw:
    waiter = run.longest_waiter
    evictions = Counter(
        (pod.eviction.ground, evictors.get(pod.eviction.for_pod)) for pod in run.pods if pod.eviction is not None
    )
    return {
        "namespace": job.namespace,
        "name": job.name,
        "team": run.members[0].record.team,
        "scheduler": run.members[0].record.scheduler,
        "pods": len(run.pods),
        "came": format_time(run.came),
        "started": format_time(run.started) if run.started else None,
        "ended": format_time(run.ended) if run.ended else None,
        "waitSeconds": round(run.wait_of(waiter), 1),
        "waitedFor": dict(sorted(waiter.waited.items(), key=lambda item: -item[1])),
        "runSeconds": round(max((run.ended or run.seen_at) - run.started, 0), 1) if run.started else None,
        "nodes": run.nodes,
        "failedNodes": run.failed_nodes,
        "evictions": [{"ground": ground, "for": name, "pods": count} for (ground, name), count in evictions.items()],
        "outcome": str(run.outcome),
        "podOutcomes": dict(Counter(str(pod.outcome) for pod in run.pods if pod.outcome)),
        "devices": [
            {"resource": resource, "model": model, "deviceHours": round(seconds / 3600, 6)}
            for (resource, model), seconds in sorted(run.device_seconds.items())
        ],
    }


def print_story(reports: list[Raw]) -> None:
    """Job by job, each with its runs in order."""
    for key in dict.fromkeys((each["namespace"], each["name"]) for each in reports):
        runs = sorted((each for each in reports if (each["namespace"], each["name"]) == key), key=lambda it: it["came"])
        latest = runs[-1]
        say(f"in {key[0]} (team {latest['team']}, scheduler {latest['scheduler']})", lead=key[1])
        for run in runs:
            for moment, text in _story(run):
                say(f"{shown(moment)}  {text}", indent=2)
        used: Counter[tuple[str, str]] = Counter()
        for device in (device for run in runs for device in run["devices"]):
            used[device["resource"], device["model"]] += device["deviceHours"]
        if used:
            say(
                ", ".join(f"{hours:.2f} of {_device(*it)}" for it, hours in used.items()),
                lead="Device hours:",
                indent=2,
            )


def _story(run: Raw) -> Iterator[tuple[str, str]]:
    verb = "waited" if run["started"] or run["ended"] else "has waited"
    reasons = ", ".join(f"{code} {_span(seconds)}" for code, seconds in run["waitedFor"].items() if seconds >= 1)
    wait = f", and {verb} {_span(run['waitSeconds'])}{f' ({reasons})' * bool(reasons)}"
    yield run["came"], f"Came with {counted(run['pods'], 'pod')}{wait * (run['waitSeconds'] >= 1)}."
    if run["started"]:
        so_far = f", and has run for {_span(run['runSeconds'])}" * (not run["ended"])
        yield run["started"], f"Started on {listed(run['nodes'])}{so_far}."
    facts = [
        f"{counted(each['pods'], 'pod').capitalize()} evicted "
        + _GROUNDS.get(each["ground"], f"by {each['ground']}").replace("{}", each["for"] or "other work")
        for each in run["evictions"]
    ]
    if nodes := run["failedNodes"]:
        facts.append(f"Failed {'node' if len(nodes) == 1 else 'nodes, in order'}: {listed(nodes)}")
    if run["ended"]:
        after = f"after {_span(run['runSeconds'])}" if run["started"] else "before it started"
        each_pod = ", ".join(f"{count} {outcome}" for outcome, count in run["podOutcomes"].items())
        facts.insert(0, f"{_ENDINGS[run['outcome']]} {after}{f' ({each_pod})' * (len(run['podOutcomes']) > 1)}")
    if facts:
        yield run["ended"] or run["started"] or run["came"], f"{'. '.join(facts)}."


def print_list(reports: list[Raw], *, with_namespaces: bool) -> None:
    header = ["NAMESPACE", "NAME", "PODS", "CAME", "WAITED", "REASON", "RAN", "NODES", "DEVICE-HOURS", "OUTCOME"]
    rows = [
        [
            run["namespace"],
            run["name"],
            run["pods"],
            f"{datetime.fromisoformat(run['came']).astimezone():%Y-%m-%dT%H:%M}",
            _span(run["waitSeconds"]),
            next(iter(run["waitedFor"]), None),
            _span(run["runSeconds"]) if run["started"] else None,
            len(run["nodes"]),
            "+".join(f"{each['deviceHours']:.2f}" for each in run["devices"]),
            run["outcome"],
        ]
        for run in reports
    ]
    print_table(header[not with_namespaces :], [row[not with_namespaces :] for row in rows])


def print_csv(reports: list[Raw]) -> None:
    """A row for each run and model, so that the hours can be summed."""
    plain = ("namespace", "name", "team", "scheduler", "pods", "came", "started", "ended", "outcome")
    header = [*plain, "wait_seconds", "waited_for", "nodes", "failed_nodes", "evicted", "evicted_for"]
    rows = (
        [
            *(run[key] for key in (*plain, "waitSeconds")),
            *(" ".join(run[key]) for key in ("waitedFor", "nodes", "failedNodes")),
            " ".join(each["ground"] for each in run["evictions"]),
            ", ".join(each["for"] for each in run["evictions"] if each["for"]),
            *(device.get(key) for key in ("resource", "model", "deviceHours")),
        ]
        for run in reports
        for device in run["devices"] or [{}]
    )
    spreadsheet.print_csv([*header, "resource", "model", "device_hours"], rows)


def _device(resource: str, model: str) -> str:
    return f"{resource} ({model})" if model else resource


def _span(seconds: float) -> str:
    return format_duration(round(seconds / 60) * 60 if seconds >= 3600 else round(seconds))
