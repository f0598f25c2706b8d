"""DynamicResources, for claims that a pod names and that ask for a number of whole devices of any kind.

It is enough to judge taints by. `tests.kit.dra` has selectors, shares and templates.
"""

from tests.kit.reference.objects import any_term_matches, dig, name_of, namespace_of


def claims_can_be_allocated(pod, node, objects):
    return allocate(pod, node, objects) is not None


def allocate(pod, node, objects):
    """Each claim that has no devices yet, with the first that are free for it. None if the node will not do."""
    given, taken = [], None
    for entry in pod["spec"].get("resourceClaims") or ():
        if not (claim := objects.get("ResourceClaim", entry["resourceClaimName"], namespace_of(pod))):
            return None
        if reach := dig(claim, "status", "allocation", "nodeSelector", "nodeSelectorTerms"):
            if not any_term_matches(reach, node):
                return None
            continue
        (request,) = claim["spec"]["devices"]["requests"]
        wanted, taken = request["exactly"], taken or in_use(objects)
        free = [
            device
            for device, taints in _devices_on(node, objects)
            if device not in taken and all(_is_no_bar(taint, wanted.get("tolerations") or ()) for taint in taints)
        ][: wanted["count"]]
        if len(free) < wanted["count"] or not objects.get("DeviceClass", wanted["deviceClassName"]):
            return None
        taken |= set(free)
        given.append((claim, free))
    return given


def allocation(devices, node_name):
    results = [{"request": "main", "driver": driver, "pool": pool, "device": name} for driver, pool, name in devices]
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node_name]}]}
    return {"devices": {"results": results}, "nodeSelector": {"nodeSelectorTerms": [term]}}


def in_use(objects):
    return {
        (each["driver"], each["pool"], each["device"])
        for claim in objects.all("ResourceClaim")
        for each in dig(claim, "status", "allocation", "devices", "results") or ()
    }


def _devices_on(node, objects):
    """Each is a driver, a pool and a name, with the taints of its slice and of the rules."""
    for spec in (each["spec"] for each in objects.all("ResourceSlice") if each["spec"]["nodeName"] == name_of(node)):
        for device in spec["devices"]:
            facts = {"driver": spec["driver"], "pool": spec["pool"]["name"], "device": device["name"]}
            rules = (each["spec"] for each in objects.all("DeviceTaintRule"))
            more = [rule["taint"] for rule in rules if rule["deviceSelector"].items() <= facts.items()]
            yield tuple(facts.values()), [*device.get("taints", ()), *more]


def _is_no_bar(taint, tolerations):
    return taint["effect"] == "None" or any(
        each.get("key", taint["key"]) == taint["key"]
        and each.get("effect", taint["effect"]) == taint["effect"]
        and (each["operator"] == "Exists" or each.get("value") == taint.get("value"))
        for each in tolerations
    )
