"""The filters that look at one node and the pods on it."""

from collections import Counter

from tests.kit.reference.objects import REQUIRED, any_term_matches, dig, labels_of, quantity

ANY_ADDRESS = "0.0.0.0"
SIDECAR_PORTS_COUNT_FROM = 33  # from one of its patch releases
FEATURES_COUNT_FROM = 36


def _tolerates(pod, taint):
    return any(
        each.get("effect") in (None, "", taint["effect"])
        and each.get("key") in (None, "", taint["key"])
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
        for each in pod["spec"].get("tolerations") or ()
    )


def cordon_allows(pod, node, objects):
    taint = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
    return not dig(node, "spec", "unschedulable") or _tolerates(pod, taint)


def taints_allow(pod, node, objects):
    taints = dig(node, "spec", "taints") or ()
    return all(taint["effect"] == "PreferNoSchedule" or _tolerates(pod, taint) for taint in taints)


def affinity_allows(pod, node, objects):
    required = dig(pod, "spec", "affinity", "nodeAffinity", REQUIRED)
    return (pod["spec"].get("nodeSelector") or {}).items() <= labels_of(node).items() and (
        required is None or any_term_matches(required["nodeSelectorTerms"], node)
    )


def features_are_declared(pod, node, objects):
    spec, needed = pod["spec"], set()
    for container in (*spec["containers"], *(spec.get("initContainers") or ())):
        if "RestartAllContainers" in [rule["action"] for rule in container.get("restartPolicyRules") or ()]:
            needed.add("RestartAllContainersOnContainerExits")
    if spec.get("hostNetwork") and not spec.get("hostUsers", True):
        needed.add("UserNamespacesHostNetworkSupport")
    return objects.minor < FEATURES_COUNT_FROM or needed <= set(dig(node, "status", "declaredFeatures") or ())


def _is_sidecar(container):
    return container.get("restartPolicy") == "Always"


def _host_ports(pod, minor):
    containers = list(pod["spec"]["containers"])
    if minor >= SIDECAR_PORTS_COUNT_FROM:
        containers += filter(_is_sidecar, pod["spec"].get("initContainers") or ())
    return [
        (port.get("hostIP") or ANY_ADDRESS, port.get("protocol") or "TCP", port["hostPort"])
        for container in containers
        for port in container.get("ports") or ()
        if port.get("hostPort")
    ]


def ports_are_free(pod, node, objects):
    return not any(
        port == other_port and (address == other_address or ANY_ADDRESS in (address, other_address))
        for address, *port in _host_ports(pod, objects.minor)
        for other in objects.pods_on(node)
        for other_address, *other_port in _host_ports(other, objects.minor)
    )


def _amounts(resources):
    return Counter({name: quantity(text) for name, text in (resources or {}).items()})


def _own_requests(container):
    return _amounts((dig(container, "resources", "limits") or {}) | (dig(container, "resources", "requests") or {}))


def requests_of(pod):
    """The most that the pod asks for at any moment of its life. Only amounts above zero are listed."""
    spec, sidecars, peak = pod["spec"], Counter(), Counter()
    for container in spec.get("initContainers") or ():
        peak |= sidecars + _own_requests(container)
        if _is_sidecar(container):
            sidecars += _own_requests(container)
    peak |= sum(map(_own_requests, spec["containers"]), sidecars)
    for name, amount in _amounts(dig(spec, "resources", "requests")).items():
        peak[name] = amount
    return peak + _amounts(spec.get("overhead")) + Counter(pods=1)


def resources_fit(pod, node, objects):
    room = _amounts(dig(node, "status", "allocatable"))
    used = sum(map(requests_of, objects.pods_on(node)), Counter())
    return all(used[name] + amount <= room[name] for name, amount in requests_of(pod).items())
