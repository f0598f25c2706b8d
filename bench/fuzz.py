"""Runs the engine's property tests on more seeds than CI does.

python -m bench.fuzz --seed 1000 --count 2000
python -m bench.fuzz --storm constraints --seed 1017 --trace
"""

import click

from tests.kit.constraint_fuzzer import ConstraintFuzzer
from tests.kit.deadline_fuzzer import DeadlineFuzzer
from tests.kit.dra.fuzzer import DeviceFuzzer
from tests.kit.fuzzer import Fuzzer
from tests.kit.odd_fuzzer import OddFuzzer
from tests.kit.quota_storm import QuotaStorm
from tests.kit.role_fuzzer import RoleFuzzer
from tests.kit.traced import traced

STORMS = {
    "faults": Fuzzer,
    "constraints": ConstraintFuzzer,
    "odd": OddFuzzer,
    "devices": DeviceFuzzer,
    "deadlines": DeadlineFuzzer,
    "roles": RoleFuzzer,
    "quotas": QuotaStorm,
}


@click.command(help="Print each seed that breaks an invariant, and exit with 1 if there is one.")
@click.option("--storm", "storms", type=click.Choice(list(STORMS)), multiple=True, default=list(STORMS))
@click.option("--seed", "first", default=0, help="The first seed.")
@click.option("--count", default=200, help="How many seeds to run, of each storm.")
@click.option("--trace", is_flag=True, help="Run only the first seed, and print all that happens.")
def main(storms, first, count, trace):
    failed = 0
    for storm in storms:
        if trace:
            STORMS[storm](first, traced(STORMS[storm].MODEL)).run()
            continue
        for seed in range(first, first + count):
            try:
                STORMS[storm](seed).run()
            except Exception as error:
                failed += 1
                click.echo(f"--storm {storm} --seed {seed}: {type(error).__name__}: {error}")
        click.echo(f"{storm}: ran {count} seeds")
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
