"""Whether new pods would start now. They are added to a copy of the snapshot, and the real engine is asked."""

from collections import defaultdict
from dataclasses import dataclass, replace

from extender.cluster.state import key_of
from extender.fit.backlog import without_backlog, without_stuck_gangs
from extender.fit.forecast import Forecast, Forecaster
from extender.fit.gate import with_policys_gates
from extender.fit.remarks import remarks
from extender.fit.submission import Rejection, Submission
from extender.fit.waiting import forecasts_of_waiting
from extender.gangs.completeness import never_complete
from extender.gangs.gang import Gang
from extender.objects import kinds
from extender.objects.kinds import Raw
from extender.objects.pods import Pod, parse_pod
from extender.objects.reasons import Trait
from extender.snapshot.replay import Replay
from extender.snapshot.snapshot import Snapshot
from extender.why.room import not_modelled
from extender.why.schedulers import Schedulers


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
    if submission.only_nodes:
        forecasts = forecasts_of_waiting(Replay(_with(snapshot, submission)))
        about = (
            "this is for the work that waits in the cluster" if forecasts else "none of Gangway's waits in the cluster"
        )
        return Fit(forecasts, [], [*submission.notes, f"the files make no pod, and {about}"])
    fit = _try_stage(snapshot, submission)
    for stage in (_try_stage(snapshot, each) for each in submission.later):
        for forecast in stage.forecasts:
            earlier = [each for each in fit.forecasts if each.subject == forecast.subject]
            if not earlier or (_is_news(forecast, earlier) and not any(each.reason for each in earlier)):
                fit.forecasts.append(forecast)
        fit.overtaken, fit.notes = sorted({*fit.overtaken, *stage.overtaken}), [*dict.fromkeys(fit.notes + stage.notes)]
    return fit


def _is_news(later: Forecast, earlier: list[Forecast]) -> bool:
    if later.reason:  # the members that it seems to lack are those that have succeeded by then
        return not later.reason.has(Trait.LACKS_MEMBERS)
    return bool(later.placements.keys() - {pod for each in earlier for pod in each.placements})


def _try_stage(snapshot: Snapshot, submission: Submission) -> Fit:
    submission = with_policys_gates(snapshot, submission)
    whole = without_stuck_gangs(_with(snapshot, submission), submission)
    uids = [raw["metadata"]["uid"] for kind, raw in submission.objects if kind == kinds.PODS]
    replay = Replay(without_backlog(whole, submission), newcomers=uids)
    replay.sees_queue = len(replay.snapshot.of(kinds.PODS)) == len(whole.of(kinds.PODS))
    schedulers, notes = Schedulers(replay), list(submission.notes)
    gangs: dict[Gang, None] = {}
    alone: defaultdict[str, list[Pod]] = defaultdict(list)
    pods = [replay.cluster.pods[uid] for uid in uids]
    for pod in pods:
        gang = replay.gangs.of(pod.uid)
        if gang and gang.members.ours and not gang.started:
            gangs[gang] = None
            continue
        subject = _subject_of(pod, submission)
        if subject in alone and alone[subject][0].scheduler != pod.scheduler:
            subject += f" (scheduler {pod.scheduler})"
        alone[subject].append(pod)
        if gang and not gang.members.ours:
            notes.append(f"{gang} names scheduler {pod.scheduler}, not Gangway's, so its pods are counted one by one")
    for kind, raw in submission.objects:
        group = replay.gangs.named(*key_of(kind, raw)) if kind in kinds.GROUP_KINDS else None
        is_of_a_job = kind == kinds.NATIVE_POD_GROUPS and "ownerReferences" in raw["metadata"]  # maybe of a later stage
        if group and not group.started and (group.members.ours or not (group.members.all or is_of_a_job)):
            gangs[group] = None
    notes += (f"only the scheduler can judge {rule}" for pod in pods for rule in not_modelled(replay, pod))
    for name in {pod.scheduler for pod in pods if replay.gangs.is_ours(pod) and not schedulers.exists(pod.scheduler)}:
        notes.append(f"no scheduler named {name} was found; this is what Gangway would do")

    forecaster = Forecaster(replay, schedulers, gangs, submission.controllers)
    overtaken = forecaster.overtaken()
    of_gangs = {gang.key: _held_back(replay, gang, submission) or forecaster.of_gang(gang) for gang in gangs}
    of_others = {
        subject: forecaster.of_lone_pods(subject, its_pods)
        for subject, its_pods in sorted(alone.items(), key=lambda item: -item[1][0].priority)
    }
    tried = [(of_gangs[gang.key], list(gang.members.waiting.values()), gang) for gang in gangs]
    for forecast, its_pods, its_gang in (*tried, *((of_others[subject], its, None) for subject, its in alone.items())):
        notes += remarks(replay, forecast.subject, its_pods, its_gang)
        for doubt in filter(None, (submission.doubts.get(_subject_of(pod, submission)) for pod in its_pods)):
            forecast.reason = forecast.reason or doubt
            notes += [doubt.text] * (forecast.reason is not doubt)
    for refusal in submission.refusals:
        key = replay.gangs.key_of(parse_pod(refusal.pod)) if refusal.pod else None
        if key in of_gangs:
            notes += of_gangs[key].without_members(refusal)
        else:
            _refuse(of_others.setdefault(refusal.subject, Forecast(refusal.subject, 0)), refusal)
    return Fit([*of_gangs.values(), *of_others.values()], overtaken, list(dict.fromkeys(notes)))


