"""The engine's processor time when one pod ends behind a long queue, and the service's memory with that queue.

    python -m bench.queue_work [--queue NAME]... [--pods N] [--ungated]

The engine runs alone, on a clock of its own. In place of a scheduler, each pod that it wakes or ungates is put
through filter and bind. A "null call" is that of `bench.verbs`, with 5,000 names, in the same run.
"""

import gc
import random
import tempfile
import time
from collections import deque
from pathlib import Path

import click

from bench import population
from bench.calls import Series, interleave, requests_for
from bench.programs import cpu_seconds, memory_mib, null_extender
from bench.report import Report, json_option, milliseconds
from bench.stand_in import PATIENCE_SECONDS, StandIn
from bench.trials import GATED
from extender.config import Config
from extender.engine.effects import Answer, Count, Ungate, Wake
from extender.engine.engine import Engine
from extender.memory import objects
from extender.memory.api import MemoryCluster
from extender.objects import kinds
from extender.objects.pods import format_time
from extender.simulate.scheduler import Clock
from tests.kit.builders.quotas import quota
from tests.kit.harness import wait_until

TEAMS, NODES = 10, 1000
MOST_MIB = 450
_KINDS = {kind.name: kind for kind in (kinds.NODES, kinds.PODS, kinds.POD_GROUPS, kinds.ELASTIC_QUOTAS)}
_NO_ROOM = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "Insufficient devices."}
_WAITED_SECONDS = 3600  # long enough for nodes to drain


def job(name, team, pods, *, gpus=1, memory=32, **options):
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": f"uid-{name}", "controller": True}
    for number in range(pods):
        raw = objects.pod(f"{name}-{number}", gpus, cpu=4, memory=f"{memory}Gi", namespace=f"team-{team}", **options)
        raw["metadata"]["ownerReferences"] = [owner]
        yield raw


