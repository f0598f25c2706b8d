"""Looks ahead from the ends of the pods that run: where and when a waiter could start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from extender.cluster.scenario import Scenario
from extender.engine.calendar.book import Candidate
from extender.engine.calendar.ends import START_SECONDS, Ends
from extender.engine.env import Part
from extender.engine.holds.planner import Planner
from extender.ledger.holds import HoldKind, Slot
from extender.ledger.nodes import Mask
from extender.objects.lifetimes import Basis, End
from extender.objects.quantity import DRA_PREFIX
from extender.objects.shapes import Shape
from extender.planning.drain import Departure, Opening, nearest, scarce_resources, soonest
from extender.planning.view import View
from extender.planning.work import Work


@dataclass(eq=False)
class Outlook(Part):
    planner: Planner
    ends: Ends

    def view(self, candidate: Candidate, scenario: Scenario) -> View:
        """The optional policies' data describes the nodes as they are now, so it has no say about later."""
        waiter = candidate.waiter
        scenario = scenario.without(slot for hold in waiter.holds_ahead for slot in hold.slots)
        view = self.planner.view(waiter, scenario, candidate.demand)
        return replace(view, policies=self.planner.scoring_only, barred=view.barred if waiter.ways.together else {})

    def departures(self, candidate: Candidate, scenario: Scenario, usable: Mask) -> Work[list[Departure]]:
        """All that may leave the nodes that matter to the waiter, the soonest first. Its own members stay."""
        ledger, names, now = self.cluster.ledger, self.cluster.nodes.names, self.timers.now()
        siblings = candidate.waiter.siblings
        scarce = scarce_resources(candidate.demand, scenario.room)
        only_room = all(_needs_only_room(shape, scenario) for shape in candidate.demand)
        if any(shape.constraints.terms or scenario.terms_against(shape.pod) for shape in candidate.demand):
            usable = self.cluster.nodes.live
        found: list[Departure] = []
        for row in np.flatnonzero(usable).tolist():
            lacking, residents = {name for name, rows in scarce.items() if rows[row]}, ledger.residents(names[row])
            for pod in residents.values():
                matters = not only_room or any(name in lacking for name, _ in pod.requests)
                if matters and not pod.tied_to_node and pod.uid not in siblings:
                    found.append(Departure(self.ends.of_running(pod, now), row, pod))
            for slot in ledger.slots_on(names[row]):
                if slot.hold.kind is not HoldKind.DRAIN and slot.hold.owner is not candidate.waiter.owner:
                    found.append(Departure(self.ends.if_started([slot.shape.pod], now), row, slot.shape.pod, slot))
            yield 4 + 4 * len(residents)
        for pod in self.cluster.dra.departed.values():  # its devices are free in a moment
            if (its_row := self.cluster.nodes.index.get(pod.node)) is not None and usable[its_row]:
                found.append(Departure(End(now, Basis.DEADLINE), its_row, pod))
        tier = scenario.holds_from
        found = [
            each
            for each in found
            if each.end.basis is not Basis.NEVER
            if not (isinstance(each.stand_in, Slot) and tier and each.stand_in.hold.rank.tier < tier)
        ]
        yield len(found) // 2
        found.sort(key=attrgetter("end"))
        yield len(found)
        return found

    def opening(self, candidate: Candidate, view: View, departures: Sequence[Departure]) -> Work[Opening | None]:
        demand, old = candidate.demand, candidate.opening
        kept = {slot.node for slot in candidate.slots}
        known = [each for each in departures if each.end.basis is Basis.DEADLINE]
        sure = [each for each in departures if each.end.basis < Basis.UNKNOWN] if candidate.trusts_guesses else known
        if old and old.basis is Basis.DEADLINE and len(known) < len(sure):
            # A start that is certain is not traded for a sooner one that is only likely.
            found = yield from soonest(demand, view, known, kept)
            if found and found.at <= max(old.at, self.timers.now()) + START_SECONDS:
                return found
        if found := (yield from soonest(demand, view, sure, kept)):
            return found
        counted = Basis.HISTORY if candidate.trusts_guesses else Basis.DEADLINE
        return (yield from nearest(demand, view, sure, [each for each in departures if each.end.basis > counted]))


def _needs_only_room(shape: Shape, scenario: Scenario) -> bool:
    """Whether a pod can be in its way only by requesting the same resources."""
    own, served = shape.constraints, scenario.room.devices.aliases
    devices = any(name.startswith(DRA_PREFIX) or name in served for name, _ in shape.requests)
    return not (own.terms or own.ports or own.disks or shape.pod.pvcs or devices or scenario.terms_against(shape.pod))
