"""A cluster in memory behind the model scheduler, in the terms that scenarios are written in."""

from collections import Counter

from extender.config import parse_config
from extender.engine.effects import Answer
from extender.engine.reports.gangs import gang_report
from extender.memory import objects
from extender.objects import kinds
from extender.simulate.scheduler import ModelScheduler

KINDS = {kind.name: kind for kind in (*reversed(kinds.CORE_KINDS), *reversed(kinds.QUOTA_KINDS), kinds.BUDGETS)}


class Model(ModelScheduler):
    """Set `apply` to fail writes, and the two `_stalled` flags to delay the watch or the writes."""

    watch_stalled = writes_stalled = False

    def __init__(self, config=None, **nodes):
        super().__init__(parse_config(config or {}))
        for name, gpus in nodes.items():
            self.add(objects.node(name, gpus))

    def restart_extender(self):
        """Kill the engine, with its calls and unsent writes, and start a new one."""
        self.unwritten.clear()
        for call in list(self.calls):
            self._answered(Answer(call, "connection reset"))
        self.start_extender()

    def restart_scheduler(self):
        for call in list(self.calls):
            self.engine.call_dropped(call)
            self._answered(Answer(call, "the scheduler restarted"))
        self._wake_all()

    def _deliver_watch(self):
        return not self.watch_stalled and super()._deliver_watch()

    def _send_write(self):
        return not self.writes_stalled and super()._send_write()

    def add(self, *raws, kind=None):
        for raw in raws:
            self.api.create(kind or KINDS[raw["kind"]], raw)
        self.settle()

    def gang(self, name, gpus, minimum=None, group=None, **spec):
        """A PodGroup and one pod for each entry of `gpus`, named a1, a2, ..."""
        members = [objects.pod(f"{name}{n}", count, group=name, **spec) for n, count in enumerate(gpus, 1)]
        self.add(objects.pod_group(name, minimum or len(gpus), **(group or {})), *members)

    def run(self, name, gpus, node, **spec):
        self.add({**objects.pod(name, gpus, nodeName=node, **spec), "status": {"phase": "Running"}})

    def remove(self, *names, kind=kinds.PODS):
        for name in names:
            self.api.delete(kind, "default", name)
        self.settle()

    def patch(self, name, patch, kind=kinds.PODS):
        self.api.update(kind, "default", name, patch)
        self.settle()

    def phase(self, phase, *names):
        for name in names:
            self.patch(name, {"status": {"phase": phase}})

    def get(self, name, kind=kinds.PODS):
        return self.api.get(kind, "default", name)

    def group(self, name):
        return self.get(name, kinds.POD_GROUPS)

    def bound(self, prefix=""):
        pods = self.api.objects(kinds.PODS)
        placed = {pod["metadata"]["name"]: pod["spec"].get("nodeName") for pod in pods}
        return {name: node for name, node in placed.items() if node and name.startswith(prefix)}

    def per_node(self, prefix=""):
        return dict(Counter(self.bound(prefix).values()))

    def report(self, name):
        return gang_report(self.engine, "default", name)

    def reason(self, name):
        return self.report(name)["reason"]

    def failure(self, name):
        return self.failures.get(self.get(name)["metadata"]["uid"], "")

    def events(self, reason=None):
        return [event for event in self.api.events if reason in (None, event.reason)]

    def nominations(self):
        """Of pods with no node. A wake can cross a Binding, and the scheduler ignores what that leaves behind."""
        pods = [p for p in self.api.objects(kinds.PODS) if not p["spec"].get("nodeName")]
        return {p["metadata"]["name"]: n for p in pods if (n := p.get("status", {}).get("nominatedNodeName"))}

    @property
    def holds(self):
        return list(self.engine.parts.cluster.ledger.holds)


def pod_term(key="kubernetes.io/hostname", **labels):
    return {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {"labelSelector": {"matchLabels": labels}, "topologyKey": key}
        ]
    }


def spread(key="kubernetes.io/hostname", max_skew=1, **labels):
    selector = {"matchLabels": labels}
    return [{"topologyKey": key, "maxSkew": max_skew, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}]


def volume(name, hosts):
    """A bound claim and its volume, which only these hosts reach."""
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": hosts}]}
    return (
        {
            "kind": "PersistentVolume",
            "metadata": {"name": name},
            "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}},
        },
        {
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
            "spec": {"volumeName": name, "accessModes": ["ReadWriteMany"]},
        },
    )


def mounting(claim):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
