"""A cluster whose nodes fail, with a controller that restarts a gang as JobSet's does."""

from extender.engine.reports.nodes import node_report
from extender.memory.objects import pod
from extender.objects import kinds
from tests.kit.builders.troubles import crashed, taint
from tests.kit.rigs.calendar import Running, work_of

JOB_SET = "jobset.sigs.k8s.io/"
SPARE = {"gangway.dev/spares": "1"}


class Hardware(Running):
    def __init__(self, config=None, **nodes):
        super().__init__(config, **nodes)
        self._job_sets = {}
        self.advance(700)  # no node is new any more

    def node(self, name, patch):
        self.patch(name, patch, kinds.NODES)

    def kill(self, name):
        self.node(name, taint("unreachable"))

    def revive(self, name):
        self.node(name, taint(None))

    def lose_node(self, name):
        """It dies, and its pods are removed."""
        self.kill(name)
        for raw in self.api.objects(kinds.PODS):
            if raw["spec"].get("nodeName") == name:
                self.api.delete(kinds.PODS, raw["metadata"]["namespace"], raw["metadata"]["name"])
        self.settle()

    def report_on(self, work, node, status):
        (raw,) = (each for each in self.pods(work) if each["spec"].get("nodeName") == node)
        self.api.update(kinds.PODS, raw["metadata"]["namespace"], raw["metadata"]["name"], {"status": status})
        self.settle()

    def crash(self, work, node):
        self.report_on(work, node, crashed())

    def suspects(self):
        reports = (node_report(self.engine, raw["metadata"]["name"]) for raw in self.api.objects(kinds.NODES))
        return {each["name"]: each["incidents"][0]["cause"] for each in reports if each.get("suspect")}

    def spares(self, name):
        return self.report(name)["spares"]

    def job_set(self, name, members, gpus=8, marks=None, **spec):
        template = {"spec": {"parallelism": members, "template": {"metadata": {"annotations": _WHOLE}}}}
        raw = {
            "metadata": {"name": name, "namespace": "default", "uid": name},
            "spec": {"replicatedJobs": [{"name": "w", "template": template}]},
        }
        self.api.create(kinds.JOB_SETS, raw)
        self._job_sets[name] = (self._job_sets.get(name, [-1])[0], members, gpus, marks, spec)
        self.make_pods(name)

    def delete_pods(self, name, grace=5):
        for raw in self.pods(name):
            self.api.terminate("default", raw["metadata"]["name"], grace)
        self.advance(grace + 1)

    def make_pods(self, name):
        """Of its next attempt."""
        attempt, members, gpus, marks, spec = self._job_sets[name]
        self._job_sets[name] = (attempt + 1, members, gpus, marks, spec)
        said = {"jobset-name": name, "jobset-uid": name, "restart-attempt": str(attempt + 1), "replicatedjob-name": "w"}
        labels = {JOB_SET + key: value for key, value in said.items()}
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": f"{name}{attempt}", "controller": True}
        for number in range(members):
            raw = pod(f"{name}-{attempt + 1}-{number}", gpus, labels=labels, annotations=_WHOLE | (marks or {}), **spec)
            self.api.create(kinds.PODS, raw | {"metadata": raw["metadata"] | {"ownerReferences": [owner]}})
        self.advance(5)

    def waiting(self):
        return sorted({work_of(raw) for raw in self.api.objects(kinds.PODS) if not raw["spec"].get("nodeName")})


def nodes(count, gpus=8):
    return {f"n{number}": gpus for number in range(1, count + 1)}


_WHOLE = {"gangway.dev/min-member": "all"}
