"""Members that can stand in for each other have one shape. A gang of a thousand has only a few."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from extender.objects import annotations
from extender.objects.constraints import Constraints
from extender.objects.device_needs import NO_COSTS, DeviceCosts
from extender.objects.pods import Pod
from extender.objects.quantity import Requests
from extender.objects.selectors import PodTerm
from extender.objects.volumes import NO_VOLUMES, VolumeNeeds


class TopologyRequest(NamedTuple):
    """The node labels whose domain a member must, or would like to, share with its siblings."""

    required: str = ""
    preferred: str = ""
    part: str = ""  # with one, only the siblings of the same part count


NO_TOPOLOGY = TopologyRequest()


@dataclass(frozen=True)
class Shape:
    requests: Requests
    constraints: Constraints
    volumes: VolumeNeeds
    topology: TopologyRequest
    selected_by: frozenset[PodTerm]  # labels matter only as far as a term tells members apart by them
    scored_as: Hashable
    pod: Pod = field(compare=False)  # any one of that shape
    role: str = ""  # if it has a minimum of its own
    device_costs: DeviceCosts = NO_COSTS

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Shapes are looked up once for each member, and hashing their constraints is slow."""
        return hash((self.requests, self.constraints, self.volumes, self.topology, self.scored_as))


Demand = Mapping[Shape, int]
"""How many members of each shape need a node."""


class Placement(NamedTuple):
    shape: Shape
    node: str


def shape_of(
    pod: Pod,
    volumes: VolumeNeeds = NO_VOLUMES,
    topology: TopologyRequest = NO_TOPOLOGY,
    selected_by: frozenset[PodTerm] = frozenset(),
) -> Shape:
    scored_as = (pod.annotations.get(annotations.STRATEGY), pod.facts)
    return Shape(
        pod.requests, pod.constraints, volumes, topology, selected_by, scored_as, pod, device_costs=pod.device_costs
    )
