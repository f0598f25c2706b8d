"""Finds a plan for some of a gang's members. It books nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.config import Config
from extender.engine.timers import Timers
from extender.gangs.gang import Gang
from extender.gangs.placeholders import dealt, guessed, remainder
from extender.gangs.quota_needs import is_finishing
from extender.gangs.selection import easiest_members, first_members
from extender.ledger.nodes import Mask
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason
from extender.objects.shapes import Demand, Shape
from extender.planning.planner import plan
from extender.planning.view import GaveUp, NoFit, Plan, View
from extender.planning.work import Work
from extender.policies.base import Refusal
from extender.policies.policy_set import PolicySet
from extender.rules.registry import BESIDES_QUOTAS, RULES

SCHEDULER_REFUSED = Reason(
    Code.SCHEDULER_REFUSED,
    "the scheduler refused the node, for a rule that Gangway does not model",
    remedy="Go by the scheduler's message, which `kubectl describe pod` shows in full.",
)


@dataclass(frozen=True, slots=True)
class PlanRequest:
    """Whom to find room for."""

    members: Mapping[Pod, Shape]
    demand: Demand  # the members, those still to come, and the placeholders
    rest: Mapping[str, int] = field(default_factory=dict)  # what minResources asks for beyond the members
    placeholders: Demand = field(default_factory=dict)

    @classmethod
    def of(cls, gang: Gang, members: Sequence[Pod], to_come: Demand | None = None) -> "PlanRequest":
        gang.shaper.plan_for(members, gang.assigned)
        shapes = {pod: gang.shape(pod) for pod in members}
        demand = Counter(shapes.values())
        return cls(shapes, demand + Counter(to_come) if to_come else demand)

    def with_placeholders(self, rest: Mapping[str, int], placeholders: Demand) -> "PlanRequest":
        return PlanRequest(self.members, Counter(self.members.values()) + Counter(placeholders), rest, placeholders)


Found = tuple[PlanRequest, Plan | NoFit | GaveUp]


@dataclass(eq=False)
class GangPlanner:
    config: Config
    cluster: Cluster
    policies: PolicySet
    timers: Timers

    def request(self, gang: Gang, members: Sequence[Pod], scenario: Scenario) -> PlanRequest:
        request = PlanRequest.of(gang, members)
        # Once members are bound, minResources has been judged, and finishing comes first.
        if not (gang.spec and gang.spec.min_resources and gang.members.waiting) or gang.members.bound:
            return request
        slots = scenario.slots(gang.booking.hold.slots) if gang.booking else ()
        covering = (*members, *gang.members.succeeded.values(), *(slot.shape.pod for slot in slots))
        rest = remainder(gang.spec.min_resources, (pod.requests for pod in covering))
        return request.with_placeholders(rest, guessed(rest, _first_shape(gang)))

    def view(self, gang: Gang, scenario: Scenario, shapes: Iterable[Shape], *, near_siblings: bool = True) -> View:
        """Finding where the siblings are takes a pass over them. Only a topology that was asked for needs it."""
        nodes, now, barred = self.cluster.nodes, self.timers.now(), {}
        for shape, refused in gang.attempt.feedback.refused.items():
            rows = nodes.rows(node for node, until in refused.items() if until > now)
            if len(rows := rows[rows >= 0]):
                barred[shape] = [Refusal(np.isin(np.arange(nodes.size), rows), SCHEDULER_REFUSED)]
        asked = any(any(shape.topology) for shape in shapes)
        placed_domains = self._placed_domains(gang, scenario) if asked or near_siblings else {}
        levels, rules = self.config.topology.levels, BESIDES_QUOTAS if is_finishing(gang) else RULES
        return View(scenario, self.policies, levels, barred, placed_domains, rules=rules, for_gang=True)

    def find(
        self,
        gang: Gang,
        members: Sequence[Pod],
        needed: int,
        scenario: Scenario,
        offered: Mapping[Shape, Mask] | None = None,
    ) -> Work[Found]:
        """Room for all members if it is free, else for `needed` of them, if need be at lower tiers' expense."""
        view, tier = self.view(gang, scenario, gang.demand(members)), gang.rank.tier
        yield 8 * len(members)
        for shape, mask in (offered or {}).items():
            view = replace(view, barred={**view.barred, shape: [Refusal(~mask, SCHEDULER_REFUSED)]})
        if len(members) > needed:
            found = yield from self._plan(gang, members, view)
            if isinstance(found[1], Plan):
                return found
        oldest = first_members(gang, members, needed)
        for each in [view, view.of(scenario.for_tier(tier))] if self.cluster.ledger.yields_to(tier) else [view]:
            # The oldest first, since operators create the launcher or head first; then the easiest to place.
            found = yield from self._plan(gang, oldest, each)
            if not isinstance(found[1], Plan):
                easiest = yield from easiest_members(gang, members, needed, each)
                found = found if easiest == oldest else (yield from self._plan(gang, easiest, each))
            if isinstance(found[1], Plan):
                break
        return found

    def settle_for_sum(
        self, gang: Gang, request: PlanRequest, view: View, sooner: Sequence[Scenario] = ()
    ) -> Work[Found]:
        """Plan the members alone, and keep the rest of minResources anywhere: in a `sooner` scenario if possible."""
        found = yield from plan(Counter(request.members.values()), view)
        if not isinstance(found, Plan):
            return request, found
        scenarios = [each.with_(found.placements) for each in (*sooner, view.scenario)]
        pinned, whole = dealt(request.rest, _first_shape(gang), scenarios)
        if not whole:
            return request, NoFit()
        request = request.with_placeholders(request.rest, Counter(shape for shape, _ in pinned))
        return request, replace(found, placements=[*found.placements, *pinned])

    def _plan(self, gang: Gang, members: Sequence[Pod], view: View) -> Work[Found]:
        request = self.request(gang, members, view.scenario)
        yield 8 * len(members)
        found = yield from plan(request.demand, view)
        if isinstance(found, Plan) or not request.rest:
            return request, found
        return (yield from self.settle_for_sum(gang, request, view))

    def _placed_domains(self, gang: Gang, scenario: Scenario) -> dict[tuple[str, str], list[str]]:
        """Where the members are that already share a domain."""
        if gang.spec is None:
            return {}
        placed = [(gang.spec.topology_of(pod), pod.node) for pod in gang.members.bound.values()]
        for uid in gang.writing:
            if node := self.cluster.ledger.node_of(uid):
                placed.append((gang.spec.topology_of(self.cluster.pods[uid]), node))
        if gang.booking:
            placed += ((slot.shape.topology, slot.node) for slot in scenario.slots(gang.booking.hold.slots))
        placed_domains: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for (required, preferred, part), node in placed:
            for key in [key for key in (required, preferred) if key] or [""]:
                placed_domains[key, part].append(node)
        return placed_domains


def _first_shape(gang: Gang) -> Shape:
    return gang.shape(next(iter(gang.members.waiting.values())))
