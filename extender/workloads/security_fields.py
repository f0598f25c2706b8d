"""The fields of a pod's spec that only Pod Security admission reads."""

from typing import Any

RESTRICTED_VOLUMES = (
    "awsElasticBlockStore azureDisk azureFile cephfs cinder fc flexVolume flocker gcePersistentDisk gitRepo glusterfs "
    "hostPath iscsi nfs photonPersistentDisk portworxVolume quobyte rbd scaleIO storageos vsphereVolume"
)

_CONTEXT = {
    "privileged": bool,
    "allowPrivilegeEscalation": bool,
    "runAsNonRoot": bool,
    "runAsUser": int,
    "procMount": str,
    "capabilities": {"add": [str], "drop": [str]},
    "appArmorProfile": {"type": str},
    "seLinuxOptions": {"type": str, "user": str, "role": str},
    "sysctls": [{"name": str}],
    "windowsOptions": {"hostProcess": bool},
}
_CONTAINERS = [{"securityContext": _CONTEXT}]
SECURITY_FIELDS: dict[str, Any] = {
    "hostPID": bool,
    "hostIPC": bool,
    "os": {"name": str},
    "securityContext": _CONTEXT,
    "containers": _CONTAINERS,
    "initContainers": _CONTAINERS,
    "volumes": [{source: {} for source in RESTRICTED_VOLUMES.split()}],
}
