"""Chooses whom to evict so that a whole gang fits.

The lowest priorities are tried first: lone pods and spare members alone, and failing that, whole gangs too. At the
first level that has a plan, the victims that lose the least work are taken, whole gangs among them, and whoever is
not needed is spared. No eviction is returned unless its plan holds, under every rule, in the scenario without
exactly its victims.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, takewhile

import numpy as np

from extender.cluster.scenario import Scenario
from extender.ledger.nodes import Floats, Ints, Mask, NodeTable
from extender.ledger.room import Room
from extender.objects.pods import Pod
from extender.objects.quantity import Requests, total
from extender.objects.shapes import Demand, Shape
from extender.planning.drain import cost_by_distance, distance
from extender.planning.planner import STEPS, plan, still_fits
from extender.planning.problem import pose
from extender.planning.victim_rights import where_entitled
from extender.planning.victim_set import Candidates, VictimClass, VictimPolicy, VictimSet, WholeGangs
from extender.planning.view import Clearing, Plan, View
from extender.planning.work import Work, cost_of_pass
from extender.quotas.entitlement import QuotaTerms
from extender.rules.quota_limits import QUOTA_LIMITS, Excess, excesses

_FEWEST_CANDIDATE_NODES = 128
_MOST_NODES_ESTIMATED = 2048
_MOST_RETRIES = 8
_MOST_PRIORITY_LEVELS = 4
_MOST_REPRIEVES = 16
_VICTIMS_IN_ALL_REPRIEVES = 50_000  # each is a pass over the victims, so a very large set gets fewer
_Candidates = Mapping[int, Candidates]


@dataclass(frozen=True, slots=True)
class Eviction:
    plan: Plan
    victims: Sequence[Pod]
    leaving: Sequence[Pod] = ()  # on their way out already, and in the way for another cause than room
    moves: Mapping[Pod, str] = field(default_factory=dict)  # in a consolidation, a node for each victim's successor
    grounds: QuotaTerms | None = None  # where quotas had a say


@dataclass(frozen=True, slots=True)
class Protected:
    """Lower-priority pods stand in the way, but budgets, their own gangs or their youth protect them."""


def protection(min_runtime_seconds: float, *, quotas: bool = False) -> str:
    """`Protected` in words."""
    young = ", preemption.minRuntimeSeconds" if min_runtime_seconds else ""
    young += ", quotas" * quotas
    guards = f"disruption budgets{young}, marks against preemption, a recent eviction or their own gangs"
    return f"pods of lower priority are in the way, but {guards} protect them"


def choose_victims(
    demand: Demand, view: View, policy: VictimPolicy, leaving: Sequence[Pod], attempt: int = 0
) -> Work[Eviction | Protected | None]:
    """None if evicting pods of lower priority cannot make the gang fit. `leaving` pods count as gone."""
    view = where_entitled(policy.rights.grounds, demand, view) if policy.rights else view
    choice = yield from _choose_victims(demand, view, policy, leaving, attempt)
    if policy.rights and isinstance(choice, Eviction):
        choice = replace(choice, grounds=policy.rights.grounds)
    if not (leaving and isinstance(choice, Eviction)):
        return choice
    scenario = view.scenario.without(choice.victims).perhaps_without(leaving)
    placed = _by_row(choice.plan, scenario.nodes)
    in_the_way = [pod for rule in view.rules for each in rule.blockers(placed, scenario) for pod in each.pods]
    for excess in _excesses(choice.plan, view.of(view.scenario.without(choice.victims))):
        in_the_way += (pod for pod in leaving if excess.relief(pod, scenario))
    return replace(choice, leaving=in_the_way)


def _excesses(found: Plan, view: View) -> list[Excess]:
    return excesses(found.placements, view.scenario) if QUOTA_LIMITS in view.rules else []


def _by_row(found: Plan, nodes: NodeTable) -> dict[Shape, Ints]:
    placed: defaultdict[Shape, Ints] = defaultdict(lambda: np.zeros(nodes.size, np.int32))
    for shape, name in found.placements:
        placed[shape][nodes.index[name]] += 1
    return placed


def _choose_victims(
    demand: Demand, view: View, policy: VictimPolicy, leaving: Sequence[Pod], attempt: int
) -> Work[Eviction | Protected | None]:
    view = view.of(view.scenario.without(leaving))
    lower_may_leave = view.scenario.perhaps_without(below=policy.priority)
    cleared = replace(view, scenario=lower_may_leave, clearing=Clearing(view.scenario, cost_by_distance))
    at_best = yield from plan(demand, cleared)
    if not isinstance(at_best, Plan):
        return None
    if leaving and isinstance(patient := (yield from plan(demand, view)), Plan):
        return Eviction(patient, ())

    to_clear = _nodes_to_clear(at_best, view)
    nodes = yield from _candidate_nodes(demand, cleared, view, policy, at_best, attempt)
    # A pod that repels a member may be on any node of the domain.
    everywhere = {shape: nodes.astype(np.int64) for shape in demand}
    for rule in view.rules:
        for blockers in rule.blockers(everywhere, lower_may_leave):
            nodes[_rows_of(blockers.pods, view.scenario)] = True
            yield len(blockers.pods)
    for excess in _excesses(at_best, view):  # at a quota's max, its pods on any node are in the way
        nodes[_rows_of((yield from _cheapest_in_quota(excess, view.scenario, policy)), view.scenario)] = True
    candidates = {}
    for row in np.flatnonzero(nodes).tolist():
        residents = _residents(view.scenario, row)
        candidates[row] = policy.candidates(residents, view.scenario.cluster.dra)
        yield 5 + 15 * len(residents)
    return (yield from _least_harm(demand, view, policy, candidates, to_clear))


def _cheapest_in_quota(excess: Excess, scenario: Scenario, policy: VictimPolicy) -> Work[list[Pod]]:
    """More than enough to make up for the excess, as some may prove protected."""
    pods: list[Pod] = []
    for charged in excess.charged(scenario):
        pods += (pod for pod in charged if policy.concerns(pod) and excess.relief(pod, scenario))
        yield 5 * len(charged)
    pods.sort(key=lambda pod: (pod.priority, -pod.started))
    freed = accumulate(excess.relief(pod, scenario) for pod in pods)
    return pods[: _FEWEST_CANDIDATE_NODES + sum(1 for _ in takewhile(lambda so_far: so_far < 2 * excess.amount, freed))]


def _least_harm(
    demand: Demand, view: View, policy: VictimPolicy, candidates: _Candidates, to_clear: int
) -> Work[Eviction | Protected | None]:
    kinds = [kind for on_node in candidates.values() for kind in on_node]
    priorities, needed = sorted({kind.priority for kind in kinds}), False
    for whole_gangs in (False, True):
        for highest in [*priorities[:-1][: _MOST_PRIORITY_LEVELS - 1], *priorities[-1:]]:
            search = _VictimSearch(demand, view, policy, whole_gangs, highest, 1)
            best = yield from search.run(candidates)
            needed |= bool(search.needed)
            if best is None:
                continue
            # Whether one wide gang or several narrow ones lose less shows only in the whole, so both are tried.
            widest = max((kind.gang.nodes for kind in kinds if kind.gang and kind.priority <= highest), default=0)
            for nodes in sorted({1, min(widest, to_clear)} - ({1} if whole_gangs else set())) if widest else ():
                if whole_gangs or policy.whole_gangs is WholeGangs.IF_CHEAPER:
                    other = yield from _VictimSearch(demand, view, policy, True, highest, nodes).run(candidates)
                    best = min(best, other or best, key=lambda each: sum(map(policy.loss, each.victims)))
            return best
    return None if needed else Protected()


def _residents(scenario: Scenario, row: int) -> list[Pod]:
    residents = scenario.cluster.ledger.residents(scenario.nodes.names[row])
    return [pod for uid, pod in residents.items() if uid not in scenario.gone]


def _nodes_to_clear(found: Plan, view: View) -> int:
    """About how many nodes a plan needs victims on."""
    nodes = view.scenario.nodes
    short = np.zeros(nodes.size, np.bool_)
    for shape, counts in _by_row(found, nodes).items():
        short |= view.room.replicas_that_fit(shape.requests) < counts
    return max(1, int(np.count_nonzero(short[nodes.rows(found.nodes)])))


def _loss_of_clearing(pods: Iterable[Pod], policy: VictimPolicy, nodes: int) -> float:
    """Of evicting all these from one node. A gang's loss is shared among up to so many `nodes`; with 0, none ends."""
    loss, ending = 0.0, {}
    for pod in pods:
        gang = policy.gang_of(pod)
        if gang and (unit := gang.part_with(pod) or (gang if nodes and not gang.may_lose_alone(pod) else None)):
            ending[unit] = policy.loss_of_gang(unit) / min(unit.nodes, nodes or 1)
        else:
            loss += policy.loss(pod)
    return loss + sum(ending.values())


