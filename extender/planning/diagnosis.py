"""Turns "no plan" into a reason with numbers: what is short, by how much, and whether more nodes would help."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from extender.cluster.nodes import Mask, NodeTable
from extender.cluster.quantity import format_amount, format_requests, is_device
from extender.cluster.reasons import Code, Reason
from extender.cluster.shapes import Demand, Shape
from extender.planning.planner import STEPS, plan, plan_some
from extender.planning.problem import Problem, pose
from extender.planning.topology import Choices, topology_groups
from extender.planning.view import GaveUp, NoFit, Plan, View
from extender.planning.work import Work
from extender.policies.base import Refusal
from extender.rules.node_resources_fit import shortages

_MORE_ROOM = "Add nodes that suit it, or ask for less."


def funnel(nodes: NodeTable, refusals: Iterable[Refusal]) -> list[tuple[Reason, Mask]]:
    """The nodes that each refusal in turn takes from those that are left. Idle refusals are omitted."""
    left, steps = nodes.live, []
    for refused, reason in refusals:
        if (taken := left & refused).any():
            steps.append((reason, taken))
            left = left & ~refused
    return steps


def diagnose(subject: str, demand: Demand, view: View, failure: NoFit | GaveUp) -> Work[Reason]:
    """`subject` begins the sentence, as in "gang default/train"."""
    members = sum(demand.values())
    if isinstance(failure, GaveUp):
        return Reason(
            Code.SEARCH_GAVE_UP,
            f"{subject}: the search for a placement gave up; one may exist",
            {"members": members, "shapes": len(demand)},
            "It is tried again when the cluster changes. Fewer different member sizes, or more room, make it easy.",
        )
    problem = yield from pose(demand, view)
    some = Counter(shape for shape, _ in (yield from plan_some(demand, view)).placements)
    fitting = some.total()
    shape = max(demand, key=lambda shape: (not problem.times[shape].any(), demand[shape] - some[shape]))
    code, cause, remedy, numbers = yield from _cause(problem, shape)
    if isinstance(
        (yield from plan(demand, replace(view, scenario=view.scenario.emptied(), barred={}), STEPS // 10)), NoFit
    ):
        cause, code = f"{cause}, and it would not fit even if the cluster were empty", Code.NEVER_FITS
        remedy = f"Waiting will not help. {remedy}"
    elif code is not Code.SCHEDULER_REFUSED:
        remedy = f"{remedy} Or wait: it may fit once running pods have ended."
    steps = funnel(problem.nodes, chain(view.refusals(shape, demand), shortages(view.room, shape.requests)))
    evidence = {
        "members": members,
        "fit": fitting,
        "member": shape.pod.name,
        "lacksRoomFor": [
            {"pods": count - some[other], "each": format_requests(other.requests)}
            for other, count in demand.items()
            if count > some[other]
        ][:5],
        **numbers,
        "nodes": len(problem.nodes),
        "funnel": [{"code": why.code.value, "text": why.text, "nodes": int(taken.sum())} for why, taken in steps[:12]],
        "moreNodesWouldHelp": True,
    }
    tally = f"{fitting} of {members} members fit: " if members > 1 else ""
    culprit = f" (member {shape.pod.name})" if len(demand) > 1 and not problem.times[shape].any() else ""
    return Reason(code, f"{subject}: {tally}{cause}{culprit}", evidence, remedy)


def _cause(problem: Problem, shape: Shape) -> Work[tuple[Code, str, str, dict[str, Any]]]:
    demand, view, nodes = problem.demand, problem.view, problem.nodes
    if domain := (yield from _no_domain(problem)):
        return domain

    resource = _scarcest(problem, shape)
    allowed = problem.allowed[shape]
    free = np.maximum(view.room.free(resource)[allowed], 0)
    free_sum = int(free.sum(dtype=float))
    needed = problem.needs(demand)[resource]
    numbers: dict[str, Any] = {
        "resource": resource,
        "needed": format_amount(resource, needed),
        "free": format_amount(resource, free_sum),
        "short": format_amount(resource, max(0, needed - free_sum)),
        "mostOnOneNode": format_amount(resource, int(free.max(initial=0))),
    }
    unhealthy = int((nodes.capacity[resource] - nodes.allocatable[resource])[allowed].sum())
    if is_device(resource) and unhealthy > 0:
        numbers["unhealthy"] = unhealthy

    # A constraint is the cause only where it shuts the gang out of room that it could have used.
    has_room = view.room.replicas_that_fit(shape.requests)
    shut_out = [(int(has_room[taken].sum()), why) for why, taken in funnel(nodes, view.refusals(shape, demand))]
    lost, why = max(shut_out, key=lambda item: item[0], default=(0, None))
    if why and (not allowed.any() or (lost and has_room.sum() >= demand[shape] > problem.capacity(shape, allowed))):
        code = Code.SCHEDULER_REFUSED if why.code is Code.SCHEDULER_REFUSED else Code.NO_ROOM
        return code, f"{'where there is room, ' if lost else ''}{why.text}", why.remedy, numbers
    if problem.relations_of[shape] and has_room[allowed].sum() >= demand[shape]:
        fitting = (shape, problem.times[shape].astype(np.int64))
        tightest = min(problem.relations_of[shape], key=lambda relation: relation.capacity(*fitting))
        if tightest.capacity(*fitting) < demand[shape] or not (yield from problem.hopeless(problem.allowed)):
            why = tightest.reason(shape)
            code = Code.NO_DOMAIN_FITS if why.code is Code.POD_AFFINITY else Code.NO_ROOM
            return code, why.text, why.remedy, {**numbers, **why.evidence}
    offered = free // dict(shape.requests)[resource]
    if offered.sum(dtype=float) >= demand[shape] > has_room[allowed].sum():
        # Each resource alone would do, but they are free on different nodes.
        other = min(shape.requests, key=lambda it: np.minimum(offered, view.room.free(it[0])[allowed] // it[1]).sum())
        cause = f"where {resource} is free, {_lack_of(other[0])}"
        return Code.NO_ROOM, cause, _MORE_ROOM, {**numbers, "alsoShort": other[0]}
    if free_sum >= needed:
        cause = f"enough {resource} is free, but it is fragmented over nodes"
        return Code.FRAGMENTED, cause, "Add nodes, or use smaller pods.", numbers
    return Code.NO_ROOM, _lack_of(resource), _MORE_ROOM, numbers


def _lack_of(resource: str) -> str:
    return "nodes have their full number of pods" if resource == "pods" else f"too little {resource} is free"


def _scarcest(problem: Problem, shape: Shape) -> str:
    """The resource of which the fewest members' worth is free. Where a device is short at all, it is that one."""
    room, allowed, needs = problem.view.room, problem.allowed[shape], problem.needs(problem.demand)

    def supply(request: tuple[str, int]) -> tuple[bool, float]:
        resource, amount = request
        free = np.maximum(room.free(resource)[allowed], 0)
        share = min((free // amount).sum(dtype=float) / problem.demand[shape], free.sum(dtype=float) / needs[resource])
        return (not (is_device(resource) and share < 1), float(share))

    return min(shape.requests, key=supply)[0]


def _no_domain(problem: Problem) -> Work[tuple[Code, str, str, dict[str, Any]] | None]:
    """The cause, if the members would fit but for their required domain."""
    for group in topology_groups(problem):
        if not group.required:
            continue
        largest = Choices(problem, group, problem.allowed).largest()
        if largest is None:
            cause = f"no node has the label {group.key}, which the required topology names"
            return Code.NO_DOMAIN_FITS, cause, "Correct the annotation, or label the nodes.", {"label": group.key}
        members = {shape: problem.demand[shape] for shape in group.shapes}
        if (yield from problem.hopeless(problem.allowed)) or isinstance(
            (yield from plan(members, problem.view, STEPS // 10)), Plan
        ):
            continue
        holds = len((yield from plan_some(members, replace(problem.view, within=largest[1]))).placements)
        cause = f"no single {group.key} has room for them; the largest is {largest[0]}"
        if problem.view.placed_domains.get(group.key):
            cause = f"the {group.key} where its other members are has too little room"
        numbers = {"label": group.key, "largestDomain": largest[0], "largestDomainFits": holds}
        return Code.NO_DOMAIN_FITS, cause, "Add nodes to one domain, or make the topology preferred.", numbers
    return None
