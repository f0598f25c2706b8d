"""Judges what the engine does to resource claims, and which devices its pods turn out to have."""

from extender.engine.effects import Bind, Deallocate
from extender.engine.reports.nodes import node_report
from extender.objects import kinds
from tests.kit.dra.objects import GPUS, allocation_of, reserved_for
from tests.kit.dra.world import reaches
from tests.kit.model.filters import world_of
from tests.kit.model.part import Part
from tests.kit.reference import allocator
from tests.kit.reference.objects import name_of, namespace_of
from tests.kit.reference.world import gpus_of, takes_room, uid_of
from tests.kit.storm.findings import Check
from tests.kit.storm.judges.knowledge import gang_of


class DeviceJudge(Part):
    def __init__(self, model, known, require):
        super().__init__(model)
        self._known, self._require, self._before = known, require, None
        self._prepared = {}  # by pod: its claims as the kubelet found them

    def before_write(self, write):
        self._before = world_of(self.model) if isinstance(write, Bind | Deallocate) else None

    def after_write(self, write):
        if isinstance(write, Deallocate):
            self._judge_clearing(self._before, write.target.name)
        elif isinstance(write, Bind) and not write.dry_run and (raw := self.raw(write.target)) and takes_room(raw):
            self._prepare(self._before, raw)

    def answered(self, pod, error):
        """If its Binding has landed all the same, the scheduler takes its reservation, and the kubelet refuses it."""
        if error:
            self._prepared.pop(pod.uid, None)

    def _judge_clearing(self, before, name):
        claim = before.get("ResourceClaim", name)
        if claim and allocation_of(claim) and not allocation_of(self.model.devices.claims.get(name)):
            self._require(not reserved_for(claim) and not before.is_in_use(claim), Check.CLAIM_IN_USE, name)
            # Until the watch shows another scheduler's pod, nothing says that the claim is that pod's.
            foreign = before.is_foreign(claim) and self._known.world().is_foreign(claim)
            self._require(not foreign, Check.CLAIM_FOREIGN, name)

    def _prepare(self, world, raw):
        """What the kubelet does with a pod that has just been bound."""
        node = world.get("Node", raw["spec"]["nodeName"])
        if uid_of(raw) in self._prepared or not node:
            return
        claims = world.claims_of(raw)
        claims += [world.extended_claim_of(raw)] if gpus_of(raw) and world.serving_class(node) else []
        if not all(claim and allocation_of(claim) and reaches(claim, node) for claim in claims):
            self._require(False, Check.HAS_DEVICES, name_of(raw))
            self.api.update(kinds.PODS, namespace_of(raw), name_of(raw), {"status": {"phase": "Failed"}})
            return
        self._prepared[uid_of(raw)] = claims
        running = (self._prepared.get(uid_of(each), ()) for each in self.api.objects(kinds.PODS) if takes_room(each))
        others = {uid_of(claim): claim for some in running for claim in some}
        for claim in claims:
            used = allocator.usage_by(each for uid, each in others.items() if uid != uid_of(claim))
            for (device_id, name), amount in allocator.usage(allocator.results_of(claim)).items():
                device = next((each for each in world.devices if each.id == device_id), None)
                self._require(not device or device.has_room(used, {name: amount}), Check.DEVICE_ONCE, str(device_id))

    def at_rest(self):
        reserved = [hold for hold in self.model.holds if hold.kind == "reserved"]
        if len(reserved) > 1:
            world, uids = world_of(self.model), {slot.shape.pod.uid for hold in reserved for slot in hold.slots}
            blind = {gang_of(raw) for raw in world.all("Pod") if uid_of(raw) in uids and world.lacks_model(raw)}
            self._require(len(blind - {None}) <= 1, Check.ONE_UNMODELLED, str(blind))

    def judge_counts(self):
        """Call this when the engine has seen everything."""
        world = world_of(self.model)
        for host in map(name_of, world.all("Node")):
            if gpus := [each for each in world.devices if (each.id[0], each.node) == (GPUS, host)]:
                sound = [each for each in gpus if "taints" not in each.raw]
                used = sum(not each.has_room(world.used, {}) for each in sound)
                expected = {"allocatable": len(sound), "used": used, "unhealthy": len(gpus) - len(sound)}
                counted = node_report(self.model.engine, host)["devices"][f"dra/{GPUS}"]
                self._require(
                    expected.items() <= counted.items(), Check.TRUE_USE, f"{host} has {expected}, not {counted}"
                )
