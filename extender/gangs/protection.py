"""Scale-down moves pods one by one, which breaks a gang. Neither annotation stops the Eviction API, or a drain."""

from extender.config import Config
from extender.gangs.gang import Gang
from extender.objects import annotations
from extender.objects.pods import Pod


def protection(config: Config, gang: Gang | None, pod: Pod) -> dict[str, str]:
    """The annotations for a member's Binding. The pod's word comes before its group's, and that before the setting."""
    if gang is None:
        return {}
    said = pod.annotations.get(annotations.PROTECT) or (gang.group and gang.group.annotations.get(annotations.PROTECT))
    asked = {"true": True, "false": False}.get((said or "").strip().lower())
    if not (config.autoscaling.protect_gangs if asked is None else asked):
        return {}
    marks = dict(annotations.DO_NOT_DISRUPT)
    if not asked and not _will_end(pod):
        # Karpenter waits for such a pod even on a node that has expired or was deleted.
        del marks[annotations.KARPENTER_DO_NOT_DISRUPT]
    return {key: value for key, value in marks.items() if key not in pod.annotations}


def _will_end(pod: Pod) -> bool:
    """A restart policy says little under an unknown controller: a RayCluster's workers have Never, and stay."""
    if pod.lifetime.deadline:
        return True
    if pod.owner is None or pod.owner.kind in ("Pod", "SparkApplication"):
        return pod.can_succeed
    return pod.owner.kind.endswith("Job")
