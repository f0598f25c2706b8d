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
        self._held, self._seconds, self._ran = {}, Counter(), set()
        self._doubt, self._is_late, self._looked_at, self._most_gpus = 0, False, model.clock.now, 0
        self.kept = model.plug(KeptHistory(model, standby=True))
        self.failure_rate = lambda: 0
        self.kept.store.fault = lambda: dice.random() < self.failure_rate() and dice.choice(["refused", "reply lost"])

    def before_step(self):
        """While the watch is late, Gangway cannot know who holds what."""
        now = self.model.clock.now
        self._doubt += (now - self._looked_at) * self._most_gpus * self._is_late
        self._looked_at, self._is_late = now, bool(self.model.unwatched)

    def observe(self, changes):
        now = self.model.clock.now
        for kind, raw, deleted in changes:
            if kind != kinds.PODS or is_odd(raw):
                continue
            gpus, since = self._held.pop(uid_of(raw), (0, now))
            self._seconds[namespace_of(raw)] += gpus * (now - since)
            if not deleted and takes_room(raw) and (gpus := gpus or self._real_gpus(raw)):
                self._held[uid_of(raw)] = gpus, now
                self._ran.add((namespace_of(raw), name_of(raw)))
        self._most_gpus = max(self._most_gpus, sum(gpus for gpus, _ in self._held.values()))

    def _real_gpus(self, raw):
        return gpus_of(raw) if self.api.get(kinds.NODES, "", raw["spec"]["nodeName"]) else 0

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
        for namespace, true in self._seconds.items():
            detail = f"{namespace} held GPUs for {true:.1f} s, and {seconds[namespace]:.1f} s are stored"
            self._require(abs(seconds[namespace] - true) <= self._doubt + 1, Check.TRUE_HISTORY, detail)
        self._require(self._ran <= ended, Check.TRUE_HISTORY, f"no end is stored of {sorted(self._ran - ended)}")
