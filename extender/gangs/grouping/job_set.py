"""A JobSet as one gang across its Jobs, or as one for each stage where some Jobs are made only after others."""

from extender.cluster.state import Cluster
from extender.gangs.grouping.dialects import JOB_SET, Ceiling, GangKey, Source
from extender.objects import annotations, kinds
from extender.objects.pods import Pod
from extender.objects.ranks import REPLICATED_JOB
from extender.objects.reasons import some_of
from extender.objects.workloads import ReplicatedJob, Workload

UID, ATTEMPT, JOB_KEY = (annotations.JOB_SET + name for name in ("jobset-uid", "restart-attempt", "job-key"))


def key(pod: Pod, cluster: Cluster | None) -> GangKey:
    """A restart makes all Jobs anew, so the successes of one attempt must not count in the next."""
    name, stage = pod.marked(JOB_SET.name_keys), _stage(pod, cluster) if cluster else []
    if stage and stage[0].after:
        name += f"-{stage[0].name}"
    return GangKey(JOB_SET, pod.namespace, name, f"{pod.labels.get(UID, '')}/{pod.labels.get(ATTEMPT, '')}")


def source(pod: Pod) -> Source | None:
    return Source(kinds.JOB_SETS, pod.namespace, name) if (name := pod.marked(JOB_SET.name_keys)) else None


def size(member: Pod, cluster: Cluster) -> int | None:
    if workload_of(member, cluster) is None:
        return None
    stage = [each for each in _stage(member, cluster) if each.whole]
    if all(each.name != member.labels.get(REPLICATED_JOB) for each in stage):
        raise ValueError(f"its size is `all`, but the template of {member.name} in {source(member)} does not say so")
    return sum(each.pods for each in stage)


def ceiling(member: Pod, cluster: Cluster) -> Ceiling | None:
    job_set, stage = workload_of(member, cluster), _stage(member, cluster)
    if job_set is None:
        return None
    given = member.annotations
    if annotations.JOB_SET_EXCLUSIVE in given and annotations.JOB_SET_LABELS_NODES not in given:
        return Ceiling(
            sum(each.jobs for each in job_set.replicated_jobs),
            f"with exclusive-topology, {source(member)} lets a Job have more pods only once its first has a node",
            f"Replace it by {annotations.REQUIRED_TOPOLOGY} and {annotations.TOPOLOGY_PER}: {JOB_KEY} on the pods.",
        )
    own = member.labels.get(REPLICATED_JOB, "")
    held_back = {own}
    for each in job_set.replicated_jobs:  # a job can depend only on earlier ones
        if any(name in held_back for name, _ in each.after):
            held_back.add(each.name)
    if not stage or not (later := held_back - {own}):
        return None
    return Ceiling(
        sum(each.pods for each in job_set.replicated_jobs if each.name not in later),
        f"{source(member)} makes the pods of {some_of(later)} only after those of {own} have run",
        f"Make each stage a gang: set {annotations.MIN_MEMBER}: all on the pod templates, and name no other group.",
    )


def workload_of(pod: Pod, cluster: Cluster) -> Workload | None:
    return cluster.workload(*its, pod.labels.get(UID, "")) if (its := source(pod)) else None


def replicated_job(pod: Pod, cluster: Cluster) -> ReplicatedJob | None:
    return next((each for each in _stage(pod, cluster) if each.name == pod.labels.get(REPLICATED_JOB)), None)


def _stage(pod: Pod, cluster: Cluster) -> list[ReplicatedJob]:
    job_set = workload_of(pod, cluster)
    return job_set.stage_of(pod.labels.get(REPLICATED_JOB, "")) if job_set else []
