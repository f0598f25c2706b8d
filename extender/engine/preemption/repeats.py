"""Keeps the same work from being stopped again and again: the pods that take its victims' places get a rest."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from extender.engine.env import Part
from extender.engine.preemption.rollouts import workload_of
from extender.gangs.attempt import backoff
from extender.gangs.gang import Gang
from extender.objects.pods import Pod
from extender.planning.rights import PREEMPT, Right

_REMEMBERED_SECONDS = 3600
_USED_SECONDS = 300  # work that is deleted sooner after its evictions has made no use of them
_MOST_REMEMBERED = 20_000


@dataclass(slots=True)
class _Stops:
    """Of one workload, for one namespace or for all."""

    latest: float
    repeats: int = 0  # how often a successor has been stopped
    successors: set[str] = field(default_factory=set)  # its pods that have been placed since the first time

    def rests_until(self, right: Right) -> float:
        beyond = self.repeats - right.free_repeats
        return self.latest + backoff(beyond, *right.rests) if beyond >= 0 else 0


@dataclass(eq=False)
class Repeats(Part):
    def __post_init__(self) -> None:
        self._stops: dict[Hashable, dict[str | None, _Stops]] = {}  # by workload, the longest undisturbed first
        self._rests_end: dict[str, float] = {}  # by the namespace that has to wait
        self._evictors: dict[str, float] = {}  # pods that have lately evicted, and when
        self._wasted: dict[str, _Stops] = {}  # by namespace
        self.hooks.pod_changed.append(self._pod_changed)

    @property
    def has_any(self) -> bool:
        return bool(self._stops)

    def note(self, victims: Iterable[Pod], right: Right, by: str) -> None:
        """`by` is the namespace of the work that they go for."""
        now, uids = self.timers.now(), defaultdict[Hashable, set[str]](set)
        self._rests_end = {namespace: end for namespace, end in self._rests_end.items() if end > now}
        for pod in victims:
            uids[self._workload(pod)].add(pod.uid)
        for workload, its in uids.items():
            known = self._stops.pop(workload, {}).items()
            self._stops[workload] = {key: each for key, each in known if now < each.latest + _REMEMBERED_SECONDS}
            stops = self._stops[workload].setdefault(None if right.rest_from_all else by, _Stops(now))
            stops.latest, stops.repeats = now, stops.repeats + bool(its & stops.successors)
            self._rests_end[by] = max(self._rests_end.get(by, 0), stops.rests_until(right))
        while len(self._stops) > _MOST_REMEMBERED:
            del self._stops[next(iter(self._stops))]

    def is_resting(self, pod: Pod, right: Right, by: str) -> bool:
        if not self._stops:
            return False
        stops = self._stops.get(self._workload(pod), {}).get(None if right.rest_from_all else by)
        return stops is not None and pod.uid in stops.successors and self.timers.now() < stops.rests_until(right)

    def note_evictor(self, pod: Pod) -> None:
        now = self.timers.now()
        self._evictors = {uid: at for uid, at in self._evictors.items() if now < at + _USED_SECONDS} | {pod.uid: now}

    def may_evict_from(self, namespace: str) -> float:
        """A namespace that deletes the work it has evicted for must wait, or it could clear one node after another."""
        return wasted.rests_until(PREEMPT) if (wasted := self._wasted.get(namespace)) else 0

    def any_rest_from(self, namespace: str) -> bool:
        return self.timers.now() < self._rests_end.get(namespace, 0)

    def _pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        if not self._stops:
            return
        if old and old.uid in self._evictors and (new is None or new.terminating or new.finished):
            self._note_end(old, was_deleted=not (new and new.finished))
        if new and new.node and not (old and old.node):
            for stops in self._stops.get(self._workload(new), {}).values():
                stops.successors.add(new.uid)
        elif old and not new:
            for stops in self._stops.get(self._workload(old, was_in), {}).values():
                stops.successors.discard(old.uid)

    def _note_end(self, evictor: Pod, *, was_deleted: bool) -> None:
        now, before = self.timers.now(), self._wasted.get(evictor.namespace)
        if now < self._evictors.pop(evictor.uid) + _USED_SECONDS and was_deleted:
            if before is None or now >= before.latest + _REMEMBERED_SECONDS:
                self._wasted[evictor.namespace] = _Stops(now)
            elif now >= before.rests_until(PREEMPT):  # a whole Job that is deleted counts once
                before.latest, before.repeats = now, before.repeats + 1

    def _workload(self, pod: Pod, gang: Gang | None = None) -> Hashable:
        gang = gang or self.gangs.of(pod.uid)
        return (pod.namespace, gang.key.name if gang else workload_of(pod))
