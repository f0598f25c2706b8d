"""A RayCluster's head and workers, and the PodGroup that KubeRay makes for scheduler-plugins."""

from extender.fit.expansion.base import Expansion, Given, marked
from extender.fit.templates import MOST_PODS, at
from extender.memory.objects import GROUP_LABEL
from extender.objects import kinds
from extender.objects.kinds import Raw
from extender.objects.schema import FieldError

_WANTS_A_GANG = "ray.io/gang-scheduling-enabled"
_SCHEDULER = "scheduler-plugins-scheduler"
_AUTOSCALER_SIZE = {"cpu": "500m", "memory": "512Mi"}


def expand(given: Given) -> Expansion:
    origin, expansion = given.origin, Expansion()
    grouped = _WANTS_A_GANG in at(given.raw, "metadata.labels")

    def of_group(template: Raw, node_type: str, group: str) -> Raw:
        labels = {"ray.io/cluster": origin.name, "ray.io/node-type": node_type, "ray.io/group": group}
        template = marked(template, labels)
        return marked(template, {GROUP_LABEL: origin.name}, schedulerName=_SCHEDULER) if grouped else template

    head, *groups = given.pod_sets
    head_template = of_group(_with_autoscaler(head.template, given.raw["spec"]), "head", "headgroup")
    expansion.workloads.append(given.pods("head", 1, head_template))
    for each in groups:
        role, template = f"{each.name}-worker", of_group(each.template, "worker", each.name)
        replicas, hosts = _replicas(each.entry), each.entry.get("numOfHosts", 1)
        if replicas * max(hosts, 1) > MOST_PODS:
            raise FieldError(f"makes more than {MOST_PODS} pods", f"{each.path}.minReplicas")
        if hosts == 1:
            expansion.workloads.append(given.pods(role, replicas, template))
            continue
        for replica in range(replicas):
            labels = {"name": f"{each.name}-{replica}", "index": str(replica)}
            its = marked(template, {f"ray.io/worker-group-replica-{key}": value for key, value in labels.items()})
            expansion.workloads.append(given.pods(f"{role}-{replica}", hosts, its))
    if grouped:
        group = given.group(kinds.POD_GROUPS, sum(each.size for each in expansion.workloads))
        expansion.objects.append((kinds.POD_GROUPS, group))
        expansion.notes.append(f"{origin}: KubeRay is taken to run with --batch-scheduler=scheduler-plugins")
    return expansion


def _replicas(group: Raw) -> int:
    wanted = min(max(group.get("replicas", 0), group.get("minReplicas", 0)), group.get("maxReplicas", 1 << 31))
    return 0 if group.get("suspend") else max(0, int(wanted))


def _with_autoscaler(template: Raw, spec: Raw) -> Raw:
    if not spec.get("enableInTreeAutoscaling"):
        return template
    containers, options = template["spec"]["containers"], at(spec, "autoscalerOptions")
    resources = options.get("resources", {"requests": _AUTOSCALER_SIZE, "limits": _AUTOSCALER_SIZE})
    sidecar = {"name": "autoscaler", "image": containers[0].get("image", "")} | options | {"resources": resources}
    return marked(template, containers=[*containers, sidecar])
