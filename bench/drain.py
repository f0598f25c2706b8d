"""Mixed gangs that each run a few seconds drain through a small cluster, which they keep full."""

import math
import random
import time
from collections import Counter
from typing import NamedTuple

from bench import population
from bench.binds import PATIENCE_SECONDS

NODES = 8
_SHAPES = ((2, 1), (4, 1), (8, 1), (2, 4), (4, 2), (1, 8), (2, 8), (4, 8))  # members, and the GPUs of each
_LOOK_SECONDS = 0.05


class Job(NamedTuple):
    name: str
    members: int
    gpus: int
    seconds: float


class Drained(NamedTuple):
    """Until nine in ten have run. Later the queue is too short to fill the cluster."""

    seconds: float
    used: float  # the share of device time in which whole gangs ran


def jobs(count):
    draw = random.Random(count)
    return [Job(f"job{number}", *draw.choice(_SHAPES), draw.uniform(1, 3)) for number in range(count)]


def drain(cluster, programs, queue):
    """A job runs from when all its members are seen bound, and is then deleted."""
    gangs = [population.gang(job.name, job.members, job.gpus) for job in queue]
    cluster.api.create_all(group for group, _ in gangs)
    for program in programs.values():
        program.pause()
    for _, members in gangs:
        cluster.api.create_all(members)
    for program in reversed(programs.values()):
        program.resume()
    began = progressed = time.perf_counter()
    started, ended = {}, set()
    while len(ended) < math.ceil(0.9 * len(queue)):
        time.sleep(_LOOK_SECONDS)
        bound, now = Counter(name.partition("-")[0] for name in cluster.placements()), time.perf_counter()
        for job in queue:
            if job not in started and bound[job.name] == job.members:
                started[job] = progressed = now
            elif job in started and job not in ended and now >= started[job] + job.seconds:
                names = [f"{job.name}-{number}" for number in range(job.members)]
                cluster.api.in_parallel(lambda name: cluster.api.delete("pods", name), names)
                ended.add(job)
        if now - progressed > PATIENCE_SECONDS:
            raise RuntimeError(f"{len(queue) - len(started)} gangs did not start:\n{cluster.describe()}")
    used = sum(job.members * job.gpus * min(job.seconds, now - at) for job, at in started.items())
    return Drained(now - began, used / (NODES * population.GPUS * (now - began)))
