"""What history costs: processor time and memory in the service, writes and bytes in the API server, and `usage`.

    python -m bench.keeping_history [--pods N] [--jobs N] [--no-api-server]

The engine runs alone, on a clock of its own, with history in memory. The commands read a real API server.
"""

import gc
import itertools
import random
import time
import tracemalloc

import click
import orjson

from extender.config import Config
from extender.engine.effects import Write
from extender.engine.engine import Engine
from extender.history import paging, stored
from extender.history.stored import HISTORIES, Archive, Head, Page, PageNote
from extender.history.totals import DAY, KEPT_DAYS, Item, Totals, Use
from extender.memory import objects
from extender.memory.api import MemoryCluster
from extender.objects.kinds import NODES, PODS
from extender.runtime.history.keeper import Keeper
from extender.simulate.scheduler import Clock
from tests.kit.harness import launch
from tests.kit.model.history import MemoryHistory

MODELS = ("H100", "A100", "L4")
TEAMS = 20


class Bench:
    def __init__(self, nodes, *, kept):
        self.clock = Clock()
        self.api, self.engine = MemoryCluster(self.clock), Engine(Config(), self.clock)
        self.store = MemoryHistory(self.clock)
        self.keeper = Keeper(self.engine, self.store, lambda: "term") if kept else None
        self.nodes, self.dice = [f"node-{number}" for number in range(nodes)], random.Random(1)
        self.keeper_seconds = self.longest_step = 0
        for number, name in enumerate(self.nodes):
            self.api.create(NODES, objects.node(name, 8, labels={f"{objects.GPU}.product": MODELS[number % 3]}))
        for kind in self.engine.kinds:
            self.engine.end_list(kind)
        self.engine.activate()
        self.tick()

    def tick(self):
        self.settle()
        last = time.process_time()
        for _ in itertools.chain(self.keeper.tick().__await__(), [None]) if self.keeper else ():
            spent, last = time.process_time() - last, time.process_time()
            self.keeper_seconds, self.longest_step = self.keeper_seconds + spent, max(self.longest_step, spent)

    def settle(self):
        while True:
            while self.api.changes:
                kind, raw, deleted = self.api.changes.popleft()
                (self.engine.delete if deleted else self.engine.put)(kind, raw)
            writes = [each for each in self.engine.take_effects() if isinstance(each, Write)]
            for write in writes:
                self.engine.finished(write, self.api.apply(write))
            if not (writes or self.engine.step()):
                return

    def new_pod(self, **spec):
        """The only pod of a Job of its own, with names that pack as badly as real ones."""
        job, uid = f"train-{self.dice.getrandbits(24):06x}", f"{self.dice.getrandbits(128):032x}"
        raw = objects.pod(f"{job}-{uid[:5]}", 1, **spec)
        raw["metadata"] |= {"uid": uid, "ownerReferences": [{"kind": "Job", "name": job, "uid": uid[::-1]}]}
        return self.api.create(PODS, raw)

    def start_pod(self):
        raw = self.new_pod()
        self.settle()
        metadata = raw["metadata"]
        self.engine.bind(0, "default", metadata["name"], metadata["uid"], self.engine.filter(raw, self.nodes).passed[0])
        self.settle()
        return metadata["name"]

    def end_pod(self, name):
        self.api.delete(PODS, "default", name, {"status": {"phase": "Succeeded"}})
        self.settle()


def a_busy_namespace(jobs):
    """At 100,000 jobs a day, each of five minutes. The two engines take turns, so that noise falls on both."""
    benches, spent, running = [Bench(100, kept=kept) for kept in (False, True)], [0, 0], ([], [])
    for number, (side, bench) in itertools.product(range(jobs), enumerate(benches)):
        bench.clock.now += DAY / 100_000
        began = time.process_time()
        running[side].append(bench.start_pod())
        if number >= 350:
            bench.end_pod(running[side][number - 350])
        spent[side] += time.process_time() - began
        bench.tick()
    kept, times = benches[1], [at for at, _ in benches[1].store.writes]
    size = sum(len(raw["spec"].get("detail", "")) for raw in kept.store.all(HISTORIES))
    without, with_history = (each / jobs * 1e6 for each in spent)
    click.echo(f"engine, a pod from creation to end: {without:.0f} us, with history {with_history:.0f} us")
    click.echo(
        f"writing: {kept.keeper_seconds / jobs * 1e6:.0f} us a job, longest step {kept.longest_step * 1e3:.1f} ms"
    )
    click.echo(f"{len(times)} writes, at least {min(b - a for a, b in itertools.pairwise(times)):.1f} s apart")
    click.echo(f"{size / jobs:.0f} bytes a job, so {paging.NAMESPACE_BYTES * jobs // size:,} jobs fit a namespace")
    return kept.store, size / jobs


def memory_of(pods, *, kept):
    bench = Bench(pods // 8, kept=kept)
    for number in range(pods):
        bench.new_pod(nodeName=bench.nodes[number // 8])
    tracemalloc.start()
    for _ in range(10):
        bench.clock.now += 10
        bench.tick()
    bench.store.stored.clear()
    gc.collect()
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return used / pods


def a_month(store, bytes_a_job):
    """10,000 jobs a day over 20 teams, as copies of a real page, with totals for 400 days."""
    now, (sample,) = time.time(), store.details()
    page = Page(detail=next(iter(sample.pages.values())))
    count = round(31 * 10_000 * bytes_a_job / TEAMS / (size := len(page.detail) * 4 // 3))
    notes = [PageNote(name=f"gangway-{number}", until=now, size=size) for number in range(count)]
    days = {int(now // DAY) - ago: 12345.678 for ago in range(KEPT_DAYS)}
    with launch() as cluster:
        for team in (f"team-{number}" for number in range(TEAMS)):
            totals = Totals().plus({Item(team, objects.GPU, model): Use(days, 1) for model in MODELS}, now, DAY)
            cluster.api.create(stored.as_object(Head(detail=page.detail, totals=totals, pages=notes), team))
            cluster.api.create(stored.as_object(Archive(totals=totals), team))
            cluster.api.create_all(stored.as_object(page, team, note.name) for note in notes)
        name = next(job.name for job in sample.jobs())
        for command in (
            ["usage", "-ojson"],
            ["history", name, "-nteam-0", "-ojson"],
        ):
            began = time.monotonic()
            rows = len(orjson.loads(cluster.cli(*command).stdout)["items"])
            click.echo(f"gangway {' '.join(command)}: {time.monotonic() - began:.1f} s, {rows} rows")


@click.command()
@click.option("--pods", default=8000, help="How many running pods memory is measured with.")
@click.option("--jobs", default=5000, help="How many jobs pass through the busy namespace.")
@click.option("--api-server/--no-api-server", default=True, help="Also time the commands.")
def main(pods, jobs, api_server):
    gc.set_threshold(2000, 2, 1 << 30)  # as in the service
    store, bytes_a_job = a_busy_namespace(jobs)
    _, without, with_history = (memory_of(pods, kept=kept) for kept in (True, False, True))  # the first fills caches
    click.echo(f"memory for a running pod with a GPU: {without:.0f} bytes, with history {with_history:.0f}")
    if api_server:
        a_month(store, bytes_a_job)


if __name__ == "__main__":
    main()
