"""What an experiment came to, worked out from its placements alone.

The simulator and the benchmark behind a real scheduler both use this, so their figures can be compared.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean, median
from typing import NamedTuple

from extender.simulate.runs import Course
from extender.simulate.trace import WHOLE_GPU, TraceNode, TracePod

_SHORTEST_RUN_SECONDS = 10  # the usual bound on slowdown, without which the shortest jobs would be all that counts


class Measured(NamedTuple):
    figures: dict[str, float]
    curve: list[tuple[float, float]]


class Stay(NamedTuple):
    node: int
    since: float


def measure_fill(
    nodes: Sequence[TraceNode], pods: Sequence[TracePod], placed: Sequence[int | None], *, shares: bool = False
) -> Measured:
    """`placed` has each pod's node. The curve is the GPU pods refused so far, by percent of GPUs allocated."""
    capacity = WHOLE_GPU * sum(node.gpus for node in nodes)
    asked, allocated, untouched, touched = 0, 0, capacity, set()
    whole_at_half, at_full_demand = 100.0, dict[str, float]()
    curve = [(0.0, 0.0)]
    for pod, node in zip(pods, placed, strict=True):
        if not pod.gpus:
            continue
        if node is None:
            curve.append((100 * allocated / capacity, len(curve)))
        else:
            allocated += pod.thousandths
            untouched -= 0 if node in touched else WHOLE_GPU * nodes[node].gpus
            touched.add(node)
            if 2 * allocated <= capacity:
                whole_at_half = 100 * untouched / (capacity - allocated)
        if (asked := asked + pod.thousandths) >= capacity and shares:
            at_full_demand.setdefault("atFullDemand", 100 * allocated / capacity)
    end = 100 * allocated / capacity
    curve.append((end, curve[-1][1]))
    return Measured({"firstRefusal": curve[1][0], **at_full_demand, "end": end, "wholeAtHalf": whole_at_half}, curve)


def measure_replay(nodes: Sequence[TraceNode], pods: Sequence[TracePod], stays: Sequence[Stay | None]) -> Measured:
    """The curve is the percent of GPUs allocated, by time. A pod that never leaves stays until the last event."""
    start = min(pod.arrives for pod in pods)
    finish = max(pod.arrives if pod.leaves is None else pod.leaves for pod in pods)
    changes: list[tuple[float, int, int]] = []
    waits, never_placed = [], 0
    for pod, stay in zip(pods, stays, strict=True):
        if pod.gpus and stay:
            waits.append(stay.since - pod.arrives)
            changes.append((stay.since, pod.thousandths, stay.node))
            if pod.leaves is not None:
                changes.append((pod.leaves, -pod.thousandths, stay.node))
        elif pod.gpus and pod.leaves != pod.arrives:
            never_placed += 1

    capacity = WHOLE_GPU * sum(node.gpus for node in nodes)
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


def measure_jobs(nodes: Sequence[TraceNode], courses: Sequence[Course]) -> Measured:
    """Waits are of the jobs that ended. The curve is the number of them that wait, by time."""
    ended = [course for course in courses if course.will_end]
    waits = [course.wait for course in ended]
    slowdowns = [
        max((course.wait + course.job.duration) / max(course.job.duration, _SHORTEST_RUN_SECONDS), 1)
        for course in ended
    ]
    runs = [(course.job, run) for course in courses for run in course.runs]
    first, last = min(course.job.submitted for course in courses), max((run.end for _, run in runs), default=0)
    busy = sum(job.members * job.gpus * (run.end - run.start) for job, run in runs)

    tellings = [(told, course.start_of(position)) for course in courses for position, told in course.told.items()]
    late = [start > told.by for told, start in tellings if told.by < math.inf]
    errors = sorted(abs(start - told.about) for told, start in tellings if told.about is not None and start < math.inf)
    figures = {
        "meanWaitSeconds": fmean(waits or [0]),
        "meanBoundedSlowdown": fmean(slowdowns or [1]),
        "longestWaitSeconds": max(waits, default=0),
        "meanAllocated": 100 * busy / sum(node.gpus for node in nodes) / (last - first) if busy else 0,
        "jobsNeverStarted": len(courses) - len(ended),
        "restarts": sum(len(course.runs[1:]) for course in courses),
        "jobsToldBy": len(late),
        "jobsLaterThanTold": sum(late),
        "jobsToldAbout": len(errors),
        "medianAboutErrorSeconds": median(errors or [0]),
        "p90AboutErrorSeconds": errors[math.ceil(0.9 * len(errors)) - 1] if errors else 0,
    }
    return Measured(figures, _waiting_by_time(ended, first))


def _waiting_by_time(ended: Sequence[Course], first: float) -> list[tuple[float, float]]:
    began, ceased = [first], [first]
    for course in ended:
        began += [course.job.submitted, *(run.end for run in course.runs[:-1])]
        ceased += [max(run.gains_from, course.job.submitted) for run in course.runs]
    changes = Counter(began)
    changes.subtract(ceased)
    times = sorted(changes)
    return list(zip(times, accumulate(changes[time] for time in times), strict=True))
