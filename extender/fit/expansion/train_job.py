"""A TrainJob's JobSet: that of the runtime that it names, with the TrainJob's own size, resources and patches."""

from collections.abc import Iterator
from typing import Any

from extender.fit.expansion import job_set
from extender.fit.expansion.base import Expansion, Given, marked, picked
from extender.fit.templates import TEMPLATE, TEMPLATE_SPEC, at, check_pod_sets, merged, pod_sets
from extender.memory.objects import GROUP_LABEL
from extender.objects import annotations, kinds
from extender.objects.fields import QUANTITIES, STRINGS, TRAINING_RUNTIME
from extender.objects.kinds import Raw
from extender.objects.schema import FieldError, conform

_STEP = "trainer.kubeflow.org/trainjob-ancestor-step"
_NODE = "node"  # the name of the trainer's container, and under MPI of the workers' job
_TARGETS = {"targetJobs": [{"name": str}]}
_JOB_SET = merged(job_set.REPLICATED_JOBS.shape, job_set.FIELDS)
RUNTIME = TRAINING_RUNTIME | {"spec": TRAINING_RUNTIME["spec"] | {"template": _JOB_SET}}
FIELDS = {
    "spec": {
        "runtimeRef": {"name": str, "kind": str},
        "trainer": {"numNodes": int, "image": str, "resourcesPerNode": {"requests": QUANTITIES, "limits": QUANTITIES}},
        "suspend": bool,
        "annotations": STRINGS,
        # Successive releases of Trainer each have their own form of patch.
        "podSpecOverrides": [_TARGETS | TEMPLATE_SPEC],
        "podTemplateOverrides": [_TARGETS | TEMPLATE],
        "runtimePatches": [{"trainingRuntimeSpec": {"template": _JOB_SET}}],
    }
}


def expand(given: Given) -> Expansion:
    name, spec, runtime = given.origin.name, given.raw["spec"], _runtime(given)
    made = _patched(at(runtime, "template"), {"metadata": picked(spec, "annotations")})
    known = {job.get("name") for job in at(made, "spec.replicatedJobs")}
    for patch in _patches(spec):
        for stranger in {job.get("name") for job in at(patch, "spec.replicatedJobs")} - known:
            raise FieldError(f"patches the job {stranger!r:.70}, which its runtime does not have", "spec")
        made = _patched(made, patch)

    policy = at(runtime, "podGroupPolicy")
    jobs = [_sized(job, at(runtime, "mlPolicy"), at(spec, "trainer")) for job in at(made, "spec.replicatedJobs")]
    if policy:
        marks = ({GROUP_LABEL: name}, None) if "coscheduling" in policy else (None, {annotations.VOLCANO_GROUP: name})
        jobs = [_patched(job, _of_pods(marked({}, *marks))) for job in jobs]
    child = given.child(name, at(made, "spec") | {"replicatedJobs": jobs})
    child["metadata"]["annotations"] = at(made, "metadata.annotations")
    try:
        check_pod_sets(list(pod_sets(child, job_set.REPLICATED_JOBS)))
    except FieldError as error:
        raise FieldError(f"in the JobSet that it makes, {error}") from None

    expansion = job_set.jobs_of(given, child)
    if policy:
        kind = kinds.POD_GROUPS if "coscheduling" in policy else kinds.VOLCANO_POD_GROUPS
        everyone = sum(each.size for each in expansion.workloads)
        expansion.objects.append((kind, given.group(kind, everyone, **at(policy, "coscheduling"))))
    return expansion


def _runtime(given: Given) -> Raw:
    """Its spec, from the files or else from the cluster."""
    reference, namespace = at(given.raw, "spec.runtimeRef"), given.origin.namespace
    name, kind_name = reference.get("name"), reference.get("kind") or kinds.TRAINING_RUNTIMES[0].name
    kind = next((kind for kind in kinds.TRAINING_RUNTIMES if kind.name == kind_name), None)
    if not name or kind is None:
        raise FieldError("has to name a ClusterTrainingRuntime or a TrainingRuntime", "spec.runtimeRef")
    for raw in (*(raw for its_kind, raw in given.others if its_kind == kind), *given.snapshot.of(kind)):
        if raw["metadata"]["name"] == name and (not kind.namespaced or raw["metadata"]["namespace"] == namespace):
            return dict(at(conform(raw, RUNTIME, f"{kind.name} {name}"), "spec"))
    whereabouts = "nor in the cluster" if given.snapshot.sees(kind, namespace) else "and the cluster's were not read"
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
