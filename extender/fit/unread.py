"""What a workload asks of other schedulers and controllers. It bears on the answer, so the user is told."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from extender.gangs.grouping import DIALECTS
from extender.objects import annotations, kinds, ranks
from extender.objects.kinds import Raw
from extender.workloads.expansion import Expansion
from extender.workloads.kind import WorkloadKind
from extender.workloads.kinds import volcano_job
from extender.workloads.makers import Origin
from extender.workloads.templates import UNREAD, at

_OF_SCHEDULERS = re.compile(
    r"([\w.-]+\.)?(kueue\.x-k8s\.io|kai\.scheduler|run\.ai|runai|yunikorn\.apache\.org|volcano\.sh|koordinator\.sh"
    r"|hami\.io|scheduling\.(x-)?k8s\.io)/.+|pod-group-name|priorityClassName|ray\.io/priority-class-name"
    r"|nvidia\.com/((no)?use-gpu(type|uuid)|numa-bind|vgpu-mode)"
)
# KAI's and Run:ai's shares and MIG slices, TensorFusion's, and Alibaba's.
_ASKS_FOR_A_GPU = re.compile(
    r"gpu-(fraction|memory|fraction-num-devices)|nvidia\.com/mig-\d.*"
    r"|tensor-fusion\.ai/(gpu-count|(tflops|vram|compute-percent)-request)|alibabacloud\.com/gpu-(count|milli|mem)"
)
_READ_ON_GROUPS = {*annotations.OF_TOPOLOGY, annotations.VOLCANO_PREEMPTABLE}
_READ_ON_WORKLOADS = {annotations.KUEUE_TIME_LIMIT, *annotations.OF_KAI}
_READ_ON_PODS = {
    *_READ_ON_GROUPS,
    *(key for each in DIALECTS for key in (*each.name_keys, *each.size_keys, *each.timeout_keys, *each.ignored_keys)),
    *(key for key, _ in annotations.NOT_PREEMPTIBLE),
    *(annotations.KOORDINATOR + name for name in ("groups", "network-topology-index")),
    *(annotations.VOLCANO_TASK, annotations.VOLCANO_QUEUE, annotations.KOORDINATOR_QUOTA_NAME),
    *(annotations.KUEUE_TIME_LIMIT, ranks.TASK_INDEX, volcano_job.JOB_NAME, volcano_job.PARTITION),
}
_TO_TEMPLATES = ("spec", "template", "jobTemplate", "replicatedJobs")
_KUEUE_QUEUE = "kueue.x-k8s.io/queue-name"


def unread_of(workload: WorkloadKind, origin: Origin, raw: Raw, made: Expansion) -> Expansion:
    """Notes, and a doubt where its pods would run with less than they are meant to have."""
    on_pods: dict[str, str] = {}
    for maker in made.workloads:
        on_pods |= _marks(maker.spec["template"])
    read = _READ_ON_WORKLOADS | made.keys_read | (_READ_ON_GROUPS if workload.annotates_its_group else set())
    on_owners = _marks_within([raw, *(each for kind, each in made.objects if kind in kinds.WORKLOAD_KINDS)])
    marks = {key: value for key, value in on_owners.items() if key not in read and key not in on_pods}
    marks |= {key: value for key, value in on_pods.items() if key not in _READ_ON_PODS}
    found = Expansion(notes=[f"{origin}: {path} is not read" for path in _unread_fields(raw, workload.shape, "")])
    if queue := marks.pop(_KUEUE_QUEUE, None):
        found.notes.append(f"{origin} is in Kueue's queue {queue}, which is not read; this is for when Kueue admits it")
    for key, value in sorted(marks.items()):
        if _ASKS_FOR_A_GPU.fullmatch(key):
            doubt = f"it asks for a GPU by {key}: {value:.40}, which Gangway does not read, so no GPU was counted"
            found.doubts.append((doubt, "Ask for it in resources.limits, or by a resource claim."))
        elif _OF_SCHEDULERS.fullmatch(key):
            mend = "; put it on the pod template" * (key in _READ_ON_PODS)
            found.notes.append(f"{origin}: {key}: {value:.60} is not read{mend}")
    return found


def _marks(raw: Raw) -> dict[str, str]:
    return {**at(raw, "metadata.labels"), **at(raw, "metadata.annotations")}


def _marks_within(value: Any) -> dict[str, str]:
    """At any depth, as on the template of a CronJob's Jobs."""
    found = _marks(value) if isinstance(value, dict) and isinstance(value.get("metadata"), dict) else {}
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key in _TO_TEMPLATES]
    for item in value if isinstance(value, list) else ():
        found |= _marks_within(item)
    return found


def _unread_fields(value: Any, shape: Any, path: str) -> Iterator[str]:
    if shape is UNREAD:
        yield path.removeprefix(".")
    elif isinstance(shape, list):
        for index, item in enumerate(value):
            yield from _unread_fields(item, shape[0], f"{path}[{index}]")
    elif isinstance(shape, Mapping):
        for key in (key for key in value if key in shape):
            yield from _unread_fields(value[key], shape[key], f"{path}.{key}")
