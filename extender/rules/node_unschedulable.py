"""NodeUnschedulable: a cordon, which a pod can tolerate like a taint."""

from collections.abc import Iterator

from extender.cluster.state import Cluster
from extender.objects.reasons import Code, Reason
from extender.objects.remedies import any_of, by_administrator
from extender.objects.selectors import CORDON
from extender.objects.shapes import Shape
from extender.policies.base import Refusal
from extender.rules.base import Rule

_CORDONED = Reason(Code.NODE_CORDONED, "node is cordoned", remedy=any_of(by_administrator("uncordon the node")))


class NodeUnschedulable(Rule):
    def node_refusals(self, shape: Shape, cluster: Cluster) -> Iterator[Refusal]:
        if (cordoned := cluster.nodes.untolerated(shape.constraints.tolerations).get(CORDON)) is not None:
            yield Refusal(cordoned, _CORDONED)
