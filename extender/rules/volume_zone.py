"""VolumeZone: the zone and region labels of a bound volume."""

from collections.abc import Iterator

import numpy as np

from extender.cluster.state import Cluster
from extender.objects.disks import BETA_REGION, BETA_ZONE, REGION, ZONE
from extender.objects.shapes import Shape
from extender.policies.base import Refusal
from extender.rules.base import Rule
from extender.rules.volume_binding import OUT_OF_REACH

_NEWER = {BETA_ZONE: ZONE, BETA_REGION: REGION}


class VolumeZone(Rule):
    def node_refusals(self, shape: Shape, cluster: Cluster) -> Iterator[Refusal]:
        domains = cluster.nodes.domains
        for wanted in (requirement for reach in shape.volumes.reach for requirement in reach.zones):
            # A node with none of these labels is taken to be in a cluster of one zone.
            zoned = np.logical_or.reduce([domains(key).ids >= 0 for key in (*_NEWER, *_NEWER.values())])
            own, newer = domains(wanted.key), domains(_NEWER.get(wanted.key, wanted.key))
            yield Refusal(zoned & ~np.where(own.ids >= 0, own.meeting(wanted), newer.meeting(wanted)), OUT_OF_REACH)
