"""What the API server would have filled in. Objects written by hand, and pod templates, lack it."""

from extender.objects.kinds import NODES, PODS, VOLUME_CLAIMS, Kind, Raw

BUILT_IN_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


def with_defaults(kind: Kind, raw: Raw) -> Raw:
    """A completed copy of an object that has been through `conform`."""
    raw = {**raw, "apiVersion": raw.get("apiVersion") or kind.api_version, "kind": kind.name}
    metadata = raw["metadata"] = dict(raw.get("metadata", {}))
    if kind.namespaced:
        metadata["namespace"] = metadata.get("namespace") or "default"
    else:
        metadata.pop("namespace", None)
    status = raw.get("status", {})
    if kind is PODS:
        raw["spec"] = _pod_spec(raw.get("spec", {}))
        raw["status"] = {"phase": "Pending", **status}
    elif kind is NODES:
        raw["status"] = {**status, "allocatable": status.get("allocatable") or status.get("capacity", {})}
    elif kind is VOLUME_CLAIMS:
        raw["status"] = {"phase": "Bound" if raw.get("spec", {}).get("volumeName") else "Pending", **status}
    return raw


def _pod_spec(given: Raw) -> Raw:
    spec = {**given, "schedulerName": given.get("schedulerName") or "default-scheduler"}
    for field in ("containers", "initContainers"):
        if field in spec:
            spec[field] = [_container(each, spec.get("hostNetwork", False)) for each in spec[field]]
    if limits := spec.get("resources", {}).get("limits"):
        # A pod-level limit becomes the request only for a resource that no container asks for.
        containers = (*spec.get("containers", ()), *spec.get("initContainers", ()))
        asked = {name for each in containers for name in each.get("resources", {}).get("requests", ())}
        requests = {name: amount for name, amount in limits.items() if name not in asked}
        spec["resources"] = {"limits": limits, "requests": requests | spec["resources"].get("requests", {})}
    return spec


def _container(given: Raw, host_network: bool) -> Raw:
    container = dict(given)
    if limits := given.get("resources", {}).get("limits"):
        container["resources"] = {"limits": limits, "requests": limits | given["resources"].get("requests", {})}
    if host_network and "ports" in given:
        container["ports"] = [
            {**port, "hostPort": port.get("hostPort") or port.get("containerPort", 0)} for port in given["ports"]
        ]
    return container
