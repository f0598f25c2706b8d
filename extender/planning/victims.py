"""Chooses whom to evict so that a whole gang fits.

Harm is tried in rising order: lone pods and spare members before whole gangs, and within each, the lowest
priorities first. The first rung on which a plan exists is taken, and whoever it does not need is spared.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from extender.cluster.nodes import Columns, Floats, Ints, Mask
from extender.cluster.pods import Pod
from extender.cluster.quantity import Requests, total
from extender.cluster.room import Room
from extender.planning.claims import distance
from extender.planning.planner import STEPS, plan
from extender.planning.problem import Problem
from extender.planning.shapes import Demand
from extender.planning.toll import Rules, Toll
from extender.planning.view import Clearing, Plan, View

_FEWEST_CANDIDATE_NODES = 128
_MOST_RETRIES = 8
_MOST_PRIORITY_RUNGS = 4
_Candidates = Mapping[int, Sequence[Pod]]


@dataclass(frozen=True, slots=True)
class Eviction:
    plan: Plan
    victims: Sequence[Pod]


@dataclass(frozen=True, slots=True)
class Protected:
    """Lower-priority pods stand in the way, but budgets or their own gangs protect them."""


def choose_victims(
    demand: Demand, view: View, rules: Rules, leaving: Sequence[Pod], attempt: int = 0
) -> Eviction | Protected | None:
    """None if the gang would not fit even without all pods of lower priority. `leaving` pods count as gone."""
    lower = [columns for priority, columns in view.ledger.movable.items() if priority < rules.priority]
    others = _columns(view, (pod for pod in leaving if pod.priority >= rules.priority or pod.tied_to_node))
    present = view.room.plus(_columns(view, leaving))
    cleared = replace(view, room=view.room.plus(*lower, others), clearing=Clearing(present, distance))
    at_best = plan(demand, cleared)
    if not isinstance(at_best, Plan):
        return None
    view = replace(view, room=present)
    if leaving and isinstance(patient := plan(demand, view), Plan):
        return Eviction(patient, ())

    nodes = _candidate_nodes(Problem(demand, cleared), present, at_best, attempt)
    candidates = {
        row: [pod for pod in view.ledger.residents(view.ledger.nodes.names[row]).values() if rules.evictable(pod)]
        for row in np.flatnonzero(nodes).tolist()
    }
    priorities = sorted({pod.priority for pods in candidates.values() for pod in pods})
    for whole_gangs in (False, True):
        for highest in [*priorities[:-1][: _MOST_PRIORITY_RUNGS - 1], *priorities[-1:]]:
            rung = {row: [pod for pod in pods if pod.priority <= highest] for row, pods in candidates.items()}
            if eviction := _Rung(demand, view, rules, whole_gangs).climb(rung):
                return eviction
    return Protected()


def _candidate_nodes(problem: Problem, present: Room, at_best: Plan, attempt: int) -> Mask:
    """Victims are weighed pod by pod, so only on the nodes nearest to fitting. Later attempts look further."""
    rows = np.flatnonzero(problem.usable(problem.order, problem.allowed))
    limit = max(_FEWEST_CANDIDATE_NODES, 2 * sum(problem.demand.values()))
    far = distance(present, problem.order[0].requests, rows, np.ones(len(rows), np.int64))
    mask = np.zeros(problem.nodes.size, np.bool_)
    mask[np.roll(rows[np.argsort(far, kind="stable")], -attempt * limit)[:limit]] = True
    mask[problem.nodes.rows(name for names in at_best.nodes.values() for name in names)] = True
    return mask


class _Rung:
    def __init__(self, demand: Demand, view: View, rules: Rules, whole_gangs: bool) -> None:
        self._demand, self._view, self._rules, self._whole_gangs = demand, view, rules, whole_gangs

    def climb(self, candidates: _Candidates) -> Eviction | None:
        toll = self._toll()
        for _ in range(_MOST_RETRIES):
            # Allowances are shared between nodes. When one runs out, plan again without the pods that it keeps.
            candidates = {
                row: [pod for pod in pods if pod.uid in toll.uids or toll.unit_of(pod)]
                for row, pods in candidates.items()
            }
            found = self._plan(candidates)
            if found is None:
                return None
            toll = self._toll()
            shortages = self._shortages(found)
            if all(toll.clear(candidates.get(row, ()), shortage) for row, shortage in shortages.items()):
                return self._spare_the_unneeded(found, toll.units)
        return None

    def _toll(self) -> Toll:
        return Toll(self._rules, whole_gangs=self._whole_gangs)

    def _plan(self, candidates: _Candidates) -> Plan | None:
        def cost(room: Room, requests: Requests, rows: Ints, counts: Ints) -> Floats:
            costs = []
            for row, count in zip(rows.tolist(), counts.tolist(), strict=True):
                toll = self._toll()
                shortage = {name: amount * count - int(room.free(name)[row]) for name, amount in requests}
                costs.append(toll.cost if toll.clear(candidates.get(row, ()), shortage) else np.inf)
            return np.array(costs, np.float64)

        view = self._view
        freed = _columns(view, (pod for pods in candidates.values() for pod in pods))
        found = plan(self._demand, replace(view, room=view.room.plus(freed), clearing=Clearing(view.room, cost)))
        return found if isinstance(found, Plan) else None

    def _shortages(self, found: Plan) -> dict[int, dict[str, int]]:
        on_row: defaultdict[int, list[tuple[Requests, int]]] = defaultdict(list)
        for shape, names in found.nodes.items():
            for name in names:
                on_row[self._view.ledger.nodes.index[name]].append((shape.requests, 1))
        room = self._view.room
        return {
            row: {name: amount - int(room.free(name)[row]) for name, amount in total(requests).items()}
            for row, requests in on_row.items()
        }

    def _spare_the_unneeded(self, found: Plan, units: list[Sequence[Pod]]) -> Eviction:
        view = self._view
        units = sorted(units, key=len, reverse=True)
        # A gang that ends frees other nodes too, so another plan may do without some victims.
        for unit in units[: 2 * _MOST_RETRIES] if len(units) > 1 else ():
            rest = [other for other in units if other is not unit]
            room = view.room.plus(_columns(view, (pod for other in rest for pod in other)))
            if isinstance(lesser := plan(self._demand, replace(view, room=room), STEPS // 30), Plan):
                found, units = lesser, rest
        return Eviction(found, [pod for unit in units for pod in unit])


def _columns(view: View, pods: Iterable[Pod]) -> Columns:
    columns = Columns(view.ledger.nodes)
    for pod in pods:
        if node := view.ledger.node_of(pod.uid):
            columns.add(view.ledger.nodes.row(node), pod.requests)
    return columns
