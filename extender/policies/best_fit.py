"""Best fit: the node with the fewest devices left over, so that whole nodes stay free for large pods."""

import numpy as np

from extender.ledger.nodes import Floats
from extender.policies.base import Policy, ScoreRequest
from extender.policies.usage import Weighted, compute_of, share_left

# Small enough that cpu and memory only break ties between nodes with equal devices left.
_COMPUTE_SHARE = 0.001


class BestFit(Policy):
    name = "best-fit"

    def score(self, question: ScoreRequest) -> Floats:
        compute_left = share_left(question, compute_of(question))
        if devices := self.weighted_devices(question.requests):
            return 100 * _fit(_tightness(question, devices), compute_left)
        devices = self.weighted_devices(tuple((resource, 0) for resource in self.cluster.nodes.devices))
        tightness = _tightness(question, devices) if devices else np.ones(len(question.rows))
        # Where no device is idle there is nothing to pack, so balance the load as the scheduler would.
        # Elsewhere the pod's cpu and memory may strand a device, and the fewer of those the better.
        harmless = tightness == 1
        if harmless.all():
            return 100 * compute_left
        return 50 * np.where(harmless, 1 + compute_left, _fit(tightness, compute_left))


def _tightness(question: ScoreRequest, devices: Weighted) -> Floats:
    """1 where no device would be left, and near 0 where most would."""
    slack = np.zeros(len(question.rows))
    for resource, amount, weight in devices:
        left = np.maximum(question.room.free(resource)[question.rows] - amount, 0)
        slack += weight * left / (left.max() + 1)
    return 1 - slack / sum(weight for _, _, weight in devices)


def _fit(tightness: Floats, compute_left: Floats) -> Floats:
    return (1 - _COMPUTE_SHARE) * tightness + _COMPUTE_SHARE * (1 - compute_left)
