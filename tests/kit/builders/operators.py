"""Operators' objects as users write them."""

from extender.memory.objects import pod

ALL = {"gangway.dev/min-member": "all"}


def template(gpus=1, annotations=ALL, **spec):
    made = pod("", gpus, annotations=annotations, **spec)
    return {"metadata": {key: made["metadata"].get(key, {}) for key in ("labels", "annotations")}, "spec": made["spec"]}


def custom(api_version, kind, name, spec, **metadata):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def replicated(name, jobs=1, pods=1, after=None, **its):
    """`after` maps the jobs that it waits for to Ready or Complete."""
    job = {"parallelism": pods, "completions": pods, "template": template(**its)}
    depends = [{"name": other, "status": status} for other, status in (after or {}).items()]
    return {"name": name, "replicas": jobs, "dependsOn": depends, "template": {"spec": job}}


def job_set(*jobs, name="js", spec=None, **metadata):
    return custom("jobset.x-k8s.io/v1alpha2", "JobSet", name, {"replicatedJobs": [*jobs], **(spec or {})}, **metadata)


def leader_worker_set(groups, size, workers=None, spec=None, common=None, **metadata):
    common = {"size": size, "workerTemplate": workers or template(), **(common or {})}
    spec = {"replicas": groups, "leaderWorkerTemplate": common, **(spec or {})}
    return custom("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "lws", spec, **metadata)


def mpi_job(workers, **spec):
    replicas = {
        "Launcher": {"template": template(0, None)},
        "Worker": {"replicas": workers, "template": template(1, None)},
    }
    return custom("kubeflow.org/v2beta1", "MPIJob", "mpi", {"mpiReplicaSpecs": replicas, **spec})


def task(name, replicas, its=None, **fields):
    return {"name": name, "replicas": replicas, "template": its or template(1, None), **fields}


def volcano_job(*tasks, **spec):
    return custom("batch.volcano.sh/v1alpha1", "Job", "vc", {"tasks": [*tasks], **spec})
