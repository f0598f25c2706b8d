"""The cause where there is room for every member, but not within the domains that they require."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from extender.ledger.nodes import Mask
from extender.objects.reasons import Code, Reason
from extender.objects.remedies import by_owner
from extender.objects.shapes import Demand, Shape, required_of_the_whole
from extender.planning.diagnosis.cause import Cause
from extender.planning.planner import STEPS, plan, plan_some
from extender.planning.problem import Problem, pose
from extender.planning.topology import Choices, TopologyGroup
from extender.planning.view import Plan, View
from extender.planning.work import Work
from extender.policies.base import Refusal

_MOST_DOMAINS_NAMED = 8


def no_domain(problem: Problem, groups: Sequence[TopologyGroup]) -> Work[Cause | None]:
    """The levels are tried from the widest, so the one that is named is the first that cannot be had."""
    if not groups or (yield from problem.hopeless(problem.allowed)):
        return None
    layers: dict[tuple[str, bool], list[TopologyGroup]] = {}
    for group in groups:
        layers.setdefault((group.key, bool(group.part)), []).append(group)
    kept: set[tuple[str, bool]] = set()
    if not (yield from _fits(_requiring(problem.demand, kept), problem.view)):
        return None
    for layer, its_groups in layers.items():
        kept.add(layer)
        if not (yield from _fits(_requiring(problem.demand, kept), problem.view)):
            outer = next((key for key, _ in layers if (key, False) in kept - {layer}), "")
            return (yield from _cause((yield from _within_its_domains(problem)), its_groups, outer))
    return None


def largest_domain(problem: Problem, group: TopologyGroup) -> tuple[str, Mask] | None:
    return Choices(problem, group, problem.allowed).largest()


def fits_by_itself(problem: Problem, group: TopologyGroup) -> Work[bool]:
    if len(group.shapes) == len(problem.demand):
        return False
    members = {shape: problem.demand[shape] for shape in group.shapes}
    return (yield from _fits(members, problem.view))


def fits_but_for_its_parts(problem: Problem) -> Work[bool]:
    """Whether it has subgroups with a level of their own, and would fit without those."""
    subgroups = {each for shape in problem.demand for each in shape.topology if each.required}
    if not any(each.name for each in subgroups):
        return False
    looser = _requiring(problem.demand, {(each.level, False) for each in subgroups})
    return (yield from _fits(looser, problem.view))


def _fits(demand: Demand, view: View) -> Work[bool]:
    return isinstance((yield from plan(demand, view, STEPS // 10)), Plan)


def _within_its_domains(problem: Problem) -> Work[Problem]:
    """On only the nodes to which its placed members tie the whole gang."""
    nodes, view = problem.nodes, problem.view
    within = nodes.live if view.within is None else view.within
    for level in {level for shape in problem.demand for level in required_of_the_whole(shape.topology)}:
        if len(rows := view.placed_rows((level, ""))):
            within = within & nodes.domains(level).spread(rows)
    return (yield from pose(problem.demand, replace(view, within=within)))


def _requiring(demand: Demand, layers: set[tuple[str, bool]]) -> Demand:
    """With only the subgroups of these levels, which are of the whole gang or else of its parts."""
    looser: Counter[Shape] = Counter()
    for shape, count in demand.items():
        kept = tuple(it for it in shape.topology if it.required and (it.level, bool(it.name)) in layers)
        looser[replace(shape, topology=kept)] += count
    return looser


def _cause(problem: Problem, groups: Sequence[TopologyGroup], outer: str) -> Work[Cause | None]:
    """`outer` is the level of which they must also share one domain."""
    sizes = [sum(problem.demand[shape] for shape in group.shapes) for group in groups]
    group = groups[sizes.index(max(sizes))]
    key, largest = group.key, largest_domain(problem, group)
    if largest is None:
        return None
    members = {shape: problem.demand[shape] for shape in group.shapes}
    holds = len((yield from plan_some(members, replace(problem.view, within=largest[1]))).placements)
    evidence: dict[str, object] = {"label": key, "domainsCanTake": _room_by_domain(problem, group)}
    if len(groups) == 1 or holds < max(sizes):
        them = f"the {max(sizes)} members of {group.part:.100}" if group.part else "them"
        text = f"no single {key} has room for {them}; the largest is {largest[0]}"
        if holds == max(sizes):
            text = f"no {outer or key} has both a {key} for {them} and room for the rest"
        evidence |= {"largestDomain": largest[0], "largestDomainFits": holds}
    else:
        without = yield from _first_left_out(problem, groups)
        within = f" in any one {outer}" if outer else ""
        text = f"each of its {len(groups)} parts needs room within one {key}, and too few have it{within}"
        text += f": there is none for {without:.100}" if without else ""
        evidence |= {"parts": len(groups), "largestPart": max(sizes)}
    remedy = "use smaller segments" if group.part.startswith("segment") else "make the topology preferred"
    last_step = Refusal(problem.nodes.live, Reason(Code.NO_DOMAIN_FITS, f"node is in no {key} that has room enough"))
    return Cause(text, [by_owner(remedy)], Code.NO_DOMAIN_FITS, evidence, of_room=True, last_step=last_step)


def _first_left_out(problem: Problem, groups: Sequence[TopologyGroup]) -> Work[str]:
    placed = Counter(shape for shape, _ in (yield from plan_some(problem.demand, problem.view)).placements)
    return next((it.part for it in groups if any(placed[shape] < problem.demand[shape] for shape in it.shapes)), "")


def _room_by_domain(problem: Problem, group: TopologyGroup) -> str:
    """How many members like the group's most common the roomiest domains could take."""
    domains = problem.nodes.domains(group.key)
    room, names = domains.sum(problem.times[max(group.shapes, key=problem.demand.__getitem__)]), list(domains.numbers)
    order = sorted(np.flatnonzero(room).tolist(), key=lambda number: (-room[number], names[number]))
    named = ", ".join(f"{names[number]} {room[number]:.0f}" for number in order[:_MOST_DOMAINS_NAMED])
    rest = order[_MOST_DOMAINS_NAMED:]
    return f"{named}, and {len(rest)} more at most {np.max(room[rest]):.0f}" if rest else named
