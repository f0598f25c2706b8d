"""The last remedy: work that lacks only nodes asks an autoscaler for them."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from extender.cluster.autoscaler_signs import has_left_marks, latest_creation, may_run
from extender.engine.autoscaling.ask import ASKS_AGAIN_AT, Ask, AskAsAWhole, awaiting_nodes
from extender.engine.autoscaling.asks import Asks
from extender.engine.autoscaling.orders import (
    NAME_PREFIX,
    digest_of,
    domains_by_room,
    goes_by_request,
    orders_for,
    topology_key,
)
from extender.engine.env import Part
from extender.engine.hooks import Blocked
from extender.gangs.gang import Gang
from extender.gangs.verdict import AskForNodes, Drain, PlanRequest, Verdict, Wait, waiting_fields
from extender.objects import annotations
from extender.objects.pods import Pod, format_time
from extender.objects.reasons import Trait
from extender.objects.selectors import equalities
from extender.planning.diagnosis import intended_nodes
from extender.planning.diagnosis.more_nodes import needs_other_nodes
from extender.planning.drain import usable_nodes
from extender.planning.planner import plan_some
from extender.planning.problem import pose
from extender.planning.view import View
from extender.planning.work import Work

_OF_NODE_GROUPS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")
_CONSUMES = (annotations.CONSUMES_REQUEST, annotations.CONSUMES_REQUEST_BETA)
_IF_ANY = "if one runs, it is shown some of each kind of work, as far as they fit their quota together"
_SOON = "Gangway asks it for nodes after a few seconds"


@dataclass(eq=False)
class MoreNodes(Part):
    asks: Asks

    def propose(self, blocked: Blocked, verdict: Wait) -> Work[Verdict]:
        waiter, request, view = blocked
        if self.config.autoscaling.mode == "auto" and not may_run(self.cluster.nodes):
            return verdict
        if verdict.objection or waiter.booking or any(map(_consumes_another, request.members)):
            return verdict
        cause, ask = verdict.reason, self.asks.of(waiter)
        expected_until = math.inf if ask else self._expects_nodes_until(blocked)
        is_expected = self.timers.now() < expected_until
        if ask and ask.demand != request.demand and ask.digest != digest_of(request.demand):
            return verdict  # the gang has changed. That ends its request, and it is decided again.
        if ask is None:
            if not cause.more_nodes_would_help and not (
                cause.has(Trait.LASTING) and needs_other_nodes((yield from intended_nodes(request.demand, view)))
            ):
                return verdict
            asked, now = self.asks.past(waiter), self.timers.now()
            due = max(
                (waiter.attempt.waiting_since or now) + self.config.autoscaling.after_seconds, asked.resting_until
            )
            if now < due:
                why = f"{asked.outcome}; Gangway asks again after a pause" if asked.outcome else _SOON
                verdict = verdict.noting(**{ASKS_AGAIN_AT: format_time(due)}) if asked.outcome else verdict
                return (_not_yet(verdict, why) if is_expected else verdict).until(due)
        verdict = verdict.retrying(expected_until) if is_expected else verdict
        common: dict[str, Any] = {**waiting_fields(verdict), "request": request, "drains": isinstance(verdict, Drain)}
        if not is_expected:
            return AskForNodes(**common).noting(autoscaler=_IF_ANY)
        if not isinstance(waiter, Gang):
            # Pods that go one by one need no request and hold no room: the autoscaler only has to see them.
            return replace(AskForNodes(**common), reason=awaiting_nodes(waiter, None, cause))
        is_new = ask is None
        if ask is None:
            if not self.asks.has_place_for(waiter):
                return _not_yet(AskAsAWhole(**common), "other gangs are asking it for nodes first")
            if (ask := (yield from self._new_ask(waiter, request, view))) is None:
                key = topology_key(request.demand)
                return verdict.noting(autoscaler=f"it cannot be asked for one {key}, which no node has as a label")
        within = self.cluster.nodes.selecting(equalities(ask.domain)) if ask.domain else None
        view = replace(view, scenario=view.scenario.without(self.asks.yielding(waiter, ask)), within=within)
        fitting = (yield from plan_some(request.demand, view)).placements
        reason = awaiting_nodes(waiter, replace(ask, fitting=fitting), cause)
        return replace(AskAsAWhole(**common, ask=ask, is_new=is_new, fitting=fitting), reason=reason)

    def _expects_nodes_until(self, blocked: Blocked) -> float:
        """Without a sign of an autoscaler, no room is held for nodes to come, and nobody is told to wait for them."""
        settings, nodes = self.config.autoscaling, self.cluster.nodes
        if settings.mode != "auto" or has_left_marks(nodes):
            return math.inf
        (waiter, request, view), now = blocked, self.timers.now()
        since = max(waiter.attempt.waiting_since or now, now - settings.wait_seconds)
        if latest_creation(nodes) <= since:
            return -math.inf
        demand = {shape: count for shape, count in request.demand.items() if shape.pod.wants_devices}
        came = latest_creation(nodes, usable_nodes(demand or request.demand, view.scenario))
        return came + settings.wait_seconds if came > since else -math.inf

    def _new_ask(self, gang: Gang, request: PlanRequest, view: View) -> Work[Ask | None]:
        asked, demand, settings = self.asks.past(gang), request.demand, self.config.autoscaling
        fitting = Counter(shape for shape, _ in (yield from plan_some(demand, view)).placements)
        key, domains = topology_key(demand), []
        is_ordered = goes_by_request(demand, settings)
        if key and is_ordered:
            domains = domains_by_room((yield from pose(demand, view)), key, asked.refused_domains)
        if key and key not in _OF_NODE_GROUPS and not self.cluster.nodes.domains(key).numbers:
            return None
        now = self.timers.now()
        ask = Ask(demand, digest_of(demand), now, now + settings.wait_seconds, fitting.total())
        if is_ordered:
            ask.domain, ask.further_domains = {key: domains[0]} if domains else {}, len(domains) > 1
            ask.orders = orders_for(gang, request.members, demand, fitting, ask.domain, settings, whole=asked.whole)
            self.asks.read_answers(ask)
        return ask


def _consumes_another(pod: Pod) -> bool:
    """Such as one of Kueue's."""
    return any(not pod.annotations.get(key, NAME_PREFIX).startswith(NAME_PREFIX) for key in _CONSUMES)


def _not_yet(verdict: Wait, why: str) -> Wait:
    cause = verdict.reason
    remedy = "Wait for the autoscaler, or ask for less." if cause.has(Trait.LASTING) else cause.remedy
    return replace(verdict, reason=replace(cause, remedy=remedy)).noting(autoscaler=why)
