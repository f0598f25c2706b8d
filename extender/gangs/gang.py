"""One gang: the facts about it, and what the engine remembers of its attempt to start."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from extender.cluster.groups import Group
from extender.cluster.holds import Hold, Rank
from extender.cluster.kinds import Ref
from extender.cluster.pods import Pod
from extender.cluster.reasons import Code, Reason, quotes_a_reason
from extender.cluster.selectors import PodTerm
from extender.cluster.shapes import Demand, Shape, shape_of, terms_of
from extender.cluster.volumes import Volumes
from extender.gangs.grouping import GangKey
from extender.gangs.members import Members
from extender.gangs.phases import State, Trigger, next_state
from extender.gangs.progress import Progress
from extender.gangs.reservation import Reservation
from extender.gangs.spec import GangSpec


@dataclass(slots=True)
class Attempt:
    """Forgotten when the gang starts, or has no member left to place."""

    waiting_since: float | None = None
    arrivals_over: bool = False
    absent: dict[str, Reason] = field(default_factory=dict)  # members that the scheduler never offered to us
    refused: dict[Shape, dict[str, float]] = field(default_factory=dict)  # nodes it refused, and until when
    setbacks: int = 0
    resting_until: float = 0
    unmet: tuple[Demand, int] | None = None  # the members that last found no room, and how many of them must
    victims_weighed: int = 0
    victims_weighed_until: float = 0  # weighing them is slow, so the outcome stands for a while
    preemption_evidence: dict[str, object] = field(default_factory=dict)
    evicted: tuple[float, set[str]] | None = None  # when, and whom
    partly_bound_since: float | None = None
    commit_whole: bool = False  # no Binding of the commit under way has failed
    cut_short: bool = False  # we saw a commit of ours end early, so the gang has surely not started
    rolling_back: bool = False


class Gang:
    def __init__(self, key: GangKey, number: int, volumes: Volumes) -> None:
        self.key = key
        self.members = Members(key.dialect)
        self.group: Group | None = None
        self.spec: GangSpec | None = None
        self.state = State.INCOMPLETE
        self.rank = Rank(False, 0)
        self.progress: Progress | None = None  # read from the cluster when the gang is first reviewed
        self.attempt = Attempt()
        self.cause: Reason | None = None
        self.reservation: Reservation | None = None
        self.drain: Hold | None = None
        self.expected: Hold | None = None
        self.writing: set[str] = set()  # members whose Binding is on its way
        self.last_arrival = float("-inf")
        self._number = number
        self._volumes = volumes
        self._terms: frozenset[PodTerm] = frozenset()
        self._shapes: dict[str, tuple[Pod, Shape]] = {}
        self._distinct: dict[Shape, Shape] = {}
        self._shapes_valid_for: object = None

    def __str__(self) -> str:
        return f"gang {self.key.namespace}/{self.key.name}"

    def reset(self) -> None:
        """Forget all that is not a fact, as a new process would have."""
        self.state, self.spec, self.progress, self.cause = State.INCOMPLETE, None, None, None
        self.attempt = Attempt()

    def fire(self, trigger: Trigger) -> None:
        self.state = next_state(self.state, trigger)

    @property
    def started(self) -> bool:
        return self.state is State.STARTED

    @property
    def minimum(self) -> int:
        """Members that have succeeded need not run again."""
        return max(1, (self.spec.minimum if self.spec else 1) - (self.progress.succeeded if self.progress else 0))

    @property
    def shortfall(self) -> int:
        return self.minimum - len(self.members.bound) - sum(uid not in self.members.bound for uid in self.writing)

    @property
    def reason(self) -> Reason | None:
        """Why members wait, if any do."""
        if self.attempt.partly_bound_since is None:
            return self.cause
        bound = len(self.members.bound)
        text = f"{self} is partly bound: {bound} of {self.minimum} members have a node"
        evidence = {"bound": bound, "minimum": self.minimum}
        if self.cause is None:
            return Reason(Code.PARTLY_BOUND, text, evidence)
        text += f"; {self.cause.text.removeprefix(str(self)).lstrip(': ')}"
        remedy = f"{self.cause.remedy} Or delete the bound members, so that the gang starts afresh.".strip()
        return Reason(Code.PARTLY_BOUND, text, {**self.cause.evidence, **evidence, "cause": self.cause.code}, remedy)

    def overdue(self, now: float) -> bool:
        """Whether it has been partly bound for longer than its timeout."""
        since = self.attempt.partly_bound_since
        return since is not None and self.spec is not None and now >= since + self.spec.timeout

    def status_target(self) -> Ref | None:
        """The object that carries the gang's annotations and events: its group, or else its first live member."""
        if self.group:
            return self.group.ref
        members = self.members
        pods = members.waiting or members.gated or members.bound or members.succeeded
        return next(iter(pods.values())).ref if pods else None

    def shape(self, pod: Pod) -> Shape:
        valid_for = (self._volumes.version, self.spec, self._terms)
        if valid_for != self._shapes_valid_for:
            self._shapes_valid_for, self._shapes, self._distinct = valid_for, {}, {}
        known = self._shapes.get(pod.uid)
        if known is None or known[0] is not pod:
            topology = self.spec.topology_of(pod) if self.spec else None
            shape = shape_of(pod, self._volumes.needs(pod).selectors, topology, self._terms)
            known = self._shapes[pod.uid] = (pod, self._distinct.setdefault(shape, shape))
        return known[1]

    def demand(self, pods: Iterable[Pod]) -> Counter[Shape]:
        return Counter(map(self.shape, pods))

    def note_member(self, pod: Pod) -> None:
        if pod.constraints.affinity or pod.constraints.anti_affinity:
            self._terms |= terms_of([pod])
        if self.progress and pod.phase == "Succeeded":
            self.progress.note_success(pod)

    def note_departure(self, uid: str) -> None:
        self._shapes.pop(uid, None)
        self.attempt.absent.pop(uid, None)
        if self.progress:
            self.progress.note_deletion(uid)
        if not self.members.all:
            self._terms, self._distinct = frozenset(), {}

    def note_offer(self, uid: str) -> bool:
        """The scheduler has come to this member. True if the gang had given up on it."""
        absent = self.attempt.absent
        if absent.pop(uid, None) is None:
            return False
        # Siblings that the scheduler has not refused itself were only stuck in its backlog, and come next.
        for pod in (self.members.all[other] for other in list(absent)):
            if pod.last_failure is None or quotes_a_reason(pod.last_failure):
                del absent[pod.uid]
        return True

    def placeable(self) -> list[Pod]:
        """The waiting members that the scheduler can be expected to offer, in order of arrival."""
        absent, writing, needs = self.attempt.absent, self.writing, self._volumes.needs
        return [
            pod
            for uid, pod in self.members.waiting.items()
            if uid not in absent and uid not in writing and not (pod.pvcs and needs(pod).problem)
        ]

    def without_slot(self) -> list[Pod]:
        assigned = self.reservation.assigned if self.reservation else {}
        return [pod for pod in self.placeable() if pod.uid not in assigned]

    def current_rank(self) -> Rank:
        # The lowest priority among the members, so that none of them outranks what it was given.
        pods = (self.members.waiting or self.members.all).values()
        created = min((pod.created for pod in pods), default=0)
        ran_before = self.started or self.members.succeeded or self.members.failed
        if self.group and self.group.created and not ran_before:
            created = self.group.created
        return Rank(
            finishing=self.state in (State.COMMITTING, State.PARTLY_BOUND),
            priority=min((pod.priority for pod in pods), default=0),
            below_minimum=self.started and self.shortfall > 0,
            seniority=(-created, -self._number),
        )
