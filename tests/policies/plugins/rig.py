"""A cluster and its policies with no engine around them, and a clock that a test moves."""

import numpy as np

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster, key_of
from extender.config import parse_config
from extender.objects import kinds
from extender.objects.pods import format_time
from extender.policies.base import Handle, ScoreRequest
from extender.policies.policy_set import PolicySet
from tests.kit.builders.policy_resources import NOW


class Rig:
    def __init__(self, policies, *objects, **config):
        self.now = NOW
        self.cluster = Cluster()
        self.ranking = PolicySet(Handle(parse_config({"policies": policies, **config}), self.cluster, lambda: self.now))
        self.policy = self.ranking.optional[0]
        self.put(*objects)

    def put(self, *objects):
        for raw in objects:
            if raw["kind"] == "Node":
                self.cluster.put(kinds.NODES, raw)
            elif raw["kind"] == "Pod":
                old, new = self.cluster.pods.get(raw["metadata"]["name"]), self.parse(raw)
                self.cluster.put_pod(new)
                self.ranking.pod_changed(old, new)
            for policy, kind in self._readers(raw):
                policy.put(kind, raw)

    def remove(self, raw):
        if raw["kind"] == "Node":
            self.cluster.remove(kinds.NODES, key_of(kinds.NODES, raw))
        elif raw["kind"] == "Pod":
            old = self.cluster.pods[raw["metadata"]["name"]]
            self.cluster.remove_pod(old)
            self.ranking.pod_changed(old, None)
        for policy, kind in self._readers(raw):
            policy.remove(kind, key_of(kind, raw))

    def bind(self, raw, node):
        """As the engine sees it: pending, placed by us, then confirmed by the watch."""
        self.put(raw)
        pod = self.cluster.pods[raw["metadata"]["name"]]
        self.cluster.ledger.place(pod, node)
        self.ranking.pod_changed(pod, pod)
        bound = raw | {"spec": raw["spec"] | {"nodeName": node}}
        self.put(bound)
        return bound

    def parse(self, raw):
        defaults = {"uid": raw["metadata"]["name"], "creationTimestamp": format_time(self.now)}
        return self.ranking.parse_pod(raw | {"metadata": defaults | raw["metadata"]})

    def scores(self, raw, by=None):
        """In the order in which the nodes came; None for no opinion."""
        pod = self.parse(raw)
        question = ScoreRequest(pod, pod.requests, self._rows(), self.cluster.ledger.room(), Scenario(self.cluster))
        scores = (by or self.policy).score(question)
        assert scores is None or ((scores >= 0) & (scores <= 100)).all()
        return None if scores is None else scores.tolist()

    def best(self, raw):
        return list(self.cluster.nodes.index)[np.argmax(self.scores(raw, by=self.ranking))]

    def refused(self, raw, *, in_gang=False):
        refusals = list(self.ranking.refusals(self.parse(raw), Scenario(self.cluster), in_gang=in_gang))
        return [name for name, row in self.cluster.nodes.index.items() if any(each.refused[row] for each in refusals)]

    def most_per_node(self, raw):
        limits = self.policy.most_per_node(self.parse(raw), Scenario(self.cluster))
        return None if limits is None else limits[self._rows()].tolist()

    def notes(self, raw=None):
        return [note.message for note in self.ranking.notes(raw and self.parse(raw))]

    def _rows(self):
        return self.cluster.nodes.rows(self.cluster.nodes.index)

    def _readers(self, raw):
        return [(each, kind) for each in self.ranking.optional for kind in each.kinds if kind.name == raw["kind"]]
