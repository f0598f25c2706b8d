"""Gangs come and go on a real control plane, while leaders die, pause and hand over, writes fail and nodes change.

    python -m bench.chaos

The seed fixes the jobs and the order of the faults. Where each fault lands also depends on timing.
"""

import contextlib
import itertools
import random
import time
from collections import Counter
from datetime import UTC, datetime

import click

from bench import audit, chaos_jobs, chaos_upsets
from bench.history import History
from extender.memory.objects import pod, pod_group
from tests.kit.harness import MissingPrograms, faults, launch
from tests.kit.harness.api import ApiError
from tests.kit.harness.replicas import Replica

MOST_WAITING = 12  # gangs; enough to keep the cluster full
CONFIG = {
    "gangs": {"timeoutSeconds": 15},
    "claims": {"afterSeconds": 10, "renewSeconds": 10},
    "preemption": {"victimWaitSeconds": 10},
}
TICK_SECONDS = 0.2
UPSETS_END_AT = 0.7  # the share of the gangs that have started when the last upset is due


class Run:
    def __init__(self, cluster, replicas, jobs, upsets, chance, priorities):
        self.cluster, self.api, self.replicas, self.chance = cluster, cluster.api, replicas, chance
        self.nodes = chaos_jobs.nodes()
        self.jobs, self.coming, self.present = jobs, jobs[::-1], {}
        self.pods, self.serial = [], itertools.count()
        self.lone_options = [{}, {}, {"priorityClassName": "urgent"}] if priorities else [{}]
        self.history = History(self.nodes, {job.name: len(job.gpus) for job in jobs})
        self.longest_partly_bound, self.crashes = 0, set()
        self.done, self.undo = Counter(), []
        self.upsets, self.upsets_begun, self.upset = upsets, 0, None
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
        deadline, next_mischief = time.monotonic() + seconds, 0
        self.api.create_all([*chaos_jobs.priority_classes(), *self.nodes])
        self.history.follow(self.cluster.plane)
        self.cluster.wait_until(self.leader, "a replica leads", 120)
        while (now := time.monotonic()) < deadline and not self.finished():
            self.tick(now)
            self.advance_upsets()
            self.restart_processes()
            if self.coming and not self.coming[-1].stays and now >= next_mischief:
                self.order.choice(self.mischief)()
                next_mischief = now + max(0.7, 4 * (time.monotonic() - now))
            time.sleep(max(TICK_SECONDS, time.monotonic() - now))  # on a busy machine, leave time for the cluster
        for replica in self.replicas:  # time may have run out during a pause
            replica.gangway.resume()
        self.history.close()

    def leader(self):
        leaders = [replica for replica in self.replicas if replica.leads and replica.scheduler.running]
        return leaders[0] if len(leaders) == 1 else None

    def advance_upsets(self):
        progress = sum(bool(job.started_at) for job in self.jobs) / sum(job.feasible for job in self.jobs)
        due = len(self.upsets) * min(1, progress / UPSETS_END_AT)
        if self.upset is None and self.upsets_begun + 1 <= due and (leader := self.leader()):
            self.upset = self.upsets[self.upsets_begun](self, leader)
            self.upsets_begun += 1
        if self.upset and next(self.upset, "ended"):
            self.upset = None

    def restart_processes(self):
        """As a kubelet does. A scheduler also ends by itself, when it finds that it has lost the Lease."""
        for replica in self.replicas:
            if not replica.gangway.running and replica.gangway.wait() > 0:
                self.crashes.add(replica.name)
            for process in (replica.gangway, replica.scheduler):
                if not process.running:
                    process.start(wait=False)

    def finished(self):
        if self.coming or self.undo or self.upset or self.upsets_begun < len(self.upsets):
            return False
        bound = audit.bound_members(self.pods)
        whole = all(job.stays and bound[job.name] == len(job.gpus) for job in self.present.values() if job.feasible)
        return whole and (leader := self.leader()) and not audit.held_room(leader.gangway)

    def tick(self, now):
        for entry in [entry for entry in self.undo if entry[0] <= now]:
            self.undo.remove(entry)
            entry[1]()
        self.pods = self.api.list("pods")
        self.delete(filter(_grace_is_over, self.pods))
        bound = audit.bound_members(self.pods)
        for job in list(self.present.values()):
            self.follow(job, bound[job.name], now)
        while self.coming and self.has_room_in_the_queue(self.coming[-1]):
            job = self.coming.pop()
            self.present[job.name] = job
            self.api.create_all([pod_group(job.name, len(job.gpus)), *([job.budget()] if job.guarded else [])])
            self.follow(job, 0, now)

    def has_room_in_the_queue(self, job):
        """A gang that stays comes once the others have started, since it could keep one out for good."""
        waiting = sum(each.feasible and not each.started_at and not each.stays for each in self.present.values())
        return waiting < (1 if job.stays else MOST_WAITING)

    def follow(self, job, bound, now):
        members = [raw for raw in self.pods if audit.group_of(raw) == job.name]
        if job.partly_bound_since:
            self.longest_partly_bound = max(self.longest_partly_bound, now - job.partly_bound_since)
        if bound == len(job.gpus):
            job.started_at = job.started_at or now
        job.partly_bound_since = (job.partly_bound_since or now) if bound and not job.started_at else None
        if job.started_at and now >= job.started_at + job.runs_for:
            lingers = job.options["terminationGracePeriodSeconds"] == chaos_jobs.LONG_GRACE_SECONDS
            self.delete(members, chaos_jobs.LONG_GRACE_SECONDS if lingers else 0)
            self.done["gangs that ended slowly"] += lingers
            for resource in ("podgroups", "poddisruptionbudgets"):
                self.api.delete(resource, job.name)
            del self.present[job.name]
            return
        if job.guarded:  # the API server applies a budget only to running pods
            starting = [raw for raw in members if audit.is_placed(raw) and raw["status"]["phase"] == "Pending"]
            with contextlib.suppress(ApiError):  # the scheduler may have just preempted one
                self.cluster.kubelet.run(*(raw["metadata"]["name"] for raw in starting))
        names = {raw["metadata"]["name"] for raw in members}
        self.api.create_all(raw for raw in job.pods() if raw["metadata"]["name"] not in names)

    def delete(self, pods, grace=0):
        self.api.in_parallel(lambda raw: self.api.delete("pods", raw["metadata"]["name"], grace=grace), list(pods))

    def later(self, seconds, action):
        self.undo.append((time.monotonic() + seconds, action))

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
        options = self.chance.choice(self.lone_options)
        raw = self.api.create(pod(f"lone-{next(self.serial)}", self.chance.choice((1, 2, 4)), **options))
        self.later(4, lambda: self.delete([raw]))
        self.done["lone pods"] += 1

    def spoil_bindings(self):
        fault = self.chance.choice((faults.status(500), faults.status(429), faults.lose_reply, faults.drop))
        proxy = self.chance.choice(self.replicas).proxy
        rule = proxy.inject(fault, "POST", "/binding$", skip=self.chance.randrange(3), times=2)

        def lift():
            rule.lift()
            self.done["Bindings spoiled"] += rule.hits

        self.later(5, lift)

    def force_relist(self):
        proxy = self.chance.choice(self.replicas).proxy
        proxy.inject(faults.gone, "WATCH", "/pods$")
        proxy.cut_watches("/pods$")
        self.done["watches expired"] += 1

    def failures(self):
        pods, history, leader = self.api.list("pods"), self.history, self.leader()
        bound, guarded = audit.bound_members(pods), {job.name for job in self.jobs if job.guarded}
        asked = {seen.path.split("/")[-2] for each in self.replicas for seen in each.proxy.seen("POST", "/eviction$")}
        return {
            "feasible gangs that never started": {job.name for job in self.jobs if job.feasible and not job.started_at},
            "gangs partly bound at the end": {job.name for job in self.jobs if 0 < bound[job.name] < len(job.gpus)},
            "nodes overbooked at any time": history.overbooked,
            "gangs beyond their maxSkew": history.skewed,
            "evicted for no higher priority": history.evicted_for_nobody,
            "evictions asked against a budget": {name for name in asked if name.rpartition("-")[0] in guarded},
            "holds left": audit.held_room(leader.gangway) if leader else {"(no leader)"},
            "nominations left": {raw["metadata"]["name"] for raw in pods if _is_nominated(raw)},
            "replicas with internal errors": self.crashes
            | {each.name for each in self.replicas if "Traceback" in each.gangway.log()},
            "upsets not carried out": {f"#{number + 1}" for number in range(self.upsets_begun, len(self.upsets))},
        }


