"""Restarts a degraded gang, or just one segment of it, that has room elsewhere and none for a replacement."""

from dataclasses import dataclass, replace

from extender.cluster.scenario import Scenario
from extender.engine.effects import Count, RecordEvent
from extender.engine.env import Part
from extender.engine.holds.booker import Booker
from extender.engine.hooks import Blocked
from extender.engine.preemption.register import Preemption
from extender.gangs.degraded import is_dead
from extender.gangs.gang import Gang
from extender.gangs.phases import Started
from extender.gangs.round import Round
from extender.gangs.verdict import Evict, Verdict, Wait
from extender.ledger.holds import Hold, HoldKind, Rank, Slot, Standing, Tier
from extender.objects.pods import Pod
from extender.planning.planner import plan, still_fits
from extender.planning.rights import RESTART
from extender.planning.victims import Eviction
from extender.planning.view import Plan
from extender.planning.work import Work, finish
from extender.rules.registry import doubts

_RETRY_SECONDS = 5
_STALE_SECONDS = 0.2
_PURPOSE = "to restart the degraded gang whole"


@dataclass(frozen=True)
class Restart(Evict):
    """The victims are the gang's own members."""

    rank: Rank


@dataclass(eq=False)
class Restarter(Part):
    booker: Booker
    preemption: Preemption

    def propose(self, blocked: Blocked, verdict: Wait) -> Work[Verdict]:
        gang, request, _ = blocked
        if not (isinstance(gang, Gang) and gang.degraded and gang.degraded.restart_due):
            return verdict
        if gang.booking or gang.expected or verdict.objection:
            return verdict
        bound, wholes = list(gang.members.bound.values()), gang.quorum.wholes
        mended = {gang.seat(pod).whole for pod in request.members} if wholes else {None}
        if None not in mended:
            part = [pod for pod in bound if gang.seat(pod).whole in mended]
            moved = (yield from self._propose(blocked, gang, part, verdict)) if part else verdict
            others = [pod for pod in bound if gang.seat(pod).whole not in mended]
            if isinstance(moved, Restart) or gang.quorum.kept_by(others):  # they move only if they are too few to run
                return moved
        return (yield from self._propose(blocked, gang, bound, verdict))

    def _propose(self, blocked: Blocked, gang: Gang, bound: list[Pod], verdict: Wait) -> Work[Verdict]:
        """To move these members, beside the replacements that wait."""
        _, request, view = blocked
        run, uids, quorum = gang.run, {pod.uid for pod in bound}, gang.quorum
        is_whole = len(bound) == len(gang.members.bound)
        waiting = list(request.members)
        if is_whole and quorum.wholes:  # segments are mended one by one, so the request may have only one's members
            waiting = quorum.first(gang.without_slot(), quorum.missing())
        members = [*(pod for pod in bound if not is_dead(self.cluster.nodes, pod.node)), *waiting]
        demand, changes = gang.demand(members), self.cluster.ledger.changes
        # A controller that has not replaced the lost members would leave the new gang incomplete as well.
        has_holes = quorum.wholes and quorum.wholes.broken(pod.uid for pod in members)
        if not quorum.kept_by(members) if is_whole else has_holes:
            return verdict.noting(restart="it waits until every lost member has a replacement")
        if cause := gang.unknown_cause:
            return verdict.noting(restart=f'the scheduler says "{cause}", so it might not start again')
        for doubt in (doubt for shape in demand for doubt in doubts(shape, view.scenario)):
            return verdict.noting(restart=f"a member has {doubt}, so it might not start again")
        rank = Rank(Tier(False, Standing.ORDINARY, min(pod.priority for pod in members)), gang.rank.seniority)
        cleared = Scenario(self.cluster, rank.tier, view.scenario.gone, lifted=view.scenario.lifted).without(bound)
        afresh = replace(view, scenario=cleared, placed_domains=self.booker.planner.placed_domains(gang, cleared, uids))
        found = yield from plan(demand, afresh)
        if not isinstance(found, Plan):
            return verdict.noting(restart=RESTART.useless)
        is_stale = changes != self.cluster.ledger.changes
        if is_stale and not finish(still_fits(found.placements, afresh.of(replace(cleared)))):
            return verdict.until(self.timers.now() + _STALE_SECONDS)
        if not self.preemption.victims.policy(0).within_budgets(bound):
            return verdict.noting(restart="a disruption budget forbids it").until(self.timers.now() + _RETRY_SECONDS)
        if gang.run is not run or not gang.degraded or gang.writing:
            return verdict
        return Restart(request, Eviction(found, bound), verdict.reason, RESTART, rank)

    def begin(self, gang: Gang, verdict: Restart) -> None:
        now, run, found = self.timers.now(), gang.run, verdict.eviction.plan
        assert isinstance(run, Started)
        self.booker.drop_drain(gang)
        self.booker.drop_expected(gang)
        self.preemption.evictor.make_way(found, gang, verdict.rank)
        deadline = now + self.config.preemption.victim_wait_seconds
        gang.expected = Hold(gang, HoldKind.PREEMPTING, verdict.rank, deadline, now)
        for placement in found.placements:
            self.cluster.ledger.book(Slot(gang.expected, placement))
        victims, replacement = list(verdict.eviction.victims), next(iter(verdict.request.members))
        whole = gang.seat(replacement).whole if len(victims) < len(gang.members.bound) else None
        purpose = f"to restart {whole.name:.100} of the degraded gang" if whole else _PURPOSE
        if not whole:
            self.preemption.evicted_gangs.record([gang], purpose, replacement, RESTART)
        self.outbox.emit(Count("gang_restarted"))
        if target := gang.status_target():
            text = f"{gang} stayed degraded, and has room as a whole, so its other members are evicted"
            if whole:
                text = f"{gang} stayed degraded, and {whole.name:.100} has room elsewhere, so its members are evicted"
            self.outbox.emit(RecordEvent(target, "Restarting", text, warning=True))
        run.restarted = not whole
        self.evict(gang, run, victims, purpose)

    def evict(self, gang: Gang, run: Started, members: list[Pod], purpose: str) -> None:
        """A refused eviction is tried again for as long as a preemption would wait."""
        until = self.timers.now() + self.config.preemption.victim_wait_seconds

        def is_wanted() -> bool:
            current = gang.run is run and run.round is evicting and run.degraded is not None
            return current and self.timers.now() < until

        victims = {pod.uid: pod for pod in members}
        run.round = evicting = Round(gang, victims, purpose, is_wanted, lambda: self.work.reconcile(gang), RESTART)
        self.preemption.evictions.evict(evicting)
        self.work.reconcile(gang)
        self.work.reconcile_by(gang, until)
