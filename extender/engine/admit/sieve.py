"""Tells by counting which waiters still have no chance, one by one and by the thousand."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from extender.engine.admit.counting import Capacities
from extender.engine.admit.decide import Decider
from extender.engine.env import Part
from extender.gangs.gang import Gang
from extender.gangs.lanes import Kind, Need, roughly
from extender.gangs.lone import LonePods
from extender.gangs.verdict import Wait
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Hold, HoldKind, Tier
from extender.objects.reasons import Trait
from extender.objects.shapes import Shape


@dataclass(eq=False)
class Sieve(Part):
    decider: Decider
    capacities: Capacities

    def kind_of(self, waiter: Waiter, verdict: Wait) -> Kind | None:
        """None for one that has to be looked at by itself."""
        is_barred, pod = verdict.objection and verdict.objection.stands, waiter.example
        has_room = waiter.holds_ahead or waiter.booking or (isinstance(waiter, LonePods) and waiter.gang)
        if has_room or pod is None or not (verdict.unmet or is_barred):
            return None
        demand, needed = verdict.unmet or ({}, 0)
        need = Need(
            waiter.rank.tier, self._may_evict(waiter), roughly(demand), needed, is_barred, waiter.rank.expedited
        )
        sums = waiter.spec.min_resources if isinstance(waiter, Gang) and waiter.spec else ()
        asks = (frozenset(demand.items()), waiter.ways, waiter.quorum, sums, pod.may_preempt, waiter.unknown_cause)
        traits = (self.cluster.quotas.tenancy(pod), *(trait(waiter) for trait in self.hooks.traits))
        outcome = (type(verdict), verdict.reason.has(Trait.LASTING))
        return Kind(need, (*traits, *outcome), asks, self._shares_verdicts(waiter, demand))

    def is_hopeless(self, waiter: Waiter, verdict: Wait) -> bool:
        # Room that is kept for members to come may have to be given up, which only a new verdict does.
        if any(hold.kind is not HoldKind.DRAIN for hold in waiter.holds_ahead):
            return False
        with self.containment.guard(waiter):
            if verdict.objection and verdict.objection.stands and verdict.objection.stands():
                return True
            if verdict.unmet is None:
                return False
            (demand, needed), open_holds = verdict.unmet, self.decider.open_to(waiter)
            return self._room_for(demand.items(), waiter.rank.tier, open_holds, self._may_evict(waiter)) < needed
        return True

    def may_be_met(self, need: Need, lent: Sequence[Hold] = ()) -> bool:
        """For any of those that have it, if this room were open to them too."""
        if need.is_barred and need.is_barred():
            return False
        open_holds = [*lent, *(hold for find in self.hooks.open_to_some for hold in find())]
        return self._room_for(need.pods, need.tier, open_holds, need.may_evict) >= need.needed

    def _room_for(self, pods: Iterable[tuple[Shape, int]], tier: Tier, holds: Sequence[Hold], may_evict: bool) -> int:
        room_for = partial(self.capacities.of, tier=tier, without=holds, preempting=may_evict)
        return sum(min(count, room_for(shape)) for shape, count in pods)

    def _may_evict(self, waiter: Waiter) -> bool:
        return self.config.preemption.mode == "on" and waiter.ways.preempts

    def _shares_verdicts(self, waiter: Waiter, shapes: Iterable[Shape]) -> bool:
        """Not if it has anything of its own: a history, volumes, or labels that a term or a policy may read."""
        if waiter.has_history or waiter.attempt.feedback.refused or waiter.shaper.terms or self.policies.optional:
            return False
        neighbours = self.cluster.ledger.neighbours
        return not any(shape.pod.pvcs or neighbours.may_repel(shape.pod) for shape in shapes)
