"""`gangway quotas`."""

from collections.abc import Iterator

import click

from extender.cli import reading
from extender.cli.printing import print_json, print_table, print_unchecked, say
from extender.cli.reading import Source
from extender.cli.status_api import read_leader, read_teams
from extender.objects.kinds import Raw
from extender.objects.quantity import format_amount
from extender.why.words import span

_AMOUNTS = {
    "USED": "used",
    "MIN": "min",
    "MAX": "max",
    "FAIR": "fairShare",
    "BORROWED": "borrowed",
    "WAITING": "waiting",
}
_ONLY_WITH_QUOTAS = ("PARENT", "WEIGHT", "MIN", "MAX")


@click.command()
@reading.with_source(without=("scheduler_config",))
@reading.output
def command(source: Source, output: str) -> None:
    """List each team's use, share, borrowed room and waiting work. The team with the least comes first.

    A team is a quota, or a namespace that has none. SHARE is its largest part of any one kind of device, and RECENT
    the same on average of late. FAIR is what it would have if all the room were dealt out now. BORROWED is its use
    above MIN, or where no min applies, above FAIR. PODS and LONGEST are of the work that waits.

    With --url, only the running service is asked. Without, RECENT is known only from the pods that still run.

    A user who may read only one namespace gets its own teams, as the service last published them.
    """
    unread: dict[str, str] = {}
    whose = ""
    if source.url:
        read_leader(source.url, source.timeout)
        teams = read_teams(source.url, source.timeout)
    else:
        # Imported here, because --url needs no engine.
        from extender.engine.reports.teams import team_reports
        from extender.snapshot.replay import Replay
        from extender.why.tenant_view import required_view, team_rows

        snapshot, namespace = source.read()
        unread = snapshot.survey.unread
        if snapshot.sees_room:
            teams = list(filter(None, team_reports(Replay(snapshot).engine)))
        else:
            teams = team_rows(required_view(snapshot, namespace), snapshot.survey.taken_at)
            whose = f"of namespace {namespace} "
    if output == "json":
        print_json({"items": teams, "notChecked": unread})
        return
    if lines := [line for team in teams for line in _lines(team)]:
        left_out = () if any(team["quota"] for team in teams) else _ONLY_WITH_QUOTAS
        header = [heading for heading in lines[0] if heading not in left_out]
        print_table(header, [[line[heading] for heading in header] for line in lines])
    else:
        say(f"No team {whose}has a quota, uses a device or has a pod waiting.", err=True)
    print_unchecked(unread, err=True)


def _lines(team: Raw) -> Iterator[dict[str, object]]:
    for resource, amounts in (team["resources"] or {"": {}}).items():
        yield {
            "TEAM": team["name"],
            "PARENT": team["parent"],
            "WEIGHT": f"{team['weight'] or 0:g}",
            "SHARE": f"{team['share'] or 0:.0%}",
            "RECENT": None if team["recentShare"] is None else f"{team['recentShare']:.1%}",
            "RESOURCE": resource,
            **{
                heading: None if amounts.get(key) is None else format_amount(resource, amounts[key])
                for heading, key in _AMOUNTS.items()
            },
            "PODS": team["waitingPods"],
            "LONGEST": None if team["waitingSeconds"] is None else span(team["waitingSeconds"]),
        }
