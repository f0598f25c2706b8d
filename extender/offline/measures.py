"""What a packing experiment came to, worked out from its placements alone.

The simulator and the benchmark behind a real scheduler both use this, so their figures can be compared.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from extender.offline.trace import TraceNode, TracePod


class Outcome(NamedTuple):
    figures: dict[str, float]
    curve: list[tuple[float, float]]


class Stay(NamedTuple):
    node: int
    since: float


def measure_fill(nodes: Sequence[TraceNode], pods: Sequence[TracePod], placed: Sequence[int | None]) -> Outcome:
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
    return Outcome({"firstRefusal": curve[1][0], "end": end, "wholeAtHalf": whole_at_half}, curve)


def measure_replay(nodes: Sequence[TraceNode], pods: Sequence[TracePod], stays: Sequence[Stay | None]) -> Outcome:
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
    return Outcome(figures, list(levels.items()))
