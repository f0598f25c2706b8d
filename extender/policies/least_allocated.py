"""The node with the most cpu and memory free, by share, blind to devices, like the stock scheduler."""

from extender.ledger.nodes import Floats
from extender.policies.base import Policy, ScoreRequest
from extender.policies.usage import compute_of, share_left


class LeastAllocated(Policy):
    name = "least-allocated"

    def score(self, question: ScoreRequest) -> Floats:
        return 100 * share_left(question, compute_of(question))
