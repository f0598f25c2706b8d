"""Best fit: the node with the fewest devices left over, so that whole nodes stay free for large pods."""

import numpy as np

from extender.cluster.nodes import Floats
from extender.policies.base import Policy, Question
from extender.policies.usage import compute_of, share_left

# Small enough that cpu and memory only break ties between nodes with equal devices left.
_COMPUTE_SHARE = 0.001


class Pack(Policy):
    name = "pack"

    def score(self, question: Question) -> Floats:
        compute_left = share_left(question, compute_of(question))
        devices = self.weighted_devices(question.requests)
        if not devices:
            return 100 * compute_left  # nothing to pack, so balance the load as the scheduler would
        tightness = np.zeros(len(question.rows))
        for resource, amount, weight in devices:
            left = np.maximum(question.room.free(resource)[question.rows] - amount, 0)
            tightness += weight * (1 - left / (left.max() + 1))
        tightness /= sum(weight for _, _, weight in devices)
        return 100 * ((1 - _COMPUTE_SHARE) * tightness + _COMPUTE_SHARE * (1 - compute_left))
