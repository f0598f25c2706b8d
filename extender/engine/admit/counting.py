"""How many pods of a shape the free room could take, so that most of a long queue is passed over without a plan."""

from collections.abc import Hashable, Sequence

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.ledger.holds import Hold, Tier
from extender.objects.shapes import Shape
from extender.rules.registry import node_refusals, passing


class Capacities:
    """Each count is kept until `clear`. Room that is taken meanwhile only makes it too high, which costs a plan."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._counts: dict[Hashable, int] = {}

    def clear(self) -> None:
        self._counts.clear()

    def of(self, shape: Shape, tier: Tier, without: Sequence[Hold] = (), *, preempting: bool = False) -> int:
        key = (shape, tier, preempting, *without)
        if key not in self._counts:
            cluster = self._cluster
            allowed = passing(cluster.nodes, node_refusals(shape, cluster))
            scenario = Scenario(cluster, tier).opening(without)
            room = (scenario.perhaps_without(below=tier.priority) if preempting else scenario).room
            self._counts[key] = int(room.replicas_that_fit(shape.requests)[allowed].sum())
        return self._counts[key]
