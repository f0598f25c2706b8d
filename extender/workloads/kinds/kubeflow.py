"""The jobs of Kubeflow's training-operator, which differ only in a field's name: pods of each type, and a PodGroup."""

from extender.objects import annotations, kinds
from extender.objects.fields import QUANTITIES
from extender.objects.kinds import Raw
from extender.workloads.editing import marked, picked
from extender.workloads.expansion import POD_GROUP_LABEL, VOLCANO, Expansion, Given
from extender.workloads.kind import WorkloadKind, kind_of
from extender.workloads.templates import UNREAD, Place, at

LABELS = "training.kubeflow.org/"
_POLICY = {
    "minAvailable": int,
    "minResources": QUANTITIES,
    "scheduleTimeoutSeconds": int,
    "queue": str,
    "priorityClass": str,
}
FIELDS = {"runPolicy": {"suspend": bool, "managedBy": UNREAD, "schedulingPolicy": _POLICY}}


def replicas_and_group(given: Given, flag: str, role_label: str, policy: Raw, group_annotations: Raw) -> Expansion:
    """Whether the operator makes gangs, and whose, is a flag of its own. A job that names a queue is for Volcano's."""
    origin, expansion = given.origin, Expansion()
    for_volcano = bool(policy.get("queue")) and given.can_use_volcano
    kind = kinds.VOLCANO_POD_GROUPS if for_volcano else kinds.POD_GROUPS
    scheduler = VOLCANO if for_volcano else given.around.scheduler_names[0]
    declares_a_gang = any(given.around.declares_a_gang(each.template) for each in given.pod_sets)
    grouped = given.around.serves(kind) and not declares_a_gang
    for each in given.pod_sets:
        role = each.name.lower()
        template = marked(each.template, {LABELS + "job-name": given.name, LABELS + role_label: role})
        if grouped:
            marks = (None, {annotations.VOLCANO_GROUP: given.name}) if for_volcano else ({POD_GROUP_LABEL: given.name},)
            template = marked(template, *marks, schedulerName=template["spec"].get("schedulerName") or scheduler)
        expansion.workloads.append(given.pods(role, each.size, template, index_label=LABELS + "replica-index"))
    read = ["minAvailable", "minResources", "scheduleTimeoutSeconds", *["queue"] * for_volcano] if grouped else []
    if grouped:
        spec = picked(policy, *read)
        minimum = spec.pop("minAvailable", sum(each.size for each in given.pod_sets))
        expansion.objects.append(given.group(kind, minimum, group_annotations, **spec))
        expansion.notes.append(f"{origin}: its operator is taken to run with {flag}={scheduler}")
    elif not declares_a_gang:
        expansion.notes.append(f"{origin} is no gang, because the cluster has no {kind.resource}")
    unread = (f"{key}: {value}" for key, value in policy.items() if key not in read)
    expansion.notes += (f"{origin}: its schedulingPolicy's {each} is not read" for each in unread)
    return expansion


def _expand(given: Given) -> Expansion:
    policy = at(given.raw, "spec.runPolicy.schedulingPolicy")
    return replicas_and_group(given, "--gang-scheduler-name", "replica-type", policy, given.annotations)


KINDS = tuple(
    WorkloadKind(
        kind_of(name, "kubeflow.org", "v1"),
        expand=_expand,
        places=(Place(f"spec.{prefix}ReplicaSpecs{{}}"),),
        fields=FIELDS,
        annotates_its_group=True,
    )
    for name, prefix in (
        ("PyTorchJob", "pytorch"),
        ("TFJob", "tf"),
        ("XGBoostJob", "xgb"),
        ("PaddleJob", "paddle"),
        ("JAXJob", "jax"),
    )
)
