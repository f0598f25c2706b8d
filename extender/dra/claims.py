"""What ResourceClaims, their templates and DeviceClasses ask for, and what a claim was allocated."""

import hashlib
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from extender.dra.slices import PublishedDevice, qualified, thousandths
from extender.ledger.devices import DeviceId
from extender.ledger.first_fit import WHOLE, Amounts
from extender.objects.kinds import Raw
from extender.objects.quantity import DRA_PREFIX, rounded
from extender.objects.selectors import NodeSelector, Toleration, node_selector, tolerations

POD_CLAIM_NAME = "resource.kubernetes.io/pod-claim-name"
EXTENDED_RESOURCE_CLAIM = "resource.kubernetes.io/extended-resource-claim"
_FINALIZER = "resource.kubernetes.io/delete-protection"


class DeviceClass(NamedTuple):
    selectors: tuple[str, ...]
    extended_resource: str


class Wish(NamedTuple):
    """Which devices a request accepts, and how much of each it wants."""

    device_class: str
    selectors: tuple[str, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    capacity: tuple[tuple[str, str], ...] = ()

    @property
    def column(self) -> str:
        """The resource name under which it is counted."""
        return _column_of(self)

    def takes(self, device: PublishedDevice) -> Amounts | None:
        """None if the device is too small. Of a shareable device, it also takes the capacities not named."""
        asked = {qualified(name, device.id[0]): thousandths(amount) for name, amount in self.capacity}
        if not asked.keys() <= dict(device.capacity).keys():
            return None
        takes = []
        for name, capacity in device.capacity:
            amount = capacity.taken_by(asked.get(name)) if device.shareable else asked.get(name, 0)
            if amount is None or amount > capacity.value:
                return None
            takes += [(name, amount)] * bool(amount)
        return tuple(takes) if device.shareable else WHOLE

    def tolerates(self, device: PublishedDevice) -> bool:
        return all(any(each.tolerates(taint) for each in self.tolerations) for taint in device.taints)


class ClaimSpec(NamedTuple):
    requests: tuple[tuple[Wish, int], ...]
    not_modelled: str  # what it has that only the scheduler can judge
    alternatives: tuple[tuple[str, int], ...] = ()  # the most that they could take of each class
    wants_all_of: tuple[str, ...] = ()  # classes


class Allocation(NamedTuple):
    devices: tuple[tuple[DeviceId, Amounts | None], ...]
    reach: NodeSelector | None
    by_class: tuple[tuple[str, int], ...] = ()  # empty if the devices do not say which request they are for


class ResourceClaim(NamedTuple):
    uid: str
    version: str
    spec: ClaimSpec
    allocation: Allocation | None
    reserved_for: tuple[str, ...]  # UIDs
    terminating: bool
    by_scheduler: bool  # as far as can be told, kube-scheduler wrote its allocation
    pod: str  # the UID of the pod that it was made for
    entry: str  # that pod's name for it, or EXTENDED_RESOURCE_CLAIM

    @property
    def idle(self) -> bool:
        """The scheduler allocated it for a pod and then took the pod back. No controller frees such a claim."""
        return bool(self.allocation) and self.by_scheduler and not self.reserved_for and not self.terminating


def parse_class(raw: Raw) -> DeviceClass:
    spec = raw.get("spec") or {}
    return DeviceClass(_selectors(spec), spec.get("extendedResourceName") or "")


def parse_template(raw: Raw) -> ClaimSpec:
    return _spec((raw.get("spec") or {}).get("spec") or {})


def parse_claim(raw: Raw) -> ResourceClaim:
    metadata, spec, status = raw["metadata"], raw.get("spec") or {}, raw.get("status") or {}
    notes = metadata.get("annotations") or {}
    pods = (each.get("uid", "") for each in metadata.get("ownerReferences") or () if each.get("kind") == "Pod")
    return ResourceClaim(
        uid=metadata.get("uid", ""),
        version=metadata.get("resourceVersion", ""),
        spec=_spec(spec),
        allocation=_allocation(status["allocation"], spec) if status.get("allocation") is not None else None,
        reserved_for=tuple(each.get("uid", "") for each in status.get("reservedFor") or ()),
        terminating=bool(metadata.get("deletionTimestamp")),
        by_scheduler=_FINALIZER in (metadata.get("finalizers") or ()),
        pod=next(pods, ""),
        entry=EXTENDED_RESOURCE_CLAIM if EXTENDED_RESOURCE_CLAIM in notes else notes.get(POD_CLAIM_NAME, ""),
    )


def _spec(raw: Raw) -> ClaimSpec:
    devices, requests = raw.get("devices") or {}, []
    not_modelled = "constraints between its devices" if devices.get("constraints") else ""
    alternatives, wants_all_of = Counter[str](), []
    for request in devices.get("requests") or ():
        most = Counter[str]()
        for way in _ways_of(request).values():
            if way.get("allocationMode", "ExactCount") != "ExactCount" and not way.get("adminAccess"):
                wants_all_of.append(way.get("deviceClassName", ""))
            most |= Counter({way.get("deviceClassName", ""): rounded(way.get("count") or 1)})
        if not (exactly := request.get("exactly")):
            not_modelled = "a device request with alternatives"
            alternatives += most
        elif exactly.get("adminAccess"):  # it takes nothing, but needs such a device on the node
            not_modelled = "a device request with admin access"
        else:
            if exactly.get("allocationMode", "ExactCount") != "ExactCount":
                not_modelled = "a request for all devices of a node"
            capacity = ((exactly.get("capacity") or {}).get("requests") or {}).items()
            wish = Wish(
                exactly.get("deviceClassName", ""),
                _selectors(exactly),
                tolerations(exactly.get("tolerations")),
                tuple(sorted((name, str(amount)) for name, amount in capacity)),
            )
            requests.append((wish, rounded(exactly.get("count") or 1)))
    return _shared(ClaimSpec(tuple(requests), not_modelled, tuple(alternatives.items()), tuple(wants_all_of)))


def _ways_of(request: Raw) -> dict[str, Raw]:
    """By the name that an allocation gives each."""
    name = request.get("name", "")
    if exactly := request.get("exactly"):
        return {name: exactly}
    return {f"{name}/{way.get('name', '')}": way for way in request.get("firstAvailable") or ()}


def _selectors(raw: Raw) -> tuple[str, ...]:
    return tuple((each.get("cel") or {}).get("expression", "") for each in raw.get("selectors") or ())


def _allocation(raw: Raw, spec: Raw) -> Allocation:
    results = [each for each in (raw.get("devices") or {}).get("results") or () if not each.get("adminAccess")]
    devices = (((each["driver"], each["pool"], each["device"]), _consumed(each)) for each in results)
    requests = (spec.get("devices") or {}).get("requests") or ()
    classes = {name: way.get("deviceClassName", "") for each in requests for name, way in _ways_of(each).items()}
    by_class = Counter(classes[each["request"]] for each in results if each.get("request") in classes)
    reach = node_selector(raw["nodeSelector"]) if raw.get("nodeSelector") else None
    return Allocation(tuple(devices), reach, tuple(by_class.items()))


def _consumed(result: Raw) -> Amounts | None:
    if not (consumed := result.get("consumedCapacity")):
        return () if result.get("shareID") else None
    return tuple((qualified(name, result["driver"]), thousandths(amount)) for name, amount in consumed.items())


@lru_cache(maxsize=1024)
def _shared(spec: ClaimSpec) -> ClaimSpec:
    return spec


@lru_cache(maxsize=1024)
def _column_of(wish: Wish) -> str:
    marks = [f"{name}={amount}" for name, amount in wish.capacity]
    if wish.selectors or wish.tolerations:
        digest = hashlib.blake2b(repr((wish.selectors, wish.tolerations)).encode(), digest_size=5).hexdigest()
        marks.append(f"{'selector' if wish.selectors else 'tolerations'} {digest}")
    return DRA_PREFIX + wish.device_class + (f"[{', '.join(marks)}]" if marks else "")
