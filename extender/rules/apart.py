"""What the rules share that keep pods apart: host ports, anti-affinity, and volumes that only one pod can use."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import ClassVar

import numpy as np

from extender.cluster.scenario import Occupants, Scenario
from extender.cluster.state import Cluster
from extender.ledger.nodes import Domains, Ints, Mask, NodeTable
from extender.ledger.room import UNCOUNTED
from extender.objects.reasons import Reason
from extender.objects.shapes import Demand, Shape
from extender.policies.base import Refusal
from extender.rules.base import Blockers, Relation, Rule

Mark = tuple[Hashable, str]
"""Something that a member leaves on its domain of this topology key."""


class Apart(Relation):
    def __init__(
        self, nodes: NodeTable, reason: Reason, leaves: Mapping[Shape, set[Mark]], avoids: Mapping[Shape, set[Mark]]
    ) -> None:
        marks = set().union(*leaves.values()) & set().union(*avoids.values())
        self._leaves = {shape: its & marks for shape, its in leaves.items()}
        self._avoids = {shape: its & marks for shape, its in avoids.items()}
        self.shapes = {shape for shape in leaves if self._leaves[shape] or self._avoids[shape]}
        self._domains = {key: nodes.domains(key) for _, key in marks}
        self.keys = self._domains.keys()
        # One entry more, which stays 0, for the nodes that lack the label.
        self._counts = {mark: np.zeros(len(self._domains[mark[1]].numbers) + 1, np.int32) for mark in marks}
        self._anywhere, self._reason = nodes.live, reason

    def reason(self, shape: Shape) -> Reason:
        return self._reason

    def open_to(self, shape: Shape) -> Mask:
        mask = self._anywhere
        for mark in self._avoids[shape]:
            mask = mask & (self._counts[mark] == 0)[self._domains[mark[1]].ids]
        return mask

    def add(self, shape: Shape, row: int, sign: int) -> None:
        for mark in self._leaves[shape]:
            if (domain := self._domains[mark[1]].ids[row]) >= 0:
                self._counts[mark][domain] += sign

    def most_per_node(self, shape: Shape) -> Ints | None:
        labelled = [domains.ids >= 0 for domains in self._own_domains(shape)]
        return np.where(np.logical_or.reduce(labelled), 1, UNCOUNTED) if labelled else None

    def capacity(self, shape: Shape, times: Ints) -> float:
        bounds = (np.count_nonzero(each.sum(times)) + times[each.ids < 0].sum() for each in self._own_domains(shape))
        return float(min(bounds, default=math.inf))

    def _own_domains(self, shape: Shape) -> list[Domains]:
        """Those that hold only one member of this shape."""
        return [self._domains[key] for key in {key for _, key in self._leaves[shape] & self._avoids[shape]}]


class Repulsion(Rule, ABC):
    """A rule by which no pod of some crowd may be in the same domain."""

    among_members: ClassVar[Reason]

    @abstractmethod
    def crowds(self, shape: Shape, scenario: Scenario) -> Iterable[tuple[Occupants, str, Reason]]:
        """Each crowd that repels the shape, with the topology key and the reason."""

    @abstractmethod
    def marks(self, shape: Shape, demand: Demand, cluster: Cluster) -> tuple[set[Mark], set[Mark]]:
        """Those that a member of this shape leaves, and those that it avoids."""

    def refusals(self, shape: Shape, scenario: Scenario, demand: Demand) -> Iterator[Refusal]:
        for crowd, key, reason in self.crowds(shape, scenario):
            yield Refusal(scenario.nodes.domains(key).spread(crowd.staying > 0), reason)

    def relation(self, demand: Demand, scenario: Scenario) -> Relation | None:
        marks = {shape: self.marks(shape, demand, scenario.cluster) for shape in demand}
        if not any(leaves for leaves, _ in marks.values()):
            return None
        leaves, avoids = ({shape: pair[side] for shape, pair in marks.items()} for side in (0, 1))
        return Apart(scenario.nodes, self.among_members, leaves, avoids)

    def blockers(self, placed: Mapping[Shape, Ints], scenario: Scenario) -> Iterator[Blockers]:
        for shape, counts in placed.items():
            for crowd, key, _ in self.crowds(shape, scenario):
                if pods := crowd.that_may_leave(scenario.nodes.domains(key).spread(counts > 0)):
                    yield Blockers(pods, len(pods))
