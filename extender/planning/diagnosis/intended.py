"""The nodes that a pod is meant for, whatever state they are in and whoever runs on them."""

import shlex
from functools import cached_property

import numpy as np

from extender.ledger.nodes import Ints, Mask, NodeTable
from extender.ledger.room import UNCOUNTED, Room
from extender.objects.quantity import is_device
from extender.objects.reasons import some_of
from extender.objects.remedies import Step
from extender.objects.shapes import Shape
from extender.planning.diagnosis.cause import Cause, joined
from extender.planning.view import View
from extender.rules.node_affinity import selected_nodes
from extender.rules.registry import node_refusals, passing
from extender.rules.taint_toleration import OUTAGES, Outage, guards_control_plane, outage_of
from extender.rules.volume_binding import VolumeBinding
from extender.rules.volume_zone import VolumeZone

_MOST_IN_A_COMMAND = 8
_VOLUME_REACH = (VolumeBinding(), VolumeZone())


class Intended:
    """A node is meant for a pod if it has the pod's kinds of device, matches its selector and affinity, has no taint
    that sets it aside for others, and can reach the pod's volumes."""

    def __init__(self, shape: Shape, view: View, empty: Room) -> None:
        self.shape, self.nodes, self.empty = shape, view.scenario.nodes, empty
        self.cluster, nodes = view.scenario.cluster, self.nodes
        self.devices = [name for name, _ in shape.requests if is_device(name) and not empty.is_uncounted(name)]
        self.equipped = nodes.live
        for device in self.devices:
            self.equipped = self.equipped & (empty.capacity(device) > 0)
        self.selected = selected_nodes(nodes, shape.constraints)
        untolerated = nodes.untolerated(shape.constraints.tolerations)
        self.set_aside = {taint: mask for taint, mask in untolerated.items() if not outage_of(taint)}
        self.tolerated = nodes.live & ~self._any(list(self.set_aside.values()))
        self.admitted = self.equipped & self.selected & self.tolerated
        self.meant = self.admitted
        if shape.volumes.reach or shape.volumes.unbound:
            self.meant = self.meant & passing(nodes, node_refusals(shape, view.scenario.cluster, _VOLUME_REACH))
        self._outages = [(outage, mask) for taint, mask in untolerated.items() if (outage := outage_of(taint))]
        self.out = self._any([mask for _, mask in self._outages])
        self.up = self.meant & ~self.out

    def unhealthy(self, resource: str) -> Ints:
        """Devices that a node has, but does not offer."""
        offered = self.empty.allocatable(resource)
        return np.maximum(self.empty.capacity(resource) - offered, 0) if is_device(resource) else np.zeros_like(offered)

    def repaired(self, room: Room, resource: str) -> Ints:
        return room.free(resource) + self.unhealthy(resource) if resource in self.devices else room.free(resource)

    def times_if_repaired(self, room: Room) -> Ints:
        times = np.where(self.nodes.live, UNCOUNTED, 0)
        for resource, amount in self.shape.requests:
            np.minimum(times, self.repaired(room, resource) // amount, out=times)
        return np.maximum(times, 0)

    @cached_property
    def large_enough(self) -> Mask:
        mask = self.nodes.live
        for resource, amount in self.shape.requests:
            mask = mask & (self.repaired(self.empty, resource) >= amount)
        return mask

    def outages(self, among: Mask) -> list[tuple[Outage, Mask]]:
        """Each of these nodes that is down, under the worst of its states."""
        left, found = among & self.meant & ~self.up, []
        for outage in OUTAGES if left.any() else ():
            if (taken := left & self._any([mask for its, mask in self._outages if its is outage])).any():
                found.append((outage, taken))
                left = left & ~taken
        return found

    def down(self, among: Mask) -> Cause | None:
        if not (outages := self.outages(among)):
            return None
        texts = [f"{named(self.nodes, mask, 'is', 'are')} {outage.state}" for outage, mask in outages]
        needing: dict[Step, Mask] = {}
        for outage, mask in outages:
            needing[outage.remedy] = needing.get(outage.remedy, mask) | mask
        remedies = [_for_nodes(step, self.nodes, mask, by_name=len(needing) > 1) for step, mask in needing.items()]
        return Cause(joined(texts), remedies, may_pass=True)

    def scope(self, *, lasting: bool) -> str:
        """Words to follow "node" or "nodes", where a reader might wonder about the room on others.

        While waiting will do, the pod's own choice of nodes is not worth a word.
        """
        if (self.admitted & ~self.meant & self.large_enough).any():
            return " that can reach its volume"
        others = self.equipped & self.large_enough & lasting
        for taint, mask in self.set_aside.items():
            others = others & ~mask if guards_control_plane(taint) else others
        if taints := [str(taint) for taint, mask in self.set_aside.items() if (mask & others & self.selected).any()]:
            return f" without the taint{'s' * (len(taints) > 1)} {some_of(taints)}"
        if (others & ~self.selected).any():
            return f" that its {self.selecting} admits"
        return ""

    @property
    def selecting(self) -> str:
        constraints = self.shape.constraints
        parts = ["selector"] * bool(constraints.selector) + ["affinity"] * (constraints.node_affinity is not None)
        return f"node {' with its '.join(parts)}"

    def _any(self, masks: list[Mask]) -> Mask:
        mask: Mask = np.logical_or.reduce(masks) if masks else np.zeros(self.nodes.size, np.bool_)
        return mask


def _for_nodes(step: Step, nodes: NodeTable, mask: Mask, *, by_name: bool) -> Step:
    names = sorted(nodes.names[row] for row in np.flatnonzero(mask).tolist())
    clause = step.clause.format(named(nodes, mask) if by_name else "the node" + "s" * (len(names) > 1))
    return Step(step.by, clause, step.command.format(shlex.join(names)) if len(names) <= _MOST_IN_A_COMMAND else "")


def named(nodes: NodeTable, mask: Mask, of_one: str = "", of_several: str = "") -> str:
    """As in "node a is" or "nodes a and b are"."""
    names = [nodes.names[row] for row in np.flatnonzero(mask).tolist()]
    if len(names) == 1:
        return f"node {names[0]} {of_one}".rstrip()
    return f"nodes {joined(sorted(names)) if len(names) <= 3 else some_of(names)} {of_several}".rstrip()
