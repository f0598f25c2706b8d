"""The cause among the nodes that a pod is meant for: some are down, a neighbour or a rule is in the way, or room."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from extender.ledger.nodes import Mask
from extender.ledger.room import Room
from extender.objects.quantity import DRA_PREFIX, format_amount, is_device
from extender.objects.reasons import Code, Reason, Trait, some_of
from extender.objects.remedies import by_administrator, by_owner
from extender.objects.shapes import Shape
from extender.planning.diagnosis.cause import Cause, less_of
from extender.planning.diagnosis.devices import claim_in_words, rules_that_taint, with_silent_nodes
from extender.planning.diagnosis.domains import fits_but_for_its_parts, fits_by_itself, largest_domain, no_domain
from extender.planning.diagnosis.intended import Intended, named
from extender.planning.planner import STEPS, plan
from extender.planning.problem import Problem
from extender.planning.topology import TopologyGroup, asked_groups
from extender.planning.view import Plan
from extender.planning.work import Work
from extender.policies.base import Refusal
from extender.rules.base import Relation
from extender.rules.node_unschedulable import NodeUnschedulable
from extender.rules.taint_toleration import TaintToleration

_WITH_ROOM = "where there is room, "


def funnel(left: Mask, refusals: Iterable[Refusal]) -> list[tuple[Reason, Mask]]:
    """The nodes that each refusal in turn takes from those that are left. Like ones are merged, idle ones omitted."""
    steps: dict[str, tuple[Reason, Mask]] = {}
    for refused, reason in refusals:
        if (taken := left & refused).any():
            steps[reason.text] = (reason, taken | steps[reason.text][1] if reason.text in steps else taken)
            left = left & ~refused
    return list(steps.values())


class Shortage:
    """Of one shape, which some nodes are meant for. The others count as far as they want the same nodes."""

    def __init__(self, problem: Problem, shape: Shape, intended: Mapping[Shape, Intended]) -> None:
        self._problem, self._shape, self._all, self._intended = problem, shape, intended, intended[shape]
        self._view, self._nodes, self._count = problem.view, problem.nodes, problem.demand[shape]
        self._lasting = problem.view.scenario.is_emptied

    def cause(self) -> Work[Cause]:
        intended = self._intended
        groups = asked_groups(self._problem, required=True)
        for group in reversed(groups):  # the narrowest says most
            if anchored := (yield from self._anchored_domain(group)):
                return anchored
        down = intended.down(intended.large_enough)
        if down and not (intended.up & intended.large_enough).any():
            scope = intended.scope(lasting=False) or " that suits it"
            return down._replace(text=f"{down.text}, and there is no other node{scope}")
        cause = yield from no_domain(self._problem, groups)
        cause = cause or self._rule(intended.up) or (yield from self._siblings()) or self._room()
        is_one = len(groups) == 1 or (groups and not groups[0].part)
        if cause.of_room and not cause.evidence and is_one and (largest := largest_domain(self._problem, groups[0])):
            cause = cause._replace(evidence={"label": groups[0].key, "largestDomain": largest[0]})
        fault = down if down and (yield from self._fits_if_all_were_up()) else self._unhealthy(intended.up)
        if fault is None:
            return with_silent_nodes(cause, intended, self._view.room, self._count)
        if cause.has(Trait.FRAGMENTED):
            cause = cause._replace(text="what is free is fragmented over nodes", code=Code.NO_ROOM)
        text, remedies = f"{fault.text}, and {cause.text}", [*fault.remedies, *cause.remedies]
        return cause._replace(text=text, remedies=remedies, of_room=False, may_pass=fault.may_pass)

    def numbers(self, cause: Cause, room: Room) -> dict[str, Any]:
        pool, needs = self._pool(room)
        among = pool if cause.among is None else cause.among
        if not among.any():
            return {}  # "0 free" would be true of no node
        resource = cause.resource or self._scarcest(room, among, needs)
        free = np.maximum(room.free(resource)[among], 0)
        free_sum = int(free.sum(dtype=float))
        unhealthy = int(self._intended.unhealthy(resource)[among].sum())
        return {
            "resource": resource,
            "needed": format_amount(resource, needs[resource]),
            "free": format_amount(resource, free_sum),
            "short": format_amount(resource, max(0, needs[resource] - free_sum)),
            "mostOnOneNode": format_amount(resource, int(free.max())),
            **({"unhealthy": unhealthy} if unhealthy else {}),
        }

    def _pool(self, room: Room) -> tuple[Mask, dict[str, int]]:
        """The nodes to count, and what the members that have no other nodes need of them."""
        own = self._intended.up
        if len(self._all) == 1:
            return own, self._problem.needs(self._all)
        pools = [own, np.logical_or.reduce([each.up for each in self._all.values() if (each.up & own).any()] or [own])]
        found = [
            (pool, self._problem.needs(shape for shape, its in self._all.items() if not (its.up & ~pool).any()))
            for pool in pools
        ]
        for pool, needs in found:
            if any(
                np.maximum(room.free(name)[pool], 0).sum(dtype=float) < needs[name] for name, _ in self._shape.requests
            ):
                return pool, needs
        return found[0]

    def _scarcest(self, room: Room, among: Mask, needs: Mapping[str, int]) -> str:
        """The resource of which the fewest members' worth is free. Where a device is short at all, it is that one."""

        def supply(request: tuple[str, int]) -> tuple[bool, bool, float]:
            resource, amount = request
            free = np.maximum(room.free(resource)[among], 0)
            share = min((free // amount).sum(dtype=float) / self._count, free.sum(dtype=float) / needs[resource])
            return (share >= 1, not is_device(resource), float(share))

        return min(self._shape.requests, key=supply)[0]

    def _room(self) -> Cause:
        room, requests = self._view.room, self._shape.requests
        among, needs = self._pool(room)
        resource = self._scarcest(room, among, needs)
        scope = self._intended.scope(lasting=self._lasting)
        where = f" on the nodes{scope}" if scope else ""
        free = np.maximum(room.free(resource)[among], 0)
        offered = free // dict(requests)[resource]
        nothing_is_less = is_device(resource) and (needs[resource] == 1 or not free.any())
        cause = Cause(
            _lack_of(resource) + where, [less_of(resource)] * (not nothing_is_less), of_room=True, resource=resource
        )
        if free.sum(dtype=float) < needs[resource]:
            if asked := claim_in_words(self._view.scenario.cluster, resource):
                text = f"{'too few nodes have' if free.any() else 'no node has'} free devices for its resource claim"
                return cause._replace(text=f"{text} ({asked}){where}", remedies=[by_owner("loosen the claim")])
            return cause
        if offered.sum(dtype=float) >= self._count > room.replicas_that_fit(requests)[among].sum():
            # Each resource alone would do, but they are free on different nodes.
            other = min(requests, key=lambda it: np.minimum(offered, room.free(it[0])[among] // it[1]).sum())[0]
            text = f"where {resource} is free, {_lack_of(other)}"
            return cause._replace(text=text, remedies=[less_of(other)], evidence={"alsoShort": other})
        text = f"enough {resource} is free{where}, but it is fragmented over nodes"
        return cause._replace(text=text, remedies=[by_owner("use smaller pods")], code=Code.FRAGMENTED)

    def _rule(self, among: Mask) -> Cause | None:
        """A rule is the cause only where it shuts the members out of room that would have been enough."""
        problem, shape = self._problem, self._shape
        has_room = self._view.room.replicas_that_fit(shape.requests) * among
        if not (has_room.sum() >= self._count > (has_room * problem.allowed[shape]).sum()):
            return None
        steps = funnel(among & (has_room > 0), self._view.refusals(shape, problem.demand))
        if not steps:
            return None
        why, taken = max(steps, key=lambda step: int(has_room[step[1]].sum()))
        code = why.code if why.has(Trait.BY_THE_SCHEDULER) else Code.NO_ROOM
        text = why.text.replace("node ", "the node ", why.text.startswith("node "))
        everywhere = "node" not in text and not (among & self._intended.large_enough & ~taken).any()
        return Cause.of(why, text if everywhere else _WITH_ROOM + text, code)._replace(evidence={})

    def _siblings(self) -> Work[Cause | None]:
        """The cause, if there is room for each member, but a rule does not let them have it together."""
        problem = self._problem
        times = {
            shape: self._view.room.replicas_that_fit(shape.requests) * problem.allowed[shape] for shape in self._all
        }
        if not problem.relations or any(times[shape].sum() < count for shape, count in problem.demand.items()):
            return None
        slack, shape, relation = min(
            (
                (relation.capacity(shape, times[shape]) - problem.demand[shape], shape, relation)
                for shape, relations in problem.relations_of.items()
                for relation in relations
            ),
            key=lambda each: each[0],
        )
        if slack >= 0:
            barred = {each: [Refusal(~problem.allowed[each], relation.reason(shape))] for each in problem.demand}
            unruled = replace(self._view, barred=barred, rules=())
            if not isinstance((yield from plan(problem.demand, unruled, STEPS // 10)), Plan):
                return None
            shape, relation = yield from self._decisive((shape, relation))
        why = relation.reason(shape)
        if why.has(Trait.KEEPS_TOGETHER):
            last_step = Refusal(self._nodes.live, replace(why, text="node's domain has too little room for them all"))
            return Cause.of(why, code=Code.NO_DOMAIN_FITS)._replace(last_step=last_step)
        if why.has(Trait.SPREADS):
            domains = self._nodes.domains(why.evidence["label"])
            meant, room = domains.sum(self._all[shape].meant), domains.sum(times[shape])
            if full := [value for value, number in domains.numbers.items() if meant[number] and not room[number]]:
                return Cause.of(why, f"{why.text}, and {some_of(full)} {'has' if len(full) == 1 else 'have'} no room")
        return Cause.of(why)

    def _decisive(self, otherwise: tuple[Shape, Relation]) -> Work[tuple[Shape, Relation]]:
        """The relation of a rule without which there would be a plan."""
        problem, view = self._problem, self._view
        for rule in view.rules if len(problem.relations) > 1 else ():
            relation = rule.relation(problem.demand, view.scenario)
            if relation and relation.shapes:
                others = replace(view, rules=[each for each in view.rules if each is not rule])
                if isinstance((yield from plan(problem.demand, others, STEPS // 30)), Plan):
                    return next(shape for shape in problem.demand if shape in relation.shapes), relation
        return otherwise

    def _fits_if_all_were_up(self) -> Work[bool]:
        view, anywhere = self._view, Reason(Code.SELECTOR_MISMATCH, "")
        rules = [rule for rule in view.rules if not isinstance(rule, NodeUnschedulable | TaintToleration)]
        barred = {
            shape: [*view.barred.get(shape, ()), Refusal(~its.meant, anywhere)] for shape, its in self._all.items()
        }
        found = yield from plan(self._problem.demand, replace(view, barred=barred, rules=rules), STEPS // 10)
        return isinstance(found, Plan)

    def _unhealthy(self, among: Mask) -> Cause | None:
        """The devices without which the members would not have had to wait."""
        intended, room = self._intended, self._view.room
        for device in (device for device in intended.devices if intended.unhealthy(device)[among].any()):
            now, repaired = (
                room.replicas_that_fit(self._shape.requests) * among,
                intended.times_if_repaired(room) * among,
            )
            if repaired.sum() >= self._count > now.sum():
                rules = some_of(rules_that_taint(intended, device, repaired > now))
                state = "tainted" if rules or device.startswith(DRA_PREFIX) else "unhealthy"
                text = f"{named(self._nodes, repaired > now, 'has', 'have')} {state} {device}"
                if rules:
                    return Cause(
                        f"{text} (DeviceTaintRule {rules})",
                        [by_administrator("delete the rule once the devices are sound")],
                    )
                return Cause(text, [by_administrator("repair the devices")])
        return None

    def _anchored_domain(self, group: TopologyGroup) -> Work[Cause | None]:
        """The cause, if members that are placed hold the rest to a domain that cannot take them."""
        problem, nodes, key = self._problem, self._nodes, group.key
        domains = nodes.domains(key)
        inside = domains.spread(self._view.placed_rows((key, group.part)))
        if not inside.any() or self._shape not in group.shapes or (yield from fits_by_itself(problem, group)):
            return None
        if not group.part and (yield from fits_but_for_its_parts(problem)):
            return None
        intended, value = self._intended, list(domains.numbers)[domains.ids[inside.argmax()]]
        others = f"the other members of {group.part:.100}" if group.part else "its other members"
        domain = f"{key} {value}, where {others} are"
        among = intended.up & inside
        cause = Cause(f"{domain}, has too little room", [], of_room=True)
        if rule := self._rule(among):
            cause = rule._replace(text=f"in {domain}, {rule.text.removeprefix(_WITH_ROOM)}")
        elif down := intended.down(inside & intended.large_enough):
            lost = "a node" if (intended.meant & inside & intended.large_enough & ~among).sum() == 1 else "nodes"
            cause = down._replace(text=f"{domain}, has lost {lost}: {down.text}")
        elif unhealthy := self._unhealthy(among):
            cause = unhealthy._replace(text=f"{domain}, has too little room: {unhealthy.text}")
        return cause._replace(
            remedies=cause.remedies or [by_owner(f"restart {group.part[:100] or 'the whole gang'}")],
            code=Code.NO_ROOM if (yield from problem.hopeless(problem.allowed)) else Code.NO_DOMAIN_FITS,
            evidence={"label": key, "domain": value},
            among=among,
            last_step=Refusal(~inside, Reason(Code.NO_DOMAIN_FITS, f"node is outside {domain}")),
        )


def _lack_of(resource: str) -> str:
    return "nodes have their full number of pods" if resource == "pods" else f"too little {resource} is free"
