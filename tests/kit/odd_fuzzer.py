"""Ordinary gangs beside an odd tenant: they start, and the engine neither raises nor spins."""

import orjson

from extender.engine.reports import gangs as report
from extender.engine.reports import nodes as node_report
from extender.engine.reports import pods as pod_report
from extender.memory.objects import node
from extender.objects import kinds
from tests.kit.odd_tenant import NAMESPACE, OddTenant
from tests.kit.reference.objects import name_of
from tests.kit.reference_model import WatchedModel, require
from tests.kit.what_if import gpus_of, takes_room

_TIMEOUT_SECONDS = 10
_PATIENCE_SECONDS = 1800  # a group may ask for the longest timeout, and hold room until then
_MOST_QUIET_WRITES_AN_OBJECT = 10


class OddFuzzer:
    MODEL = WatchedModel

    def __init__(self, seed, model=MODEL):
        self.model = model({"gangs": {"timeoutSeconds": _TIMEOUT_SECONDS}})
        self.model.add(*(node(f"n{n}", 4, labels={"rack": "ab"[n % 2]}) for n in range(3)))
        self.tenant = OddTenant(self.model.api, seed)

    def run(self):
        model, choice = self.model, self.tenant.random.choice
        for number in range(3):
            for _ in range(8):
                self.tenant.act()
                choice([model.settle] * 4 + [model.step, model.restart_extender, lambda: model.advance(3)])()
            self._start_ordinary_gang(f"plain{number}")
            self._read_reports()
            model.remove(*model.bound("plain"))
        before = model.counts.total()
        model.advance(120)
        writes = model.counts.total() - before
        objects = sum(len(model.api.objects(kind)) for kind in (kinds.PODS, kinds.POD_GROUPS))
        require(writes <= _MOST_QUIET_WRITES_AN_OBJECT * objects, f"no spinning: {writes} writes in a quiet cluster")

    def _start_ordinary_gang(self, name):
        """It needs every device. The tenant's pods that got one run only briefly, so only a hold can keep it out."""
        model = self.model
        model.gang(name, [4, 4, 4])
        for _ in range(_PATIENCE_SECONDS // _TIMEOUT_SECONDS):
            if len(model.bound(name)) == 3:
                return
            for raw in model.api.objects(kinds.PODS):
                if raw["metadata"]["namespace"] == NAMESPACE and takes_room(raw) and gpus_of(raw):
                    model.api.delete(kinds.PODS, NAMESPACE, name_of(raw))
            model.advance(_TIMEOUT_SECONDS)
        require(False, f"one object harms only itself: {name} does not start: {model.reason(name)}")

    def _read_reports(self):
        engine = self.model.engine
        gangs, nodes = list(report.gang_reports(engine)), list(node_report.node_reports(engine))
        details = [report.gang_report(engine, each["namespace"], each["name"]) for each in gangs]
        details += [node_report.node_report(engine, each["name"]) for each in nodes]
        orjson.dumps([gangs, nodes, details, list(pod_report.waiting_pod_reports(engine)), report.totals(engine)])
