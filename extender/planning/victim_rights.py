"""Whom quotas let a pod or a gang evict: borrowed room for work within its min, and lower priorities down to theirs."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.objects.pods import Pod
from extender.objects.shapes import Demand
from extender.planning.rights import RECLAIM
from extender.planning.view import View
from extender.quotas.accounts import QuotaAccounts, summed
from extender.quotas.charges import nodes_of
from extender.quotas.entitlement import SYSTEM_PRIORITY, QuotaTerms, entitled_levels
from extender.quotas.reasons import mins_above_the_cluster, who_borrows, would_borrow
from extender.quotas.use import Charge, Use
from extender.rules.quota_limits import use_in

RECLAIMING = "it is within its min, so borrowed room is taken back for it"


def quota_outlook(demand: Demand, scenario: Scenario) -> dict[str, str]:
    """Evidence for work that lacks room: its quota, who has borrowed, and whether a reclaim is open to it."""
    quotas = scenario.cluster.quotas
    if not (quotas.active and (path := quotas.assign(next(iter(demand)).pod).path)):
        return {}
    charge = asked_by(demand, quotas)
    names = [name for name, _ in charge]
    evidence = {"quota": path[0].name, **who_borrows(quotas, names)}
    if (grounds := grounds_to_reclaim(demand, scenario)) is None:
        return evidence | {RECLAIM.key: would_borrow(use_in(scenario, path), path, charge)}
    if not anybody_borrows(grounds, quotas):
        evidence[RECLAIM.key] = "it is within its min, but no quota has borrowed what it needs"
    too_many = mins_above_the_cluster(quotas, scenario.cluster.ledger.unused_room(), names)
    return evidence | ({"mins": too_many[0]} if too_many else {})


def asked_by(demand: Demand, quotas: QuotaAccounts) -> Charge:
    return summed((quotas.asked_by(shape.pod, shape.requests), count) for shape, count in demand.items())


def grounds_to_reclaim(demand: Demand, scenario: Scenario) -> QuotaTerms | None:
    """None unless the work is within its quota's min."""
    quotas = scenario.cluster.quotas
    path, objection = quotas.assign(next(iter(demand)).pod) if quotas.active else ((), None)
    if not path or objection:
        return None
    use, tree = use_in(scenario, path), quotas.tree
    if not (levels := entitled_levels(use, path, asked_by(demand, quotas))):
        return None
    # On the nodes of a model that it may or may not use, it is entitled only if its min of that model has room too.
    at_most = summed((quotas.charge(shape.pod, tree.models, shape.requests), count) for shape, count in demand.items())
    contested = (name for name, amount in at_most if entitled_levels(use, path, ((name, amount),)) >= levels)
    below = min(shape.pod.priority for shape in demand) if path[0].reclaims_lower_only else SYSTEM_PRIORITY
    return QuotaTerms(path[0].name, None, levels, frozenset(contested), below)


def grounds_to_preempt(
    demand: Demand, scenario: Scenario, priority: int, *, may_reclaim: bool = True
) -> QuotaTerms | None:
    """None where priority alone decides. Work within its min may take borrowed room and lower priorities together."""
    quotas = scenario.cluster.quotas
    if not quotas.enforced or (priority >= SYSTEM_PRIORITY and quotas.is_the_systems(next(iter(demand)).pod)):
        return None
    entitled = grounds_to_reclaim(demand, scenario) if may_reclaim else None
    if entitled and not _models_beyond(entitled, demand, quotas):
        return entitled._replace(priority=priority)
    own = quotas.of(next(iter(demand)).pod)
    return QuotaTerms(own.name if own else "", priority)


def anybody_borrows(grounds: QuotaTerms, quotas: QuotaAccounts) -> bool:
    return any(map(quotas.borrowers, grounds.contested))


