"""Places a demand whole or not at all: counting first, then greedily, then by a bounded search."""

from collections import Counter
from collections.abc import Sequence

from extender.ledger.nodes import Columns
from extender.objects.shapes import Demand, Placement
from extender.planning.alike import alike_groups
from extender.planning.greedy import place_greedily
from extender.planning.parts import beside, outnumber_the_domains, parts_of
from extender.planning.problem import Allowed, Placed, Problem, pose
from extender.planning.search import search
from extender.planning.topology import Choices, TopologyGroup, asked_groups, wished_groups
from extender.planning.view import GaveUp, NoFit, Plan, View
from extender.planning.work import Steps, Work

STEPS = 60_000
_STEPS_FOR_WISHES = 10_000
_STEPS_OF_GREEDY = 150  # for each shape
_MOST_GROUPS_SEARCHED = 32


def plan(demand: Demand, view: View, steps: int = STEPS) -> Work[Plan | NoFit | GaveUp]:
    if not demand:
        return Plan()
    problem = yield from pose(demand, view)
    if (yield from problem.hopeless(problem.allowed)):
        return NoFit()
    required, placed = asked_groups(problem, required=True), None
    if parts := parts_of(problem):
        if (yield from outnumber_the_domains(problem, required)):
            return NoFit()
        if (found := (yield from _part_by_part(problem, parts, steps))) is not None:
            return found
        if len(required) > _MOST_GROUPS_SEARCHED:
            return GaveUp()
    elif wished := wished_groups(problem, alike_groups(problem)):
        placed = yield from _place(
            problem, required + wished, problem.allowed, Steps(_STEPS_FOR_WISHES), thorough=False
        )
    budget = Steps(steps + _STEPS_OF_GREEDY * len(demand))
    placed = placed or (yield from _place(problem, required, problem.allowed, budget, thorough=True))
    if placed:
        return problem.as_plan(placed)
    return NoFit() if budget.left > 0 else GaveUp()


def plan_some(demand: Demand, view: View) -> Work[Plan]:
    """Nodes for as many members as one greedy pass can place, required domains respected."""
    problem = yield from pose(demand, view)
    if parts := parts_of(problem):
        placements: list[Placement] = []
        for part in parts:
            placements += (yield from plan_some(part, beside(view, placements))).placements
            yield len(placements)
        return Plan(placements, problem.ordered)
    allowed: Allowed = problem.allowed
    for group in asked_groups(problem, required=True):
        choices = Choices(problem, group, allowed)
        domain = next(iter(choices), None)
        if domain is None and (largest := choices.largest()):
            domain = largest[1]
        if domain is not None:
            allowed = {**allowed, **{shape: allowed[shape] & domain for shape in group.shapes}}
    return problem.as_plan((yield from place_greedily(problem, allowed)))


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


def _part_by_part(problem: Problem, parts: Sequence[Demand], steps: int) -> Work[Plan | NoFit | None]:
    """Each takes the best of what those before it leave. None if that fails, where another way might not."""
    view = problem.view
    placements: list[Placement] = []
    for part in parts:
        found = yield from plan(part, beside(view, placements), steps // len(parts))
        if not isinstance(found, Plan):
            # A part that needs no sibling, and has no plan with all the room to itself, has none beside them.
            alone = None if problem.relations else (yield from plan(part, view, steps // 2))
            return alone if isinstance(alone, NoFit) else None
        placements += found.placements
        yield len(placements)
    return (
        Plan(placements, problem.ordered)
        if not problem.relations or (yield from still_fits(placements, view))
        else None
    )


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
