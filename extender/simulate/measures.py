"""What an experiment came to, worked out from its placements alone.

The simulator and the benchmark behind a real scheduler both use this, so their figures can be compared.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate
from statistics import fmean, median
from typing import NamedTuple

from extender.simulate.jobs import TraceJob
from extender.simulate.trace import TraceNode, TracePod

_SHORTEST_RUN_SECONDS = 10  # the usual bound on slowdown, without which the shortest jobs would be all that counts


class Measured(NamedTuple):
    figures: dict[str, float]
    curve: list[tuple[float, float]]


class Stay(NamedTuple):
    node: int
    since: float


class Told(NamedTuple):
    """What a job was told of its start while it had a claim: the earliest "by", and the first "about"."""

    by: float = math.inf
    about: float | None = None


def measure_fill(nodes: Sequence[TraceNode], pods: Sequence[TracePod], placed: Sequence[int | None]) -> Measured:
    """`placed` has each pod's node. The curve is the GPU pods refused so far, by percent of GPUs allocated."""
    capacity = sum(node.gpus for node in nodes)
    allocated, untouched, touched = 0, capacity, set()
    whole_at_half = 100.0
    curve = [(0.0, 0.0)]
    for pod, node in zip(pods, placed, strict=True):
        if not pod.gpus:
            continue
        if node is None:
            curve.append((100 * allocated / capacity, len(curve)))
            continue
        allocated += pod.gpus
        untouched -= 0 if node in touched else nodes[node].gpus
        touched.add(node)
        if 2 * allocated <= capacity:
            whole_at_half = 100 * untouched / (capacity - allocated)
    end = 100 * allocated / capacity
    curve.append((end, curve[-1][1]))
    return Measured({"firstRefusal": curve[1][0], "end": end, "wholeAtHalf": whole_at_half}, curve)


def measure_replay(nodes: Sequence[TraceNode], pods: Sequence[TracePod], stays: Sequence[Stay | None]) -> Measured:
    """The curve is the percent of GPUs allocated, by time. A pod that never leaves stays until the last event."""
    start = min(pod.arrives for pod in pods)
    finish = max(pod.arrives if pod.leaves is None else pod.leaves for pod in pods)
    changes: list[tuple[float, int, int]] = []
    waits, never_placed = [], 0
    for pod, stay in zip(pods, stays, strict=True):
        if pod.gpus and stay:
            waits.append(stay.since - pod.arrives)
            changes.append((stay.since, pod.gpus, stay.node))
            if pod.leaves is not None:
                changes.append((pod.leaves, -pod.gpus, stay.node))
        elif pod.gpus and pod.leaves != pod.arrives:
            never_placed += 1

    capacity = sum(node.gpus for node in nodes)
    used: Counter[int] = Counter()
    allocated = in_use = 0
    gpu_seconds = node_seconds = 0.0
    levels = {start: 0.0}
    for time, gpus, node in sorted(changes):
        opened = bool(used[node] + gpus) - bool(used[node])
        used[node] += gpus
        allocated, in_use = allocated + gpus, in_use + opened
        gpu_seconds += gpus * (finish - time)
        node_seconds += opened * (finish - time)
        levels[time] = 100 * allocated / capacity
    span = finish - start
    figures = {
        "peakAllocated": max(levels.values()),
        "meanAllocated": 100 * (gpu_seconds / span if span else allocated) / capacity,
        "meanNodesInUse": node_seconds / span if span else in_use,
        "podsThatWaited": sum(wait > 0 for wait in waits),
        "meanWaitSeconds": fmean(waits) if waits else 0,
        "podsNeverPlaced": never_placed,
    }
    return Measured(figures, list(levels.items()))


def measure_jobs(
    nodes: Sequence[TraceNode], jobs: Sequence[TraceJob], starts: Mapping[int, float], told: Mapping[int, Told]
) -> Measured:
    """Of the jobs that started, by their position. The curve is the number of jobs that wait, by time."""
    waits = {number: max(start - jobs[number].submitted, 0) for number, start in starts.items()}
    slowdowns = [
        max((wait + jobs[number].duration) / max(jobs[number].duration, _SHORTEST_RUN_SECONDS), 1)
        for number, wait in waits.items()
    ]
    first, last = (
        min(job.submitted for job in jobs),
        max((start + jobs[n].duration for n, start in starts.items()), default=0),
    )
    busy = sum(jobs[number].members * jobs[number].gpus * jobs[number].duration for number in starts)
    changes = Counter([first, *(jobs[number].submitted for number in starts)])
    changes.subtract([first, *(max(start, jobs[number].submitted) for number, start in starts.items())])
    times = sorted(changes)

    promised = {number: each.by for number, each in told.items() if each.by < math.inf}
    errors = sorted(abs(starts[n] - each.about) for n, each in told.items() if each.about is not None and n in starts)
    figures = {
        "meanWaitSeconds": fmean(waits.values() or [0]),
        "meanBoundedSlowdown": fmean(slowdowns or [1]),
        "longestWaitSeconds": max(waits.values(), default=0),
        "meanAllocated": 100 * busy / sum(node.gpus for node in nodes) / (last - first) if busy else 0,
        "jobsNeverStarted": len(jobs) - len(starts),
        "jobsToldBy": len(promised),
        "jobsLaterThanTold": sum(starts.get(number, math.inf) > by for number, by in promised.items()),
        "jobsToldAbout": len(errors),
        "medianAboutErrorSeconds": median(errors or [0]),
        "p90AboutErrorSeconds": errors[math.ceil(0.9 * len(errors)) - 1] if errors else 0,
    }
    return Measured(figures, list(zip(times, accumulate(changes[time] for time in times), strict=True)))
