"""Recorded work, replayed through the real engine at its own times.

The scheduler here does the least that a real one would: it tries a member once its gang has room, and a lone pod when
it comes. One that finds no room is gated, so that the engine says when to try again. Work that is evicted keeps its
progress.
"""

import heapq
import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from extender.config import Autoscaling, Config, Gate
from extender.engine import effects
from extender.engine.engine import Engine
from extender.engine.reports.starts import members_with_room
from extender.memory import objects
from extender.memory.api import MemoryCluster, merged
from extender.objects.annotations import GATE
from extender.objects.kinds import NODES, POD_GROUPS, PODS, Kind, Raw
from extender.objects.pods import format_exact_time
from extender.simulate.history_objects import pod_of
from extender.simulate.history_tasks import Task
from extender.simulate.scheduler import Clock

_LAST_WAIT_SECONDS = 3600  # for what still waits when all else has ended
_GATED = {"spec": {"schedulingGates": [{"name": GATE}]}}
_GRACE_SECONDS = 30  # victims are only marked, and leave when they did in the record


@dataclass(eq=False)
class Replayed:
    task: Task
    group: str
    left: dict[int, float]  # for how long each member has yet to run
    waited: float = 0
    waiting_since: float | None = None
    running_since: float | None = None
    has_started: bool = False
    attempt: int = 0  # rises when its pods go, which cancels what was due for them
    is_leaving: bool = False
    bound: set[str] = field(default_factory=set)

    def pod_name(self, member: int) -> str:
        return f"{self.attempt:06}{member:06}{self.group}"