def where_entitled(grounds: QuotaTerms | None, demand: Demand, view: View) -> View:
    quotas, nodes, within = view.scenario.cluster.quotas, view.scenario.nodes, view.within
    for model in _models_beyond(grounds, demand, quotas) if grounds and grounds.levels else ():
        within = (nodes.live if within is None else within) & ~nodes_of(nodes, model)
    return replace(view, within=within)


def _models_beyond(grounds: QuotaTerms, demand: Demand, quotas: QuotaAccounts) -> set[str]:
    """Those that it would borrow."""
    tree = quotas.tree
    names = {name for shape in demand for name, _ in quotas.charge(shape.pod, tree.models, shape.requests)}
    own = tree.path(grounds.quota)[0]
    return {name for name in names.intersection(tree.models) if tree.judges(own, name)} - grounds.contested


class Stake(NamedTuple):
    """What victims that go as one take from a quota other than their evictor's."""

    quota: str
    charge: Charge
    priority: int
    shared: Charge = ()  # of the other pods that are charged for devices which these share


class VictimRights:
    def __init__(self, cluster: Cluster, grounds: QuotaTerms, leaving: Iterable[str]) -> None:
        """Pods that are `leaving` have been given up already. Held room may never be used, so it is not counted."""
        self.grounds, self._quotas, self._dra = grounds, cluster.quotas, cluster.dra
        self._use = cluster.quotas.without(cluster.quotas.bound, leaving)
        self._at_first: dict[Stake, bool] = {}

    def tally(self) -> Use:
        """For one set of victims."""
        return self._use.what_if()

    def stake(self, pods: Sequence[Pod]) -> Stake | None:
        entries = [entry for pod in pods if (entry := self._quotas.entry(pod.uid))]
        if not entries or (name := entries[0].account.path[0].name) == self.grounds.quota:
            return None
        charge = entries[0].charge if len(entries) == 1 else summed((entry.charge, 1) for entry in entries)
        # A system priority keeps a pod from being chosen, but does not protect the gang that a tenant has put it in.
        priorities = [pod.priority for pod in pods if pod.priority < SYSTEM_PRIORITY]
        payers = filter(None, map(self._quotas.entry, self._dra.charged_for(pods)))
        shared = summed((each.charge, 1) for each in payers if each.account.path[0].name == name)
        return Stake(name, charge, max(priorities, default=SYSTEM_PRIORITY), shared)

    def concerns(self, unit: Sequence[Pod]) -> bool:
        """Whether a pod or a whole gang could go, were it the only victim."""
        if (stake := self.stake(unit)) is None:
            return self.grounds.priority is not None and all(pod.priority < self.grounds.priority for pod in unit)
        if stake not in self._at_first:
            path = self._use.tree.path(stake.quota)
            self._at_first[stake] = (not path or path[0].reclaimable) and self.allows(self._use, stake)
        return self._at_first[stake]

    def allows(self, tally: Use, stake: Stake | None) -> bool:
        if stake is None or not (path := tally.tree.path(stake.quota)):
            return True
        if stake.shared and self.grounds.may_take(self._use, path, stake.shared, stake.priority):
            return True  # borrowed devices come back only when all who share them have gone
        return self.grounds.may_take(tally, path, stake.charge, stake.priority)

    def note(self, tally: Use, stake: Stake | None, sign: int = 1) -> None:
        if stake:
            tally.add(tally.tree.path(stake.quota), stake.charge, -sign)

    def permits(self, units: Collection[Sequence[Pod]]) -> bool:
        """Whether there is an order in which each may go. It is built from its end: who could be the last?"""
        tally, stakes = self.tally(), [stake for unit in units if (stake := self.stake(unit))]
        for stake in stakes:
            self.note(tally, stake)
        while stakes:
            earlier = []
            for stake in stakes:
                self.note(tally, stake, -1)
                if not self.allows(tally, stake):
                    self.note(tally, stake)
                    earlier.append(stake)
            if len(earlier) == len(stakes):
                return False
            stakes = earlier
        return True
