"""PodTopologySpread: with the pod, its domain may have at most maxSkew more matching pods than the emptiest."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from operator import attrgetter

import numpy as np

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.ledger.nodes import Floats, Ints, Mask
from extender.objects.constraints import Constraints, Spread
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason, some_of
from extender.objects.remedies import any_of, by_administrator, by_owner
from extender.objects.selectors import CORDON
from extender.objects.shapes import Demand, Shape
from extender.policies.base import Refusal
from extender.rules.base import Blockers, Relation, Rule
from extender.rules.node_affinity import selected_nodes
from extender.rules.taint_toleration import outage_of


class _Tally:
    """The pods that one constraint counts in each domain. Those that may leave count only where that helps."""

    def __init__(self, spread: Spread, constraints: Constraints, scenario: Scenario) -> None:
        nodes = scenario.nodes
        self.spread, self.domains = spread, nodes.domains(spread.term.topology_key)
        self._nodes, self._constraints = nodes, constraints
        self.counted = np.logical_and.reduce(
            [nodes.domains(each.term.topology_key).ids >= 0 for each in constraints.spread]
        )
        if spread.honours_affinity:
            self.counted &= selected_nodes(nodes, constraints)
        for taint, tainted in nodes.untolerated(constraints.tolerations).items() if spread.honours_taints else ():
            self.counted &= ~tainted | (taint == CORDON and nodes.where("only cordoned", attrgetter("only_cordoned")))
        self.eligible = self.domains.sum(self.counted) > 0
        # The scheduler counts no pod at all for an empty selector.
        self.crowd = scenario.selected_by((spread.term,), terminating=False)
        self.counted = self.counted & bool(spread.term.selector)
        self.fewest = self.domains.sum(self.crowd.staying * self.counted)
        self.most = self.domains.sum(self.crowd.present * self.counted)

    def floor(self, counts: Floats) -> float:
        """The count of the emptiest domain."""
        return 0 if np.count_nonzero(self.eligible) < self.spread.min_domains else float(counts[self.eligible].min())

    def open_to(self, shape: Shape) -> Mask:
        allowed = self.fewest + (self.spread.term in shape.selected_by) - self.floor(self.most) <= self.spread.max_skew
        return np.append(allowed, False)[self.domains.ids]

    def weight(self, shapes: Mapping[Shape, Ints]) -> Floats:
        """How many members it counts in each domain, given each shape's members by row."""
        matching = (counts for shape, counts in shapes.items() if self.spread.term in shape.selected_by)
        return self.domains.sum(sum(matching) * self.counted)

    def reason(self, at_best: Floats) -> Reason:
        """`at_best` is the highest count that each domain can reach. Making room is no use where the pod may not go."""
        spread, key = self.spread, self.spread.term.topology_key
        text = f"the topology spread constraint allows a skew of only {spread.max_skew} over {key}"
        steps = [by_administrator(f"make room in the {key} with the fewest matching pods"), by_owner("raise maxSkew")]
        if (found := np.count_nonzero(self.eligible)) < spread.min_domains:
            text += f", and counts an empty one because minDomains is {spread.min_domains} and it finds {found}"
            steps = [by_owner("lower minDomains"), by_owner("raise maxSkew")]
        else:
            emptiest = self.eligible & (at_best == self.floor(at_best))
            for policy, why, admitted in self._ignored():
                if (closed := emptiest & (self.domains.sum(admitted) == 0)).any():
                    names = [value for value, number in self.domains.numbers.items() if closed[number]]
                    text += f", and counts {some_of(names)}, where {why} keeps the pod out"
                    steps = [by_owner(f"set {policy}: Honor in the constraint")]
                    break
        evidence = {"label": key, "maxSkew": spread.max_skew}
        return Reason(Code.TOPOLOGY_SPREAD, text, evidence, any_of(*steps, by_owner("use ScheduleAnyway")))

    def _ignored(self) -> Iterator[tuple[str, str, Mask]]:
        """Each policy that is Ignore, what it ignores, and the nodes that would count otherwise."""
        nodes = self._nodes
        if not self.spread.honours_affinity:
            yield "nodeAffinityPolicy", "its own selector", selected_nodes(nodes, self._constraints)
        if not self.spread.honours_taints:
            untolerated = nodes.untolerated(self._constraints.tolerations).items()
            set_aside = [mask for taint, mask in untolerated if not outage_of(taint)]
            yield "nodeTaintsPolicy", "a taint", np.logical_and.reduce([nodes.live, *(~mask for mask in set_aside)])


