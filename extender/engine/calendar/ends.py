"""When a pod will end: by its deadline, by its hint, or as like work did. Nothing is ever ended for a guess."""

import math
import re
from collections import OrderedDict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean
from typing import Generic, NamedTuple, TypeVar

from extender.engine.calendar.limits import TimeLimits
from extender.engine.env import Part
from extender.gangs.gang import Gang
from extender.objects.lifetimes import Basis, End
from extender.objects.pods import Pod
from extender.objects.quantity import Requests

START_SECONDS = 5  # from room being given to a pod until its kubelet starts the clock of its deadline
LATE_SECONDS = 30  # a pod that outstays a known end by this much is stuck
_PATIENCE_SECONDS = 960  # a limit of 15 minutes, with the usual grace period
_REPLACING = frozenset(("ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Node"))
_RUNS_AVERAGED = 2
_HINTS_JUDGED = 6
_MOST_KINDS_OF_WORK = 20_000
_SHORTEST_REVISION_SECONDS = 60
_NEVER, _UNKNOWN = End(math.inf, Basis.NEVER), End(math.inf, Basis.UNKNOWN)

_Value = TypeVar("_Value")


class LikeWork(NamedTuple):
    """What like work has in common: its name but for numbers, and its size."""

    namespace: str
    name: str
    requests: Requests
    size: int


class _Latest(Generic[_Value]):
    """For each key, a value from each of the last few jobs. The members of a gang are one job."""

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._by_key: OrderedDict[Hashable, dict[Hashable, _Value]] = OrderedDict()

    def of(self, key: Hashable) -> dict[Hashable, _Value]:
        return self._by_key.get(key, {})

    def put(self, key: Hashable, job: Hashable, value: _Value) -> None:
        values = self._by_key.setdefault(key, {})
        values[job] = value
        self._by_key.move_to_end(key)
        if len(values) > self._jobs:
            del values[next(iter(values))]
        if len(self._by_key) > _MOST_KINDS_OF_WORK:
            self._by_key.popitem(last=False)


