"""Keeps small work from starving a large gang: one gang at a time has freed room kept for it on a few nodes."""

from extender.cluster.holds import Hold, HoldKind, Slot
from extender.cluster.shapes import Demand
from extender.engine.holds.reserve import Reserver
from extender.engine.world import World
from extender.gangs.gang import Gang
from extender.planning.drain import plan_drain
from extender.planning.view import Plan, View


class Claimer:
    def __init__(self, world: World, reserver: Reserver) -> None:
        self._world, self._reserver = world, reserver
        self._settings = world.config.claims
        self._claimant: Gang | None = None
        self._claimed_for: Demand = {}

    def plan(self, gang: Gang, demand: Demand, view: View) -> Plan | None:
        """The nodes that the gang should claim now, if it is its turn or its claim is due for renewal."""
        now, since, holder = self._world.clock(), gang.attempt.waiting_since, self._claimant
        if not self._settings.enabled or since is None:
            return None
        if now < (due := since + self._settings.after_seconds):
            self._world.review_by(gang, due)
            return None
        if holder and holder.drain and holder is not gang and holder.rank > gang.rank:
            return None
        if gang.drain and now < gang.drain.deadline and demand == self._claimed_for:
            self._world.review_by(gang, gang.drain.deadline)
            return None
        found = plan_drain(demand, view)
        return found if isinstance(found, Plan) else Plan({})

    def claim(self, gang: Gang, demand: Demand, found: Plan) -> None:
        self._reserver.drop_drain(gang)
        if not found.nodes:
            return
        if self._claimant:
            self._reserver.drop_drain(self._claimant)
        self._claimant, self._claimed_for = gang, demand
        gang.drain = Hold(gang, HoldKind.CLAIM, gang.rank, self._world.clock() + self._settings.renew_seconds)
        for shape, nodes in found.nodes.items():
            for node in nodes:
                self._world.ledger.book(Slot(gang.drain, shape.pod, node))
        self._world.review_by(gang, gang.drain.deadline)
