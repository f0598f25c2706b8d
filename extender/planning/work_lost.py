"""What evicting a pod throws away, in device-seconds."""

from functools import lru_cache

from extender.objects.pods import Pod
from extender.objects.quantity import Bill, is_device

_MILLICORES_LIKE_A_DEVICE = 100_000  # so that pods without devices are weighed too, though far below those with


def run_time(pod: Pod, now: float) -> float:
    since = pod.started or pod.created
    return max(0, now - since) if since else 0


def work_lost(pod: Pod, now: float) -> float:
    """At least 1, so that of victims that have only just begun, the fewest go."""
    return 1 + _size(pod.bill()) * run_time(pod, now)


@lru_cache(maxsize=4096)
def _size(requests: Bill) -> float:
    devices = sum(amount for resource, amount in requests if is_device(resource))
    return devices + dict(requests).get("cpu", 0) / _MILLICORES_LIKE_A_DEVICE
