"""A pod's place in its workload, as each operator labels it: a set of pods with one template, and an index in that."""

from typing import NamedTuple

from extender.objects import annotations
from extender.objects.pods import Pod

LEADING_ROLES = frozenset(("driver", "head", "launcher", "leader", "master", "chief"))
JOB_INDEX = annotations.JOB_SET + "job-index"
REPLICATED_JOB = annotations.JOB_SET + "replicatedjob-name"
TASK_INDEX = "volcano.sh/task-index"
COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
WORKER_INDEX = annotations.LEADER_WORKER_SET + "worker-index"
KUBEFLOW_ROLES = ("training.kubeflow.org/replica-type", "training.kubeflow.org/job-role")
WORKERS = "worker"

_KOORDINATOR_INDEX = annotations.KOORDINATOR + "network-topology-index"
_KUEUE_INDEX_LABEL = "kueue.x-k8s.io/pod-group-pod-index-label"
_INDEXES = (
    "training.kubeflow.org/replica-index",
    TASK_INDEX,
    COMPLETION_INDEX,
    "apps.kubernetes.io/pod-index",
    "kueue.x-k8s.io/pod-group-pod-index",
)
_SETS = (
    REPLICATED_JOB,
    *KUBEFLOW_ROLES,
    annotations.VOLCANO_TASK,
    "ray.io/group",
)


class Index(NamedTuple):
    pod_set: str
    job: int  # which of a JobSet's like Jobs
    number: int | None


def index_of(pod: Pod) -> Index:
    labels = pod.labels
    if (given := parse_count(pod.annotations.get(_KOORDINATOR_INDEX))) is not None:  # it runs through the whole gang
        return Index("", 0, given)
    if (worker := parse_count(labels.get(WORKER_INDEX))) is not None:
        return Index(WORKERS, 0, worker - 1) if worker else Index("leader", 0, 0)
    own_label = pod.annotations.get(_KUEUE_INDEX_LABEL)
    number = parse_count(labels.get(own_label) if own_label else pod.marked(_INDEXES))
    maker = pod.owner.name if pod.owner and pod.owner.kind in ("Job", "StatefulSet") else pod.role
    return Index(pod.marked(_SETS).lower() or maker, parse_count(labels.get(JOB_INDEX)) or 0, number)


def parse_count(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdecimal() and len(text) < 10 else None
