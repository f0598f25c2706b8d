"""What quotas would say if they were enforced."""

from collections.abc import Sequence

from extender.cluster.scenario import Scenario
from extender.gangs.gang import Gang
from extender.gangs.quota_needs import gang_objection
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason
from extender.rules.quota_limits import pods_objection
from extender.snapshot.replay import Replay


def _applies_to(replay: Replay, pod: Pod) -> bool:
    """Use cannot be counted without all pods, and other schedulers' pods are counted but never refused."""
    return replay.cluster.quotas.active and replay.snapshot.sees_room and replay.gangs.is_ours(pod)


def only_reported(replay: Replay, subject: str, pods: Sequence[Pod], gang: Gang | None = None) -> list[Reason]:
    """A warning, if these pending pods would have to wait were quotas enforced."""
    if not pods or replay.cluster.quotas.enforced or not _applies_to(replay, pods[0]):
        return []
    if gang and not gang.started:
        objection = gang_objection(gang, pods, max(1, gang.quorum.missing()), Scenario(replay.cluster), booked=True)
    else:
        objection = pods_objection(
            subject, pods, replay.view_of(replay.lone_pods(pods), Scenario(replay.cluster)).scenario
        )
    if objection is None:
        return []
    text = f"with quotas.mode enforce, this would wait: {objection.text}"
    return [Reason(Code.QUOTA_NOT_ENFORCED, text, objection.evidence, objection.remedy)]
