"""Pod shapes as matrices, so that a few vector operations say how many of each shape a node could take.

Nodes that have the same room free and admit the same shapes are in one state, which is worked out once.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from extender.ledger.nodes import Floats, Ints, Mask, NodeTable
from extender.ledger.room import Room
from extender.objects.constraints import Constraints
from extender.policies.mix import MixEntry
from extender.policies.parts import PART, free_to_pack
from extender.policies.usage import fingerprint

# A device that is shared by the thousand, such as RDMA, would otherwise outweigh every GPU.
_MOST_COPIES = 32
# Single precision halves the time. The margin keeps an exact fit from being rounded down to a miss.
_ROUNDING_MARGIN = 1 + 1e-6
# A shape is not limited by a resource that it does not ask for, even where none of it is free.
_NEARLY_NONE, _UNLIMITED = 1e-6, 1e12


class Copies(NamedTuple):
    """How many pods would fit, in fractions, by shape and state."""

    by_devices: Floats
    by_rest: Floats  # cpu, memory and whatever else the shape asks for


class States(NamedTuple):
    rows: Ints  # one node in each state
    free: Ints  # by resource and state
    of_row: Ints  # the state of each row asked about
    taken: Ints  # what the pod in question would take, like `free`


class TypicalPods:
    """Valid until a node changes."""

    def __init__(self, shapes: Sequence[MixEntry], devices: Mapping[str, float], nodes: NodeTable) -> None:
        asked = [dict(shape.requests) for shape in shapes]
        names = set().union(*asked) - {"pods"}  # that limit seldom binds, and would tell like nodes apart
        self.devices = sorted(names & devices.keys())
        self.resources = self.devices + sorted(names - devices.keys())
        self.device_weights = np.array([devices[name] for name in self.devices])
        # A shape counts by how often it comes, and by the weightiest device that it asks for.
        self.importance = np.array(
            [shape.share * max(devices.get(name, 0) for name, _ in shape.requests) for shape in shapes]
        )
        self.cards = np.array([min([1, *(n / 1000 for name, n in it.items() if name.endswith(PART))]) for it in asked])
        self._per_unit = np.array(
            [
                [[_ROUNDING_MARGIN / each[name] if name in each else _UNLIMITED] for each in asked]
                for name in self.resources
            ],
            np.float32,
        )
        # For each class that is asked for in parts, its row and how often each shape asks so.
        self.parts = {
            place: self.importance * [name in each for each in asked]
            for place, name in enumerate(self.devices)
            if name.endswith(PART)
        }
        masks = {each: _admitting(nodes, each) for each in {shape.constraints for shape in shapes}}
        self.admits: Mask = np.array([masks[shape.constraints] for shape in shapes])
        self._node_class = fingerprint(np.zeros(nodes.size, np.int64), list(masks.values()))

    def states(self, room: Room, rows: Ints, taken: Mapping[str, Ints | int]) -> States:
        """`taken` is what a pod would take. Of shared cards that differs by row, and then it tells states apart."""
        free = np.array([free_to_pack(room, resource, rows) for resource in self.resources])
        # Nodes without a free device are all worth nothing, so they make one state.
        free *= (free[: len(self.devices)] > 0).any(axis=0)
        asked = [taken.get(resource, 0) for resource in self.resources]
        prints = fingerprint(self._node_class[rows], [*free, *(each for each in asked if not isinstance(each, int))])
        order = prints.argsort()
        prints = prints[order]
        is_first = np.concatenate(([True], prints[1:] != prints[:-1]))
        of_row = np.empty(len(rows), np.int64)
        of_row[order] = is_first.cumsum() - 1
        firsts = order[is_first]
        takes = np.empty((len(asked), len(firsts)), np.int64)
        for place, each in enumerate(asked):
            takes[place] = each if isinstance(each, int) else each[firsts]
        return States(rows[firsts], free.take(firsts, axis=1), of_row, takes)

    def prints(self, room: Room, rows: Ints) -> Ints:
        """By row. Nodes with the same print are in the same state, now or later."""
        return fingerprint(self._node_class[rows], [free_to_pack(room, name, rows) for name in self.resources])

    def stranded(self, free: Ints) -> Floats:
        """By state, what is left of shared cards, as far as the pods that ask for parts lack cpu or memory there."""
        lacking = self.copies(free).by_rest < 1
        cards = (free[place].clip(0) / 1000 * (its @ lacking) / its.sum() for place, its in self.parts.items())
        return sum(cards, np.zeros(free.shape[1]))

    def copies(self, free: Ints) -> Copies:
        limits = self._per_unit * np.maximum(free.astype(np.float32), _NEARLY_NONE)[:, np.newaxis]
        devices = len(self.devices)
        return Copies(
            limits[:devices].min(axis=0, initial=_MOST_COPIES), limits[devices:].min(axis=0, initial=_MOST_COPIES)
        )


def _admitting(nodes: NodeTable, constraints: Constraints) -> Mask:
    mask = nodes.selecting(constraints.selector)
    if constraints.node_affinity is not None:
        mask = mask & nodes.selecting_any(constraints.node_affinity)
    for tainted in nodes.untolerated(constraints.tolerations).values():
        mask = mask & ~tainted
    return mask
