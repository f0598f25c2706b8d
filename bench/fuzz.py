"""Runs the storm on more seeds than CI does.

python -m bench.fuzz --seed 1000 --count 2000 --jobs 2
python -m bench.fuzz --seed 1017 --count 1 --trace
"""

import multiprocessing
from collections import defaultdict

import click

from tests.kit.storm.findings import Check
from tests.kit.storm.run import play
from tests.kit.storm.script import script_of
from tests.kit.storm.shrink import shrink, story_of

_MOST_SEEDS_NAMED = 12


def findings_of(seed):
    return seed, list(play(script_of(seed)).findings.values())


@click.command(help="Say which invariants break, and tell a short story of each. Exit with 1 if any does.")
@click.option("--seed", "first", default=0, help="The first seed.")
@click.option("--count", default=200, help="How many seeds to run.")
@click.option("--jobs", default=1, help="How many processes run them.")
@click.option("--check", "only", type=click.Choice(Check, case_sensitive=False), help="Tell only of this check.")
@click.option("--stories/--no-stories", default=True, help="Shrink the first failure of each check, and tell it.")
@click.option("--trace", is_flag=True, help="Run only the first seed, and print all that happens once it is shrunk.")
def main(first, count, jobs, only, stories, trace):
    seeds, failing = range(first, first + (1 if trace else count)), defaultdict(list)
    with multiprocessing.Pool(jobs) as pool:
        for seed, findings in pool.imap(findings_of, seeds):
            for finding in findings:
                failing[finding.check].append(seed)
                click.echo(f"seed {seed}: {finding}")
    told = [check for check in failing if only in (None, check)]
    if trace and not told:
        play(script_of(first), trace=True)
    for check in told if stories or trace else ():
        script = shrink(script_of(failing[check][0]), check)
        if trace:
            play(script, until=check, trace=True)
        click.echo(f"\n{story_of(script, check)}")
    click.echo(f"\nRan {len(seeds)} seeds.")
    for check in filter(failing.__contains__, Check):
        named = " ".join(map(str, failing[check][:_MOST_SEEDS_NAMED]))
        click.echo(f"{check} [{check.name.lower()}]: broken in {len(failing[check])}, such as {named}")
    raise SystemExit(bool(failing))


if __name__ == "__main__":
    main()
