"""The engine's only caller. It feeds in events and time, carries out effects, and decides when to act.

An exception that escapes filter, prioritize or preempt fails that call alone. One that escapes the engine anywhere
else may have left its state wrong: the service lets the Bindings under way finish, and ends with an error.
"""

import asyncio
import itertools
import logging
import math
import time
from collections.abc import AsyncIterator, Callable, Collection, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

from extender.config import Config
from extender.engine.effects import Answer, Count, Outcome, RecordEvent, Result, Write
from extender.engine.engine import Engine
from extender.engine.filter_result import FilterResult
from extender.objects.kinds import Raw, Ref
from extender.runtime import fencing
from extender.runtime.backend import Backend
from extender.runtime.cache_sync import CacheSync
from extender.runtime.history.keeper import Keeper
from extender.runtime.history.store import HistoryStore
from extender.runtime.leadership import Leadership
from extender.runtime.metrics import Metrics
from extender.runtime.steps import in_steps
from extender.runtime.tenant_views import TenantViews
from extender.runtime.writer import Writer

log = logging.getLogger(__name__)

FINISH_COMMITS_SECONDS = 20.0  # inside a pod's default grace period of 30 s
FINISH_OTHER_WRITES_SECONDS = 5.0
STOPPING = "Gangway is shutting down"

_EPOCH_OFFSET = time.time() - time.monotonic()


def clock() -> float:
    """Seconds since the epoch that never jump."""
    return _EPOCH_OFFSET + time.monotonic()


