"""Jobs that have started, as the owners of pods."""

from extender.objects.pods import format_time

OUTLASTS_EVICTIONS = {
    "podFailurePolicy": {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}
}


def job(namespace, name, now, **spec):
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": namespace, "uid": f"Job-{name}"},
        "spec": {"parallelism": 1, **spec},
        "status": {"startTime": format_time(now)},
    }
