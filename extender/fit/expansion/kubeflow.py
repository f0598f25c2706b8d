"""The jobs of Kubeflow's training-operator and of the MPI Operator: pods for each type of replica, and a PodGroup."""

from extender.fit.expansion.base import Expansion, Given, marked, picked
from extender.fit.templates import at
from extender.memory.objects import GROUP_LABEL
from extender.objects import kinds

LABELS = "training.kubeflow.org/"


def expand(given: Given) -> Expansion:
    """Whether the operator makes gangs is a flag of its own, which cannot be read."""
    origin, is_mpi, expansion = given.origin, given.kind.name == "MPIJob", Expansion()
    ours = given.snapshot.config.scheduler_names[0]
    grouped = given.serves(kinds.POD_GROUPS) and not given.declares_a_gang
    for each in given.pod_sets:
        role, template = each.name.lower(), each.template
        labels = {LABELS + "job-name": origin.name, LABELS + ("job-role" if is_mpi else "replica-type"): role}
        template = marked(template, labels)
        if grouped:
            scheduler = template["spec"].get("schedulerName") or ours
            template = marked(template, {GROUP_LABEL: origin.name}, schedulerName=scheduler)
        expansion.workloads.append(given.pods(role, each.size, template, index_label=LABELS + "replica-index"))
    if grouped:
        policy = at(given.raw, "spec.runPolicy.schedulingPolicy")
        minimum = policy.get("minAvailable", sum(each.size for each in given.pod_sets))
        spec = picked(policy, "minResources", "scheduleTimeoutSeconds")
        group = given.group(kinds.POD_GROUPS, minimum, None if is_mpi else given.annotations, **spec)
        expansion.objects.append((kinds.POD_GROUPS, group))
        flag = "--gang-scheduling" if is_mpi else "--gang-scheduler-name"
        expansion.notes.append(f"{origin}: its operator is taken to run with {flag}={ours}")
    elif not given.declares_a_gang:
        expansion.notes.append(f"{origin} is no gang, because the cluster has no {kinds.POD_GROUPS.resource}")
    return expansion
