"""Writes down what happens to nodes, so that the next leader and the commands know of it too."""

import math
from dataclasses import dataclass

import numpy as np

from extender.cluster.suspicion import DAY, LONGEST_DAYS
from extender.engine.effects import Create, Delete
from extender.engine.env import Part
from extender.gangs.degraded import dead_nodes
from extender.ledger.nodes import Ints
from extender.objects.incidents import Cause, Incident
from extender.objects.selectors import CORDON

_SAME_SECONDS = 600  # within this time a repeat is the same incident
_STARTING_SECONDS = 600  # a new node is not ready, and has no devices yet
_BLIP_SECONDS = 120  # a device plugin or a detector that is restarted shows trouble for less
_MOST_OF_A_NODE = 4
_MOST = 5000


@dataclass(eq=False)
class Incidents(Part):
    """Trouble that a node shows is recorded when it ends. Until then the node itself is the record."""

    def __post_init__(self) -> None:
        self._suspicion = self.cluster.suspicion
        self._shown: dict[tuple[str, str], tuple[Incident, float]] = {}  # and since when; infinite if it was planned
        self._capacity: dict[str, Ints] = {}
        self._version = self._layout = -1

    def take_over(self) -> None:
        self._shown, self._capacity, self._version = {}, {}, -1
        self.watch_nodes(inherited=True)
        for incident in self._suspicion.unrecorded.values():
            self.outbox.emit(Create(incident.ref, incident.as_object()))
        self._delete_the_oldest()

    def record(self, node: str, cause: Cause, message: str) -> None:
        self._record_all([Incident(node, cause, self.timers.now(), message)])

    def watch_nodes(self, *, inherited: bool = False) -> bool:
        nodes, now = self.cluster.nodes, self.timers.now()
        if self._version == nodes.version:
            return False
        self._version = nodes.version
        dead = (Incident(name, Cause.DEAD, math.inf, "it stopped answering") for name in dead_nodes(nodes))
        shown = self._suspicion.ongoing | {(each.node, each.cause): each for each in dead}
        for key, incident in shown.items():
            if key not in self._shown:
                since = math.inf if self._is_planned(incident.node) else -math.inf if inherited else now
                self._shown[key] = (incident, since)
        # A broken node is often deleted, and comes back under its name.
        ended = [self._shown.pop(key) for key in list(self._shown) if key not in shown and key[0] in nodes.index]
        for key in [key for key in self._shown if key not in shown][:-_MOST]:
            del self._shown[key]
        real = [it for it, since in ended if now - since >= (0 if it.cause is Cause.DEAD else _BLIP_SECONDS)]
        self._record_all([*(each._replace(at=now) for each in real), *self._vanished_devices()])
        return True

    def _is_planned(self, name: str) -> bool:
        """What happens to a node that is starting, or that an administrator has taken out of use, is no fault."""
        node = self.cluster.nodes.get(name)
        assert node
        is_new = self.timers.now() < node.created + _STARTING_SECONDS
        return is_new or CORDON in node.taints or node.maintenance == 0

    def _vanished_devices(self) -> list[Incident]:
        """A card that falls off the bus is no longer counted at all. When most go, the node was set up anew."""
        nodes, before, found = self.cluster.nodes, self._capacity, []
        self._capacity = {resource: nodes.capacity[resource].copy() for resource in nodes.devices}
        for resource, has in self._capacity.items() if self._layout == nodes.layout else ():
            had = before.get(resource, has)
            for row in np.flatnonzero((has < had) & (2 * has > had) & nodes.live).tolist():
                if not self._is_planned(name := nodes.names[row]):
                    message = f"it went from {had[row]} to {has[row]} {resource}"
                    found.append(Incident(name, Cause.LOST_DEVICE, self.timers.now(), message))
        self._layout = nodes.layout
        return found

    def _record_all(self, incidents: list[Incident]) -> None:
        if not (incidents and self.config.faults.suspect_nodes):
            return
        lately = self.timers.now() - _SAME_SECONDS
        known = {(each.node, each.cause) for each in self._suspicion if each.at > lately}
        if new := [each.named() for each in incidents if (each.node, each.cause) not in known]:
            for incident in new:
                self._suspicion.add(incident)
                self.outbox.emit(Create(incident.ref, incident.as_object()))
            self._delete_the_oldest()

    def _delete_the_oldest(self) -> None:
        expired = self.timers.now() - LONGEST_DAYS * DAY
        of_node: dict[str, int] = {}
        for number, incident in enumerate(sorted(self._suspicion, key=lambda each: -each.at)):
            of_node[incident.node] = of_node.get(incident.node, 0) + 1
            if number >= _MOST or of_node[incident.node] > _MOST_OF_A_NODE or incident.at < expired:
                self._suspicion.changed(("", incident.name))
                if incident.uid:
                    self.outbox.emit(Delete(incident.ref))