def _is_nominated(raw):
    return not audit.node_of(raw) and raw["status"].get("nominatedNodeName")


def _grace_is_over(raw):
    end = raw["metadata"].get("deletionTimestamp")
    return end and datetime.fromisoformat(end) <= datetime.now(UTC)


def _switch(name, text):
    return click.option(f"--{name}/--no-{name}", default=True, show_default=True, help=text)


def _count(name, default, text):
    return click.option(f"--{name}", type=click.IntRange(0, 1000), default=default, show_default=True, help=text)


@click.command(help=__doc__.partition("\n")[0])
@click.option("--gangs", type=click.IntRange(chaos_jobs.STAYING, 10_000), default=200, show_default=True)
@_count("kills", 20, "Of the leading Gangway or its scheduler.")
@_count("pauses", 2, "Of the leading replica, for longer than its Lease.")
@_count("handovers", 4, "Clean stops of a throttled leader. With 0 there is one replica, and no election.")
@_switch("priorities", "Four priorities, from -10 to 1000.")
@_switch("budgets", "Some gangs have a disruption budget that allows no eviction.")
@_switch("spread", "Some gangs must spread evenly over the zones.")
@_switch("long-grace", f"Some gangs' pods take {chaos_jobs.LONG_GRACE_SECONDS} s to end.")
@click.option("--seconds", type=click.IntRange(1), default=900, show_default=True, help="Give up after this long.")
@click.option("--seed", type=int, default=1, show_default=True)
def main(gangs, kills, pauses, handovers, seconds, seed, **switches):
    chance = random.Random(seed)
    jobs = chaos_jobs.draw_jobs(gangs, chance, **switches)
    upsets = chaos_upsets.draw_upsets(kills, pauses, handovers, chance)
    try:
        with launch() as cluster, contextlib.ExitStack() as stack:
            size = f"{chaos_jobs.NODES} nodes of {chaos_jobs.GPUS_PER_NODE} GPUs"
            click.echo(f"Kubernetes {cluster.plane.version}, {size}, seed {seed}")
            if handovers and not cluster.plane.isolated:
                raise click.ClickException("two replicas need Linux namespaces for their names; pass --handovers 0")
            if switches["budgets"]:
                cluster.start_controllers(["disruption"], wait=False)
            replicas = []
            for name in ("first", "second") if handovers else ("only",):
                replica = Replica(cluster, name, CONFIG, elect=handovers > 0, lease_seconds=chaos_upsets.LEASE_SECONDS)
                replicas.append(stack.enter_context(contextlib.closing(replica)))
            run, began = Run(cluster, replicas, jobs, upsets, chance, switches["priorities"]), time.monotonic()
            run.play(seconds)
            _report(run, time.monotonic() - began)
    except MissingPrograms as error:
        raise click.ClickException(str(error)) from None


def _report(run, seconds):
    feasible = [job for job in run.jobs if job.feasible]
    bindings = [seen for replica in run.replicas for seen in replica.proxy.seen("POST", "/binding$")]
    figures = {
        "seconds": f"{seconds:.0f}",
        "gangs started": f"{sum(bool(job.started_at) for job in feasible)} of {len(feasible)}",
        "gangs too large for the cluster": len(run.jobs) - len(feasible),
        "gangs with a budget": sum(job.guarded for job in feasible),
        "gangs whose spread was judged": len(run.history.spread_gangs),
        **dict(sorted(run.done.items())),
        "Bindings that met a conflict": f"{sum(seen.status == 409 for seen in bindings)} of {len(bindings)}",
        "evictions for gangs": len(run.history.evicted),
        "longest partly bound": f"{run.longest_partly_bound:.1f} s",
    }
    for what, figure in figures.items():
        click.echo(f"{what:<36}{figure}")
    failures = run.failures()
    if any(failures.values()):
        gangs = leader.gangway.fetch("/api/v1/gangs")[1] if (leader := run.leader()) else "no replica leads"
        click.echo(f"{gangs}\n{run.cluster.describe()}", err=True)
    audit.conclude(failures)


if __name__ == "__main__":
    main()
