"""NetworkOverhead: place a pod near the workloads that it depends on, by the costs in a NetworkTopology.

Cost depends on a node only through its region and zone, so it is worked out between those few sites and then
spread over the nodes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from extender import config
from extender.cluster.scenario import Scenario
from extender.ledger.nodes import Floats, Ints
from extender.objects.kinds import APP_GROUPS, NETWORK_TOPOLOGIES, Key, Kind, Raw
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason, some_of
from extender.objects.remedies import (
    any_of,
    by_administrator,
    by_owner,
)
from extender.policies.base import Handle, Refusal, ScoreRequest
from extender.policies.plugins.app_groups import AppGroupAware, AppWorkload

REGION = "topology.kubernetes.io/region"
ZONE = "topology.kubernetes.io/zone"
_UNKNOWN_COST = 100
_SAME_ZONE_COST = 1
_TOO_FAR = Reason(
    Code.NETWORK_COST,
    "node is beyond maxNetworkCost for most of the pods that this one depends on",
    remedy=any_of(
        by_administrator("make room near those pods"),
        by_owner("raise maxNetworkCost in the AppGroup, which is 0 unless given"),
    ),
)

Costs = dict[tuple[str, str, str], int]
"""By node label, origin and destination."""


class _Site(NamedTuple):
    region: str
    zone: str


class _Sites(NamedTuple):
    sites: list[_Site]
    of_row: Ints


class _Route(NamedTuple):
    """From every site to one."""

    cost: Floats
    verdict: Floats  # 1 where a dependency is met whatever its limit, -1 where it never is
    listed: Floats  # the cost where the limit decides, else NaN


class _Tally(NamedTuple):
    """By row, over all the pods that a pod depends on."""

    cost: Floats
    balance: Floats  # those within their limit, less those beyond it


class NetworkOverhead(AppGroupAware):
    name = "NetworkOverhead"
    kinds = (APP_GROUPS, NETWORK_TOPOLOGIES)

    def __init__(self, handle: Handle, settings: config.NetworkOverhead) -> None:
        super().__init__(handle, settings.namespaces)
        self.settings = settings
        self.weight = settings.weight
        self._topologies: dict[str, Costs | None] = {}  # by namespace; None if it lacks our weights
        self._revision = 0

    def store(self, kind: Kind, key: Key, raw: Raw) -> None:
        if kind == APP_GROUPS:
            super().store(kind, key, raw)
        elif key[1] == self.settings.network_topology_name:
            self._topologies[key[0]] = _parse_costs(raw, self.settings.weights_name)
            self._revision += 1

    def discard(self, kind: Kind, key: Key) -> None:
        if kind == APP_GROUPS:
            super().discard(kind, key)
        elif key[1] == self.settings.network_topology_name:
            self._topologies.pop(key[0], None)
            self._revision += 1

    def refuse(self, pod: Pod, scenario: Scenario, *, in_gang: bool) -> Iterator[Refusal]:
        if tally := self._tally(pod):
            yield Refusal(tally.balance < 0, _TOO_FAR)

    def score(self, question: ScoreRequest) -> Floats | None:
        if (tally := self._tally(question.pod)) is None:
            return None
        cost = tally.cost[question.rows]
        scores: Floats = 100 - np.floor(100 * (cost - cost.min()) / (np.ptp(cost) or 1))
        return scores

    def gaps(self, pod: Pod | None) -> Iterator[Reason]:
        yield from super().gaps(pod)
        if self._costs is None:
            text = (
                f"no NetworkTopology {self.settings.network_topology_name} with the weights "
                f"{self.settings.weights_name} is in {self.searched}; all nodes pass and score alike"
            )
            yield self.note(Code.POLICY_DATA_MISSING, text, "Create it, or correct the policy's settings.")
            return
        sites, of_row = self._sites()
        present = [sites[site] for site in np.unique(of_row[self.cluster.nodes.live])]
        if not all(map(any, present)):
            text = "some nodes have no region or zone; a pod on one is too far from every other node"
            yield self.note(Code.POLICY_DATA_MISSING, text, f"Give each node the labels {REGION} and {ZONE}.")
        links = {_link(a, b) for a in filter(any, present) for b in filter(any, present) if a != b}
        if unlisted := [f"{link[1]} to {link[2]}" for link in links if link not in self._costs]:
            text = f"no cost is given from {some_of(unlisted)}; it counts as {_UNKNOWN_COST}"
            yield self.note(Code.POLICY_DATA_MISSING, text, "Add the costs to the NetworkTopology, in both directions.")

    @property
    def _costs(self) -> Costs | None:
        return next((self._topologies[name] for name in self.namespaces if name in self._topologies), None)

    def _tally(self, pod: Pod) -> _Tally | None:
        workload, costs = self.fact(pod), self._costs
        if workload is None or costs is None or (key := self.key_of_group(workload.group)) is None:
            return None
        nodes = self.cluster.nodes
        sites, of_row = self._sites()
        by_site = _Tally(np.zeros(len(sites)), np.zeros(len(sites)))
        neighbours = np.zeros(nodes.size)
        for selector, max_cost in self.groups[key].dependencies.get(workload.selector, ()):
            rows = nodes.rows(self.bound.get(AppWorkload(workload.group, selector), {}).values())
            rows = rows[rows >= 0]
            neighbours += np.bincount(rows, minlength=nodes.size)
            peers = np.bincount(of_row[rows])
            for site in np.flatnonzero(peers):
                route = self._route(sites, sites[site], costs)
                by_site.cost[:] += peers[site] * route.cost
                verdict = route.verdict + (route.listed <= max_cost) - (route.listed > max_cost)
                by_site.balance[:] += peers[site] * verdict
        if not neighbours.any():
            return None
        # A peer on the node itself was counted as any other in its site. It costs nothing, and is never too far.
        placed = np.array([any(site) for site in sites])[of_row]
        return _Tally(
            by_site.cost[of_row] - neighbours * np.where(placed, _SAME_ZONE_COST, _UNKNOWN_COST),
            by_site.balance[of_row] + neighbours * np.where(placed, 0, 2),
        )

    def _sites(self) -> _Sites:
        def compute() -> _Sites:
            numbers: dict[_Site, int] = {}
            labels = (node.labels if node else {} for node in self.cluster.nodes.records)
            sites = (_Site(each.get(REGION, ""), each.get(ZONE, "")) for each in labels)
            of_row = np.array([numbers.setdefault(site, len(numbers)) for site in sites], np.int64)
            return _Sites(list(numbers), of_row)

        return self.cluster.nodes.derived(self, compute)

    def _route(self, sites: list[_Site], to: _Site, costs: Costs) -> _Route:
        def compute() -> _Route:
            if not any(to):
                return _Route(*(np.full(len(sites), float(value)) for value in (_UNKNOWN_COST, -1, np.nan)))
            same = np.array([site == to for site in sites])
            listed = np.where(same, np.nan, [costs.get(_link(site, to), np.nan) for site in sites])
            return _Route(np.where(same, _SAME_ZONE_COST, np.nan_to_num(listed, nan=_UNKNOWN_COST)), same * 1.0, listed)

        return self.cluster.nodes.derived((self, self._revision, to), compute)


def _link(origin: _Site, destination: _Site) -> tuple[str, str, str]:
    if origin.region == destination.region:
        return (ZONE, origin.zone, destination.zone)
    return (REGION, origin.region, destination.region)


def _parse_costs(raw: Raw, weights_name: str) -> Costs | None:
    weights = next((each for each in raw.get("spec", {}).get("weights", ()) if each.get("name") == weights_name), None)
    if weights is None:
        return None
    return {
        (level.get("topologyKey", ""), origin.get("origin", ""), entry.get("destination", "")): max(cost, 0)
        for level in weights.get("topologyList", ())
        for origin in level.get("originList", ())
        for entry in origin.get("costList", ())
        if (cost := entry.get("networkCost")) is not None
    }
