"""What the nodes tell of an autoscaler. A cloud runs its own out of sight, and a tenant can fake any pod."""

import numpy as np

from extender.cluster.state import Cluster
from extender.ledger.nodes import Floats, Mask, NodeTable

_MARKS = ("karpenter.sh/", "DeletionCandidateOfClusterAutoscaler", "ToBeDeletedByClusterAutoscaler")


def has_left_marks(nodes: NodeTable) -> bool:
    def find() -> bool:
        keys = nodes.label_keys | {taint.key for node in nodes for taint in node.taints}
        return any(key.startswith(_MARKS) for key in keys)

    return nodes.derived("autoscaler's marks", find)


def may_run(nodes: NodeTable) -> bool:
    """Autoscalers find a node's machine by its provider ID, so they run only where nodes have one."""
    return has_left_marks(nodes) or bool(nodes.where("has a provider", lambda node: bool(node.provider)).any())


def latest_creation(nodes: NodeTable, among: Mask | None = None) -> float:
    return float(_creations(nodes).max(initial=0, where=True if among is None else among))


def pods_on_nodes_made_since(cluster: Cluster, when: float) -> int:
    return int(cluster.ledger.used["pods"][_creations(cluster.nodes) > when].sum())


def _creations(nodes: NodeTable) -> Floats:
    def by_row() -> Floats:
        times = np.zeros(nodes.size)
        times[nodes.rows(node.name for node in nodes)] = [node.created for node in nodes]
        return times

    return nodes.derived(("creations", nodes.size), by_row)