class HistoryReplay:
    def __init__(self, cluster: Iterable[tuple[Kind, Raw]], config: Config, begins: float) -> None:
        # No autoscaler brings nodes here, and no policy gates pods.
        # Filter is offered every node, so it applies the scheduler's rules too.
        as_run = {"scoring": config.scoring, "gangs": config.gangs}
        config = config.for_hand_use().model_copy(
            update={"gate": Gate(), "autoscaling": Autoscaling(mode="off"), **as_run}
        )
        self._clock = Clock(begins)
        self._api = MemoryCluster(self._clock, eviction_grace=_GRACE_SECONDS)
        self._engine = Engine(config, self._clock, contain=True)
        self._due: list[tuple[float, int, Callable[[], None]]] = []  # a heap
        self._by_pod: dict[tuple[str, str], Replayed] = {}
        self._numbers = count()
        self._untried: deque[tuple[str, str]] = deque()  # lone pods
        for kind, raw in cluster:
            self._api.create(kind, raw)
        self._nodes = [raw["metadata"]["name"] for raw in self._api.objects(NODES)]
        for kind in self._engine.kinds:
            self._engine.end_list(kind)
        self._engine.parts.work.explaining = False
        self._engine.do_without_a_scheduler()
        self._engine.activate()

    def play(self, tasks: Sequence[Task], ends: float, on_arrival: Callable[[], None] = lambda: None) -> list[Replayed]:
        """Work that never starts counts as waiting until `ends`."""
        replayed = []
        for number, task in enumerate(tasks):
            self._run_to(task.came)
            name = task.job.name.partition("/")[2]  # a guess of run time goes by it, less its digits
            replayed.append(each := Replayed(task, f"{number:09}{name}", dict(enumerate(task.seconds))))
            self._submit(each)
            if task.until < math.inf:
                self._at(task.until, partial(self._remove, each))
            on_arrival()
        # Work can also wait for a timer, so the end is a while in which nothing is due.
        while True:
            self._run_to((self._due[0][0] if self._due else self._clock.now) + _LAST_WAIT_SECONDS)
            if not self._due:
                break
        for each in replayed:
            if each.waiting_since is not None:
                each.waited += max(ends - each.waiting_since, 0)
        return replayed

    def _at(self, moment: float, act: Callable[[], None]) -> None:
        heapq.heappush(self._due, (moment, next(self._numbers), act))

    def _run_to(self, moment: float) -> None:
        while True:
            self._settle()
            when = min(self._engine.next_deadline() or moment, self._due[0][0] if self._due else moment, moment)
            self._clock.now = max(self._clock.now, when)
            if when == moment and not (self._due and self._due[0][0] <= when):
                return
            while self._due and self._due[0][0] <= when:
                heapq.heappop(self._due)[2]()

    def _submit(self, each: Replayed) -> None:
        if not each.left:  # it was withdrawn meanwhile
            return
        task, scheduler = each.task, self._engine.config.scheduler_names[0]
        namespace = task.job.namespace
        age = {"metadata": {"creationTimestamp": format_exact_time(min(it.pod.came for it in task.members))}}
        group = each.group if task.is_gang else ""
        if group:
            self._api.create(POD_GROUPS, merged(objects.pod_group(group, len(each.left), namespace=namespace), age))
        for member in each.left:
            name = each.pod_name(member)
            self._api.create(PODS, merged(pod_of(task.members[member], name, namespace, group, scheduler), age))
            self._by_pod[namespace, name] = each
            self._untried += [(namespace, name)] * (not group)
        each.waiting_since = self._clock.now

    def _start(self, each: Replayed) -> None:
        self._stop_waiting(each)
        each.running_since, each.has_started = self._clock.now, True
        for member, seconds in each.left.items():
            if seconds < math.inf:
                self._at(self._clock.now + seconds, partial(self._finish, each, member, each.attempt))

    def _stop_waiting(self, each: Replayed) -> None:
        if each.waiting_since is not None:
            each.waited += self._clock.now - each.waiting_since
            each.waiting_since = None

    def _finish(self, each: Replayed, member: int, attempt: int) -> None:
        if attempt == each.attempt:
            self._delete_pod(each, member, {"status": {"phase": "Succeeded"}})
            del each.left[member]
            if not each.left:
                self._remove(each)

    def _leave(self, each: Replayed, attempt: int) -> None:
        """After an eviction. As with a Job that is restarted, all of its pods go and come again."""
        if attempt != each.attempt:
            return
        ran = self._clock.now - (each.running_since or self._clock.now)
        left = {member: seconds - ran for member, seconds in each.left.items()}
        self._remove(each)
        if each.task.returns_in is not None and self._clock.now + each.task.returns_in < each.task.until:
            each.left = left
            self._at(self._clock.now + each.task.returns_in, partial(self._submit, each))

    def _remove(self, each: Replayed) -> None:
        self._stop_waiting(each)
        for member in each.left:
            self._delete_pod(each, member)
        self._api.delete(POD_GROUPS, each.task.job.namespace, each.group)
        each.left, each.bound, each.running_since, each.is_leaving = {}, set(), None, False
        each.attempt += 1

    def _delete_pod(self, each: Replayed, member: int, last_patch: Raw | None = None) -> None:
        key = (each.task.job.namespace, each.pod_name(member))
        self._api.delete(PODS, *key, last_patch)
        self._by_pod.pop(key, None)

    def _settle(self) -> None:
        engine, changes = self._engine, self._api.changes
        while True:
            while changes:
                kind, raw, deleted = changes.popleft()
                if kind in engine.kinds:
                    (engine.delete if deleted else engine.put)(kind, raw)
            if writes := [each for each in engine.take_effects() if isinstance(each, effects.Write)]:
                for write in writes:
                    engine.finished(write, self._apply(write))
            elif not (engine.step() or self._schedule()):
                return

    def _schedule(self) -> bool:
        if sum(self._try(pod.namespace, pod.name) for pod in members_with_room(self._engine)):
            return True
        if not self._untried:
            return False
        if (key := self._untried.popleft()) in self._by_pod and not self._try(*key):
            self._api.update(PODS, *key, _GATED)
        return True

    def _try(self, namespace: str, name: str) -> bool:
        engine, raw = self._engine, self._api.get(PODS, namespace, name) or {}
        if not (passed := engine.filter(raw, self._nodes).passed):
            return False
        hosts, scores = engine.prioritize(raw, passed) if passed[1:] else (passed, [0])
        engine.bind(next(self._numbers), namespace, name, raw["metadata"]["uid"], hosts[scores.index(max(scores))])
        return True

    def _apply(self, write: effects.Write) -> effects.Outcome:
        outcome, key = self._api.apply(write), (write.target.namespace, write.target.name)
        if isinstance(write, effects.Ungate):
            self._untried.append(key)
        if not isinstance(write, effects.Bind | effects.Evict) or write.dry_run or outcome != effects.DONE:
            return outcome
        if (each := self._by_pod.get(key)) is None:  # a service's pod
            self._api.delete(PODS, *key)
        elif isinstance(write, effects.Bind):
            each.bound.add(write.target.name)
            if len(each.bound) == len(each.left):
                self._start(each)
        elif not each.is_leaving:
            each.is_leaving = True
            self._at(self._clock.now + each.task.leaves_in, partial(self._leave, each, each.attempt))
        return outcome
