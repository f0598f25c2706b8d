"""VolumeRestrictions: a ReadWriteOncePod claim serves one pod, and some disks serve one writer on each node."""

from collections.abc import Iterator

from extender.cluster.scenario import Occupants, Scenario
from extender.cluster.state import Cluster
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason
from extender.objects.remedies import any_of, by_owner, waiting
from extender.objects.selectors import NODE_NAME, WHOLE_CLUSTER
from extender.objects.shapes import Demand, Shape
from extender.rules.apart import Mark, Repulsion

_DISK_IN_USE = Reason(
    Code.VOLUME_IN_USE,
    "another pod on the node uses the same disk",
    remedy=any_of(waiting("wait for that pod"), by_owner("use another disk")),
)


class VolumeRestrictions(Repulsion):
    among_members = Reason(
        Code.VOLUME_IN_USE,
        "members share a volume that only one of them can use",
        remedy="Give each a volume of its own.",
    )

    def crowds(self, shape: Shape, scenario: Scenario) -> Iterator[tuple[Occupants, str, Reason]]:
        for claim in shape.volumes.exclusive:
            text = f"another pod uses the ReadWriteOncePod claim {claim[1]}"
            remedy = any_of(waiting("wait for that pod to end"), by_owner("give each pod a claim of its own"))
            yield scenario.mounting(claim), WHOLE_CLUSTER, Reason(Code.VOLUME_IN_USE, text, {"claim": claim[1]}, remedy)
        yield from ((scenario.using(disk), NODE_NAME, _DISK_IN_USE) for disk in shape.constraints.disks)

    def marks(self, shape: Shape, demand: Demand, cluster: Cluster) -> tuple[set[Mark], set[Mark]]:
        claims: set[Mark] = {(claim, WHOLE_CLUSTER) for claim in shape.volumes.exclusive}
        own = shape.constraints.disks
        colliding = (
            disk for mine in own for other in demand for disk in other.constraints.disks if mine.collides(disk)
        )
        return claims | {(disk, NODE_NAME) for disk in own}, claims | {(disk, NODE_NAME) for disk in colliding}

    def clashes(self, shape: Shape, pod: Pod, cluster: Cluster) -> Iterator[str]:
        yield from (
            WHOLE_CLUSTER
            for namespace, name in shape.volumes.exclusive
            if namespace == pod.namespace and name in pod.pvcs
        )
        yield from (NODE_NAME for disk in shape.constraints.disks if any(map(disk.collides, pod.constraints.disks)))
