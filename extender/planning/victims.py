"""Chooses whom to evict so that a whole gang fits.

Harm is tried in rising order: lone pods and spare members before whole gangs, and within each, the lowest
priorities first. The first rung on which a plan exists is taken, and whoever it does not need is spared.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from extender.cluster.nodes import Floats, Ints, Mask
from extender.cluster.pods import Pod
from extender.cluster.quantity import Requests, total
from extender.cluster.room import Room
from extender.cluster.shapes import Demand
from extender.planning.drain import distance
from extender.planning.planner import STEPS, plan
from extender.planning.problem import Problem
from extender.planning.victim_set import Candidates, VictimPolicy, VictimSet
from extender.planning.view import Clearing, Plan, View

_FEWEST_CANDIDATE_NODES = 128
_MOST_RETRIES = 8
_MOST_PRIORITY_RUNGS = 4
_MOST_REPRIEVES = 16
_Candidates = Mapping[int, Candidates]


@dataclass(frozen=True, slots=True)
class Eviction:
    plan: Plan
    victims: Sequence[Pod]


@dataclass(frozen=True, slots=True)
class Protected:
    """Lower-priority pods stand in the way, but budgets or their own gangs protect them."""


def choose_victims(
    demand: Demand, view: View, policy: VictimPolicy, leaving: Sequence[Pod], attempt: int = 0
) -> Eviction | Protected | None:
    """None if the gang would not fit even without all pods of lower priority. `leaving` pods count as gone."""
    present = view.scenario.without(leaving)
    lower_gone = present.perhaps_without(below=policy.priority)
    cleared = replace(view, scenario=lower_gone, clearing=Clearing(present.room, distance))
    at_best = plan(demand, cleared)
    if not isinstance(at_best, Plan):
        return None
    view = view.of(present)
    if leaving and isinstance(patient := plan(demand, view), Plan):
        return Eviction(patient, ())

    nodes = _candidate_nodes(Problem(demand, cleared), present.room, at_best, attempt)
    ledger = present.cluster.ledger
    candidates = {
        row: policy.candidates(ledger.residents(ledger.nodes.names[row]).values())
        for row in np.flatnonzero(nodes).tolist()
    }
    priorities = sorted({kind.priority for kinds in candidates.values() for kind in kinds})
    for whole_gangs in (False, True):
        for highest in [*priorities[:-1][: _MOST_PRIORITY_RUNGS - 1], *priorities[-1:]]:
            if eviction := _VictimSearch(demand, view, policy, whole_gangs, highest).climb(candidates):
                return eviction
    return Protected()


def _candidate_nodes(problem: Problem, present: Room, at_best: Plan, attempt: int) -> Mask:
    """Victims are weighed pod by pod, so only on the nodes nearest to fitting. Later attempts look further."""
    rows = np.flatnonzero(problem.usable(problem.order, problem.allowed))
    limit = max(_FEWEST_CANDIDATE_NODES, 2 * sum(problem.demand.values()))
    far = distance(present, problem.order[0].requests, rows, np.ones(len(rows), np.int64))
    mask = np.zeros(problem.nodes.size, np.bool_)
    mask[np.roll(rows[np.argsort(far, kind="stable")], -attempt * limit)[:limit]] = True
    mask[problem.nodes.rows(at_best.nodes)] = True
    return mask


class _VictimSearch:
    def __init__(self, demand: Demand, view: View, policy: VictimPolicy, whole_gangs: bool, highest: int) -> None:
        self._demand, self._view, self._policy = demand, view, policy
        self._whole_gangs, self._highest = whole_gangs, highest

    def climb(self, candidates: _Candidates) -> Eviction | None:
        victim_set = self._victim_set()
        for _ in range(_MOST_RETRIES):
            # Allowances are shared between nodes. When one runs out, plan again without the pods that it keeps.
            candidates = {row: self._within_reach(kinds, victim_set) for row, kinds in candidates.items()}
            found = self._plan(candidates)
            if found is None:
                return None
            victim_set = self._victim_set()
            shortages = self._shortages(found)
            if all(victim_set.clear(candidates.get(row, {}), shortage) for row, shortage in shortages.items()):
                return self._spare_the_unneeded(found, victim_set.units())
        return None

    def _within_reach(self, kinds: Candidates, victim_set: VictimSet) -> Candidates:
        return {
            kind: pods if victim_set.price(kind) else [pod for pod in pods if pod.uid in victim_set.victims]
            for kind, pods in kinds.items()
            if kind.priority <= self._highest
        }

    def _victim_set(self) -> VictimSet:
        return VictimSet(self._policy, whole_gangs=self._whole_gangs)

    def _plan(self, candidates: _Candidates) -> Plan | None:
        def cost(room: Room, requests: Requests, rows: Ints, counts: Ints) -> Floats:
            costs = []
            for row, count in zip(rows.tolist(), counts.tolist(), strict=True):
                victim_set = self._victim_set()
                shortage = {name: amount * count - int(room.free(name)[row]) for name, amount in requests}
                costs.append(victim_set.cost if victim_set.clear(candidates.get(row, {}), shortage) else np.inf)
            return np.array(costs, np.float64)

        view = self._view
        reachable = (pod for kinds in candidates.values() for pods in kinds.values() for pod in pods)
        cleared = view.scenario.perhaps_without(reachable)
        found = plan(self._demand, replace(view, scenario=cleared, clearing=Clearing(view.room, cost)))
        return found if isinstance(found, Plan) else None

    def _shortages(self, found: Plan) -> dict[int, dict[str, int]]:
        on_row: defaultdict[int, list[tuple[Requests, int]]] = defaultdict(list)
        for shape, name in found.placements:
            on_row[self._view.scenario.nodes.index[name]].append((shape.requests, 1))
        room = self._view.room
        return {
            row: {name: amount - int(room.free(name)[row]) for name, amount in total(requests).items()}
            for row, requests in on_row.items()
        }

    def _spare_the_unneeded(self, found: Plan, units: list[list[Pod]]) -> Eviction:
        """A victim can free more than it was chosen for, a whole gang above all, so a plan may do with fewer."""
        view = self._view
        victims = {pod.uid: pod for unit in units for pod in unit}
        for unit in sorted(units, key=len, reverse=True)[:_MOST_REPRIEVES] if len(units) > 1 else ():
            without = view.scenario.without(pod for pod in victims.values() if pod not in unit)
            if isinstance(lesser := plan(self._demand, view.of(without), STEPS // 30), Plan):
                found = lesser
                for pod in unit:
                    del victims[pod.uid]
        return Eviction(found, list(victims.values()))