def _rows_of(pods: Iterable[Pod], scenario: Scenario) -> Ints:
    rows = scenario.nodes.rows(scenario.cluster.ledger.node_of(pod.uid) or "" for pod in pods)
    return rows[rows >= 0]


def _candidate_nodes(
    demand: Demand, cleared: View, view: View, policy: VictimPolicy, at_best: Plan, attempt: int
) -> Work[Mask]:
    """Victims are weighed pod by pod, so only on the nodes that seem cheapest. Later attempts look further."""
    problem = yield from pose(demand, cleared)
    nodes, rows = problem.nodes, np.flatnonzero(problem.usable(problem.order, problem.allowed))
    limit = max(_FEWEST_CANDIDATE_NODES, 2 * sum(demand.values()))
    mask = np.zeros(nodes.size, np.bool_)
    mask[nodes.rows(at_best.nodes)] = True
    if len(rows) > limit:
        far = distance(view.room, problem.order[0].requests, rows, np.ones(len(rows), np.int64))
        # Where quotas have a say, the few nodes with borrowed room may be the farthest.
        most = len(rows) if policy.rights else max(_MOST_NODES_ESTIMATED, limit * (attempt + 1))
        nearest, requests = np.argsort(far, kind="stable")[:most], problem.order[0].requests
        barren = np.zeros(nodes.size, np.bool_)
        rows, far, to_clear = rows[nearest], far[nearest], _nodes_to_clear(at_best, view)
        losses = np.full(nodes.size, np.nan)
        for row in rows.tolist():
            residents = _residents(view.scenario, row)
            lower = list(filter(policy.concerns, residents))
            losses[row] = _loss_of_clearing(lower, policy, to_clear)
            if policy.rights:
                freed = total((pod.requests, 1) for pod in lower)
                has_claims = any(pod.granted for pod in lower)  # what they free cannot be read from their requests
                short = (name for name, it in requests if view.room.free(name)[row] + freed.get(name, 0) < it)
                barren[row] = any(not (has_claims and view.room.column_on(row, name)) for name in short)
            yield 3 + (6 if policy.rights else 2) * len(residents)
        losses = np.nan_to_num(losses, nan=losses[rows].max())
        if not barren[rows].all():
            losses[barren] = losses.max() * nodes.size + 1
            rows, far = rows[~barren[rows]], far[~barren[rows]]
        rows = np.roll(rows[np.argsort(far * losses[rows], kind="stable")], -attempt * limit)[:limit]
        if any(shape.topology for shape in demand):  # the cheapest nodes may each be in another domain
            found = yield from plan(
                demand, replace(cleared, clearing=Clearing(view.scenario, cost_by_distance, losses))
            )
            mask[nodes.rows(found.nodes if isinstance(found, Plan) else ())] = True
    mask[rows] = True
    return mask


