"""No filter of the stock scheduler: where HAMi shares a node's cards, only HAMi's own scheduler can assign one.

A pod that we bound there would start with no card, or not at all.
"""

from collections.abc import Iterator

import numpy as np

from extender.cluster.state import Cluster
from extender.ledger.nodes import Mask, NodeTable
from extender.objects.quantity import is_device
from extender.objects.reasons import Code, Reason
from extender.objects.remedies import any_of, by_owner
from extender.objects.shapes import Shape
from extender.policies.base import Refusal
from extender.rules.base import Rule


class SharedDevices(Rule):
    def node_refusals(self, shape: Shape, cluster: Cluster) -> Iterator[Refusal]:
        nodes = cluster.nodes
        for vendor, shared in nodes.derived("shared devices", lambda: _by_vendor(nodes)).items():
            for resource in (name for name, _ in shape.requests if is_device(name) and vendor in name):
                text = f"HAMi shares the node's {resource}, and only its own scheduler can assign a card"
                remedy = any_of(
                    by_owner("give the pod HAMi's schedulerName"), by_owner("use nodes that HAMi does not manage")
                )
                yield Refusal(shared, Reason(Code.SHARED_DEVICES, text, {"resource": resource}, remedy))


def _by_vendor(nodes: NodeTable) -> dict[str, Mask]:
    vendors = sorted({vendor for node in nodes for vendor in node.shared_vendors})
    return {
        vendor: np.array([bool(node and vendor in node.shared_vendors) for node in nodes.records]) for vendor in vendors
    }
