"""Places a demand whole or not at all: counting first, then greedily, then by a bounded search."""

from collections.abc import Sequence

from extender.cluster.shapes import Demand
from extender.planning.greedy import place_greedily
from extender.planning.problem import Allowed, Placed, Problem
from extender.planning.search import search
from extender.planning.topology import Choices, TopologyGroup, topology_groups
from extender.planning.view import GaveUp, NoFit, Plan, Steps, View

# One plan runs between two verbs, so this is about the longest that it keeps the scheduler waiting.
STEPS = 30_000
_STEPS_FOR_WISHES = 10_000
_STEPS_OF_GREEDY = 150  # for each shape


def plan(demand: Demand, view: View, steps: int = STEPS) -> Plan | NoFit | GaveUp:
    if not demand:
        return Plan()
    problem = Problem(demand, view)
    if problem.hopeless(problem.allowed):
        return NoFit()
    groups = topology_groups(problem)
    required = [group for group in groups if group.required]
    placed = None
    if groups != required:
        placed = _place(problem, groups, problem.allowed, Steps(_STEPS_FOR_WISHES), thorough=False)
    budget = Steps(steps)
    placed = placed or _place(problem, required, problem.allowed, budget, thorough=True)
    if placed:
        return problem.as_plan(placed)
    return NoFit() if budget.left > 0 else GaveUp()


def plan_some(demand: Demand, view: View) -> Plan:
    """Nodes for as many members as one greedy pass can place, required domains respected."""
    problem = Problem(demand, view)
    allowed: Allowed = problem.allowed
    for group in topology_groups(problem):
        if group.required:
            choices = Choices(problem, group, allowed)
            domain = next(iter(choices), None)
            if domain is None and (largest := choices.largest()):
                domain = largest[1]
            if domain is not None:
                allowed = {**allowed, **{shape: allowed[shape] & domain for shape in group.shapes}}
    return problem.as_plan(place_greedily(problem, allowed))


def _place(
    problem: Problem, groups: Sequence[TopologyGroup], allowed: Allowed, steps: Steps, *, thorough: bool
) -> Placed | None:
    if not groups:
        steps.spend(_STEPS_OF_GREEDY * len(allowed))
        placed = place_greedily(problem, allowed)
        if all(len(placed[shape]) == count for shape, count in problem.demand.items()):
            return placed
        return search(problem, allowed, steps) if thorough else None
    group, *rest = groups
    for nodes in Choices(problem, group, allowed):
        narrowed = {**allowed, **{shape: allowed[shape] & nodes for shape in group.shapes}}
        if not problem.hopeless(narrowed) and (found := _place(problem, rest, narrowed, steps, thorough=thorough)):
            return found
        if not steps.spend(_STEPS_OF_GREEDY):
            return None
    return None if group.required else _place(problem, rest, allowed, steps, thorough=thorough)