class Service:
    def __init__(
        self,
        config: Config,
        backend: Backend,
        *,
        elected: bool = False,
        max_open_binds: int = 100_000,
        clock: Callable[[], float] = clock,
        history: HistoryStore | None = None,
    ) -> None:
        self.config = config
        self.engine = Engine(config, clock, max_open_binds, contain=True)
        self._tenant_views = TenantViews(self.engine)
        self.leadership = Leadership(elected)
        self.view = CacheSync(self.engine, self._view_changed, self.reconsider)
        self.metrics = Metrics()
        self.history = Keeper(self.engine, history, self._acting_term) if history else None
        self.version_skew: int | None = None
        self.failure = ""
        self.stop_wanted = asyncio.Event()
        self._backend, self._clock = backend, clock
        self._writer = Writer(
            backend.write,
            self.leadership,
            self._version_of,
            self.metrics.count_write,
            self._write_finished,
            self.engine.withdrawal,
        )
        self._loop = asyncio.get_running_loop()
        self._tasks: list[asyncio.Task[None]] = []
        self._calls: dict[int, asyncio.Future[str]] = {}
        self._call_numbers = itertools.count(1)
        self._complaints: dict[str, str] = {}
        self._term: str | None = None  # the term of leadership that the engine acts in, or is taking over for
        self._takeover: asyncio.Task[None] | None = None
        self._needs_catch_up = elected  # a standby's watch may lag, but a list made just now does not
        self._drained = self._step_is_due = False
        self._timer: asyncio.TimerHandle | None = None
        self._timer_deadline = math.inf

    # Life cycle

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Service"]:
        self.keep_running("the watch of the cluster", self._backend.follow(self.engine.kinds, self.view))
        self.keep_running("the writer", self._writer.run())
        self.keep_running("the leadership check", self._notice_lapses())
        if self.history:
            self.keep_running("keeping history", self.history.run(lambda: self.view.synced))
        try:
            yield self
        finally:
            await self.drain()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            if self._timer:
                self._timer.cancel()

    def keep_running(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        """Start a task that the service cannot do without."""

        def ended(task: asyncio.Task[None]) -> None:
            if not task.cancelled():
                self._fail(name, task.exception())

        self._tasks.append(asyncio.create_task(work, name=name))
        self._tasks[-1].add_done_callback(ended)

    async def drain(self) -> None:
        """Release holds, finish commits, and leave no bind call unanswered."""
        if self._drained:
            return
        self._drained = True
        self.stop_wanted.set()
        self._stand_down(STOPPING, clean_up=True)
        started = time.monotonic()
        while self._writer.unfinished:
            limit = FINISH_COMMITS_SECONDS if self._writer.binding else FINISH_OTHER_WRITES_SECONDS
            if time.monotonic() - started > limit:
                log.warning("stopping with %d writes unfinished", self._writer.unfinished)
                break
            await asyncio.sleep(0.01)
        for call in list(self._calls):
            self._answer(call, STOPPING)
        await asyncio.sleep(0)
        if self.history and self.view.synced and not self.failure:
            await self.history.finish()

    def _fail(self, what: str, error: BaseException | None) -> None:
        log.critical("%s failed; stopping, so that a new process can start afresh", what, exc_info=error)
        self.failure = self.failure or f"{what} failed: {error!r}"
        self.stop_wanted.set()

    # Readiness

    def complain(self, topic: str, problem: str) -> None:
        """Fail readiness with this text, or no longer if it is empty. Scheduling goes on."""
        if problem != self._complaints.get(topic, ""):
            if problem:
                log.warning("%s", problem)
            self._complaints[topic] = problem

    def problems(self, exclude: Collection[str] = ()) -> list[str]:
        """Why this replica is not ready. A standby with a warm cache has none."""
        if self.stop_wanted.is_set():
            return [self.failure or STOPPING]
        problems = self.view.problems()
        problems += [text for topic, text in self._complaints.items() if text and topic not in exclude]
        if not problems and not self.engine.active and not self.leadership.elected:
            return ["catching up with the API server"]
        return problems

    def snapshot_report(self) -> Raw | None:
        """Which saved moment is served, if any."""
        return None

    def reconsider(self) -> None:
        """Act exactly while the view is trusted and this replica leads."""
        if self.stop_wanted.is_set():
            return
        term = self.leadership.term if self.view.synced else None
        if term == self._term:
            return
        if self._term is not None:
            why = "no longer leads" if self.view.synced else "has lost its view of the cluster"
            log.warning("standing down: this replica %s", why)
            self._stand_down(f"this replica of Gangway {why}")
        self._term = term
        if term is not None:
            self._takeover = asyncio.create_task(self._take_over())

    def _acting_term(self) -> str | None:
        return self._term if self.engine.active and self._term == self.leadership.term else None

    async def _notice_lapses(self) -> None:
        while True:
            await asyncio.sleep(0.25)
            self.reconsider()

    async def _take_over(self) -> None:
        log.info("taking over")
        try:
            if self._needs_catch_up:
                await self._backend.catch_up()
            self._needs_catch_up = True
            if pods := await in_steps(self.engine.late_bindings.pods_to_fence()):
                log.info("fencing %d pending pods against Bindings of an earlier leader", len(pods))
                if not await fencing.fence_all(self._writer.perform, pods):
                    await self._backend.catch_up()
            if self.history:
                await self.history.recalled()
            if self.stop_wanted.is_set():
                return
            self.engine.begin_activation()
            self._step_soon()
            while not self.engine.active:
                await asyncio.sleep(0)
            log.info("scheduling for %s", ", ".join(self.config.scheduler_names))
        except Exception as error:
            self._fail("taking over", error)

    def _view_changed(self) -> None:
        if self._term is not None and self.engine.late_bindings.is_outdated:
            log.info("a node has come or grown so soon after the takeover that more pods must be fenced")
            self.engine.late_bindings.forget()
            self._stand_down("this replica of Gangway is taking over again")
            self.reconsider()
        self._step_soon()

    def _version_of(self, pod: Ref) -> str:
        known = self.engine.parts.cluster.pods.get(pod.uid)
        return known.version if known else ""

    def _stand_down(self, why: str, clean_up: bool = False) -> None:
        self._term = None
        if self._takeover:
            self._takeover.cancel()
        try:
            if not self.failure:
                self.engine.deactivate(why, clean_up)
                self._after_input()
        except Exception as error:
            self._fail("standing down", error)

    # Verbs

    def filter(self, pod: Raw, names: list[str]) -> FilterResult:
        try:
            return self.engine.filter(pod, names)
        finally:
            self._step_soon()

    def prioritize(self, pod: Raw, names: list[str]) -> tuple[list[str], list[int]]:
        return self.engine.prioritize(pod, names)

    def preempt(self, pod: Raw, victims: dict[str, list[str]]) -> dict[str, list[str]]:
        try:
            return self.engine.preempt(pod, victims)
        finally:
            self._step_soon()

    async def bind(self, namespace: str, name: str, uid: str, node: str) -> str:
        """The error, or "" once the pod is bound. Cancelling this does not stop a Binding under way."""
        if self.failure:
            return STOPPING
        call = next(self._call_numbers)
        answer: asyncio.Future[str] = self._loop.create_future()
        self._calls[call] = answer
        try:
            self.engine.bind(call, namespace, name, uid, node)
            self._after_input()
        except Exception as error:
            self._fail("bind", error)
            self._answer(call, "Gangway had an internal error; see its log")
        try:
            return await answer
        except asyncio.CancelledError:
            if self._calls.pop(call, None) is not None:
                self._call_dropped(call)
            raise

    def _call_dropped(self, call: int) -> None:
        try:
            self.engine.call_dropped(call)
            self._step_soon()
        except Exception as error:
            self._fail("dropping a bind call", error)

    # Effects and timers

    def _write_finished(self, write: Write, outcome: Outcome) -> None:
        if outcome.result is Result.UNKNOWN:
            self.reconsider()  # a Binding goes unfenced only if the term has ended, and then the engine must stop first
        try:
            self.engine.finished(write, outcome)
            self._after_input()
        except Exception as error:
            self._fail("recording a write", error)

    def _after_input(self) -> None:
        self._carry_out_effects()
        self._step_soon()

    def _carry_out_effects(self) -> None:
        for effect in self.engine.take_effects():
            if isinstance(effect, Answer):
                self._answer(effect.call, effect.error)
            elif isinstance(effect, Count):
                self.metrics.count(effect)
            elif not self.failure:
                if isinstance(effect, RecordEvent):  # events expire after an hour, and logs are kept
                    log.info("%s %s: %s: %s", effect.target.kind.name, effect.target, effect.reason, effect.text)
                self._writer.submit(effect)

    def _answer(self, call: int, error: str) -> None:
        with suppress(KeyError, asyncio.InvalidStateError):  # the caller has gone
            self._calls.pop(call).set_result(error)

    def _step_soon(self) -> None:
        if not self._step_is_due:
            self._step_is_due = True
            self._loop.call_soon(self._take_turn)

    def _step(self) -> bool:
        if self.failure:
            return False
        try:
            more = self.engine.step()
            self._carry_out_effects()
            if not more:
                self._set_timer(self.engine.next_deadline())
        except Exception as error:
            self._fail("the engine", error)
            return False
        return more

    def _take_turn(self) -> None:
        self._step_is_due = False
        if self._step():
            self._step_soon()

    def _set_timer(self, deadline: float | None) -> None:
        """A timer that fires early is harmless, so it is only ever moved to an earlier time."""
        if deadline is not None and deadline < self._timer_deadline:
            if self._timer:
                self._timer.cancel()
            self._timer_deadline = deadline
            self._timer = self._loop.call_later(max(deadline - self._clock(), 0.001), self._timer_fired)

    def _timer_fired(self) -> None:
        self._timer_deadline = math.inf
        self._step_soon()
