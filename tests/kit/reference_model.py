"""The model scheduler with the reference's filters in place of Gangway's, which also notices a spinning engine."""

import numpy as np

from extender.objects import kinds
from tests.kit.model import Model
from tests.kit.reference.objects import dig, name_of
from tests.kit.what_if import World, depends_on_neighbours, is_live, on, priority_of, takes_room, uid_of

FILTERED_BY = (kinds.NODES, kinds.PODS, kinds.VOLUMES, kinds.VOLUME_CLAIMS)
_MOST_STEPS_IN_A_SECOND = 10_000


class Broken(AssertionError):
    """An invariant does not hold."""


def require(condition, invariant):
    if not condition:
        raise Broken(invariant)


class WatchedModel(Model):
    """Fails where a spinning engine would hang the test."""

    def __init__(self, config):
        self._second = self._steps = 0
        super().__init__(config)

    def step(self):
        second = int(self.clock.now)
        self._second, self._steps = second, self._steps + 1 if second == self._second else 0
        require(self._steps < _MOST_STEPS_IN_A_SECOND, "no spinning: the engine works on while no time passes")
        return super().step()


class ReferenceModel(WatchedModel):
    def world(self):
        """What the API server has."""
        return World([raw for kind in FILTERED_BY for raw in self.api.objects(kind)])

    def assumed(self):
        """The pods with an open bind call, on their nodes."""
        nodes = {pod.uid: node for pod, node in self.calls.values()}
        unbound = (raw for raw in self.api.objects(kinds.PODS) if not takes_room(raw))
        return [on(nodes[uid_of(raw)], raw) for raw in unbound if uid_of(raw) in nodes]

    def feasible(self, pod):
        """A node must pass both with and without the pods of no lower priority that are nominated to it."""
        raw, assumed = self.get(pod.name), self.assumed()
        world, placed = self.world().plus(assumed), {pod.uid, *map(uid_of, assumed)}
        nominees = [
            on(node, other)
            for other in self.api.objects(kinds.PODS)
            if (node := dig(other, "status", "nominatedNodeName"))
            and uid_of(other) in self._nominees
            and uid_of(other) not in placed
            and is_live(other)
            and priority_of(other) >= priority_of(raw)
        ]
        mask = np.zeros(self.view.nodes.size, bool)
        for node in world.all("Node"):
            here = [other for other in nominees if other["spec"]["nodeName"] == name_of(node)]
            passes = world.allows(raw, node) and (not here or world.plus(here).allows(raw, node))
            mask[self.view.nodes.index[name_of(node)]] = passes
        return mask

    def _observe(self):
        """The affinity and spread plugins have their pods tried again when a node or a bound pod changes."""
        changed = any(kind == kinds.NODES or dig(raw, "spec", "nodeName") for kind, raw, _ in self.api.changes)
        super()._observe()
        for raw in self.api.objects(kinds.PODS) if changed else ():
            if uid_of(raw) in self._asleep and (depends_on_neighbours(raw) or "affinity" in raw["spec"]):
                self._wake(uid_of(raw))
