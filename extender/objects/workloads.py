"""What a Job, a StatefulSet or a JobSet says of the pods that it makes. Their pods do not tell how many they are."""

from typing import NamedTuple

from extender.objects import annotations
from extender.objects.kinds import Raw
from extender.objects.lifetimes import USUAL, Lifetime, parse_lifetime, usable
from extender.objects.pods import parse_time
from extender.objects.topology_marks import Marks, marks_of

_USUAL_BACKOFF_LIMIT = 6
_EXITS_BY_SIGNAL = (137, 143)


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
    lifetime: Lifetime = USUAL  # as its labels give it
    survives_eviction: bool = True
    awaits_exits: bool = False  # it replaces a deleted pod only if that then fails
    first_index: int = 0
    indexes: int = 0  # of a Job, which may run them in waves
    marks: Marks = ()  # KAI reads its annotations here, and not on the pods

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
    spec, status = raw.get("spec") or {}, raw.get("status") or {}
    deadline = usable(spec.get("activeDeadlineSeconds"))
    return Workload(
        raw["metadata"].get("uid", ""),
        *job_size(spec),
        deadline=deadline,
        started=parse_time(status.get("startTime")) if deadline else 0,
        lifetime=_lifetime_of(raw),
        survives_eviction=_survives_eviction(spec, status.get("failed") or 0),
        awaits_exits=bool(spec.get("podFailurePolicy")) or spec.get("podReplacementPolicy") == "Failed",
        indexes=spec.get("completions") or 0,
        marks=_marks_of(raw),
    )


def _marks_of(workload: Raw) -> Marks:
    return tuple(
        each for each in marks_of(workload["metadata"].get("annotations") or {}) if each[0] in annotations.OF_KAI
    )


def _lifetime_of(workload: Raw) -> Lifetime:
    return parse_lifetime({}, {}, workload["metadata"].get("labels") or {})


def _survives_eviction(spec: Raw, failed: int) -> bool:
    """Whether a Job goes on if all its pods are evicted once more. The first rule that matches a pod counts."""
    for rule in (spec.get("podFailurePolicy") or {}).get("rules") or ():
        action, codes = rule.get("action"), rule.get("onExitCodes")
        patterns = ((each.get("type"), each.get("status") or "True") for each in rule.get("onPodConditions") or ())
        if ("DisruptionTarget", "True") in patterns:
            if action != "Count":
                return bool(action == "Ignore")
            break
        listed = {code in (codes.get("values") or ()) for code in _EXITS_BY_SIGNAL} if codes else ()
        if codes and action in ("FailJob", "FailIndex") and (codes.get("operator") == "In") in listed:
            return False
    if (of_each := spec.get("backoffLimitPerIndex")) is not None:  # all failures so far may be of one index
        return bool(failed < of_each)
    limit = _USUAL_BACKOFF_LIMIT if spec.get("backoffLimit") is None else spec["backoffLimit"]
    return bool(failed + job_size(spec)[0] <= limit)


def parse_stateful_set(raw: Raw) -> Workload:
    spec = raw.get("spec") or {}
    one_by_one = spec.get("podManagementPolicy") != "Parallel"
    uid, first = raw["metadata"].get("uid", ""), (spec.get("ordinals") or {}).get("start") or 0
    return Workload(uid, _number(spec, "replicas"), "replicas", one_by_one, first_index=first, marks=_marks_of(raw))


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
    return Workload(
        raw["metadata"].get("uid", ""),
        sum(each.pods for each in jobs),
        replicated_jobs=tuple(jobs),
        marks=_marks_of(raw),
        lifetime=_lifetime_of(raw),
    )


def _number(spec: Raw, field: str) -> int:
    return 1 if spec.get(field) is None else max(0, int(spec[field]))
