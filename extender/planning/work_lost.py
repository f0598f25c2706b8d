"""What evicting a pod throws away, in device-seconds."""

from functools import lru_cache

from extender.objects.groups import Group
from extender.objects.lifetimes import last_checkpoint
from extender.objects.pods import Pod
from extender.objects.quantity import Bill, is_device

_MILLICORES_LIKE_A_DEVICE = 100_000  # so that pods without devices are weighed too, though far below those with


def run_time(pod: Pod, now: float) -> float:
    since = pod.started or pod.created
    return max(0, now - since) if since else 0


def unsaved_time(pod: Pod, now: float, group: Group | None = None) -> float:
    """Since its last checkpoint, or its group's. Its owner writes those, so they can only shorten it."""
    saved = max(last_checkpoint(pod.annotations), last_checkpoint(group.annotations) if group else 0)
    return max(0, min(run_time(pod, now), now - saved))


def work_lost(pod: Pod, now: float, group: Group | None = None) -> float:
    """At least 1, so that of victims that have only just begun, the fewest go."""
    return 1 + size_of(pod.bill()) * unsaved_time(pod, now, group)


@lru_cache(maxsize=4096)
def size_of(requests: Bill) -> float:
    devices = sum(amount for resource, amount in requests if is_device(resource))
    return devices + dict(requests).get("cpu", 0) / _MILLICORES_LIKE_A_DEVICE
