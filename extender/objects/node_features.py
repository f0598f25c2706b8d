"""The features that a pod needs of its node's kubelet, which declares its own in the node's status."""

from extender.objects.kinds import Raw

RESTART_ALL = "RestartAllContainersOnContainerExits"
HOST_NETWORK_IN_USER_NAMESPACE = "UserNamespacesHostNetworkSupport"
RESTART_ALL_ACTION = "RestartAllContainers"

ASKED_FOR_BY = {
    RESTART_ALL: f"the restart rule {RESTART_ALL_ACTION}",
    HOST_NETWORK_IN_USER_NAMESPACE: "hostUsers: false on the host's network",
}


def needed_features(spec: Raw) -> tuple[str, ...]:
    restarts = any(
        rule.get("action") == RESTART_ALL_ACTION
        for place in ("containers", "initContainers")
        for container in spec.get(place) or ()
        for rule in container.get("restartPolicyRules") or ()
    )
    unshares = bool(spec.get("hostNetwork")) and spec.get("hostUsers") is False
    return (RESTART_ALL,) * restarts + (HOST_NETWORK_IN_USER_NAMESPACE,) * unshares
