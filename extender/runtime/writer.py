"""Sends the engine's writes through small pools, with bounded retries, and reports each exactly once.

Each sort of write has its own pool, so a flood of wakes or events never delays a Binding. Within a pool,
the writes to one object form a lane and go in order. Bindings follow the rules in `fencing`.
"""

import asyncio
import logging
import random
import time
from collections import deque
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial

from extender.engine.effects import DONE, Bind, Outcome, RecordEvent, Result, Wake, Write
from extender.objects.kinds import GATE_SWITCHES, PODS, Ref
from extender.runtime import fencing
from extender.runtime.leadership import Leadership

log = logging.getLogger(__name__)

BINDING_WORKERS = 16  # many more draw 429s from the API server's fairness queues
MOST_FAILURES = 6
MOST_CONFLICTS = 10  # times that a Binding is sent again at once because its pod had changed
FIRST_RETRY_SECONDS = 0.1
LONGEST_THROTTLE_SECONDS = 60.0
MOST_QUEUED_EVENTS = 2000

_OUTDATED = "1"  # stands in for an unknown resourceVersion: the conflict that follows brings the real one
_NOT_LEADING = Outcome(Result.FAILED, "this replica of Gangway no longer leads")
_MOOT = Outcome(Result.REFUSED, "the pod is being bound")
_TOO_MANY_EVENTS = Outcome(Result.REFUSED, "too many events are queued")


@dataclass(slots=True)
class _Job:
    write: Write
    term: str | None
    report: Callable[[Outcome], None]
    version: str = ""  # for a Binding, the version of the pod that it names
    version_known_at: float = 0
    conflicts: int = 0
    failures: int = 0
    throttled_seconds: float = 0
    maybe_applied: bool = False
    skip: Outcome | None = None  # report this and send nothing


@dataclass
class _Pool:
    workers: int
    lanes: dict[Hashable, deque[_Job]] = field(default_factory=dict)
    ready: asyncio.Queue[Hashable] = field(default_factory=asyncio.Queue)

    def add(self, lane: Hashable, job: _Job) -> None:
        if lane not in self.lanes:
            self.lanes[lane] = deque()
            self.ready.put_nowait(lane)
        self.lanes[lane].append(job)