class PodTopologySpread(Rule):
    def refusals(self, shape: Shape, scenario: Scenario, demand: Demand) -> Iterator[Refusal]:
        for spread in shape.constraints.spread:
            tally, key = _Tally(spread, shape.constraints, scenario), spread.term.topology_key
            text = f"node lacks the label {key}, which the pod's topology spread constraint names"
            remedy = any_of(by_owner("correct the topologyKey"), by_administrator("label the nodes"))
            yield Refusal(tally.domains.ids < 0, Reason(Code.TOPOLOGY_SPREAD, text, {"label": key}, remedy))
            if any(spread.term in other.selected_by and (other != shape or demand[other] > 1) for other in demand):
                continue
            if (skewed := ~tally.open_to(shape) & (tally.domains.ids >= 0)).any():
                yield Refusal(skewed, tally.reason(tally.most))

    def relation(self, demand: Demand, scenario: Scenario) -> Relation | None:
        return _Skew(demand, scenario) if any(shape.constraints.spread for shape in demand) else None

    def blockers(self, placed: Mapping[Shape, Ints], scenario: Scenario) -> Iterator[Blockers]:
        for shape, counts in placed.items():
            for spread in shape.constraints.spread:
                tally = _Tally(spread, shape.constraints, scenario)
                final = tally.most + tally.weight(placed)
                excess = (final - tally.floor(final) - spread.max_skew) * (tally.domains.sum(counts) > 0)
                for domain in np.flatnonzero(excess > 0):
                    if pods := tally.crowd.that_may_leave((tally.domains.ids == domain) & tally.counted):
                        yield Blockers(pods, min(int(excess[domain]), len(pods)))

    def clashes(self, shape: Shape, pod: Pod, cluster: Cluster) -> Iterable[str]:
        terms = (spread.term for spread in shape.constraints.spread)
        return (term.topology_key for term in terms if cluster.namespaces.selects(term, pod))


class _Skew(Relation):
    ordered = True

    def __init__(self, demand: Demand, scenario: Scenario) -> None:
        self._demand, self._anywhere = demand, scenario.nodes.live
        distinct = dict.fromkeys(shape.constraints for shape in demand)
        self._own = {each: [_Tally(spread, each, scenario) for spread in each.spread] for each in distinct}
        self._all = list(chain(*self._own.values()))
        self._counting = {
            shape: [tally for tally in self._all if tally.spread.term in shape.selected_by] for shape in demand
        }
        self.shapes = {shape for shape in demand if shape.constraints.spread or self._counting[shape]}
        self._members = {
            tally: sum(demand[shape] for shape in demand if tally in self._counting[shape]) for tally in self._all
        }
        self._tightest: dict[Shape, tuple[_Tally, Floats]] = {}
        self.keys = {tally.spread.term.topology_key for tally in self._all}

    def open_to(self, shape: Shape) -> Mask:
        mask = self._anywhere
        for tally in self._own[shape.constraints]:
            mask = mask & tally.open_to(shape)
        return mask

    def add(self, shape: Shape, row: int, sign: int) -> None:
        for tally in self._counting[shape]:
            if tally.counted[row]:
                tally.fewest[tally.domains.ids[row]] += sign
                tally.most[tally.domains.ids[row]] += sign

    def reason(self, shape: Shape) -> Reason:
        first = (self._own[shape.constraints] or self._counting[shape])[0]
        tally, at_best = self._tightest.get(shape) or (first, first.most)
        return tally.reason(at_best)

    def capacity(self, shape: Shape, times: Ints) -> float:
        bound = math.inf
        for tally in self._own[shape.constraints]:
            if tally in self._counting[shape] and not times[~tally.counted].any():
                room = tally.domains.sum(times)
                siblings = self._members[tally] - self._demand[shape]
                at_best = tally.most + room + siblings
                highest = tally.floor(at_best) + tally.spread.max_skew
                if (most := float(np.clip(highest - tally.fewest, 0, room).sum())) < bound:
                    bound, self._tightest[shape] = most, (tally, at_best)
        return bound

    def traits(self) -> Iterator[Ints | Mask]:
        for tally in self._all:
            yield tally.counted
            yield from (
                np.append(counts, 0).astype(np.int64)[tally.domains.ids] for counts in (tally.fewest, tally.most)
            )
