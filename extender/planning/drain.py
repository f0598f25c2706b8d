"""Which nodes should drain for a gang: those nearest to fitting it, so a renewed claim keeps what has drained."""

from dataclasses import replace

import numpy as np

from extender.cluster.nodes import Floats, Ints
from extender.cluster.quantity import Requests
from extender.cluster.room import Room
from extender.cluster.shapes import Demand
from extender.planning.planner import plan
from extender.planning.view import Clearing, GaveUp, NoFit, Plan, View
from extender.planning.work import Work, cost_of_pass


def plan_drain(demand: Demand, view: View) -> Work[Plan | NoFit | GaveUp]:
    drained = replace(view, scenario=view.scenario.emptied(), clearing=Clearing(view.scenario, cost_by_distance))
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
