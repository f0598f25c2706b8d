"""What one freed GPU and one takeover cost behind a long queue, with a real kube-scheduler.

    python -m bench.long_queue [--pods N]... [--gate gated|ungated] [--measure NAME]...

Ten teams wait with one-GPU pods on a small, full cluster. Seven have all the GPUs and nearly all the waiting pods.
Three have no use and a few pods, at the front, the middle and the back of the scheduler's queue, and so get the turns.
"""

import itertools
import re
import tempfile
import time
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import click

from bench import population, trials
from bench.audit_log import GANGWAY, AuditLog
from bench.binds import watching_binds
from bench.report import Report, json_option
from tests.kit.harness import MissingPrograms, launch
from tests.kit.harness.gangway import read_metric
from tests.kit.harness.web import fetch

MEASURES = ("turn", "takeover")
NODES = 8
LARGE_TEAMS = [f"team-{number}" for number in range(7)]
SMALL_TEAMS = ("front", "middle", "back")
MOST_WRITES = 30
GATED_SECONDS, TAKEOVER_SECONDS = 1, 5
QUIET_SECONDS = 2.5  # outlasts the scheduler's longest backoff
PATIENCE_SECONDS = 900


class Sample(NamedTuple):
    seconds: float
    writes: Counter
    team: str = ""  # that got the GPU


