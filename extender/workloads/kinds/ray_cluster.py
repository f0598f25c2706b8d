"""A RayCluster's head and workers, and the PodGroup that KubeRay makes for scheduler-plugins or for Volcano."""

from extender.objects import annotations, kinds
from extender.objects.kinds import Kind, Raw
from extender.objects.ranks import parse_count
from extender.objects.schema import ANY, FieldError
from extender.workloads.editing import marked, picked
from extender.workloads.expansion import POD_GROUP_LABEL, VOLCANO, Expansion, Given
from extender.workloads.kind import WorkloadKind, kind_of
from extender.workloads.templates import MOST_PODS, TEMPLATE_SPEC, UNREAD, Place, at

WANTS_A_GANG = "ray.io/gang-scheduling-enabled"
QUEUE = "volcano.sh/queue-name"
_NETWORK_MODE, _NETWORK_TIER = (f"volcano.sh/network-topology-{name}" for name in ("mode", "highest-tier-allowed"))
_YUNIKORN = "yunikorn.apache.org/app-id"
_SCHEDULER = "scheduler-plugins-scheduler"
_LOGICAL = {"resources": ANY}  # for Ray's own scheduler
_CONTAINER = TEMPLATE_SPEC["containers"][0]


def sized(requests: tuple[str, str], limits: tuple[str, str]) -> Raw:
    """A container's resources, each given as cpu and memory."""
    amounts = {"requests": requests, "limits": limits}
    return {key: {"cpu": cpu, "memory": memory} for key, (cpu, memory) in amounts.items()}


_AUTOSCALER = sized(("500m", "512Mi"), ("500m", "512Mi"))
_COLLECTOR = sized(("50m", "64Mi"), ("200m", "256Mi"))
_WAIT_FOR_HEAD = sized(("200m", "256Mi"), ("200m", "256Mi"))


def is_for_volcano(given: Given) -> bool:
    """KubeRay's scheduler is a flag of its own. An object with Volcano's labels is taken to be for Volcano."""
    return given.can_use_volcano and not given.labels.keys().isdisjoint((QUEUE, _NETWORK_MODE))


def is_for_scheduler_plugins(given: Given) -> bool:
    """YuniKorn's users set the same label."""
    return WANTS_A_GANG in given.labels and _YUNIKORN not in given.labels and not is_for_volcano(given)


def with_sidecar(template: Raw, name: str, resources: Raw, options: Raw | None = None) -> Raw:
    containers = template["spec"]["containers"]
    sidecar = {"name": name, "image": containers[0].get("image", ""), "resources": resources} | (options or {})
    return marked(template, containers=[*containers, sidecar])


def _expand(given: Given) -> Expansion:
    spec, (head, *groups) = given.raw["spec"], given.pod_sets
    template = head.template
    if spec.get("enableInTreeAutoscaling"):
        template = with_sidecar(template, "autoscaler", _AUTOSCALER, spec.get("autoscalerOptions"))
    expansion = Expansion([given.pods("head", 1, _of_group(given, template, "head", "headgroup"))])
    for each in groups:
        role, template = f"{each.name}-worker", _of_group(given, _awaiting_head(each.template), "worker", each.name)
        replicas, hosts = _replicas(each.entry), each.entry.get("numOfHosts", 1)
        if replicas * max(hosts, 1) > MOST_PODS:
            raise FieldError(f"the group {each.name!r:.70} makes more than {MOST_PODS} pods", "spec")
        if hosts == 1:
            expansion.workloads.append(given.pods(role, replicas, template))
            continue
        for replica in range(replicas):
            labels = {"name": f"{each.name}-{replica}", "index": str(replica)}
            its = marked(template, {f"ray.io/worker-group-replica-{key}": value for key, value in labels.items()})
            expansion.workloads.append(given.pods(f"{role}-{replica}", hosts, its))
    taken = f"{given.origin}: KubeRay is taken to run with"
    if is_for_volcano(given):
        expansion.objects.append(_volcano_group(given))
        expansion.notes.append(f"{taken} --batch-scheduler=volcano")
        expansion.keys_read |= {QUEUE, _NETWORK_MODE, _NETWORK_TIER}
    elif is_for_scheduler_plugins(given):
        expansion.objects.append(given.group(kinds.POD_GROUPS, size(spec)))
        expansion.notes.append(f"{taken} --batch-scheduler=scheduler-plugins")
    return expansion


