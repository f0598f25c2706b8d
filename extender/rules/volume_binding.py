"""VolumeBinding: a bound volume must be within the node's reach, and an unbound claim must find or get one there."""

from collections.abc import Iterator

import numpy as np

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.ledger.nodes import Mask, NodeTable
from extender.objects import kinds
from extender.objects.reasons import Code, Reason
from extender.objects.remedies import any_of, by_administrator
from extender.objects.selectors import NODE_NAME, Requirement
from extender.objects.shapes import Demand, Shape
from extender.objects.storage import STAND_IN
from extender.policies.base import Refusal
from extender.rules.base import Relation, Rule
from extender.rules.free_volumes import NO_VOLUME, FreeVolumes, reaching
from extender.rules.versions import HOSTNAMES_MAY_NARROW_UNTIL, HOSTNAMES_NARROW_UNTIL, minor

OUT_OF_REACH = Reason(
    Code.VOLUME_NODE_CONFLICT,
    "node does not match the node affinity of the pod's volume",
    remedy=any_of(by_administrator("make room on a node that can reach the volume")),
)


class VolumeBinding(Rule):
    def node_refusals(self, shape: Shape, cluster: Cluster) -> Iterator[Refusal]:
        nodes = cluster.nodes
        for reach in shape.volumes.reach:
            reached = reaching(nodes, reach.affinity)
            if reach.plugin and kinds.CSI_NODES in cluster.unread:
                reached = reached | reaching(nodes, reach.migrated)
            elif reach.plugin:
                reached = np.where(_migrated(cluster, reach.plugin), reaching(nodes, reach.migrated), reached)
            yield Refusal(~reached, OUT_OF_REACH)
        if minor(cluster) <= HOSTNAMES_NARROW_UNTIL:
            yield from (Refusal(overlooked, OUT_OF_REACH) for overlooked in _overlooked(shape, nodes))
        for selected in filter(None, (claim.wanted.selected_node for claim in shape.volumes.unbound)):
            yield Refusal(~reaching(nodes, ((Requirement(NODE_NAME, "In", (selected,)),),)), OUT_OF_REACH)

    def refusals(self, shape: Shape, scenario: Scenario, demand: Demand) -> Iterator[Refusal]:
        needs = shape.volumes
        if needs.problem:
            yield Refusal(scenario.nodes.live, needs.problem)
        if kinds.VOLUMES not in scenario.cluster.unread and any(
            not name.startswith(STAND_IN) for name in needs.unknown
        ):
            text = f"the pod's claim is bound to the volume {needs.unknown[0]}, which does not exist"
            yield Refusal(
                scenario.nodes.live, Reason(Code.NO_VOLUME, text, remedy="Make the volume or the claim again.")
            )
        if needs.unbound:
            yield Refusal(~FreeVolumes([shape], scenario).open_to(shape), NO_VOLUME)

    def doubt(self, shape: Shape, scenario: Scenario) -> str | None:
        needs, cluster = shape.volumes, scenario.cluster
        if needs.unknown:
            return "a volume that is not known yet"
        if any(reach.plugin for reach in needs.reach) and kinds.CSI_NODES in cluster.unread:
            return "an in-tree volume, and CSINodes cannot be read"
        if minor(cluster) <= HOSTNAMES_MAY_NARROW_UNTIL and any(map(np.any, _overlooked(shape, cluster.nodes))):
            return "a volume with terms beside its hostnames, which only later patch releases of this scheduler read"
        if any(claim.shared for claim in needs.unbound):
            return "an unbound volume claim that it shares with a sibling"
        if needs.unbound and not cluster.unread.isdisjoint((kinds.CSI_DRIVERS, kinds.STORAGE_CAPACITIES)):
            return "an unbound volume claim, and storage capacity cannot be read"
        return None

    def relation(self, demand: Demand, scenario: Scenario) -> Relation | None:
        shapes = [shape for shape in demand if shape.volumes.unbound]
        return FreeVolumes(shapes, scenario) if shapes else None


def _migrated(cluster: Cluster, plugin: str) -> Mask:
    def compute() -> Mask:
        found = (cluster.volumes.csi_nodes.get(("", name)) for name in cluster.nodes.names)
        return np.array([each is not None and plugin in each.migrated_plugins for each in found], np.bool_)

    return cluster.volumes.derived(kinds.CSI_NODES, ("migrated", plugin), cluster.nodes.version, compute)


def _overlooked(shape: Shape, nodes: NodeTable) -> Iterator[Mask]:
    """For each volume that lists hosts, the other nodes that reach it. An older scheduler does not try those."""
    # With a host that is no node's name we nominate a node, and that is tried before the list is read.
    if all(name in nodes.index for name in shape.volumes.hostnames):
        for reach in shape.volumes.reach:
            if hosts := reach.hostnames:
                overlooked = reaching(nodes, reach.affinity)
                if reach.plugin:
                    overlooked = overlooked | reaching(nodes, reach.migrated)
                overlooked[nodes.rows(hosts)] = False
                yield overlooked
