"""A JobSet's Jobs."""

import sys
from collections.abc import Sequence

from extender.fit.controllers import JOB_FIELDS, JOBS, Maker, digest
from extender.fit.expansion.base import Expansion, Given, exclusive, marked, picked
from extender.fit.templates import Place, at, merged, pod_sets
from extender.objects import annotations, kinds
from extender.objects.fields import JOB_SET, METADATA
from extender.objects.kinds import Raw
from extender.objects.workloads import ReplicatedJob, parse_job_set

REPLICATED_JOBS = Place(
    "spec.replicatedJobs[]",
    "template.spec.template",
    ("replicas", "template.spec.parallelism|template.spec.completions"),
)
FIELDS = merged(
    JOB_SET, {"spec": {"suspend": bool, "replicatedJobs": [{"template": {"metadata": METADATA, "spec": JOB_FIELDS}}]}}
)
_EXCLUSIVE = (annotations.JOB_SET_EXCLUSIVE, annotations.JOB_SET_LABELS_NODES)


def expand(given: Given) -> Expansion:
    return jobs_of(given, given.raw)


def jobs_of(given: Given, job_set: Raw) -> Expansion:
    """The JobSet is the given object, or one that it makes."""
    name, uid = given.origin.name, digest(str(given.origin))
    job_set = job_set | {"metadata": job_set["metadata"] | {"uid": uid}}
    expansion = Expansion(objects=[(kinds.JOB_SETS, job_set)])
    stages = _stages(parse_job_set(job_set).replicated_jobs)
    for each in pod_sets(job_set, REPLICATED_JOBS):
        asked = picked(at(job_set, "metadata.annotations"), *_EXCLUSIVE)
        asked |= picked(at(each.entry, "template.metadata.annotations"), *_EXCLUSIVE)
        spec = {"completionMode": "Indexed"} | at(each.entry, "template.spec")
        spec = {"completions": spec.get("parallelism", 1)} | spec
        for index in range(each.entry.get("replicas", 1)):
            job_name = f"{name}-{each.name}-{index}"
            own = {
                "jobset-name": name,
                "jobset-uid": uid,
                "restart-attempt": "0",
                "replicatedjob-name": each.name,
                "job-index": str(index),
                "job-global-index": str(len(expansion.workloads)),
                "job-key": digest(f"{given.origin.namespace}/{job_name}"),
            }
            restart_policy = each.template["spec"].get("restartPolicy") or "OnFailure"
            labels = {annotations.JOB_SET + key: value for key, value in own.items()}
            template = marked(each.template, labels, asked, restartPolicy=restart_policy)
            template = _placed(template, f"{given.origin.namespace}_{job_name}")
            job = given.child(job_name, spec | {"template": template})
            expansion.workloads.append(Maker(given.origin, JOBS, job, stages=stages[each.name]))
    return expansion


def _placed(template: Raw, namespaced_job: str) -> Raw:
    asked, spec = template["metadata"]["annotations"], template["spec"]
    if not all(key in asked for key in _EXCLUSIVE):
        return exclusive(template, annotations.JOB_SET + "job-key", asked.get(annotations.JOB_SET_EXCLUSIVE))
    # An administrator has labelled and tainted nodes for each Job.
    prefix = f"alpha.{annotations.JOB_SET}"
    toleration = {"key": prefix + "no-schedule", "operator": "Exists", "effect": "NoSchedule"}
    selector = at(spec, "nodeSelector") | {prefix + "namespaced-job": namespaced_job}
    return marked(template, nodeSelector=selector, tolerations=[*spec.get("tolerations", ()), toleration])


def _stages(jobs: Sequence[ReplicatedJob]) -> dict[str, range]:
    """When each has pods. A new stage begins when a job that another waits for is complete."""
    first: dict[str, int] = {}
    ends: dict[str, int] = {}
    for job in jobs:
        first[job.name] = max((first.get(name, 0) + (status == "Complete") for name, status in job.after), default=0)
        for name in (name for name, status in job.after if status == "Complete"):
            ends[name] = min(ends.get(name, sys.maxsize), first[job.name])
    return {name: range(since, max(since + 1, ends.get(name, sys.maxsize))) for name, since in first.items()}
