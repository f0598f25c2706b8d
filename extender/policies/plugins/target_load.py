"""TargetLoadPacking: fill nodes up to a target of measured cpu load, and beyond it prefer the least loaded."""

import math

import numpy as np

from extender import config
from extender.ledger.nodes import Floats
from extender.objects.kinds import Key, Kind, Raw
from extender.objects.pods import Pod
from extender.objects.quantity import exact_amount, rounded
from extender.policies.base import Handle, ScoreRequest
from extender.policies.plugins.load import LoadAware
from extender.policies.plugins.newcomers import Newcomers
from extender.policies.plugins.plugin import neutral_where_unknown, round_half_up

# A pod that was bound less than this before a measurement does not show in it yet.
_REPORTING_LAG_SECONDS = 60


class TargetLoadPacking(LoadAware):
    name = "TargetLoadPacking"
    scored_resources = ("cpu",)

    def __init__(self, handle: Handle, settings: config.TargetLoadPacking) -> None:
        super().__init__(handle)
        self.settings = settings
        self.weight = settings.weight
        self._newcomers = Newcomers(self.cluster.ledger, self.clock)
        self.sheet.declare("unmeasured", 0.0)

    def read_pod(self, raw: Raw) -> int:
        """The millicores that the pod is expected to use."""
        spec = raw.get("spec") or {}
        containers = sum(self._expected(container.get("resources") or {}) for container in spec.get("containers") or ())
        return containers + (_millicores(spec.get("overhead")) or 0)

    def store(self, kind: Kind, key: Key, raw: Raw) -> None:
        super().store(kind, key, raw)
        self._recount(key[1])

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        for node in self._newcomers.track(old, new, young=self.source.stale_seconds + _REPORTING_LAG_SECONDS):
            self._recount(node)

    def score(self, question: ScoreRequest) -> Floats | None:
        rows, target = question.rows, self.settings.target_utilization
        members = dict(question.requests).get("pods", 1)
        coming = self.sheet["unmeasured"][self.sheet.by_row[rows]] + float(members * (self.fact(question.pod) or 0))
        capacity = self.cluster.nodes.capacity["cpu"][rows]
        load = (np.maximum(self.mean("cpu", rows), 0) + 100 * coming / np.maximum(capacity, 1)) * (capacity > 0)
        # Without the rounding, a load that is exactly on target could fall off the cliff by a float's last bit.
        under = np.round(load, 9) <= target
        scores = np.where(under, target + (100 - target) * load / target, target * (100 - load) / (100 - target or 1))
        return neutral_where_unknown(round_half_up(np.maximum(scores, 0)))

    def _expected(self, resources: Raw) -> int:
        if (limit := _millicores(resources.get("limits"))) is not None:
            return limit
        if (request := _millicores(resources.get("requests"))) is not None:
            return math.floor(request * self.settings.requests_multiplier + 0.5)
        return self.settings.default_millicores

    def _recount(self, node: str) -> None:
        if place := self.sheet.places.get(node):
            measured_until = self.sheet["measured at"][place] - _REPORTING_LAG_SECONDS
            for newcomer in [each for each in self._newcomers.on(node) if each.since <= measured_until]:
                self._newcomers.forget(newcomer)
            self.sheet["unmeasured"][place] = sum(self.fact(each.pod) or 0 for each in self._newcomers.on(node))


def _millicores(quantities: Raw | None) -> int | None:
    return rounded(exact_amount("cpu", quantities["cpu"])) if quantities and "cpu" in quantities else None
