"""Who will leave the nodes that a waiter could use, and when."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from extender.cluster.scenario import Scenario
from extender.engine.calendar.book import Candidate
from extender.engine.calendar.lending import Lending
from extender.engine.calendar.spells import Spells, Yielding
from extender.engine.env import Part
from extender.ledger.holds import HoldKind
from extender.ledger.nodes import Mask
from extender.objects.lifetimes import Basis, End
from extender.objects.pods import Pod
from extender.objects.quantity import DRA_PREFIX
from extender.objects.shapes import Shape
from extender.planning.drain import Departure, scarce_resources
from extender.planning.rights import RECALL
from extender.planning.view import View
from extender.planning.work import Work
from extender.rules.quota_limits import is_at_a_limit


@dataclass(eq=False)
class Departures(Part):
    lending: Lending
    spells: Spells

    def before(
        self, candidate: Candidate, scenario: Scenario, usable: Mask, among: Mask | None = None
    ) -> Work[list[Departure]]:
        """All that matter to the waiter, the soonest first, and last those that never leave. Its own pods stay."""
        ledger, names, now = self.cluster.ledger, self.cluster.nodes.names, self.timers.now()
        waiter, demand, tier = candidate.waiter, candidate.demand, scenario.holds_from
        own = waiter.siblings or (candidate.pod.uid,)
        owed_to = self.lending.reservations.owed_to
        yielding = self.spells.yielding_to(waiter, owed_to, with_a_drain=True) if self.spells.exist else None
        scarce, is_limited = scarce_resources(demand, scenario.room), is_at_a_limit(demand, scenario)
        only_room = not is_limited and all(_needs_only_room(shape, scenario) for shape in demand)
        if is_limited or any(shape.constraints.terms or scenario.terms_against(shape.pod) for shape in demand):
            usable = self.cluster.nodes.live  # pods on any node may be in its way
        found: list[Departure] = []
        for row in np.flatnonzero(usable if among is None else usable & among).tolist():
            lacking, residents = {name for name, rows in scarce.items() if rows[row]}, ledger.residents(names[row])
            for pod in (*residents.values(), *self._granted_early(names[row])):
                matters = not only_room or any(name in lacking for name, _ in pod.requests)
                if not matters or pod.tied_to_node or pod.uid in own:
                    continue
                end = self.lending.ends.of_running(pod, now) if pod.node else self._of_unbound(pod, candidate)
                departure = Departure(end, row, pod)
                found.append(self._if_stopped(departure, yielding(pod)) if yielding and pod.node else departure)
            for slot in ledger.slots_on(names[row]):
                hold, pod = slot.hold, slot.shape.pod
                if hold.owner is waiter.owner or (tier and hold.rank.tier < tier):
                    continue
                if hold.kind is HoldKind.SPARE:  # it lasts as long as its gang, which one member's end only suggests
                    end = self.lending.ends.of_running(pod, now)
                    found.append(Departure(end._replace(basis=max(end.basis, Basis.HINT)), row, pod, slot))
                elif not hold.kind.is_on_the_calendar:
                    found.append(Departure(self._of_coming(pod, waiter.drain in hold.lenders), row, pod, slot))
            yield 4 + 4 * len(residents)
        for pod in self.cluster.dra.departed.values():  # its devices are free in a moment
            if (its_row := self.cluster.nodes.index.get(pod.node)) is not None and usable[its_row]:
                found.append(Departure(End(now, Basis.DEADLINE), its_row, pod))
        found.sort(key=attrgetter("end"))
        yield 3 * len(found) // 2
        return found

    def of_reservations(self, view: View, usable: Mask) -> Iterator[Departure]:
        index = self.cluster.nodes.index
        for hold in self.cluster.ledger.booked:
            for slot in view.scenario.slots(hold.slots) if hold.deadline < math.inf else ():
                if (row := index.get(slot.node)) is not None and usable[row]:
                    yield Departure(End(hold.deadline, Basis.HINT), row, slot.shape.pod, slot)

    def _if_stopped(self, departure: Departure, yielding: Yielding | None) -> Departure:
        """Others may be given a turn that ends, so only room that was lent is sure to come back."""
        if yielding is None or yielding.at == math.inf or (spell := self.spells.of(departure.pod)) is None:
            return departure
        now, own = self.timers.now(), departure.end
        end = End(max(yielding.at, now) + spell.grace, Basis.DEADLINE if yielding.right is RECALL else Basis.HINT)
        is_better = end.basis <= own.basis and (
            end.at < own.at or (end.basis is Basis.DEADLINE and own.basis > end.basis)
        )
        stopped = departure._replace(end=end, gives_way=yielding.at <= now, by_rotation=yielding.right is not RECALL)
        return stopped if is_better else departure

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


def _needs_only_room(shape: Shape, scenario: Scenario) -> bool:
    """Whether a pod can be in its way only by requesting the same resources."""
    own, served = shape.constraints, scenario.room.devices.aliases
    devices = any(name.startswith(DRA_PREFIX) or name in served for name, _ in shape.requests)
    return not (own.terms or own.ports or own.disks or shape.pod.pvcs or devices or scenario.terms_against(shape.pod))
