"""Keeps small work from starving a large gang: one gang at a time has freed room kept for it on a few nodes."""

from dataclasses import dataclass

from extender.cluster.holds import Hold, HoldKind, Slot
from extender.cluster.reasons import some_of
from extender.cluster.shapes import Demand
from extender.cluster.state import Cluster
from extender.config import Config
from extender.engine.admit.remedies.base import Applied, Blocked
from extender.engine.holds.reserve import Reserver
from extender.engine.timers import Timers
from extender.engine.workqueue import WorkQueue
from extender.gangs.gang import Gang
from extender.planning.drain import plan_drain
from extender.planning.view import Plan
from extender.planning.work import Work


@dataclass(eq=False)
class Drain:
    config: Config
    cluster: Cluster
    timers: Timers
    work: WorkQueue
    reserver: Reserver

    def __post_init__(self) -> None:
        self._claimant: Gang | None = None
        self._claimed_for: Demand = {}

    def apply(self, blocked: Blocked) -> Work[Applied]:
        gang, demand = blocked.gang, blocked.request.demand
        if self._is_due(gang, demand):
            siblings = {pod: gang.shape(pod) for pod in gang.members.bound.values()}
            found = yield from plan_drain(demand, blocked.view, siblings)
            self.reserver.drop_drain(gang)
            if isinstance(found, Plan):
                self._claim(gang, demand, found)
        return Applied({"claimedNodes": some_of({slot.node for slot in gang.drain.slots}, 8)} if gang.drain else {})

    def _is_due(self, gang: Gang, demand: Demand) -> bool:
        """Whether it is the gang's turn to claim, or its claim needs renewing."""
        now, since, holder = self.timers.now(), gang.attempt.waiting_since, self._claimant
        if not self.config.claims.enabled or since is None:
            return False
        if now < (due := since + self.config.claims.after_seconds):
            self.work.reconcile_by(gang, due)
            return False
        if holder and holder.drain and holder is not gang and holder.rank.of_a_claim > gang.rank.of_a_claim:
            return False
        if gang.drain and now < gang.drain.deadline and demand == self._claimed_for:
            self.work.reconcile_by(gang, gang.drain.deadline)
            return False
        return True

    def _claim(self, gang: Gang, demand: Demand, found: Plan) -> None:
        if self._claimant:
            self.reserver.drop_drain(self._claimant)
        self._claimant, self._claimed_for = gang, demand
        gang.drain = Hold(
            gang, HoldKind.CLAIM, gang.rank.of_a_claim, self.timers.now() + self.config.claims.renew_seconds
        )
        for placement in found.placements:
            self.cluster.ledger.book(Slot(gang.drain, placement))
        self.work.reconcile_by(gang, gang.drain.deadline)
