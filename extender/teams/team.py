"""A team is a namespace, unless a quota gives its pods another."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from extender.objects.pods import Pod


@dataclass(frozen=True, slots=True)
class Terms:
    """What a team has been promised."""

    parent: str = ""
    weight: float = 1
    weights: Mapping[str, float] = field(default_factory=dict)  # for these resources, in place of `weight`
    min: Mapping[str, float] = field(default_factory=dict)
    max: Mapping[str, float] = field(default_factory=dict)  # a resource that is left out is unlimited
    keep: Mapping[str, float] = field(default_factory=dict)  # the part of min that is never lent

    def weight_for(self, resource: str) -> float:
        return self.weights.get(resource, self.weight)


NO_TERMS = Terms()


class Teams(Protocol):
    @property
    def version(self) -> Hashable:
        """Changes whenever an answer below may have, unless the pod itself changed. It is read very often."""

    @property
    def resources(self) -> Collection[str]:
        """Those that count towards a team's share, besides devices."""

    def team_of(self, pod: Pod) -> str: ...

    def terms_of(self, team: str) -> Terms:
        """Parents never form a circle."""

    def declared(self) -> Iterable[str]:
        """The teams that exist even while they have no pod, parents included."""

    def used_by(self, team: str, resource: str) -> float:
        """By its bound pods, of a resource that its terms name."""


def lineage(teams: Teams, team: str) -> Iterator[str]:
    """The team, its parent, and so on."""
    while team:
        yield team
        team = teams.terms_of(team).parent
