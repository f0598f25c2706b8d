"""What ResourceClaims, their templates and DeviceClasses ask for, and what a claim was allocated."""

from functools import lru_cache
from itertools import starmap
from typing import NamedTuple

from extender.dra.slices import qualified, thousandths
from extender.dra.wishes import ALL, Alternative, ClaimSpec, Constraint, Wish
from extender.ledger.devices import DeviceId
from extender.ledger.offers import Amounts
from extender.objects.annotations import EXTENDED_RESOURCE_CLAIM, POD_CLAIM_NAME
from extender.objects.kinds import Raw
from extender.objects.quantity import rounded
from extender.objects.selectors import NodeSelector, node_selector, tolerations

FINALIZER = "resource.kubernetes.io/delete-protection"


class DeviceClass(NamedTuple):
    selectors: tuple[str, ...]
    extended_resource: str


class Allocation(NamedTuple):
    devices: tuple[tuple[DeviceId, Amounts | None], ...]
    reach: NodeSelector | None
    classes: tuple[str, ...] = ()  # that each device was asked for by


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
    awaited: tuple[str, ...] = ()  # the binding conditions of its devices that are not true yet

    @property
    def idle(self) -> bool:
        """The scheduler allocated it for a pod and then took the pod back. No controller frees such a claim."""
        return bool(self.allocation) and self.by_scheduler and not self.reserved_for and not self.terminating


def parse_class(raw: Raw) -> DeviceClass:
    spec = raw.get("spec") or {}
    return DeviceClass(_selectors(spec), spec.get("extendedResourceName") or "")


def parse_template(raw: Raw) -> ClaimSpec:
    return parse_spec((raw.get("spec") or {}).get("spec") or {})


def parse_claim(raw: Raw) -> ResourceClaim:
    metadata, spec, status = raw["metadata"], raw.get("spec") or {}, raw.get("status") or {}
    notes = metadata.get("annotations") or {}
    pods = (each.get("uid", "") for each in metadata.get("ownerReferences") or () if each.get("kind") == "Pod")
    return ResourceClaim(
        uid=metadata.get("uid", ""),
        version=metadata.get("resourceVersion", ""),
        spec=parse_spec(spec),
        allocation=_allocation(status["allocation"], spec) if status.get("allocation") is not None else None,
        reserved_for=tuple(each.get("uid", "") for each in status.get("reservedFor") or ()),
        terminating=bool(metadata.get("deletionTimestamp")),
        by_scheduler=FINALIZER in (metadata.get("finalizers") or ()),
        pod=next(pods, ""),
        entry=EXTENDED_RESOURCE_CLAIM if EXTENDED_RESOURCE_CLAIM in notes else notes.get(POD_CLAIM_NAME, ""),
        awaited=_awaited(status),
    )


def _awaited(status: Raw) -> tuple[str, ...]:
    def device(raw: Raw) -> tuple[str, ...]:
        return tuple(raw.get(key, "") for key in ("driver", "pool", "device"))

    results = ((status.get("allocation") or {}).get("devices") or {}).get("results") or ()
    met = {
        (device(each), condition.get("type"))
        for each in status.get("devices") or ()
        for condition in each.get("conditions") or ()
        if condition.get("status") == "True"
    }
    unmet = (
        name for each in results for name in each.get("bindingConditions") or () if (device(each), name) not in met
    )
    return tuple(dict.fromkeys(unmet))


def parse_spec(raw: Raw) -> ClaimSpec:
    devices = raw.get("devices") or {}
    given = devices.get("constraints") or ()
    constraints = (
        Constraint(each.get("matchAttribute") or each.get("distinctAttribute", ""), not each.get("matchAttribute"))
        for each in given
    )

    def alternative(name: str, way: Raw) -> Alternative:
        names = {name, name.partition("/")[0]}
        binding = (number for number, it in enumerate(given) if not names.isdisjoint(it.get("requests") or names))
        count = rounded(way.get("count") or 1) if way.get("allocationMode", "ExactCount") == "ExactCount" else ALL
        return Alternative(_wish(way), count, tuple(binding))

    requests = (tuple(starmap(alternative, _ways_of(each).items())) for each in devices.get("requests") or ())
    return _shared(ClaimSpec(tuple(filter(None, requests)), tuple(constraints)))


def _wish(way: Raw) -> Wish:
    capacity = ((way.get("capacity") or {}).get("requests") or {}).items()
    return Wish(
        way.get("deviceClassName", ""),
        _selectors(way),
        tolerations(way.get("tolerations")),
        tuple(sorted((name, str(amount)) for name, amount in capacity)),
        bool(way.get("adminAccess")),
    )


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
    asked_by = (classes.get(each.get("request", ""), next(iter(classes.values()), "")) for each in results)
    reach = node_selector(raw["nodeSelector"]) if raw.get("nodeSelector") else None
    return Allocation(tuple(devices), reach, tuple(asked_by))


def _consumed(result: Raw) -> Amounts | None:
    if not (consumed := result.get("consumedCapacity")):
        return () if result.get("shareID") else None
    return tuple((qualified(name, result["driver"]), thousandths(amount)) for name, amount in consumed.items())


@lru_cache(maxsize=1024)
def _shared(spec: ClaimSpec) -> ClaimSpec:
    return spec
