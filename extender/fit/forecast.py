"""What would become of one new gang, or of one workload's pods that go one by one."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from extender.cluster.scenario import Scenario
from extender.fit.dead_ends import dead_end, shares_new_volume
from extender.fit.submission import Controller, Rejection
from extender.gangs.completeness import blocker
from extender.gangs.gang import Gang
from extender.gangs.phases import Preempting, Queued
from extender.objects import annotations
from extender.objects.pods import Pod
from extender.objects.reasons import NODES_WOULD_HELP, NODES_WOULD_NOT_HELP, Code, Reason, some_of
from extender.objects.shapes import Demand, Placement, Shape
from extender.objects.words import counted
from extender.planning.planner import plan, plan_some
from extender.planning.victim_rights import grounds_to_preempt, grounds_to_reclaim
from extender.planning.victim_set import VictimPolicy, WholeGangs
from extender.planning.victims import Eviction, choose_victims
from extender.planning.view import Plan, View
from extender.planning.work import finish
from extender.rules.dynamic_resources import beyond_preemption
from extender.snapshot.replay import Replay
from extender.snapshot.survey import DEFAULT_SCHEDULER
from extender.why.in_the_way import protected_from
from extender.why.membership import blocking_member, misplaced_group, mixed_schedulers
from extender.why.obstacles import obstacle
from extender.why.quotas import objection_to, reclaim_note
from extender.why.room import find_room, not_modelled, shapes_of, view_for, with_autoscaler_note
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
        if self.reason and self.reason.code in (Code.TOO_FEW_MEMBERS, Code.NEVER_COMPLETE):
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
        self._victims = victims = [victim for gang in gangs for victim in replay.victims_of(gang)]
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
            if gang in self._gangs or not demand or frozenset(demand.items()) in hopeless:
                continue
            if isinstance(found := finish(plan(demand, view_for(replay, demand, scenario))), Plan):
                names.append(str(gang))
                scenario = scenario.with_(found.placements)
            else:
                hopeless.add(frozenset(demand.items()))
        return sorted(names)

    def of_gang(self, gang: Gang) -> Forecast:
        replay, waiting = self._replay, list(gang.members.waiting.values())
        forecast = Forecast(str(gang), gang.members.live - len(gang.members.bound))
        incomplete = blocker(gang, replay.gangs.spec_of(gang), replay.cluster.volumes)
        if incomplete and incomplete.code is Code.GROUP_MISSING:
            incomplete = misplaced_group(replay, gang) or incomplete
        elif not incomplete or incomplete.code is not Code.INVALID_GANG:
            incomplete = self._never_complete(gang) or incomplete
        unserved = self._unserved(waiting[0]) if waiting else None
        forecast.reason = mixed_schedulers(gang) or unserved or incomplete or blocking_member(replay, gang)
        if forecast.reason:
            return forecast
        if gang.booking is None:
            assert gang.reason
            lacks_room = gang.reason.code in (Code.NO_ROOM, Code.FRAGMENTED)
            patience = self._behind_leavers(str(gang), gang.demand(waiting)) if lacks_room else None
            forecast.reason = with_start(replay, patience or with_autoscaler_note(replay, gang.reason, waiting), gang)
            return forecast
        forecast.victims = [str(pod) for pod in replay.victims_of(gang) if not pod.terminating]
        if isinstance(gang.phase, Preempting) and not forecast.victims:
            forecast.reason = self._waits_on(str(gang), {slot.node for slot in gang.assigned.values()})
            return forecast
        forecast.placements = {gang.members.all[uid].name: slot.node for uid, slot in gang.assigned.items()}
        if len(set(forecast.placements.values())) > 1 and shares_new_volume(gang.demand(waiting), replay.cluster):
            text = f"{gang} would span nodes, but its members share a claim whose volume may reach only the first"
            remedy = "Give each member a claim of its own, or share a ReadWriteMany volume."
            forecast.reason = Reason(Code.UNDETERMINED, text, NODES_WOULD_NOT_HELP, remedy)
        # Members beyond the minimum go one by one, and the gang starts without them.
        if spare := [
            pod for pod in gang.without_slot() if not obstacle(replay, pod) and not any(gang.shape(pod).topology)
        ]:
            demand = Counter(shapes_of(replay, spare))
            self._place(forecast, spare, finish(plan_some(demand, view_for(replay, demand, self._scenario))))
        return forecast

    def of_lone_pods(self, subject: str, pods: Sequence[Pod]) -> Forecast:
        replay = self._replay
        forecast = Forecast(subject, len(pods), reason=self._unserved(pods[0]))
        if not forecast.reason and (own := next(filter(None, (obstacle(replay, pod) for pod in pods)), None)):
            forecast.reason = replace(own, text=f"{subject}: {own.text}")
        if forecast.reason:
            return forecast
        over = objection_to(replay, subject, pods, self._scenario) if replay.cluster.quotas.enforced else None
        if over and replay.cluster.quotas.assign(pods[0]).objection:
            return replace(forecast, reason=over)
        found = over or find_room(replay, subject, pods, self._scenario)
        if isinstance(found, Reason):
            found = self._without_room(forecast, pods, found)
        elif len(pods) > 1:
            forecast.reason = self._up_to_chance(subject, pods)
        self._place(forecast, pods, found)
        if forecast.reason and 0 < len(forecast.placements) < len(pods):
            forecast.reason = forecast.reason.noting(
                wouldWait=some_of({p.name for p in pods} - forecast.placements.keys())
            )
        return forecast

    def _without_room(self, forecast: Forecast, pods: Sequence[Pod], reason: Reason) -> Plan:
        """Gives the forecast its victims or its reason, and returns where the pods that do start would go."""
        replay, demand = self._replay, Counter(shapes_of(self._replay, pods))
        view = view_for(replay, demand, self._scenario)
        if patience := self._behind_leavers(forecast.subject, demand):
            forecast.reason = patience
            return finish(plan_some(demand, view))
        placed: list[Placement] = []
        if pods[0].may_preempt:  # some may start although they never all fit
            placed = self._preempt(forecast, demand)
            if len(placed) == len(pods) and forecast.victims:
                return Plan(placed)
        if not forecast.victims:
            placed, reason = (
                list(finish(plan_some(demand, view)).placements),
                reason.noting(**protected_from(replay, demand, view)),
            )
            if reason.code in (Code.NO_ROOM, Code.FRAGMENTED, Code.OVER_QUOTA):
                reason = reason.noting(**reclaim_note(replay, pods[0], self._scenario.with_(placed)))
        forecast.reason = with_start(replay, with_autoscaler_note(replay, reason, pods), pods)
        return Plan(placed)

    def _preempt(self, forecast: Forecast, demand: Demand) -> list[Placement]:
        """Each pod chooses its victims alone, as a gang of one. Those past the first few are taken together."""
        replay, shapes = self._replay, list(Counter(demand).elements())
        turns = [*([shape] for shape in shapes[:_MOST_TURNS]), shapes[_MOST_TURNS:]]
        placed: list[Placement] = []
        leaving = list(replay.cluster.leaving.values())
        for turn in map(Counter, filter(None, turns)):
            view = view_for(replay, turn, self._scenario.with_(placed))
            if isinstance(found := finish(plan(turn, view)), Plan):
                placed += found.placements
                continue
            barred = {each: [*view.barred.get(each, ()), *beyond_preemption(each, view.scenario)] for each in turn}
            view = replace(view, barred=barred)
            choices = (finish(choose_victims(turn, view, policy, leaving)) for policy in self._policies(turn, view))
            if (eviction := next((each for each in choices if isinstance(each, Eviction)), None)) is None:
                break
            placed += eviction.plan.placements
            self._victims += eviction.victims
            self._scenario = self._scenario.without(eviction.victims)
            forecast.victims = sorted([*forecast.victims, *map(str, eviction.victims)])
        return placed

    def _policies(self, demand: Demand, view: View) -> Iterator[VictimPolicy]:
        """Borrowed room is taken back before lower priorities are preempted."""
        replay, pod = self._replay, next(iter(demand)).pod
        ours, doubtful = replay.gangs.is_ours(pod), not_modelled(replay, pod)
        may_reclaim = ours and not doubtful and replay.cluster.quotas.enforced and replay.config.preemption.mode == "on"
        if may_reclaim and (grounds := grounds_to_reclaim(demand, view.scenario)):
            yield replay.victim_policy(pod, self._victims, grounds)
        grounds = grounds_to_preempt(demand, view.scenario, pod.priority, may_reclaim=may_reclaim) if ours else None
        policy = replay.victim_policy(pod, self._victims, grounds)
        if doubtful:  # the scheduler would preempt all the same, but Gangway would not
            policy.whole_gangs = WholeGangs.IF_OF_ONE
        yield policy

    def _up_to_chance(self, subject: str, pods: Sequence[Pod]) -> Reason | None:
        replay, demand = self._replay, Counter(shapes_of(self._replay, pods))
        scenario = self._scenario.without(slot for pod in pods for slot in replay.own_slots(pod))
        if (placed := dead_end(demand, view_for(replay, demand, scenario))) is None:
            return None
        return Reason(
            Code.UNDETERMINED,
            f"{subject}: all {len(pods)} pods fit, but the scheduler places them one by one, "
            f"and its choice of nodes can leave {len(pods) - placed} with none",
            NODES_WOULD_HELP,
            f"Make them a gang with {annotations.MIN_MEMBER}, or loosen the rule or the claim that ties them together.",
        )

    def _behind_leavers(self, subject: str, demand: Demand) -> Reason | None:
        if not (leaving := self._replay.cluster.leaving.values()):
            return None
        later = finish(plan(demand, view_for(self._replay, demand, self._scenario.without(leaving))))
        return self._waits_on(subject, later.nodes) if isinstance(later, Plan) else None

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

    def _place(self, forecast: Forecast, pods: Sequence[Pod], found: Plan) -> None:
        names: defaultdict[Shape, list[str]] = defaultdict(list)
        for pod, shape in zip(reversed(pods), reversed(shapes_of(self._replay, pods)), strict=True):
            names[shape].append(pod.name)
        forecast.placements |= {names[shape].pop(): node for shape, node in found.placements}
        self._scenario = self._scenario.with_(found.placements)
