"""What operators would find in the cluster once the user's files are applied."""

from collections.abc import Sequence
from functools import cached_property

from extender.fit.apiserver.stored import Stored
from extender.gangs.grouping import gang_key
from extender.ledger.nodes import NodeTable, parse_node
from extender.objects import kinds
from extender.objects.kinds import Kind, Raw
from extender.objects.pods import parse_pod
from extender.rules.node_affinity import selected_nodes
from extender.snapshot.snapshot import Snapshot
from extender.snapshot.survey import release_of
from extender.workloads.templates import at


class AppliedCluster:
    def __init__(self, snapshot: Snapshot, given: Sequence[tuple[Kind, Raw]]) -> None:
        self._snapshot, self._stored = snapshot, Stored(snapshot, given, [])
        self.scheduler_names = snapshot.config.scheduler_names
        release = release_of(snapshot.survey.server_version)
        self.minor_version = release[0] if release else None

    def serves(self, kind: Kind) -> bool:
        return kind.resource not in self._snapshot.survey.absent

    def sees(self, kind: Kind, namespace: str) -> bool:
        return self._snapshot.sees(kind, namespace)

    def find(self, kind: Kind, namespace: str, name: str) -> Raw | None:
        return self._stored.within(kind, namespace if kind.namespaced else "").get(name)

    def nodes_for(self, template: Raw) -> list[str]:
        nodes, constraints = self._nodes, parse_pod(template).constraints
        allowed = nodes.live & selected_nodes(nodes, constraints)
        for tainted in nodes.untolerated(constraints.tolerations).values():
            allowed &= ~tainted
        return sorted(node.name for node in nodes if allowed[nodes.index[node.name]])

    def declares_a_gang(self, template: Raw) -> bool:
        return gang_key(parse_pod({"metadata": at(template, "metadata")})) is not None

    @cached_property
    def _nodes(self) -> NodeTable:
        nodes = NodeTable()
        for raw in self._stored.within(kinds.NODES).values():
            nodes.put(parse_node(raw))
        return nodes
