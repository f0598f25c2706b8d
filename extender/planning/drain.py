"""Which nodes should drain for work that does not fit, and when they will have."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from extender.cluster.scenario import Scenario
from extender.ledger.holds import Slot
from extender.ledger.nodes import Floats, Ints, Mask
from extender.ledger.room import Room
from extender.objects.lifetimes import Basis, End
from extender.objects.pods import Pod
from extender.objects.quantity import DRA_PREFIX, Requests, total
from extender.objects.shapes import Demand, Placement, Shape
from extender.planning.planner import STEPS, plan
from extender.planning.view import Clearing, Plan, View
from extender.planning.work import Work, cost_of_pass
from extender.rules.registry import node_refusals, passing

_MOST_SHAPES_COUNTED = 4


class Departure(NamedTuple):
    """Room that will be given up: by a pod, or by the pod that a slot or a placement stands for."""

    end: End
    row: int
    pod: Pod
    stand_in: Slot | Placement | None = None
    gives_way: bool = False  # it may be stopped already, and stays until the others have left
    by_rotation: bool = False  # this end is that of its turn


class Opening(NamedTuple):
    """Where work can start, and who has to leave first."""

    plan: Plan
    in_the_way: Sequence[Departure]

    @property
    def basis(self) -> Basis:
        return max((each.end.basis for each in self.in_the_way), default=Basis.DEADLINE)

    @property
    def at(self) -> float:
        """When the last has left whose end can be told."""
        return max((each.end.at for each in self.in_the_way if each.end.at < math.inf), default=-math.inf)


def usable_nodes(demand: Demand, scenario: Scenario) -> Mask:
    """Those that could take a member if they were empty."""
    room, usable = scenario.emptied().room, np.zeros(scenario.nodes.size, np.bool_)
    for shape in demand:
        usable |= room.fits(shape.requests) & passing(scenario.nodes, node_refusals(shape, scenario.cluster))
    return usable


def scarce_resources(demand: Demand, room: Room) -> dict[str, Mask]:
    """The rows on which each resource is too little for as many members as the node could ever take."""
    wanted: dict[str, Ints] = {}
    for shape, count in demand.items():
        most = np.minimum.reduce([room.allocatable(name) // amount for name, amount in shape.requests]).clip(max=count)
        for name, amount in shape.requests:
            wanted[name] = wanted.get(name, 0) + most * amount
    return {name: room.free(name) < amounts for name, amounts in wanted.items()}


def soonest(
    demand: Demand, view: View, departures: Sequence[Departure], kept: Container[str] = ()
) -> Work[Opening | None]:
    """The first moment at which there is a plan. The departures are in the order of their ends.

    Where there is a choice it takes nodes that are busy until then, and next those that are `kept`.
    """
    low = yield from _enough_by_counting(demand, view, departures)
    if low is None:
        return None
    ends = [each.end.at for each in departures]
    # Those that end together leave together.
    moments = [count for count in range(low, len(ends) + 1) if count in (0, len(ends)) or ends[count - 1] < ends[count]]
    yield len(ends) // 4
    count = moments[0]
    found = yield from _plan_after(demand, view, departures[:count], kept)
    if found:
        return Opening(found, _in_the_way(found, view.room, departures[:count], only_for_room=True))
    # Room is not all that it lacks, or lies in the wrong places.
    first, last, trying = 1, len(moments) - 1, len(moments) - 1
    while first <= last:
        if better := (yield from _plan_after(demand, view, departures[: moments[trying]], kept)):
            found, count, last = better, moments[trying], trying - 1
        else:
            first = trying + 1
        trying = (first + last) // 2
    if not found:
        return None
    needed = _in_the_way(found, view.room, departures[:count], only_for_room=True)
    return Opening(found, [*(each for each in needed if each is not departures[count - 1]), departures[count - 1]])


def nearest(demand: Demand, view: View, sure: Sequence[Departure], unsure: Sequence[Departure]) -> Work[Opening | None]:
    """For want of ends to go by: the nodes that lack least, so that a renewed claim keeps what has drained."""
    present, later = (
        (yield from after_departures(view.scenario, sure)),
        (yield from after_departures(view.scenario, (*sure, *unsure))),
    )
    drained = replace(view, scenario=later, clearing=Clearing(present, cost_by_distance))
    # Nodes where only room is lacking come before those where a neighbour has to leave as well.
    barred = {shape: list(view.of(present).refusals(shape, demand)) for shape in demand}
    found = yield from plan(demand, replace(drained, barred=barred))
    only_for_room = isinstance(found, Plan)
    if not only_for_room:
        found = yield from plan(demand, drained)
    if not isinstance(found, Plan):
        return None
    return Opening(found, _in_the_way(found, view.room, (*sure, *unsure), only_for_room=only_for_room))


def distance(room: Room, requests: Requests, rows: Ints, counts: Ints) -> Floats:
    """How many members' worth of its scarcest resource each row lacks."""
    lacking = np.zeros(len(rows))
    for resource, amount in requests:
        np.maximum(lacking, counts - room.free(resource)[rows] / amount, out=lacking)
    return lacking


