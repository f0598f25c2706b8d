"""Looks ahead from the ends of the pods that run: where and when a waiter could start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from extender.cluster.holds import HoldKind, Slot
from extender.cluster.lifetimes import Basis
from extender.cluster.nodes import Mask
from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.config import Config
from extender.engine.claims.book import Waiter
from extender.engine.claims.ends import START_SECONDS, Ends
from extender.engine.holds.request import GangPlanner
from extender.engine.timers import Timers
from extender.gangs.gang import Gang
from extender.planning.drain import Departure, Opening, nearest, soonest
from extender.planning.view import View
from extender.planning.work import Work
from extender.policies.base import Handle
from extender.policies.policy_set import PolicySet


@dataclass(eq=False)
class Outlook:
    config: Config
    cluster: Cluster
    timers: Timers
    planner: GangPlanner
    ends: Ends

    def __post_init__(self) -> None:
        # The optional policies' data describes the nodes as they are now, so it has no say about later.
        self._policies = self.planner.policies
        if self._policies.optional:
            self._policies = PolicySet(Handle(Config(scoring=self.config.scoring), self.cluster, self.timers.now))

    def view(self, waiter: Waiter, scenario: Scenario) -> View:
        if not isinstance(gang := waiter.owner, Gang):
            return View(scenario, self._policies)
        scenario = scenario.without(slot for hold in gang.holds_ahead for slot in hold.slots)
        return replace(self.planner.view(gang, scenario, waiter.demand), policies=self._policies)

    def departures(self, waiter: Waiter, scenario: Scenario, usable: Mask) -> Work[list[Departure]]:
        """All that may leave the nodes that matter to the waiter, the soonest first. Its own members stay."""
        ledger, names, now = self.cluster.ledger, self.cluster.nodes.names, self.timers.now()
        siblings = waiter.owner.members.all if isinstance(waiter.owner, Gang) else ()
        if ledger.neighbours.repelling or any(shape.constraints.terms for shape in waiter.demand):
            usable = self.cluster.nodes.live
        found: list[Departure] = []
        counted = 0
        for row in np.flatnonzero(usable).tolist():
            for pod in ledger.residents(names[row]).values():
                if not pod.tied_to_node and pod.uid not in siblings:
                    found.append(Departure(self.ends.of_running(pod, now), row, pod))
            for slot in ledger.slots_on(names[row]):
                if slot.hold.kind is not HoldKind.CLAIM and slot.hold.owner is not waiter.owner:
                    found.append(Departure(self.ends.if_started([slot.shape.pod], now), row, slot.shape.pod, slot))
            if len(found) > counted + 256 or not row % 1024:
                yield 4 * (len(found) - counted) + 100
                counted = len(found)
        tier = scenario.holds_from
        found = [
            each
            for each in found
            if each.end.basis is not Basis.NEVER
            if not (isinstance(each.stand_in, Slot) and tier and each.stand_in.hold.rank.tier < tier)
        ]
        found.sort(key=attrgetter("end"))
        yield len(found)
        return found

    def opening(self, waiter: Waiter, view: View, departures: Sequence[Departure]) -> Work[Opening | None]:
        demand, old = waiter.demand, waiter.opening
        kept = {slot.node for slot in waiter.slots}
        known = [each for each in departures if each.end.basis is Basis.DEADLINE]
        sure = known if waiter.wary else [each for each in departures if each.end.basis < Basis.UNKNOWN]
        if old and old.basis is Basis.DEADLINE and len(known) < len(sure):
            # A start that is certain is not traded for a sooner one that is only likely.
            found = yield from soonest(demand, view, known, kept)
            if found and found.at <= max(old.at, self.timers.now()) + START_SECONDS:
                return found
        if found := (yield from soonest(demand, view, sure, kept)):
            return found
        counted = Basis.DEADLINE if waiter.wary else Basis.HISTORY
        return (yield from nearest(demand, view, sure, [each for each in departures if each.end.basis > counted]))
