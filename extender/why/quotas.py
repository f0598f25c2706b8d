"""What quotas have to say of pods that go one by one, and what they would say if they were enforced."""

from collections import Counter
from collections.abc import Sequence

from extender.cluster.scenario import Scenario
from extender.gangs.gang import Gang
from extender.gangs.quota_needs import gang_objection
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason, some_of
from extender.planning.victim_rights import RECLAIM, RECLAIMING, anybody_borrows, grounds_to_reclaim, quota_outlook
from extender.planning.victims import Eviction, choose_victims
from extender.planning.work import finish
from extender.quotas.accounts import summed
from extender.rules.quota_limits import quota_objection
from extender.snapshot.replay import Replay
from extender.why.room import not_modelled, shapes_of, view_for


def applies_to(replay: Replay, pod: Pod) -> bool:
    """Use cannot be counted without all pods, and other schedulers' pods are counted but never refused."""
    return replay.cluster.quotas.active and replay.snapshot.sees_room and replay.gangs.is_ours(pod)


def objection_to(replay: Replay, subject: str, pods: Sequence[Pod], scenario: Scenario) -> Reason | None:
    """Whether or not quotas are enforced. What rules out one pod by itself comes before what rules out the sum."""
    if not applies_to(replay, pods[0]):
        return None
    scenario = scenario.without(slot for pod in pods for slot in replay.own_slots(pod))
    charges = Counter(map(replay.cluster.quotas.asked_by, pods))
    found = (
        quota_objection(subject, pods[0], each, scenario) for each in (next(iter(charges)), summed(charges.items()))
    )
    return next(filter(None, found), None)


def reclaim_note(replay: Replay, pod: Pod, scenario: Scenario) -> dict[str, str]:
    """Evidence for a pod that lacks room: whom a reclaim would take, or why it would not help."""
    if not applies_to(replay, pod):
        return {}
    quotas, demand = replay.cluster.quotas, Counter(shapes_of(replay, [pod]))
    scenario = scenario.without(replay.own_slots(pod))
    evidence, grounds = quota_outlook(demand, scenario), grounds_to_reclaim(demand, scenario)
    if not (grounds and anybody_borrows(grounds, quotas)):
        return evidence
    if not pod.may_preempt:
        return evidence | {RECLAIM.key: "it is within its min, but it has preemptionPolicy Never"}
    for doubt in not_modelled(replay, pod):
        return evidence | {RECLAIM.key: f"it has {doubt}, so evictions might be for nothing"}
    if not (victims := replay.victims_of_pod(pod)):
        policy, leaving = replay.victim_policy(pod, grounds=grounds), list(replay.cluster.leaving.values())
        choice = finish(choose_victims(demand, view_for(replay, demand, scenario), policy, leaving))
        if not isinstance(choice, Eviction):
            return evidence | {RECLAIM.key: RECLAIM.useless}
        victims = list(choice.victims)
    if not victims:
        return evidence
    verdict = RECLAIMING
    if not quotas.enforced or replay.config.preemption.mode != "on":
        setting = f"preemption.mode is {replay.config.preemption.mode}" if quotas.enforced else "quotas.mode is report"
        verdict = f"it is within its min, but {setting}"
    return evidence | {RECLAIM.key: verdict, "wouldEvict": some_of(map(str, victims), 8)}


def only_reported(replay: Replay, subject: str, pods: Sequence[Pod], gang: Gang | None = None) -> list[Reason]:
    """A warning, if these pending pods would have to wait were quotas enforced."""
    if not pods or replay.cluster.quotas.enforced or not applies_to(replay, pods[0]):
        return []
    if gang and not gang.started:
        objection = gang_objection(gang, pods, max(1, gang.quorum.missing()), replay.cluster, booked=True)
    else:
        objection = objection_to(replay, subject, pods, Scenario(replay.cluster))
    if objection is None:
        return []
    text = f"with quotas.mode enforce, this would wait: {objection.text}"
    return [Reason(Code.QUOTA_NOT_ENFORCED, text, objection.evidence, objection.remedy)]