def cost_by_distance(room: Room, requests: Requests, rows: Ints, counts: Ints) -> Work[Floats]:
    yield cost_of_pass(room.nodes)
    return distance(room, requests, rows, counts)


def after_departures(scenario: Scenario, departures: Sequence[Departure]) -> Work[Scenario]:
    if not departures:
        return scenario
    planned = Counter(each.stand_in for each in departures if isinstance(each.stand_in, Placement))
    if planned:
        scenario = replace(scenario, added=tuple((Counter(scenario.added) - planned).elements()))
    slots = (each.stand_in for each in departures if isinstance(each.stand_in, Slot))
    yield len(departures) // 4
    scenario = scenario.without(slots).perhaps_without(each.pod for each in departures if each.stand_in is None)
    yield len(departures) // 2
    yield from scenario.work_out_room()
    return scenario


def _countable(requests: Requests, room: Room) -> Iterator[tuple[str, int]]:
    """What a pod frees of the devices that DRA serves cannot be read from its requests."""
    aliases = room.devices.aliases
    return (each for each in requests if not (each[0].startswith(DRA_PREFIX) or each[0] in aliases))


def _enough_by_counting(demand: Demand, view: View, departures: Sequence[Departure]) -> Work[int | None]:
    """No plan exists before so many have left. None if all of them are too few."""
    room, scenario, needed = view.room, view.scenario, 0
    for shape, count in Counter(demand).most_common(_MOST_SHAPES_COUNTED):
        requests = dict(_countable(shape.requests, room))
        allowed = passing(scenario.nodes, node_refusals(shape, scenario.cluster))
        replicas = room.replicas_that_fit(tuple(requests.items())) * allowed
        lacking, left = count - int(replicas.sum()), 0
        free = {resource: room.free(resource).tolist() for resource in requests}
        fitting, open_rows = replicas.tolist(), allowed.tolist()
        yield (4 + len(requests)) * cost_of_pass(scenario.nodes)
        while lacking > 0:
            if left == len(departures):
                return None
            row, pod = departures[left].row, departures[left].pod
            left += 1
            if open_rows[row]:
                for resource, amount in pod.requests:
                    if resource in free:
                        free[resource][row] += amount
                now = max(0, min([free[resource][row] // amount for resource, amount in requests.items()]))
                lacking, fitting[row] = lacking - now + fitting[row], now
            if not left % 256:
                yield 512
        needed = max(needed, left)
    return needed


def _plan_after(demand: Demand, view: View, gone: Sequence[Departure], kept: Container[str]) -> Work[Plan | None]:
    later = view.of((yield from after_departures(view.scenario, gone)))
    if len(demand) == 1 and not (shape := next(iter(demand))).topology:
        busiest = _busiest(shape, demand[shape], view.room, later, kept)
        yield 2 * demand[shape] + 8 * cost_of_pass(view.scenario.nodes)
        if isinstance(found := (yield from plan(demand, replace(later, within=busiest), STEPS // 10)), Plan):
            return found
    found = yield from plan(demand, later, STEPS // 4)
    return found if isinstance(found, Plan) else None


def _busiest(shape: Shape, count: int, now: Room, later: View, kept: Container[str]) -> Mask:
    """Just enough nodes, with as little room that is idle now as can be. That room stays open to any work."""
    nodes, cluster = later.scenario.nodes, later.scenario.cluster
    then = later.room.replicas_that_fit(shape.requests) * passing(nodes, node_refusals(shape, cluster))
    rows = np.flatnonzero(then if later.within is None else then * later.within)
    share = np.minimum(then[rows], count)
    idle = np.minimum(now.replicas_that_fit(shape.requests)[rows], share) / share
    new = np.array([nodes.names[row] not in kept for row in rows.tolist()])
    rows = rows[np.lexsort((new, -share, idle))]
    mask = np.zeros(nodes.size, np.bool_)
    mask[rows[: int(np.searchsorted(then[rows].cumsum(), count)) + 1]] = True
    return mask


def _in_the_way(found: Plan, room: Room, departures: Sequence[Departure], *, only_for_room: bool) -> list[Departure]:
    """Those on the plan's nodes; with `only_for_room`, the first of them that free what it lacks there."""
    wanted: defaultdict[int, list[tuple[Requests, int]]] = defaultdict(list)
    for (shape, node), count in Counter(found.placements).items():
        wanted[room.nodes.index[node]].append((shape.requests, count))
    lacking: dict[int, dict[str, int]] = {}
    in_the_way = []
    for each in departures:
        if each.row not in wanted:
            continue
        if (short := lacking.get(each.row)) is None:
            amounts = total(wanted[each.row]).items()
            short = lacking[each.row] = {name: amount - int(room.free(name)[each.row]) for name, amount in amounts}
        needed = not only_for_room
        for resource, amount in each.pod.requests:
            if short.get(resource, 0) > 0:
                short[resource] -= amount
                needed = True
            elif resource.startswith(DRA_PREFIX) or resource in room.devices.aliases:
                needed |= any(amount > 0 for amount in short.values())
        if needed:
            in_the_way.append(each)
    return in_the_way
