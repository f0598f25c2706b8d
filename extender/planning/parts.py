"""A gang whose topology holds for each of its parts apart, such as a rack for each replica."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from extender.objects.shapes import NO_TOPOLOGY, Demand, Placement, Shape
from extender.planning.problem import Problem
from extender.planning.topology import TopologyGroup
from extender.planning.view import View
from extender.planning.work import Work


def parts_of(problem: Problem) -> list[Demand]:
    """First those whose domain is settled, then the largest; last the members of no part. None if there is but one."""
    if not any(shape.topology.part for shape in problem.demand):
        return []
    parts: defaultdict[str, dict[Shape, int]] = defaultdict(dict)
    for shape in problem.order:
        parts[shape.topology.part][shape] = problem.demand[shape]
    settled = {part for _, part in problem.view.placed_domains}

    def ease(part: str) -> tuple[bool, bool, float]:
        needs, room = problem.needs(parts[part]).items(), problem.nodes.allocatable
        return not part, part not in settled, -max(amount / max(room[name].max(initial=0), 1) for name, amount in needs)

    return [parts[part] for part in sorted(parts, key=ease)] if len(parts) > 1 else []


def beside(view: View, placements: Sequence[Placement]) -> View:
    """The view for the next part."""
    clearing = view.clearing and view.clearing._replace(present=view.clearing.present.with_(placements))
    return replace(view, scenario=view.scenario.with_(placements), clearing=clearing)


def outnumber_the_domains(problem: Problem, groups: Sequence[TopologyGroup]) -> Work[bool]:
    """Whether counting shows that equal parts cannot each have a domain. A search would try every order of them."""
    sorts: defaultdict[object, list[TopologyGroup]] = defaultdict(list)
    for group in groups:
        members = Counter({replace(shape, topology=NO_TOPOLOGY): problem.demand[shape] for shape in group.shapes})
        sorts[group.key, frozenset(members.items())].append(group)
        yield 10 * len(members)
    for first, *others in sorts.values():
        domains, usable = problem.nodes.domains(first.key), problem.usable(first.shapes, problem.allowed)
        limits = [domains.sum(problem.times[shape]) // problem.demand[shape] for shape in first.shapes]
        for resource, amount in problem.needs(first.shapes).items():
            limits.append(domains.sum(np.maximum(problem.view.room.free(resource), 0) * usable) // amount)
        if np.min(limits, axis=0).sum() <= len(others):
            return True
        yield problem.pass_cost * len(limits)
    return False
