"""Turns "no plan" into a reason: first which nodes the pods are meant for, then what is the matter with those."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain

from extender.objects.quantity import format_requests
from extender.objects.reasons import Code, Reason, Trait
from extender.objects.remedies import WAIT_FOR_PODS, By, any_of, by_administrator, by_owner, waiting
from extender.objects.shapes import Demand, Shape
from extender.planning.diagnosis.cause import Cause
from extender.planning.diagnosis.devices import device_evidence
from extender.planning.diagnosis.intended import Intended
from extender.planning.diagnosis.mismatch import mismatch
from extender.planning.diagnosis.more_nodes import more_nodes_would_help
from extender.planning.diagnosis.shortage import Shortage, funnel
from extender.planning.planner import STEPS, plan, plan_some
from extender.planning.problem import Problem, pose
from extender.planning.view import GaveUp, NoFit, View
from extender.planning.work import Work, cost_of_pass
from extender.rules.node_resources_fit import shortages

_MOST_STEPS = 12


def diagnose(subject: str, demand: Demand, view: View, failure: NoFit | GaveUp) -> Work[Reason]:
    """`subject` begins the sentence, as in "gang default/train"."""
    members = sum(demand.values())
    if isinstance(failure, GaveUp):
        return Reason(
            Code.SEARCH_GAVE_UP,
            f"{subject}: the search for a placement gave up, though one may exist",
            {"members": members, "shapes": len(demand)},
            any_of(by_owner("use fewer sizes of member"), by_administrator("make more room")),
        )
    problem = yield from pose(demand, view)
    some = Counter(shape for shape, _ in (yield from plan_some(demand, view)).placements)
    emptied = replace(view, scenario=view.scenario.emptied(), barred={})
    intended = yield from intended_nodes(demand, emptied)
    shape, cause = next(((each, it) for each in demand if (it := mismatch(intended[each]))), (None, None))
    hopeless = None if cause else (yield from _hopeless(demand, emptied))
    never = bool(cause or hopeless)
    helps = cause is None and (yield from more_nodes_would_help(demand, view, intended))
    # What would still be in the way on an empty cluster is the cause to act on.
    lasting = hopeless or problem
    shape = shape or _worst_off(lasting, some)
    shortage = Shortage(lasting, shape, intended)
    cause = cause or (yield from shortage.cause())
    yield 10 * problem.pass_cost

    numbers, lacking = shortage.numbers(cause, view.room), Counter[Shape]()
    for other, count in (Counter(demand) - some).items():
        lacking[other.loose] += count
    evidence = {
        "members": members,
        "fit": some.total(),
        "member": shape.pod.name,
        "lacksRoomFor": [{"pods": count, "each": format_requests(each.requests)} for each, count in lacking.items()][
            :5
        ],
        **numbers,
        **device_evidence(intended[shape], view.room, numbers.get("resource", cause.resource)),
        **cause.evidence,
        "nodes": len(problem.nodes),
        "funnel": _funnel(problem, shape, cause),
        "moreNodesWouldHelp": helps,
        **({"otherNodesWouldHelp": True} if cause.other_nodes else {}),
    }
    tally = f"{some.total()} of {members} members fit: " if members > 1 else ""
    text = cause.text + ", and it would not fit even if the cluster were empty" * (never and cause.of_room)
    culprit = f" (member {shape.pod.name})" if len(demand) > 1 and not problem.times[shape].any() else ""
    code = Code.NEVER_FITS if never else cause.code
    return Reason(code, f"{subject}: {tally}{text}{culprit}", evidence, _remedy(cause, helps, never=never))


def intended_nodes(demand: Demand, view: View) -> Work[dict[Shape, Intended]]:
    empty, intended = (view.scenario if view.scenario.is_emptied else view.scenario.emptied()).room, {}
    for shape in demand:
        intended[shape] = Intended(shape, view, empty)
        yield 2 * cost_of_pass(view.scenario.nodes)
    return intended


def _hopeless(demand: Demand, view: View) -> Work[Problem | None]:
    """The problem, if it is certain to have no plan. For like members with no ties, counting settles that."""
    problem = yield from pose(demand, view)
    if (yield from problem.hopeless(problem.allowed)):
        return problem
    if len(demand) == 1 and not problem.relations and not next(iter(demand)).required_levels:
        return None
    return problem if isinstance((yield from plan(demand, view, STEPS // 10)), NoFit) else None


def _worst_off(problem: Problem, placed: Mapping[Shape, int]) -> Shape:
    def plight(shape: Shape) -> tuple[bool, bool, int]:
        room, count = int(problem.times[shape].sum(dtype=float)), problem.demand[shape]
        return (not room, room < count, count - placed[shape])

    return max(problem.demand, key=plight)


def _funnel(problem: Problem, shape: Shape, cause: Cause) -> list[dict[str, object]]:
    view, last = problem.view, [cause.last_step] if cause.last_step else []
    refusals = chain(view.refusals(shape, problem.demand), shortages(view.room, shape.requests), last)
    steps = [(why.code, why.text, int(taken.sum())) for why, taken in funnel(problem.nodes.live, refusals)]
    if len(steps) > _MOST_STEPS:  # it takes many different taints, which come early
        folded = steps[_MOST_STEPS // 2 : 1 - _MOST_STEPS // 2]
        other = (folded[0][0], "node is ruled out for other causes", sum(count for _, _, count in folded))
        steps[_MOST_STEPS // 2 : 1 - _MOST_STEPS // 2] = [other]
    return [{"code": code.value, "text": text, "nodes": count} for code, text, count in steps]


def _remedy(cause: Cause, more_nodes_help: bool, *, never: bool) -> str:
    where = f"to {cause.evidence['label']} {cause.evidence['domain']}" if "domain" in cause.evidence else "that suit it"
    where = f"to one {cause.evidence['label']}" if "largestDomain" in cause.evidence else where
    own = list(cause.remedies)
    waits = not (never or cause.has(Trait.BY_THE_SCHEDULER)) and not any(step.by is By.TIME for step in own)
    if never and not cause.may_pass:
        own = [step for step in own if step.by is not By.TIME]
    nodes = [by_administrator(f"add nodes {where}")] * more_nodes_help
    nodes += [by_administrator(f"add {cause.other_nodes}")] * bool(cause.other_nodes)
    general = [WAIT_FOR_PODS] * waits + nodes
    steps = [*general, *own] if cause.of_room else [*own, *general]
    if never and not cause.may_pass:
        lead = "Waiting will not help" + " on today's nodes" * more_nodes_help
        return any_of(*steps or [by_owner("change what it asks for")], lead=lead)
    return any_of(*steps or [waiting()])
