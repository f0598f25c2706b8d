"""A JobSet. It is one gang across its Jobs, or one for each stage where some Jobs are made only after others."""

import sys
from collections.abc import Sequence
from dataclasses import replace

from extender.objects import annotations, kinds
from extender.objects.fields import (
    JOB_SET,
    METADATA,
)
from extender.objects.kinds import Raw
from extender.objects.pods import Pod
from extender.objects.ranks import REPLICATED_JOB
from extender.objects.reasons import some_of
from extender.objects.workloads import Ceiling, ReplicatedJob, Source, Workload, lifetime_in_labels, marks_of_kai
from extender.workloads.editing import exclusive, marked, picked
from extender.workloads.expansion import Expansion, Given
from extender.workloads.kind import Watched, WholeGang, WorkloadKind, labelled
from extender.workloads.kinds import job
from extender.workloads.makers import digest
from extender.workloads.templates import (
    UNREAD,
    Place,
    at,
    count_of,
    merged,
)

NAME, UID, ATTEMPT, JOB_KEY = (
    annotations.JOB_SET + name for name in ("jobset-name", "jobset-uid", "restart-attempt", "job-key")
)
_EXCLUSIVE = (annotations.JOB_SET_EXCLUSIVE, annotations.JOB_SET_LABELS_NODES)
_FIELDS = {
    "suspend": bool,
    "replicatedJobs": [{"template": {"metadata": METADATA, "spec": job.FIELDS}}],
    **dict.fromkeys(("managedBy", "volumeClaimPolicies", "scheduling"), UNREAD),
}
_COUNTS = ("replicas", "template.spec.parallelism|template.spec.completions")


def _parse(raw: Raw) -> Workload:
    spec = raw.get("spec") or {}
    in_order = (spec.get("startupPolicy") or {}).get("startupPolicyOrder") == "InOrder"
    jobs: list[ReplicatedJob] = []
    for each in spec.get("replicatedJobs") or ():
        its_spec = (each.get("template") or {}).get("spec") or {}
        after = {(other.get("name", ""), other.get("status", "")) for other in each.get("dependsOn") or ()}
        after |= {(before.name, "Ready") for before in jobs[-1:] if in_order}
        metadata = (its_spec.get("template") or {}).get("metadata") or {}
        marks = (metadata.get("annotations") or {}) | (metadata.get("labels") or {})
        whole = annotations.means_all(marks.get(annotations.MIN_MEMBER, ""))
        jobs.append(
            ReplicatedJob(
                each.get("name", ""), count_of(each, "replicas"), job.size(its_spec)[0], frozenset(after), whole
            )
        )
    return Workload(
        raw["metadata"].get("uid", ""),
        sum(each.pods for each in jobs),
        replicated_jobs=tuple(jobs),
        marks=marks_of_kai(raw),
        lifetime=lifetime_in_labels(raw),
        is_over=bool(spec.get("suspend") or (raw.get("status") or {}).get("terminalState")),
    )


def _key(pod: Pod, watched: Watched | None) -> tuple[str, str]:
    """A restart makes all Jobs anew, so the successes of one attempt must not count in the next."""
    name, stage = pod.marked((NAME,)), _stage(pod, watched) if watched else []
    if stage and stage[0].after:
        name += f"-{stage[0].name}"
    return name, f"{pod.labels.get(UID, '')}/{pod.labels.get(ATTEMPT, '')}"


def source(pod: Pod) -> Source | None:
    return Source(kinds.JOB_SETS, pod.namespace, name) if (name := pod.marked((NAME,))) else None


def _size(member: Pod, watched: Watched) -> int | None:
    if workload_of(member, watched) is None:
        return None
    stage = [each for each in _stage(member, watched) if each.whole]
    if all(each.name != member.labels.get(REPLICATED_JOB) for each in stage):
        raise ValueError(f"its size is `all`, but the template of {member.name} in {source(member)} does not say so")
    return sum(each.pods for each in stage)


def _ceiling(member: Pod, watched: Watched) -> Ceiling | None:
    job_set, stage = workload_of(member, watched), _stage(member, watched)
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


def workload_of(pod: Pod, watched: Watched) -> Workload | None:
    return watched.workload(*its, pod.labels.get(UID, "")) if (its := source(pod)) else None


def replicated_job(pod: Pod, watched: Watched) -> ReplicatedJob | None:
    return next((each for each in _stage(pod, watched) if each.name == pod.labels.get(REPLICATED_JOB)), None)


def _stage(pod: Pod, watched: Watched) -> list[ReplicatedJob]:
    job_set = workload_of(pod, watched)
    return job_set.stage_of(pod.labels.get(REPLICATED_JOB, "")) if job_set else []


def _expand(given: Given) -> Expansion:
    name, uid = given.name, digest(str(given.origin))
    job_set = given.raw | {"metadata": given.raw["metadata"] | {"uid": uid}}
    expansion = Expansion(objects=[(kinds.JOB_SETS, job_set)])
    stages = _stages(_parse(job_set).replicated_jobs)
    for each in given.pod_sets:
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
            made = job.KIND.made_by(given, given.child(job_name, spec | {"template": template}))
            made.workloads = [replace(maker, stages=stages[each.name]) for maker in made.workloads]
            expansion.add(made)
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
    for each in jobs:
        first[each.name] = max((first.get(name, 0) + (status == "Complete") for name, status in each.after), default=0)
        for name in (name for name, status in each.after if status == "Complete"):
            ends[name] = min(ends.get(name, sys.maxsize), first[each.name])
    return {name: range(since, max(since + 1, ends.get(name, sys.maxsize))) for name, since in first.items()}


WHOLE = WholeGang(_key, size=_size)
KIND = WorkloadKind(
    kinds.JOB_SETS,
    parse=_parse,
    ceiling=_ceiling,
    warns_of_annotations=True,
    through="Job",
    name_on_pods=labelled(NAME),
    expand=_expand,
    places=(Place("spec.replicatedJobs[]", "template.spec.template", _COUNTS),),
    fields=merged(JOB_SET["spec"], _FIELDS),
)
