"""A cluster whose pods run, end at their deadlines and are made again, for tests of the calendar."""

from extender.engine.reports.calendar import calendar_report
from extender.memory.objects import GPU, pod, pod_group
from extender.objects import kinds
from extender.objects.pods import format_time
from tests.kit.model import Model
from tests.kit.model.controllers import Controllers
from tests.kit.model.kubelet import Kubelet

MINUTE, HOUR, DAY = 60, 3600, 86400
INTERRUPTIBLE = {"gangway.dev/interruptible": "true"}
IGNORES_EVICTIONS = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}


def limit(text):
    return {"gangway.dev/time-limit": text}


class Running(Model):
    def __init__(self, config=None, **nodes):
        super().__init__(config, **nodes)
        self.api.eviction_grace = 30
        self.kubelet, self.controllers = self.plug(Kubelet(self)), self.plug(Controllers(self))

    def submit(
        self, name, gpus, marks=None, *, members=0, minimum=None, team="default", job=None, by="Trainer", **spec
    ):
        """A gang, or with no `members` a lone pod. A controller makes its pods again: a Job, if that has a spec."""
        kind = by if job is None else "Job"
        owner = {"apiVersion": "batch/v1", "kind": kind, "name": name, "uid": name, "controller": True}
        if job is not None:
            metadata = {"name": name, "namespace": team, "uid": name, "labels": job.get("labels")}
            self.api.create(kinds.JOBS, {"metadata": metadata, "spec": {"parallelism": members or 1} | job})
        if members:
            self.api.create(kinds.POD_GROUPS, pod_group(name, minimum or members, namespace=team))
        for each in [f"{name}-{number}" for number in range(members)] or [name]:
            raw = pod(each, gpus, group=name * bool(members), namespace=team, annotations=marks, **spec)
            self.controllers.create(raw | {"metadata": raw["metadata"] | {"ownerReferences": [owner]}})
        self.advance(5)

    def pods(self, name):
        return [raw for raw in self.api.objects(kinds.PODS) if work_of(raw) == name]

    def end(self, name):
        self.controllers.abandon(lambda raw: work_of(raw) == name)
        for raw in self.pods(name):
            self.api.delete(kinds.PODS, raw["metadata"]["namespace"], raw["metadata"]["name"])
        self.advance(5)

    def edit(self, name, patch):
        for raw in self.pods(name):
            self.api.update(kinds.PODS, raw["metadata"]["namespace"], raw["metadata"]["name"], patch)

    def running(self):
        """The nodes of each piece of work that runs."""
        found = {}
        for raw in self.api.objects(kinds.PODS):
            if raw.get("status", {}).get("phase") == "Running":
                found.setdefault(work_of(raw), []).append(raw["spec"]["nodeName"])
        return {name: sorted(nodes) for name, nodes in found.items()}

    def deadlines(self, name):
        return [raw["spec"].get("activeDeadlineSeconds") for raw in self.pods(name)]

    def told(self, name):
        return self.failures.get(self.pods(name)[0]["metadata"]["uid"], "")

    def reserve(self, name, start, seconds, *teams, gpus=0, on=None):
        """It begins in so many seconds. With no `teams` it is for maintenance."""
        now = self.clock.now
        spec = {"start": format_time(now + start), "end": format_time(now + start + seconds)}
        spec |= {"teams": list(teams)} if teams else {"maintenance": True}
        spec |= {"amount": {GPU: str(gpus)}} if gpus else {}
        among = {"key": "kubernetes.io/hostname", "operator": "In", "values": on}
        spec |= {"nodeSelector": {"matchExpressions": [among]}} if on else {}
        self.add({"kind": "Reservation", "metadata": {"name": name}, "spec": spec})

    def order(self, action, *workloads, team="default", **spec):
        """An administrator's, about workloads such as "Trainer/a", or else about the team."""
        named = [dict(zip(("kind", "name"), each.split("/"), strict=True)) for each in workloads]
        metadata = {"name": workloads[0].replace("/", ".").lower() if named else "team", "namespace": team}
        spec |= {"action": action} | ({"workloads": named} if named else {})
        self.api.create(kinds.INTERVENTIONS, {"metadata": metadata, "spec": spec})
        self.advance(5)

    def resume(self, name="team", team="default"):
        self.api.delete(kinds.INTERVENTIONS, team, name.replace("/", ".").lower())
        self.advance(5)

    def entry(self, name):
        return next(each for each in calendar_report(self.engine) if each["name"] == name)


def work_of(raw):
    return raw["metadata"]["ownerReferences"][0]["name"]
