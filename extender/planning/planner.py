"""Places a demand whole or not at all: counting first, then greedily, then by a bounded search."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from extender.ledger.nodes import Columns
from extender.objects.shapes import Demand, Placement
from extender.planning.alike import alike_groups
from extender.planning.greedy import liking, place_greedily
from extender.planning.nesting import Nesting
from extender.planning.problem import Allowed, Placed, Problem, pose
from extender.planning.search import search
from extender.planning.topology import Choices, TopologyGroup, asked_groups, wished_groups
from extender.planning.view import GaveUp, NoFit, Plan, View
from extender.planning.work import Steps, Work

STEPS = 60_000
_STEPS_FOR_WISHES = 10_000
_STEPS_OF_GREEDY = 150  # for each shape
_MOST_GROUPS_SEARCHED = 32
_MOST_LIKINGS = 5


def plan(demand: Demand, view: View, steps: int = STEPS) -> Work[Plan | NoFit | GaveUp]:
    if not demand:
        return Plan()
    problem = yield from pose(demand, view)
    if (yield from problem.hopeless(problem.allowed)):
        return NoFit()
    required = asked_groups(problem, required=True)
    is_nested = any(each.name and each.level for shape in demand for each in shape.topology)
    for allowed in (*_best_liked(problem), problem.allowed):
        placed, is_all = None, allowed is problem.allowed
        if is_nested:
            nesting = Nesting(problem, allowed, Steps(steps))
            if not nesting.is_outnumbered():
                placed = yield from nesting.place_all()
            elif is_all:
                return NoFit()
        elif (wished := wished_groups(problem, alike_groups(problem))) or not is_all:
            placed = yield from _place(problem, required + wished, allowed, Steps(_STEPS_FOR_WISHES), thorough=False)
        if placed:
            return problem.as_plan(placed)
    if len(required) > _MOST_GROUPS_SEARCHED:
        return GaveUp()
    budget = Steps(steps + _STEPS_OF_GREEDY * len(demand))
    if placed := (yield from _place(problem, required, problem.allowed, budget, thorough=True)):
        return problem.as_plan(placed)
    return NoFit() if budget.left > 0 else GaveUp()


def plan_some(demand: Demand, view: View) -> Work[Plan]:
    """Nodes for as many members as one greedy pass can place, required domains respected."""
    problem = yield from pose(demand, view)
    if any(shape.required_levels for shape in demand):
        return problem.as_plan((yield from Nesting(problem, problem.allowed, Steps(STEPS)).place_some()))
    return problem.as_plan((yield from place_greedily(problem, problem.allowed)))


def still_fits(placements: Sequence[Placement], view: View) -> Work[bool]:
    """Whether every rule lets these members go to these nodes, in this order."""
    problem = yield from pose(Counter(shape for shape, _ in placements), view)
    taken = Columns(problem.nodes)
    for (shape, node), count in Counter(placements).items():
        row = problem.nodes.index.get(node)
        if row is None or problem.times[shape][row] < count:
            return False
        taken.add(row, shape.requests, count)
    if any((view.room.free(resource) < taken[resource])[taken[resource] > 0].any() for resource in taken):
        return False
    for shape, node in placements:
        if problem.relations_of[shape]:
            if not problem.open_to(shape)[problem.nodes.index[node]]:
                return False
            problem.count(shape, problem.nodes.index[node], 1)
            yield problem.pass_cost
    return True


def _best_liked(problem: Problem) -> Iterator[Allowed]:
    """The nodes that members prefer, and then ever more. A domain is chosen before its nodes, so it must be told."""
    view, shapes = problem.view, set(problem.twin.values())
    wariness = view.policies.wariness(next(iter(shapes)).pod) if view.for_gang else None
    if view.clearing or (wariness is None and not any(shape.topology for shape in problem.demand)):
        return
    likings = {shape: liking(problem.nodes, shape.pod, wariness) for shape in shapes}
    met = {shape: np.unique(its[problem.times[shape] > 0]) for shape, its in likings.items()}
    for least in sorted({value for values in met.values() for value in values[1:]}, reverse=True)[:_MOST_LIKINGS]:
        liked = {it: problem.allowed[it] & (likings[it] >= min(least, met[it][-1])) for it in likings}
        yield {shape: liked[twin] for shape, twin in problem.twin.items()}


def _place(
    problem: Problem, groups: Sequence[TopologyGroup], allowed: Allowed, steps: Steps, *, thorough: bool
) -> Work[Placed | None]:
    if not groups:
        steps.spend(_STEPS_OF_GREEDY * len(allowed))
        placed = yield from place_greedily(problem, allowed)
        if len(placed) == sum(problem.demand.values()):
            return placed
        return (yield from search(problem, allowed, steps)) if thorough else None
    group, *rest = groups
    for nodes in Choices(problem, group, allowed):
        narrowed = problem.narrowed(allowed, group.shapes, nodes)
        hopeless = yield from problem.hopeless(narrowed)
        if not hopeless and (found := (yield from _place(problem, rest, narrowed, steps, thorough=thorough))):
            return found
        if not steps.spend(_STEPS_OF_GREEDY):
            return None
    return None if group.required else (yield from _place(problem, rest, allowed, steps, thorough=thorough))
