"""Single timed runs behind a real scheduler, on a control plane of the end-to-end harness."""

import contextlib
import time
from dataclasses import dataclass

from bench import population
from bench.binds import watching_binds
from bench.programs import cpu_seconds, null_extender
from extender.memory import objects
from extender.objects.annotations import GATE
from tests.kit.harness.gangway import read_metric
from tests.kit.harness.web import fetch

WRITES = ("bind", "wake", "ungate", "annotate", "write_status", "record_event", "evict")
GATED = {"schedulingGates": [{"name": GATE}]}
_OPEN_METRICS = "--authorization-always-allow-paths=/healthz,/readyz,/metrics"
_ALGORITHM = "scheduler_scheduling_algorithm_duration_seconds"


def _start_scheduler(cluster, config):
    """Not as the administrator, who skips the authorization and fair queuing that Gangway's Bindings go through."""
    kubeconfig = cluster.plane.write_kubeconfig({"token": cluster.plane.scheduler_token})
    config["clientConnection"]["kubeconfig"] = str(kubeconfig)
    return cluster.start_scheduler(config, flags=[_OPEN_METRICS])


@contextlib.contextmanager
def scheduler_alone(cluster):
    """Yields the programs by name."""
    with _stopping(cluster):
        yield {"scheduler": _start_scheduler(cluster, cluster.stock_config("gangway"))}


@contextlib.contextmanager
def other_scheduler(cluster, binary, profile):
    """A build of kube-scheduler with plugins of its own. As the administrator, since they read kinds of their own."""
    config = cluster.stock_config("gangway", **profile)
    with _stopping(cluster):
        yield {"scheduler": cluster.start_scheduler(config, flags=[_OPEN_METRICS], binary=binary)}


@contextlib.contextmanager
def behind_null_extender(cluster):
    """The stock configuration, with filter and prioritize calls. The scheduler still binds by itself."""
    with null_extender(cluster.plane.folder) as null, _stopping(cluster):
        verbs = {"filterVerb": "filter", "prioritizeVerb": "prioritize"}
        extender = {"urlPrefix": null.url, **verbs, "weight": 1, "nodeCacheCapable": True}
        config = cluster.stock_config("gangway") | {"extenders": [extender]}
        yield {"scheduler": _start_scheduler(cluster, config), "extender": null}


@contextlib.contextmanager
def behind_gangway(cluster, config=None, **options):
    with _stopping(cluster):
        gangway = cluster.start_gangway(config, wait=False, **options)
        scheduler = _start_scheduler(cluster, cluster.scheduler_config())
        gangway.wait_ready()
        yield {"scheduler": scheduler, "extender": gangway}


@contextlib.contextmanager
def with_gate_policy(cluster):
    """Gangway as the chart installs it where the API server has MutatingAdmissionPolicy."""
    try:
        with behind_gangway(cluster, cluster.install_gate_policy()) as programs:
            yield programs
    finally:
        cluster.remove_gate_policy()


@contextlib.contextmanager
def _stopping(cluster):
    """Only one set-up runs at a time, so none pays for another's watches."""
    try:
        yield
    finally:
        cluster.close()


@dataclass(frozen=True)
class Trial:
    rate: float  # pods a second
    cpu: dict[str, float]  # seconds a pod, by program


def place(cluster, programs, groups, pods, *, live=False):
    """The scheduler and its extender are suspended while the pods are created, so that all their work is timed
    and none of the creating. With `live` they run, and the time includes the creating."""
    cluster.api.create_all(groups)
    charged = programs | {"API server": cluster.plane.api_server, "etcd": cluster.plane.etcd}
    with watching_binds(cluster) as wait_for:
        if not live:
            for program in programs.values():
                program.pause()
            cluster.api.create_all(pods)
        before = {name: cpu_seconds(program) for name, program in charged.items()}
        started = time.perf_counter()
        for program in reversed(programs.values()):
            program.resume()
        if live:
            cluster.api.create_all(pods)
        wait_for(len(pods))
        seconds = time.perf_counter() - started
    cpu = {name: (cpu_seconds(program) - before[name]) / len(pods) for name, program in charged.items()}
    return Trial(len(pods) / seconds, cpu)


def clear(cluster):
    for resource in ("pods", "podgroups"):
        cluster.api.delete(resource, None)
    rest(cluster)


def rest(cluster):
    """Wait until the programs have done what is left over, such as writing events."""
    programs = [cluster.plane.api_server, *(program for program in cluster.processes if program.running)]
    for _ in range(300):
        before = sum(map(cpu_seconds, programs))
        time.sleep(0.1)
        if sum(map(cpu_seconds, programs)) - before < 0.025:
            return


def burst_writes(cluster, size, gpus):
    """Gangway's writes by kind, and its refusals, each of which costs the scheduler a write of its own."""

    def counts():
        writes = {write: cluster.gangway.metric("gangway_api_writes_total", write=write) for write in WRITES}
        return writes | {"refused": cluster.gangway.metric("gangway_pods_refused_total")}

    before = counts()
    group, pods = population.gang(f"burst-{gpus}", size, gpus)
    place(cluster, {}, [group], pods, live=True)
    time.sleep(2)  # a gang's status is written after a delay
    after = counts()
    clear(cluster)
    return {kind: int(after[kind] - before[kind]) for kind in after}


def ordinary_waits(cluster, samples):
    """From the request that creates a pod until it is bound. Each then leaves, which stirs the scheduler's queue."""
    seconds = []
    with watching_binds(cluster) as wait_for:
        for number in range(samples):
            started = time.perf_counter()
            cluster.api.create(population.device_pod(f"ordinary-{number}", 1))
            wait_for(1)
            seconds.append(time.perf_counter() - started)
            cluster.api.delete("pods", f"ordinary-{number}")
            time.sleep(0.02)
    return seconds


def serial_seconds(cluster, samples):
    """The scheduler's mean time to choose a node, with the extender's calls, for pods that come one at a time."""

    def totals():
        text = fetch(f"{cluster.scheduler.url}/metrics", tls=cluster.plane.certificates.client_context())[1]
        return read_metric(text, f"{_ALGORITHM}_sum"), read_metric(text, f"{_ALGORITHM}_count")

    before = totals()
    with watching_binds(cluster) as wait_for:
        for number in range(samples):
            cluster.api.create(population.device_pod(f"trickle-{number}", 1))
            wait_for(1)
            time.sleep(0.02)
    seconds, count = (after - earlier for after, earlier in zip(totals(), before, strict=True))
    return seconds / count


@contextlib.contextmanager
def gated_backlog(cluster, members, size=8):
    """Gangs that wait for a pool of nodes which is full."""
    pool = {"example.com/pool": "full"}
    nodes = [f"full-{number}" for number in range(size)]
    api, gangs = cluster.api, max(1, members // size)
    api.create_all(population.device_pod(node, population.GPUS, nodeName=node) for node in nodes)
    api.create_all(objects.node(node, population.GPUS, memory="768Gi", labels=pool) for node in nodes)
    spec = {"nodeSelector": pool, **GATED}
    backlog = [population.gang(f"backlog-{number}", size, population.GPUS, **spec) for number in range(gangs)]
    api.create_all(raw for group, pods in backlog for raw in (group, *pods))
    cluster.wait_until(lambda: cluster.gangway.metric("gangway_gangs", state="Queued") == gangs, "all are queued")
    rest(cluster)
    yield
    for node in nodes:
        api.delete("nodes", node)
    clear(cluster)
