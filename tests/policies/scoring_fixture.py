"""A cluster and its ranking with no engine around them, to ask where a strategy puts pods."""

from itertools import count

import numpy as np

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.config import parse_config
from extender.objects import kinds
from extender.policies.base import Handle, ScoreRequest
from extender.policies.policy_set import PolicySet


class ScoringFixture:
    def __init__(self, *nodes, **scoring):
        self.cluster = Cluster()
        self.ranking = PolicySet(Handle(parse_config({"scoring": scoring}), self.cluster, lambda: 0.0))
        self._uids = count()
        self.add(*nodes)

    def add(self, *nodes):
        for node in nodes:
            self.cluster.put(kinds.NODES, node)

    def see(self, raw, times=1):
        """Pods that appear in the cluster; those that name a node take its room."""
        for _ in range(times):
            pod = self.ranking.parse_pod(raw | {"metadata": raw["metadata"] | {"uid": str(next(self._uids))}})
            self.cluster.put_pod(pod)
            self.ranking.pod_changed(None, pod)
        return pod

    def scores(self, raw):
        return self._scores(self.ranking.parse_pod(raw))

    def best(self, raw):
        scores = self.scores(raw)
        top = max(scores.values())
        (winner,) = (name for name, score in scores.items() if score == top)
        return winner

    def place(self, raw):
        pod = self.see(raw)
        scores = self._scores(pod)
        if not scores:
            return None
        node = max(scores, key=scores.get)
        self.cluster.ledger.place(pod, node)
        return node

    def _scores(self, pod):
        nodes, room = self.cluster.nodes, self.cluster.ledger.room()
        rows = np.flatnonzero(room.fits(pod.requests) & nodes.selecting(pod.constraints.selector))
        if not len(rows):
            return {}
        scores = self.ranking.score(ScoreRequest(pod, pod.requests, rows, room, Scenario(self.cluster)))
        assert ((scores >= 0) & (scores <= 100)).all()
        return {nodes.names[row]: score for row, score in zip(rows, scores, strict=True)}
