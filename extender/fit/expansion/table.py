"""Every kind that `fit` expands: where it keeps its templates and counts, what else is read, and what it makes."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

from extender.fit.controllers import DAEMON_SETS, DEPLOYMENTS, JOB_FIELDS, REPLICA_SETS
from extender.fit.expansion import job_set, kubeflow, leader_worker_set, ray, stock, train_job, volcano
from extender.fit.expansion.base import Expansion, Given
from extender.fit.templates import TEMPLATE_SPEC, Place, merged
from extender.objects import kinds
from extender.objects.fields import LABEL_SELECTOR, METADATA, NETWORK_TIER, QUANTITIES
from extender.objects.kinds import Kind


class Row(NamedTuple):
    expand: Callable[[Given], Expansion]
    places: tuple[Place, ...]
    spec: dict[str, Any]  # the other fields of it that are read
    annotates_its_group: bool = False  # its annotations are copied to the PodGroup, where they have effect

    @property
    def shape(self) -> Any:
        return reduce(merged, (place.shape for place in self.places), {"metadata": METADATA, "spec": self.spec})


def _kind(name: str, api_version: str) -> Kind:
    group, _, version = api_version.partition("/")
    return Kind(name, group, (version,), f"{name.lower()}s")


def _kubeflow(replica_specs: str, **spec: Any) -> Row:
    policy = {"minAvailable": int, "minResources": QUANTITIES, "scheduleTimeoutSeconds": int}
    spec["runPolicy"] = {"suspend": bool, "schedulingPolicy": policy}
    place = Place(f"spec.{replica_specs}{{}}")
    return Row(kubeflow.expand, (place,), spec, annotates_its_group=replica_specs != "mpiReplicaSpecs")


_OF_A_JOB = ("parallelism|completions",)
_SELECTING = {"selector": LABEL_SELECTOR}
_CLAIMS = {"volumeClaimTemplates": [kinds.VOLUME_CLAIMS.shape]}
_CONTAINER = TEMPLATE_SPEC["containers"][0]

TABLE = {
    kinds.PODS: Row(stock.itself, (), TEMPLATE_SPEC),
    kinds.JOBS: Row(stock.itself, (Place("spec", counts=_OF_A_JOB),), JOB_FIELDS),
    DEPLOYMENTS: Row(stock.itself, (Place("spec"),), _SELECTING | {"paused": bool}),
    REPLICA_SETS: Row(stock.itself, (Place("spec"),), _SELECTING),
    kinds.STATEFUL_SETS: Row(
        stock.itself,
        (Place("spec"),),
        {**_SELECTING, **_CLAIMS, "podManagementPolicy": str, "ordinals": {"start": int}},
    ),
    DAEMON_SETS: Row(stock.daemon_set, (Place("spec", counts=()),), _SELECTING),
    _kind("CronJob", "batch/v1"): Row(
        stock.cron_job,
        (Place("spec.jobTemplate.spec", counts=_OF_A_JOB),),
        {"suspend": bool, "jobTemplate": {"metadata": METADATA, "spec": JOB_FIELDS}},
    ),
    kinds.JOB_SETS: Row(job_set.expand, (job_set.REPLICATED_JOBS,), job_set.FIELDS["spec"]),
    _kind("LeaderWorkerSet", "leaderworkerset.x-k8s.io/v1"): Row(
        leader_worker_set.expand,
        (
            Place("spec", "leaderWorkerTemplate.workerTemplate", ("replicas", "leaderWorkerTemplate.size")),
            Place("spec", "leaderWorkerTemplate.leaderTemplate", (), required=False),
        ),
        {
            "startupPolicy": str,
            "leaderWorkerTemplate": {**_CLAIMS, "subGroupPolicy": {"subGroupSize": int, "subGroupPolicyType": str}},
        },
    ),
    _kind("TrainJob", "trainer.kubeflow.org/v1alpha1"): Row(train_job.expand, (), train_job.FIELDS["spec"]),
    _kind("RayCluster", "ray.io/v1"): Row(
        ray.expand,
        (Place("spec.headGroupSpec", counts=()), Place("spec.workerGroupSpecs[]", counts=("replicas", "numOfHosts"))),
        {
            "suspend": bool,
            "enableInTreeAutoscaling": bool,
            "autoscalerOptions": {key: _CONTAINER[key] for key in ("resources", "securityContext")},
            "workerGroupSpecs": [{"groupName": str, "minReplicas": int, "maxReplicas": int, "suspend": bool}],
        },
    ),
    _kind("Job", "batch.volcano.sh/v1alpha1"): Row(
        volcano.expand,
        (Place("spec.tasks[]"),),
        {
            "minAvailable": int,
            "schedulerName": str,
            "priorityClassName": str,
            "volumes": [{"volumeClaimName": str, "volumeClaim": kinds.VOLUME_CLAIMS.shape["spec"]}],
            "networkTopology": NETWORK_TIER,
            "tasks": [
                {"name": str, "minAvailable": int, "dependsOn": {"name": [str]}, "partitionPolicy": volcano.PARTITIONS}
            ],
        },
        annotates_its_group=True,
    ),
    _kind("PyTorchJob", "kubeflow.org/v1"): _kubeflow("pytorchReplicaSpecs"),
    _kind("TFJob", "kubeflow.org/v1"): _kubeflow("tfReplicaSpecs"),
    _kind("XGBoostJob", "kubeflow.org/v1"): _kubeflow("xgbReplicaSpecs"),
    _kind("PaddleJob", "kubeflow.org/v1"): _kubeflow("paddleReplicaSpecs"),
    _kind("JAXJob", "kubeflow.org/v1"): _kubeflow("jaxReplicaSpecs"),
    _kind("MPIJob", "kubeflow.org/v2beta1"): _kubeflow("mpiReplicaSpecs", launcherCreationPolicy=str),
}
