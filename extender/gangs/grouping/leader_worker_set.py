"""Each group of a LeaderWorkerSet as a gang. Its pods say all that is needed, so the object is never read."""

from extender.gangs.grouping.dialects import LEADER_WORKER_SET, Ceiling, GangKey
from extender.objects import annotations
from extender.objects.pods import Pod
from extender.objects.ranks import WORKER_INDEX

GROUP_INDEX, REVISION = (annotations.LEADER_WORKER_SET + name for name in ("group-index", "template-revision-hash"))
LONE_LEADER = (
    "If this lasts, check that the LeaderWorkerSet has startupPolicy: LeaderCreated, "
    f"and {annotations.MIN_MEMBER}: all on both of its templates."
)


def key(pod: Pod) -> GangKey:
    """In a rolling update a group's new pods meet its old ones, and are another gang."""
    name = f"{pod.marked(LEADER_WORKER_SET.name_keys)}-{pod.labels.get(GROUP_INDEX, '')}"
    return GangKey(LEADER_WORKER_SET, pod.namespace, name, pod.labels.get(REVISION, ""))


def size(pod: Pod) -> str:
    return pod.annotations.get(annotations.LEADER_WORKER_SET_SIZE, "")


def ceiling(member: Pod) -> Ceiling | None:
    if annotations.LEADER_WORKER_SET_EXCLUSIVE not in member.annotations or member.labels.get(WORKER_INDEX) != "0":
        return None
    return Ceiling(
        1,
        "with exclusive-topology, its LeaderWorkerSet makes the workers only once the leader has a node",
        f"Replace it by {annotations.REQUIRED_TOPOLOGY} on the pod templates.",
    )
