"""The model scheduler with the DynamicResources plugin, and a claim controller beside it.

Like the real one it writes a pod's allocations before it calls bind. After a refusal it takes back the reservation,
and leaves the allocation.
"""

import math
from collections import deque

from extender.engine.reports.nodes import node_report
from extender.objects import kinds
from tests.kit import model
from tests.kit.dra.controller import ClaimController, Claims, claim_names
from tests.kit.dra.objects import FINALIZER, GPUS, allocation_of, consumer, reserved_for, results_of
from tests.kit.dra.what_if import DeviceWorld, is_for_extended_resource, reaches
from tests.kit.reference.objects import name_of
from tests.kit.reference_model import FILTERED_BY, ReferenceModel
from tests.kit.what_if import takes_room, uid_of

DRA_KINDS = (kinds.DEVICE_CLASSES, kinds.RESOURCE_SLICES, kinds.CLAIM_TEMPLATES, kinds.RESOURCE_CLAIMS)
KINDS = model.KINDS | {kind.name: kind for kind in DRA_KINDS}


class _SchedulersCache(DeviceWorld):
    def plus(self, pods):
        """An assumed pod has its allocations already, and a nomination keeps no devices."""
        return _SchedulersCache([*self.objects, *pods]) if pods else self


class DeviceModel(ReferenceModel):
    """Set `controller_delay` to slow the controller. With `late_binds` the watch overtakes each bind call.

    Each kind has a watch of its own: the events of the one that is `lagging` are held back.
    """

    controller_delay = 0
    late_binds = False
    lagging = None

    def __init__(self, config=None):
        self.skipped = set()  # the names of pods that the scheduler does not get to
        self._sync_at = math.inf
        self._unsent = deque()  # bind calls
        self._allocated = set()  # the names of claims
        self._killed = self._filtering = False
        super().__init__(config)
        self.claims, self._controller = Claims(self.api), ClaimController(self.api)
        keeps = self.view.keeps  # the scheduler's cache is Gangway's code, so it is told nothing of devices
        self.view.keeps = lambda kind: kind not in DRA_KINDS and keeps(kind)

    def add(self, *raws, kind=None):
        for raw in raws:
            self.api.create(kind or KINDS[raw["kind"]], raw)
        self.settle()

    def world(self):
        world = _SchedulersCache if self._filtering else DeviceWorld
        return world([raw for kind in (*FILTERED_BY, *DRA_KINDS) for raw in self.api.objects(kind)])

    def feasible(self, pod):
        self._filtering = True
        mask = super().feasible(pod)
        self._filtering = False
        return mask

    def allocated(self):
        """The devices that the API server has as given out, once for each claim, such as `n1/gpu-0`."""
        claims = self.api.objects(kinds.RESOURCE_CLAIMS)
        return sorted(f"{each['pool']}/{each['device']}" for raw in claims for each in results_of(raw))

    def counted(self, node, device_class=GPUS):
        """What Gangway says of a node's devices, by state."""
        return node_report(self.engine, node)["devices"][f"dra/{device_class}"]

    def start_extender(self):
        super().start_extender()
        self._call_bind, self.engine.bind = self.engine.bind, self._pre_bind

    def restart_scheduler(self):
        """It is killed, so it unreserves nothing."""
        self._killed = True
        super().restart_scheduler()
        self._killed = False

    def skip_none(self):
        for raw in filter(None, map(self.get, sorted(self.skipped))):
            if uid_of(raw) in self._asleep:
                self._wake(uid_of(raw))
        self.skipped.clear()

    def advance(self, seconds):
        end = self.clock.now + seconds
        self.settle()
        while self.clock.now < end:
            due = filter(None, (self.engine.next_deadline(), self._sync_at, end, *self._backoff.values()))
            self.clock.now = max(self.clock.now, min(due))
            self.settle()

    def step(self):
        return super().step() or self._sync_claims()

    def _deliver_watch(self):
        late = [change for change in self.unwatched if change[0] == self.lagging]
        self.unwatched = deque(change for change in self.unwatched if change[0] != self.lagging)
        delivered = super()._deliver_watch()
        self.unwatched += late
        return delivered

    def _sync_claims(self):
        if self._sync_at > self.clock.now:
            return False
        self._sync_at = math.inf
        self._controller.sync()
        return True

    def _schedule_one(self):
        return self._send_bind_call() or super()._schedule_one()

    def _schedule(self, pod):
        raw = self.get(pod.name)
        if pod.name in self.skipped or not all(self.claims.of(raw)):  # it is not even tried, and gets no condition
            self._asleep[pod.uid] = False
        elif left_over := self.world().extended_claim_of(raw):
            self.claims.delete(self.claims.drop_finalizer(left_over))
            self._failed(pod, "cannot schedule extended resource claim", asleep=None)
        else:
            super()._schedule(pod)

    def _pre_bind(self, call, namespace, name, uid, node):
        raw, world = self.get(name), self.world()
        for claim in world.allocate(raw, world.get("Node", node)):
            if not self.claims.get(name_of(claim)):
                self.api.create(kinds.RESOURCE_CLAIMS, claim | {"status": {}})
                made = {"resourceClaimName": name_of(claim), "requestMappings": []}
                self.api.update(kinds.PODS, namespace, name, {"status": {"extendedResourceClaimStatus": made}})
            if not allocation_of(self.claims.get(name_of(claim))):
                self.claims.patch(claim, {"metadata": {"finalizers": [FINALIZER]}})
            self._write_allocation(claim, raw)
        self._unsent.append((call, namespace, name, uid, node))
        if not self.late_binds:
            self._send_bind_call()

    def _write_allocation(self, claim, pod):
        """In one write with the reservation."""
        if uid_of(pod) not in reserved_for(claim):
            reserved = [*claim["status"].get("reservedFor", ()), consumer(pod)]
            self.claims.patch(claim, {"status": {"allocation": allocation_of(claim), "reservedFor": reserved}})

    def _send_bind_call(self):
        if not self._unsent:
            return False
        if (arguments := self._unsent.popleft())[0] in self.calls:
            self._call_bind(*arguments)
        return True

    def _answered(self, answer):
        pod, _ = self.calls.get(answer.call, (None, ""))
        for claim in self.api.objects(kinds.RESOURCE_CLAIMS) if pod and answer.error and not self._killed else ():
            if pod.uid in reserved_for(claim) and is_for_extended_resource(claim):
                self.claims.delete(self.claims.drop_finalizer(claim))
                if (raw := self.get(pod.name)) and uid_of(raw) == pod.uid and takes_room(raw):
                    # The Binding landed and its answer was lost. The kubelet cannot start a pod without its claim.
                    self.api.update(kinds.PODS, pod.namespace, pod.name, {"status": {"phase": "Failed"}})
            elif pod.uid in reserved_for(claim):
                self.claims.unreserve(claim, {pod.uid})
        super()._answered(answer)

    def _failed(self, pod, message, *, asleep):
        if asleep is not None:
            self._post_filter(self.get(pod.name))
        super()._failed(pod, message, asleep=asleep)

    def _post_filter(self, raw):
        """Frees one claim, and only one that alone kept the pod off some node."""
        for claim in self.claims.of(raw):
            if allocation_of(claim) and set(reserved_for(claim)) <= {uid_of(raw)}:
                world = self.world().plus(self.assumed())
                if any(
                    not reaches(claim, node) and world.allows_but_for_claims(raw, node) for node in world.all("Node")
                ):
                    self.claims.deallocate(claim)
                    return

    def _observe(self):
        changes = [change for change in self.api.changes if change[0] in (kinds.PODS, *DRA_KINDS)]
        super()._observe()
        for kind, raw, deleted in changes:
            self._sync_at = min(self._sync_at, self.clock.now + self.controller_delay)
            if kind == kinds.RESOURCE_CLAIMS:
                self._observe_claim(raw, deleted)
            elif kind in (kinds.DEVICE_CLASSES, kinds.RESOURCE_SLICES) and not deleted:
                self._wake_all()

    def _observe_claim(self, claim, deleted):
        """A claim that is freed wakes every pod, and any other change only the pods that name it."""
        name = name_of(claim)
        if allocation_of(claim) and not deleted:
            self._allocated.add(name)
        elif name in self._allocated:
            self._allocated.remove(name)
            self._wake_all()
        for raw in self.api.objects(kinds.PODS):
            if uid_of(raw) in self._asleep and name in claim_names(raw).values():
                self._wake(uid_of(raw))
