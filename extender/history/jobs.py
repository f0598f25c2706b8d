"""Puts records together again: each pod once, each job's pods together, and those in runs."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from extender.history.records import Evictor, Outcome, PodRun, Record, RollCall

_OTHER_EVICTORS = frozenset(Evictor)
_WORST_FIRST = (
    Outcome.NODE_LOST,
    Outcome.FAILED,
    Outcome.EVICTED,
    Outcome.TIME_LIMIT,
    Outcome.UNKNOWN,
    Outcome.SUCCEEDED,  # before Deleted, since a launcher that succeeds has its workers deleted
    Outcome.DELETED,
)


class Member(NamedTuple):
    pod: PodRun
    record: Record  # the latest that told of it


@dataclass(eq=False)
class Run:
    """Pods of one job that were on nodes at one time or, if they never started, that waited at one time."""

    members: list[Member]
    seen_at: float  # how far the namespace's history reaches

    @cached_property
    def pods(self) -> list[PodRun]:
        return [member.pod for member in self.members]

    @property
    def came(self) -> float:
        return min(pod.came for pod in self.pods)

    @property
    def started(self) -> float:
        return min(pod.started for pod in self.pods)

    @property
    def ended(self) -> float:
        """0 while any of its pods is left."""
        return max(pod.ended for pod in self.pods) if all(pod.ended for pod in self.pods) else 0

    def wait_of(self, pod: PodRun) -> float:
        return max((pod.started or pod.ended or self.seen_at) - pod.came, 0)

    @property
    def longest_waiter(self) -> PodRun:
        return max(self.pods, key=lambda pod: (round(self.wait_of(pod)), sum(pod.waited.values())))

    @property
    def outcome(self) -> str:
        if not self.ended:
            return "Running" if self.started else "Waiting"
        found = {pod.outcome for pod in self.pods}
        if not self.members[0].record.gang:  # they go one by one, so the last has the last word
            found = {pod.outcome for pod in self.pods if pod.ended == self.ended}
        # Members that lose a peer fail soon after, and that is not the cause.
        if (first := min(self.pods, key=lambda pod: pod.ended)).outcome in _WORST_FIRST[:4] and first.outcome in found:
            return str(first.outcome)
        return next((each for each in _WORST_FIRST if each in found), Outcome.UNKNOWN)

    @property
    def nodes(self) -> list[str]:
        return sorted({pod.node for pod in self.pods if pod.node})

    @property
    def failed_nodes(self) -> list[str]:
        """In the order in which they failed."""
        failed = (pod for pod in self.pods if pod.node and (pod.dead_node or pod.outcome is Outcome.FAILED))
        return list(dict.fromkeys(pod.node for pod in sorted(failed, key=lambda pod: pod.ended or math.inf)))

    @property
    def device_seconds(self) -> dict[tuple[str, str], float]:
        """By resource and model."""
        used: defaultdict[tuple[str, str], float] = defaultdict(float)
        for pod in self.pods:
            for resource, model, amount in pod.devices:
                used[resource, model] += amount * max((pod.ended or self.seen_at) - pod.started, 0)
        return used


@dataclass(eq=False)
class Job:
    """A gang, or the lone pods of one controller, or one bare pod."""

    namespace: str
    seen_at: float
    members: list[Member] = field(default_factory=list)

    @cached_property
    def record(self) -> Record:
        return max((member.record for member in self.members), key=lambda record: record.at)

    @cached_property
    def name(self) -> str:
        """As KIND/NAME."""
        controllers = {member.record.owners[:1] for member in self.members}
        if self.record.gang and (len(controllers) > 1 or not self.record.owners):
            return f"Gang/{self.record.gang}"
        return self.record.owners[0] if self.record.owners else f"Pod/{self.members[0].pod.name}"

    @cached_property
    def runs(self) -> list[Run]:
        started = sorted((each for each in self.members if each.pod.started), key=lambda each: each.pod.started)
        others = sorted((each for each in self.members if not each.pod.started), key=lambda each: each.pod.came)
        runs: list[Run] = []
        for members in (started, others):
            until = -math.inf
            for member in members:
                if (member.pod.started or member.pod.came) >= until:
                    runs.append(Run([], self.seen_at))
                runs[-1].members.append(member)
                until = max(until, member.pod.ended or math.inf)
        return sorted(runs, key=lambda run: run.started or run.came)


def jobs_of(namespace: str, entries: Iterable[Record | RollCall], seen_at: float) -> list[Job]:
    """The entries may come in any order, and more than once."""
    records, calls = [], []
    for entry in entries:
        records.append(entry) if isinstance(entry, Record) else calls.append(entry)
    calls.sort(key=lambda call: call.roll_call)
    members: dict[str, Member] = {}
    for record in sorted(records, key=lambda record: record.at):
        for pod in record.pods:
            earlier = members.get(pod.id)
            members[pod.id] = Member(_merged(earlier.pod, pod) if earlier else pod, record)
    jobs: defaultdict[str, Job] = defaultdict(lambda: Job(namespace, seen_at))
    for pod, record in members.values():
        if not pod.ended and (missed := next((call for call in calls if call.roll_call > record.at), None)):
            pod = pod.model_copy(update={"ended": max(missed.last_seen, record.at), "outcome": Outcome.UNKNOWN})
        jobs[record.job].members.append(Member(pod, record))
    return list(jobs.values())


def _merged(old: PodRun, new: PodRun) -> PodRun:
    """Only the leader of the time knows why a pod waited and for whom it was evicted, and it saw the times itself."""
    by_gangway = old.eviction and old.eviction.ground not in _OTHER_EVICTORS
    eviction = old.eviction if by_gangway else new.eviction or old.eviction
    outcome = old.outcome or new.outcome
    return PodRun(
        id=new.id,
        name=new.name,
        came=old.came,
        started=old.started or new.started,
        ended=old.ended or new.ended,
        node=new.node or old.node,
        devices=new.devices or old.devices,
        waited={code: max(old.waited.get(code, 0), new.waited.get(code, 0)) for code in old.waited | new.waited},
        outcome=Outcome.EVICTED if eviction and outcome is Outcome.DELETED else outcome,
        eviction=eviction,
        dead_node=old.dead_node or new.dead_node,
    )
