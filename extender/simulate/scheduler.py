"""A model of kube-scheduler and of the runtime, on a clock of its own. It drives the real engine, with no I/O.

It models what the engine depends on: node sampling, assumed pods, nominations, backoff, and that a refused pod
sleeps until something wakes it. It counts room for itself, so it also judges whether the engine overbooks.
"""

import heapq
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from extender.cluster.scenario import Scenario
from extender.cluster.shaper import Shaper
from extender.cluster.state import Cluster, key_of
from extender.config import Config
from extender.engine.effects import Answer, Count, Evict, Outcome, Write
from extender.engine.engine import Engine
from extender.ledger.nodes import SAMPLE_PERCENTAGE, SMALLEST_SAMPLE, Columns, Mask
from extender.memory.api import MemoryCluster, with_condition
from extender.objects import annotations
from extender.objects.kinds import NODES, PODS, Kind, Raw
from extender.objects.pods import Pod, parse_pod
from extender.rules.registry import STOCK_RULES, passing, refusals
from extender.rules.versions import NEWEST_TESTED
from extender.simulate.trace import TraceNode, TracePod

START = 1_700_000_000.0
STOPPED = "the scheduler restarted"
_BACKOFF_SECONDS = 1
_NOMINATES_BEFORE_BIND_FROM = 35
_FORGETS_THAT_AFTER_A_FAILED_BIND_IN = 35


@dataclass(slots=True)
class Clock:
    now: float = START

    def __call__(self) -> float:
        return self.now


