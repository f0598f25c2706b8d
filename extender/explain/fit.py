"""Whether new pods would start now. They are added to a copy of the snapshot, and the real engine is asked."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from extender.cluster import kinds
from extender.cluster.kinds import Kind, Raw
from extender.cluster.pods import Pod
from extender.cluster.reasons import Code, Reason, some_of
from extender.cluster.scenario import Scenario
from extender.cluster.shapes import Shape
from extender.cluster.state import key_of
from extender.explain.membership import blocking_member, misplaced_group, mixed_schedulers
from extender.explain.obstacles import obstacle
from extender.explain.replay import Replay
from extender.explain.room import find_room, not_modelled, shapes_of, view_for, with_autoscaler_note
from extender.explain.schedulers import Schedulers
from extender.explain.snapshot import Snapshot
from extender.explain.survey import DEFAULT_SCHEDULER
from extender.gangs.completeness import blocker
from extender.gangs.gang import Gang
from extender.planning.planner import plan_some
from extender.planning.victims import Eviction, choose_victims
from extender.planning.view import Plan
from extender.planning.work import finish


@dataclass(slots=True)
class Submission:
    """What applying a file would create."""

    objects: list[tuple[Kind, Raw]] = field(default_factory=list)
    replaced: set[str] = field(default_factory=set)  # the UIDs of the pods that these take the place of
    notes: list[str] = field(default_factory=list)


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


@dataclass(slots=True)
class Fit:
    forecasts: list[Forecast]
    overtaken: list[str]  # gangs that would have had the room
    notes: list[str]

    @property
    def starts(self) -> bool:
        return not any(forecast.reason for forecast in self.forecasts)


def try_out(snapshot: Snapshot, submission: Submission) -> Fit:
    snapshot.require_room()
    before, replay = Replay(snapshot), Replay(_with(snapshot, submission))
    schedulers, notes = Schedulers(before), list(submission.notes)
    gangs: dict[Gang, None] = {}
    alone: defaultdict[str, list[Pod]] = defaultdict(list)
    pods = [replay.cluster.pods[raw["metadata"]["uid"]] for kind, raw in submission.objects if kind == kinds.PODS]
    for pod in pods:
        gang = replay.gangs.of(pod.uid)
        if gang and gang.members.ours and not gang.started:
            gangs[gang] = None
            continue
        alone[f"{pod.owner.kind} {pod.namespace}/{pod.owner.name}" if pod.owner else f"pod {pod}"].append(pod)
        if gang and not gang.members.ours:
            notes.append(f"{gang} names scheduler {pod.scheduler}, not Gangway's, so its pods are counted one by one")
    for kind, raw in submission.objects:
        group = replay.gangs.named(*key_of(kind, raw)) if kind in kinds.GROUP_KINDS else None
        if group and not group.started and (group.members.ours or not group.members.all):
            gangs[group] = None
    notes += (f"only the scheduler can judge {rule}" for pod in pods for rule in not_modelled(replay, pod))
    for name in {pod.scheduler for pod in pods if replay.gangs.is_ours(pod) and not schedulers.exists(pod.scheduler)}:
        notes.append(f"no scheduler named {name} was found; this is what Gangway would do")

    forecaster = _Forecaster(replay, schedulers, gangs)
    forecasts = [forecaster.of_gang(gang) for gang in gangs]
    for subject, its_pods in sorted(alone.items(), key=lambda item: -item[1][0].priority):
        forecasts.append(forecaster.of_lone_pods(subject, its_pods))
    still_waiting = {gang.key for gang in replay.gangs if not gang.reservation and gang not in gangs}
    overtaken = sorted(str(gang) for gang in before.gangs if gang.reservation and gang.key in still_waiting)
    return Fit(forecasts, overtaken, list(dict.fromkeys(notes)))


def _with(snapshot: Snapshot, submission: Submission) -> Snapshot:
    objects = dict(snapshot.objects)
    for kind in {kind for kind, _ in submission.objects}:
        new = {key_of(kind, raw): raw for its_kind, raw in submission.objects if its_kind == kind}
        old = (raw for raw in snapshot.of(kind) if raw["metadata"].get("uid") not in submission.replaced)
        objects[kind] = [*(raw for raw in old if key_of(kind, raw) not in new), *new.values()]
    return replace(snapshot, objects=objects)


def _unserved(replay: Replay, schedulers: Schedulers, pod: Pod) -> Reason | None:
    if replay.gangs.is_ours(pod) or pod.scheduler == DEFAULT_SCHEDULER or schedulers.exists(pod.scheduler):
        return schedulers.fault(pod.scheduler)
    return schedulers.unknown(pod.scheduler)


class _Forecaster:
    """Each forecast adds its pods to the scenario, so that what comes later in the file does not get the same room."""

    def __init__(self, replay: Replay, schedulers: Schedulers, gangs: Collection[Gang]) -> None:
        self._replay, self._schedulers = replay, schedulers
        # As slots they would yield to the file's other pods, if those outrank the gang or have another scheduler.
        slots = [slot for gang in gangs for slot in gang.assigned.values()]
        victims = [victim for gang in gangs for victim in replay.victims_of(gang)]
        self._scenario = Scenario(replay.cluster).without([*slots, *victims]).with_(slot.placement for slot in slots)

    def of_gang(self, gang: Gang) -> Forecast:
        replay, waiting = self._replay, list(gang.members.waiting.values())
        forecast = Forecast(str(gang), gang.members.live - len(gang.members.bound))
        incomplete = blocker(gang, replay.gangs.spec_of(gang), replay.cluster.volumes)
        if incomplete and incomplete.code is Code.GROUP_MISSING:
            incomplete = misplaced_group(replay, gang) or incomplete
        unserved = _unserved(replay, self._schedulers, waiting[0]) if waiting else None
        forecast.reason = mixed_schedulers(gang) or unserved or incomplete or blocking_member(replay, gang)
        if forecast.reason:
            return forecast
        if gang.reservation is None:
            assert gang.reason
            forecast.reason = with_autoscaler_note(replay, gang.reason, waiting)
            return forecast
        forecast.placements = {gang.members.all[uid].name: slot.node for uid, slot in gang.assigned.items()}
        forecast.victims = list(map(str, replay.victims_of(gang)))
        # Members beyond the minimum go one by one, and the gang starts without them.
        if spare := [
            pod for pod in gang.without_slot() if not obstacle(replay, pod) and not any(gang.shape(pod).topology)
        ]:
            demand = Counter(shapes_of(replay, spare))
            self._place(forecast, spare, finish(plan_some(demand, view_for(replay, demand, self._scenario))))
        return forecast

    def of_lone_pods(self, subject: str, pods: Sequence[Pod]) -> Forecast:
        replay = self._replay
        forecast = Forecast(subject, len(pods), reason=_unserved(replay, self._schedulers, pods[0]))
        if not forecast.reason and (own := next(filter(None, (obstacle(replay, pod) for pod in pods)), None)):
            forecast.reason = replace(own, text=f"{subject}: {own.text}")
        if forecast.reason:
            return forecast
        found = find_room(replay, subject, pods, self._scenario)
        if isinstance(found, Reason):
            demand = Counter(shapes_of(replay, pods))
            view, eviction = view_for(replay, demand, self._scenario), None
            if pods[0].may_preempt and found.code is not Code.NEVER_FITS:
                eviction = finish(
                    choose_victims(demand, view, replay.victim_policy(pods[0]), list(replay.cluster.leaving.values()))
                )
            if isinstance(eviction, Eviction):
                found, forecast.victims = eviction.plan, sorted(map(str, eviction.victims))
                self._scenario = self._scenario.without(eviction.victims)
            else:
                forecast.reason = with_autoscaler_note(replay, found, pods)
                found = finish(plan_some(demand, view))
        self._place(forecast, pods, found)
        if forecast.reason and forecast.placements:
            forecast.reason = forecast.reason.noting(
                wouldWait=some_of({p.name for p in pods} - forecast.placements.keys())
            )
        return forecast

    def _place(self, forecast: Forecast, pods: Sequence[Pod], found: Plan) -> None:
        names: defaultdict[Shape, list[str]] = defaultdict(list)
        for pod, shape in zip(reversed(pods), reversed(shapes_of(self._replay, pods)), strict=True):
            names[shape].append(pod.name)
        forecast.placements |= {names[shape].pop(): node for shape, node in found.placements}
        self._scenario = self._scenario.with_(found.placements)
