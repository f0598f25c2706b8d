"""A TrainJob's JobSet: that of the runtime that it names, with the TrainJob's own size, resources and patches."""

from collections.abc import Iterator
from typing import Any

from extender.objects import annotations, kinds
from extender.objects.fields import QUANTITIES, STRINGS, TRAINING_RUNTIME
from extender.objects.kinds import Raw
from extender.objects.schema import FieldError, conform
from extender.workloads.editing import marked, picked
from extender.workloads.expansion import POD_GROUP_LABEL, Expansion, Given
from extender.workloads.kind import WorkloadKind, kind_of, labelled
from extender.workloads.kinds import job_set
from extender.workloads.templates import TEMPLATE, TEMPLATE_SPEC, UNREAD, at, check_pod_sets, pod_sets

_STEP = "trainer.kubeflow.org/trainjob-ancestor-step"
_NODE = "node"  # the name of the trainer's container, and under MPI of the workers' job
_TARGETS = {"targetJobs": [{"name": str}]}
_JOB_SET = job_set.KIND.shape
RUNTIME = TRAINING_RUNTIME | {"spec": TRAINING_RUNTIME["spec"] | {"template": _JOB_SET}}
_FIELDS = {
    "spec": {
        "runtimeRef": {"name": str, "kind": str},
        "trainer": {"numNodes": int, "image": str, "resourcesPerNode": {"requests": QUANTITIES, "limits": QUANTITIES}},
        "suspend": bool,
        "managedBy": UNREAD,
        "labels": STRINGS,
        "annotations": STRINGS,
        # Successive releases of Trainer each have their own form of patch.
        "podSpecOverrides": [_TARGETS | TEMPLATE_SPEC],
        "podTemplateOverrides": [_TARGETS | TEMPLATE],
        "runtimePatches": [{"trainingRuntimeSpec": {"template": _JOB_SET}}],
    }
}


def _expand(given: Given) -> Expansion:
    name, spec, runtime = given.origin.name, given.raw["spec"], _runtime(given)
    made = _patched(at(runtime, "template"), {"metadata": picked(spec, "labels", "annotations")})
    known = {job.get("name") for job in at(made, "spec.replicatedJobs")}
    for patch in _patches(spec):
        for stranger in {job.get("name") for job in at(patch, "spec.replicatedJobs")} - known:
            raise FieldError(f"patches the job {stranger!r:.70}, which its runtime does not have", "spec")
        made = _patched(made, patch)

    policy = at(runtime, "podGroupPolicy")
    jobs = [_sized(job, at(runtime, "mlPolicy"), at(spec, "trainer")) for job in at(made, "spec.replicatedJobs")]
    if policy:
        marks = (
            ({POD_GROUP_LABEL: name}, None) if "coscheduling" in policy else (None, {annotations.VOLCANO_GROUP: name})
        )
        jobs = [_patched(job, _of_pods(marked({}, *marks))) for job in jobs]
    metadata = picked(at(made, "metadata"), "labels", "annotations")
    child = given.child(name, at(made, "spec") | {"replicatedJobs": jobs}, **metadata)
    try:
        check_pod_sets(list(pod_sets(child, *job_set.KIND.places)))
    except FieldError as error:
        raise FieldError(f"in the JobSet that it makes, {error}") from None

    expansion = job_set.KIND.made_by(given, child)
    everyone = sum(each.size for each in expansion.workloads)
    if "coscheduling" in policy:
        expansion.objects.append(given.group(kinds.POD_GROUPS, everyone, **policy["coscheduling"]))
    elif policy:
        expansion.keys_read.add(annotations.VOLCANO_QUEUE)
        queue = at(made, "metadata.annotations").get(annotations.VOLCANO_QUEUE, "default")
        expansion.objects.append(given.group(kinds.VOLCANO_POD_GROUPS, everyone, queue=queue, **policy["volcano"]))
    return expansion


def _runtime(given: Given) -> Raw:
    """Its spec, from the files or else from the cluster."""
    reference, namespace = at(given.raw, "spec.runtimeRef"), given.origin.namespace
    name, kind_name = reference.get("name"), reference.get("kind") or kinds.TRAINING_RUNTIMES[0].name
    kind = next((kind for kind in kinds.TRAINING_RUNTIMES if kind.name == kind_name), None)
    if not name or kind is None:
        raise FieldError("has to name a ClusterTrainingRuntime or a TrainingRuntime", "spec.runtimeRef")
    if raw := given.around.find(kind, namespace, name):
        return dict(at(conform(raw, RUNTIME, f"{kind.name} {name}"), "spec"))
    whereabouts = "nor in the cluster" if given.around.sees(kind, namespace) else "and the cluster's were not read"
    raise FieldError(f"{kind.name} {name} is not in the files, {whereabouts}; give it with -f", "spec.runtimeRef")


def _patches(spec: Raw) -> Iterator[Raw]:
    """Each as a patch to the JobSet."""
    overrides = [(each, {"spec": each}) for each in spec.get("podSpecOverrides", ())]
    overrides += ((each, each) for each in spec.get("podTemplateOverrides", ()))
    for override, template in overrides:
        jobs = [target | _of_pods(template) for target in override.get("targetJobs", ())]
        yield {"spec": {"replicatedJobs": jobs}}
    yield from (at(each, "trainingRuntimeSpec.template") for each in spec.get("runtimePatches", ()))


def _sized(job: Raw, policy: Raw, trainer: Raw) -> Raw:
    step = at(job, "template.metadata.labels").get(_STEP)
    is_trainer, is_mpi_worker = step == "trainer", "mpi" in policy and job.get("name") == _NODE
    launcher_is_a_node = at(policy, "mpi.runLauncherAsNode", False)
    count = policy.get("numNodes", 1) if is_trainer and policy else at(job, "template.spec.parallelism", 1)
    if "numNodes" in trainer and is_mpi_worker:
        count = max(trainer["numNodes"] - 1, 1) if launcher_is_a_node else trainer["numNodes"]
    elif "numNodes" in trainer and is_trainer and "mpi" not in policy:
        count = trainer["numNodes"]
    sized: Raw = _patched(job, {"template": {"spec": {"parallelism": count, "completions": count}}})
    sized |= {"replicas": 1} if step else {}
    has_node = any(each.get("name") == _NODE for each in at(job, "template.spec.template.spec.containers"))
    if has_node and (is_trainer or (is_mpi_worker and launcher_is_a_node)):
        container = {"name": _NODE, "resources": at(trainer, "resourcesPerNode"), **picked(trainer, "image")}
        sized = _patched(sized, _of_pods({"spec": {"containers": [container]}}))
    return sized


def _of_pods(template: Raw) -> Raw:
    """A patch to a replicated job's pod template."""
    return {"template": {"spec": {"template": template}}}


def _patched(value: Any, patch: Any) -> Any:
    """A strategic merge: objects are merged, and so are lists of things that have names. The rest is replaced."""
    if isinstance(value, dict) and isinstance(patch, dict):
        return value | {key: _patched(value.get(key), item) for key, item in patch.items()}
    if isinstance(value, list) and all(isinstance(item, dict) and "name" in item for item in (*value, *patch)):
        named = {item["name"]: item for item in value}
        return list((named | {item["name"]: _patched(named.get(item["name"]), item) for item in patch}).values())
    return patch


KIND = WorkloadKind(
    kind_of("TrainJob", "trainer.kubeflow.org", "v1alpha1"),
    name_on_pods=labelled(job_set.NAME),
    expand=_expand,
    fields=_FIELDS["spec"],
)
