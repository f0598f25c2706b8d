"""A log of jobs, replayed as gangs through the real engine.

A log has tens of thousands of members, so the scheduler here does the least that a real one would: it brings a member
once its gang has room, and keeps no books of its own. Time jumps from each thing that happens to the next.
"""

import heapq
import random
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import count

from extender.config import Config
from extender.documents import InputError
from extender.engine import effects
from extender.engine.engine import Engine
from extender.engine.reports.starts import claimants_starts, members_with_room
from extender.memory import objects
from extender.memory.api import MemoryCluster
from extender.objects.kinds import NODES, POD_GROUPS, PODS, Raw
from extender.simulate.jobs import TraceJob, fitting
from extender.simulate.measures import Measured, measure_jobs
from extender.simulate.runs import RESTART_SECONDS, Course
from extender.simulate.scheduler import START, Clock
from extender.simulate.trace import TraceNode

_LAST_WAIT_SECONDS = 3600  # for what still waits when all else has ended
_MOST_STOPS_IN_VAIN = 1000  # of one job, while no job comes or ends; more would go on for ever


class JobReplay:
    """A job's group is named after the job, and ends in its position in the log. A node is named by its position."""

    def __init__(self, nodes: Sequence[TraceNode], jobs: Sequence[TraceJob], config: Config, seed: int) -> None:
        self.jobs, self.clock, self._nodes = jobs, Clock(), nodes
        self.origin = min(job.submitted for job in jobs)
        self.courses = [Course(job) for job in jobs]
        self.starts = 0
        self.ends: list[tuple[float, int]] = []  # a heap, by the engine's clock
        self.api, self._engine = MemoryCluster(self.clock), Engine(config, self.clock)
        self._names = [str(number) for number in random.Random(seed).sample(range(len(nodes)), len(nodes))]
        self._bound: Counter[int] = Counter()
        self._evicted: dict[int, None] = {}  # whose pods have yet to be made again
        self._stops_in_vain: Counter[int] = Counter()
        self._calls = count()
        for name in self._names:
            self.api.create(NODES, nodes[int(name)].raw(name))
        for kind in self._engine.kinds:
            self._engine.end_list(kind)
        self._engine.parts.work.explaining = False
        self._engine.do_without_a_scheduler()
        self._engine.activate()

    def play(self, on_arrival: Callable[[], None] = lambda: None) -> None:
        jobs = self.jobs
        for number in sorted(fitting(jobs, self._nodes), key=lambda number: jobs[number].submitted):
            if (moment := START + jobs[number].submitted - self.origin) > self.clock.now:
                self.run_to(moment)
            self.submit(number)
            on_arrival()
        # A job can also wait for a timer, so the end is a while in which nothing has run.
        while True:
            change, started = self.next_change(), self.starts
            self.run_to((change or self.clock.now) + _LAST_WAIT_SECONDS)
            if not change and started == self.starts:
                return

    def next_change(self) -> float | None:
        return self.ends[0][0] if self.ends else None

    def pod_of(self, number: int, raw: Raw) -> Raw:
        """As that job's controller makes it."""
        return raw

    def submit(self, number: int) -> None:
        job, group = self.jobs[number], self.group(number)
        self.api.create(POD_GROUPS, objects.pod_group(group, job.members, namespace=job.team))
        self.make_pods(number)
        self._stops_in_vain.clear()

    def run_to(self, moment: float) -> None:
        """Jobs that end at that very moment have ended, and their room has not been given out yet."""
        while True:
            self.settle()
            when = min(self._engine.next_deadline() or moment, self.ends[0][0] if self.ends else moment, moment)
            self.clock.now = max(self.clock.now, when)
            while self.ends and self.ends[0][0] <= when:
                self._end(heapq.heappop(self.ends)[1])
            if when == moment:
                return

    def make_pods(self, number: int) -> None:
        for pod in self.jobs[number].pods(self.group(number), self._engine.config.scheduler_names[0]):
            self.api.create(PODS, self.pod_of(number, pod))

    def delete_pods(self, number: int, last_patch: Raw | None = None) -> None:
        job, group = self.jobs[number], self.group(number)
        for member in range(job.members):
            self.api.delete(PODS, job.team, f"{group}-{member}", last_patch)
        del self._bound[number]

    def _start(self, number: int) -> None:
        seconds = self.courses[number].start(self._in_the_log(self.clock.now))
        heapq.heappush(self.ends, (self.clock.now + seconds, number))
        self.starts += 1

    def _end(self, number: int) -> None:
        self.delete_pods(number, {"status": {"phase": "Succeeded"}})
        self.api.delete(POD_GROUPS, self.jobs[number].team, self.group(number))
        self._stops_in_vain.clear()

    def stop(self, number: int) -> None:
        self.ends = sorted(end for end in self.ends if end[1] != number)
        gained = self.courses[number].stop(self._in_the_log(self.clock.now))
        self._stops_in_vain[number] = 0 if gained else self._stops_in_vain[number] + 1
        if self._stops_in_vain[number] > _MOST_STOPS_IN_VAIN:
            raise InputError(
                f"job {self.jobs[number].name} was stopped {_MOST_STOPS_IN_VAIN:,} times in a row with no progress; "
                f"a restart takes {RESTART_SECONDS} s, so its deadline or assured run must be longer than that"
            )

    def _remake_evicted(self) -> bool:
        """As a controller would: all of a job's pods, under the same group."""
        evicted, self._evicted = self._evicted, {}
        for number in evicted:
            if self.courses[number].will_end:
                self.stop(number)
            self.delete_pods(number)
            self.make_pods(number)
        return bool(evicted)

    def settle(self) -> None:
        engine, changes = self._engine, self.api.changes
        while True:
            while changes:
                kind, raw, deleted = changes.popleft()
                (engine.delete if deleted else engine.put)(kind, raw)
            if writes := [each for each in engine.take_effects() if isinstance(each, effects.Write)]:
                for write in writes:
                    engine.finished(write, self.apply(write))
            elif not (self._remake_evicted() or engine.step() or self._bring_members()):
                break
        for name, start in claimants_starts(engine):
            self.courses[int(name.rpartition("-")[2])].tell(self._in_the_log(start.at), certain=start.certain)

    def _bring_members(self) -> bool:
        brought = False
        for pod in members_with_room(self._engine):
            raw: Raw = self.api.get(PODS, pod.namespace, pod.name) or {}
            for node in self._engine.filter(raw, self._names).passed[:1]:
                self._engine.bind(next(self._calls), pod.namespace, pod.name, pod.uid, node)
                brought = True
        return brought

    def group(self, number: int) -> str:
        return f"{self.jobs[number].name}-{number}"

    def _in_the_log(self, moment: float) -> float:
        return moment - START + self.origin

    def apply(self, write: effects.Write) -> effects.Outcome:
        outcome = self.api.apply(write)
        if isinstance(write, effects.Bind | effects.Evict) and not write.dry_run and outcome == effects.DONE:
            number = int(write.target.name.rsplit("-", 2)[1])
            if isinstance(write, effects.Evict):
                self._evicted[number] = None
            else:
                self._bound[number] += 1
                if self._bound[number] == self.jobs[number].members:
                    self._start(number)
        return outcome


def replay_jobs(
    nodes: Sequence[TraceNode],
    jobs: Sequence[TraceJob],
    config: Config,
    *,
    seed: int,
    on_arrival: Callable[[], None] = lambda: None,
) -> Measured:
    """Each job is submitted at its time, waits for room, and then runs for its duration. If evicted, it waits again."""
    replay = JobReplay(nodes, jobs, config, seed)
    replay.play(on_arrival)
    return measure_jobs(nodes, replay.courses)