class _VictimSearch:
    """Plans as if every candidate might leave, picks the victims for that plan, and checks it without just those."""

    def __init__(
        self, demand: Demand, view: View, policy: VictimPolicy, whole_gangs: bool, highest: int, nodes: int
    ) -> None:
        self._nodes = nodes
        self._demand, self._view, self._policy = demand, view, policy
        self._whole_gangs, self._highest = whole_gangs, highest
        self.needed: set[str] = set()  # pods that a member's affinity relies on

    def run(self, candidates: _Candidates) -> Work[Eviction | None]:
        chosen, view = self._victim_set(), self._view
        for _ in range(_MOST_RETRIES):
            # Allowances are shared between nodes. When one runs out, plan again without the pods that it keeps.
            reachable, losses = {}, np.zeros(view.scenario.nodes.size)
            for row, kinds in candidates.items():
                reachable[row] = self._within_reach(kinds, chosen)
                pods = [pod for pods in reachable[row].values() for pod in pods]
                losses[row] = _loss_of_clearing(pods, self._policy, self._nodes if self._whole_gangs else 0)
                yield 2 + 4 * len(kinds) + len(pods)
            candidates = reachable
            clearing = Clearing(view.scenario, partial(self._cost, candidates), losses)
            found = yield from plan(self._demand, replace(view, scenario=self._at_best(candidates), clearing=clearing))
            if not isinstance(found, Plan):
                return None
            chosen = self._victim_set()
            if not (yield from self._choose(found, candidates, chosen)):
                continue
            cleared = view.of(view.scenario.without(chosen.victims.values()))
            if not (yield from still_fits(found.placements, cleared)):
                found = yield from plan(self._demand, cleared)
            if isinstance(found, Plan):
                return (yield from self._spare_the_unneeded(found, chosen.units()))
            if not self.needed:
                return None
        return None

    def _within_reach(self, kinds: Candidates, chosen: VictimSet) -> Candidates:
        return {
            kind: [pod for pod in pods if pod.uid not in self.needed and (affordable or pod.uid in chosen.victims)]
            for kind, pods in kinds.items()
            if kind.priority <= self._highest
            for affordable in [chosen.can_take(kind)]
        }

    def _victim_set(self) -> VictimSet:
        return VictimSet(self._policy, whole_gangs=self._whole_gangs, spared=self.needed, nodes=self._nodes)

    def _at_best(self, candidates: _Candidates, victims: Collection[Pod] = ()) -> Scenario:
        pods = (pod for kinds in candidates.values() for pods in kinds.values() for pod in pods)
        return self._view.scenario.without(victims).perhaps_without(pod for pod in pods if pod.uid not in self.needed)

    def _cost(self, candidates: _Candidates, room: Room, requests: Requests, rows: Ints, counts: Ints) -> Work[Floats]:
        costs = []
        for row, count in zip(rows.tolist(), counts.tolist(), strict=True):
            chosen, kinds = self._victim_set(), candidates.get(row, {})
            is_clear = yield from chosen.clear_node(kinds, total([(requests, count)]), room, row)
            costs.append(chosen.cost if is_clear else np.inf)
            yield 10 + (5 + 3 * len(kinds)) * len(chosen.victims)
        return np.array(costs, np.float64)

    def _choose(self, found: Plan, candidates: _Candidates, chosen: VictimSet) -> Work[bool]:
        """Add the victims that the plan needs gone. False if some cannot go."""
        view, nodes = self._view, self._view.scenario.nodes
        placed = _by_row(found, nodes)
        on_row: defaultdict[int, list[tuple[Requests, int]]] = defaultdict(list)
        for shape, name in found.placements:
            on_row[nodes.index[name]].append((shape.requests, 1))
        for pods in (pods for rule in view.rules for pods in rule.relied_on(placed, self._at_best(candidates))):
            # Of those that would do, keep one that is least likely to be wanted as a victim.
            self.needed.add(max(pods, key=lambda pod: (pod.node not in found.nodes, pod.priority, -pod.created)).uid)
        if not (yield from self._remove_blockers(placed, candidates, chosen)):
            return False
        for row, requests in on_row.items():
            before, kinds = len(chosen.victims), self._within_reach(candidates.get(row, {}), chosen)
            if not (yield from chosen.clear_node(kinds, total(requests), view.room, row)):
                return False
            yield 10 + (5 + 3 * len(kinds)) * (len(chosen.victims) - before)
        if not (yield from self._make_quota_room(found, candidates, chosen)):
            return False
        # Those victims may have emptied a domain, and so tightened a spread constraint.
        return (yield from self._remove_blockers(placed, candidates, chosen))

    def _make_quota_room(self, found: Plan, candidates: _Candidates, chosen: VictimSet) -> Work[bool]:
        """A limit is cleared as a node is, with each pod as large as it counts against that limit."""
        view = self._view
        for _ in range(_MOST_RETRIES):
            if not (over := _excesses(found, view.of(view.scenario.without(chosen.victims.values())))):
                return True
            excess, before = over[0], len(chosen.victims)
            kinds: defaultdict[VictimClass, list[Pod]] = defaultdict(list)
            for on_node in candidates.values():
                for kind, pods in self._within_reach(on_node, chosen).items():
                    left = [pod for pod in pods if pod.uid not in chosen.victims]
                    if left and (relief := excess.relief(left[0], view.scenario)):
                        kinds[kind._replace(requests=((excess.limit.resource, relief),))] += left
                yield 5 + 10 * len(on_node)
            for pods in kinds.values():
                pods.sort(key=self._policy.loss)
            if not chosen.clear(kinds, {excess.limit.resource: excess.amount}):
                return False
            yield 10 + (5 + 3 * len(kinds)) * (len(chosen.victims) - before)
        return False

    def _remove_blockers(self, placed: Mapping[Shape, Ints], candidates: _Candidates, chosen: VictimSet) -> Work[bool]:
        scenario = self._at_best(candidates, list(chosen.victims.values()))
        for blockers in (each for rule in self._view.rules for each in rule.blockers(placed, scenario)):
            if not chosen.remove(blockers):
                return False
            yield cost_of_pass(scenario.nodes) + 20 * len(blockers.pods)
        return True

    def _spare_the_unneeded(self, found: Plan, units: list[list[Pod]]) -> Work[Eviction]:
        """A victim can free more than it was chosen for, a whole gang above all, so a plan may do with fewer."""
        view = self._view
        victims = {pod.uid: pod for unit in units for pod in unit}
        dearest_first = sorted(units, key=lambda unit: -sum(map(self._policy.loss, unit)))
        most = min(_MOST_REPRIEVES, 1 + _VICTIMS_IN_ALL_REPRIEVES // (1 + len(victims)))
        for unit in dearest_first[:most] if len(units) > 1 else ():
            spared = {pod.uid for pod in unit}
            fewer = {uid: pod for uid, pod in victims.items() if uid not in spared}
            lesser = yield from plan(self._demand, view.of(view.scenario.without(fewer.values())), STEPS // 30)
            if isinstance(lesser, Plan):
                found, victims = lesser, fewer
            yield 4 * len(victims)
        return Eviction(found, list(victims.values()))
