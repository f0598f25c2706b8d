"""Members that can stand in for each other have one shape. A gang of a thousand has only a few."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from extender.cluster import annotations
from extender.cluster.constraints import Constraints
from extender.cluster.pods import Pod
from extender.cluster.quantity import Requests
from extender.cluster.selectors import NodeSelector, PodTerm


class TopologyRequest(NamedTuple):
    """The node labels whose domain a member must, or would like to, share with its siblings."""

    required: str = ""
    preferred: str = ""


@dataclass(frozen=True)
class Shape:
    requests: Requests
    constraints: Constraints
    volumes: tuple[NodeSelector, ...]
    topology: TopologyRequest
    selected_by: frozenset[PodTerm]  # labels matter only as far as a sibling's term selects them
    scored_as: Hashable
    pod: Pod = field(compare=False)  # any one of that shape

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Shapes are looked up once for each member, and hashing their constraints is slow."""
        return hash((self.requests, self.constraints, self.volumes, self.scored_as))


Demand = Mapping[Shape, int]
"""How many members of each shape need a node."""


class Placement(NamedTuple):
    shape: Shape
    node: str


def terms_of(pods: Iterable[Pod]) -> frozenset[PodTerm]:
    return frozenset(term for pod in pods for term in pod.constraints.affinity + pod.constraints.anti_affinity)


def shape_of(
    pod: Pod,
    volumes: tuple[NodeSelector, ...] = (),
    topology: TopologyRequest | None = None,
    terms: frozenset[PodTerm] = frozenset(),
) -> Shape:
    return Shape(
        requests=pod.requests,
        constraints=pod.constraints,
        volumes=volumes,
        topology=topology or TopologyRequest(),
        selected_by=frozenset(term for term in terms if term.selects(pod.namespace, pod.labels)),
        scored_as=(pod.annotations.get(annotations.STRATEGY), pod.facts),
        pod=pod,
    )


def follows(shape: Shape, other: Shape) -> bool:
    """Whether the scheduler accepts `shape` only once it has placed `other`."""
    return any(term in other.selected_by and term not in shape.selected_by for term in shape.constraints.affinity)
