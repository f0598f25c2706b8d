"""The scheduler's DynamicResources plugin, and a claim controller beside it.

Like the real one it writes a pod's allocations before it calls bind. After a refusal it takes back the reservation,
and leaves the allocation.
"""

from collections import deque

from extender.objects import kinds
from tests.kit.dra.controller import ClaimController, Claims, claim_names
from tests.kit.dra.objects import FINALIZER, allocation_of, consumer, reserved_for
from tests.kit.dra.world import is_for_extended_resource, reaches
from tests.kit.model import DRA_KINDS
from tests.kit.model.filters import assumed_in, world_of
from tests.kit.model.part import Part
from tests.kit.reference.objects import name_of
from tests.kit.reference.world import takes_room, uid_of


class Devices(Part):
    """Set `controller_delay` to slow the controller. With `late_binds` the watch overtakes each bind call."""

    controller_delay = 0
    late_binds = False

    def __init__(self, model):
        super().__init__(model)
        model.devices = self
        self.skipped = set()  # the names of pods that the scheduler does not get to
        self.claims, self._controller = Claims(self.api), ClaimController(self.api)
        self._sync_at = None
        self._unsent = deque()  # bind calls
        self._allocated = set()  # the names of claims
        keeps = model.view.keeps  # the scheduler's cache is Gangway's code, so it is told nothing of devices
        model.view.keeps = lambda kind: kind not in DRA_KINDS and keeps(kind)

    def skip_none(self):
        self.model.wake(lambda raw: name_of(raw) in self.skipped)
        self.skipped.clear()

    def due(self):
        return self._sync_at

    def step(self):
        if self._sync_at is None or self._sync_at > self.model.clock.now:
            return False
        self._sync_at = None
        self._controller.sync()
        return True

    def pre_filter(self, pod):
        if pod.name in self.skipped or not all(self.claims.of(self.raw(pod))):
            self.model.pass_over(pod)
        elif left_over := self.claims.get(f"{pod.uid}-extended"):
            self.claims.delete(self.claims.drop_finalizer(left_over))
            self.model.fail_with_error(pod, "cannot schedule extended resource claim")
        else:
            return True
        return False

    def pre_bind(self, call, pod, node):
        raw, world = self.raw(pod), world_of(self.model)
        for claim in world.allocate(raw, world.get("Node", node)) or ():
            if not self.claims.get(name_of(claim)):
                self.api.create(kinds.RESOURCE_CLAIMS, claim | {"status": {}})
                made = {"resourceClaimName": name_of(claim), "requestMappings": []}
                self.api.update(kinds.PODS, pod.namespace, pod.name, {"status": {"extendedResourceClaimStatus": made}})
            if not allocation_of(self.claims.get(name_of(claim))):
                self.claims.patch(claim, {"metadata": {"finalizers": [FINALIZER]}})
            self._write_allocation(claim, raw)
        self._unsent.append((call, pod.namespace, pod.name, pod.uid, node))
        if not self.late_binds:
            self.send_bind_call()

    def _write_allocation(self, claim, pod):
        """In one write with the reservation."""
        if uid_of(pod) not in reserved_for(claim):
            reserved = [*claim["status"].get("reservedFor", ()), consumer(pod)]
            self.claims.patch(claim, {"status": {"allocation": allocation_of(claim), "reservedFor": reserved}})

    def send_bind_call(self):
        if not self._unsent:
            return False
        if (arguments := self._unsent.popleft())[0] in self.model.calls:
            self.model.engine.bind(*arguments)
        return True

    def answered(self, pod, error):
        for claim in self.api.objects(kinds.RESOURCE_CLAIMS) if error else ():
            if pod.uid in reserved_for(claim) and is_for_extended_resource(claim):
                self.claims.delete(self.claims.drop_finalizer(claim))
                if (raw := self.raw(pod)) and uid_of(raw) == pod.uid and takes_room(raw):
                    # The Binding landed and its answer was lost. The kubelet cannot start a pod without its claim.
                    self.api.update(kinds.PODS, pod.namespace, pod.name, {"status": {"phase": "Failed"}})
            elif pod.uid in reserved_for(claim):
                self.claims.unreserve(claim, {pod.uid})

    def post_filter(self, pod, by_extender):
        """Frees one claim, and only one that alone kept the pod off some node."""
        raw = self.raw(pod)
        for claim in self.claims.of(raw):
            if allocation_of(claim) and set(reserved_for(claim)) <= {pod.uid}:
                world = world_of(self.model).plus(assumed_in(self.model))
                nodes = (node for node in world.all("Node") if not reaches(claim, node))
                if any(world.allows_but_for_claims(raw, node) for node in nodes):
                    self.claims.deallocate(claim)
                    return

    def observe(self, changes):
        for kind, raw, deleted in changes:
            if self._sync_at is None and kind in (kinds.PODS, *DRA_KINDS):
                self._sync_at = self.model.clock.now + self.controller_delay
            if kind == kinds.RESOURCE_CLAIMS:
                self._observe_claim(raw, deleted)
            elif kind in (kinds.DEVICE_CLASSES, kinds.RESOURCE_SLICES) and not deleted:
                self.model.wake()

    def _observe_claim(self, claim, deleted):
        """A claim that is freed wakes every pod, and any other change only the pods that name it."""
        name = name_of(claim)
        if allocation_of(claim) and not deleted:
            self._allocated.add(name)
        elif name in self._allocated:
            self._allocated.remove(name)
            self.model.wake()
        self.model.wake(lambda raw: name in claim_names(raw).values())
