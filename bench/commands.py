"""How long `why -A`, `doctor` and `fit` take on a large snapshot, against `snapshot` on the same file.

    python -m bench.commands [--size 2000]

The cluster has that many nodes, all full, and as many gangs and lone pods that wait.
"""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from bench.report import Report, json_option
from extender.memory.objects import node, pod, pod_group

_POOLS = 4
_TEAMS = 50


def cluster(size):
    rng = random.Random(0)

    def asks(number):
        return {"namespace": f"team-{number % _TEAMS}", "nodeSelector": {"pool": str(rng.randrange(_POOLS))}}

    for number in range(size):
        yield node(f"n{number}", 8, labels={"pool": str(number % _POOLS), "rack": f"r{number // 16}"})
        yield pod(f"running-{number}", 8, nodeName=f"n{number}") | {"status": {"phase": "Running"}}
        yield pod(f"lone-{number}", rng.choice([1, 2, 4]), labels={"app": f"lone-{number}"}, **asks(number))
        name, members, gpus, shared = f"gang-{number}", rng.choice([2, 2, 4]), rng.choice([4, 8]), asks(number)
        yield pod_group(name, members, namespace=shared["namespace"])
        yield from (pod(f"{name}-{member}", gpus, group=name, **shared) for member in range(members))


def cpu_seconds(*arguments):
    """Processor time, which others on the machine disturb less than they do the clock."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([sys.executable, "-m", "extender", *map(str, arguments)], capture_output=True, text=True)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        raise click.ClickException(f"{arguments[0]} failed: {done.stderr}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@click.command(help=__doc__)
@click.option("--size", default=2000, help="Nodes, gangs and lone pods: so many of each.")
@click.option("--runs", default=3, help="The fastest of so many counts.")
@json_option
def main(size, runs, json_file):
    report = Report(json_file)
    with tempfile.TemporaryDirectory() as folder:
        given, saved, job = (Path(folder, name) for name in ("given.json", "saved.json", "job.json"))
        given.write_text(json.dumps(list(cluster(size))))
        job.write_text(json.dumps([pod_group("new", 2), pod("new-0", 8, group="new"), pod("new-1", 8, group="new")]))
        # An installed package has its bytecode, so no timed run should have to compile, whatever the shell says.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(Path(folder, "bytecode"))
        cpu_seconds("snapshot", saved, f"--snapshot={given}")
        commands = {"snapshot": [given], "why": ["-A"], "doctor": [], "fit": ["-f", job]}
        times = {name: [] for name in commands}
        for _ in range(1 + runs):  # in turns, since the machine's speed drifts; the first round compiles
            for name, flags in commands.items():
                times[name].append(cpu_seconds(name, *flags, f"--snapshot={saved}"))
        base = min(times.pop("snapshot"))
        for name, seconds in ((name, min(each)) for name, each in times.items()):
            report.add(name, seconds / base, "snapshot", ("at most", 2), f"{seconds:.2f} s against {base:.2f} s")
    report.show()


if __name__ == "__main__":
    main()
