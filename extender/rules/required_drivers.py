"""The other half of NodeVolumeLimits: a CSI driver can ask that its volumes' pods go only where it is installed.

No version is looked at. An API server drops `preventPodSchedulingIfMissing` unless its feature gate is on.
"""

from collections.abc import Iterator

import numpy as np

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.ledger.nodes import Mask
from extender.objects import kinds
from extender.objects.disks import driver_of
from extender.objects.reasons import Code, Reason
from extender.objects.remedies import any_of, by_administrator
from extender.objects.shapes import Shape
from extender.policies.base import Refusal
from extender.rules.base import Rule
from extender.rules.versions import DRIVERS_MAY_BE_REQUIRED_FROM, minor

_NEVER_TRANSLATED = driver_of("kubernetes.io/vsphere-volume")  # this filter overlooks its in-tree volumes


class RequiredDrivers(Rule):
    def node_refusals(self, shape: Shape, cluster: Cluster) -> Iterator[Refusal]:
        for driver in _drivers(shape) if shape.volumes.disks and kinds.CSI_NODES not in cluster.unread else ():
            if (known := cluster.volumes.drivers.get(("", driver))) and known.required:
                text = f"node does not have the CSI driver {driver}"
                remedy = any_of(by_administrator("install the driver on the node, unless it is just starting there"))
                reason = Reason(Code.DRIVER_MISSING, text, {"driver": driver}, remedy)
                yield Refusal(_lacking(shape, driver, cluster), reason)

    def doubt(self, shape: Shape, scenario: Scenario) -> str | None:
        cluster = scenario.cluster
        unread = not cluster.unread.isdisjoint((kinds.CSI_DRIVERS, kinds.DRIVER_REQUIREMENTS))
        may_be_required = _drivers(shape) if unread and minor(cluster) >= DRIVERS_MAY_BE_REQUIRED_FROM else ()
        if any(_lacking(shape, driver, cluster).any() for driver in may_be_required):
            return "a volume whose CSI driver some nodes lack, and it is not known whether that keeps pods off"
        return None


def _drivers(shape: Shape) -> list[str]:
    drivers = {disk.driver for disk in shape.volumes.disks}
    return sorted(drivers - shape.volumes.in_tree.intersection((_NEVER_TRANSLATED,)))


def _lacking(shape: Shape, driver: str, cluster: Cluster) -> Mask:
    """An in-tree volume is put down to its driver only on a node that has a CSINode."""
    nodes, in_tree = cluster.nodes, driver in shape.volumes.in_tree

    def compute() -> Mask:
        found = (cluster.volumes.csi_nodes.get(("", name)) for name in nodes.names)
        return nodes.live & np.array([driver not in each.drivers if each else not in_tree for each in found], np.bool_)

    return cluster.volumes.derived(kinds.CSI_NODES, ("lacks", driver, in_tree), nodes.version, compute)
