"""Where pods with resource claims could go. To place a pod is to allocate its claims."""

from functools import cached_property

from extender.memory.objects import GPU
from tests.kit import reference
from tests.kit.dra import objects
from tests.kit.dra.objects import FABRIC, FINALIZER, allocation_of, reserved_for
from tests.kit.reference import allocator
from tests.kit.reference.objects import annotations_of, any_term_matches, dig, is_terminating, name_of, namespace_of
from tests.kit.reference.world import World, gpus_of, is_live, takes_room, uid_of

ENTRY = "resource.kubernetes.io/pod-claim-name"
FOR_EXTENDED_RESOURCE = "resource.kubernetes.io/extended-resource-claim"


def owner_of(claim):
    return next((each["uid"] for each in claim["metadata"].get("ownerReferences", ())), None)


def claim_for(pod, suffix, spec, annotations):
    """As the controller or the scheduler makes one."""
    owner = {"apiVersion": "v1", "kind": "Pod", "name": name_of(pod), "uid": uid_of(pod), "controller": True}
    raw = objects.claim(f"{uid_of(pod)}-{suffix}")
    raw["metadata"] |= {"uid": f"claim-of-{name_of(raw)}", "ownerReferences": [owner], "annotations": annotations}
    raw["metadata"]["namespace"] = namespace_of(pod)
    return raw | {"spec": spec}


def is_modelled(claim):
    """By what the docs promise."""
    return all(dig(each, "exactly", "deviceClassName") != FABRIC for each in claim["spec"]["devices"]["requests"])


def reaches(claim, node):
    terms = dig(allocation_of(claim), "nodeSelector", "nodeSelectorTerms")
    return not terms or any_term_matches(terms, node)


