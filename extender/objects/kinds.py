"""The kinds of object that Gangway reads, where the API server keeps them, and their fields."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from extender.objects import fields
from extender.objects.annotations import FOR_GANG

Raw = dict[str, Any]
"""An object as the API server sends it."""
Key = tuple[str, str]
"""Namespace and name."""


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
    label: str = ""  # only the objects that have it are read
    only: Key | None = field(default=None, compare=False)  # only this object is read
    shape: Any = field(default=None, compare=False, repr=False)

    def __hash__(self) -> int:
        return hash(self.plural)  # every event looks its kind up several times

    @property
    def resource(self) -> str:
        """The name that kubectl and RBAC errors use."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def query(self) -> dict[str, str]:
        if self.only:
            return {"fieldSelector": f"metadata.name={self.only[1]}"}
        return {"labelSelector": self.label} if self.label else {}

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


DECLARED: list[Kind] = []
"""Every kind that a snapshot can hold."""


def _declare(name: str, group: str, versions: str, plural: str, shape: Any, **traits: Any) -> Kind:
    DECLARED.append(Kind(name, group, tuple(versions.split()), plural, shape=shape, **traits))
    return DECLARED[-1]


_cluster_wide = partial(_declare, namespaced=False)
_pod_group = partial(_declare, "PodGroup", plural="podgroups", shape=fields.POD_GROUP, may_be_absent=True)

PODS = _declare("Pod", "", "v1", "pods", fields.POD)
NODES = _cluster_wide("Node", "", "v1", "nodes", fields.NODE)
VOLUMES = _cluster_wide("PersistentVolume", "", "v1", "persistentvolumes", fields.VOLUME)
VOLUME_CLAIMS = _declare("PersistentVolumeClaim", "", "v1", "persistentvolumeclaims", fields.VOLUME_CLAIM)
STORAGE_CLASSES = _cluster_wide("StorageClass", "storage.k8s.io", "v1", "storageclasses", fields.STORAGE_CLASS)
BUDGETS = _declare("PodDisruptionBudget", "policy", "v1", "poddisruptionbudgets", fields.BUDGET)
DEVICE_CLASSES = _cluster_wide(
    "DeviceClass", "resource.k8s.io", "v1 v1beta2 v1beta1", "deviceclasses", fields.DEVICE_CLASS, may_be_absent=True
)
POD_GROUPS = _pod_group("scheduling.x-k8s.io", "v1alpha1")
SIGS_POD_GROUPS = _pod_group("scheduling.sigs.k8s.io", "v1alpha1")
VOLCANO_POD_GROUPS = _pod_group("scheduling.volcano.sh", "v1beta1")
KUBE_BATCH_POD_GROUPS = _pod_group("scheduling.incubator.k8s.io", "v1alpha1")
KUBE_BATCH_DEV_POD_GROUPS = _pod_group("scheduling.sigs.dev", "v1alpha2")

# Kubernetes' own groups, which a cluster has only with a feature gate. No two releases serve the same version.
_native = partial(_declare, group="scheduling.k8s.io", may_be_absent=True, advisory=True)
NATIVE_POD_GROUPS = _native(
    "PodGroup", versions="v1beta1 v1alpha3 v1alpha2", plural="podgroups", shape=fields.NATIVE_POD_GROUP
)
NATIVE_WORKLOADS = _native("Workload", versions="v1alpha1", plural="workloads", shape=fields.NATIVE_WORKLOAD)
COMPOSITE_POD_GROUPS = _native(
    "CompositePodGroup", versions="v1alpha3", plural="compositepodgroups", shape=fields.COMPOSITE_POD_GROUP
)
NATIVE_KINDS = (NATIVE_POD_GROUPS, NATIVE_WORKLOADS, COMPOSITE_POD_GROUPS)

