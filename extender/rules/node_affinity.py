"""NodeAffinity: the pod's node selector and required node affinity."""

from collections.abc import Iterator

from extender.cluster.state import Cluster
from extender.ledger.nodes import Mask, NodeTable
from extender.objects.constraints import Constraints
from extender.objects.reasons import Code, Reason
from extender.objects.shapes import Shape
from extender.policies.base import Refusal
from extender.rules.base import Rule

_MISMATCH = Reason(
    Code.SELECTOR_MISMATCH,
    "node does not match the pod's node selector or required node affinity",
    remedy="Compare the pod's selector and affinity with the nodes' labels.",
)


def selected_nodes(nodes: NodeTable, constraints: Constraints) -> Mask:
    selected = nodes.selecting(constraints.selector)
    return selected if constraints.node_affinity is None else selected & nodes.selecting_any(constraints.node_affinity)


class NodeAffinity(Rule):
    def node_refusals(self, shape: Shape, cluster: Cluster) -> Iterator[Refusal]:
        if shape.constraints.selector or shape.constraints.node_affinity is not None:
            yield Refusal(~selected_nodes(cluster.nodes, shape.constraints), _MISMATCH)
