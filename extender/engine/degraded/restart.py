"""Restarts a degraded gang whose replacement has no room beside the rest, where the whole of it has room elsewhere."""

from dataclasses import dataclass, replace

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.config import Config
from extender.engine.admit.remedy import Applied, Blocked
from extender.engine.effects import Count, RecordEvent
from extender.engine.holds.booker import Booker
from extender.engine.outbox import Outbox
from extender.engine.preemption.evict import Evictor
from extender.engine.preemption.evicted_gangs import EvictedGangs
from extender.engine.preemption.evictions import Evictions
from extender.engine.preemption.victims import Victims
from extender.engine.timers import Timers
from extender.engine.workqueue import WorkQueue
from extender.gangs.degraded import is_dead
from extender.gangs.gang import Gang
from extender.gangs.phases import Started
from extender.gangs.round import Round
from extender.ledger.holds import Hold, HoldKind, Rank, Slot, Standing, Tier
from extender.objects.pods import Pod
from extender.planning.planner import plan, still_fits
from extender.planning.view import Plan
from extender.planning.work import Work, finish
from extender.rules.registry import doubts

_RETRY_SECONDS = 5
_STALE_SECONDS = 0.2
_PURPOSE = "to restart the degraded gang whole"


@dataclass(eq=False)
class Restart:
    config: Config
    cluster: Cluster
    timers: Timers
    outbox: Outbox
    work: WorkQueue
    booker: Booker
    victims: Victims
    evictions: Evictions
    evicted_gangs: EvictedGangs
    evictor: Evictor

    def apply(self, blocked: Blocked) -> Work[Applied]:
        gang, request, view, _ = blocked
        run = gang.run
        if not (isinstance(run, Started) and run.degraded and run.degraded.restart_due) or gang.booking:
            return Applied()
        bound = list(gang.members.bound.values())
        members = [*(pod for pod in bound if not is_dead(self.cluster.nodes, pod.node)), *request.members]
        demand, changes = gang.demand(members), self.cluster.ledger.changes
        # A controller that has not replaced the lost members would leave the new gang incomplete as well.
        if not gang.quorum.kept_by(members):
            return Applied({"restart": "it waits until every lost member has a replacement"})
        for doubt in (doubt for shape in demand for doubt in doubts(shape, view.scenario)):
            return Applied({"restart": f"a member has {doubt}, so it might not start again"})
        rank = Rank(Tier(False, Standing.ORDINARY, min(pod.priority for pod in members)), gang.rank.seniority)
        cleared = Scenario(self.cluster, rank.tier, view.scenario.gone).without(bound)
        afresh = replace(view, scenario=cleared, placed_domains={})
        found = yield from plan(demand, afresh)
        if not isinstance(found, Plan):
            return Applied({"restart": "the whole gang has no room either"})
        if changes != self.cluster.ledger.changes and not finish(
            still_fits(found.placements, afresh.of(replace(cleared)))
        ):
            self.work.reconcile_by(gang, self.timers.now() + _STALE_SECONDS)
            return Applied()
        if not self.victims.policy(0).within_budgets(bound):
            self.work.reconcile_by(gang, self.timers.now() + _RETRY_SECONDS)
            return Applied({"restart": "a disruption budget forbids it"})
        if gang.run is not run or not run.degraded or gang.writing:
            return Applied()
        self._restart(gang, run, found, rank, next(iter(request.members)))
        return Applied(reserved=True)

    def _restart(self, gang: Gang, run: Started, found: Plan, rank: Rank, replacement: Pod) -> None:
        now = self.timers.now()
        self.booker.drop_drain(gang)
        self.booker.drop_expected(gang)
        self.evictor.make_way(found, gang, rank)
        gang.expected = Hold(gang, HoldKind.PREEMPTING, rank, now + self.config.preemption.victim_wait_seconds, now)
        for placement in found.placements:
            self.cluster.ledger.book(Slot(gang.expected, placement))
        self.evicted_gangs.record([gang], _PURPOSE, replacement)
        self.outbox.emit(Count("gang_restarted"))
        if target := gang.status_target():
            text = f"{gang} stayed degraded, and has room as a whole, so its other members are evicted"
            self.outbox.emit(RecordEvent(target, "Restarting", text, warning=True))
        run.restarted = True
        self.evict(gang, run, list(gang.members.bound.values()), _PURPOSE)

    def evict(self, gang: Gang, run: Started, members: list[Pod], purpose: str) -> None:
        """A refused eviction is tried again for as long as a preemption would wait."""
        until = self.timers.now() + self.config.preemption.victim_wait_seconds

        def is_wanted() -> bool:
            current = gang.run is run and run.round is evicting and run.degraded is not None
            return current and self.timers.now() < until

        victims = {pod.uid: pod for pod in members}
        run.round = evicting = Round(gang, victims, purpose, is_wanted, lambda: self.work.reconcile(gang), "Evicted")
        self.evictions.evict(evicting)
        self.work.reconcile(gang)
        self.work.reconcile_by(gang, until)
