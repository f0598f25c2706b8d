"""LoadVariationRiskBalancing: prefer the node whose measured load, plus its variation, is furthest from full."""

import numpy as np

from extender import config
from extender.ledger.nodes import Floats, Ints
from extender.policies.base import Handle, ScoreRequest
from extender.policies.plugins.load import RESOURCES, LoadAware
from extender.policies.plugins.plugin import neutral_where_unknown, round_half_up


class LoadVariationRiskBalancing(LoadAware):
    name = "LoadVariationRiskBalancing"

    def __init__(self, handle: Handle, settings: config.LoadVariationRiskBalancing) -> None:
        super().__init__(handle)
        self.settings = settings
        self.weight = settings.weight

    def score(self, question: ScoreRequest) -> Floats | None:
        requests = dict(question.requests)
        cpu, memory = (self._safety(resource, requests.get(resource, 0), question.rows) for resource in RESOURCES)
        return neutral_where_unknown(round_half_up(np.fmin(cpu, memory)))

    def _safety(self, resource: str, request: int, rows: Ints) -> Floats:
        allocatable = self.cluster.nodes.allocatable[resource][rows]
        mean = _share(_share(self.mean(resource, rows) / 100) + request / np.maximum(allocatable, 1))
        sensitivity = self.settings.safe_variance_sensitivity
        deviation = _share(self.deviation(resource, rows) / 100) ** (1 / sensitivity if sensitivity else np.inf)
        risk = (mean + _share(self.settings.safe_variance_margin * deviation)) / 2
        safety: Floats = 100 * (1 - risk) * (allocatable > 0)
        return safety


def _share(values: Floats) -> Floats:
    return np.minimum(np.maximum(values, 0), 1)
