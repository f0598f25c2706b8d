"""`gangway hold`."""

import click

from extender.cli import intervening
from extender.cli.reading import Source
from extender.objects.interventions import Action


@click.command()
@click.option("--reason", default="", metavar="TEXT", help="Shown to the work's owners.")
@click.option("--for", "duration", default="", metavar="DURATION", help="Such as 90m or 2d. Default: until `resume`.")
@intervening.flags
def command(source: Source, target: tuple[str, ...], reason: str, duration: str, dry_run: bool) -> None:
    """Keep a workload's or a team's pods from starting. They keep their age, and what runs goes on.

    \b
    gangway hold job/sweep -n vision --reason 'it fills the shared disk'
    gangway hold team/vision --for 4h
    """
    intervening.order(source, target, Action.HOLD, reason, duration, dry_run=dry_run)
