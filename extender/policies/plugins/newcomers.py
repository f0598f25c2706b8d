"""Pods that were placed too lately for a node's own report or metrics to show them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from extender.ledger.ledger import Ledger
from extender.objects.pods import Pod


@dataclass(slots=True)
class Newcomer:
    pod: Pod
    node: str
    since: float


class Newcomers:
    def __init__(self, ledger: Ledger, clock: Callable[[], float]) -> None:
        self._ledger = ledger
        self._clock = clock
        self._by_uid: dict[str, Newcomer] = {}
        self._by_node: dict[str, dict[str, Newcomer]] = {}

    def on(self, node: str) -> Collection[Newcomer]:
        """In the order of their arrival."""
        return self._by_node.get(node, {}).values()

    def track(self, old: Pod | None, new: Pod | None, *, young: float) -> list[str]:
        """The nodes whose newcomers changed. A pod first seen on a node is one if created under `young` s ago."""
        changed = []
        node = self._ledger.node_of(new.uid) if new else None
        if old and (known := self._by_uid.get(old.uid)):
            if new and node == known.node:
                known.pod = new
                return []
            self.forget(known)
            changed.append(known.node)
        if new and node and not (old and old.node):
            now = self._clock()
            since = now if old else min(new.created, now)
            if old or now - since < young:
                self._by_uid[new.uid] = self._by_node.setdefault(node, {})[new.uid] = Newcomer(new, node, since)
                changed.append(node)
        return changed

    def forget(self, newcomer: Newcomer) -> None:
        del self._by_uid[newcomer.pod.uid], self._by_node[newcomer.node][newcomer.pod.uid]
        if not self._by_node[newcomer.node]:
            del self._by_node[newcomer.node]
