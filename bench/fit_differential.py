"""`fit` and `why` against a real API server, controllers and scheduler, from random manifests.

    python -m bench.fit_differential

Each manifest goes to `fit` and is then applied. `fit` must exit with 0 just if the workload starts, and `why` must
find a cause for each pod that waits. A workload named wN-M is in cluster N: `--seed N --pods 1` repeats it.
"""

import itertools
import time

import click

from tests.kit.applying.trials import Trials
from tests.kit.harness import MissingPrograms, launch


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--pods", type=click.IntRange(1), default=3000, help="Rounded up to whole clusters.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Of the first cluster; the others count up from it.")
@click.option("--output", type=click.File("w"), default="-", help="Where each disagreement goes, as YAML.")
@click.option("--seconds", type=click.FloatRange(1), default=3600, help="Start no further cluster after so long.")
@click.option("--live", is_flag=True, help="The commands read the cluster, not a snapshot of it. Much slower.")
def main(pods, seed, output, seconds, live):
    deadline, last, shown = time.monotonic() + seconds, None, 0
    try:
        with launch() as cluster:
            trials, seeds = Trials(cluster, live), itertools.count(seed)
            tally, counts = trials.tally, trials.tally.counts
            while counts["pods"] < pods and time.monotonic() < deadline:
                trials.run(last := next(seeds))
                for line, account in tally.disagreements[shown:]:
                    click.echo(line)
                    output.write(f"---\n{account}")
                shown = len(tally.disagreements)
                click.echo(f"cluster {last}: {counts['pods']} pods so far", err=True)
            click.echo(f"Kubernetes {cluster.plane.version}, clusters {seed} to {last}")
    except MissingPrograms as error:
        raise click.ClickException(str(error)) from None
    click.echo(
        f"{counts['workloads']} workloads, {counts['gangs']} of them gangs; {counts['unsettled']} did not settle"
    )
    click.echo(f"{counts['pods']} pods asked for, {counts['made']} made, {counts['bound']} bound")
    click.echo("fit said: " + ", ".join(f"{code} {count}" for code, count in tally.codes.most_common()))
    if tally.disagreements:
        raise click.ClickException(f"disagreements: {len(tally.disagreements)}")
    click.echo("PASS")


if __name__ == "__main__":
    main()
