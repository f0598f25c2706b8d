"""NodeVolumeLimits: a node can have only so many disks of each CSI driver attached."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain

import numpy as np

from extender.cluster.scenario import Scenario
from extender.ledger.nodes import Ints, Mask
from extender.ledger.room import UNCOUNTED
from extender.objects import kinds
from extender.objects.disks import Disk
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason
from extender.objects.remedies import ADD_NODES, WAIT_FOR_PODS, any_of, by_owner
from extender.objects.shapes import Demand, Shape
from extender.objects.volumes import Volumes
from extender.policies.base import Refusal
from extender.rules.base import Blockers, Relation, Rule
from extender.rules.versions import ATTACHMENTS_COUNT_FROM, minor

_AT_LIMIT = Reason(
    Code.ATTACH_LIMIT,
    "node has as many volumes attached as its CSI driver allows",
    remedy=any_of(WAIT_FOR_PODS, ADD_NODES, by_owner("mount fewer volumes")),
)


class NodeVolumeLimits(Rule):
    def refusals(self, shape: Shape, scenario: Scenario, demand: Demand) -> Iterator[Refusal]:
        if shape.volumes.disks and scenario.cluster.volumes.csi_nodes:
            yield Refusal(~_Attached([shape], scenario).open_to(shape), _AT_LIMIT)

    def doubt(self, shape: Shape, scenario: Scenario) -> str | None:
        cluster = scenario.cluster
        needed = [kinds.CSI_NODES] + [kinds.ATTACHMENTS] * (minor(cluster) >= ATTACHMENTS_COUNT_FROM)
        unread = shape.volumes.disks and not cluster.unread.isdisjoint(needed)
        return "a volume to attach, and the nodes' attach limits cannot be read" if unread else None

    def relation(self, demand: Demand, scenario: Scenario) -> Relation | None:
        shapes = [shape for shape in demand if shape.volumes.disks]
        return _Attached(shapes, scenario) if shapes and scenario.cluster.volumes.csi_nodes else None

    def blockers(self, placed: Mapping[Shape, Ints], scenario: Scenario) -> Iterator[Blockers]:
        shapes, volumes = [shape for shape in placed if shape.volumes.disks], scenario.cluster.volumes
        attached, wanted = _Attached(shapes, scenario.perhaps_without()), set()
        for shape in shapes:
            for row in np.repeat(np.arange(len(placed[shape])), placed[shape]).tolist():
                attached.add(shape, row, 1)
                wanted |= {(row, disk.driver) for disk in shape.volumes.disks}
        for row, driver in sorted(wanted):
            if (excess := -attached.spare[driver][row]) > 0:
                leaving = (each for each, stays in scenario.occupants(scenario.nodes.names[row]) if not stays)
                pods = [
                    each
                    for each in leaving
                    if isinstance(each, Pod) and any(disk.driver == driver for disk in _disks(each, volumes))
                ]
                yield Blockers(pods, min(int(excess), len(pods)))


def _disks(occupant: Pod | Shape, volumes: Volumes) -> Collection[Disk]:
    if isinstance(occupant, Shape):
        return occupant.volumes.disks
    claimed = (volumes.disk_of(occupant.namespace, name) for name in occupant.pvcs)
    return set(filter(None, chain(claimed, (each.disk for each in occupant.constraints.disks))))


class _Attached(Relation):
    """Listing a node's disks is slow. It is done only where a rough count of its volumes comes near the limit."""

    def __init__(self, shapes: Collection[Shape], scenario: Scenario) -> None:
        cluster = scenario.cluster
        self.shapes, self._scenario, self._volumes = set(shapes), scenario, cluster.volumes
        self._attachments = self._attachments_by_row() if minor(cluster) >= ATTACHMENTS_COUNT_FROM else {}
        rough = np.zeros(cluster.nodes.size, np.int64)
        counts = cluster.ledger.neighbours.volume_counts
        rough[list(counts)] = list(counts.values())
        rough[list(self._attachments)] += np.array([len(each) for each in self._attachments.values()], np.int64)
        for shape, node in scenario.added:
            rough[cluster.nodes.row(node)] += len(shape.volumes.disks)
        self._limits = {disk.driver: self._limits_of(disk.driver) for shape in shapes for disk in shape.volumes.disks}
        self.spare = {driver: limits - rough for driver, limits in self._limits.items()}  # exact for the listed rows
        self._listed: dict[int, Counter[Disk]] = {}
        self._is_listed = np.zeros(len(rough), np.bool_)

    def open_to(self, shape: Shape) -> Mask:
        mask = self._scenario.nodes.live.copy()
        for driver, count in Counter(disk.driver for disk in shape.volumes.disks).items():
            for row in np.flatnonzero((self.spare[driver] < count) & ~self._is_listed & mask).tolist():
                self._list(row)
            short = self.spare[driver] < count
            shared = [disk for disk in shape.volumes.disks if disk.driver == driver and disk.handle]
            for row in np.flatnonzero(short & mask).tolist() if shared else ():
                new = count - sum(self._listed[row][disk] > 0 for disk in shared)
                short[row] = new > max(0, self.spare[driver][row])
            mask &= ~short
        return mask

    def add(self, shape: Shape, row: int, sign: int) -> None:
        self._count(self._list(row), row, shape.volumes.disks, sign)

    def reason(self, shape: Shape) -> Reason:
        return replace(_AT_LIMIT, text="the nodes cannot attach all of the members' volumes")

    def capacity(self, shape: Shape, times: Ints) -> float:
        for driver, count in Counter(disk.driver for disk in shape.volumes.disks if not disk.handle).items():
            for row in np.flatnonzero((self.spare[driver] < count * times) & (times > 0) & ~self._is_listed).tolist():
                self._list(row)
            times = np.clip(self.spare[driver] // count, 0, times)
        return float(times.sum())

    def traits(self) -> Iterator[Ints]:
        yield from self._limits.values()
        rough = np.logical_or.reduce([self.spare[driver] != limits for driver, limits in self._limits.items()])
        yield rough * np.arange(1, len(rough) + 1)

    def _list(self, row: int) -> Counter[Disk]:
        if row not in self._listed:
            self._listed[row], self._is_listed[row] = Counter(), True
            scenario, name = self._scenario, self._scenario.nodes.names[row]
            # The attachments of pods that are thought away would go with them.
            used = {
                disk for pod in scenario.cluster.ledger.residents(name).values() for disk in _disks(pod, self._volumes)
            }
            left_over = Counter(disk.driver for disk in self._attachments.get(row, set()) - used)
            for driver, limits in self._limits.items():
                self.spare[driver][row] = limits[row] - left_over[driver] * (not scenario.is_emptied)
            for occupant, stays in scenario.occupants(name):
                self._count(self._listed[row], row, _disks(occupant, self._volumes) if stays else (), 1)
        return self._listed[row]

    def _count(self, users: Counter[Disk], row: int, disks: Iterable[Disk], sign: int) -> None:
        for disk in disks:
            users[disk] += sign
            if disk.driver in self.spare and (not disk.handle or users[disk] == (sign > 0)):
                self.spare[disk.driver][row] -= sign

    def _limits_of(self, driver: str) -> Ints:
        nodes, csi_nodes = self._scenario.nodes, self._volumes.csi_nodes

        def compute() -> Ints:
            found = (csi_nodes.get(("", name)) for name in nodes.names)
            return np.array([each.limits.get(driver, UNCOUNTED) if each else UNCOUNTED for each in found], np.int64)

        return self._volumes.derived(kinds.CSI_NODES, ("limits", driver), nodes.version, compute)

    def _attachments_by_row(self) -> dict[int, set[Disk]]:
        cluster = self._scenario.cluster

        def compute() -> dict[int, set[Disk]]:
            by_row: dict[int, set[Disk]] = {}
            for node, driver, name in self._volumes.attachments.values():
                volume = self._volumes.volumes.get(("", name))
                if volume and volume.disk and not volume.reach.plugin and node in cluster.nodes.index:
                    by_row.setdefault(cluster.nodes.index[node], set()).add(Disk(driver, volume.disk.handle))
            return by_row

        return self._volumes.derived(
            kinds.ATTACHMENTS, "by row", (cluster.nodes.version, cluster.shapes_version), compute
        )
