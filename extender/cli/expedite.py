"""`gangway expedite`."""

import click

from extender.cli import intervening
from extender.cli.reading import Source
from extender.objects.interventions import Action


@click.command()
@click.option("--reason", default="", metavar="TEXT", help="Shown to the work's owners.")
@click.option("--for", "duration", default="1d", metavar="DURATION", help="Such as 90m or 2d. Default: 1d.")
@intervening.flags
def command(source: Source, target: tuple[str, ...], reason: str, duration: str, dry_run: bool) -> None:
    """Make a workload or a team next, within its quota and its priority. Nobody is evicted for that.

    \b
    gangway expedite jobset/train -n vision --reason 'the paper is due'
    gangway expedite team/vision --for 4h

    A workload counts at the size that it has now. If it grows, it goes back to its place.
    """
    intervening.order(source, target, Action.EXPEDITE, reason, duration, dry_run=dry_run)
