"""Operators that make some of their pods only after others have run. Their pods do not show it, but the object does."""

from extender.gangs.grouping import Ceiling
from extender.objects.kinds import Raw
from extender.objects.reasons import some_of
from extender.objects.schema import FieldError, MapOf, conform

_SPEC = {
    "startupPolicy": str,
    "launcherCreationPolicy": str,
    "mpiReplicaSpecs": MapOf({"replicas": int}),
    "tasks": [{"name": str, "replicas": int, "dependsOn": {"name": [str]}}],
}


def ceiling_of(group: str, kind: str, raw: Raw) -> Ceiling | None:
    """The cause follows the object's name."""
    try:
        spec = conform(raw.get("spec") or {}, _SPEC, "")
    except FieldError:  # another operator may use these names for something else
        return None
    if kind == "LeaderWorkerSet" and spec.get("startupPolicy") == "LeaderReady":
        return Ceiling(1, "makes a group's workers only once its leader is ready", "Set startupPolicy: LeaderCreated.")
    if kind == "MPIJob" and spec.get("launcherCreationPolicy") == "WaitForWorkersReady":
        workers = spec.get("mpiReplicaSpecs", {}).get("Worker", {}).get("replicas", 1)
        remedy = f"Set runPolicy.schedulingPolicy.minAvailable: {workers}, or launcherCreationPolicy: AtStartup."
        return Ceiling(workers, "makes its launcher only once the workers are ready", remedy)
    tasks = spec.get("tasks", []) if group == "batch.volcano.sh" else []
    if late := [task for task in tasks if task.get("dependsOn", {}).get("name")]:
        early = sum(task.get("replicas", 0) for task in tasks if task not in late)
        cause = f"makes the pods of {some_of(task.get('name', '') for task in late)} only once others run"
        return Ceiling(early, cause, f"Set spec.minAvailable: {early}, or remove dependsOn.")
    return None
