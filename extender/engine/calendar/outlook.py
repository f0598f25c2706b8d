"""Looks ahead from the ends of the pods that run: where and when a waiter could start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from extender.cluster.scenario import Scenario
from extender.engine.calendar.book import Candidate
from extender.engine.calendar.departures import Departures
from extender.engine.calendar.ends import START_SECONDS
from extender.engine.calendar.lending import Lending
from extender.engine.calendar.shortlist import Shortlist
from extender.engine.env import Part
from extender.engine.holds.planner import Planner
from extender.ledger.nodes import Mask
from extender.objects.lifetimes import Basis
from extender.planning.drain import Departure, Opening, after_departures, nearest, soonest
from extender.planning.view import View
from extender.planning.work import Work, finish
from extender.rules.quota_limits import excesses


@dataclass(eq=False)
class Outlook(Part):
    planner: Planner
    lending: Lending
    departures: Departures
    shortlist: Shortlist

    def find(
        self, candidate: Candidate, scenario: Scenario, usable: Mask, ahead: Sequence[Departure] | None = None
    ) -> Work[tuple[Opening | None, View]]:
        """A forecast gives the departures of the work `ahead`. Only it counts on a reservation's end; no drain does."""
        if ahead is None and (few := (yield from self.shortlist.of(candidate, scenario, usable))) is not None:
            opening, view = yield from self._find(candidate, scenario, usable, among=few)
            if opening:
                return opening, view
        return (yield from self._find(candidate, scenario, usable, ahead))

    def _find(
        self,
        candidate: Candidate,
        scenario: Scenario,
        usable: Mask,
        ahead: Sequence[Departure] | None = None,
        among: Mask | None = None,
    ) -> Work[tuple[Opening | None, View]]:
        now, lending = self.timers.now(), self.lending
        open_holds = lending.open_reservations(candidate.pod, candidate.waiter)
        kept_room = lending.open_kept_room(candidate.pod, candidate.waiter)
        while True:
            view = self._view(candidate, scenario.opening([*open_holds, *kept_room]))
            found = yield from self.departures.before(candidate, view.scenario, usable, among)
            departures = [each for each in found if each.end.basis is not Basis.NEVER]
            if ahead is not None:
                departures += (*ahead, *self.departures.of_reservations(view, usable))
                departures.sort(key=attrgetter("end"))
            elif closed := self.cluster.ledger.booked.keys() - view.scenario.lifted:
                # Even beside a reserved part of a node, a drain would keep idle room from that reservation's team.
                reserved = lending.reservations.nodes_of(closed)
                departures = [each for each in departures if not reserved[each.row]]
            opening = (yield from self._as_recorded(candidate, view, departures)) or (
                yield from self._opening(candidate, view, departures)
            )
            opening = opening and _with_quota_room(opening, view, departures)
            if opening is None or not open_holds:
                return opening, view
            # By the time that it can start, it may be too late for a reservation that it would leave in time now.
            then = lending.open_reservations(candidate.pod, candidate.waiter, max(opening.at, now))
            if all(hold in then for hold in open_holds):
                return opening, view
            open_holds = [hold for hold in open_holds if hold in then]

    def endless_in_the_way(self, candidate: Candidate, view: View, usable: Mask) -> Work[Opening | None]:
        """For a waiter that no nodes can drain for: where it could start if pods left that never do."""
        departures = yield from self.departures.before(candidate, view.scenario, usable)
        ending = [each for each in departures if each.end.basis is not Basis.NEVER]
        return (yield from nearest(candidate.demand, view, ending, departures[len(ending) :]))

    def _view(self, candidate: Candidate, scenario: Scenario) -> View:
        """The optional policies' data describes the nodes as they are now, so it has no say about later."""
        waiter = candidate.waiter
        scenario = scenario.opening(waiter.holds_ahead)
        view = self.planner.view(waiter, scenario, candidate.demand)
        return replace(view, policies=self.planner.scoring_only, barred=view.barred if waiter.ways.together else {})

    def _as_recorded(self, candidate: Candidate, view: View, departures: Sequence[Departure]) -> Work[Opening | None]:
        (until, recorded, _), nodes = candidate.inherited, self.cluster.nodes
        if not recorded or self.timers.now() > until:
            return None
        within = np.isin(np.arange(nodes.size), nodes.rows(recorded))
        on_them = [each for each in departures if within[each.row]]
        return (yield from self._opening(candidate, replace(view, within=within), on_them))

    def _opening(self, candidate: Candidate, view: View, departures: Sequence[Departure]) -> Work[Opening | None]:
        demand, old, kept = candidate.demand, candidate.opening, {slot.node for slot in candidate.slots}
        known = [each for each in departures if each.end.basis is Basis.DEADLINE]
        sure = [each for each in departures if each.end.basis < Basis.UNKNOWN]
        if old and old.basis is Basis.DEADLINE and len(known) < len(sure):
            # A start that is certain is not traded for a sooner one that is only likely.
            found = yield from soonest(demand, view, known, kept)
            if found and found.at <= max(old.at, self.timers.now()) + START_SECONDS:
                return found
        if found := (yield from soonest(demand, view, sure, kept)):
            return found
        return (yield from nearest(demand, view, sure, [it for it in departures if it.end.basis >= Basis.UNKNOWN]))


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
