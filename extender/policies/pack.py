"""The default strategy: place a pod where it costs future pods the least room, and the scarcest room last.

A node's worth to a shape is the number of such pods that it could still take, so a placement that leaves
devices without cpu or memory, or breaks up a whole node, shows as a loss. Each shape's loss is priced by how
often it comes and by how little of the cluster's free devices it can use. That price keeps the only nodes
that suit a rare large pod, or a pod that needs one model, until nothing else is left.
"""

import numpy as np

from extender.ledger.nodes import Floats, Ints
from extender.objects.constraints import Constraints
from extender.objects.quantity import as_requests
from extender.objects.selectors import Toleration
from extender.policies.base import ScoreRequest
from extender.policies.demand import Copies, States, TypicalPods
from extender.policies.descent import Descent
from extender.policies.mix import MixEntry
from extender.policies.parts import PART, all_to_pack
from extender.policies.usage import fingerprint

# At 1, rare large pods lose their nodes to common ones; at 2, devices are stranded to keep room for them.
_SCARCITY_EXPONENT = 4 / 3
# A node that is short of cpu for a row of one shape can still take one beside leaner pods, so devices keep
# this part of their worth as long as one pod fits.
_MIXING_CREDIT = 0.25
_POLLED_STATES = 256
# A few open nodes give a choice of fits, but many leave nothing for a gang. So to open one more costs this
# much, times the share of free devices that already lie on partly used nodes.
_BREAKING_COST = 3

# Large pods and gang members are expected before any has been seen: this share of pods is taken to want all
# devices of some kind of node, and most of its cpu and memory.
_WHOLE_NODE_SHARE = 0.03
_WHOLE_NODE_COMPUTE = 0.8
_MOST_NODE_KINDS = 12
_ON_ANY_NODE = Constraints(tolerations=(Toleration(),))


class Pack(Descent):
    name = "pack"
    cost_of_waste = 100  # so the card comes first, and the node decides between like cards
    cost_of_stranding = 3

    def worth(self, demand: TypicalPods, free: Ints) -> Floats:
        return _pods_that_fit(demand.copies(free))

    def prices(self, demand: TypicalPods, states: States) -> Floats:
        polled, nodes_in_state = _poll(np.bincount(states.of_row))
        copies = demand.copies(states.free[:, polled])
        admits = demand.admits[:, states.rows[polled]]
        usable = np.einsum("sn,n->s", _pods_that_fit(copies) * admits, nodes_in_state)
        if_pooled = np.einsum("sn,n->s", copies.by_devices, nodes_in_state)
        scarcity = np.divide(if_pooled, usable, out=np.zeros(len(usable)), where=usable > 0)
        # A share counts for its part of a card, or room for twenty small ones would outweigh a whole node.
        prices: Floats = demand.importance * demand.cards * scarcity**_SCARCITY_EXPONENT
        return prices

    def surcharge(self, question: ScoreRequest) -> Floats:
        devices = self.weighted_devices(question.requests)
        total_weight = sum(weight for _, _, weight in devices)
        charge = np.zeros(len(question.rows))
        for resource, amount, weight in devices:
            free = np.maximum(question.room.free(resource), 0)
            whole = free == question.room.allocatable(resource)
            scattered = 1 - (free @ whole) / max(free.sum(), 1)
            broken = (whole & (free > amount))[question.rows]
            charge += broken * (_BREAKING_COST * scattered * weight / total_weight)
        return charge

    def shapes(self, devices: dict[str, float]) -> list[MixEntry]:
        whole = self.cluster.nodes.derived((self, *devices), lambda: self._whole_nodes(list(devices)))
        return super().shapes(devices) + whole

    def _whole_nodes(self, devices: list[str]) -> list[MixEntry]:
        resources = ["cpu", "memory", *(name for name in devices if not name.endswith(PART))]
        sizes = np.array([all_to_pack(self.cluster.ledger.unused_room(), resource) for resource in resources])
        sizes = sizes[:, sizes[2:].any(axis=0)]
        if not sizes.size:
            return []
        # Nodes of one kind differ a little in what they keep for the system.
        rough = np.round(4 * np.log2(sizes[:2] + 1)).astype(np.int64)
        kinds = fingerprint(np.zeros(sizes.shape[1], np.int64), [*rough, *sizes[2:]])
        _, firsts, counts = np.unique(kinds, return_index=True, return_counts=True)
        sizes[:2] = sizes[:2] * _WHOLE_NODE_COMPUTE
        held = counts * sizes[2:, firsts].sum(axis=0)
        return [
            MixEntry(
                as_requests(dict(zip(resources, sizes[:, firsts[kind]].tolist(), strict=True))),
                _WHOLE_NODE_SHARE * held[kind] / held.sum(),
                _ON_ANY_NODE,
            )
            for kind in np.argsort(-held, kind="stable")[:_MOST_NODE_KINDS]
        ]


def _poll(nodes_in_state: Ints) -> tuple[Ints, Ints]:
    """The common states and a sample of the rest, each with the number of nodes that it stands for."""
    order = np.argsort(-nodes_in_state, kind="stable")
    common, rest = order[:_POLLED_STATES], order[_POLLED_STATES:]
    stride = len(rest) // _POLLED_STATES + 1
    sample = rest[::stride]
    stands_for = np.concatenate((nodes_in_state[common], stride * nodes_in_state[sample]))
    return np.concatenate((common, sample)), stands_for


def _pods_that_fit(copies: Copies) -> Floats:
    by_devices = np.floor(copies.by_devices)
    by_all = np.minimum(by_devices, copies.by_rest)
    pods: Floats = (_MIXING_CREDIT * by_devices + (1 - _MIXING_CREDIT) * by_all) * (by_all >= 1)
    return pods
