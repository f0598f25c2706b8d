"""Gangs come and go on a real control plane, while processes are killed, writes fail and the cluster changes.

    python -m bench.chaos

The seed fixes the jobs and the order of the faults. Where each fault lands also depends on timing.
"""

import itertools
import random
import time
from collections import Counter
from dataclasses import dataclass

import click

from bench import audit
from extender.offline.objects import node, pod, pod_group
from tests.kit.harness import MissingPrograms, faults, launch

NODES, GPUS_PER_NODE = 16, 8
MOST_WAITING = 12  # gangs; enough to keep the cluster full
STAYING = 4  # the last gangs never end, so that the final state has something to judge
URGENT = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 100}
CONFIG = {"gangs": {"timeoutSeconds": 15}, "claims": {"afterSeconds": 10, "renewSeconds": 10}}
TICK_SECONDS = 0.2
KILLS_END_AT = 0.85  # the share of the gangs that have started by the last kill


@dataclass
class Job:
    """A gang, and a controller for it: a member that is lost is made again."""

    name: str
    gpus: list[int]  # of each member
    options: dict
    runs_for: float
    feasible: bool = True
    started_at: float | None = None
    partly_bound_since: float | None = None


def draw_jobs(count, chance):
    jobs = []
    for number in range(count):
        size = chance.choice((2, 2, 3, 4, 4, 6, 8, 16))
        gpus = [chance.choice([each for each in (1, 2, 4, 8) if each * size <= 24])] * size
        if chance.random() < 0.25:
            gpus[0] = 0  # a launcher
        options = {}
        if chance.random() < 0.2:
            options["schedulingGates"] = [{"name": "gangway.dev/gang"}]
        if chance.random() < 0.1:
            options["priorityClassName"] = "urgent"
        runs_for = chance.uniform(1, 4) if number < count - STAYING else float("inf")
        jobs.append(Job(f"job-{number}", gpus, options, runs_for))
    for number in range(3):
        too_large = Job(f"too-large-{number}", [GPUS_PER_NODE] * (NODES + 1), {}, 0, feasible=False)
        jobs.insert(chance.randrange(count // 2 + 1), too_large)
    return jobs


class Run:
    def __init__(self, cluster, jobs, kills, chance):
        self.cluster, self.api, self.chance = cluster, cluster.api, chance
        self.nodes = [node(f"node-{number}", GPUS_PER_NODE) for number in range(NODES)]
        self.jobs, self.coming, self.present = jobs, jobs[::-1], {}
        self.pods, self.serial = [], itertools.count()
        self.overbooked, self.longest_partly_bound = set(), 0
        self.done, self.undo, self.stall = Counter(), [], None
        self.kills, self.killed, self.downtime = kills, 0, 0
        self.order = random.Random(chance.random())  # its own, since the number of other draws depends on timing
        self.mischief = (
            self.delete_member,
            self.delete_member,
            self.recreate_group,
            self.recreate_node,
            self.cordon_node,
            self.add_lone_pod,
            self.add_lone_pod,
            self.spoil_bindings,
            self.force_relist,
        )

    def play(self, seconds):
        self.api.create_all([URGENT, *self.nodes])
        self.cluster.start(CONFIG, proxied=True)
        deadline, next_mischief = time.monotonic() + seconds, 0
        while time.monotonic() < deadline and not self.finished():
            self.tick(now := self.clock())
            if self.killed + 1 <= self.kills * min(1, self.progress() / KILLS_END_AT):
                self.kill()
            if self.coming and now >= next_mischief:
                self.order.choice(self.mischief)()
                next_mischief = now + 0.7
            time.sleep(TICK_SECONDS)

    def clock(self):
        """It stands still while a killed process starts again, which takes seconds on a busy machine."""
        return time.monotonic() - self.downtime

    def progress(self):
        return sum(bool(job.started_at) for job in self.jobs) / sum(job.feasible for job in self.jobs)

    def finished(self):
        if self.coming or self.undo or self.killed < self.kills:
            return False
        bound = audit.bound_members(self.pods)
        waiting = (job for job in self.present.values() if job.feasible)
        whole = all(job.runs_for == float("inf") and bound[job.name] == len(job.gpus) for job in waiting)
        return whole and not audit.held_room(self.cluster.gangway)

    def tick(self, now):
        for entry in [entry for entry in self.undo if entry[0] <= now]:
            self.undo.remove(entry)
            entry[1]()
        self.pods = self.api.list("pods")
        self.overbooked |= audit.overbooked(self.nodes, self.pods)
        self.delete(raw for raw in self.pods if "deletionTimestamp" in raw["metadata"])
        bound = audit.bound_members(self.pods)
        for job in list(self.present.values()):
            self.follow(job, bound[job.name], now)
        while self.coming and sum(job.feasible and not job.started_at for job in self.present.values()) < MOST_WAITING:
            job = self.coming.pop()
            self.present[job.name] = job
            self.api.create(pod_group(job.name, len(job.gpus)))
            self.follow(job, 0, now)

    def follow(self, job, bound, now):
        members = [raw for raw in self.pods if audit.group_of(raw) == job.name]
        if job.partly_bound_since:
            self.longest_partly_bound = max(self.longest_partly_bound, now - job.partly_bound_since)
        if bound == len(job.gpus):
            job.started_at = job.started_at or now
        job.partly_bound_since = (job.partly_bound_since or now) if bound and not job.started_at else None
        if job.started_at and now >= job.started_at + job.runs_for:
            self.delete(members)
            self.api.delete("podgroups", job.name)
            del self.present[job.name]
            return
        names = {raw["metadata"]["name"] for raw in members}
        wanted = (pod(f"{job.name}-{n}", gpus, group=job.name, **job.options) for n, gpus in enumerate(job.gpus))
        self.api.create_all(raw for raw in wanted if raw["metadata"]["name"] not in names)

    def delete(self, pods):
        self.api.in_parallel(lambda raw: self.api.delete("pods", raw["metadata"]["name"]), list(pods))

    def later(self, seconds, action):
        self.undo.append((self.clock() + seconds, action))

    def kill(self):
        """In turn: Gangway in the middle of a commit, Gangway at any moment, the same again, and the scheduler."""
        cluster, turn = self.cluster, self.killed % 5
        if turn in (0, 2) and self.coming:
            self.stall = self.stall or cluster.proxy.inject(
                faults.stall, "POST", "/job-.*/binding$", skip=1, times=None
            )
            if not self.stall.hits:
                return
        victim = cluster.scheduler if turn == 4 else cluster.gangway
        victim.kill()
        self.done["kills of the scheduler" if turn == 4 else "kills of Gangway"] += 1
        if self.stall:
            self.done["kills with Bindings in flight"] += bool(self.stall.hits)
            self.stall.lift()
        self.stall, self.killed = None, self.killed + 1
        began = time.monotonic()
        victim.start()
        self.downtime += time.monotonic() - began

    def delete_member(self):
        if members := [raw for raw in self.pods if audit.group_of(raw) in self.present]:
            self.delete([self.chance.choice(members)])
            self.done["members deleted"] += 1

    def recreate_group(self):
        if waiting := [job for job in self.present.values() if not job.started_at]:
            job = self.chance.choice(waiting)
            self.api.delete("podgroups", job.name)
            self.api.create(pod_group(job.name, len(job.gpus)))
            self.done["groups recreated"] += 1

    def recreate_node(self):
        raw = self.chance.choice(self.nodes)
        name = raw["metadata"]["name"]
        self.api.delete("nodes", name)
        self.delete(self.api.list("pods", fields=f"spec.nodeName={name}"))
        self.api.create(raw)
        self.done["nodes recreated"] += 1

    def cordon_node(self):
        name = self.chance.choice(self.nodes)["metadata"]["name"]
        self.api.patch("nodes", name, {"spec": {"unschedulable": True}})
        self.later(2, lambda: self.api.patch("nodes", name, {"spec": {"unschedulable": None}}))
        self.done["nodes cordoned"] += 1

    def add_lone_pod(self):
        options = self.chance.choice(({}, {}, {"priorityClassName": "urgent"}))
        raw = self.api.create(pod(f"lone-{next(self.serial)}", self.chance.choice((1, 2, 4)), **options))
        self.later(4, lambda: self.delete([raw]))
        self.done["lone pods"] += 1

    def spoil_bindings(self):
        fault = self.chance.choice((faults.status(500), faults.status(429), faults.lose_reply, faults.drop))
        rule = self.cluster.proxy.inject(fault, "POST", "/binding$", skip=self.chance.randrange(3), times=2)

        def lift():
            rule.lift()
            self.done["Bindings spoiled"] += rule.hits

        self.later(5, lift)

    def force_relist(self):
        self.cluster.proxy.inject(faults.gone, "WATCH", "/pods$")
        self.cluster.proxy.cut_watches("/pods$")
        self.done["watches expired"] += 1

    def failures(self):
        pods = self.api.list("pods")
        bound, gangway = audit.bound_members(pods), self.cluster.gangway
        return {
            "feasible gangs that never started": {job.name for job in self.jobs if job.feasible and not job.started_at},
            "gangs partly bound at the end": {job.name for job in self.jobs if 0 < bound[job.name] < len(job.gpus)},
            "nodes overbooked at any time": self.overbooked,
            "holds left": audit.held_room(gangway),
            "nominations left": {raw["metadata"]["name"] for raw in pods if _is_nominated(raw)},
            "errors in Gangway's log": {line for line in gangway.log().splitlines() if line.startswith("Traceback")},
            "kills not carried out": {f"#{number + 1}" for number in range(self.killed, self.kills)},
        }


def _is_nominated(raw):
    return not audit.node_of(raw) and raw["status"].get("nominatedNodeName")


@click.command(help=__doc__.partition("\n")[0])
@click.option("--gangs", type=click.IntRange(STAYING, 10_000), default=200, show_default=True)
@click.option("--kills", type=click.IntRange(0, 1000), default=20, show_default=True)
@click.option("--seconds", type=click.IntRange(1), default=900, show_default=True, help="Give up after this long.")
@click.option("--seed", type=int, default=1, show_default=True)
def main(gangs, kills, seconds, seed):
    chance = random.Random(seed)
    try:
        with launch() as cluster:
            click.echo(f"Kubernetes {cluster.plane.version}, {NODES} nodes of {GPUS_PER_NODE} GPUs, seed {seed}")
            run, began = Run(cluster, draw_jobs(gangs, chance), kills, chance), time.monotonic()
            run.play(seconds)
            figures = {
                "seconds": f"{time.monotonic() - began:.0f}, of which {run.downtime:.0f} in restarts",
                "gangs started": f"{sum(bool(job.started_at) for job in run.jobs)} of {gangs}",
                "gangs too large for the cluster": len(run.jobs) - gangs,
                **dict(sorted(run.done.items())),
                "evictions for gangs": len(cluster.proxy.seen("POST", "/eviction$")),
                "longest partly bound": f"{run.longest_partly_bound:.1f} s, restarts aside",
            }
            for what, figure in figures.items():
                click.echo(f"{what:<36}{figure}")
            failures = run.failures()
            if any(failures.values()):
                click.echo(f"{cluster.gangway.fetch('/api/v1/gangs')[1]}\n{cluster.describe()}", err=True)
            audit.conclude(failures)
    except MissingPrograms as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
