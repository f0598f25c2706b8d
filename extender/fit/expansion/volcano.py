"""A Volcano Job's pods, claims and PodGroup."""

from extender.fit.expansion.base import Expansion, Given, marked
from extender.objects import annotations, kinds


def expand(given: Given) -> Expansion:
    name, spec, expansion = given.origin.name, given.raw["spec"], Expansion()
    volumes = []
    for index, volume in enumerate(spec.get("volumes", ())):
        claim = volume.get("volumeClaimName") or f"{name}-pvc-{index}"
        volumes.append({"name": f"{name}-volume-{index}", "persistentVolumeClaim": {"claimName": claim}})
        if not volume.get("volumeClaimName"):
            expansion.objects.append((kinds.VOLUME_CLAIMS, given.child(claim, volume.get("volumeClaim", {}))))

    minimums = {}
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
        expansion.workloads.append(given.pods(role, replicas, template, index_label="volcano.sh/task-index"))
    minimum, kind = spec.get("minAvailable") or sum(minimums.values()), kinds.VOLCANO_POD_GROUPS
    expansion.objects.append((kind, given.group(kind, minimum, given.annotations, minTaskMember=minimums)))
    return expansion
