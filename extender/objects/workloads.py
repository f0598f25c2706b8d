"""What a workload says of the pods that it makes. Their pods do not tell how many they are."""

from typing import NamedTuple

from extender.objects import annotations
from extender.objects.kinds import Kind, Raw
from extender.objects.lifetimes import USUAL, Lifetime, parse_lifetime
from extender.objects.topology_marks import Marks, marks_of


class Source(NamedTuple):
    kind: Kind
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind.name} {self.namespace}/{self.name}"


class Ceiling(NamedTuple):
    """No more than so many members can exist before one of them has a node."""

    pods: int
    cause: str
    remedy: str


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
    is_over: bool = False  # it has ended or is suspended, so it makes no more pods

    def stage_of(self, name: str) -> list[ReplicatedJob]:
        """The replicated jobs that are made at the same moment as this one."""
        own = next((each for each in self.replicated_jobs if each.name == name), None)
        return [each for each in self.replicated_jobs if own and each.after == own.after]


def marks_of_kai(workload: Raw) -> Marks:
    return tuple(
        each for each in marks_of(workload["metadata"].get("annotations") or {}) if each[0] in annotations.OF_KAI
    )


def lifetime_in_labels(workload: Raw) -> Lifetime:
    return parse_lifetime({}, {}, workload["metadata"].get("labels") or {})
