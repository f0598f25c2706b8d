"""What the planner is shown, and what it answers."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from extender.cluster.scenario import Scenario
from extender.ledger.nodes import Floats, Ints, Mask
from extender.ledger.room import Room
from extender.objects.quantity import Requests
from extender.objects.reasons import Code, Reason
from extender.objects.shapes import Demand, Placement, Shape
from extender.planning.work import Work
from extender.policies.base import Refusal
from extender.policies.policy_set import PolicySet
from extender.rules import registry
from extender.rules.base import Rule


class Clearing(NamedTuple):
    """For a plan on nodes that pods have yet to leave: how things stand, and what clearing the way costs."""

    present: Scenario
    cost: Callable[[Room, Requests, Ints, Ints], Work[Floats]]  # of so many such pods on each of these rows
    losses: Floats | None = None  # of clearing each row altogether, where domains are to be ranked by that


@dataclass(frozen=True, slots=True)
class View:
    scenario: Scenario
    policies: PolicySet
    levels: tuple[str, ...] = ()  # those that the nodes have, narrowest first
    barred: Mapping[Shape, Sequence[Refusal]] = field(default_factory=dict)
    # The nodes of the siblings that are placed, by the level and the name of each of their subgroups.
    placed_domains: Mapping[tuple[str, str], Sequence[str]] = field(default_factory=dict)
    clearing: Clearing | None = None
    within: Mask | None = None
    rules: Sequence[Rule] = registry.RULES
    for_gang: bool = False  # pods that go one by one are not kept together

    @property
    def room(self) -> Room:
        return self.scenario.room

    def placed_rows(self, subgroup: tuple[str, str]) -> Ints:
        """Of the siblings under this key of `placed_domains`, as far as their nodes are known."""
        rows = self.scenario.nodes.rows(self.placed_domains.get(subgroup, ()))
        return rows[rows >= 0]

    def of(self, scenario: Scenario) -> "View":
        return replace(self, scenario=scenario)

    def refusals(self, shape: Shape, demand: Demand) -> Iterator[Refusal]:
        """All that keeps a shape off nodes, but for room and its siblings."""
        yield from registry.refusals(shape, self.scenario, demand, self.rules)
        for key in shape.required_levels:
            text, remedy = f"node lacks the label {key}", f"Label the nodes with {key}, or make the topology preferred."
            yield Refusal(self.scenario.nodes.domains(key).ids < 0, Reason(Code.NO_DOMAIN_FITS, text, remedy=remedy))
        if not self.scenario.is_emptied:  # a policy's data describes the nodes as they are now
            yield from self.policies.refusals(shape.pod, self.scenario, in_gang=True)
        yield from self.barred.get(shape, ())


@dataclass(frozen=True, slots=True)
class Plan:
    placements: Sequence[Placement] = ()
    ordered: Container[Shape] = ()  # the scheduler accepts members of these shapes only in the order given

    @property
    def nodes(self) -> dict[str, None]:
        """A set, in a stable order."""
        return dict.fromkeys(node for _, node in self.placements)


@dataclass(frozen=True, slots=True)
class NoFit:
    """It is certain that there is no plan."""


@dataclass(frozen=True, slots=True)
class GaveUp:
    """The search ran out of steps. There may be a plan."""
