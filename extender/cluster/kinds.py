"""The kinds of object that Gangway reads, and where the API server keeps them."""

from dataclasses import dataclass
from typing import Any

Raw = dict[str, Any]
"""An object as the API server sends it."""


@dataclass(frozen=True, slots=True)
class Kind:
    name: str
    group: str
    versions: tuple[str, ...]  # the first that the server offers is used
    plural: str
    namespaced: bool = True
    may_be_absent: bool = False  # a CRD, or an API that only newer servers have
    advisory: bool = False  # scheduling goes on while it cannot be read
    polled: bool = False  # it cannot be watched

    @property
    def resource(self) -> str:
        """The name that kubectl and RBAC errors use."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.versions[0]}" if self.group else self.versions[0]


@dataclass(frozen=True, slots=True)
class Ref:
    """Names one object. The UID keeps a write off a newer object of the same name."""

    kind: Kind
    namespace: str
    name: str
    uid: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def _pod_group(group: str, version: str) -> Kind:
    return Kind("PodGroup", group, (version,), "podgroups", may_be_absent=True)


NODES = Kind("Node", "", ("v1",), "nodes", namespaced=False)
PODS = Kind("Pod", "", ("v1",), "pods")
VOLUMES = Kind("PersistentVolume", "", ("v1",), "persistentvolumes", namespaced=False)
VOLUME_CLAIMS = Kind("PersistentVolumeClaim", "", ("v1",), "persistentvolumeclaims")
STORAGE_CLASSES = Kind("StorageClass", "storage.k8s.io", ("v1",), "storageclasses", namespaced=False)
BUDGETS = Kind("PodDisruptionBudget", "policy", ("v1",), "poddisruptionbudgets")
DEVICE_CLASSES = Kind(
    "DeviceClass",
    "resource.k8s.io",
    ("v1", "v1beta2", "v1beta1"),
    "deviceclasses",
    namespaced=False,
    may_be_absent=True,
)

POD_GROUPS = _pod_group("scheduling.x-k8s.io", "v1alpha1")
SIGS_POD_GROUPS = _pod_group("scheduling.sigs.k8s.io", "v1alpha1")
VOLCANO_POD_GROUPS = _pod_group("scheduling.volcano.sh", "v1beta1")
KUBE_BATCH_POD_GROUPS = _pod_group("scheduling.incubator.k8s.io", "v1alpha1")
KUBE_BATCH_DEV_POD_GROUPS = _pod_group("scheduling.sigs.dev", "v1alpha2")
GROUP_KINDS = (
    POD_GROUPS,
    SIGS_POD_GROUPS,
    VOLCANO_POD_GROUPS,
    KUBE_BATCH_POD_GROUPS,
    KUBE_BATCH_DEV_POD_GROUPS,
)

VOLUME_KINDS = (VOLUMES, VOLUME_CLAIMS, STORAGE_CLASSES)

# Budgets are left out: they are read only while preemption is on or reporting.
CORE_KINDS = (NODES, PODS, *VOLUME_KINDS, DEVICE_CLASSES, *GROUP_KINDS)


def _advisory(name: str, api_version: str, plural: str, *, namespaced: bool = True, polled: bool = False) -> Kind:
    group, version = api_version.split("/")
    return Kind(name, group, (version,), plural, namespaced, may_be_absent=True, advisory=True, polled=polled)


# Each of these is read only while a policy that needs it is on.
NODE_METRICS = _advisory("NodeMetrics", "metrics.k8s.io/v1beta1", "nodes", namespaced=False, polled=True)
# No API server has this kind: it carries what Prometheus says about one node.
NODE_LOADS = _advisory("NodeLoad", "gangway.dev/v1", "nodeloads", namespaced=False, polled=True)
NUMA_REPORTS = _advisory(
    "NodeResourceTopology", "topology.node.k8s.io/v1alpha2", "noderesourcetopologies", namespaced=False
)
APP_GROUPS = _advisory("AppGroup", "appgroup.diktyo.x-k8s.io/v1alpha1", "appgroups")
NETWORK_TOPOLOGIES = _advisory("NetworkTopology", "networktopology.diktyo.x-k8s.io/v1alpha1", "networktopologies")
SECCOMP_PROFILES = _advisory("SeccompProfile", "security-profiles-operator.x-k8s.io/v1beta1", "seccompprofiles")

# Never enforced. It is looked for only so that its users can be told.
ELASTIC_QUOTAS = _advisory("ElasticQuota", "scheduling.x-k8s.io/v1alpha1", "elasticquotas")
