"""The node with the largest share of its devices free; for a pod without devices, of its cpu and memory."""

from extender.ledger.nodes import Floats
from extender.policies.base import Policy, ScoreRequest
from extender.policies.usage import compute_of, share_left


class Spread(Policy):
    name = "spread"

    def score(self, question: ScoreRequest) -> Floats:
        return 100 * share_left(question, self.weighted_devices(question.requests) or compute_of(question))
