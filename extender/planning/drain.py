"""Which nodes should drain for a gang: those nearest to fitting it, so a renewed claim keeps what has drained."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from extender.cluster.nodes import Floats, Ints
from extender.cluster.pods import Pod
from extender.cluster.quantity import Requests
from extender.cluster.room import Room
from extender.cluster.shapes import Demand, Placement, Shape
from extender.planning.planner import plan
from extender.planning.view import Clearing, GaveUp, NoFit, Plan, View
from extender.planning.work import Work, cost_of_pass


def plan_drain(demand: Demand, view: View, siblings: Mapping[Pod, Shape]) -> Work[Plan | NoFit | GaveUp]:
    """The `siblings` run already, and wait for these members, so their room will never drain."""
    staying = (Placement(shape, pod.node) for pod, shape in siblings.items() if pod.node in view.scenario.nodes.index)
    emptied = view.scenario.without(siblings).emptied().with_(staying)
    drained = replace(view, scenario=emptied, clearing=Clearing(view.scenario, cost_by_distance))
    # Nodes where only room is lacking come before those where a neighbour has to leave as well.
    found = yield from plan(
        demand, replace(drained, barred={shape: list(view.refusals(shape, demand)) for shape in demand})
    )
    return found if isinstance(found, Plan) else (yield from plan(demand, drained))


def distance(room: Room, requests: Requests, rows: Ints, counts: Ints) -> Floats:
    """How many members' worth of its scarcest resource each row lacks."""
    lacking = np.zeros(len(rows))
    for resource, amount in requests:
        np.maximum(lacking, counts - room.free(resource)[rows] / amount, out=lacking)
    return lacking


def cost_by_distance(room: Room, requests: Requests, rows: Ints, counts: Ints) -> Work[Floats]:
    yield cost_of_pass(room.nodes)
    return distance(room, requests, rows, counts)
