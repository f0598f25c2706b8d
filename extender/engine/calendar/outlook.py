"""Looks ahead from the ends of the pods that run: where and when a waiter could start."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from extender.cluster.scenario import Scenario
from extender.engine.calendar.book import Candidate
from extender.engine.calendar.ends import START_SECONDS
from extender.engine.calendar.lending import Lending
from extender.engine.calendar.spells import Spells, Yielding
from extender.engine.env import Part
from extender.engine.holds.planner import Planner
from extender.ledger.holds import Slot
from extender.ledger.nodes import Mask
from extender.objects.lifetimes import Basis, End
from extender.objects.pods import Pod
from extender.objects.quantity import DRA_PREFIX
from extender.objects.shapes import Shape
from extender.planning.drain import Departure, Opening, after_departures, nearest, scarce_resources, soonest
from extender.planning.rights import RECALL
from extender.planning.view import View
from extender.planning.work import Work, finish
from extender.rules.quota_limits import excesses, is_at_a_limit


@dataclass(eq=False)
class Outlook(Part):
    planner: Planner
    lending: Lending
    spells: Spells

    def find(
        self, candidate: Candidate, scenario: Scenario, usable: Mask, ahead: Sequence[Departure] | None = None
    ) -> Work[tuple[Opening | None, View]]:
        """A forecast gives the departures of the work `ahead`. Only it counts on a reservation's end; no drain does."""
        now, lending = self.timers.now(), self.lending
        open_holds = lending.open_reservations(candidate.pod, candidate.waiter)
        kept_room = lending.open_kept_room(candidate.pod, candidate.waiter)
        while True:
            view = self._view(candidate, scenario.opening([*open_holds, *kept_room]))
            departures = yield from self._departures(candidate, view.scenario, usable, reserved_too=ahead is not None)
            if ahead is not None:
                departures = sorted([*departures, *ahead, *self._reserved(view, usable)], key=attrgetter("end"))
            opening = yield from self._opening(candidate, view, departures)
            opening = opening and _with_quota_room(opening, view, departures)
            if opening is None or not open_holds:
                return opening, view
            # By the time that it can start, it may be too late for a reservation that it would leave in time now.
            then = lending.open_reservations(candidate.pod, candidate.waiter, max(opening.at, now))
            if all(hold in then for hold in open_holds):
                return opening, view
            open_holds = [hold for hold in open_holds if hold in then]

    def _reserved(self, view: View, usable: Mask) -> Iterator[Departure]:
        index = self.cluster.nodes.index
        for hold in self.cluster.ledger.booked:
            for slot in view.scenario.slots(hold.slots) if hold.deadline < math.inf else ():
                if (row := index.get(slot.node)) is not None and usable[row]:
                    yield Departure(End(hold.deadline, Basis.HINT), row, slot.shape.pod, slot)

    def endless_in_the_way(self, candidate: Candidate, view: View, usable: Mask) -> Work[Opening | None]:
        """For a waiter that no nodes can drain for: where it could start if pods left that never do."""
        departures = yield from self._departures(candidate, view.scenario, usable, endless=True)
        ending = [each for each in departures if each.end.basis is not Basis.NEVER]
        return (yield from nearest(candidate.demand, view, ending, departures[len(ending) :]))

    def _view(self, candidate: Candidate, scenario: Scenario) -> View:
        """The optional policies' data describes the nodes as they are now, so it has no say about later."""
        waiter = candidate.waiter
        scenario = scenario.opening(waiter.holds_ahead)
        view = self.planner.view(waiter, scenario, candidate.demand)
        return replace(view, policies=self.planner.scoring_only, barred=view.barred if waiter.ways.together else {})

    def _departures(
        self,
        candidate: Candidate,
        scenario: Scenario,
        usable: Mask,
        *,
        endless: bool = False,
        reserved_too: bool = False,
    ) -> Work[list[Departure]]:
        """All that may leave the nodes that matter to the waiter, the soonest first. Its own members stay."""
        ledger, names, now = self.cluster.ledger, self.cluster.nodes.names, self.timers.now()
        siblings, ends = candidate.waiter.siblings, self.lending.ends
        reservations = self.lending.reservations.of_team(candidate.pod)
        yielding = self.spells.yielding_to(candidate.waiter, reservations) if self.spells.exist else None
        scarce = scarce_resources(candidate.demand, scenario.room)
        only_room = all(_needs_only_room(shape, scenario) for shape in candidate.demand)
        is_limited = is_at_a_limit(candidate.demand, scenario)  # then pods on any node may be in its way
        only_room &= not is_limited
        if is_limited or any(
            shape.constraints.terms or scenario.terms_against(shape.pod) for shape in candidate.demand
        ):
            usable = self.cluster.nodes.live
        # Beside a reserved part of a node, a drain would keep idle room from the reservation's own team.
        closed = () if reserved_too else ledger.booked.keys() - scenario.lifted
        usable = usable & ~self.lending.reservations.nodes_of(closed)
        found: list[Departure] = []
        for row in np.flatnonzero(usable).tolist():
            lacking, residents = {name for name, rows in scarce.items() if rows[row]}, ledger.residents(names[row])
            for pod in residents.values():
                matters = not only_room or any(name in lacking for name, _ in pod.requests)
                if not matters or pod.tied_to_node or pod.uid in siblings:
                    continue
                if not pod.node:
                    found.append(Departure(self._of_unbound(pod, candidate), row, pod))
                else:
                    departure = Departure(ends.of_running(pod, now), row, pod)
                    found.append(self._if_stopped(departure, yielding(pod)) if yielding else departure)
            for slot in ledger.slots_on(names[row]):
                if not slot.hold.kind.is_on_the_calendar and slot.hold.owner is not candidate.waiter.owner:
                    end = self._of_coming(slot.shape.pod, candidate.waiter.drain in slot.hold.lenders)
                    found.append(Departure(end, row, slot.shape.pod, slot))
            for pod in self._granted_early(names[row]):
                found += [Departure(self._of_unbound(pod, candidate), row, pod)] * (pod.uid not in siblings)
            yield 4 + 4 * len(residents)
        for pod in self.cluster.dra.departed.values():  # its devices are free in a moment
            if (its_row := self.cluster.nodes.index.get(pod.node)) is not None and usable[its_row]:
                found.append(Departure(End(now, Basis.DEADLINE), its_row, pod))
        tier = scenario.holds_from
        found = [
            each
            for each in found
            if endless or each.end.basis is not Basis.NEVER
            if not (isinstance(each.stand_in, Slot) and tier and each.stand_in.hold.rank.tier < tier)
        ]
        yield len(found) // 2
        found.sort(key=attrgetter("end"))
        yield len(found)
        return found

    def _if_stopped(self, departure: Departure, yielding: Yielding | None) -> Departure:
        """Others may be given a turn that ends, so only room that was lent is sure to come back."""
        if yielding is None or yielding.at == math.inf or (spell := self.spells.of(departure.pod)) is None:
            return departure
        now, own = self.timers.now(), departure.end
        end = End(max(yielding.at, now) + spell.grace, Basis.DEADLINE if yielding.right is RECALL else Basis.HINT)
        is_better = end.basis <= own.basis and (
            end.at < own.at or (end.basis is Basis.DEADLINE and own.basis > end.basis)
        )
        return departure._replace(end=end, gives_way=yielding.at <= now) if is_better else departure

    def _granted_early(self, node: str) -> Iterator[Pod]:
        """The scheduler allocates a pod's devices before it calls bind."""
        ledger = self.cluster.ledger
        for grant in ledger.devices.grants_on(node) if ledger.devices.grants else ():
            pods = (self.cluster.pods.get(uid) for uid in grant.users if not ledger.node_of(uid))
            yield from (pod for pod in pods if pod and pod.pending)

    def _of_unbound(self, pod: Pod, candidate: Candidate) -> End:
        """Of one that has its room there, and whose Binding is under way or about to be."""
        if pod.consent:
            return self._of_coming(pod, str(candidate.waiter) in pod.consent.lenders)
        return self._of_coming(pod, candidate.waiter.drain in self.lending.lent_drains(pod, None))

    def _of_coming(self, pod: Pod, is_lent: bool) -> End:
        visit, now = self.lending.visit(pod, None), self.timers.now()
        if visit.if_stopped < math.inf and is_lent:
            return End(visit.if_stopped, Basis.DEADLINE)
        end = self.lending.ends.if_started([pod], now)
        is_fixed = is_lent or pod.lifetime.deadline or self.lending.ends.limits.allowance(pod).limit < math.inf
        return end if is_fixed else end._replace(basis=max(end.basis, Basis.HINT))

    def _opening(self, candidate: Candidate, view: View, departures: Sequence[Departure]) -> Work[Opening | None]:
        demand, old = candidate.demand, candidate.opening
        kept = {slot.node for slot in candidate.slots} or candidate.earlier_nodes
        known = [each for each in departures if each.end.basis is Basis.DEADLINE]
        sure = [each for each in departures if each.end.basis < Basis.UNKNOWN]
        if len(known) < len(sure) and (candidate.earlier_nodes or (old and old.basis is Basis.DEADLINE)):
            # A start that is certain is not traded for a sooner one that is only likely.
            found = yield from soonest(demand, view, known, kept)
            if found and (
                found.at <= max(old.at, self.timers.now()) + START_SECONDS
                if old
                else found.plan.nodes.keys() <= set(kept)
            ):
                return found
        if found := (yield from soonest(demand, view, sure, kept)):
            return found
        return (
            yield from nearest(demand, view, sure, [each for each in departures if each.end.basis >= Basis.UNKNOWN])
        )


def _needs_only_room(shape: Shape, scenario: Scenario) -> bool:
    """Whether a pod can be in its way only by requesting the same resources."""
    own, served = shape.constraints, scenario.room.devices.aliases
    devices = any(name.startswith(DRA_PREFIX) or name in served for name, _ in shape.requests)
    return not (own.terms or own.ports or own.disks or shape.pod.pvcs or devices or scenario.terms_against(shape.pod))


def _with_quota_room(opening: Opening, view: View, departures: Sequence[Departure]) -> Opening:
    """Besides those on its nodes, it waits for the first to leave room under its quota's limits."""
    if not view.scenario.cluster.quotas.enforced:
        return opening
    in_the_way, known = list(opening.in_the_way), set(map(id, opening.in_the_way))
    after = finish(after_departures(view.scenario, in_the_way))
    for excess in excesses(opening.plan.placements, after):
        lacking = excess.amount
        for each in departures:
            if lacking > 0 and id(each) not in known and (relief := excess.relief(each.pod, view.scenario)):
                in_the_way.append(each)
                known.add(id(each))
                lacking -= relief
    return opening._replace(in_the_way=in_the_way)