class ModelScheduler:
    """Create objects in `api`, then `settle` or `advance`. Every write goes through `apply`."""

    minor = NEWEST_TESTED  # of the Kubernetes whose ways it has

    def __init__(self, config: Config | None = None, *, sampling: bool = True, retries: bool = True) -> None:
        """Without `retries`, a pod that found no node is tried again only if it is nominated, and then at once."""
        self.config = config or Config()
        self.clock = Clock()
        self.api = MemoryCluster(self.clock)
        self.apply: Callable[[Write], Outcome] = self.api.apply
        self.unwatched: deque[tuple[Kind, Raw, bool]] = deque()
        self.unwritten: deque[Write] = deque()
        self.failures: dict[str, str] = {}  # the latest message for each pending pod, by UID
        self.counts: Counter[str] = Counter()  # of writes by type, and of the engine's `Count`s
        self.calls: dict[int, tuple[Pod, str]] = {}  # open bind calls
        self.view = Cluster()  # the scheduler's cache: bound and assumed pods
        self.view.unread.clear()
        self._sampling, self._retries = sampling, retries
        self._ready: list[tuple[int, int, str]] = []
        self._queued: set[str] = set()
        self._asleep: dict[str, bool] = {}  # whether the extender was among those that refused
        self._backoff: dict[str, float] = {}
        self._nominees: dict[str, Pod] = {}
        self._numbers = count()
        self._next_row = 0
        self.start_extender()

    def start_extender(self) -> None:
        self.engine = Engine(self.config, self.clock)
        self.relist()
        self.engine.activate()

    def add_node(self, node: TraceNode, name: str) -> None:
        self.api.create(NODES, node.raw(name))

    def add_pod(self, pod: TracePod, name: str) -> None:
        self.api.create(PODS, pod.raw(name, self.config.scheduler_names[0]))

    def remove_pod(self, name: str) -> None:
        self.api.delete(PODS, "default", name)

    def relist(self) -> None:
        self._observe()
        self.unwatched.clear()
        for kind in self.engine.kinds:
            self.engine.begin_list(kind)
            for raw in self.api.objects(kind):
                self.engine.put(kind, raw)
            self.engine.end_list(kind)

    def settle(self) -> None:
        """Run until nothing more happens without time passing."""
        while self.step():
            pass

    def advance(self, seconds: float) -> None:
        end = self.clock.now + seconds
        self.settle()
        while (when := min(filter(None, self._deadlines()), default=end)) < end:
            self.clock.now = max(self.clock.now, when)
            self.settle()
        self.clock.now = end
        self.settle()

    def _deadlines(self) -> list[float | None]:
        return [self.engine.next_deadline(), *self._backoff.values()]

    def step(self) -> bool:
        """One piece of the runtime's work, or else one scheduling cycle."""
        self._observe()
        for effect in self.engine.take_effects():
            if isinstance(effect, Answer):
                self._answered(effect)
            elif isinstance(effect, Count):
                self.counts[effect.what] += 1
            else:
                self.unwritten.append(effect)
        return self._deliver_watch() or self._send_write() or self.engine.step() or self._schedule_one()

    def _deliver_watch(self) -> bool:
        if not self.unwatched:
            return False
        while self.unwatched:
            kind, raw, deleted = self.unwatched.popleft()
            if kind in self.engine.kinds:
                (self.engine.delete if deleted else self.engine.put)(kind, raw)
        return True

    def _send_write(self) -> bool:
        if not self.unwritten:
            return False
        self.write_one()
        return True

    def write_one(self) -> None:
        write = self.unwritten.popleft()
        self.counts["dry run" if isinstance(write, Evict) and write.dry_run else type(write).__name__] += 1
        self.engine.finished(write, self.engine.withdrawal(write) or self.apply(write))

    def feasible(self, pod: Pod) -> Mask:
        """The scheduler's own filters."""
        ledger, nominated = self.view.ledger, Columns(self.view.nodes)
        for other in self._nominees.values():
            if other.uid != pod.uid and other.priority >= pod.priority and not ledger.node_of(other.uid):
                nominated.add(ledger.nodes.row(other.nominated), other.requests)
        shape, scenario = Shaper(self.view, [pod]).shape(pod), Scenario(self.view)
        allowed = passing(ledger.nodes, refusals(shape, scenario, {shape: 1}, STOCK_RULES))
        return allowed & scenario.room.minus(nominated).fits(pod.requests)

    def _observe(self) -> None:
        while self.api.changes:
            kind, raw, deleted = change = self.api.changes.popleft()
            self.unwatched.append(change)
            if kind == PODS:
                self._observe_pod(parse_pod(raw), deleted)
            elif self._caches(kind):
                if deleted:
                    self.view.remove(kind, key_of(kind, raw))
                elif self.view.put(kind, raw) and (kind == NODES or not kind.may_be_absent):
                    self._wake_all()

    def _caches(self, kind: Kind) -> bool:
        return self.view.keeps(kind)

    def _observe_pod(self, pod: Pod, deleted: bool) -> None:
        old, uid = self.view.pods.get(pod.uid), pod.uid
        took_room = self.view.ledger.node_of(uid) is not None
        if deleted:
            self.view.remove_pod(pod)
        else:
            self.view.put_pod(pod)
        released = old is not None and old.nominated and not pod.nominated and not pod.node
        self._nominees.pop(uid, None)
        if deleted or not pod.pending:
            for table in (self._asleep, self._backoff, self.failures):
                table.pop(uid, None)
        elif not pod.gates and pod.scheduler in self.config.scheduler_names:
            if pod.nominated:
                self._nominees[uid] = pod
            woken = old and old.annotations.get(annotations.WAKE) != pod.annotations.get(annotations.WAKE)
            if old is None or old.gates or (woken and pod.nominated and not self._retries):
                self._enqueue(uid)
            elif woken and self._asleep.get(uid):
                self._wake(uid)
        if released or (took_room and self.view.ledger.node_of(uid) is None):
            self._wake_all()

    def _enqueue(self, uid: str) -> None:
        if uid not in self._queued:
            self._queued.add(uid)
            heapq.heappush(self._ready, (-self.view.pods[uid].priority, next(self._numbers), uid))

    def _wake(self, uid: str) -> None:
        del self._asleep[uid]
        self._backoff[uid] = self.clock.now + _BACKOFF_SECONDS / 10

    def _wake_all(self) -> None:
        for uid in list(self._asleep):
            self._wake(uid)

    def _schedule_one(self) -> bool:
        for uid in [uid for uid, until in self._backoff.items() if until <= self.clock.now]:
            del self._backoff[uid]
            self._enqueue(uid)
        if not self._ready:
            return False
        uid = heapq.heappop(self._ready)[2]
        self._queued.remove(uid)
        if (pod := self.view.pods.get(uid)) and pod.pending and not self.view.ledger.node_of(uid):
            self._schedule(pod)
        return True

    def _schedule(self, pod: Pod) -> None:
        raw = self.api.get(PODS, pod.namespace, pod.name)
        assert raw
        message, asked = "no node passes the scheduler's own filters", False
        for names in self._offers(pod):
            verdict = self.engine.filter(raw, names)
            if verdict.error:
                self._failed(pod, verdict.error, asleep=None)
                return
            if verdict.passed:
                hosts, scores = self.engine.prioritize(raw, verdict.passed) if verdict.passed[1:] else ([], [])
                node = hosts[scores.index(max(scores))] if hosts else verdict.passed[0]
                self.view.ledger.place(pod, node)
                self.calls[call := next(self._numbers)] = (pod, node)
                if self.minor >= _NOMINATES_BEFORE_BIND_FROM and self._has_work_before_bind(pod):
                    self.api.update(PODS, pod.namespace, pod.name, {"status": {"nominatedNodeName": node}})
                self._bind(call, pod, node)
                return
            message, asked = "; ".join(sorted({*verdict.failed.values(), *verdict.unresolvable.values()})), True
        # Only preemption that finds no candidate clears a nomination.
        self._failed(pod, message, asleep=asked, keeps_nomination=not pod.may_preempt and not pod.nominated_by_us)

    def _has_work_before_bind(self, pod: Pod) -> bool:
        return bool(pod.resource_claims or (pod.pvcs and self.view.volumes.needs(pod).provisioning))

    def _bind(self, call: int, pod: Pod, node: str) -> None:
        self.engine.bind(call, pod.namespace, pod.name, pod.uid, node)

    def _offers(self, pod: Pod) -> Iterator[list[str]]:
        nodes, feasible = self.view.nodes, self.feasible(pod)
        if pod.nominated in nodes.index and feasible[nodes.index[pod.nominated]]:
            yield [pod.nominated]
        rows = np.flatnonzero(feasible)
        wanted = max(SMALLEST_SAMPLE, len(nodes) * SAMPLE_PERCENTAGE // 100)
        if self._sampling and len(rows) > wanted:
            rows = np.roll(rows, -np.searchsorted(rows, self._next_row))[:wanted]
            self._next_row = int(rows[-1]) + 1
        if len(rows):
            yield [nodes.names[row] for row in rows.tolist()]

    def _answered(self, answer: Answer) -> None:
        pod, _ = self.calls.pop(answer.call, (None, ""))
        current = self.view.pods.get(pod.uid) if pod else None
        if answer.error and pod and current and not current.node:
            self.view.ledger.unplace(current.uid)
            self._wake_all()
            is_kept = self.minor == _FORGETS_THAT_AFTER_A_FAILED_BIND_IN and not pod.nominated
            self._failed(current, answer.error, asleep=None, keeps_nomination=is_kept or answer.error == STOPPED)

    def _failed(self, pod: Pod, message: str, *, asleep: bool | None, keeps_nomination: bool = False) -> None:
        """After an error, with `asleep` None, a pod comes back by itself."""
        self.failures[pod.uid] = message
        if not self._retries or not pod.pending:
            return
        if asleep is None:
            self._backoff[pod.uid] = self.clock.now + _BACKOFF_SECONDS
        else:
            self._asleep[pod.uid] = asleep
        condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
        status = with_condition(self.api.get(PODS, pod.namespace, pod.name) or {}, condition)
        self.api.update(
            PODS,
            pod.namespace,
            pod.name,
            {"status": status | ({} if keeps_nomination else {"nominatedNodeName": None})},
        )