def _subject_of(pod: Pod, submission: Submission) -> str:
    controller = submission.controllers.get(pod.owner.uid) if pod.owner else None
    return controller.subject if controller else f"pod {pod}"


def _held_back(replay: Replay, gang: Gang, submission: Submission) -> Forecast | None:
    """Here all its pods exist at once, but their controller may wait for some to run before it makes the rest."""
    spec, members = replay.gangs.spec_of(gang), gang.members
    makers = [submission.controllers.get(pod.owner.uid if pod.owner else "") for pod in members.all.values()]
    if not spec or spec.problem or members.strays or len({each and each.subject for each in makers}) != 1:
        return None
    ceiling = makers[0] and (spec.ceiling or makers[0].ceiling)
    if not ceiling or ceiling.pods >= spec.minimum:
        return None
    return Forecast(str(gang), members.live, reason=never_complete(gang, spec.minimum, ceiling))


def _refuse(forecast: Forecast, refusal: Rejection) -> None:
    also = {"also": forecast.reason.message} if forecast.reason else {}
    forecast.pods += refusal.pods
    forecast.reason = refusal.reason.noting(**also)


def _with(snapshot: Snapshot, submission: Submission) -> Snapshot:
    objects = dict(snapshot.objects)
    for kind in {kinds.PODS, *(kind for kind, _ in submission.objects)}:
        new = {key_of(kind, raw): raw for its_kind, raw in submission.objects if its_kind == kind}
        old = (raw for raw in snapshot.of(kind) if raw["metadata"].get("uid") not in submission.replaced)
        objects[kind] = [*(raw for raw in old if key_of(kind, raw) not in new), *new.values()]
    if submission.replaced and (claims := objects.get(kinds.RESOURCE_CLAIMS)):
        objects[kinds.RESOURCE_CLAIMS] = [_without_users(raw, submission.replaced) for raw in claims]
    return replace(snapshot, objects=objects)


def _without_users(claim: Raw, gone: set[str]) -> Raw:
    """A resource claim is freed when the last pod that it is reserved for has gone."""
    users = claim.get("status", {}).get("reservedFor", [])
    left = [each for each in users if each.get("uid") not in gone]
    if left == users:
        return claim
    return claim | {"status": claim["status"] | {"reservedFor": left} if left else {}}
