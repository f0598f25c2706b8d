"""What the service would make of a cluster, for the commands that explain: questions only, and nothing to change.

The real engine is run on the objects until it rests, with its clock stopped and its writes thrown away.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from extender.config import Config
from extender.engine.engine import Engine
from extender.engine.reports.starts import STEPS_OF_A_FORECAST
from extender.engine.reports.teams import why_overtaken
from extender.gangs.gang import Gang
from extender.gangs.phases import Preempting
from extender.ledger.holds import Slot
from extender.objects.kinds import Kind, Raw
from extender.objects.pods import Pod
from extender.objects.shapes import Demand
from extender.planning.victim_set import VictimPolicy
from extender.planning.victims import Eviction
from extender.planning.view import View
from extender.planning.work import Work
from extender.quotas.entitlement import QuotaTerms

_MOST_NEWCOMERS = 4


class Queries:
    def __init__(self, config: Config, now: float, objects: Callable[[Kind], Iterable[Raw]]) -> None:
        self.now, self.config = now, config
        self.engine = engine = Engine(config, lambda: now, contain=True)
        self.cluster, self.gangs, self.policies = engine.parts.cluster, engine.parts.gangs, engine.parts.policies
        for kind in engine.kinds:
            for raw in objects(kind):
                engine.put(kind, raw)
            engine.set_readable(kind, self.sees(kind))
        engine.set_version(self.minor_version())
        while (dra := self.cluster.dra).outdated or dra.matcher.busy:
            engine.parts.informer.follow_claims() if dra.outdated else dra.match_some()
        if further := set(self.further_scheduler_names()) - self.gangs.scheduler_names:
            self.gangs.adopt(further)
        self._foreseen, self._newcomers = False, 0
        self._run()
        self.queue = [gang for gang in engine.parts.queue.in_order() if gang.members.waiting]
        self._places = {gang: place for place, gang in enumerate(self.queue)}

    def _run(self) -> None:
        engine = self.engine
        engine.activate()
        while engine.step():
            engine.take_effects()
            engine.parts.work.to_publish.clear()

    def sees(self, kind: Kind) -> bool:
        """Whether the objects given are all that there are of this kind."""
        return True

    def minor_version(self) -> int | None:
        return None

    def further_scheduler_names(self) -> Iterable[str]:
        """Those that are Gangway's, although the configuration does not say so."""
        return ()

    def is_queued(self, gang: Gang) -> bool:
        return gang in self._places

    def ahead_of(self, gang: Gang) -> list[Gang]:
        """The gangs that get to ask for room before this one."""
        return self.queue[: self._places.get(gang, 0)]

    def team_of(self, pod: Pod) -> str:
        """As far as the queue's order tells teams apart."""
        return self.engine.parts.queue.order.team_of(pod)

    def why_overtaken(self, gang: Gang, ahead: Iterable[Gang]) -> dict[str, str]:
        return why_overtaken(self.engine, gang, ahead)

    def victims_of(self, gang: Gang) -> list[Pod]:
        return sorted(gang.phase.victims.values(), key=str) if isinstance(gang.phase, Preempting) else []

    def foresee(self) -> None:
        """Work out when the waiting work will start, once."""
        if not self._foreseen:
            self._foreseen = True
            self.engine.parts.starts.foresee(STEPS_OF_A_FORECAST)

    def start_of(self, unit: Gang | Sequence[Pod]) -> dict[str, Any]:
        """The evidence of when a gang, or all of these lone pods, will start."""
        starts, waits = self.engine.parts.starts, self.engine.parts.claims.waiter_of
        self.foresee()
        if isinstance(unit, Gang) or waits(unit[0]):
            start = starts.of(unit if isinstance(unit, Gang) else unit[0])
        else:  # each takes a forecast of its own
            self._newcomers += 1
            start = starts.of_newcomers(unit, STEPS_OF_A_FORECAST) if self._newcomers <= _MOST_NEWCOMERS else None
        return start.evidence() if start else {}

    def victims_of_pod(self, pod: Pod) -> list[Pod]:
        return self.engine.parts.lone_preemption.victims_of(pod)

    def own_slots(self, pod: Pod) -> list[Slot]:
        return self.engine.parts.lone.own_slots(pod)

    def choose_moves(self, demand: Demand, view: View, priority: int) -> Work[Eviction | None]:
        return self.engine.parts.victims.choose_moves(demand, view, priority)

    def victim_policy(self, pod: Pod, gone: Iterable[Pod] = (), grounds: QuotaTerms | None = None) -> VictimPolicy:
        """By default, on the grounds of its priority."""
        return self.engine.parts.victims.policy_for(pod, gone, grounds)

    def degraded_gangs(self) -> list[Gang]:
        """It needs no plan, so it can be asked of an engine that has not run."""
        return self.engine.parts.reconciler.runs.find_degraded(self.gangs)
