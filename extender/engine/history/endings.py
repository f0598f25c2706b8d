"""What a pod's status says of its end. The engine's own record of a pod leaves this out."""

from extender.history.records import Evictor, Outcome
from extender.objects.kinds import Raw
from extender.objects.pods import parse_time

_BY_CONDITION = {
    ("DisruptionTarget", "PreemptionByScheduler"): Evictor.SCHEDULER,
    ("DisruptionTarget", "PreemptionByKubeScheduler"): Evictor.SCHEDULER,
    ("DisruptionTarget", "EvictionByEvictionAPI"): Evictor.API,
    ("DisruptionTarget", "TerminationByKubelet"): Evictor.KUBELET,
    ("DisruptionTarget", "DeletionByTaintManager"): Evictor.TAINT,
    ("Ready", "Evict"): Evictor.SCHEDULER,  # Volcano's mark
}


def evictor_of(status: Raw) -> Evictor | None:
    marks = ((each.get("type"), each.get("reason")) for each in status.get("conditions") or ())
    found = next(filter(None, map(_BY_CONDITION.get, marks)), None)
    return found or (Evictor.KUBELET if status.get("reason") == "Evicted" else None)


def outcome_of(status: Raw) -> Outcome:
    """Of a pod that has finished."""
    if status.get("phase") == "Succeeded":
        return Outcome.SUCCEEDED
    return Outcome.TIME_LIMIT if status.get("reason") == "DeadlineExceeded" else Outcome.FAILED


def finished_at(status: Raw) -> float:
    """When its last container ended, or 0."""
    containers = (*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ()))
    ends = ((each.get("state") or {}).get("terminated") or {} for each in containers)
    return max((parse_time(each.get("finishedAt")) for each in ends), default=0)