@dataclass(eq=False)
class Ends(Part):
    limits: TimeLimits

    def __post_init__(self) -> None:
        self._runs: _Latest[float] = _Latest(_RUNS_AVERAGED)
        self._hints_held: _Latest[bool] = _Latest(_HINTS_JUDGED)
        self._guesses: dict[str, float] = {}  # of running pods, so that one does not move with each run that ends
        self._overran: set[str] = set()

    def pod_finished(self, pod: Pod) -> None:
        """Only a pod that ran to its end teaches anything. One that is deleted was cut short."""
        if not pod.started or pod.terminating:
            return
        ran, job = max(self.timers.now() - pod.started, 1), self._job_of(pod)
        for kind in self._kinds_of(pod):
            self._runs.put(kind, job, ran)
        if hint := self._hint_given(pod):
            self._judge_hint(pod, held=_bears_out(hint, ran))

    def remember(self, work: LikeWork, wants_devices: bool, job: Hashable, ran: float) -> None:
        """A run from before this process."""
        for kind in (work._replace(name=_stem(work.name)), (work.namespace, wants_devices)):
            self._runs.put(kind, job, max(ran, 1))

    def pod_changed(self, pod: Pod | None, new: Pod | None, _: Gang | None) -> None:
        if not (pod and pod.node) or self.cluster.ledger.node_of(pod.uid):
            return
        if pod.started and (hint := self._hint_given(pod)):
            self._note_overrun(pod, hint, self.timers.now() - pod.started)
        self._guesses.pop(pod.uid, None)
        self._overran.discard(pod.uid)

    def of_running(self, pod: Pod, now: float) -> End:
        if not (pod.started or pod.terminating):  # its Binding is under way, and with it any deadline
            return self._if_started(pod, now)
        started, (deadline, _, grace, *_) = pod.started or now, pod.lifetime
        known = min(started + deadline + grace if deadline else math.inf, pod.deleted_at or math.inf)
        if known < math.inf:
            return End(known, Basis.DEADLINE) if now <= known + LATE_SECONDS else _UNKNOWN
        if (left := self.limits.left_of_its_job(pod) + grace) < math.inf:
            return End(now + left, Basis.HINT) if left >= -LATE_SECONDS else _UNKNOWN
        if hint := self._hint_given(pod):
            self._note_overrun(pod, hint, now - started)
            if self.trusts_hints_of(pod.namespace):
                return End(started + _revised(hint, now - started), Basis.HINT)
        if _is_replaced(pod):
            return _NEVER
        if guess := self._guesses.get(pod.uid) or self._usual_run(pod):
            self._guesses[pod.uid] = guess
            return End(started + _revised(guess, now - started), Basis.HISTORY)
        return _UNKNOWN

    def if_started(self, pods: Iterable[Pod], at: float) -> End:
        """When the last of these pods would have left."""
        ends = [self._if_started(pod, at) for pod in pods]
        return End(max(end.at for end in ends), max(end.basis for end in ends))

    def likely_run(self, pods: Iterable[Pod], now: float) -> float:
        """For ordering alone, so any of its team's runs will do. Most work ends long before its limit."""

        def guess(pod: Pod) -> float:
            runs = next(filter(None, map(self._runs.of, self._kinds_of(pod))), None)
            return self._hint_of(pod) or (fmean(runs.values()) if runs else math.inf)

        return max(min(self._if_started(pod, now).at - now, guess(pod)) for pod in pods)

    def trusts_hints_of(self, namespace: str) -> bool:
        """Not while half or more of its latest hints were false. They are still judged, so credit can return."""
        held = self._hints_held.of(namespace).values()
        return not held or 2 * sum(held) > len(held)

    def _if_started(self, pod: Pod, at: float) -> End:
        limit, assured = self.limits.allowance(pod)
        # A Job's deadline is as good as a limit, since it is fixed on a pod that is lent room.
        of_its_job = self.limits.left_of_its_job(pod) + self.timers.now() - at if assured is None else math.inf
        if (seconds := min(limit, of_its_job, pod.lifetime.deadline or math.inf)) < math.inf:
            return End(at + max(seconds, 0) + pod.lifetime.grace, Basis.DEADLINE)
        if hint := self._hint_of(pod):
            return End(at + hint + pod.lifetime.grace, Basis.HINT)
        if _is_replaced(pod):
            return _NEVER
        guess = self._usual_run(pod)
        return End(at + guess + pod.lifetime.grace, Basis.HISTORY) if guess else _UNKNOWN

    def _hint_of(self, pod: Pod) -> float | None:
        return hint if (hint := self._hint_given(pod)) and self.trusts_hints_of(pod.namespace) else None

    def _hint_given(self, pod: Pod) -> float | None:
        return self.limits.wish(pod).hint

    def _note_overrun(self, pod: Pod, hint: float, ran: float) -> None:
        if pod.uid not in self._overran and not _bears_out(hint, ran):
            self._overran.add(pod.uid)
            self._judge_hint(pod, held=False)

    def _judge_hint(self, pod: Pod, *, held: bool) -> None:
        job = self._job_of(pod)
        so_far = self._hints_held.of(pod.namespace).get(job, True)
        self._hints_held.put(pod.namespace, job, so_far and held)

    def _usual_run(self, pod: Pod) -> float | None:
        runs = self._runs.of(self._kind_of(pod))
        return fmean(runs.values()) if runs else None

    def _kind_of(self, pod: Pod) -> Hashable:
        gang = self.gangs.of(pod.uid)
        name = _stem(pod.owner.name if pod.owner else gang.key.name if gang else pod.name)
        size = gang.spec.minimum if gang and gang.spec else 1
        return LikeWork(pod.namespace, name, pod.requests, size)

    def _kinds_of(self, pod: Pod) -> tuple[Hashable, ...]:
        """Like work, and then any of its team's."""
        return (self._kind_of(pod), (pod.namespace, pod.wants_devices))

    def _job_of(self, pod: Pod) -> Hashable:
        gang = self.gangs.of(pod.uid)
        return (gang.key.name, pod.owner) if gang else pod.uid


def ends_by(end: End, needed_at: float, now: float, least_sure: Basis = Basis.DEADLINE) -> bool:
    """Where nobody knows when the room is needed, work may keep its owner waiting for a few minutes."""
    return end.basis <= least_sure and end.at <= (now + _PATIENCE_SECONDS if needed_at == math.inf else needed_at)


def _is_replaced(pod: Pod) -> bool:
    """Its controller keeps a pod running for good."""
    return pod.owner is not None and pod.owner.kind in _REPLACING


def _bears_out(hint: float, ran: float) -> bool:
    """A hint may be a quarter short, and a minute more for pulling images."""
    return ran <= 1.25 * hint + 60


def _revised(guess: float, ran: float) -> float:
    """A guess that is overrun doubles."""
    if ran < guess:
        return guess
    guess = max(guess, _SHORTEST_REVISION_SECONDS / 2)
    return guess * (2 << int(math.log2(max(ran / guess, 1))))


@lru_cache(maxsize=4096)
def _stem(name: str) -> str:
    """A name without the numbers and the random suffix by which the runs of one job differ."""
    return re.sub(r"-[b-df-hj-np-tv-z2-9]{5}$|\d+", "", name)
