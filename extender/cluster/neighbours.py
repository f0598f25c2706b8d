"""Which nodes hold pods that attract or repel others, kept up to date so that planning need not scan all pods."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from extender.cluster.constraints import HostPort
from extender.cluster.pods import Pod
from extender.cluster.selectors import PodTerm

_Key = TypeVar("_Key", bound=Hashable)
_MOST_TRACKED_TERMS = 64


class Neighbours:
    def __init__(self, occupants: Callable[[], Iterable[tuple[Pod, str]]]) -> None:
        self._occupants = occupants
        self._ports: dict[HostPort, Counter[str]] = {}
        self._repelling: dict[PodTerm, Counter[str]] = {}
        self._selected: dict[PodTerm, Counter[str]] = {}  # for the terms asked about lately

    def count(self, pod: Pod, node: str, sign: int) -> None:
        for port in pod.constraints.ports:
            _count(self._ports, port, node, sign)
        for term in pod.constraints.anti_affinity:
            _count(self._repelling, term, node, sign)
        for term, nodes in self._selected.items():
            if term.selects(pod.namespace, pod.labels):
                _bump(nodes, node, sign)

    def using_port(self, port: HostPort) -> Iterator[str]:
        return (node for used, nodes in self._ports.items() if used.collides(port) for node in nodes)

    def repelling(self, pod: Pod) -> Iterator[tuple[str, Iterable[str]]]:
        """The topology key and the nodes of each anti-affinity that others have against this pod."""
        for term, nodes in self._repelling.items():
            if term.selects(pod.namespace, pod.labels):
                yield term.topology_key, nodes

    def selected_by(self, term: PodTerm) -> Iterable[str]:
        nodes = self._selected.pop(term, None)
        if nodes is None:
            nodes = Counter(node for pod, node in self._occupants() if term.selects(pod.namespace, pod.labels))
            if len(self._selected) >= _MOST_TRACKED_TERMS:
                del self._selected[next(iter(self._selected))]
        self._selected[term] = nodes
        return nodes


def _count(index: dict[_Key, Counter[str]], key: _Key, node: str, sign: int) -> None:
    _bump(index.setdefault(key, Counter()), node, sign)
    if not index[key]:
        del index[key]


def _bump(nodes: Counter[str], node: str, sign: int) -> None:
    nodes[node] += sign
    if not nodes[node]:
        del nodes[node]
