"""A group's status, worked out afresh from its pods each time. No phase is final, and counts also go down."""

from typing import Any

from extender.gangs.gang import Gang
from extender.objects import kinds
from extender.objects.groups import Group

# Phases are worked out in scheduler-plugins' words. These kinds have other words for some of them.
_KUBE_BATCH = {"Scheduling": "Pending", "Finished": "Running", "Failed": "Unknown"}
_RENAMED = {
    # Kubeflow creates no pod until the phase has left Pending.
    kinds.VOLCANO_POD_GROUPS: {
        "Pending": "Inqueue",
        "Scheduling": "Inqueue",
        "Finished": "Completed",
        "Failed": "Unknown",
    },
    kinds.KUBE_BATCH_POD_GROUPS: _KUBE_BATCH,
    kinds.KUBE_BATCH_DEV_POD_GROUPS: _KUBE_BATCH,
}


def wanted_status(gang: Gang, group: Group, now: float) -> dict[str, Any]:
    members, renamed = gang.members, _RENAMED.get(group.ref.kind, {})
    succeeded = len(members.succeeded) + (gang.progress.deleted if gang.progress else 0)
    phase = _phase(gang, max(1, group.min_member), now)
    if not members.all and group.status.get("phase") in ("Finished", "Completed"):
        phase = "Finished"  # cleaning up its pods does not undo a run
    status = {
        "phase": renamed.get(phase, phase),
        "running": len(members.running),
        "succeeded": succeeded,
        "failed": len(members.failed),
    }
    if not renamed and (owner := next((pod.owner for pod in members.all.values() if pod.owner), None)):
        status["occupiedBy"] = f"{group.ref.namespace}/{owner.name}"
    return status


def differs(group: Group, wanted: dict[str, Any]) -> bool:
    return any((group.status.get(field) or 0) != value for field, value in wanted.items())


def _phase(gang: Gang, minimum: int, now: float) -> str:
    members = gang.members
    done = gang.progress.succeeded if gang.progress else 0
    if gang.overdue(now):
        return "Unknown"  # upstream's word for "some run, and the others cannot be scheduled"
    if not members.live and max(done, len(members.succeeded)) >= minimum:
        return "Finished"
    if members.running and len(members.running) + done >= minimum:
        return "Running"
    if members.live + done >= minimum:
        return "Scheduling"
    return "Failed" if members.failed and members.live + done + len(members.failed) >= minimum else "Pending"
