"""The part of VolumeBinding for unbound claims: a volume that is free, or one that can be made on the node."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from operator import attrgetter

import numpy as np

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.ledger.nodes import Ints, Mask, NodeTable
from extender.objects import kinds
from extender.objects.reasons import Code, Reason
from extender.objects.remedies import any_of, by_administrator, by_owner
from extender.objects.selectors import NodeSelector, matches
from extender.objects.shapes import Shape
from extender.objects.storage import Wanted
from extender.objects.volumes import UnboundClaim
from extender.rules.base import Relation

NO_VOLUME = Reason(
    Code.NO_VOLUME,
    "no volume can be found or made on the node for the pod's claim",
    remedy=any_of(
        by_administrator("add a volume that suits the claim"),
        by_owner("use a storage class whose allowedTopologies and capacity suit it"),
    ),
)
_NONE = 1 << 62


def reaching(nodes: NodeTable, affinity: NodeSelector | None) -> Mask:
    if affinity is None:
        return nodes.live
    mask = np.zeros(nodes.size, np.bool_)
    mask[nodes.rows_selecting_any(affinity)] = True
    return mask


def _can_provision(cluster: Cluster, wanted: Wanted) -> Mask:
    nodes, volumes = cluster.nodes, cluster.volumes
    its_class = volumes.classes.get(("", wanted.storage_class))
    if its_class is None or its_class.provisioner == "kubernetes.io/no-provisioner":
        return np.zeros(nodes.size, np.bool_)

    def largest() -> Ints:
        sizes = np.zeros(nodes.size, np.int64)
        for each in volumes.capacities.values():
            if each.storage_class == wanted.storage_class:
                np.maximum.at(sizes, nodes.rows_selecting_any((each.nodes,)), each.largest)
        return sizes

    allowed = reaching(nodes, its_class.topologies or None)
    driver = volumes.drivers.get(("", its_class.provisioner))
    if not (driver and driver.reports_capacity) or kinds.STORAGE_CAPACITIES in cluster.unread:
        return allowed
    return allowed & (
        volumes.derived(kinds.STORAGE_CAPACITIES, wanted.storage_class, nodes.version, largest) >= wanted.size
    )


class _Stock:
    """The volumes that no claim has, smallest first, and each pair of such a volume and a row that reaches it."""

    def __init__(self, cluster: Cluster) -> None:
        self.volumes = sorted(
            (each for each in cluster.volumes.volumes.values() if each.available), key=attrgetter("size")
        )
        nodes = cluster.nodes
        reached = [nodes.rows_selecting_any(each.reach.affinity or ((),)) for each in self.volumes]
        self.rows: Ints = np.concatenate([np.zeros(0, np.int64), *reached])
        self.numbers = np.repeat(np.arange(len(reached)), [len(rows) for rows in reached])


class FreeVolumes(Relation):
    """Each claim takes the smallest free volume that suits it on the node, and is provisioned only if there is none."""

    def __init__(self, shapes: Collection[Shape], scenario: Scenario) -> None:
        cluster = self._cluster = scenario.cluster
        self.shapes = set(shapes)
        self._stock = cluster.volumes.derived(kinds.VOLUMES, "stock", cluster.nodes.version, lambda: _Stock(cluster))
        self._free = np.ones(len(self._stock.volumes), np.bool_)
        self._taken: list[list[int]] = []
        self._options: dict[UnboundClaim, tuple[Mask, Mask]] = {}
        for shape, node in scenario.coming() if self._stock.volumes else ():
            if shape.volumes.unbound and node in cluster.nodes.index:
                self.add(shape, cluster.nodes.index[node], 1)

    def open_to(self, shape: Shape) -> Mask:
        chosen = self._choose(shape, np.arange(len(self._stock.rows)))
        met = [
            (best < _NONE) | self._options_of(claim)[1]
            for claim, best in zip(shape.volumes.unbound, chosen, strict=True)
        ]
        mask: Mask = np.logical_and.reduce(met)
        return mask

    def add(self, shape: Shape, row: int, sign: int) -> None:
        if sign < 0:
            self._free[self._taken.pop()] = True
            return
        chosen = zip(shape.volumes.unbound, self._choose(shape, np.flatnonzero(self._stock.rows == row)), strict=True)
        self._taken.append([best[row] for claim, best in chosen if best[row] < _NONE and not claim.shared])
        self._free[self._taken[-1]] = False

    def reason(self, shape: Shape) -> Reason:
        return replace(NO_VOLUME, text="too few volumes can be found or made for the members' claims")

    def capacity(self, shape: Shape, times: Ints) -> float:
        bound = math.inf
        for claim in (claim for claim in shape.volumes.unbound if not claim.shared):
            suits, otherwise = self._options_of(claim)
            usable = (suits & self._free)[self._stock.numbers] & (times[self._stock.rows] > 0)
            by_row = np.where(otherwise, times, np.bincount(self._stock.rows[usable], minlength=len(times)))
            in_all = len(np.unique(self._stock.numbers[usable])) + times[otherwise].sum()
            bound = min(bound, np.minimum(by_row, times).sum(), in_all)
        return float(bound)

    def traits(self) -> Iterator[Ints | Mask]:
        yield np.bincount(self._stock.rows, minlength=self._cluster.nodes.size).astype(bool) * np.arange(
            1, self._cluster.nodes.size + 1
        )
        yield from (self._options_of(claim)[1] for shape in self.shapes for claim in shape.volumes.unbound)

    def _choose(self, shape: Shape, pairs: Ints) -> list[Ints]:
        """For each claim, the volume that it takes on each row."""
        rows, numbers = self._stock.rows[pairs], self._stock.numbers[pairs]
        chosen: list[Ints] = []
        for claim in shape.volumes.unbound:
            usable = (self._options_of(claim)[0] & self._free)[numbers]
            for earlier in chosen:
                usable &= earlier[rows] != numbers
            chosen.append(np.full(self._cluster.nodes.size, _NONE))
            np.minimum.at(chosen[-1], rows[usable], numbers[usable])
        return chosen

    def _options_of(self, claim: UnboundClaim) -> tuple[Mask, Mask]:
        """The volumes of the stock that suit the claim, and the rows where it needs none of them."""
        if claim not in self._options:
            wanted, cluster = claim.wanted, self._cluster
            otherwise = _can_provision(cluster, wanted)
            if not wanted.selected_node and (reserved := cluster.volumes.volumes.get(("", claim.reserved))):
                otherwise = otherwise | reaching(cluster.nodes, reserved.reach.affinity)
            shopping = not (wanted.selected_node or claim.reserved)
            suits = [
                shopping
                and wanted.could_use(each)
                and wanted.access_modes <= each.access_modes
                and matches(wanted.selector, each.labels)
                for each in self._stock.volumes
            ]
            self._options[claim] = (np.array(suits, np.bool_), otherwise)
        return self._options[claim]