class DeviceWorld(World):
    @cached_property
    def devices(self):
        return allocator.published(self.all("ResourceSlice"))

    @cached_property
    def classes(self):
        return {name_of(raw): raw for raw in self.all("DeviceClass")}

    @cached_property
    def used(self):
        return allocator.usage_by(self.all("ResourceClaim"))

    def claims_of(self, pod):
        """None for one that is missing. One that its template has yet to give is thought to be there."""
        return [self._claim_of(pod, entry) for entry in pod["spec"].get("resourceClaims", ())]

    def _claim_of(self, pod, entry):
        if name := entry.get("resourceClaimName"):
            return self.get("ResourceClaim", name)
        template = self.get("ResourceClaimTemplate", entry["resourceClaimTemplateName"])
        return self.get("ResourceClaim", f"{uid_of(pod)}-{entry['name']}") or (
            template and claim_for(pod, entry["name"], template["spec"]["spec"], {ENTRY: entry["name"]})
        )

    def extended_claim_of(self, pod):
        return self.get("ResourceClaim", f"{uid_of(pod)}-extended")

    def users_of(self, claim):
        """The pods that name it or own it."""
        return [
            pod
            for pod in self.all("Pod")
            if uid_of(pod) == owner_of(claim)
            or any(each.get("resourceClaimName") == name_of(claim) for each in pod["spec"].get("resourceClaims", ()))
        ]

    def is_foreign(self, claim):
        """Someone wrote its allocation by hand, or another scheduler has a pod for it."""
        schedulers = {pod["spec"]["schedulerName"] for pod in self.users_of(claim) if is_live(pod)}
        return FINALIZER not in claim["metadata"].get("finalizers", ()) or bool(schedulers - {"gangway"})

    def serving_class(self, node):
        """The class that gives this node's extended resource, where no device plugin does."""
        named = (name for name, raw in self.classes.items() if raw["spec"].get("extendedResourceName") == GPU)
        return None if GPU in node["status"]["allocatable"] else next(named, None)

    def allocate(self, pod, node):
        """All the pod's claims as they would be with the pod on this node, or None."""
        claims = self.claims_of(pod)
        if gpus_of(pod) and (served_by := self.serving_class(node)):
            spec = objects.claim("", objects.request(gpus_of(pod), served_by))["spec"]
            made = self.extended_claim_of(pod)
            claims.append(made or claim_for(pod, "extended", spec, {FOR_EXTENDED_RESOURCE: "true"}))
        if not all(claim and not is_terminating(claim) and reaches(claim, node) for claim in claims):
            return None
        if not (wanting := [claim for claim in claims if not allocation_of(claim)]):
            return claims
        devices = [device for device in self.devices if device.node in (None, name_of(node))]
        if not (allocations := allocator.allocate(wanting, devices, self.classes, self.used)):
            return None
        given = (_allocated(claim, each) for claim, each in zip(wanting, allocations, strict=True))
        return [*filter(allocation_of, claims), *given]

    def allows(self, pod, node, filters=reference.FILTERS):
        return self.allows_but_for_claims(pod, node, filters) and (
            filters is not reference.FILTERS or self.allocate(pod, node) is not None
        )

    def allows_but_for_claims(self, pod, node, filters=reference.FILTERS):
        return super().allows(pod, node, filters)

    def _has_room(self, pod, node):
        if self.serving_class(node):
            node = node | {"status": {"allocatable": node["status"]["allocatable"] | {GPU: "1000"}}}
        return super()._has_room(pod, node)

    def plus(self, pods):
        world = self
        for pod in pods:
            node = world.get("Node", pod["spec"]["nodeName"])
            world = world.with_objects([pod, *((node and world.allocate(pod, node)) or ())])
        return world

    def without(self, uids):
        """A claim ends with the last pod that runs on it."""
        world = DeviceWorld([raw for raw in self.objects if uid_of(raw) not in uids])
        left = [raw for raw in self.all("ResourceClaim") if any(uid_of(pod) in uids for pod in self.users_of(raw))]
        return world._freeing(raw for raw in left if not world.is_in_use(raw) and not world.is_foreign(raw))

    def is_in_use(self, claim):
        return any(map(takes_room, self.users_of(claim)))

    def stranded_claims(self):
        """Those that our scheduler allocated, and that no pod runs on."""
        allocated = filter(allocation_of, self.all("ResourceClaim"))
        return [raw for raw in allocated if not self.is_in_use(raw) and not self.is_foreign(raw)]

    def tidied(self):
        return self._freeing(self.stranded_claims())

    def is_beyond_help(self, claim):
        """It is reserved for a pod that the scheduler brings to no extender, so nobody may free it."""
        holders = [pod for pod in self.users_of(claim) if uid_of(pod) in reserved_for(claim) and is_live(pod)]
        return any(not self.fits_somewhere(pod) for pod in holders)

    def lacks_model(self, pod):
        return any(claim and not allocation_of(claim) and not is_modelled(claim) for claim in self.claims_of(pod))

    def _freeing(self, claims):
        return self.with_objects([raw | {"status": {}} for raw in claims])

    def with_objects(self, raws):
        if not raws:
            return self
        replaced = {uid_of(raw) for raw in raws if raw["kind"] == "ResourceClaim"}
        world = DeviceWorld([*(raw for raw in self.objects if uid_of(raw) not in replaced), *raws])
        world.devices = self.devices
        return world


class SchedulersCache(DeviceWorld):
    """An assumed pod has its allocations already, a nomination keeps no devices, and a victim gives none back."""

    def plus(self, pods):
        return SchedulersCache([*self.objects, *pods]) if pods else self

    def without(self, uids):
        return SchedulersCache([raw for raw in self.objects if uid_of(raw) not in uids])


def _allocated(claim, allocation):
    return claim | {"metadata": claim["metadata"] | {"finalizers": [FINALIZER]}, "status": {"allocation": allocation}}


def is_for_extended_resource(claim):
    return FOR_EXTENDED_RESOURCE in annotations_of(claim)
