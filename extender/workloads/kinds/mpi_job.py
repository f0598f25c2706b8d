"""An MPIJob: a launcher, workers and a PodGroup."""

from extender.objects import annotations
from extender.objects.kinds import Raw
from extender.objects.workloads import Ceiling
from extender.workloads.expansion import Expansion, Given
from extender.workloads.kind import WorkloadKind, kind_of, labelled
from extender.workloads.kinds import kubeflow
from extender.workloads.templates import Place, at


def _late_members(spec: Raw) -> Ceiling | None:
    if spec.get("launcherCreationPolicy") != "WaitForWorkersReady":
        return None
    workers = at(spec, "mpiReplicaSpecs.Worker.replicas", 1)
    remedy = f"Set runPolicy.schedulingPolicy.minAvailable: {workers}, or launcherCreationPolicy: AtStartup."
    return Ceiling(workers, "makes its launcher only once the workers are ready", remedy)


def _expand(given: Given) -> Expansion:
    queue = given.annotations.get(annotations.VOLCANO_QUEUE)
    policy = ({"queue": queue} if queue else {}) | at(given.raw, "spec.runPolicy.schedulingPolicy")
    expansion = kubeflow.replicas_and_group(given, "--gang-scheduling", "job-role", policy, {})
    return expansion.add(Expansion(keys_read={annotations.VOLCANO_QUEUE}))


KIND = WorkloadKind(
    kind_of("MPIJob", "kubeflow.org", "v2beta1", "v1"),
    name_on_pods=labelled(kubeflow.LABELS + "job-name"),
    late_members=_late_members,
    expand=_expand,
    places=(Place("spec.mpiReplicaSpecs{}"),),
    fields=kubeflow.FIELDS | {"launcherCreationPolicy": str},
)
