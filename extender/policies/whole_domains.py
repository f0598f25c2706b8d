"""Which nodes lie on a rack that nothing has broken into yet. Packing takes those last, so that a gang finds one."""

import numpy as np

from extender.ledger.network import Levels, levels_in_use, nearest_domains, of_the_network
from extender.ledger.nodes import Ints, Mask
from extender.ledger.room import Room

_CPU_OF_DAEMONS = 0.25  # of a node; more than this is somebody's work


def on_whole_domains(room: Room, configured: Levels) -> Mask | None:
    """By row. None where the nodes have no level below a zone."""
    nodes = room.nodes
    if not (levels := of_the_network(levels_in_use(nodes, configured))):
        return None
    domains = nearest_domains(nodes, levels)
    has_devices, in_use = np.zeros(nodes.size, np.bool_), np.zeros(nodes.size, np.bool_)
    for resource in nodes.devices:
        has_devices |= (allocatable := room.allocatable(resource)) > 0
        in_use |= room.free(resource) < allocatable
    in_use |= ~has_devices & is_work(room, room.allocatable("cpu") - room.free("cpu"))
    has_a_level: Mask = domains.ids != domains.numbers.get("", -1)
    return has_a_level & ~domains.spread(in_use)


def is_work(room: Room, cpu: Ints | int) -> Mask:
    return cpu > _CPU_OF_DAEMONS * room.allocatable("cpu")
