"""A storm in which pods ask for devices by claims. Each seed turns on a few of the ways to do so."""

from extender.memory.objects import GPU, node, pod_group
from extender.objects import kinds
from tests.kit.dra import objects
from tests.kit.dra.judge import BY_ANOTHER, DeviceJudged
from tests.kit.dra.model import KINDS
from tests.kit.dra.objects import (
    BROKEN,
    CARDS,
    CHANNELS,
    FABRIC,
    FINALIZER,
    GPUS,
    TOLERATES_BROKEN,
    allocation_of,
    claim,
    consumer,
    first_available,
    index_is,
    pod,
    request,
    template,
)
from tests.kit.fuzzer import Fuzzer
from tests.kit.reference.objects import HOSTNAME, dig, name_of
from tests.kit.reference_model import require
from tests.kit.what_if import gpus_of, group_of, takes_room

TEMPLATES = {
    "counts": [template("one", request(1)), template("two", request(2)), template("three", request(1), request(2))],
    "selectors": [
        template("low", request(1, selector=index_is("< 2"))),
        template("high", request(2, selector=index_is(">= 1"))),
    ],
    "shares": [
        template("small", request(1, CARDS, capacity={"memory": "2500Mi"})),
        template("large", request(1, CARDS, capacity={"memory": "5Gi"})),
        template("both", request(2, CARDS, capacity={"memory": "2Gi"})),
        template("whole", request(1, CARDS)),
    ],
    "taints": [template("tolerant", request(2, tolerations=TOLERATES_BROKEN))],
    "channels": [template("channel", request(1, CHANNELS))],
    "not modelled": [
        template("pair", request(2), same="root"),
        template("either", first_available(request(3), request(1))),
        template("all", request(None)),
        template("link", request(1, FABRIC)),
    ],
}
FEATURES = (*list(TEMPLATES)[1:], "shared claims", "extended resources")
_MOST_NODES = 4


