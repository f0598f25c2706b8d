"""The measured load of nodes, which both load-aware policies score by."""

from collections.abc import Iterator

import numpy as np

from extender.ledger.nodes import Floats, Ints
from extender.objects.kinds import NODE_LOADS, NODE_METRICS, Key, Kind, Raw
from extender.objects.pods import Pod, parse_time
from extender.objects.quantity import amounts
from extender.objects.reasons import Code, Reason
from extender.objects.schema import FieldError
from extender.policies.base import Handle
from extender.policies.plugins.node_arrays import NodeArrays
from extender.policies.plugins.plugin import Plugin

RESOURCES = ("cpu", "memory")


class LoadAware(Plugin):
    scored_resources: tuple[str, ...] = RESOURCES

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle)
        self.source = handle.config.policies.load
        self.kinds = (NODE_LOADS,) if self.source.prometheus else (NODE_METRICS,)
        self.sheet = NodeArrays(self.cluster.nodes)
        self.sheet.declare("measured at", -np.inf)
        for resource in RESOURCES:
            self.sheet.declare((resource, "mean"), np.nan)
            self.sheet.declare((resource, "deviation"), 0.0)

    def store(self, kind: Kind, key: Key, raw: Raw) -> None:
        if "timestamp" not in raw:
            raise FieldError("it has no timestamp")
        place = self.sheet.place(key[1])
        self.sheet["measured at"][place] = parse_time(raw["timestamp"])
        usage = amounts(raw.get("usage"))
        for resource in RESOURCES:
            figures = raw.get(resource, {})
            self.sheet[resource, "mean"][place] = usage.get(resource, figures.get("mean", np.nan))
            self.sheet[resource, "deviation"][place] = figures.get("deviation", 0)

    def discard(self, kind: Kind, key: Key) -> None:
        self.sheet.drop(key[1])

    def mean(self, resource: str, rows: Ints) -> Floats:
        """In percent of the node's capacity; NaN where it is missing or stale."""
        places = self.sheet.by_row[rows]
        mean = self.sheet[resource, "mean"][places]
        if not self.source.prometheus:  # metrics.k8s.io gives amounts
            mean = 100 * mean / np.maximum(self.cluster.nodes.capacity[resource][rows], 1)
        return np.where(self._age(places) > self.source.stale_seconds, np.nan, mean)

    def deviation(self, resource: str, rows: Ints) -> Floats:
        return self.sheet[resource, "deviation"][self.sheet.by_row[rows]]

    def gaps(self, pod: Pod | None) -> Iterator[Reason]:
        places = self.sheet.by_row
        missing = np.all([np.isnan(self.sheet[name, "mean"][places]) for name in self.scored_resources], axis=0)
        if prometheus := self.source.prometheus:
            source = "Prometheus"
            remedy = (
                f"Check that {prometheus.url} can be reached and has the series {prometheus.cpu_series}, "
                f"with the node's name in the label {prometheus.node_label}."
            )
        else:
            source, remedy = "metrics.k8s.io", "Check `kubectl top nodes`, and that Gangway may list its nodes."
        yield from self.note_on_nodes(Code.POLICY_DATA_MISSING, missing, f"load from {source} is missing", remedy)
        stale = ~missing & (self._age(places) > self.source.stale_seconds)
        lack = f"load from {source} is older than {self.source.stale_seconds:g} s"
        yield from self.note_on_nodes(Code.POLICY_DATA_STALE, stale, lack, remedy)

    def _age(self, places: Ints) -> Floats:
        age: Floats = self.clock() - self.sheet["measured at"][places]
        return age
