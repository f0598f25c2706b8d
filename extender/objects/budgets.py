"""A PodDisruptionBudget, as far as choosing victims needs it."""

from typing import NamedTuple

from extender.objects.kinds import Raw
from extender.objects.pods import Pod
from extender.objects.selectors import Selector, label_selector


class DisruptionBudget(NamedTuple):
    selector: Selector
    allowed: int
    waives_unready: bool = False  # a pod that is not ready may go without drawing on it
    forbids_all: bool = False  # however many of its pods are healthy

    def counts(self, pod: Pod) -> bool:
        return pod.ready or not self.waives_unready


def parse_budget(raw: Raw) -> DisruptionBudget:
    spec, status = raw.get("spec") or {}, raw.get("status") or {}
    # The Eviction API refuses everything while the status lags behind the spec.
    current = status.get("observedGeneration", 0) >= raw["metadata"].get("generation", 0)
    healthy = status.get("currentHealthy", 0) >= status.get("desiredHealthy", 0) > 0
    return DisruptionBudget(
        label_selector(spec.get("selector")),
        allowed=max(0, status.get("disruptionsAllowed", 0)) if current else 0,
        waives_unready=healthy or spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow",
        forbids_all=spec.get("maxUnavailable") in (0, "0%") or spec.get("minAvailable") == "100%",
    )