def _of_group(given: Given, template: Raw, node_type: str, group: str) -> Raw:
    template = marked(template, {"ray.io/cluster": given.name, "ray.io/node-type": node_type, "ray.io/group": group})
    if (collector := at(given.raw, "spec.historyServerOptions").get("collectorOptions")) is not None:
        template = with_sidecar(template, "ray-history-collector", _COLLECTOR, collector)
    if is_for_volcano(given):
        marks = {annotations.VOLCANO_GROUP: f"ray-{given.name}-pg", annotations.VOLCANO_TASK: group}
        return marked(template, None, marks, schedulerName=VOLCANO)
    if is_for_scheduler_plugins(given):
        return marked(template, {POD_GROUP_LABEL: given.name}, schedulerName=_SCHEDULER)
    return template


def _awaiting_head(template: Raw) -> Raw:
    spec = template["spec"]
    waiter = picked(spec["containers"][0], "securityContext") | {"name": "wait-gcs-ready", "resources": _WAIT_FOR_HEAD}
    return marked(template, initContainers=[*spec.get("initContainers", ()), waiter])


def _volcano_group(given: Given) -> tuple[Kind, Raw]:
    labels = given.labels
    minimum = size(given.raw["spec"], at_least=at(given.raw, "spec.enableInTreeAutoscaling", False))
    spec: Raw = {"queue": labels.get(QUEUE, "default")}
    if _NETWORK_MODE in labels:
        spec["networkTopology"] = {"mode": labels[_NETWORK_MODE]}
        if _NETWORK_TIER in labels:
            if (tier := parse_count(labels[_NETWORK_TIER])) is None:
                raise FieldError("must be a whole number", f"metadata.labels.{_NETWORK_TIER}")
            spec["networkTopology"]["highestTierAllowed"] = tier
    return given.group(kinds.VOLCANO_POD_GROUPS, minimum, given.annotations, name=f"ray-{given.name}-pg", **spec)


def size(spec: Raw, *, at_least: bool = False) -> int:
    """How many pods it has now, or once its autoscaler has taken all that it may."""
    groups = (each | {"replicas": 0} if at_least else each for each in spec.get("workerGroupSpecs", ()))
    return 1 + sum(_replicas(each) * each.get("numOfHosts", 1) for each in groups)


def _replicas(group: Raw) -> int:
    wanted = min(max(group.get("replicas", 0), group.get("minReplicas", 0)), group.get("maxReplicas", 1 << 31))
    return 0 if group.get("suspend") else max(0, int(wanted))


KIND = WorkloadKind(
    kind_of("RayCluster", "ray.io", "v1", "v1alpha1"),
    expand=_expand,
    places=(
        Place("spec.headGroupSpec", counts=()),
        Place("spec.workerGroupSpecs[]", counts=("replicas", "numOfHosts")),
    ),
    fields={
        "suspend": bool,
        "managedBy": UNREAD,
        "gcsFaultToleranceOptions": {"storage": UNREAD},
        "enableInTreeAutoscaling": bool,
        "autoscalerOptions": picked(_CONTAINER, "resources", "securityContext"),
        "historyServerOptions": {"collectorOptions": picked(_CONTAINER, "resources")},
        "workerGroupSpecs": [{"groupName": str, "minReplicas": int, "maxReplicas": int, "suspend": bool, **_LOGICAL}],
        "headGroupSpec": _LOGICAL,
    },
)
