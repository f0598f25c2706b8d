"""TaintToleration: NoSchedule and NoExecute taints."""

from collections.abc import Iterator
from functools import lru_cache

from extender.cluster.reasons import Code, Reason
from extender.cluster.selectors import CORDON, Taint
from extender.cluster.shapes import Shape
from extender.cluster.state import Cluster
from extender.policies.base import Refusal
from extender.rules.base import Rule


class TaintToleration(Rule):
    def node_refusals(self, shape: Shape, cluster: Cluster) -> Iterator[Refusal]:
        for taint, tainted in cluster.nodes.untolerated(shape.constraints.tolerations).items():
            if taint != CORDON:
                yield Refusal(tainted, _reason(taint))


@lru_cache(maxsize=256)
def _reason(taint: Taint) -> Reason:
    text = f"node has the taint {taint}, which the pod does not tolerate"
    return Reason(Code.UNTOLERATED_TAINT, text, {"taint": str(taint)}, "Tolerate the taint, or remove it.")