class Writer:
    def __init__(
        self,
        send: Callable[[Write], Awaitable[Outcome]],
        leadership: Leadership,
        version_of: Callable[[Ref], str],
        on_attempt: Callable[[Write, Outcome], None],
        on_finished: Callable[[Write, Outcome], None],
        withdrawal: Callable[[Write], Outcome | None],
    ) -> None:
        self._send = send
        self._leadership = leadership
        self._version_of = version_of
        self._on_attempt = on_attempt
        self._on_finished = on_finished
        self._withdrawal = withdrawal
        self._bindings = _Pool(BINDING_WORKERS)
        self._pods = _Pool(16)
        self._groups = _Pool(4)
        self._events = _Pool(2)
        self._switch = _Pool(1)  # a burst's pods go ungated while it waits behind their gangs' statuses
        self._tasks = asyncio.TaskGroup()
        self._last_warning = (0.0, "")
        self.unfinished = 0

    @property
    def binding(self) -> bool:
        return bool(self._bindings.lanes)

    def submit(self, write: Write) -> None:
        self._enqueue(_Job(write, self._leadership.term, partial(self._on_finished, write)))

    async def perform(self, write: Write) -> Outcome:
        """For a write of the runtime's own, which the engine does not hear of."""
        finished: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        job = _Job(write, self._leadership.term, lambda end: None if finished.done() else finished.set_result(end))
        self._enqueue(job)
        try:
            return await finished
        finally:
            job.skip = _NOT_LEADING  # it is still queued if the caller was cancelled

    def _enqueue(self, job: _Job) -> None:
        write = job.write
        self.unfinished += 1
        if isinstance(write, Bind):
            if not write.dry_run:
                job.version, job.version_known_at = self._version_of(write.target) or _OUTDATED, time.monotonic()
                for earlier in self._pods.lanes.get(write.target.uid, ()):
                    if isinstance(earlier.write, Wake):
                        earlier.skip = _MOOT
            self._bindings.add(write, job)
        elif isinstance(write, RecordEvent):
            if len(self._events.lanes) < MOST_QUEUED_EVENTS:
                self._events.add(write, job)
            else:
                self._on_attempt(write, _TOO_MANY_EVENTS)
                asyncio.get_running_loop().call_soon(self._finish, job, _TOO_MANY_EVENTS)
        elif write.target.kind == GATE_SWITCHES:
            self._switch.add(write.target.uid, job)
        else:
            (self._pods if write.target.kind is PODS else self._groups).add(write.target.uid, job)

    async def run(self) -> None:
        async with self._tasks:
            for pool in (self._bindings, self._pods, self._groups, self._events, self._switch):
                for _ in range(pool.workers):
                    self._tasks.create_task(self._work(pool))

    async def _work(self, pool: _Pool) -> None:
        while True:
            lane = await pool.ready.get()
            jobs = pool.lanes[lane]
            outcome, retry_in = await self._attempt(jobs[0])
            if retry_in is not None:
                asyncio.get_running_loop().call_later(retry_in, pool.ready.put_nowait, lane)
                continue
            job = jobs.popleft()
            if jobs:
                pool.ready.put_nowait(lane)
            else:
                del pool.lanes[lane]
            if job.version and job.maybe_applied and outcome.result not in (Result.DONE, Result.GONE):
                self._tasks.create_task(self._end_doubt(job, outcome))
            else:
                self._finish(job, outcome)
            await asyncio.sleep(0)  # let other tasks run: a skipped write, or one to memory, never waits

    async def _attempt(self, job: _Job) -> tuple[Outcome, float | None]:
        """The outcome, and how soon to try again if at all."""
        if job.skip:
            return job.skip, None
        write = job.write
        if isinstance(write, Bind) and job.version:
            if not await self._leadership.had_no_successor(job.term, job.version_known_at):
                return _NOT_LEADING, None
            write = replace(write, version=job.version)
        if not self._may_send(job):
            return _NOT_LEADING, None
        if withdrawn := self._withdrawal(write):
            return withdrawn, None
        outcome = await self._send(write)
        self._on_attempt(write, outcome)
        job.maybe_applied |= outcome.result is Result.UNKNOWN
        if outcome.version:
            job.version, job.version_known_at = outcome.version, time.monotonic()
            job.conflicts += 1
            if job.conflicts < MOST_CONFLICTS:
                return outcome, 0
        if outcome.result in (Result.FAILED, Result.UNKNOWN):
            if outcome.retry_after and job.throttled_seconds < LONGEST_THROTTLE_SECONDS:
                # The worker itself waits, so that a throttled pool slows down as a whole.
                job.throttled_seconds += outcome.retry_after
                await asyncio.sleep(outcome.retry_after)
                return outcome, 0
            job.failures += 1
            is_dry_run = isinstance(job.write, Bind) and job.write.dry_run  # a gang waits for it, and can do without
            if job.failures < MOST_FAILURES and not outcome.retry_after and not is_dry_run:
                return outcome, FIRST_RETRY_SECONDS * 2 ** (job.failures - 1) * random.uniform(0.75, 1.25)
        if outcome.result not in (Result.DONE, Result.GONE):
            self._warn(job.write, outcome)
        return outcome, None

    def _may_send(self, job: _Job) -> bool:
        if isinstance(job.write, Bind) and job.write.commit:
            return self._leadership.may_finish_commits
        return job.term is not None and job.term == self._leadership.term

    async def _end_doubt(self, job: _Job, outcome: Outcome) -> None:
        """The Binding may be on its way still, and the engine frees its room on hearing that it failed."""
        assert isinstance(job.write, Bind)
        if job.term == self._leadership.term:  # or else the next leader fences the pod
            fenced = await fencing.fence(self.perform, job.write.target, fencing.OWN_BINDING_SECONDS)
            if fenced.node == job.write.node:
                outcome = DONE
            elif fenced.result is Result.GONE:
                outcome = fenced
        self._finish(job, outcome)

    def _finish(self, job: _Job, outcome: Outcome) -> None:
        if job.maybe_applied and outcome.result in (Result.FAILED, Result.REFUSED):
            outcome = Outcome(Result.UNKNOWN, outcome.message)
        self.unfinished -= 1
        job.report(outcome)

    def _warn(self, write: Write, outcome: Outcome) -> None:
        """An outage fails thousands of writes alike; one warning a second says as much."""
        name, now = type(write).__name__, time.monotonic()
        repeat = self._last_warning[1] == name and now - self._last_warning[0] < 1
        if not repeat:
            self._last_warning = (now, name)
        level = logging.DEBUG if repeat else logging.WARNING
        log.log(level, "%s of %s %s: %s", name, write.target, outcome.result.value, outcome.message)
