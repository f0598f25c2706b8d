"""Places a demand whole or not at all: counting first, then greedily, then by a bounded search."""

from collections import Counter
from collections.abc import Sequence

from extender.cluster.nodes import Columns
from extender.cluster.shapes import Demand, Placement
from extender.planning.greedy import place_greedily
from extender.planning.problem import Allowed, Placed, Problem, pose
from extender.planning.search import search
from extender.planning.topology import Choices, TopologyGroup, topology_groups
from extender.planning.view import GaveUp, NoFit, Plan, View
from extender.planning.work import Steps, Work

STEPS = 60_000
_STEPS_FOR_WISHES = 10_000
_STEPS_OF_GREEDY = 150  # for each shape


def plan(demand: Demand, view: View, steps: int = STEPS) -> Work[Plan | NoFit | GaveUp]:
    if not demand:
        return Plan()
    problem = yield from pose(demand, view)
    if (yield from problem.hopeless(problem.allowed)):
        return NoFit()
    groups = topology_groups(problem)
    required = [group for group in groups if group.required]
    placed = None
    if groups != required:
        placed = yield from _place(problem, groups, problem.allowed, Steps(_STEPS_FOR_WISHES), thorough=False)
    budget = Steps(steps + _STEPS_OF_GREEDY * len(demand))
    placed = placed or (yield from _place(problem, required, problem.allowed, budget, thorough=True))
    if placed:
        return problem.as_plan(placed)
    return NoFit() if budget.left > 0 else GaveUp()


def plan_some(demand: Demand, view: View) -> Work[Plan]:
    """Nodes for as many members as one greedy pass can place, required domains respected."""
    problem = yield from pose(demand, view)
    allowed: Allowed = problem.allowed
    for group in topology_groups(problem):
        if group.required:
            choices = Choices(problem, group, allowed)
            domain = next(iter(choices), None)
            if domain is None and (largest := choices.largest()):
                domain = largest[1]
            if domain is not None:
                allowed = {**allowed, **{shape: allowed[shape] & domain for shape in group.shapes}}
    return problem.as_plan((yield from place_greedily(problem, allowed)))


def holds(placements: Sequence[Placement], view: View) -> Work[bool]:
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
        narrowed = {**allowed, **{shape: allowed[shape] & nodes for shape in group.shapes}}
        hopeless = yield from problem.hopeless(narrowed)
        if not hopeless and (found := (yield from _place(problem, rest, narrowed, steps, thorough=thorough))):
            return found
        if not steps.spend(_STEPS_OF_GREEDY):
            return None
    return None if group.required else (yield from _place(problem, rest, allowed, steps, thorough=thorough))
