"""What a Job, a StatefulSet or a JobSet says of the pods that it makes. Their pods do not tell how many they are."""

from typing import NamedTuple

from extender.objects import annotations
from extender.objects.kinds import Raw
from extender.objects.lifetimes import usable
from extender.objects.pods import parse_time


class ReplicatedJob(NamedTuple):
    name: str
    jobs: int
    pods_of_a_job: int
    after: frozenset[tuple[str, str]]  # the others that must be Ready or Complete before it is made
    whole: bool  # its template says `min-member: all`

    @property
    def pods(self) -> int:
        return self.jobs * self.pods_of_a_job


class Workload(NamedTuple):
    uid: str
    pods: int  # that it has at a time
    size_field: str = ""
    one_by_one: bool = False  # it makes a pod only once the one before is ready
    replicated_jobs: tuple[ReplicatedJob, ...] = ()
    deadline: float | None = None  # in seconds from `started`, however long its pods wait
    started: float = 0

    def stage_of(self, name: str) -> list[ReplicatedJob]:
        """The replicated jobs that are made at the same moment as this one."""
        own = next((each for each in self.replicated_jobs if each.name == name), None)
        return [each for each in self.replicated_jobs if own and each.after == own.after]


def job_size(spec: Raw) -> tuple[int, str]:
    """How many pods a Job has at first, and the field that limits them."""
    parallelism, completions = _number(spec, "parallelism"), spec.get("completions")
    if completions is not None and completions < parallelism:
        return int(completions), "completions"
    return parallelism, "parallelism"


def parse_job(raw: Raw) -> Workload:
    spec = raw.get("spec") or {}
    deadline = usable(spec.get("activeDeadlineSeconds"))
    started = parse_time((raw.get("status") or {}).get("startTime")) if deadline else 0
    return Workload(raw["metadata"].get("uid", ""), *job_size(spec), deadline=deadline, started=started)


def parse_stateful_set(raw: Raw) -> Workload:
    spec = raw.get("spec") or {}
    one_by_one = spec.get("podManagementPolicy") != "Parallel"
    return Workload(raw["metadata"].get("uid", ""), _number(spec, "replicas"), "replicas", one_by_one)


def parse_job_set(raw: Raw) -> Workload:
    spec = raw.get("spec") or {}
    in_order = (spec.get("startupPolicy") or {}).get("startupPolicyOrder") == "InOrder"
    jobs: list[ReplicatedJob] = []
    for each in spec.get("replicatedJobs") or ():
        job = (each.get("template") or {}).get("spec") or {}
        after = {(other.get("name", ""), other.get("status", "")) for other in each.get("dependsOn") or ()}
        after |= {(before.name, "Ready") for before in jobs[-1:] if in_order}
        metadata = (job.get("template") or {}).get("metadata") or {}
        marks = (metadata.get("annotations") or {}) | (metadata.get("labels") or {})
        whole = annotations.means_all(marks.get(annotations.MIN_MEMBER, ""))
        jobs.append(
            ReplicatedJob(each.get("name", ""), _number(each, "replicas"), job_size(job)[0], frozenset(after), whole)
        )
    return Workload(raw["metadata"].get("uid", ""), sum(each.pods for each in jobs), replicated_jobs=tuple(jobs))


def _number(spec: Raw, field: str) -> int:
    return 1 if spec.get(field) is None else max(0, int(spec[field]))
