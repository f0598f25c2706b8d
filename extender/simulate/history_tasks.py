"""Recorded jobs as work to replay: what came when, and for how long it needs its room."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from extender.history.jobs import Job, Member, Run
from extender.history.records import Evictor
from extender.objects.reasons import Code
from extender.planning import rights

_TOGETHER_SECONDS = 5
_REMADE_WITHIN_SECONDS = 3600
_NOT_FOR_ROOM = (Code.SCHEDULING_GATED, Code.HELD)  # work comes to a replay once it is past these
# A replay makes these evictions itself. Any other is simply when that pod ended.
_FOR_ROOM = {Evictor.SCHEDULER, *(right.key for right in rights.RIGHTS if right is not rights.RESTART)}


@dataclass(eq=False)
class Task:
    """Pods that started together, with those that replaced them after an eviction."""

    job: Job
    members: list[Member]
    came: float  # when the last of them had come
    seconds: list[float]  # that each member runs
    real_wait: float
    until: float = math.inf  # it was withdrawn then, or the history ends then
    evicted_at: float = 0  # if it was, for room
    leaves_in: float = 0  # from an eviction until its room was free
    returns_in: float | None = 0  # from then until it was made again; None if it never was
    had_started: bool = False  # before the replay begins, so it has no wait to compare

    @property
    def is_gang(self) -> bool:
        """A member that came to a running gang goes alone."""
        return bool(self.members[0].record.gang) and len(self.members) >= self.members[0].record.minimum

    @property
    def team(self) -> str:
        return self.members[0].record.team


def tasks_of(jobs: Iterable[Job], begins: float, ends: float) -> list[Task]:
    """In the order in which they come, after those that were running already."""
    tasks = []
    for job in jobs:
        cohorts = (members for run in job.runs for members in _cohorts(run))
        its = (_task(job, each, begins, ends) for each in cohorts if any(_end(it, ends) > begins for it in each))
        tasks += _rejoined(sorted(its, key=lambda task: task.came))
    return sorted(tasks, key=lambda task: (task.came, not task.had_started, task.members[0].pod.came))


def _end(member: Member, ends: float) -> float:
    return member.pod.ended or ends


def _cohorts(run: Run) -> Iterator[list[Member]]:
    record = run.members[0].record
    together = []
    if record.gang and not run.started:
        yield from [run.members] * (len(run.members) >= record.minimum)  # or else it never asked for room
        return
    for number, member in enumerate(run.members):
        is_prompt = number < record.minimum or member.pod.started <= run.started + _TOGETHER_SECONDS
        if record.gang and is_prompt and member.pod.came <= run.started + _TOGETHER_SECONDS:
            together.append(member)
        else:
            yield [member]
    if together:
        yield together


def _task(job: Job, members: list[Member], begins: float, ends: float) -> Task:
    pods = [member.pod for member in members]
    started, ended = max(pod.started for pod in pods), max(_end(member, ends) for member in members)
    came = max(pod.came + sum(pod.waited.get(code, 0) for code in _NOT_FOR_ROOM) for pod in pods)
    came = max(min(came, started or ended), begins)
    seconds = [max(pod.ended - max(started, begins), 0) if started and pod.ended else math.inf for pod in pods]
    task = Task(job, members, came, seconds, max((started or ended) - came, 0), had_started=0 < started < begins)
    if math.inf in seconds:
        task.until = ended
    if evictions := [pod.eviction.at for pod in pods if pod.eviction and pod.eviction.ground in _FOR_ROOM]:
        task.evicted_at, task.returns_in = min(evictions), None
        task.leaves_in = max(ended - task.evicted_at, 0) if len(evictions) == len(pods) else 0
    return task


def _rejoined(tasks: list[Task]) -> list[Task]:
    """Work that was evicted and made again is one task, which needs the time of both runs."""
    joined, evicted = [], list[Task]()
    for task in tasks:
        evicted = [each for each in evicted if task.came <= each.evicted_at + _REMADE_WITHIN_SECONDS]
        fitting = (
            each for each in evicted if each.evicted_at - 1 <= task.came and len(each.members) == len(task.members)
        )
        if first := next(fitting, None):
            evicted.remove(first)
            left_at = first.evicted_at + first.leaves_in
            first.real_wait += max(task.real_wait - max(left_at - task.came, 0), 0)
            first.seconds = [one + other for one, other in zip(first.seconds, task.seconds, strict=True)]
            first.until, first.evicted_at, first.returns_in = task.until, task.evicted_at, max(task.came - left_at, 0)
        else:
            joined.append(first := task)
        if first.evicted_at:
            evicted.append(first)
    return joined