# Some of the scheduler's rules need these. Under a role that lacks one, those rules say that they cannot judge.
_optional = partial(_declare, namespaced=False, advisory=True)
NAMESPACES = _optional("Namespace", "", "v1", "namespaces", fields.object_shape())
CSI_NODES = _optional("CSINode", "storage.k8s.io", "v1", "csinodes", fields.CSI_NODE)
CSI_DRIVERS = _optional("CSIDriver", "storage.k8s.io", "v1", "csidrivers", fields.CSI_DRIVER)
ATTACHMENTS = _optional("VolumeAttachment", "storage.k8s.io", "v1", "volumeattachments", fields.ATTACHMENT)
STORAGE_CAPACITIES = _optional(
    "CSIStorageCapacity", "storage.k8s.io", "v1", "csistoragecapacities", fields.STORAGE_CAPACITY, namespaced=True
)

# `min-member: all` takes a gang's size from these.
JOBS = _declare("Job", "batch", "v1", "jobs", fields.JOB, advisory=True)
STATEFUL_SETS = _declare("StatefulSet", "apps", "v1", "statefulsets", fields.STATEFUL_SET, advisory=True)
JOB_SETS = _declare(
    "JobSet", "jobset.x-k8s.io", "v1alpha2", "jobsets", fields.JOB_SET, advisory=True, may_be_absent=True
)
WORKLOAD_KINDS = (JOBS, STATEFUL_SETS, JOB_SETS)
_dra = partial(_declare, group="resource.k8s.io", versions="v1", advisory=True, may_be_absent=True)
RESOURCE_SLICES = _dra("ResourceSlice", plural="resourceslices", shape=fields.RESOURCE_SLICE, namespaced=False)
RESOURCE_CLAIMS = _dra("ResourceClaim", plural="resourceclaims", shape=fields.RESOURCE_CLAIM)
CLAIM_TEMPLATES = _dra("ResourceClaimTemplate", plural="resourceclaimtemplates", shape=fields.CLAIM_TEMPLATE)
DEVICE_TAINT_RULES = _dra(
    "DeviceTaintRule",
    versions="v1 v1beta2",
    plural="devicetaintrules",
    shape=fields.DEVICE_TAINT_RULE,
    namespaced=False,
)

# These are no kinds, but fields that older snapshots lack. They can go unread just as a kind can.
NODE_FEATURES = Kind("Node", "", ("v1",), "the nodes' declaredFeatures")
DRIVER_REQUIREMENTS = Kind("CSIDriver", "", ("v1",), "the CSIDrivers' preventPodSchedulingIfMissing")
LATER_FIELDS = (NODE_FEATURES, DRIVER_REQUIREMENTS)

RESERVATIONS = _cluster_wide(
    "Reservation", "gangway.dev", "v1alpha1", "reservations", fields.RESERVATION, advisory=True, may_be_absent=True
)

NODE_INCIDENTS = _cluster_wide(
    "NodeIncident", "gangway.dev", "v1alpha1", "nodeincidents", fields.NODE_INCIDENT, advisory=True, may_be_absent=True
)
INTERVENTIONS = _declare(
    "Intervention", "gangway.dev", "v1alpha1", "interventions", fields.INTERVENTION, advisory=True, may_be_absent=True
)

TENANT_VIEWS = _declare(
    "TenantView", "gangway.dev", "v1alpha1", "tenantviews", fields.TENANT_VIEW, advisory=True, may_be_absent=True
)
GROUP_KINDS = tuple(kind for kind in DECLARED if kind.name == "PodGroup")
CUSTOM_GROUP_KINDS = tuple(kind for kind in GROUP_KINDS if kind != NATIVE_POD_GROUPS)
VOLUME_KINDS = (VOLUMES, VOLUME_CLAIMS, STORAGE_CLASSES)
DRA_KINDS = (DEVICE_TAINT_RULES, RESOURCE_SLICES, CLAIM_TEMPLATES, RESOURCE_CLAIMS)
OPTIONAL_KINDS = (NAMESPACES, CSI_NODES, CSI_DRIVERS, ATTACHMENTS, STORAGE_CAPACITIES, *DRA_KINDS, *WORKLOAD_KINDS)
# Budgets are left out: they are read only where pods may be evicted, or that is reported.
CORE_KINDS = (
    NODES,
    PODS,
    *VOLUME_KINDS,
    DEVICE_CLASSES,
    *GROUP_KINDS,
    NATIVE_WORKLOADS,
    COMPOSITE_POD_GROUPS,
    *OPTIONAL_KINDS,
    RESERVATIONS,
    NODE_INCIDENTS,
    INTERVENTIONS,
    TENANT_VIEWS,
)

