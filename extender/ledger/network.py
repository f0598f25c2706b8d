"""How close nodes are to each other, as the labels of `topology.levels` tell."""

from collections.abc import Mapping, Sequence

import numpy as np

from extender.ledger.nodes import Domains, Ints, NodeTable
from extender.objects.disks import BETA_REGION, BETA_ZONE, REGION, ZONE

Levels = tuple[str, ...]
"""Node labels, narrowest first."""

_GEOGRAPHY = (ZONE, REGION, BETA_ZONE, BETA_REGION)


def levels_in_use(nodes: NodeTable, configured: Levels) -> Levels:
    """Those that some node has, but for a physical host's label where each node is a host of its own."""

    def groups_nodes(level: str) -> bool:
        ids, numbers = nodes.domains(level)
        return not level.endswith("-host") or len(numbers) < int(np.count_nonzero(ids >= 0))

    return nodes.derived(
        ("levels", configured), lambda: tuple(it for it in configured if it in nodes.label_keys and groups_nodes(it))
    )


def of_the_network(levels: Levels) -> Levels:
    """Racks and switches, without zones and regions."""
    return tuple(level for level in levels if level not in _GEOGRAPHY)


def nearest_domains(nodes: NodeTable, levels: Levels) -> Domains:
    """Each node's domain of the narrowest level that it has. Those that have none are one domain."""

    def narrowest(labels: Mapping[str, str]) -> str:
        return next((f"{level}={labels[level]}" for level in levels if level in labels), "")

    values = (narrowest(node.labels) if node else None for node in nodes.records)
    return nodes.derived(("nearest domains", levels), lambda: Domains.of(values))


def in_network_order(nodes: NodeTable, levels: Sequence[str], rows: Ints, after: int | None = None) -> Ints:
    """The order in which these rows enter each domain only once, beginning with those nearest to the row `after`."""
    keys = [rows] if after is None else [rows, rows != after]
    for level in levels:
        ids = nodes.domains(level).ids
        keys += [ids[rows]] if after is None else [ids[rows], ids[rows] != ids[after]]
    return np.lexsort(keys)
