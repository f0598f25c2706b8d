"""Finds a plan for some of a waiter's pods. It books nothing."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from extender.cluster.scenario import Scenario
from extender.config import Config
from extender.engine.env import Part
from extender.gangs.gang import Gang
from extender.gangs.placeholders import dealt, guessed, remainder
from extender.gangs.quota_needs import is_finishing
from extender.gangs.selection import easiest_members, first_members
from extender.gangs.verdict import PlanRequest
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Standing
from extender.ledger.network import Levels, levels_in_use
from extender.ledger.nodes import Mask
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason
from extender.objects.shapes import Shape
from extender.planning.planner import plan
from extender.planning.topology import UNASKED
from extender.planning.view import GaveUp, NoFit, Plan, View
from extender.planning.work import Work
from extender.policies.base import Handle, Refusal
from extender.policies.policy_set import PolicySet
from extender.rules.registry import BESIDES_QUOTAS, RULES, STOCK_RULES

SCHEDULER_REFUSED = Reason(
    Code.SCHEDULER_REFUSED,
    "the scheduler refused the node, for a rule that Gangway does not model",
    remedy="Go by the scheduler's message, which `kubectl describe pod` shows in full.",
)


Found = tuple[PlanRequest, Plan | NoFit | GaveUp]


@dataclass(eq=False)
class Planner(Part):
    @property
    def levels(self) -> Levels:
        return levels_in_use(self.cluster.nodes, self.config.topology.levels)

    def scenario_for(self, waiter: Waiter) -> Scenario:
        """The cluster as it is, but for others' holds that are open to it."""
        return Scenario(self.cluster).opening(self.hooks.open_to(waiter.example, waiter))

    def request(self, waiter: Waiter, members: Sequence[Pod], scenario: Scenario) -> PlanRequest:
        request = waiter.request(members)
        if not (isinstance(gang := waiter, Gang) and gang.spec and gang.spec.min_resources):
            return request
        # Once members are bound, minResources has been judged, and finishing comes first.
        if gang.members.bound or not gang.members.waiting:
            return request
        slots = scenario.slots(gang.booking.hold.slots) if gang.booking else ()
        covering = (*members, *gang.members.succeeded.values(), *(slot.shape.pod for slot in slots))
        rest = remainder(gang.spec.min_resources, (pod.requests for pod in covering))
        return request.with_placeholders(rest, guessed(rest, _first_shape(gang)))

    def view(self, waiter: Waiter, scenario: Scenario, shapes: Iterable[Shape], *, near_siblings: bool = True) -> View:
        """Finding where the siblings are takes a pass over them. Only a topology that was asked for needs it."""
        if not isinstance(gang := waiter, Gang):
            return self._view_of_lone_pods(scenario, list(shapes))
        nodes, now, barred = self.cluster.nodes, self.timers.now(), {}
        for shape, refused in gang.attempt.feedback.refused.items():
            rows = nodes.rows(node for node, until in refused.items() if until > now)
            if len(rows := rows[rows >= 0]):
                barred[shape] = [Refusal(np.isin(np.arange(nodes.size), rows), SCHEDULER_REFUSED)]
        asked = any(shape.topology for shape in shapes)
        placed_domains = self.placed_domains(gang, scenario) if asked or near_siblings else {}
        rules = BESIDES_QUOTAS if is_finishing(gang) else RULES
        return View(scenario, self.policies, self.levels, barred, placed_domains, rules=rules, for_gang=True)

    def find(
        self,
        waiter: Waiter,
        members: Sequence[Pod],
        needed: int,
        scenario: Scenario,
        offered: Mapping[Shape, Mask] | None = None,
    ) -> Work[Found]:
        """Room for all members if it is free, else for `needed` of them, if need be at lower tiers' expense."""
        view = self.view(waiter, scenario, waiter.demand(members))
        yield 8 * len(members)
        for shape, mask in (offered or {}).items():
            view = replace(view, barred={**view.barred, shape: [Refusal(~mask, SCHEDULER_REFUSED)]})
        if members and (preferred := self.hooks.preferred_by(members[0])) is not None:
            found = yield from self._find(waiter, members, needed, replace(view, within=preferred))
            if isinstance(found[1], Plan) and len(found[0].members) == len(members):
                return found
        return (yield from self._find(waiter, members, needed, view))

    def _find(self, waiter: Waiter, members: Sequence[Pod], needed: int, view: View) -> Work[Found]:
        scenario, tier = view.scenario, waiter.rank.tier
        # A min assures only the gang's minimum. Further members must not share that rank while others wait.
        may_have_more = len(members) > needed and (tier.standing is Standing.ORDINARY or self.queue.waiters <= 1)
        if may_have_more:
            found = yield from self._plan(waiter, members, view)
            if isinstance(found[1], Plan):
                return found
        oldest = first_members(waiter, members, needed)
        for each in [view, view.of(scenario.for_tier(tier))] if self.cluster.ledger.yields_to(tier) else [view]:
            # The oldest first, since operators create the launcher or head first; then the easiest to place.
            found = yield from self._plan(waiter, oldest, each)
            if isinstance(found[1], Plan) and may_have_more and each is view and waiter.quorum.wholes:
                return (yield from self._with_more_wholes(waiter, members, found, view))
            if not isinstance(found[1], Plan):
                easiest = yield from easiest_members(waiter, members, needed, each)
                found = found if easiest == oldest else (yield from self._plan(waiter, easiest, each))
            if isinstance(found[1], Plan):
                break
        return found

    def _with_more_wholes(self, waiter: Waiter, members: Sequence[Pod], found: Found, view: View) -> Work[Found]:
        """As many segments as fit, by bisection. Later ones would be tied to the domain that suited the first few."""
        fits, too_many = len(found[0].members), len(members)
        while fits + 1 < too_many:
            wanted = (fits + too_many) // 2
            chosen = first_members(waiter, members, wanted)
            tried = (yield from self._plan(waiter, chosen, view)) if len(chosen) < len(members) else None
            if tried and isinstance(tried[1], Plan):
                found, fits = tried, max(len(chosen), wanted)
            else:
                too_many = wanted
        return found

    def settle_for_sum(
        self, waiter: Waiter, request: PlanRequest, view: View, sooner: Sequence[Scenario] = ()
    ) -> Work[Found]:
        """Plan the members alone, and keep the rest of minResources anywhere: in a `sooner` scenario if possible."""
        found = yield from plan(Counter(request.members.values()), view)
        if not isinstance(found, Plan):
            return request, found
        scenarios = [each.with_(found.placements) for each in (*sooner, view.scenario)]
        pinned, whole = dealt(request.rest, _first_shape(waiter), scenarios)
        if not whole:
            return request, NoFit()
        request = request.with_placeholders(request.rest, Counter(shape for shape, _ in pinned))
        return request, replace(found, placements=[*found.placements, *pinned])

    def _plan(self, waiter: Waiter, members: Sequence[Pod], view: View) -> Work[Found]:
        request = self.request(waiter, members, view.scenario)
        yield 8 * len(members)
        found = yield from plan(request.demand, view)
        if isinstance(found, Plan) or not request.rest:
            return request, found
        return (yield from self.settle_for_sum(waiter, request, view))

    def _view_of_lone_pods(self, scenario: Scenario, shapes: Sequence[Shape]) -> View:
        if shapes and not self.gangs.is_ours(shapes[0].pod):
            return self.stock_view(scenario)
        barred = {each: list(self.policies.refusals(each.pod, scenario, in_gang=False)) for each in shapes}
        return View(scenario, self.policies, barred=barred if self.policies.optional else {})

    def stock_view(self, scenario: Scenario) -> View:
        """Another scheduler, or an autoscaler, knows neither our holds nor our policies."""
        return View(scenario.without_holds(), self.scoring_only, rules=STOCK_RULES)

    @cached_property
    def scoring_only(self) -> PolicySet:
        """Without the optional policies."""
        if not self.policies.optional:
            return self.policies
        return PolicySet(Handle(Config(scoring=self.config.scoring), self.cluster, self.timers.now))

    def placed_domains(
        self, gang: Gang, scenario: Scenario, besides: Container[str] = ()
    ) -> dict[tuple[str, str], list[str]]:
        """Where the members are that already share a domain."""
        if gang.spec is None:
            return {}
        placed = [(gang.seat(pod).topology, pod.node) for uid, pod in gang.members.bound.items() if uid not in besides]
        for uid in gang.writing:
            if node := self.cluster.ledger.node_of(uid):
                placed.append((gang.seat(self.cluster.pods[uid]).topology, node))
        if gang.booking:
            placed += ((slot.shape.topology, slot.node) for slot in scenario.slots(gang.booking.hold.slots))
        placed_domains: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for topology, node in placed:
            for key in [(each.level, each.name) for each in topology if each.level] or [UNASKED]:
                placed_domains[key].append(node)
        return placed_domains


def _first_shape(waiter: Waiter) -> Shape:
    assert waiter.example
    return waiter.shape(waiter.example)
