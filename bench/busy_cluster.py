"""A real control plane whose GPUs are all in use, with a queue of Jobs, sweeps, PodGroups and lone pods, by a seed."""

import contextlib
import itertools
import math
import random
import time
from collections import defaultdict
from typing import NamedTuple

from bench import population, trials
from extender.memory import objects
from extender.objects.annotations import EXPECTED_DURATION, MIN_MEMBER, TIME_LIMIT
from tests.kit.builders.bookings import reservation
from tests.kit.harness import launch

POOL, RACK = "example.com/pool", "example.com/rack"
_POOLS = 4
_NODES_IN_A_RACK = 16
# A form of work, how often it comes, and the numbers of pods that it comes in.
_WAITING = (
    ("job", 40, (2, 4, 4, 8, 16, 32)),
    ("group", 20, (2, 4, 8)),
    ("sweep", 4, (20, 100, 400)),
    ("pod", 36, (1,)),
)
_RUNNING = (("job", 50, (2, 4, 8, 16)), ("sweep", 10, (8, 32)), ("pod", 40, (1,)))


class Work(NamedTuple):
    form: str
    namespace: str
    name: str
    pods: int
    gpus: int  # of each pod
    pool: int
    annotations: dict
    nodes: tuple = ()  # if it runs

    def pod_name(self, number):
        return self.name if self.form == "pod" else f"{self.name}-{number}"


class Workloads:
    def __init__(self, nodes, waiting_pods, seed):
        self._rng, self._numbers = random.Random(seed), itertools.count()
        self.nodes, self.teams = nodes, [f"team-{number}" for number in range(max(3, math.isqrt(nodes)))]
        self.running = [work for pool in range(_POOLS) for work in self._filling(pool)]
        self.waiting, left = [], waiting_pods
        choices = itertools.chain(zip(_WAITING), itertools.repeat(_WAITING))  # so that a short queue has every form
        while left:
            work = self._draw(next(choices), min(left, waiting_pods // 8), self._rng.randrange(_POOLS))
            self.waiting.append(work)
            left -= work.pods

    def in_the_middle(self, *forms):
        """Of the work that waits."""
        found = [work for work in self.waiting if work.form in forms]
        return found[len(found) // 2]

    def _draw(self, forms, most, pool):
        rng = self._rng
        form, _, sizes = rng.choices(forms, [weight for _, weight, _ in forms])[0]
        team = rng.choices(self.teams, [1 / place for place in range(1, len(self.teams) + 1)])[0]
        gpus = rng.choice((4, 8, 8) if form in ("job", "group") else (1, 2, 4, 8))
        ends = rng.choice(({}, *({key: f"{rng.randint(2, 48)}h"} for key in (TIME_LIMIT, EXPECTED_DURATION))))
        return Work(form, team, f"{form}-{next(self._numbers)}", min(rng.choice(sizes), most), gpus, pool, ends)

    def _filling(self, pool):
        free = [population.node_name(number) for number in range(pool, self.nodes, _POOLS)]
        while free:
            work = self._draw(_RUNNING, len(free), pool)
            gpus = population.GPUS if work.form == "pod" else max(work.gpus, 4)
            each = population.GPUS // gpus
            taken = [free.pop() for _ in range(math.ceil(work.pods / each))]
            yield work._replace(pods=len(taken) * each, gpus=gpus, nodes=tuple(taken * each))


def _node(number):
    raw = population.bare_node(number)
    raw["metadata"]["labels"] |= {POOL: str(number % _POOLS), RACK: f"rack-{number // _NODES_IN_A_RACK}"}
    return raw


def _pod(work, number):
    spec = {"nodeName": work.nodes[number]} if work.nodes else trials.GATED
    return population.device_pod(
        work.pod_name(number),
        work.gpus,
        namespace=work.namespace,
        group=work.name * (work.form == "group"),
        labels={"app": work.name},
        annotations=work.annotations | ({MIN_MEMBER: "all"} if work.form == "job" else {}),
        nodeSelector={POOL: str(work.pool)},
        restartPolicy="Never",
        **spec,
    )


def job(work):
    pod = _pod(work._replace(nodes=()), 0)
    del pod["spec"]["schedulingGates"]
    template = {"metadata": {"annotations": pod["metadata"].get("annotations", {})}, "spec": pod["spec"]}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"namespace": work.namespace, "name": work.name},
        "spec": {"parallelism": work.pods, "completions": work.pods, "template": template},
    }


def _submit(api, work):
    """As its controller would."""
    owned = {}
    if work.form == "group":
        api.create(objects.pod_group(work.name, work.pods, namespace=work.namespace))
    elif work.form != "pod":
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": work.name, "controller": True}
        owned = {"ownerReferences": [owner | {"uid": api.create(job(work))["metadata"]["uid"]}]}
    for number in range(work.pods):
        pod = _pod(work, number)
        api.create(pod | {"metadata": pod["metadata"] | owned})


@contextlib.contextmanager
def busy_cluster(workloads):
    """Yields the cluster, with Gangway and the scheduler at their defaults, once a namespace has its TenantView."""
    with launch() as cluster:
        api, running = cluster.api, defaultdict(list)
        api.create_all({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": it}} for it in workloads.teams)
        api.create_all(map(_node, range(workloads.nodes)))
        api.in_parallel(lambda work: _submit(api, work), [*workloads.running, *workloads.waiting])
        for work in workloads.running:
            running[work.namespace] += map(work.pod_name, range(work.pods))
        for namespace, names in running.items():
            cluster.kubelet.run(*names, namespace=namespace)
        api.create(reservation("rack-0", time.time() + 3 * 86400, 3600, nodes={RACK: "rack-0"}))
        cluster.start()
        cluster.wait_until(lambda: api.list("tenantviews", workloads.teams[0]), "a view is published", 600)
        trials.rest(cluster)
        yield cluster
