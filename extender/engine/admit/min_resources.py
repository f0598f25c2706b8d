"""Why a gang's minResources are not free, and which room to clear for them."""

from collections import Counter

from extender.cluster.scenario import Scenario
from extender.engine.holds.planner import Planner
from extender.gangs.gang import Gang
from extender.gangs.placeholders import free_anywhere
from extender.gangs.verdict import PlanRequest
from extender.objects.quantity import format_amount, is_device, total
from extender.objects.reasons import NODES_WOULD_HELP, NODES_WOULD_NOT_HELP, Code, Reason
from extender.objects.remedies import ADD_NODES, WAIT_FOR_PODS, any_of, by_administrator, by_owner
from extender.planning.planner import STEPS, plan
from extender.planning.view import Plan, View
from extender.planning.work import Work


def lacking_sum(subject: str, request: PlanRequest, scenario: Scenario) -> Reason | None:
    """The reason, if the sum is not free. One that does not exist at all comes first."""
    needs = Counter(request.rest) + Counter(total((shape.requests, 1) for shape in request.members.values()))
    resources = sorted(request.rest, key=lambda name: not is_device(name))
    for each in (scenario.emptied(), scenario):
        for resource in (name for name in resources if free_anywhere(each, name).sum(dtype=float) < needs[name]):
            free = free_anywhere(scenario, resource)
            amounts = {"needed": needs[resource], "free": int(free.sum()), "mostOnOneNode": int(free.max(initial=0))}
            amounts["short"] = amounts["needed"] - amounts["free"]
            evidence: dict[str, object] = {
                "resource": resource,
                **{key: format_amount(resource, amount) for key, amount in amounts.items()},
            }
            if not scenario.nodes.capacity[resource].any():
                text = f"{subject}: its minResources ask for {resource}, which no node has"
                remedy = any_of(by_owner("correct the resource's name"), by_administrator("add nodes that have it"))
                return Reason(Code.NEVER_FITS, text, evidence | NODES_WOULD_NOT_HELP, remedy).noting(
                    otherNodesWouldHelp=True
                )
            evidence |= NODES_WOULD_HELP
            text = f"{subject}: its minResources do not fit: too little {resource} is free"
            if each is scenario:
                return Reason(
                    Code.NO_ROOM, text, evidence, any_of(WAIT_FOR_PODS, ADD_NODES, by_owner("lower minResources"))
                )
            text += ", and it would not fit even if the cluster were empty"
            return Reason(Code.NEVER_FITS, text, evidence, any_of(ADD_NODES, by_owner("lower minResources")))
    return None


def worth_clearing_for(planner: Planner, gang: Gang, request: PlanRequest, view: View) -> Work[PlanRequest]:
    """The guess at the members to come, if evicting or else waiting could make it fit; otherwise the bare sum."""
    scenarios = [view.scenario, view.scenario.perhaps_without(below=gang.rank.tier.priority), view.scenario.emptied()]
    for number in (1, 2):
        later = view.of(scenarios[number])
        if isinstance((yield from plan(request.demand, later, STEPS // 10)), Plan):
            return request
        settled, found = yield from planner.settle_for_sum(gang, request, later, scenarios[:number])
        if isinstance(found, Plan):
            return settled
    return request
