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
    if not {"true": True, "false": False}.get((said or "").strip().lower(), config.autoscaling.protect_gangs):
        return {}
    return {key: value for key, value in annotations.DO_NOT_DISRUPT.items() if key not in pod.annotations}
