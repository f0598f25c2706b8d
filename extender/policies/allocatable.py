"""The smallest or the largest nodes first, whatever runs on them, as NodeResourcesAllocatable ranks them."""

import numpy as np

from extender.ledger.nodes import Floats
from extender.policies.base import Policy, ScoreRequest


class Allocatable(Policy):
    name = "allocatable"

    def score(self, question: ScoreRequest) -> Floats:
        sizes = self.cluster.nodes.derived(self, self._signed_sizes)[question.rows]
        span = sizes.max() - sizes.min()
        return np.floor((sizes - sizes.min()) * 100 / span) if span else np.zeros(len(sizes))

    def _signed_sizes(self) -> Floats:
        settings, nodes = self.config.scoring.allocatable, self.cluster.nodes
        sizes = np.zeros(nodes.size)
        for resource in settings.resources:
            sizes += nodes.allocatable[resource.name] * float(resource.weight)
        sizes //= sum(resource.weight for resource in settings.resources)
        return sizes if settings.mode == "Most" else -sizes
