"""A RayJob: a RayCluster, unless it picks one that exists, and something that submits the work to it."""

from extender.objects import annotations, kinds
from extender.objects.fields import STRINGS
from extender.objects.kinds import Raw
from extender.objects.schema import FieldError
from extender.objects.workloads import Ceiling
from extender.workloads.editing import marked, picked
from extender.workloads.expansion import VOLCANO, Expansion, Given
from extender.workloads.kind import WorkloadKind, kind_of
from extender.workloads.kinds import job, ray_cluster
from extender.workloads.templates import UNREAD, Place, at

_CLUSTER = "spec.rayClusterSpec"
_SUBMITTER = ray_cluster.sized(("500m", "200Mi"), ("1", "1Gi"))
_MODES = ("K8sJobMode", "SidecarMode", "HTTPMode", "InteractiveMode")
_NO_GANG = (
    f"it has {ray_cluster.WANTS_A_GANG}, and KubeRay starts no RayJob under --batch-scheduler=scheduler-plugins",
    f"Remove the label and the flag, and make the gang with {annotations.GROUP} on the cluster's templates.",
)


def late_members(spec: Raw) -> Ceiling | None:
    """For a submitter that the user has put in the cluster's gang."""
    marks = at(spec, "submitterPodTemplate.metadata")
    is_a_member = annotations.GROUP in at(marks, "labels") | at(marks, "annotations")
    if not (is_a_member and spec.get("rayClusterSpec")) or spec.get("clusterSelector"):
        return None
    remedy = "Take the submitter out of the gang, and lower the minimum by one."
    return Ceiling(ray_cluster.size(spec["rayClusterSpec"]), "makes its submitter only once its cluster runs", remedy)


def _expand(given: Given) -> Expansion:
    spec = given.raw["spec"]
    if (mode := spec.get("submissionMode") or _MODES[0]) not in _MODES:
        raise FieldError(f"must be one of {', '.join(_MODES)}", "spec.submissionMode")
    if spec.get("clusterSelector"):
        expansion = Expansion(notes=[f"{given.origin}: the RayCluster that it selects is taken to run"])
    else:
        expansion = _cluster(given, with_submitter=mode == "SidecarMode")
    return expansion.add(_submitter(given)) if mode == "K8sJobMode" else expansion


def _cluster(given: Given, *, with_submitter: bool) -> Expansion:
    spec = at(given.raw, _CLUSTER)
    if not (head := at(spec, "headGroupSpec.template")):
        raise FieldError("needs a rayClusterSpec with a headGroupSpec.template, or a clusterSelector", "spec")
    if with_submitter:
        spec = spec | {"headGroupSpec": {"template": ray_cluster.with_sidecar(head, "ray-job-submitter", _SUBMITTER)}}
    expansion = ray_cluster.KIND.made_by(given, given.raw | {"spec": spec})
    if ray_cluster.is_for_scheduler_plugins(given):
        expansion.doubts.append(_NO_GANG)
    return expansion


def _submitter(given: Given) -> Expansion:
    """It is made once the cluster runs, so it needs room beside the cluster, and cannot help to complete its gang."""
    head = at(given.raw, f"{_CLUSTER}.headGroupSpec.template.spec.containers", [{"image": "ray"}])[0]
    container = picked(head, "image") | {"name": "ray-job-submitter", "resources": _SUBMITTER}
    usual = {"spec": {"containers": [container], "restartPolicy": "Never"}}
    template = at(given.raw, "spec.submitterPodTemplate") or usual
    expansion = Expansion()
    if ray_cluster.is_for_volcano(given):  # a group of its own stands for its place beyond the cluster's minimum
        name, queue = f"{given.name}-submitter", given.labels.get(ray_cluster.QUEUE, "default")
        template = marked(template, None, {annotations.VOLCANO_GROUP: name}, schedulerName=VOLCANO)
        expansion.objects.append(given.group(kinds.VOLCANO_POD_GROUPS, 1, name=name, queue=queue))
    return expansion.add(job.KIND.made_by(given, given.child(given.name, {"template": template})))


KIND = WorkloadKind(
    kind_of("RayJob", "ray.io", "v1", "v1alpha1"),
    late_members=late_members,
    expand=_expand,
    places=(
        *(place.under(_CLUSTER, required=False) for place in ray_cluster.KIND.places),
        Place("spec", "submitterPodTemplate", (), required=False),
    ),
    fields={
        "suspend": bool,
        "managedBy": UNREAD,
        "submissionMode": str,
        "clusterSelector": STRINGS,
        "rayClusterSpec": ray_cluster.KIND.fields,
    },
)
