"""What a rule is asked. It reads only a Scenario, so it answers for the cluster as it is and as it could be."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.ledger.nodes import Ints, Mask
from extender.objects.pods import Pod
from extender.objects.reasons import Reason
from extender.objects.shapes import Demand, Shape
from extender.policies.base import Refusal


class Blockers(NamedTuple):
    """So many of these pods have to leave."""

    pods: Sequence[Pod]
    needed: int


class Relation(ABC):
    """How members of one plan bear on each other under a rule. The planner tells it of each placement that it tries."""

    shapes: Collection[Shape]  # those that it concerns
    keys: Collection[str] = ()  # the topology labels that it reads
    ordered = False  # whether a member's place can depend on a sibling having come first

    @abstractmethod
    def open_to(self, shape: Shape) -> Mask:
        """The nodes where one more of the shape may go now."""

    @abstractmethod
    def add(self, shape: Shape, row: int, sign: int) -> None:
        """Count one member in or, with a sign of -1, the latest one out."""

    @abstractmethod
    def reason(self, shape: Shape) -> Reason:
        """Why the members do not fit together, if that is its doing."""

    def most_per_node(self, shape: Shape) -> Ints | None:
        return None

    def capacity(self, shape: Shape, times: Ints) -> float:
        """An upper bound on the members of the shape, if each row has room for so many."""
        return math.inf

    def traits(self) -> Iterable[Ints | Mask]:
        """By row, all else that makes two nodes differ to it."""
        return ()

    def gatherings(self) -> Iterable[tuple[Collection[Shape], str]]:
        """Shapes that are most easily placed in one domain of a label."""
        return ()


class Rule:
    """Of a shape's pod, a rule may read the namespace and labels; all else is in the shape."""

    def node_refusals(self, shape: Shape, cluster: Cluster) -> Iterable[Refusal]:
        """By what the nodes are, whichever pods they have."""
        return ()

    def refusals(self, shape: Shape, scenario: Scenario, demand: Demand) -> Iterable[Refusal]:
        """By the other pods, and only where no sibling in the demand could change that."""
        return ()

    def doubt(self, shape: Shape, scenario: Scenario) -> str | None:
        """What it cannot judge, to follow "the pod has". Then nobody is evicted for the pod."""
        return None

    def relation(self, demand: Demand, scenario: Scenario) -> Relation | None:
        return None

    def blockers(self, placed: Mapping[Shape, Ints], scenario: Scenario) -> Iterable[Blockers]:
        """Of the pods that may leave, those that must for these placements: each shape's members by row."""
        return ()

    def relied_on(self, placed: Mapping[Shape, Ints], scenario: Scenario) -> Iterable[Sequence[Pod]]:
        """Of the pods that may leave, groups of which one must stay."""
        return ()

    def clashes(self, shape: Shape, pod: Pod, cluster: Cluster) -> Iterable[str]:
        """The topology keys in whose domain the pod would spoil a placement of the shape."""
        return ()
