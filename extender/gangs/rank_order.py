"""Gives the places of a plan to the members, so that neighbouring ranks are neighbours on the network."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from extender.gangs.layout import Seat
from extender.ledger.network import Levels, in_network_order
from extender.ledger.nodes import NodeTable
from extender.objects.pods import Pod
from extender.objects.shapes import Placement, Shape


class Taker(NamedTuple):
    member: Pod | None
    rank: int | None = None  # of the member that is expected for a place which has none yet


def takers(
    placements: Sequence[Placement],
    members: Mapping[Pod, Shape],
    seat: Callable[[Pod], Seat],
    nodes: NodeTable,
    levels: Levels,
) -> list[Taker]:
    """For each placement. The members are in the order of their ranks."""
    pods: defaultdict[Shape, list[Pod]] = defaultdict(list)
    places: defaultdict[Shape, list[int]] = defaultdict(list)
    for pod, shape in members.items():
        pods[shape].append(pod)
    for number, (shape, _) in enumerate(placements):
        places[shape].append(number)
    found, rows, last = [Taker(None)] * len(placements), nodes.rows(node for _, node in placements), None
    for shape, its_pods in pods.items():
        numbers, ranks = places[shape], [seat(pod).rank for pod in its_pods]
        if numbers and ranks[0] is not None:
            own = [each.level for each in reversed(shape.topology) if each.level and each.level not in levels]
            order = in_network_order(nodes, (*own, *levels), rows[numbers], last)
            numbers = np.array(numbers)[order].tolist()
            last = int(rows[numbers[-1]])
            if len(its_pods) < len(numbers):
                for number, taker in zip(numbers, _with_gaps(its_pods, ranks, len(numbers)), strict=True):
                    found[number] = taker
                continue
        for number, pod in zip(numbers, its_pods, strict=False):
            found[number] = Taker(pod)
    return found


def _with_gaps(pods: Sequence[Pod], ranks: Sequence[int | None], places: int) -> list[Taker]:
    """While pods are still being made, in no sure order, each takes the place of its rank and leaves the others."""
    line: list[Taker] = [Taker(None, rank) for rank in range(places)]
    strays = []
    for pod, rank in zip(pods, ranks, strict=True):
        if rank is not None and 0 <= rank < places and line[rank].member is None:
            line[rank] = Taker(pod)
        else:
            strays.append(pod)
    for pod, place in zip(strays, [it for it in reversed(range(places)) if line[it].member is None], strict=False):
        line[place] = Taker(pod)
    return line
