"""The scheduler's own preemption: it offers the extender its victims on each node, and deletes those of one."""

from extender.objects import kinds
from tests.kit.model.filters import assumed_in, cache_of
from tests.kit.model.part import Part
from tests.kit.reference.objects import is_terminating, name_of, namespace_of
from tests.kit.reference.world import priority_of, uid_of

PREEMPTED = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}


class StockPreemption(Part):
    enabled = True

    def __init__(self, model, witness=lambda preemptor, victims: None):
        super().__init__(model)
        self.deleted, self._witness = [], witness

    def post_filter(self, pod, by_extender):
        """Also when the extender has refused the nodes with room: the full ones are candidates all the same."""
        if not pod.may_preempt or not self.enabled:
            return
        raw, nominated = self.raw(pod), pod.nominated
        bound = (each for each in self.api.objects(kinds.PODS) if each["spec"].get("nodeName"))
        if not (lower := [each for each in bound if priority_of(each) < priority_of(raw)]):
            return
        if not any(is_terminating(each) and each["spec"]["nodeName"] == nominated for each in lower):
            world = cache_of(self.model).plus(assumed_in(self.model))
            offered = {name_of(node): _victims(world, raw, node, lower) for node in world.all("Node")}
            offered = {node: victims for node, victims in offered.items() if victims}
            allowed = self.model.engine.preempt(raw, {node: list(map(uid_of, pods)) for node, pods in offered.items()})
            nominated = min(allowed, default="")
            self._delete(raw, [each for each in offered.get(nominated, ()) if not is_terminating(each)])
        if nominated:
            self.api.update(kinds.PODS, pod.namespace, pod.name, {"status": {"nominatedNodeName": nominated}})

    def _delete(self, preemptor, victims):
        if victims:
            self._witness(preemptor, victims)
        for victim in victims:
            self.deleted.append(name_of(victim))
            conditions = [*victim.get("status", {}).get("conditions", ()), PREEMPTED]
            self.api.update(kinds.PODS, namespace_of(victim), name_of(victim), {"status": {"conditions": conditions}})
            self.api.terminate(namespace_of(victim), name_of(victim))


def _victims(world, raw, node, lower):
    """All of lower priority, less those that can be put back, the highest first."""
    here = sorted((each for each in world.pods_on(node) if each in lower), key=priority_of, reverse=True)
    gone = set(map(uid_of, here))
    if not here or not world.without(gone).allows(raw, node):
        return []
    for each in here:
        if world.without(gone - {uid_of(each)}).allows(raw, node):
            gone.remove(uid_of(each))
    return [each for each in here if uid_of(each) in gone]