class LongQueue:
    def __init__(self, cluster, audit):
        self._cluster, self._audit = cluster, audit
        self._running = []

    def fill_the_nodes(self):
        self._cluster.api.create_all(map(population.bare_node, range(NODES)))
        for team in SMALL_TEAMS:  # pods that are created in parallel would race to make it
            self._cluster.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": team}})
        for number, team in zip(range(NODES * population.GPUS), itertools.cycle(LARGE_TEAMS)):
            node = population.node_name(number // population.GPUS)
            self._cluster.api.create(population.device_pod(f"running-{number}", 1, namespace=team, nodeName=node))
            self._running.append((f"running-{number}", team))

    def submit(self, pods, few, spec):
        """`few` is what each small team has."""
        front, middle, back = ([team] * few for team in SMALL_TEAMS)
        bulk = list(itertools.islice(itertools.cycle(LARGE_TEAMS), pods - few * len(SMALL_TEAMS)))
        numbers = itertools.count()
        for teams in (front, bulk[: len(bulk) // 2], middle, bulk[len(bulk) // 2 :], back):
            batch = [population.device_pod(f"waiting-{next(numbers)}", 1, namespace=team, **spec) for team in teams]
            self._cluster.api.create_all(batch)
        self.settle()

    def settle(self):
        """Wait until nobody writes, and the scheduler tries no pod."""
        deadline, before = time.monotonic() + PATIENCE_SECONDS, None
        while before != (before := (self._audit.position, self._attempts())):
            if time.monotonic() > deadline:
                raise TimeoutError(f"the cluster did not come to rest:\n{self._cluster.describe()}")
            time.sleep(QUIET_SECONDS)

    def turn(self):
        position = self._audit.position
        with watching_binds(self._cluster, PATIENCE_SECONDS, PATIENCE_SECONDS) as wait_for:
            started = self._free_a_gpu()
            event = wait_for(1)
            seconds = time.perf_counter() - started
        self.settle()
        team = next((team for team in SMALL_TEAMS if team.encode() in event), "a large team")
        return Sample(seconds, self._audit.writes_since(position), team)

    def takeover(self):
        """The process is killed and started again, so it inherits all that a standby would."""
        gangway, position = self._cluster.gangway, self._audit.position
        gangway.kill()
        earlier = len(gangway.log())
        gangway.start(wait=False)

        def logged_at(words):
            found = re.search(rf"^(\S+) INFO +{words}", gangway.log()[earlier:], re.MULTILINE)
            return found and datetime.fromisoformat(found[1])

        scheduling = self._cluster.wait_until(lambda: logged_at("scheduling for"), "it schedules", PATIENCE_SECONDS)
        self.settle()
        writes = Counter({key: n for key, n in self._audit.writes_since(position).items() if key[0] == GANGWAY})
        return Sample((scheduling - logged_at("taking over")).total_seconds(), writes)

    def round_seconds(self):
        """From a freed GPU until the scheduler has tried every waiting pod once."""
        wanted = self._attempts() + self._scheduler_metric("scheduler_pending_pods")
        started = self._free_a_gpu()
        self._cluster.wait_until(lambda: self._attempts() >= wanted, "every pod has been tried", PATIENCE_SECONDS)
        seconds = time.perf_counter() - started
        self.settle()
        return seconds

    def _free_a_gpu(self):
        started = time.perf_counter()
        self._cluster.api.delete("pods", *self._running.pop())
        return started

    def _attempts(self):
        return self._scheduler_metric("scheduler_schedule_attempts_total")

    def _scheduler_metric(self, name):
        text = fetch(f"{self._cluster.scheduler.url}/metrics", tls=self._cluster.plane.certificates.client_context())[1]
        # Parsing the whole page at each poll would take a core from the scheduler.
        return read_metric("\n".join(re.findall(rf"^{name}\b.*", text, re.MULTILINE)), name)


def add_writes(report, title, samples):
    """The worst sample is judged. Events are shown beside it."""

    def without_events(sample):
        return {key: count for key, count in sample.writes.items() if key[1] != "events"}

    totals = [sum(without_events(sample).values()) for sample in samples]
    worst = without_events(samples[totals.index(max(totals))])
    kinds = ", ".join(f"{count} {resource} by {who}" for (who, resource), count in sorted(worst.items())) or "none"
    events = [sample.writes.total() - total for sample, total in zip(samples, totals, strict=True)]
    detail = f"by sample {totals}, the most being {kinds}; events {events}"
    report.add(f"{title}: writes", max(totals), "one write", ("at most", MOST_WRITES), detail)


def add_time(report, title, samples, yardstick, of):
    detail = ", ".join(f"{sample.seconds:.2f} s {sample.team}".strip() for sample in samples)
    report.add(title, max(sample.seconds for sample in samples) / yardstick, of, ("at most", 1), detail)


def measure(report, pods, gate, measures, samples):
    title, turns = f"{pods:,} {gate} pods", []
    with tempfile.TemporaryDirectory() as folder:
        audit = AuditLog(Path(folder))
        with launch(api_server_flags=audit.flags) as cluster:
            queue = LongQueue(cluster, audit)
            queue.fill_the_nodes()
            with trials.behind_gangway(cluster):
                queue.submit(pods, samples, trials.GATED if gate == "gated" else {})
                report.note(f"Kubernetes {cluster.plane.version}: {title} wait")
                if "turn" in measures:
                    turns = [queue.turn() for _ in range(samples)]
                    add_writes(report, f"{title}, a freed GPU", turns)
                if "takeover" in measures:
                    takeovers = [queue.takeover() for _ in range(samples)]
                    add_writes(report, f"{title}, a takeover", takeovers)
                    measured = f"{title}, a takeover: from synced to scheduling"
                    add_time(report, measured, takeovers, TAKEOVER_SECONDS, f"{TAKEOVER_SECONDS} s")
            if not turns:
                return
            yardstick, of = GATED_SECONDS, f"{GATED_SECONDS} s"
            if gate == "ungated":
                with trials.scheduler_alone(cluster):
                    queue.settle()
                    # The slowest of each, since a scheduler records events only in its first rounds.
                    rounds = [queue.round_seconds() for _ in range(samples)]
                yardstick = max(rounds)
                of = f"the slowest bare round ({', '.join(f'{each:.2f}' for each in rounds)} s)"
            add_time(report, f"{title}, a freed GPU: until it is taken", turns, yardstick, of)


@click.command(help=__doc__.partition("\n")[0])
@click.option("--measure", "measures", type=click.Choice(MEASURES), multiple=True, help="Default: all.")
@click.option("--gate", "gates", type=click.Choice(("gated", "ungated")), multiple=True, help="Default: both.")
@click.option(
    "--pods", "sizes", type=click.IntRange(10, 50_000), default=(1500, 10_000), multiple=True, show_default=True
)
@click.option("--samples", type=click.IntRange(1, 20), default=3, show_default=True, help="Of each measure.")
@json_option
def main(measures, gates, sizes, samples, json_file):
    if min(sizes) < (least := samples * len(SMALL_TEAMS) + len(LARGE_TEAMS)):
        raise click.UsageError(f"--pods must be at least {least} for {samples} samples")
    report = Report(json_file)
    try:
        for pods, gate in itertools.product(sizes, gates or ("gated", "ungated")):
            measure(report, pods, gate, measures or MEASURES, samples)
    except (MissingPrograms, RuntimeError, TimeoutError) as error:
        raise click.ClickException(str(error)) from None
    finally:
        if report.rows:
            report.show()


if __name__ == "__main__":
    main()
