"""A gang's place in the queue, and which of the gangs before it want the same nodes."""

from itertools import islice

import numpy as np

from extender.gangs.gang import Gang
from extender.ledger.nodes import Mask
from extender.objects.constraints import Constraints
from extender.objects.reasons import Reason, Trait
from extender.objects.shapes import required_of_the_whole
from extender.snapshot.replay import Replay

_MOST_NAMED = 3


class Queue:
    """A set of nodes is an integer with a bit for each, since every gang is compared with many others."""

    def __init__(self, replay: Replay) -> None:
        self.replay = replay
        self._wanted: dict[Gang, int] = {}
        self._admitted: dict[Constraints, int] = {}

    def with_place(self, gang: Gang, reason: Reason) -> Reason:
        if not self.replay.snapshot.sees_room or not self.replay.is_queued(gang):
            return reason
        ahead, wanted = self.replay.ahead_of(gang), self._nodes_wanted(gang)
        rivals = (other for other in reversed(ahead if wanted else ()) if self._nodes_wanted(other) & wanted)
        nearest = [f"{each.key.namespace}/{each.key.name}" for each in islice(rivals, _MOST_NAMED)]
        behind = {"queuedBehind": ", ".join(reversed(nearest))} if nearest else {}
        return reason.noting(queuePosition=len(ahead) + 1, **behind, **self.replay.why_overtaken(gang, ahead))

    def _nodes_wanted(self, gang: Gang) -> int:
        if gang not in self._wanted:
            wanted = 0
            if not (gang.cause and gang.cause.has(Trait.LASTING)):
                for constraints in {pod.constraints for pod in gang.members.waiting.values()}:
                    wanted |= self._nodes_admitted(constraints)
            if wanted and gang.spec and gang.members.bound:
                nodes, pod = self.replay.cluster.nodes, next(iter(gang.members.waiting.values()))
                for label in required_of_the_whole(gang.seat(pod).topology):
                    rows = nodes.rows(each.node for each in gang.members.bound.values() if nodes.get(each.node))
                    wanted &= _bits(nodes.domains(label).spread(rows))
            self._wanted[gang] = wanted
        return self._wanted[gang]

    def _nodes_admitted(self, constraints: Constraints) -> int:
        if constraints not in self._admitted:
            nodes = self.replay.cluster.nodes
            mask = nodes.live & nodes.selecting(constraints.selector)
            if constraints.node_affinity is not None:
                mask &= nodes.selecting_any(constraints.node_affinity)
            for tainted in nodes.untolerated(constraints.tolerations).values():
                mask &= ~tainted
            self._admitted[constraints] = _bits(mask)
        return self._admitted[constraints]


def _bits(mask: Mask) -> int:
    return int.from_bytes(np.packbits(mask).tobytes())
