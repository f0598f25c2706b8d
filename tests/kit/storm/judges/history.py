"""What is stored of the past agrees with a count from the API server's own changes, whatever was killed or failed."""

import base64
import gzip
import json
from collections import Counter

from extender.objects import kinds
from tests.kit.model.history import KeptHistory
from tests.kit.model.part import Part
from tests.kit.reference.objects import dig, name_of, namespace_of
from tests.kit.reference.world import gpus_of, takes_room, uid_of
from tests.kit.storm.findings import Check
from tests.kit.storm.judges.knowledge import is_odd

GPU = "nvidia.com/gpu"


class HistoryJudge(Part):
    def __init__(self, model, dice, require):
        super().__init__(model)
        self._require = require
        self._bound, self._seconds, self._nodes, self._ran = {}, Counter(), set(), set()
        self._doubt, self._is_late, self._looked_at, self._most_gpus = 0, False, model.clock.now, 0
        self.kept = model.plug(KeptHistory(model, standby=True))
        self.failure_rate = lambda: 0
        self.kept.store.fault = lambda: dice.random() < self.failure_rate() and dice.choice(["refused", "reply lost"])

    def before_step(self):
        now = self.model.clock.now
        for namespace, node, gpus in self._bound.values() if now > self._looked_at else ():
            self._seconds[namespace] += gpus * (now - self._looked_at) * (node in self._nodes)
        # While the watch is late, Gangway cannot know who holds what.
        self._doubt += (now - self._looked_at) * self._most_gpus * self._is_late
        self._looked_at, self._is_late = now, bool(self.model.unwatched)

    def observe(self, changes):
        """A pod on a node that has gone holds nothing."""
        for kind, raw, deleted in changes:
            if kind == kinds.NODES:
                (self._nodes.discard if deleted else self._nodes.add)(name_of(raw))
            elif kind == kinds.PODS and not is_odd(raw):
                self._bound.pop(uid_of(raw), None)
                if not deleted and takes_room(raw) and (gpus := gpus_of(raw)):
                    self._bound[uid_of(raw)] = namespace_of(raw), raw["spec"]["nodeName"], gpus
                    self._ran.add((namespace_of(raw), name_of(raw)))
                    self._most_gpus = max(self._most_gpus, sum(gpus for _, _, gpus in self._bound.values()))

    def judge(self):
        """Once all pods have gone."""
        self.kept.pass_time(60)
        seconds, ended = Counter(), set()
        for raw in map(json.loads, self.kept.store.stored.values()):
            if not (namespace := raw["metadata"].get("namespace")):
                continue
            for series in dig(raw, "spec", "totals", "series") or ():
                seconds[namespace] += sum(series["seconds"]) * (series["resource"] == GPU)
            for line in gzip.decompress(base64.b64decode(raw["spec"].get("detail", ""))).splitlines():
                ended |= {(namespace, pod["name"]) for pod in json.loads(line).get("pods", ()) if "outcome" in pod}
        margin = self._doubt + (self._most_gpus if self._doubt else 1)  # what is seen late goes by whole seconds
        for namespace in sorted({namespace for namespace, _ in self._ran}):
            true = self._seconds[namespace]
            detail = f"{namespace} held GPUs for {true:.1f} s, and {seconds[namespace]:.1f} s are stored"
            self._require(abs(seconds[namespace] - true) <= margin, Check.TRUE_HISTORY, detail)
        self._require(self._ran <= ended, Check.TRUE_HISTORY, f"no end is stored of {sorted(self._ran - ended)}")
