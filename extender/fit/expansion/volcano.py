"""A Volcano Job's pods, claims and PodGroup."""

from extender.fit.expansion.base import Expansion, Given, marked, picked
from extender.objects import annotations, kinds
from extender.objects.fields import NETWORK_TIER
from extender.objects.kinds import Raw
from extender.objects.ranks import TASK_INDEX

PARTITIONS = {"totalPartitions": int, "partitionSize": int, "minPartitions": int, "networkTopology": NETWORK_TIER}
_PARTITION = "volcano.sh/partition-id"


def expand(given: Given) -> Expansion:
    name, spec, expansion = given.origin.name, given.raw["spec"], Expansion()
    volumes = []
    for index, volume in enumerate(spec.get("volumes", ())):
        claim = volume.get("volumeClaimName") or f"{name}-pvc-{index}"
        volumes.append({"name": f"{name}-volume-{index}", "persistentVolumeClaim": {"claimName": claim}})
        if not volume.get("volumeClaimName"):
            expansion.objects.append((kinds.VOLUME_CLAIMS, given.child(claim, volume.get("volumeClaim", {}))))

    minimums, subgroups = {}, []
    for index, task in enumerate(given.pod_sets):
        role, replicas, own = task.name or f"default{index}", task.entry.get("replicas", 0), task.template["spec"]
        minimums[role] = task.entry.get("minAvailable", replicas)
        template = marked(
            task.template,
            {annotations.VOLCANO_TASK: role, "volcano.sh/job-name": name},
            {annotations.VOLCANO_GROUP: name},
            schedulerName=own.get("schedulerName") or spec.get("schedulerName") or "volcano",
            priorityClassName=own.get("priorityClassName") or spec.get("priorityClassName", ""),
            volumes=[*own.get("volumes", ()), *volumes],
        )
        policy = task.entry.get("partitionPolicy") or {}
        if (size := policy.get("partitionSize", 0)) <= 0:
            expansion.workloads.append(given.pods(role, replicas, template, index_label=TASK_INDEX))
            continue
        subgroups.append(_subgroup_policy(role, policy))
        for number, first in enumerate(range(0, replicas, size)):
            its, span = marked(template, {_PARTITION: str(number)}), range(first, min(first + size, replicas))
            expansion.workloads.append(given.pods(role, replicas, its, indices=span, index_label=TASK_INDEX))
    minimum, kind = spec.get("minAvailable") or sum(minimums.values()), kinds.VOLCANO_POD_GROUPS
    shape = picked(spec, "networkTopology") | ({"subGroupPolicy": subgroups} if subgroups else {})
    expansion.objects.append((kind, given.group(kind, minimum, given.annotations, minTaskMember=minimums, **shape)))
    return expansion


def _subgroup_policy(role: str, policy: Raw) -> Raw:
    return {
        "name": role,
        "subGroupSize": policy["partitionSize"],
        "minSubGroups": policy.get("minPartitions", 0),
        "labelSelector": {"matchLabels": {annotations.VOLCANO_TASK: role}},
        "matchLabelKeys": [_PARTITION],
        **picked(policy, "networkTopology"),
    }
