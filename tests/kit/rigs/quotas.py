"""Teams with quotas behind the model scheduler. A team is a namespace, and its pods are named after it."""

from collections import Counter
from itertools import count

from extender.engine.reports.gangs import gang_report
from extender.memory import objects
from extender.memory.objects import GPU
from extender.objects import kinds
from tests.kit.builders.quotas import ENFORCE, quota, resources
from tests.kit.model import Model
from tests.kit.model.preemption import StockPreemption


class Sharing(Model):
    """Evicted pods stay until `play` lets them go."""

    def __init__(self, config=ENFORCE, **nodes):
        self.evicted, self._serial = [], count(1)
        super().__init__(config, **nodes)
        self.api.eviction_grace = 30
        self.plug(StockPreemption(self))

    def quotas(self, **teams):
        self.add(*(quota(team, *bounds) for team, bounds in teams.items()))

    def submit(self, team, *gpus, on=None, **spec):
        """One lone pod for each entry. With `on`, they run on that node already."""
        spec |= {"nodeName": on} if on else {}
        pods = [objects.pod(f"{team}{next(self._serial)}", each, namespace=team, **spec) for each in gpus]
        self.add(*(pod | ({"status": {"phase": "Running"}} if on else {}) for pod in pods))
        return [pod["metadata"]["name"] for pod in pods]

    def submit_gang(self, team, name, gpus, minimum=None, group=None, **spec):
        self.api.create(
            kinds.POD_GROUPS, objects.pod_group(name, minimum or len(gpus), namespace=team, **(group or {}))
        )
        return self.submit(team, *gpus, group=name, **spec)

    def play(self, seconds=20, replace=False):
        """With `replace`, a controller makes each victim again as soon as it is told to go."""
        for _ in range(seconds // 2):
            self.advance(1)
            leaving = [raw for raw in self.api.objects(kinds.PODS) if "deletionTimestamp" in raw["metadata"]]
            for raw in leaving if replace else ():
                spec = {key: value for key, value in raw["spec"].items() if key != "nodeName"}
                team = raw["metadata"]["namespace"]
                metadata = {
                    "namespace": team,
                    "name": f"{team}{next(self._serial)}",
                    "labels": raw["metadata"].get("labels"),
                }
                self.api.create(kinds.PODS, {"kind": "Pod", "metadata": metadata, "spec": spec})
            self.advance(1)
            self.evicted += (raw["metadata"]["name"] for raw in leaving)
            self.end(*(raw["metadata"]["name"] for raw in leaving))
        return self

    def pod(self, name):
        return next(raw for raw in self.api.objects(kinds.PODS) if raw["metadata"]["name"] == name)

    def end(self, *names):
        for name in names:
            self.api.delete(kinds.PODS, self.pod(name)["metadata"]["namespace"], name)
        self.settle()

    def running(self, resource=GPU):
        """How much each team's bound pods ask for."""
        used = Counter()
        for raw in self.api.objects(kinds.PODS):
            if raw["spec"].get("nodeName"):
                asked = raw["spec"]["containers"][0]["resources"]["requests"]
                used[raw["metadata"]["namespace"]] += int(asked.get(resource, 0))
        return dict(+used)

    def told(self, name):
        return self.failures.get(self.pod(name)["metadata"]["uid"], "")

    def gang_reason(self, team, name):
        return gang_report(self.engine, team, name)["reason"]

    def set_quota(self, team, **spec):
        self.api.update(kinds.ELASTIC_QUOTAS, team, "q", {"spec": {key: resources(it) for key, it in spec.items()}})
        self.settle()