class DeviceFuzzer(Fuzzer):
    MODEL = DeviceJudged

    def __init__(self, seed, model=MODEL):
        # Neighbouring seeds differ in their first feature, so a few of them cover all.
        self.features = {"counts", FEATURES[seed % len(FEATURES)], FEATURES[seed // len(FEATURES) % len(FEATURES)]}
        super().__init__(seed, model)
        self.model.controller_delay = self.random.choice([0, 0, 0.3, 3])
        self.model.late_binds = self.random.random() < 0.5
        served = {"extendedResourceName": GPU} if "extended resources" in self.features else {}
        self._create(objects.device_class(GPUS, **served), *map(objects.device_class, (CARDS, CHANNELS, FABRIC)))
        self._create(*(raw for feature in TEMPLATES if feature in self.features for raw in TEMPLATES[feature]))
        if "not modelled" in self.features:
            self._create(objects.resource_slice(None, [{"name": f"link-{each}"} for each in range(3)], FABRIC))

    def actions(self):
        return super().actions() | {
            self.republish: 2, self.park_foreign_claim: 1, self.remove_named_claim: 1, self.model.restart_scheduler: 2,
            self.toggle_lag: 3, self.hold_gang: 4,
        }  # fmt: skip

    def toggle_lag(self):
        self.model.lagging = self.random.choice([None, None, None, kinds.PODS, kinds.RESOURCE_CLAIMS])

    def add_node(self):
        if len(self.api.objects(kinds.NODES)) >= _MOST_NODES:
            return
        name, count = f"n{next(self.numbers)}", self.random.choice([2, 4])
        has_plugin = self.features & {"extended resources", "channels"} and self.random.random() < 0.4
        raws = [node(name, count)] if has_plugin else [node(name), objects.gpu_slice(name, count)]
        if "channels" in self.features:
            raws.append(objects.channel_slice(name))
        if "shares" in self.features:
            raws.append(objects.resource_slice(name, [objects.card(each, "8Gi") for each in range(count // 2)], CARDS))
        self._create_in_any_order(raws)

    def change_node(self):
        if raw := self._any(kinds.NODES):
            if self.random.random() < 0.7:
                cordoned = {"spec": {"unschedulable": not raw["spec"].get("unschedulable")}}
                self.api.update(kinds.NODES, "", name_of(raw), cordoned)
                return
            self.api.delete(kinds.NODES, "", name_of(raw))
            for each in self.api.objects(kinds.RESOURCE_SLICES):
                if each["spec"].get("nodeName") == name_of(raw):
                    self.api.delete(kinds.RESOURCE_SLICES, "", name_of(each))

    def republish(self):
        """A driver finds other devices, or a broken one. It may write the new slice before it removes the old."""
        if old := self._any(kinds.RESOURCE_SLICES, lambda raw: raw["spec"]["driver"] == GPUS):
            host, pool = old["spec"]["nodeName"], old["spec"]["pool"]
            devices = [objects.gpu(host, index) for index in range(self.random.randint(1, 4))]
            if "taints" in self.features:
                self.random.choice(devices)["taints"] = [BROKEN]
            name = self.random.choice([name_of(old), f"{host}-{next(self.numbers)}"])
            self._create(objects.resource_slice(host, devices, generation=pool["generation"] + 1, name=name))
            if name != name_of(old):
                self.api.delete(kinds.RESOURCE_SLICES, "", name_of(old))

    def add_gang(self):
        self._create_in_any_order(self._gang())

    def hold_gang(self):
        """The scheduler does not get to one member, which may then be deleted. The others have their devices."""
        name, raws, host = f"g{next(self.numbers)}", [], self._any(kinds.NODES)
        # A node selector hides the other nodes, for whose sake the scheduler would free a claim itself.
        spec = {"nodeSelector": {HOSTNAME: name_of(host)}} if host and self.random.random() < 0.7 else {}
        spec |= {"group": name, "priority": self.random.choice([0, 5])}
        early, late = pod(f"{name}-0", **spec, **self._needs(raws)), pod(f"{name}-1", **spec)
        self.model.skipped.add(name_of(late))
        self._create(*raws, pod_group(name, 2), early, late)
        self.model.advance(self.model.controller_delay + 0.2)
        if self.random.random() < 0.3:
            self.model.restart_scheduler()
        if self.random.random() < 0.6:
            self.api.delete(kinds.PODS, "default", name_of(late))

    def _gang(self):
        choice, name, size = self.random.choice, f"g{next(self.numbers)}", self.random.randint(2, 4)
        spec = {"priority": choice([0, 0, 0, 5]), "schedulingGates": [{"name": "gangway.dev/gang"}] * choice([0, 0, 1])}
        raws = [pod_group(name, size - (self.random.random() < 0.3))]
        needs = [self._needs(raws) for _ in range(choice([1, 1, 2]))]
        raws += [pod(f"{name}-{number}", group=name, **spec, **choice(needs)) for number in range(size)]
        return raws

    def add_member(self):
        if raw := self._any(kinds.PODS, group_of):
            name = self.random.choice([name_of(raw), f"{group_of(raw)}-more{next(self.numbers)}"])
            spec = {key: value for key, value in raw["spec"].items() if key in ("priority", "resourceClaims")}
            self._create(pod(name, gpus=gpus_of(raw), group=group_of(raw), **spec))

    def add_lone_pod(self):
        raws = []
        needs = self._needs(raws)
        self._create_in_any_order(
            [*raws, pod(f"lone{next(self.numbers)}", priority=self.random.choice([0, 0, 9]), **needs)]
        )

    def _needs(self, raws):
        """Keywords for a pod. A claim that it names is added to `raws`, unless it is one that exists."""
        choice = self.random.choice
        feature = choice(sorted(self.features))
        if feature == "extended resources":
            return {"gpus": choice([1, 2])} | objects.asking(*choice([[], [], [], ["one"]]))
        if feature == "channels":
            return choice([{"gpus": 1} | objects.asking("channel"), objects.asking("one", "channel")])
        if feature != "shared claims":
            return objects.asking(name_of(choice(TEMPLATES[feature])))
        shared = self._any(kinds.RESOURCE_CLAIMS, lambda raw: name_of(raw).startswith("shared"))
        if not shared or self.random.random() < 0.7:
            raws.append(shared := claim(f"shared{next(self.numbers)}", request(choice([1, 2]))))
        return objects.asking(*choice([[], [], ["one"]]), claims=[name_of(shared)])

    def intrude(self):
        """Another scheduler, which knows nothing of holds, starts a pod."""
        if found := self._free_device():
            name = f"foreign{next(self.numbers)}"
            (raw,) = self._create(pod(name, claims=[name], scheduler="other", nodeName=found[0], priority=0))
            self._allocate(name, found[1], [FINALIZER], reservedFor=[consumer(raw)])
        else:
            super().intrude()

    def park_foreign_claim(self):
        """One that is allocated and reserved for nobody: by hand, or by another scheduler whose bind failed."""
        if found := self._free_device():
            name, by_hand = f"parked{next(self.numbers)}", self.random.random() < 0.5
            if not by_hand:
                self._create(
                    pod(name, claims=[name], scheduler="other", priority=0, schedulingGates=[{"name": "other"}])
                )
            self._allocate(name, found[1], [] if by_hand else [FINALIZER])

    def remove_named_claim(self):
        if raw := self._any(kinds.RESOURCE_CLAIMS, lambda raw: not dig(raw, "metadata", "ownerReferences")):
            self.model.claims.delete(raw)

    def _free_device(self):
        """A node, and an allocation there."""
        world, probe = self.model.world(), pod("probe", "one") | {"metadata": {"name": "probe", "uid": "probe"}}
        found = [(name_of(raw), claims) for raw in world.all("Node") if (claims := world.allocate(probe, raw))]
        return found and next((host, allocation_of(claims[0])) for host, claims in [self.random.choice(found)])

    def _allocate(self, name, allocation, finalizers, **status):
        raw = claim(name, request(1)) | {"status": {"allocation": allocation, **status}}
        raw["metadata"] |= {"finalizers": finalizers, "labels": {BY_ANOTHER: ""}}
        self._create(raw)

    def calm_down(self):
        self.model.lagging = None
        self.model.skip_none()
        super().calm_down()
        self.model.judge_counts()

    def drain(self):
        """What other schedulers keep waiting goes too."""
        for raw in self.api.objects(kinds.PODS):
            if raw["spec"]["schedulerName"] != "gangway" and not takes_room(raw):
                self.api.delete(kinds.PODS, "default", name_of(raw))
        for raw in self.api.objects(kinds.RESOURCE_CLAIMS):
            if name_of(raw).startswith("parked"):
                self.model.claims.delete(raw)
        super().drain()

    def leave_nothing(self):
        # A storm keeps its cluster full, so two things that need free devices are tried after it.
        self.hold_gang()
        self.hold_gang()
        self.calm_down()
        self._race()
        super().leave_nothing()
        require(not self.model.engine.parts.cluster.dra.departed, "no leak: a pod that has ended is remembered")
        require(not (left := self.model.allocated()), f"nothing is stranded: {left} in an empty cluster")

    def _race(self):
        """Without faults, no gang that can be counted needs its timeout to get out of a rival's way."""
        self.features -= {"not modelled"}
        for raw in self.api.objects(kinds.PODS):
            self.api.delete(kinds.PODS, "default", name_of(raw))
        self.calm_down()
        self.model.timed_out.clear()
        self._create_in_any_order([raw for _ in range(3) for raw in self._gang()])
        self.drain()
        require(not self.model.timed_out, f"no deadlock: {self.model.timed_out} timed out with no fault")

    def _create(self, *raws):
        return [self.api.create(KINDS[raw["kind"]], raw) for raw in raws]

    def _create_in_any_order(self, raws):
        for raw in self.random.sample(raws, len(raws)):
            self._create(raw)
            for _ in range(self.random.choice([0, 0, 10])):
                self.model.step()
