"""A RayService, which is tried as its RayCluster."""

from extender.workloads.kind import WorkloadKind, kind_of
from extender.workloads.kinds import ray_cluster
from extender.workloads.templates import UNREAD, at

_CLUSTER = "spec.rayClusterConfig"

KIND = WorkloadKind(
    kind_of("RayService", "ray.io", "v1", "v1alpha1"),
    many_gangs=True,
    expand=lambda given: ray_cluster.KIND.made_by(given, given.raw | {"spec": at(given.raw, _CLUSTER)}),
    places=tuple(place.under(_CLUSTER) for place in ray_cluster.KIND.places),
    fields={"suspend": bool, "managedBy": UNREAD, "rayClusterConfig": ray_cluster.KIND.fields},
)
