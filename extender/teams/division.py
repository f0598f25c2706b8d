"""Each team's fair share of a resource: what it would have if all the room were dealt out now. Nothing enforces it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import inf
from typing import NamedTuple

from extender.teams.team import Teams, lineage


class Want(NamedTuple):
    demand: int  # running and waiting, and no more than its max
    min: int = 0
    keep: int = 0
    weight: float = 1


def divide(total: int, wants: Sequence[Want]) -> list[int]:
    """Each gets its min, as far as it wants or keeps it. The rest goes by weight to those that want more.

    Whole units go to the largest remainders, and on a tie to the first. Mins that exceed the total are left so.
    """
    given = [max(min(each.min, each.demand), each.keep) for each in wants]
    weights = {at: Fraction(each.weight) for at, each in enumerate(wants) if each.weight and each.demand > given[at]}
    left, weight = max(total - sum(given), 0), sum(weights.values())
    for at in sorted(weights, key=lambda at: (wants[at].demand - given[at]) / weights[at]):
        if (more := wants[at].demand - given[at]) * weight > left * weights[at]:
            break
        given[at], left, weight = given[at] + more, left - more, weight - weights.pop(at)
    parts = {at: divmod(left * its / weight, 1) for at, its in weights.items()}
    spare = left - sum(whole for whole, _ in parts.values())
    for place, at in enumerate(sorted(parts, key=lambda at: -parts[at][1])):
        given[at] += parts[at][0] + (place < spare)
    return given


def fair_shares(teams: Teams, resource: str, total: int, demands: Mapping[str, int]) -> dict[str, int]:
    """`demands` are of each team's own pods. A parent's share is divided between those and its children."""
    depths = {name: depth for team in demands for depth, name in enumerate(reversed(list(lineage(teams, team))))}
    children: defaultdict[str, dict[str, Want]] = defaultdict(dict)
    for name in sorted(depths, key=lambda name: (-depths[name], name)):
        terms, below = teams.terms_of(name), children.get(name, {}).values()
        demand = demands.get(name, 0) + sum(max(each.demand, each.keep) for each in below)
        children[terms.parent][name] = Want(
            int(min(demand, terms.max.get(resource, inf))),
            int(terms.min.get(resource, 0)),
            int(terms.keep.get(resource, 0)),
            terms.weight_for(resource),
        )
    shares = {"": total}
    for parent in reversed(children):
        wants = [*children[parent].values(), Want(demands.get(parent, 0))]
        shares.update(zip(children[parent], divide(shares[parent], wants), strict=False))
    del shares[""]
    return shares
