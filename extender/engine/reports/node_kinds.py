"""The kinds of node in a few lines: enough to tell whether any could ever take a pod, and nothing of their use."""

from collections import defaultdict
from collections.abc import Collection, Generator, Hashable, Sequence

from extender.ledger.nodes import Node
from extender.objects.quantity import exact_quantity, is_device
from extender.objects.selectors import HOSTNAME, Taint
from extender.objects.tenant_views import NodeKind, Nodes
from extender.rules.taint_toleration import outage_of

_MOST_VALUES = 16  # of a label that is listed
_MOST_KINDS = 40
_MOST_BYTES = 24_000
_NODES_BETWEEN_PAUSES = 100


def node_kinds(nodes: Sequence[Node], devices: Collection[str]) -> Generator[None, None, list[Nodes]]:
    """Labels are left out, those with the most values first, until the list is short. It yields to pause."""
    values: defaultdict[str, set[str]] = defaultdict(set)
    holders: defaultdict[str, int] = defaultdict(int)
    for number, node in enumerate(nodes):
        if not number % _NODES_BETWEEN_PAUSES:
            yield None
        for key, value in node.labels.items():
            values[key].add(value)
            holders[key] += 1
    keys = [key for key in sorted(values) if key != HOSTNAME]
    common = {key: min(values[key]) for key in keys if len(values[key]) == 1 and holders[key] == len(nodes)}
    telling = [key for key in keys if key not in common and len(values[key]) <= _MOST_VALUES]
    telling.sort(key=lambda key: len(values[key]))
    while True:
        kinds = yield from _grouped(nodes, telling)
        counted = {name for kind in kinds for name in kind.allocatable}
        unlisted = (values.keys() - common.keys() - set(telling)) | (set(devices) - counted)
        found = Nodes(kinds=kinds, labels=common, unlisted=sorted(unlisted))
        if (kinds or not nodes) and len(found.model_dump_json()) <= _MOST_BYTES:
            return [found]
        if not telling:
            return []
        del telling[len(telling) * 3 // 4 :]


def _grouped(nodes: Sequence[Node], keys: Sequence[str]) -> Generator[None, None, list[NodeKind]]:
    """None if there are too many. Like machines differ a little in memory, and a kind has the most of any."""
    alike: defaultdict[Hashable, list[Node]] = defaultdict(list)
    most: defaultdict[Hashable, dict[str, int]] = defaultdict(dict)
    for number, node in enumerate(nodes):
        if not number % _NODES_BETWEEN_PAUSES:
            yield None
        room = dict(node.allocatable) | {name: amount for name, amount in node.capacity if is_device(name)}
        size = tuple(sorted((name, amount) for name, amount in room.items() if is_device(name) or name == "cpu"))
        kind = (size, _lasting_taints(node), *map(node.labels.get, keys))
        alike[kind].append(node)
        if len(alike) > _MOST_KINDS:
            return []
        most[kind] |= {name: amount for name, amount in room.items() if amount > most[kind].get(name, 0)}
    return [
        NodeKind(
            count=len(some),
            allocatable={name: exact_quantity(name, amount) for name, amount in sorted(most[kind].items())},
            labels={key: some[0].labels[key] for key in keys if key in some[0].labels},
            taints=[taint._asdict() for taint in _lasting_taints(some[0])],
        )
        for kind, some in sorted(alike.items(), key=lambda item: repr(item[0]))
    ]


def _lasting_taints(node: Node) -> tuple[Taint, ...]:
    return tuple(sorted(taint for taint in node.taints if not outage_of(taint)))
