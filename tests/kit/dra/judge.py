"""Judges what the engine does to claims and for them, on top of all that any storm is judged by."""

from extender.engine.effects import Bind, Deallocate
from extender.memory.objects import GROUP_LABEL
from extender.objects import kinds
from tests.kit.dra import allocator
from tests.kit.dra.model import DRA_KINDS, DeviceModel
from tests.kit.dra.objects import GPUS, allocation_of, reserved_for, results_of
from tests.kit.dra.what_if import DeviceWorld, reaches
from tests.kit.judge import Judged
from tests.kit.reference.objects import labels_of, name_of
from tests.kit.reference_model import require
from tests.kit.what_if import gpus_of, group_of, is_live, takes_room, uid_of

BY_ANOTHER = "allocated-by-another"  # a label: once its pod is gone, nothing else tells such a claim from one of ours


class DeviceJudged(DeviceModel, Judged):
    def __init__(self, config=None):
        self._prepared = {}  # by pod: its claims as the kubelet found them
        self.timed_out = set()  # the gangs whose bind calls were held until their timeout
        super().__init__(config or {})

    def _known_world(self):
        """Devices that no pod runs on count as free, since they soon may be."""
        return self._told_world().tidied()

    def _told_world(self):
        claims = (raw for kind in DRA_KINDS for raw in self.told[kind].values())
        return DeviceWorld([*super()._known_world().objects, *claims])

    def _answered(self, answer):
        if answer.error.startswith("TimedOut") and answer.call in self.calls:
            self.timed_out.add(self.calls[answer.call][0].labels[GROUP_LABEL])
        super()._answered(answer)

    def write_one(self):
        write = self.unwritten[0]
        before = self.world() if isinstance(write, Bind | Deallocate) else None
        super().write_one()
        if isinstance(write, Deallocate):
            self._judge_clearing(before, write.target.name)
        elif isinstance(write, Bind) and (raw := self.get(write.target.name)) and takes_room(raw):
            self._prepare(before, raw)

    def _judge_clearing(self, before, name):
        claim = before.get("ResourceClaim", name)
        if claim and allocation_of(claim) and not allocation_of(self.claims.get(name)):
            require(not reserved_for(claim), f"no reserved claim is cleared: {name}")
            require(not before.is_in_use(claim), f"no claim of a bound pod is cleared: {name}")
            require(not before.is_foreign(claim), f"no foreign claim is cleared: {name}")

    def _prepare(self, world, raw):
        """What the kubelet does with a pod that has just been bound."""
        node = world.get("Node", raw["spec"]["nodeName"])
        if uid_of(raw) in self._prepared or not node:
            return
        claims = world.claims_of(raw)
        claims += [world.extended_claim_of(raw)] if gpus_of(raw) and world.serving_class(node) else []
        has_devices = all(claim and allocation_of(claim) and reaches(claim, node) for claim in claims)
        require(has_devices, f"no pod is bound without its devices: {name_of(raw)}")
        self._prepared[uid_of(raw)] = claims
        running = (self._prepared.get(uid_of(each), ()) for each in self.api.objects(kinds.PODS) if takes_room(each))
        others = {uid_of(claim): claim for some in running for claim in some}
        for claim in claims:
            used = allocator.usage_by(each for uid, each in others.items() if uid != uid_of(claim))
            for (device_id, name), amount in allocator.usage(results_of(claim)).items():
                device = next((each for each in world.devices if each.id == device_id), None)
                require(not device or device.has_room(used, {name: amount}), f"no device is given twice: {device_id}")

    def _judge_victims(self, record):
        world, name = self._told_world(), record.target.name
        waiting = [raw for raw in world.all("Pod") if group_of(raw) == name and is_live(raw) and not takes_room(raw)]
        require(not all(map(world.lacks_model, waiting)), f"no harm: {name} evicts for what is not modelled")
        super()._judge_victims(record)

    def _could_start(self, group, world):
        """Its members may also keep what they have been allocated, even a device that is no longer published."""
        told = self._told_world()
        own = [raw for raw in told.stranded_claims() if name_of(group) in map(group_of, told.users_of(raw))]
        return super()._could_start(group, world) or super()._could_start(group, world.with_objects(own))

    def note_runs(self):
        if self.lagging:
            return
        super().note_runs()
        world = self.world()
        pods = {uid_of(raw): raw for raw in world.all("Pod")}
        blind = {
            group_of(raw)
            for hold in self.holds
            for slot in hold.slots
            if hold.kind == "reserved" and (raw := pods.get(slot.shape.pod.uid)) and world.lacks_model(raw)
        }
        require(len(blind) <= 1, f"one gang that is not modelled at a time: {sorted(blind)}")

    def judge_counts(self):
        """Call this when the engine has seen everything."""
        world = self.world()
        for host in map(name_of, world.all("Node")):
            if gpus := [each for each in world.devices if (each.id[0], each.node) == (GPUS, host)]:
                sound = [each for each in gpus if "taints" not in each.raw]
                used = sum(not each.has_room(world.used, {}) for each in sound)
                expected = {"allocatable": len(sound), "used": used, "unhealthy": len(gpus) - len(sound)}
                counted = self.counted(host)
                require(expected.items() <= counted.items(), f"the count is true: {host} has {expected}, not {counted}")

    def stranded(self):
        """Also a claim that keeps devices for nobody. What is not modelled may wait although it would fit."""
        world = self.world()
        ours = (raw for raw in world.stranded_claims() if BY_ANOTHER not in labels_of(raw))
        if claims := [raw for raw in ours if not world.is_beyond_help(raw)]:
            return f"the devices of claim {name_of(claims[0])}"
        name = super().stranded()
        return None if any(group_of(raw) == name and world.lacks_model(raw) for raw in world.all("Pod")) else name
