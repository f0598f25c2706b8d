"""`gangway resume`."""

import click

from extender.cli import intervening
from extender.cli.printing import say
from extender.cli.reading import Source
from extender.why.intervening import orders_about


@click.command()
@intervening.flags
def command(source: Source, target: tuple[str, ...], dry_run: bool) -> None:
    """End a hold or an expedite. The work has the place that its age gives it.

    \b
    gangway resume job/sweep -n vision
    gangway resume team/vision

    Exits with 1 if it was neither held nor expedited by that name.
    """
    inventory, namespace, meant = intervening.read(source, target, dry_run=dry_run)
    orders = orders_about(inventory, namespace, meant)
    for each in orders:
        if not dry_run:
            intervening.write(source, each.namespace, each.name, None)
        verb = "would no longer be" if dry_run else "is no longer"
        say(lead=f"{each.target} {verb} {intervening.in_words(each)}.")
    if not orders:
        say(f"{'/'.join(target)} is neither held nor expedited in namespace {namespace}.", err=True)
    for each in inventory.cluster.interventions.unexpired(inventory.now):
        is_left = each.namespace == namespace and each not in orders
        if is_left and (meant.is_team or not each.workloads or not orders):
            say(f"{each.target} is still {intervening.in_words(each)}.", indent=2, err=not orders)
    raise SystemExit(0 if orders else 1)
