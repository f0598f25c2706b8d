"""Each node's devices by state, and what people call them. It only reads."""

from collections.abc import Iterable

import numpy as np

from extender.cluster.state import Cluster
from extender.engine.reports.device_order import device_order
from extender.ledger.nodes import Figures, Mask, Node, NodeTable
from extender.ledger.offers import tainted_cards
from extender.objects.quantity import DRA_PREFIX, Bill, for_people, is_device, total
from extender.objects.selectors import CORDON
from extender.quotas.charges import nodes_of, resource_of

READY = "Ready"
# Taints that say that a node is out of use, the gravest first. Any other taint only keeps it for certain pods.
_STATUS_BY_TAINT = {
    "node.kubernetes.io/unreachable": "Unreachable",
    "node.kubernetes.io/out-of-service": "Unreachable",
    "node.cloudprovider.kubernetes.io/shutdown": "Unreachable",
    "node.kubernetes.io/not-ready": "NotReady",
    "node.kubernetes.io/network-unavailable": "NotReady",
    "node.cloudprovider.kubernetes.io/uninitialized": "NotReady",
    "ToBeDeletedByClusterAutoscaler": "Deleting",
    "karpenter.sh/disrupted": "Deleting",
    "karpenter.sh/disruption": "Deleting",
    CORDON.key: "Cordoned",
    "node.kubernetes.io/disk-pressure": "UnderPressure",
    "node.kubernetes.io/memory-pressure": "UnderPressure",
    "node.kubernetes.io/pid-pressure": "UnderPressure",
}


def status_of(node: Node) -> str:
    keys = {taint.key for taint in node.taints if taint.effect != "PreferNoSchedule"}
    return next((status for key, status in _STATUS_BY_TAINT.items() if key in keys), READY) if keys else READY


def devices_in(many: Iterable[tuple[Bill, int]]) -> dict[str, float]:
    """The devices in these bills, each taken so many times."""
    amounts = total(many)
    return {name: for_people(amounts[name]) for name in sorted(filter(is_device, amounts), key=device_order)}


def device_columns(cluster: Cluster) -> dict[str, dict[str, Figures]]:
    nodes = cluster.nodes
    resources = sorted(nodes.devices, key=lambda name: (device_order(name), -nodes.capacity[name].sum()))
    return {resource: columns_by_state(cluster, resource) for resource in resources}


def columns_by_state(cluster: Cluster, resource: str) -> dict[str, Figures]:
    """Shares and partitions are counted in cards."""
    ledger, nodes = cluster.ledger, cluster.nodes
    room, unheld = ledger.unused_room(), ledger.room()
    # A node keeps some of its cores for itself, and those are not ill.
    unhealthy = np.maximum(nodes.capacity[resource] - nodes.allocatable[resource], 0) * is_device(resource)
    allocatable: Figures
    used: Figures
    if resource.startswith(DRA_PREFIX):  # a claim has devices whether or not a pod runs on them
        allocatable, unhealthy = room.allocatable_as_billed(resource), room.per_offer(resource, tainted_cards)
        used = allocatable - room.free_as_billed(resource)
    else:
        allocatable, used = nodes.allocatable[resource], ledger.used[resource]
    unused = np.maximum(allocatable - used, 0)
    reserved = np.minimum(room.free_as_billed(resource) - unheld.free_as_billed(resource), unused)
    unavailable = (unused - reserved) * _out_of_use(nodes)
    idle = unused - reserved - unavailable
    kept = _kept(cluster, resource, idle)
    return {
        "allocatable": allocatable,
        "used": used,
        "reserved": reserved,
        "kept": kept,
        "free": idle - kept,
        "unhealthy": unhealthy,
        "unavailable": unavailable,
    }


def _kept(cluster: Cluster, resource: str, idle: Figures) -> Figures:
    """Quotas keep an amount, not a place. It is shown on the smallest gaps, since others may take the largest."""
    kept, quotas, aliases = np.zeros(len(idle)), cluster.quotas, cluster.ledger.devices.aliases
    if not (quotas.enforced and quotas.tree.kept):
        return np.zeros_like(idle)
    names = [name for name in quotas.tree.kept if resource in (resource_of(name), aliases.get(resource_of(name)))]
    # Models first: what is kept of one also counts towards what is kept of any.
    for name in sorted(names, key=lambda name: (name == resource_of(name), name)):
        suited = nodes_of(cluster.nodes, name)
        owed = quotas.used.kept_below(None, name) - kept[suited].sum()
        gaps = (idle - kept) * suited
        rows = np.argsort(gaps, kind="stable")
        gaps = gaps[rows]
        kept[rows] += np.clip(min(owed, gaps.sum()) - (np.cumsum(gaps) - gaps), 0, gaps)
    return kept


def _out_of_use(nodes: NodeTable) -> Mask:
    out = np.zeros(nodes.size, np.bool_)
    for taint, tainted in nodes.untolerated(()).items():
        if taint.key in _STATUS_BY_TAINT:
            out |= tainted
    return out
