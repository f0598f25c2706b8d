"""Says why work has no room. A long queue has few kinds of work, so each kind is worked out once."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from extender.cluster.scenario import Scenario
from extender.engine.admit.min_resources import lacking_sum
from extender.engine.env import Part
from extender.gangs.gang import Gang
from extender.gangs.verdict import PlanRequest
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Hold, HoldKind
from extender.ledger.nodes import Ints, Mask
from extender.objects.pods import Pod, format_time
from extender.objects.reasons import Code, Reason, Trait, some_of
from extender.objects.reservations import Reservation
from extender.objects.shapes import Demand, Shape
from extender.planning.diagnosis import diagnose, intended_nodes
from extender.planning.diagnosis.more_nodes import more_nodes_would_help
from extender.planning.drain import usable_nodes
from extender.planning.planner import STEPS, plan
from extender.planning.view import GaveUp, NoFit, Plan, View
from extender.planning.work import Work


class _Known(NamedTuple):
    subject: str
    cause: Reason
    culprit: Shape | None  # of the pod that the cause names


@dataclass(eq=False)
class Causes(Part):
    def __post_init__(self) -> None:
        self._known: dict[Hashable, _Known] = {}
        self._known_at: Hashable = None

    def of_its_kind(self, waiter: Waiter, members: Sequence[Pod], demand: Demand, view: View) -> Reason | None:
        """The cause that like work was given, if the cluster has not changed since."""
        known = self._known.get(self._kind(waiter, demand, view)) if self._known_at == self._state() else None
        if known is None:
            return None
        name = next((pod.name for pod in members if waiter.shape(pod) == known.culprit), "") if known.culprit else ""
        return known.cause.about(known.subject, str(waiter), name)

    def work_out(
        self, waiter: Waiter, request: PlanRequest, view: View, failure: NoFit | GaveUp, members: Sequence[Pod]
    ) -> Work[Reason]:
        """`request` is for those of the `members` that are easiest to place."""
        state, alone = self._state(), Counter(request.members.values())
        cause = lacking_sum(str(waiter), request, view.scenario) if request.rest else None
        # Where the members lack room as well as the sum, theirs is the more telling cause.
        if cause is None or not (cause.has(Trait.LASTING) or isinstance((yield from plan(alone, view)), Plan)):
            cause = yield from diagnose(str(waiter), alone, view, failure)
        if not cause.has(Trait.LASTING):
            cause = (yield from self._behind(waiter, request, view)) or self._with_reservations(cause, request, view)
        if state == self._state() and (kind := self._kind(waiter, demand := waiter.demand(members), view)):
            self._known = self._known if self._known_at == state else {}
            named = cause.evidence.get("member")
            culprit = next((shape for shape in demand if shape.pod.name == named), None)
            self._known[kind], self._known_at = _Known(str(waiter), cause, culprit), state
        return cause

    def _state(self) -> Hashable:
        return (self.cluster.ledger.changes, self.cluster.nodes.version, self.cluster.shapes_version)

    def _kind(self, waiter: Waiter, demand: Demand, view: View) -> Hashable:
        """All that its cause depends on. None if it has anything of its own: volumes, terms or a history."""
        scenario, pods = view.scenario, [shape.pod for shape in demand]
        if waiter.has_history or scenario.added or view.barred or view.policies.optional or waiter.shaper.terms:
            return None
        if any(pod.pvcs for pod in pods):
            return None
        against = tuple(frozenset(scenario.terms_against(pod)) for pod in pods)
        namespace = pods[0].namespace if any(against) else None
        quotas = self.cluster.quotas
        charged = [(quotas.tenancy(pod), quotas.asked_by(pod)) for pod in pods if quotas.enforced]
        sums = waiter.spec.min_resources if isinstance(waiter, Gang) and waiter.spec else ()
        asks = (tuple(demand.items()), waiter.ways, waiter.quorum, sums)
        return (*asks, scenario.holds_from, scenario.gone, scenario.lifted, against, namespace, *charged)

    def _behind(self, waiter: Waiter, request: PlanRequest, view: View) -> Work[Reason | None]:
        """The reason, if it would fit but for what others hold."""
        ledger, scenario = self.cluster.ledger, view.scenario
        if not ledger.holds or scenario.holds_from is None:
            return None
        found = yield from plan(request.demand, view.of(scenario.without_holds()), STEPS // 10)
        if not isinstance(found, Plan):
            return None
        if closed := ledger.booked.keys() - scenario.lifted:
            # A reservation is named only if waiting for all other holds would not do.
            beside = view.of(scenario.opening([hold for hold in ledger.holds if hold not in closed]))
            if isinstance(elsewhere := (yield from plan(request.demand, beside, STEPS // 10)), Plan):
                found = elsewhere
            elif reserved := self._reservations_on(self.cluster.nodes.rows(found.nodes), scenario):
                return (
                    reserved[0]
                    .refusal(str(waiter), self.timers.now())
                    .noting(moreNodesWouldHelp=(yield from _nodes_help(request, view)))
                )
        slots = (slot for node in found.nodes for slot in scenario.slots(ledger.slots_on(node)))
        holds = {slot.hold for slot in slots if slot.hold.owner is not waiter.owner and slot.hold not in closed}
        ahead = some_of(set(filter(None, map(_name_of, holds))))
        helps = yield from _nodes_help(request, view)
        evidence: dict[str, object] = {"behind": ahead, "moreNodesWouldHelp": helps}
        if (until := max((hold.wanted_at for hold in holds), default=math.inf)) < math.inf:
            evidence["heldUntil"] = format_time(until)
        remedy, ahead = f"Wait, {'add nodes, ' * helps}or raise the {{}}'s priority.", ahead or "other pods"
        if waiter.ways.together:
            text = f"{waiter} is behind {ahead}, for which the free room is held"
            return Reason(Code.QUEUED, text, evidence, remedy.format("gang"))
        return Reason(Code.ROOM_HELD, f"{waiter}: the free room is held for {ahead}", evidence, remedy.format("pod"))

    def _with_reservations(self, cause: Reason, request: PlanRequest, view: View) -> Reason:
        """Pods are in its way, and it cannot count on these nodes either."""
        scenario = view.scenario
        if not self.cluster.ledger.booked or scenario.holds_from is None:
            return cause
        reserved = self._reservations_on(usable_nodes(request.demand, scenario), scenario)
        return cause.noting(**reserved[0].refusal("", 0).evidence) if reserved else cause

    def _reservations_on(self, rows: Ints | Mask, scenario: Scenario) -> list[Reservation]:
        """Those that are closed to the work, the first to begin first."""
        holds = (
            it
            for it, kept in self.cluster.ledger.booked.items()
            if it not in scenario.lifted and kept["pods"][rows].any()
        )
        return sorted((it.owner for it in holds if isinstance(it.owner, Reservation)), key=attrgetter("start", "name"))


def _nodes_help(request: PlanRequest, view: View) -> Work[bool]:
    intended = yield from intended_nodes(request.demand, view)
    return (yield from more_nodes_would_help(request.demand, view, intended))


def _name_of(hold: Hold) -> str:
    """A pod on its way to a node is not named. There is another each moment, and each new text is written out."""
    if isinstance(hold.owner, Pod):
        return f"pod {hold.owner}" if hold.kind.ahead_of_room else ""
    if hold.kind is HoldKind.SPARE:
        return f"a spare of {hold.owner}"
    return str(hold.owner) if isinstance(hold.owner, Gang) else ""
