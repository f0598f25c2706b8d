"""The reference's filters as the scheduler's, so that a mistake in Gangway's rules is not made on both sides."""

import numpy as np

from extender.objects import kinds
from extender.simulate.scheduler import ModelScheduler
from tests.kit.dra.world import DeviceWorld, SchedulersCache
from tests.kit.model import DRA_KINDS
from tests.kit.model.part import Part
from tests.kit.reference.objects import dig, name_of
from tests.kit.reference.world import World, depends_on_neighbours, is_live, on, priority_of, takes_room, uid_of

FILTERED_BY = (kinds.NODES, kinds.PODS, kinds.VOLUMES, kinds.VOLUME_CLAIMS)


def world_of(model, with_devices=DeviceWorld):
    """What the API server has."""
    world, read = (with_devices, (*FILTERED_BY, *DRA_KINDS)) if model.devices else (World, FILTERED_BY)
    return world([raw for kind in read for raw in model.api.objects(kind)])


def cache_of(model):
    return world_of(model, SchedulersCache)


def assumed_in(model):
    """The pods with an open bind call, on their nodes."""
    nodes = {pod.uid: node for pod, node in model.calls.values()}
    pods = model.api.objects(kinds.PODS) if nodes else ()
    return [on(nodes[uid_of(raw)], raw) for raw in pods if uid_of(raw) in nodes and not takes_room(raw)]


class ReferenceFilters(Part):
    def __init__(self, model, except_in=None):
        """The pods of the namespace `except_in` are too large for the reference."""
        super().__init__(model)
        self._except_in, model.filters = except_in, self
        self.last_seen = {}  # by pod: the cluster and the assumed pods when it was last filtered for

    def feasible(self, pod):
        """A node must pass both with and without the pods of no lower priority that are nominated to it."""
        model = self.model
        if pod.namespace == self._except_in:
            return ModelScheduler.feasible(model, pod)
        raw, cache, assumed = self.raw(pod), cache_of(model), assumed_in(model)
        self.last_seen[pod.uid] = cache, assumed
        world, placed = cache.plus(assumed), {pod.uid, *map(uid_of, assumed)}
        nominees = [
            on(node, other)
            for other in cache.all("Pod")
            if (node := dig(other, "status", "nominatedNodeName"))
            and model.is_nominee(uid_of(other))
            and uid_of(other) not in placed
            and is_live(other)
            and priority_of(other) >= priority_of(raw)
        ]
        mask = np.zeros(model.view.nodes.size, bool)
        for node in world.all("Node"):
            here = [other for other in nominees if other["spec"]["nodeName"] == name_of(node)]
            passes = world.allows(raw, node) and (not here or world.plus(here).allows(raw, node))
            mask[model.view.nodes.index[name_of(node)]] = passes
        return mask

    def observe(self, changes):
        """The affinity and spread plugins have their pods tried again when a node or a bound pod changes."""
        if any(kind == kinds.NODES or dig(raw, "spec", "nodeName") for kind, raw, _ in changes):
            self.model.wake(lambda raw: depends_on_neighbours(raw) or "affinity" in raw["spec"])
