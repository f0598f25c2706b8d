"""In a large pool, the few nodes that are worth a close look for a drain.

It goes by two times that are remembered of each node, so an old one can cost a better choice, but never a false time.
"""

import math
from dataclasses import dataclass

import numpy as np

from extender.cluster.scenario import Scenario
from extender.engine.calendar.book import Candidate
from extender.engine.calendar.ends import Ends
from extender.engine.env import Part
from extender.gangs.gang import Gang
from extender.ledger.nodes import Ints, Mask
from extender.objects.lifetimes import Basis
from extender.objects.pods import Pod
from extender.planning.drain import distance
from extender.planning.work import Work, cost_of_pass
from extender.rules.quota_limits import is_at_a_limit

_SMALL_POOL = 256
_SPARE_NODES = 4  # by each of the three measures, beyond one for each member


@dataclass(eq=False)
class Shortlist(Part):
    ends: Ends

    def __post_init__(self) -> None:
        self._layout = -1
        self._first = self._last = self._good_until = np.zeros(0)  # by row

    def pod_changed(self, old: Pod | None, new: Pod | None, _: Gang | None) -> None:
        for pod in (old, new) if self._layout == self.cluster.nodes.layout else ():
            if pod and (row := self.cluster.nodes.index.get(pod.node, math.inf)) < len(self._good_until):
                self._good_until[int(row)] = 0

    def of(self, candidate: Candidate, scenario: Scenario, usable: Mask) -> Work[Mask | None]:
        """Those that lack least, those where a pod ends first, and those that are empty first. None for all."""
        demand, nodes, rows = candidate.demand, self.cluster.nodes, np.flatnonzero(usable)
        count = sum(demand.values()) + _SPARE_NODES
        if len(rows) <= max(_SMALL_POOL, 6 * count) or not self._is_plain(candidate, scenario):
            return None
        yield from self._remember(rows)
        few = np.zeros(nodes.size, np.bool_)
        for shape in demand:
            lacking = distance(scenario.room, shape.requests, rows, np.ones(len(rows), np.int64))
            few[rows[np.argsort(lacking, kind="stable")[:count]]] = True
            yield 4 * cost_of_pass(nodes)
        for times in (self._first[rows], self._last[rows]):
            soonest = np.argsort(times, kind="stable")[:count]
            few[rows[soonest[times[soonest] < math.inf]]] = True
        named = [*(slot.node for slot in candidate.slots), *candidate.inherited.nodes]
        if is_at_a_limit(demand, scenario):
            named += self._nodes_under_its_max(candidate)
        few[(known := nodes.rows(named))[known >= 0]] = True
        return few

    def _is_plain(self, candidate: Candidate, scenario: Scenario) -> bool:
        """Whether nodes can be judged one by one."""
        shapes, quotas = candidate.demand, self.cluster.quotas
        if any(it.topology or it.constraints.terms or scenario.terms_against(it.pod) for it in shapes):
            return False
        return not (quotas.enforced and quotas.tree.kept and is_at_a_limit(shapes, scenario))

    def _nodes_under_its_max(self, candidate: Candidate) -> list[str]:
        quotas, ledger = self.cluster.quotas, self.cluster.ledger
        limited = (level for level in quotas.assign(candidate.pod).path if level.max)
        uids = (uid for level in limited for account in quotas.accounts_in(level) for uid in account.pods)
        return list(filter(None, map(ledger.node_of, uids)))

    def _remember(self, rows: Ints) -> Work[None]:
        nodes, now = self.cluster.nodes, self.timers.now()
        if (self._layout, len(self._first)) != (nodes.layout, nodes.size):
            self._layout, (self._first, self._last, self._good_until) = nodes.layout, np.zeros((3, nodes.size))
        for row in rows[self._good_until[rows] <= now].tolist():
            residents = [
                pod for pod in self.cluster.ledger.residents(nodes.names[row]).values() if not pod.tied_to_node
            ]
            pods = [pod for pod in residents if pod.wants_devices] or residents
            ends = [self.ends.of_running(pod, now) for pod in pods]
            times = [end.at if end.basis < Basis.UNKNOWN else math.inf for end in ends] or [math.inf]
            self._first[row], self._last[row] = min(times), max(times)
            # Spread out, so that not all nodes are due at once.
            self._good_until[row] = min(*times, now + self.config.claims.renew_seconds * (1 + row % 16 / 8))
            yield 4 + 4 * len(pods)
