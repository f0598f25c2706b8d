"""DynamicResources, for claims that a pod names. `tests.kit.dra` has templates and extended resources."""

from tests.kit.reference import allocator
from tests.kit.reference.objects import any_term_matches, dig, name_of, namespace_of


def claims_can_be_allocated(pod, node, objects):
    return allocate(pod, node, objects) is not None


def allocate(pod, node, objects):
    """Each claim that has no devices yet, with its allocation. None if the node will not do."""
    wanting = []
    for entry in pod["spec"].get("resourceClaims") or ():
        if not (claim := objects.get("ResourceClaim", entry["resourceClaimName"], namespace_of(pod))):
            return None
        if not (reach := dig(claim, "status", "allocation", "nodeSelector", "nodeSelectorTerms")):
            wanting.append(claim)
        elif not any_term_matches(reach, node):
            return None
    if not wanting:
        return []
    slices = (raw for raw in objects.all("ResourceSlice") if raw["spec"]["nodeName"] == name_of(node))
    devices = [_with_rules(each, objects) for each in allocator.published(slices)]
    classes = {name_of(raw): raw for raw in objects.all("DeviceClass")}
    allocations = allocator.allocate(wanting, devices, classes, in_use(objects), leaking=objects.minor <= 36)
    return allocations and list(zip(wanting, allocations, strict=True))


def in_use(objects):
    return allocator.usage_by(objects.all("ResourceClaim"))


def _with_rules(device, objects):
    facts = dict(zip(("driver", "pool", "device"), device.id, strict=True))
    rules = (each["spec"] for each in objects.all("DeviceTaintRule"))
    more = [rule["taint"] for rule in rules if rule["deviceSelector"].items() <= facts.items()]
    return device._replace(raw=device.raw | {"taints": [*device.raw.get("taints", ()), *more]})
