"""A Volcano Job's pods, claims and PodGroup."""

from extender.objects import annotations, kinds
from extender.objects.fields import NETWORK_TIER
from extender.objects.kinds import Raw
from extender.objects.ranks import TASK_INDEX
from extender.objects.reasons import some_of
from extender.objects.workloads import Ceiling
from extender.workloads.editing import marked, picked
from extender.workloads.expansion import VOLCANO, Expansion, Given
from extender.workloads.kind import WorkloadKind, kind_of
from extender.workloads.templates import UNREAD, Place, at

_PARTITIONS = {"totalPartitions": int, "partitionSize": int, "minPartitions": int, "networkTopology": NETWORK_TIER}
JOB_NAME, PARTITION = "volcano.sh/job-name", "volcano.sh/partition-id"


def late_members(spec: Raw) -> Ceiling | None:
    tasks = spec.get("tasks", [])
    if not (late := [task for task in tasks if at(task, "dependsOn.name")]):
        return None
    early = sum(task.get("replicas", 0) for task in tasks if task not in late)
    cause = f"makes the pods of {some_of(task.get('name', '') for task in late)} only once others run"
    return Ceiling(early, cause, f"Set spec.minAvailable: {early}, or remove dependsOn.")


def _expand(given: Given) -> Expansion:
    name, spec, expansion = given.name, given.raw["spec"], Expansion()
    volumes = []
    for index, volume in enumerate(spec.get("volumes", ())):
        claim = volume.get("volumeClaimName") or f"{name}-pvc-{index}"
        volumes.append({"name": f"{name}-volume-{index}", "persistentVolumeClaim": {"claimName": claim}})
        if not volume.get("volumeClaimName"):
            expansion.objects.append((kinds.VOLUME_CLAIMS, given.child(claim, volume.get("volumeClaim", {}))))

    minimums, subgroups = {}, []
    for index, task in enumerate(given.pod_sets):
        role, replicas, own = task.name or f"default{index}", task.entry.get("replicas", 0), task.template["spec"]
        policy = at(task.entry, "partitionPolicy")
        size = policy.get("partitionSize", 0)
        minimums[role] = task.entry.get("minAvailable", policy.get("minPartitions", 0) * size or replicas)
        template = marked(
            task.template,
            {annotations.VOLCANO_TASK: role, JOB_NAME: name},
            {annotations.VOLCANO_GROUP: name},
            schedulerName=own.get("schedulerName") or spec.get("schedulerName") or VOLCANO,
            priorityClassName=own.get("priorityClassName") or spec.get("priorityClassName", ""),
            volumes=[*own.get("volumes", ()), *volumes],
        )
        if size <= 0:
            expansion.workloads.append(given.pods(role, replicas, template, index_label=TASK_INDEX))
            continue
        subgroups.append(_subgroup_policy(role, policy))
        for number, first in enumerate(range(0, replicas, size)):
            its, span = marked(template, {PARTITION: str(number)}), range(first, min(first + size, replicas))
            expansion.workloads.append(given.pods(role, replicas, its, indices=span, index_label=TASK_INDEX))
    minimum, kind = spec.get("minAvailable") or sum(minimums.values()), kinds.VOLCANO_POD_GROUPS
    shape: Raw = picked(spec, "queue", "networkTopology") | ({"subGroupPolicy": subgroups} if subgroups else {})
    expansion.objects.append(given.group(kind, minimum, given.annotations, minTaskMember=minimums, **shape))
    return expansion


def _subgroup_policy(role: str, policy: Raw) -> Raw:
    return {
        "name": role,
        "subGroupSize": policy["partitionSize"],
        "minSubGroups": policy.get("minPartitions", 0),
        "labelSelector": {"matchLabels": {annotations.VOLCANO_TASK: role}},
        "matchLabelKeys": [PARTITION],
        **picked(policy, "networkTopology"),
    }


KIND = WorkloadKind(
    kind_of("Job", "batch.volcano.sh", "v1alpha1"),
    short_names=("vcjob", "vj"),
    late_members=late_members,
    expand=_expand,
    places=(Place("spec.tasks[]"),),
    fields={
        "minAvailable": int,
        "schedulerName": str,
        "queue": str,
        "priorityClassName": str,
        "volumes": [{"volumeClaimName": str, "volumeClaim": kinds.VOLUME_CLAIMS.shape["spec"]}],
        "networkTopology": NETWORK_TIER,
        "tasks": [
            {
                "name": str,
                "minAvailable": int,
                "dependsOn": {"name": [str]},
                "partitionPolicy": _PARTITIONS,
                "topologyPolicy": UNREAD,
            }
        ],
    },
    annotates_its_group=True,
)
