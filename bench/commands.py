"""Times each command and each status route on a real control plane, against kubectl in the same run.

    python -m bench.commands [--size small|large]... [--against CHECKOUT] [--only REGEX] [--seed N]

Small is 20 nodes and 60 waiting pods. Large is 5,000 and 50,000. Ratios are of processor time, which others on the
machine disturb less than they do the clock. On the large cluster the other checkout runs only `why POD`.
"""

import contextlib
import json
import os
import re
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click

from bench import routes
from bench.busy_cluster import RACK, Workloads, busy_cluster, job
from bench.report import Report, json_option
from tests.kit.harness import MissingPrograms
from tests.kit.harness.programs import program

_HERE = Path(__file__).parents[1]
_WHY_POD = "why POD"


class Size(NamedTuple):
    nodes: int
    waiting_pods: int
    kubectl: str
    runs: int  # the fastest counts


SIZES = {"small": Size(20, 60, "get pods -A", 3), "large": Size(5000, 50_000, "get pods -A -o json", 1)}


class Took(NamedTuple):
    cpu: float
    clock: float

    def __str__(self):
        return f"{self.cpu:.2f} s ({self.clock:.2f} by the clock)"


class Failed(Exception):
    pass


def command_lines(workloads, folder, url):
    """By title. Between them they leave the cluster as it was."""
    gang, sweep = workloads.in_the_middle("job"), workloads.in_the_middle("sweep")
    (manifest := folder / "job.json").write_text(json.dumps(job(gang._replace(name="new"))))
    its_job = f"job/{gang.name} -n {gang.namespace}"
    plain = ("why -A", "doctor", "gangs -A", "nodes", "quotas", "reservations", "usage", "history -A")
    return {
        # These come first, so that the lists which the service keeps for a while are gone when the routes are timed.
        **{f"{line} --url": f"{line} --url {url}" for line in ("gangs -A", "nodes", "quotas", "reservations")},
        "--help": "--help",
        "completion bash": "completion bash",
        "completing a flag": "completion kubectl --answer -- why --",
        _WHY_POD: f"why {sweep.pod_name(sweep.pods - 1)} -n {sweep.namespace}",
        f"{_WHY_POD} of a gang": f"why {gang.pod_name(0)} -n {gang.namespace}",
        **{line: line for line in plain},
        "history JOB": f"history {its_job}",
        "fit": f"fit -f {manifest}",
        "snapshot": f"snapshot {folder / 'snapshot.json'}",
        "hold": f"hold {its_job}",
        "expedite": f"expedite {its_job} --dry-run",
        "resume": f"resume {its_job}",
        "reserve": f"reserve new --from +3d --for 1h -l {RACK}=rack-1 --maintenance --dry-run",
    }


class Timer:
    def __init__(self, kubeconfig, folder):
        # An installed package has its bytecode, and the harness's own setting for numpy is not a user's.
        unset = ("PYTHONDONTWRITEBYTECODE", "OPENBLAS_NUM_THREADS")
        self._folder = folder
        self._env = {key: value for key, value in os.environ.items() if key not in unset} | {
            "KUBECONFIG": str(kubeconfig),
            "KUBECACHEDIR": str(folder / "kubectl"),
            "PYTHONPYCACHEPREFIX": os.environ.get("PYTHONPYCACHEPREFIX", str(folder / "bytecode")),
        }

    def kubectl(self, line):
        return self._run([program("kubectl"), *shlex.split(line)], self._folder)

    def gangway(self, checkout, line):
        return self._run([sys.executable, "-m", "extender", *shlex.split(line)], checkout)

    def compile(self, checkout):
        """With the libraries, which a command that fails for want of a cluster imports as well."""
        self._run([sys.executable, "-m", "compileall", "-q", "extender"], checkout)
        with contextlib.suppress(Failed):
            self.gangway(checkout, f"why --kubeconfig {self._folder / 'none'}")

    def _run(self, command, folder):
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=self._env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        clock, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
        if done.returncode not in (0, 1) or b"Traceback" in done.stderr:
            raise Failed(f"{shlex.join(command)}: {done.stderr.decode()}")
        return Took(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, clock)


def time_commands(report, name, timer, lines, against):
    """Returns kubectl's time."""
    size, kubectl = SIZES[name], []
    ours, theirs = ({title: [] for title in lines} for _ in range(2))
    timer.kubectl("get namespaces")  # fills its cache of discovery
    for checkout in filter(None, (_HERE, against)):
        timer.compile(checkout)
    for _ in range(size.runs):  # in turns, since the machine's speed drifts
        kubectl.append(timer.kubectl(size.kubectl))
        for title, line in lines.items():
            ours[title].append(timer.gangway(_HERE, line))
            if against and (name == "small" or title == _WHY_POD):
                with contextlib.suppress(Failed):  # it may lack the command
                    theirs[title].append(timer.gangway(against, line))
    yardstick = _fastest(kubectl)
    report.add(f"{name}: kubectl {size.kubectl}", 1, "kubectl", detail=str(yardstick))
    for title in lines:
        took, other = _fastest(ours[title]), _fastest(theirs[title])
        detail = f"{took}, {took.clock / yardstick.clock:.2f} of kubectl's clock"
        detail += f"; {took.cpu / other.cpu:.2f} of the other's {other}" if other else ""
        if name == "small":  # or half of what the other checkout takes
            goal = ("at most", max(3, round(other.cpu / 2 / yardstick.cpu, 2) if other else 0))
        else:
            goal = ("at most", 2) if title.startswith(_WHY_POD) else None
        report.add(f"{name}: {title}", took.cpu / yardstick.cpu, "kubectl", goal, detail)
    return yardstick


def _fastest(runs):
    return Took(*map(min, zip(*runs, strict=True))) if runs else None


def measure(report, name, against, only, seed):
    workloads = Workloads(SIZES[name].nodes, SIZES[name].waiting_pods, seed)
    with busy_cluster(workloads) as cluster, tempfile.TemporaryDirectory() as folder:
        report.note(f"Kubernetes {cluster.plane.version}: the {name} cluster is up")
        lines = command_lines(workloads, Path(folder), cluster.gangway.status_url)
        wanted = {title: line for title, line in lines.items() if re.search(only, title)}
        yardstick = time_commands(report, name, Timer(cluster.plane.kubeconfig, Path(folder)), wanted, against)
        routes.time_routes(report, name, cluster, workloads, yardstick.cpu, only)


@click.command(help=__doc__.partition("\n")[0])
@click.option("--size", "sizes", type=click.Choice(list(SIZES)), multiple=True, help="Default: both.")
@click.option("--against", type=click.Path(exists=True, file_okay=False), help="Another checkout, to compare with.")
@click.option("--only", default="", metavar="REGEX", help="Only the commands and routes whose titles match.")
@click.option("--seed", default=0, help="Another gives other workloads.")
@json_option
def main(sizes, against, only, seed, json_file):
    report = Report(json_file)
    try:
        for name in sizes or SIZES:
            measure(report, name, against, only, seed)
    except (MissingPrograms, Failed) as error:
        raise click.ClickException(str(error)) from None
    finally:
        if report.rows:
            report.show()


if __name__ == "__main__":
    main()
