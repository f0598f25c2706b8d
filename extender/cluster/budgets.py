"""A PodDisruptionBudget, as far as choosing victims needs it."""

from typing import NamedTuple

from extender.cluster.kinds import Raw
from extender.cluster.selectors import Selector, label_selector


class DisruptionBudget(NamedTuple):
    selector: Selector
    allowed: int


def parse_budget(raw: Raw) -> DisruptionBudget:
    status = raw.get("status") or {}
    # The Eviction API refuses everything while the status lags behind the spec.
    current = status.get("observedGeneration", 0) >= raw["metadata"].get("generation", 0)
    selector = label_selector((raw.get("spec") or {}).get("selector"))
    return DisruptionBudget(selector, status.get("disruptionsAllowed", 0) if current else 0)