# These are read unless quotas are off. scheduler-plugins had Koordinator's API group until v0.25.
_quota = partial(_declare, may_be_absent=True, advisory=True)
ELASTIC_QUOTAS = _quota("ElasticQuota", "scheduling.x-k8s.io", "v1alpha1", "elasticquotas", fields.ELASTIC_QUOTA)
SIGS_ELASTIC_QUOTAS = _quota(
    "ElasticQuota", "scheduling.sigs.k8s.io", "v1alpha1", "elasticquotas", fields.ELASTIC_QUOTA
)
QUEUES = _quota("Queue", "scheduling.volcano.sh", "v1beta1", "queues", fields.QUEUE, namespaced=False)
QUOTA_KINDS = (ELASTIC_QUOTAS, SIGS_ELASTIC_QUOTAS, QUEUES)

# Each of these is read only while a policy that needs it is on.
_advisory = partial(_declare, may_be_absent=True, advisory=True)
_polled = partial(_advisory, namespaced=False, polled=True)
NODE_METRICS = _polled("NodeMetrics", "metrics.k8s.io", "v1beta1", "nodes", fields.NODE_METRICS)
# No API server has this kind: it carries what Prometheus says about one node.
NODE_LOADS = _polled("NodeLoad", "gangway.dev", "v1", "nodeloads", fields.NODE_LOAD)
NUMA_REPORTS = _advisory(
    "NodeResourceTopology",
    "topology.node.k8s.io",
    "v1alpha2",
    "noderesourcetopologies",
    fields.NUMA_REPORT,
    namespaced=False,
)
APP_GROUPS = _advisory("AppGroup", "appgroup.diktyo.x-k8s.io", "v1alpha1", "appgroups", fields.APP_GROUP)
NETWORK_TOPOLOGIES = _advisory(
    "NetworkTopology", "networktopology.diktyo.x-k8s.io", "v1alpha1", "networktopologies", fields.NETWORK_TOPOLOGY
)
SECCOMP_PROFILES = _advisory(
    "SeccompProfile", "security-profiles-operator.x-k8s.io", "v1beta1", "seccompprofiles", fields.SECCOMP_PROFILE
)

# Gangway makes these to ask an autoscaler for nodes, and reads only its own.
PROVISIONING_REQUESTS = _advisory(
    "ProvisioningRequest",
    "autoscaling.x-k8s.io",
    "v1",
    "provisioningrequests",
    fields.PROVISIONING_REQUEST,
    label=FOR_GANG,
)
POD_TEMPLATES = _declare("PodTemplate", "", "v1", "podtemplates", fields.object_shape(), advisory=True, label=FOR_GANG)
PROVISIONING_KINDS = (POD_TEMPLATES, PROVISIONING_REQUESTS)

# The parameter of the gate's policy is one of these.
GATE_SWITCHES = _declare("ServiceAccount", "", "v1", "serviceaccounts", fields.object_shape(), advisory=True)

# Only the commands read these.
PRIORITY_CLASSES = _cluster_wide("PriorityClass", "scheduling.k8s.io", "v1", "priorityclasses", fields.PRIORITY_CLASS)
LIMIT_RANGES = _declare("LimitRange", "", "v1", "limitranges", fields.LIMIT_RANGE)
RUNTIME_CLASSES = _cluster_wide("RuntimeClass", "node.k8s.io", "v1", "runtimeclasses", fields.RUNTIME_CLASS)
RESOURCE_QUOTAS = _declare("ResourceQuota", "", "v1", "resourcequotas", fields.RESOURCE_QUOTA)
_runtime = partial(_advisory, group="trainer.kubeflow.org", versions="v1alpha1", shape=fields.TRAINING_RUNTIME)
TRAINING_RUNTIMES = (  # a TrainJob's pod templates are in one of these
    _runtime("ClusterTrainingRuntime", plural="clustertrainingruntimes", namespaced=False),
    _runtime("TrainingRuntime", plural="trainingruntimes"),
)
EVENTS = _declare("Event", "", "v1", "events", fields.EVENT)
