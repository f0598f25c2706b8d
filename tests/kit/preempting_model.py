"""The model scheduler with its own preemption, for lone pods, by GPUs alone."""

from extender.objects import kinds
from tests.kit.model import Model
from tests.kit.reference.objects import name_of
from tests.kit.what_if import gpus_of, priority_of, takes_room, uid_of

PREEMPTED = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}


class PreemptingModel(Model):
    def __init__(self, config=None, **nodes):
        self.deleted_by_scheduler = []
        super().__init__(config, **nodes)
        self.api.eviction_grace = 30

    def _failed(self, pod, message, *, asleep):
        raw, nominated = self.api.get(kinds.PODS, pod.namespace, pod.name), pod.nominated
        super()._failed(pod, message, asleep=asleep)
        if asleep is not False or not pod.may_preempt:
            return
        if not any("deletionTimestamp" in each["metadata"] for each in self._on(nominated)):
            offered = {name_of(node): self._victims(raw, node) for node in self.api.objects(kinds.NODES)}
            offered = {node: victims for node, victims in offered.items() if victims}
            allowed = self.engine.preempt(raw, {node: list(map(uid_of, pods)) for node, pods in offered.items()})
            nominated = min(allowed, default="")
            for victim in offered.get(nominated, ()):
                self._delete(victim)
        if nominated:
            self.api.update(kinds.PODS, pod.namespace, pod.name, {"status": {"nominatedNodeName": nominated}})

    def _on(self, node):
        return [raw for raw in self.api.objects(kinds.PODS) if takes_room(raw) and raw["spec"]["nodeName"] == node]

    def _victims(self, raw, node):
        """All of lower priority, less those that can be put back, the highest first."""
        pods = sorted(self._on(name_of(node)), key=priority_of, reverse=True)
        lower = [each for each in pods if priority_of(each) < priority_of(raw)]
        free = int(node["status"]["allocatable"].get("nvidia.com/gpu", 0)) - gpus_of(raw)
        free -= sum(gpus_of(each) for each in pods if each not in lower)
        if free < 0 or node["spec"].get("taints"):
            return []
        victims = []
        for each in lower:
            if gpus_of(each) <= free:
                free -= gpus_of(each)
            else:
                victims.append(each)
        return victims

    def _delete(self, victim):
        if "deletionTimestamp" not in victim["metadata"]:
            self.deleted_by_scheduler.append(name_of(victim))
            conditions = [*victim.get("status", {}).get("conditions", ()), PREEMPTED]
            namespace = victim["metadata"]["namespace"]
            self.api.update(kinds.PODS, namespace, name_of(victim), {"status": {"conditions": conditions}})
            self.api.terminate(namespace, name_of(victim))

    def terminating(self):
        return sorted(name_of(raw) for raw in self.api.objects(kinds.PODS) if "deletionTimestamp" in raw["metadata"])

    def finish_deletions(self):
        names = self.terminating()
        self.remove(*names)
        return names

    def kill(self, node, taint="unreachable"):
        taints = [{"key": f"node.kubernetes.io/{taint}", "effect": "NoExecute"}] if taint else None
        self.patch(node, {"spec": {"taints": taints}}, kinds.NODES)
