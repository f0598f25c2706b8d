"""What would become of one new gang, or of one workload's pods that go one by one."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from extender.cluster.scenario import Scenario
from extender.fit.dead_ends import dead_end, shares_new_volume
from extender.fit.submission import Controller, Rejection
from extender.gangs.completeness import blocker
from extender.gangs.gang import Gang
from extender.gangs.lone import LonePods
from extender.gangs.phases import Preempting, Queued
from extender.gangs.verdict import Evict, Start, Wait
from extender.gangs.waiter import Waiter
from extender.objects import annotations
from extender.objects.pods import DEFAULT_SCHEDULER, Pod
from extender.objects.reasons import NODES_WOULD_HELP, NODES_WOULD_NOT_HELP, Code, Reason, Trait, some_of
from extender.objects.shapes import Shape
from extender.objects.words import counted
from extender.planning.planner import plan, plan_some
from extender.planning.view import Plan
from extender.planning.work import finish
from extender.snapshot.replay import Replay
from extender.why.membership import blocking_member, misplaced_group, mixed_schedulers
from extender.why.obstacles import obstacle
from extender.why.room import with_autoscaler_note, with_pods_in_the_way
from extender.why.schedulers import Schedulers
from extender.why.starts import with_start

_MOST_TURNS = 32


@dataclass(slots=True)
class Forecast:
    subject: str
    pods: int
    placements: dict[str, str] = field(default_factory=dict)
    victims: list[str] = field(default_factory=list)
    reason: Reason | None = None  # why it would not start

    def as_json(self) -> dict[str, Any]:
        return {
            "subject": self.subject,
            "starts": self.reason is None,
            "pods": self.pods,
            "placements": dict(sorted(self.placements.items())),
            "victims": self.victims,
            "reason": self.reason.as_json() if self.reason else None,
        }

    def without_members(self, refusal: Rejection) -> list[str]:
        """For a gang, some of whose pods would not be made. If it can do without them, that is only a note."""
        self.pods += refusal.pods
        if self.reason and self.reason.has(Trait.LACKS_MEMBERS):
            self.reason = refusal.reason
            return []
        return [refusal.reason.text]


class Forecaster:
    """Each forecast adds its pods to the scenario, so that what comes later in the file does not get the same room."""

    def __init__(
        self, replay: Replay, schedulers: Schedulers, gangs: Collection[Gang], controllers: Mapping[str, Controller]
    ) -> None:
        self._replay, self._schedulers, self._gangs, self._controllers = replay, schedulers, gangs, controllers
        # As slots they would yield to the file's other pods, if those outrank the gang or have another scheduler.
        self._slots = slots = [slot for gang in gangs for slot in gang.assigned.values()]
        victims = [victim for gang in gangs for victim in replay.victims_of(gang)]
        self._scenario = Scenario(replay.cluster).without([*slots, *victims]).with_(slot.placement for slot in slots)

    def overtaken(self) -> list[str]:
        """The waiting gangs that would get room now, were it not for the new ones."""
        replay, names, hopeless = self._replay, [], set()
        best = max((gang.rank for gang in self._gangs if gang.assigned), default=None)
        scenario = Scenario(replay.cluster).without(self._slots)
        # Within a tier an older gang can be behind too, if its team has the larger share.
        for gang in (it for it in replay.queue if best and it.rank.tier <= best.tier and isinstance(it.phase, Queued)):
            pods, needed = gang.wanting_slots()
            demand = gang.demand(pods[:needed])
            is_barred = isinstance(verdict := gang.attempt.verdict, Wait) and verdict.objection
            if is_barred or gang in self._gangs or not demand or frozenset(demand.items()) in hopeless:
                continue
            if isinstance(found := finish(plan(demand, replay.view_of(gang, scenario))), Plan):
                names.append(str(gang))
                scenario = scenario.with_(found.placements)
            else:
                hopeless.add(frozenset(demand.items()))
        return sorted(names)

    def of_gang(self, gang: Gang) -> Forecast:
        replay, waiting = self._replay, list(gang.members.waiting.values())
        forecast = Forecast(str(gang), gang.members.live - len(gang.members.bound))
        incomplete = blocker(gang, replay.gangs.spec_of(gang), replay.cluster.volumes)
        if incomplete and incomplete.has(Trait.LACKS_GROUP):
            incomplete = misplaced_group(replay, gang) or incomplete
        elif not incomplete or not incomplete.has(Trait.INVALID):
            incomplete = self._never_complete(gang) or incomplete
        unserved = self._unserved(waiting[0]) if waiting else None
        forecast.reason = mixed_schedulers(gang) or unserved or incomplete or blocking_member(replay, gang)
        if forecast.reason:
            return forecast
        if gang.booking is None:
            assert gang.reason
            forecast.reason = self._explained(gang, gang.reason, waiting)
            return forecast
        forecast.victims = [str(pod) for pod in replay.victims_of(gang) if not pod.terminating]
        if isinstance(gang.phase, Preempting) and not forecast.victims:
            forecast.reason = self._waits_on(str(gang), {slot.node for slot in gang.assigned.values()})
            return forecast
        forecast.placements = {gang.members.all[uid].name: slot.node for uid, slot in gang.assigned.items()}
        if victims := replay.victims_of(gang):
            forecast.reason = self._outranked(gang, victims)
        if len(set(forecast.placements.values())) > 1 and shares_new_volume(gang.demand(waiting), replay.cluster):
            text = f"{gang} would span nodes, but its members share a claim whose volume may reach only the first"
            remedy = "Give each member a claim of its own, or share a ReadWriteMany volume."
            forecast.reason = Reason(Code.UNDETERMINED, text, NODES_WOULD_NOT_HELP, remedy)
        # Members beyond the minimum go one by one, and the gang starts without them.
        if spare := [pod for pod in gang.without_slot() if not obstacle(replay, pod) and not gang.shape(pod).topology]:
            self._place_some(forecast, spare)
        return forecast

    def of_lone_pods(self, subject: str, pods: Sequence[Pod]) -> Forecast:
        replay = self._replay
        forecast = Forecast(subject, len(pods), reason=self._unserved(pods[0]))
        if not forecast.reason and (own := next(filter(None, (obstacle(replay, pod) for pod in pods)), None)):
            forecast.reason = replace(own, text=f"{subject}: {own.text}")
        if forecast.reason:
            return forecast
        together = replay.lone_pods(pods, subject)
        verdict = replay.verdict(together, self._scenario)
        if isinstance(verdict, Start):
            forecast.reason = self._up_to_chance(together) if len(pods) > 1 else None
            self._place(forecast, together, verdict.plan)
            return forecast
        reason = self._explained(together, verdict.reason, pods)
        # Some may start although not all do. A quota's amounts bind every plan, and any other objection is to each pod.
        if not (isinstance(verdict, Wait) and verdict.objection) or verdict.reason.has(Trait.OF_A_QUOTA):
            self._place_some(forecast, pods)
        if not self._behind_leavers(together, verdict.reason):
            self._evict_for(forecast, [pod for pod in pods if pod.name not in forecast.placements])
        if waiting := {pod.name for pod in pods} - forecast.placements.keys():
            forecast.reason = reason.noting(wouldWait=some_of(waiting)) if forecast.placements else reason
        return forecast

    def _explained(self, waiter: Waiter, reason: Reason, pods: Sequence[Pod]) -> Reason:
        replay = self._replay
        if patience := self._behind_leavers(waiter, reason):
            return with_start(replay, patience, waiter)
        reason = with_pods_in_the_way(replay, reason, waiter, self._scenario)
        return with_start(replay, with_autoscaler_note(replay, reason, pods), waiter)

    def _evict_for(self, forecast: Forecast, rest: Sequence[Pod]) -> None:
        """Each pod chooses its victims alone. Those past the first few are taken together."""
        replay = self._replay
        for turn in filter(None, [*([pod] for pod in rest[:_MOST_TURNS]), rest[_MOST_TURNS:]]):
            verdict = replay.verdict(waiter := replay.lone_pods(turn), self._scenario)
            if isinstance(verdict, Start):
                self._place(forecast, waiter, verdict.plan)
            elif eviction := verdict.eviction if isinstance(verdict, Evict) else verdict.schedulers_choice:
                forecast.reason = forecast.reason or self._outranked(waiter, eviction.victims)
                self._scenario = self._scenario.without(eviction.victims)
                forecast.victims = sorted([*forecast.victims, *map(str, eviction.victims)])
                self._place(forecast, waiter, eviction.plan)
            else:
                break

    def _outranked(self, waiter: Waiter, victims: Sequence[Pod]) -> Reason | None:
        """Work that may evict nobody itself still takes free room before a lower tier does."""
        cleared = Scenario(self._replay.cluster).without(victims)
        for other in self._replay.outranking(waiter):
            if isinstance(self._replay.verdict(other, cleared), Start):
                text = f"{waiter} would evict pods, but {other} ranks higher and may take their room"
                return Reason(Code.UNDETERMINED, text, NODES_WOULD_HELP, f"Wait until {other} has started.")
        return None

    def _place_some(self, forecast: Forecast, pods: Sequence[Pod]) -> None:
        waiter = self._replay.lone_pods(pods)
        view = self._replay.view_of(waiter, self._scenario)
        self._place(forecast, waiter, finish(plan_some(waiter.demand(pods), view)))

    def _up_to_chance(self, waiter: LonePods) -> Reason | None:
        pods, _ = waiter.wanting_slots()
        if (placed := dead_end(waiter.demand(pods), self._replay.view_of(waiter, self._scenario))) is None:
            return None
        return Reason(
            Code.UNDETERMINED,
            f"{waiter}: all {len(pods)} pods fit, but the scheduler places them one by one, "
            f"and its choice of nodes can leave {len(pods) - placed} with none",
            NODES_WOULD_HELP,
            f"Make them a gang with {annotations.MIN_MEMBER}, or loosen the rule or the claim that ties them together.",
        )

    def _behind_leavers(self, waiter: Waiter, reason: Reason) -> Reason | None:
        leaving = self._replay.cluster.leaving.values()
        if not (leaving and reason.has(Trait.PODS_IN_THE_WAY | Trait.EVICTIONS_LIFT)):
            return None
        view = self._replay.view_of(waiter, self._scenario.without(leaving))
        later = finish(plan(waiter.demand(waiter.wanting_slots()[0]), view))
        return self._waits_on(str(waiter), later.nodes) if isinstance(later, Plan) else None

    def _waits_on(self, subject: str, nodes: Collection[str]) -> Reason:
        leaving = list(self._replay.cluster.leaving.values())
        # Through a rule between pods, one on another node can be in the way too.
        names = some_of(map(str, [pod for pod in leaving if pod.node in nodes] or leaving))
        return Reason(
            Code.NO_ROOM,
            f"{subject} has room only once terminating pods have gone: {names}",
            NODES_WOULD_HELP,
            "Wait for their grace periods to end.",
        )

    def _never_complete(self, gang: Gang) -> Reason | None:
        """For a gang that the files' controllers make: they may make too few pods, or wait for each to run."""
        owners = Counter(pod.owner.uid if pod.owner else "" for pod in gang.members.all.values())
        ours = {uid: self._controllers[uid] for uid in owners if uid in self._controllers}
        minimum, live = gang.quorum_of(self._replay.gangs.spec_of(gang)).minimum, gang.members.live
        ordered = [uid for uid in ours if ours[uid].ordered and owners[uid] > 1]
        if live < minimum and ours and len(ours) == len(owners):
            makers = some_of(each.subject for each in ours.values())
            text = f"only {counted(live, 'pod')} would be made by {makers}"
            remedy = f"Raise spec.{next(iter(ours.values())).size_field}, or lower the gang's minimum."
        elif ordered and live - sum(owners[uid] - 1 for uid in ordered) < minimum:
            text = f"{ours[ordered[0]].subject} makes each pod only when the one before is ready"
            remedy = "Set podManagementPolicy: Parallel."
        else:
            return None
        text = f"{gang} needs {minimum} members at once, but {text}"
        return Reason(Code.NEVER_COMPLETE, text, {"minimum": minimum, **NODES_WOULD_NOT_HELP}, remedy)

    def _unserved(self, pod: Pod) -> Reason | None:
        schedulers = self._schedulers
        if self._replay.gangs.is_ours(pod) or pod.scheduler == DEFAULT_SCHEDULER or schedulers.exists(pod.scheduler):
            return schedulers.fault(pod.scheduler)
        return schedulers.unknown(pod.scheduler)

    def _place(self, forecast: Forecast, waiter: LonePods, found: Plan) -> None:
        names: defaultdict[Shape, list[str]] = defaultdict(list)
        for pod in reversed(waiter.wanting_slots()[0]):
            names[waiter.shape(pod)].append(pod.name)
        forecast.placements |= {names[shape].pop(): node for shape, node in found.placements}
        self._scenario = self._scenario.with_(found.placements)
