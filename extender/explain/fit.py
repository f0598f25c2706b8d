"""Whether new pods would start now. They are added to a copy of the snapshot, and the real engine is asked."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from extender.cluster import kinds
from extender.cluster.kinds import Kind, Raw
from extender.cluster.pods import Pod
from extender.cluster.reasons import Code, Reason, some_of
from extender.cluster.state import key_of
from extender.engine.victim_policy import victim_policy
from extender.explain.membership import blocking_member, misplaced_group, mixed_schedulers
from extender.explain.obstacles import obstacle
from extender.explain.replay import Replay
from extender.explain.room import find_room, shapes_of, view_for, with_autoscaler_note
from extender.explain.schedulers import Schedulers
from extender.explain.snapshot import Snapshot
from extender.explain.survey import DEFAULT_SCHEDULER
from extender.gangs.completeness import blocker
from extender.gangs.gang import Gang
from extender.planning.planner import plan_some
from extender.planning.victims import Eviction, choose_victims
from extender.planning.view import Plan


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
    world, schedulers, notes = replay.world, Schedulers(before), list(submission.notes)
    gangs: dict[Gang, None] = {}
    alone: defaultdict[str, list[Pod]] = defaultdict(list)
    pods = [world.cluster.pods[raw["metadata"]["uid"]] for kind, raw in submission.objects if kind == kinds.PODS]
    for pod in pods:
        gang = world.gangs.of(pod.uid)
        if gang and gang.members.ours and not gang.started:
            gangs[gang] = None
            continue
        alone[f"{pod.owner.kind} {pod.namespace}/{pod.owner.name}" if pod.owner else f"pod {pod}"].append(pod)
        if gang and not gang.members.ours:
            notes.append(f"{gang} names scheduler {pod.scheduler}, not Gangway's, so its pods are counted one by one")
    for kind, raw in submission.objects:
        group = world.gangs.named(*key_of(kind, raw)) if kind in kinds.GROUP_KINDS else None
        if group and not group.started and (group.members.ours or not group.members.all):
            gangs[group] = None
    notes += (f"only the scheduler can judge {rule}" for pod in pods for rule in pod.constraints.unmodelled)
    for name in {pod.scheduler for pod in pods if world.is_ours(pod) and not schedulers.exists(pod.scheduler)}:
        notes.append(f"no scheduler named {name} was found; this is what Gangway would do")

    for gang in gangs:
        _occupy_slots(replay, gang)
    forecasts = [_of_gang(replay, schedulers, gang) for gang in gangs]
    for subject, its_pods in sorted(alone.items(), key=lambda item: -item[1][0].priority):
        forecasts.append(_of_lone_pods(replay, schedulers, subject, its_pods))
    still_waiting = {gang.key for gang in world.gangs if not gang.reservation and gang not in gangs}
    overtaken = sorted(str(gang) for gang in before.world.gangs if gang.reservation and gang.key in still_waiting)
    return Fit(forecasts, overtaken, list(dict.fromkeys(notes)))


def _with(snapshot: Snapshot, submission: Submission) -> Snapshot:
    objects = dict(snapshot.objects)
    for kind in {kind for kind, _ in submission.objects}:
        new = {key_of(kind, raw): raw for its_kind, raw in submission.objects if its_kind == kind}
        old = (raw for raw in snapshot.of(kind) if raw["metadata"].get("uid") not in submission.replaced)
        objects[kind] = [*(raw for raw in old if key_of(kind, raw) not in new), *new.values()]
    return replace(snapshot, objects=objects)


def _occupy_slots(replay: Replay, gang: Gang) -> None:
    """Seats would yield to the file's other pods, if those outrank the gang or go through another scheduler."""
    cluster = replay.world.cluster
    for name in replay.victims_of(gang):
        if victim := cluster.pod_named(*name.split("/", 1)):
            cluster.ledger.unplace(victim.uid)
    for uid, slot in gang.reservation.assigned.items() if gang.reservation else ():
        cluster.ledger.cancel(slot, filled=True)
        cluster.ledger.place(gang.members.all[uid], slot.node)


def _unserved(replay: Replay, schedulers: Schedulers, pod: Pod) -> Reason | None:
    if replay.world.is_ours(pod) or pod.scheduler == DEFAULT_SCHEDULER or schedulers.exists(pod.scheduler):
        return schedulers.fault(pod.scheduler)
    return schedulers.unknown(pod.scheduler)


def _of_gang(replay: Replay, schedulers: Schedulers, gang: Gang) -> Forecast:
    waiting = list(gang.members.waiting.values())
    forecast = Forecast(str(gang), gang.members.live - len(gang.members.bound))
    incomplete = blocker(gang, replay.world.cluster.volumes)
    if incomplete and incomplete.code is Code.GROUP_MISSING:
        incomplete = misplaced_group(replay, gang) or incomplete
    unserved = _unserved(replay, schedulers, waiting[0]) if waiting else None
    forecast.reason = mixed_schedulers(gang) or unserved or incomplete or blocking_member(replay, gang)
    if forecast.reason:
        return forecast
    if gang.reservation is None:
        assert gang.reason
        forecast.reason = with_autoscaler_note(replay, gang.reason, waiting)
        return forecast
    forecast.placements = {gang.members.all[uid].name: slot.node for uid, slot in gang.reservation.assigned.items()}
    forecast.victims = replay.victims_of(gang)
    # Members beyond the minimum go one by one, and the gang starts without them.
    if spare := [pod for pod in gang.without_slot() if not obstacle(replay, pod) and not any(gang.shape(pod).topology)]:
        demand = Counter(shapes_of(replay, spare))
        _place(replay, forecast, spare, plan_some(demand, view_for(replay, demand)))
    return forecast


def _of_lone_pods(replay: Replay, schedulers: Schedulers, subject: str, pods: Sequence[Pod]) -> Forecast:
    forecast = Forecast(subject, len(pods), reason=_unserved(replay, schedulers, pods[0]))
    if not forecast.reason and (own := next(filter(None, (obstacle(replay, pod) for pod in pods)), None)):
        forecast.reason = replace(own, text=f"{subject}: {own.text}")
    if forecast.reason:
        return forecast
    found = find_room(replay, subject, pods)
    if isinstance(found, Reason):
        demand = Counter(shapes_of(replay, pods))
        view, world = view_for(replay, demand), replay.world
        eviction = None
        if pods[0].may_preempt and found.code is not Code.NEVER_FITS:
            rules = victim_policy(world, pods[0].priority, {}, lambda pod: not pod.node)
            eviction = choose_victims(demand, view, rules, list(world.cluster.leaving.values()), 0)
        if isinstance(eviction, Eviction):
            found, forecast.victims = eviction.plan, sorted(map(str, eviction.victims))
            for victim in eviction.victims:
                world.ledger.unplace(victim.uid)
        else:
            forecast.reason = with_autoscaler_note(replay, found, pods)
            found = plan_some(demand, view)
    _place(replay, forecast, pods, found)
    if forecast.reason and forecast.placements:
        forecast.reason = forecast.reason.noting(wouldWait=some_of({p.name for p in pods} - forecast.placements.keys()))
    return forecast


def _place(replay: Replay, forecast: Forecast, pods: Sequence[Pod], found: Plan) -> None:
    """Count the pods on their nodes, so that what comes later in the file does not get the same room."""
    nodes = {shape: iter(names) for shape, names in found.nodes.items()}
    for pod, shape in zip(pods, shapes_of(replay, pods), strict=True):
        if node := next(nodes.get(shape, iter(())), None):
            forecast.placements[pod.name] = node
            replay.world.ledger.place(pod, node)
