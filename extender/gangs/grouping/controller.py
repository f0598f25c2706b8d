"""The pods of one controller as a gang."""

from extender.cluster.state import Cluster
from extender.gangs.grouping.dialects import CONTROLLER, JOB_SET, GangKey
from extender.objects import annotations, kinds
from extender.objects.pods import Pod
from extender.objects.words import counted
from extender.objects.workloads import Ceiling, Source, Workload

_KINDS = {kind.name: kind for kind in (kinds.JOBS, kinds.STATEFUL_SETS)}


def key(pod: Pod) -> GangKey | None:
    if not pod.marked(CONTROLLER.size_keys):
        return None
    name, uid = (pod.owner.name, pod.owner.uid) if pod.owner else (pod.name, "")
    return GangKey(CONTROLLER, pod.namespace, name, uid)


def source(pod: Pod) -> Source | None:
    return (
        Source(_KINDS[pod.owner.kind], pod.namespace, pod.owner.name)
        if pod.owner and pod.owner.kind in _KINDS
        else None
    )


def size(member: Pod, cluster: Cluster) -> int | None:
    if source(member) is None:
        maker = f"a {member.owner.kind:.63}" if member.owner else "no controller"
        raise ValueError(
            f"its size is `all`, which needs a Job, JobSet, LeaderWorkerSet or StatefulSet, and its pods have {maker}"
        )
    return workload.pods if (workload := workload_of(member, cluster)) else None


def ceiling(member: Pod, cluster: Cluster) -> Ceiling | None:
    if (workload := workload_of(member, cluster)) is None:
        return None
    if workload.one_by_one and workload.pods > 1:
        cause = f"{source(member)} makes each pod only when the one before is ready"
        return Ceiling(1, cause, "Create it again with podManagementPolicy: Parallel.")
    remedy = f"Raise spec.{workload.size_field}, or lower the gang's minimum."
    if member.marked(JOB_SET.name_keys):
        remedy = (
            f"A number counts the pods of one Job. For one gang of the whole JobSet, set {annotations.MIN_MEMBER}: all."
        )
    return Ceiling(workload.pods, f"{source(member)} makes only {counted(workload.pods, 'pod')} at a time", remedy)


def workload_of(member: Pod, cluster: Cluster) -> Workload | None:
    its = source(member)
    return cluster.workload(*its, member.owner.uid) if its and member.owner else None
