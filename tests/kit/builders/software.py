"""Objects for the filters of Kubernetes 1.36 and later: declared features, required CSI drivers, taint rules."""

from tests.kit.dra.objects import API_VERSION, BROKEN

RESTART_ALL, USER_NAMESPACES = "RestartAllContainersOnContainerExits", "UserNamespacesHostNetworkSupport"


def restarting(action="RestartAllContainers", **fields):
    """A container."""
    rule = {"action": action, "exitCodes": {"operator": "In", "values": [42]}}
    return {"name": "watcher", "image": "pause", "restartPolicy": "Never", "restartPolicyRules": [rule], **fields}


RESTARTS_IN_PLACE = {"initContainers": [restarting(restartPolicy="Always")]}


def declaring(node, *features):
    return node | {"status": node["status"] | {"declaredFeatures": list(features)}}


def csi_driver(name, required=True):
    spec = {"preventPodSchedulingIfMissing": required}
    return {"apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver", "metadata": {"name": name}, "spec": spec}


def taint_rule(name="repair", taint=BROKEN, version=API_VERSION, **selector):
    spec = {"deviceSelector": selector, "taint": taint}
    return {"apiVersion": version, "kind": "DeviceTaintRule", "metadata": {"name": name}, "spec": spec}