def sweeps(pods):
    for team in range(TEAMS):
        yield from job(f"sweep-{team}", team, pods // TEAMS)


def jobs(pods):
    """Of five pods each, in some hundred sizes."""
    draw = random.Random(pods)
    for number in range(pods // 5):
        yield from job(f"job-{number}", number % TEAMS, 5, gpus=draw.choice((1, 1, 2, 4)), memory=draw.randint(1, 90))


def gangs(pods):
    draw = random.Random(pods)
    for number in range(pods // 10):
        name, team = f"gang-{number}", number % TEAMS
        yield objects.pod_group(name, 10, namespace=f"team-{team}")
        yield from job(name, team, 10, gpus=draw.choice((1, 1, 2)), memory=draw.choice((8, 16, 32, 64)), group=name)


def quotas(pods):
    """A team to fifty pods. Every other one is at its max."""
    for team in range(pods // 50):
        yield quota(f"team-{team}", 0, NODES * population.GPUS // (pods // 50 if team % 2 else 1))
        yield from job(f"sweep-{team}", team, 50)


QUEUES = {each.__name__: each for each in (sweeps, jobs, gangs, quotas)}


def waiting(queue, pods, since, *, gated):
    for raw in QUEUES[queue](pods):
        raw["metadata"]["creationTimestamp"] = format_time(since)
        if raw["kind"] == "Pod":
            raw["spec"] |= GATED if gated else {}
            raw["status"] = {"phase": "Pending", "conditions": [] if gated else [_NO_ROOM]}
        yield raw


def running(teams):
    for number in range(NODES):
        yield from job(f"old-{number}", number % teams, population.GPUS, nodeName=population.node_name(number))


class Driver:
    """A full cluster. `spent` is the time in the engine, without that of this class."""

    def __init__(self, teams):
        self.clock, self.spent, self.started = Clock(), 0, 0
        self.api, self.engine = MemoryCluster(self.clock), Engine(Config(), self.clock)
        self.engine.do_without_a_scheduler()
        self.add(map(population.bare_node, range(NODES)))
        self._running, self._invited = self.add(running(teams)), deque()
        random.Random(0).shuffle(self._running)

    def add(self, raws):
        return [self.api.create(_KINDS[raw["kind"]], raw) for raw in raws]

    def start(self):
        self.api.changes.clear()
        for kind in self.engine.kinds:
            self.engine.begin_list(kind)
            for raw in self.api.objects(kind):
                self.engine.put(kind, raw)
            self.engine.end_list(kind)
        self.engine.activate()

    def end_a_pod(self):
        metadata = self._running.pop()["metadata"]
        self.api.delete(kinds.PODS, metadata["namespace"], metadata["name"])

    def advance(self, seconds):
        end = self.clock.now + seconds
        self._settle()
        while (when := self.engine.next_deadline() or end) < end:
            self.clock.now = max(self.clock.now, when)
            self._settle()
        self.clock.now = end

    def _timed(self, call, *arguments):
        began = time.process_time()
        result = call(*arguments)
        self.spent += time.process_time() - began
        return result

    def _settle(self):
        while self._watch() or self._write() or self._timed(self.engine.step) or self._schedule():
            pass

    def _watch(self):
        changes = self.api.changes
        for kind, raw, deleted in (taken := [changes.popleft() for _ in range(len(changes))]):
            self._timed(self.engine.delete if deleted else self.engine.put, kind, raw)
        return taken

    def _write(self):
        for effect in (effects := self.engine.take_effects()):
            if not isinstance(effect, Answer | Count):
                self._timed(self.engine.finished, effect, self.api.apply(effect))
            if isinstance(effect, Wake | Ungate):
                self._invited.append(effect.target)
        return effects

    def _schedule(self):
        if not self._invited:
            return False
        pod, ledger = self._invited.popleft(), self.engine.parts.cluster.ledger
        raw = self.api.get(kinds.PODS, pod.namespace, pod.name)
        if raw and not raw["spec"].get("nodeName") and not raw["spec"].get("schedulingGates"):
            fits = ledger.unused_room().fits(self.engine.parts.cluster.pods[pod.uid].requests)
            offered = [ledger.nodes.names[row] for row in fits.nonzero()[0][:100]]
            if offered and (passed := self._timed(self.engine.filter, raw, offered).passed):
                self.started += 1
                self._timed(self.engine.bind, self.started, pod.namespace, pod.name, pod.uid, passed[0])
        return True


def ready_driver(queue, pods, gated):
    driver = Driver(pods // 50 if queue == "quotas" else TEAMS)
    driver.add(waiting(queue, pods, driver.clock.now - _WAITED_SECONDS, gated=gated))
    driver.start()
    driver.advance(30)
    gc.collect()
    gc.freeze()  # as the service does
    return driver


def seconds_an_end(driver, ends):
    """The mean, with all that follows from an end: a start, the drains, and the timers of the next second."""
    driver.spent = 0
    for _ in range(ends):
        driver.end_a_pod()
        driver.advance(1)
    if not driver.started:
        raise click.ClickException("nothing started in the room that came free")
    return driver.spent / ends


def measure_time(report, null, queue, pods, ends, gated):
    spent = {}
    for size in (pods // 10, pods):
        report.note(f"{queue}, {size:,} pods")
        driver = ready_driver(queue, size, gated)
        spent[size] = seconds_an_end(driver, ends)
        interleave([null], 200)
        detail = f"{milliseconds(spent[size])}, against {milliseconds(null.p50)}; {driver.started} pods started"
        report.add(
            f"one pod ends, {size:,} wait in {queue}", spent[size] / null.p50, "null calls", ("at most", 10), detail
        )
        del driver
        gc.unfreeze()
    report.add("the same", spent[pods] / spent[pods // 10], f"that with {pods // 10:,}", ("at most", 2))


def measure_memory(report, folder, queue, pods, gated):
    """Of `gangway serve`, once all have their reason."""
    api = StandIn(population.Population(NODES, 0), folder)
    api.create(*running(TEAMS))
    api.create(*waiting(queue, pods, time.time() - _WAITED_SECONDS, gated=gated))
    with api.gangway() as gangway:
        wait_until(lambda: is_calm(gangway), "Gangway is calm", PATIENCE_SECONDS)
        peak = memory_mib(gangway, peak=True)
    report.add(
        f"peak memory, {pods:,} wait in {queue}", peak / MOST_MIB, f"{MOST_MIB} MiB", ("under", 1), f"{peak:.0f} MiB"
    )


def is_calm(process):
    before = cpu_seconds(process)
    time.sleep(2)
    return cpu_seconds(process) - before < 0.2


@click.command(help=__doc__.partition("\n")[0])
@click.option("--queue", "queues", type=click.Choice(list(QUEUES)), multiple=True, help="Default: all.")
@click.option("--measure", "measures", type=click.Choice(("time", "memory")), multiple=True, help="Default: both.")
@click.option("--pods", type=click.IntRange(500, 500_000), default=50_000, show_default=True, help="That wait.")
@click.option("--ends", type=click.IntRange(1, 2000), default=80, show_default=True, help="Pods that end, one by one.")
@click.option("--gated/--ungated", default=True, show_default=True)
@json_option
def main(queues, measures, pods, ends, gated, json_file):
    report, names = Report(json_file), list(map(population.node_name, range(5000)))
    with tempfile.TemporaryDirectory() as folder, null_extender(Path(folder)) as process:
        null = Series(process.url, requests_for(names))
        for queue in queues or QUEUES:
            if "time" in (measures or ["time"]):
                measure_time(report, null, queue, pods, ends, gated)
            if "memory" in (measures or ["memory"]):
                measure_memory(report, Path(folder), queue, pods, gated)
    report.show()


if __name__ == "__main__":
    main()
