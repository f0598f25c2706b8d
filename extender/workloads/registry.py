"""Every kind of workload. A new one needs a module in `kinds`, and its line here."""

from extender.objects.kinds import Kind, Raw
from extender.objects.schema import FieldError, conform
from extender.objects.workloads import Ceiling
from extender.workloads.kind import WorkloadKind
from extender.workloads.kinds import (
    compute_domain,
    cron_job,
    daemon_set,
    deployment,
    job,
    job_set,
    kubeflow,
    leader_worker_set,
    mpi_job,
    pod,
    ray_cluster,
    ray_cron_job,
    ray_job,
    ray_service,
    replica_set,
    replication_controller,
    spark_application,
    stateful_set,
    train_job,
    volcano_cron_job,
    volcano_job,
)

# Where two have one name, the first is meant unless a group is given.
ALL = (
    pod.KIND,
    job.KIND,
    cron_job.KIND,
    deployment.KIND,
    replica_set.KIND,
    stateful_set.KIND,
    daemon_set.KIND,
    replication_controller.KIND,
    job_set.KIND,
    leader_worker_set.KIND,
    *kubeflow.KINDS,
    mpi_job.KIND,
    train_job.KIND,
    ray_cluster.KIND,
    ray_job.KIND,
    ray_service.KIND,
    ray_cron_job.KIND,
    spark_application.KIND,
    volcano_job.KIND,
    volcano_cron_job.KIND,
    compute_domain.KIND,
)
WATCHED = {each.kind: each.parse for each in ALL if each.parse}
EXPANDED: dict[Kind, WorkloadKind] = {each.kind: each for each in ALL if each.expand}
_BY_NAME = {(each.kind.group, each.kind.name): each for each in ALL}


def named(group: str, name: str) -> WorkloadKind:
    """Of a kind that is not known, nothing is said."""
    return _BY_NAME.get((group, name)) or WorkloadKind(Kind(name, group, (), ""))


def late_members(workload: WorkloadKind, raw: Raw) -> Ceiling | None:
    """Some operators make pods only after others have run. The pods do not show it, but the object does."""
    if not workload.late_members:
        return None
    try:
        return workload.late_members(conform(raw.get("spec") or {}, workload.shape["spec"], ""))
    except FieldError:  # a CRD need not check its templates
        return None
