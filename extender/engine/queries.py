"""What the service would make of a cluster, for the commands that explain: questions only, and nothing to change.

The real engine is run on the objects until it rests, with its clock stopped and its writes thrown away.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from extender.cluster.scenario import Scenario
from extender.config import Config
from extender.engine.calendar.limits import unlike
from extender.engine.calendar.start_time import with_start_evidence
from extender.engine.engine import Engine
from extender.engine.hooks import Applicant
from extender.engine.reports.starts import STEPS_OF_A_FORECAST
from extender.engine.reports.teams import why_overtaken
from extender.gangs.gang import Gang
from extender.gangs.lone import AlikePods, LonePods
from extender.gangs.verdict import Drain, Start, Verdict
from extender.gangs.waiter import LEFT_TO_THE_SCHEDULER, Waiter
from extender.objects.kinds import LATER_FIELDS, Kind, Raw
from extender.objects.pods import Pod
from extender.objects.reasons import Reason
from extender.objects.shapes import Demand
from extender.planning.victims import Eviction
from extender.planning.view import View
from extender.planning.work import Work, finish

_MOST_NEWCOMERS = 4
_MOST_RIVALS = 32


class Queries:
    def __init__(self, config: Config, now: float, objects: Callable[[Kind], Iterable[Raw]]) -> None:
        self.now, self.config = now, config
        self.engine = engine = Engine(config, lambda: now, contain=True)
        self.cluster, self.gangs, self.policies = engine.parts.cluster, engine.parts.gangs, engine.parts.policies
        for kind in engine.kinds:
            for raw in objects(kind):
                engine.put(kind, raw)
            engine.set_readable(kind, self.sees(kind))
        for fields in LATER_FIELDS:
            engine.set_readable(fields, self.sees(fields))
        engine.set_version(self.minor_version())
        engine.do_without_a_scheduler()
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
        for uid in self.newcomers():
            engine.parts.waiters.forget(uid)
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

    def newcomers(self) -> Iterable[str]:
        """The UIDs of lone pods that are asked about, and must not be given room before that."""
        return ()

    def lone_pods(self, pods: Sequence[Pod], subject: str = "") -> LonePods:
        """A waiter that is in no queue, to ask about."""
        gang = self.gangs.of(pods[0].uid) if self.gangs.is_ours(pods[0]) else None
        waiter = LonePods(self.cluster, pods, gang, subject)
        waiter.ways = waiter.ways if self.gangs.is_ours(pods[0]) else LEFT_TO_THE_SCHEDULER
        waiter.rank = self.engine.parts.hooks.ranked(waiter, waiter.rank)
        return waiter

    def waiter_of(self, pod: Pod) -> LonePods | None:
        """If the pod waits in the queue as a lone pod, or has been given room from there."""
        return self.engine.parts.lone.of(pod.uid)

    def verdict(self, waiter: Waiter, scenario: Scenario) -> Verdict:
        """Room that is lent counts only if the work can start there at once."""
        decide = self.engine.parts.decider.decide
        lent, without = self._open_to(waiter, scenario), self._open_to(waiter, scenario, at_once=False)
        verdict = finish(decide(waiter, lent))
        is_same = (lent.gone, lent.lifted) == (without.gone, without.lifted)
        return verdict if isinstance(verdict, Start) or is_same else finish(decide(waiter, without))

    def view_of(self, waiter: Waiter, scenario: Scenario) -> View:
        """As its plans see the cluster."""
        parts, scenario = self.engine.parts, self._open_to(waiter, scenario)
        scenario = scenario.opening(parts.decider.open_to(waiter))
        demand = waiter.demand(waiter.wanting_slots()[0])
        return parts.booker.planner.view(waiter, scenario.for_tier(waiter.rank.tier), demand)

    def stock_view(self) -> View:
        return self.engine.parts.booker.planner.stock_view(Scenario(self.cluster))

    def _open_to(self, waiter: Waiter, scenario: Scenario, *, at_once: bool = True) -> Scenario:
        """Filter also lets a lone pod have the room that is held for it, and what drains lend it."""
        pods = waiter.wanting_slots()[0] if isinstance(waiter, LonePods) else ()
        return scenario.opening(
            {hold for pod in pods for hold in self.engine.parts.placer.open_holds(pod, at_once=at_once)}
        )

    def is_queued(self, gang: Gang) -> bool:
        return gang in self._places

    def ahead_of(self, gang: Gang) -> list[Gang]:
        """The gangs that get to ask for room before this one."""
        return self.queue[: self._places.get(gang, 0)]

    def outranking(self, waiter: Waiter) -> list[Waiter]:
        """The first few that lack only room, and could take what it holds."""
        higher = (each for each in self.engine.parts.queue if each.rank.tier > waiter.rank.tier)
        return list(islice((each for each in higher if isinstance(each.attempt.verdict, Drain)), _MOST_RIVALS))

    def team_of(self, pod: Pod) -> str:
        """As far as the queue's order tells teams apart."""
        return self.engine.parts.queue.order.team_of(pod)

    def why_overtaken(self, gang: Gang, ahead: Iterable[Gang]) -> dict[str, str]:
        return why_overtaken(self.engine, gang, ahead)

    def victims_of(self, waiter: Waiter) -> list[Pod]:
        return sorted(self.engine.parts.preemption.evictor.victims_of(waiter), key=str)

    def foresee(self) -> None:
        """Work out when the waiting work will start, once."""
        if not self._foreseen:
            self._foreseen = True
            self.engine.parts.calendar.starts.foresee(STEPS_OF_A_FORECAST)

    def start_of(self, waiter: Waiter, pod: Pod | None = None) -> dict[str, Any]:
        """The evidence of when it will start, or of like pods, this one."""
        starts = self.engine.parts.calendar.starts
        self.foresee()
        if isinstance(waiter, LonePods) and not isinstance(waiter, AlikePods):  # each takes a forecast of its own
            self._newcomers += 1
            start = starts.of_newcomers(waiter, STEPS_OF_A_FORECAST) if self._newcomers <= _MOST_NEWCOMERS else None
        else:
            start = starts.of(waiter, pod)
        return start.evidence() if start else {}

    def with_start(self, reason: Reason, start: Mapping[str, Any]) -> Reason:
        return with_start_evidence(reason, start)

    def why_not_interruptible(self, pods: Collection[Pod]) -> list[Reason]:
        """For those of them that are marked so in vain."""
        limits = self.engine.parts.calendar.limits
        marked = (pod for pod in unlike(pods) if self.gangs.is_ours(pod) and limits.wish(pod).interruptible)
        return list({lack.text: lack for pod in marked if (lack := limits.lack(pod))}.values())

    def limit_by_quota(self, pods: Collection[Pod]) -> float:
        """The least time limit that one of these would get without having asked for it."""
        limits = self.engine.parts.calendar.limits
        if limits.objection(Applicant(list(pods), len(pods))):
            return math.inf

        def own_end(pod: Pod) -> float:
            wish = limits.wish(pod)
            asked = None if wish.interruptible else wish.limit
            return min(asked or math.inf, wish.deadline or math.inf, limits.left_of_its_job(pod))

        given = ((limits.allowance(pod).limit, own_end(pod)) for pod in unlike(pods))
        return min((limit for limit, own in given if limit < own), default=math.inf)

    def choose_moves(self, demand: Demand, view: View, priority: int) -> Work[Eviction | None]:
        return self.engine.parts.preemption.victims.choose_moves(demand, view, priority)

    def degraded_gangs(self) -> list[Gang]:
        """It needs no plan, so it can be asked of an engine that has not run."""
        return self.engine.parts.runs.find_degraded(self.gangs)
