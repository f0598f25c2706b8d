"""Mixed gangs that each run a few seconds drain through a small cluster, which they keep full."""

import math
import random
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from bench import population
from bench.binds import StalledError, watching_binds

NODES = 8
_PATIENCE_SECONDS = 30
_SHAPES = ((2, 1), (4, 1), (8, 1), (2, 4), (4, 2), (1, 8), (2, 8), (4, 8))  # members, and the GPUs of each
_JOB_NAME = re.compile(rb"(job\d+)-")


class Job(NamedTuple):
    name: str
    members: int
    gpus: int
    seconds: float


class Drained(NamedTuple):
    """Until nine in ten have run. Later the queue is too short to fill the cluster."""

    seconds: float
    used: float  # the share of device time in which whole gangs ran
    stranded: int  # gangs of the last tenth that still waited, on an empty cluster, when patience ran out
    gated: int  # pods


def jobs(count):
    draw = random.Random(count)
    return [Job(f"job{number}", *draw.choice(_SHAPES), draw.uniform(1, 3)) for number in range(count)]


def drain(cluster, queue, **spec):
    """A job runs from when all its members are seen bound, and is then deleted.

    The pods are created while the scheduler works, or no policy would be switched on for them.
    """
    gangs = [population.gang(job.name, job.members, job.gpus, **spec) for job in queue]
    cluster.api.create_all(group for group, _ in gangs)
    by_name, bound, started, endings = {job.name.encode(): job for job in queue}, Counter(), {}, []
    nine_in_ten = math.ceil(0.9 * len(queue))
    with watching_binds(cluster, patience=_PATIENCE_SECONDS) as wait_for, ThreadPoolExecutor(1) as submitter:
        began = time.perf_counter()
        submitted = submitter.map(cluster.api.create_all, [members for _, members in gangs])
        while len(started) < len(queue):
            try:
                job = by_name[_JOB_NAME.search(wait_for(1))[1]]
            except StalledError:
                if len(started) < nine_in_ten:
                    raise
                break
            bound[job] += 1
            if bound[job] == job.members:
                started[job] = time.perf_counter() - began
                endings.append(threading.Timer(job.seconds, _delete, (cluster.api, job)))
                endings[-1].start()
    gated = sum("schedulingGates" in pod["spec"] for members in submitted for pod in members)
    for ending in endings:
        ending.join()
    until = sorted(at + job.seconds for job, at in started.items())[nine_in_ten - 1]
    used = sum(job.members * job.gpus * min(job.seconds, until - at) for job, at in started.items() if at < until)
    return Drained(until, used / (NODES * population.GPUS * until), len(queue) - len(started), gated)


def _delete(api, job):
    api.in_parallel(lambda number: api.delete("pods", f"{job.name}-{number}"), range(job.members))
