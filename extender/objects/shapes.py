"""Members that can stand in for each other have one shape. A gang of a thousand has only a few."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from extender.objects import annotations
from extender.objects.constraints import Constraints
from extender.objects.device_needs import NO_COSTS, DeviceCosts
from extender.objects.pods import Pod
from extender.objects.quantity import Requests
from extender.objects.selectors import PodTerm
from extender.objects.volumes import NO_VOLUMES, VolumeNeeds


class Subgroup(NamedTuple):
    """A branch of a gang's tree. Members that have the same name and level belong in one domain of that level."""

    name: str = ""  # the gang itself has none
    level: str = ""  # a node label
    required: bool = False


Topology = tuple[Subgroup, ...]
"""The subgroups that a member is in, the widest first."""


def required_of_the_whole(topology: Topology) -> list[str]:
    """The levels of which the gang itself, and not just a part of it, must keep to one domain."""
    return [each.level for each in topology if each.required and not each.name]


@dataclass(frozen=True)
class Shape:
    requests: Requests
    constraints: Constraints
    volumes: VolumeNeeds
    topology: Topology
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

    @cached_property
    def loose(self) -> "Shape":
        """The same, in no subgroup."""
        return replace(self, topology=()) if self.topology else self

    @cached_property
    def required_levels(self) -> tuple[str, ...]:
        return tuple(each.level for each in self.topology if each.required)


Demand = Mapping[Shape, int]
"""How many members of each shape need a node."""


class Placement(NamedTuple):
    shape: Shape
    node: str


def shape_of(
    pod: Pod,
    volumes: VolumeNeeds = NO_VOLUMES,
    topology: Topology = (),
    selected_by: frozenset[PodTerm] = frozenset(),
) -> Shape:
    scored_as = (pod.annotations.get(annotations.STRATEGY), pod.facts)
    return Shape(
        pod.requests, pod.constraints, volumes, topology, selected_by, scored_as, pod, device_costs=pod.device_costs
    )
