"""Keeps the same work from being stopped again and again: the pods that take its victims' places get a rest."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from extender.engine.env import Part
from extender.engine.preemption.rollouts import workload_of
from extender.gangs.attempt import backoff
from extender.objects.pods import Pod
from extender.planning.rights import Right

_REMEMBERED_SECONDS = 3600
_MOST_REMEMBERED = 20_000


class _Stops(NamedTuple):
    first: float  # pods that are created from then on are successors
    latest: float
    repeats: int  # how often a successor has been stopped


@dataclass(eq=False)
class Repeats(Part):
    def __post_init__(self) -> None:
        self._stops: dict[Hashable, _Stops] = {}

    @property
    def has_any(self) -> bool:
        return bool(self._stops)

    def note(self, victims: Iterable[Pod], right: Right, by: str) -> None:
        """`by` is the namespace of the work that they go for."""
        now, again = self.timers.now(), dict[Hashable, bool]()
        for pod in victims:
            stops = self._of(key := self._key(pod, right, by))
            again[key] = again.get(key, False) or (stops is not None and pod.created >= stops.first)
        for key, is_again in again.items():
            stops = self._of(key) or _Stops(int(now), now, 0)
            self._stops.pop(key, None)
            self._stops[key] = _Stops(stops.first, now, stops.repeats + is_again)
        while len(self._stops) > _MOST_REMEMBERED:
            del self._stops[next(iter(self._stops))]

    def is_resting(self, pod: Pod, right: Right, by: str) -> bool:
        stops = self._of(self._key(pod, right, by)) if self._stops else None
        if stops is None or pod.created < stops.first or stops.repeats < right.free_repeats:
            return False
        return self.timers.now() < stops.latest + backoff(stops.repeats - right.free_repeats, *right.rests)

    def _of(self, key: Hashable) -> _Stops | None:
        stops = self._stops.get(key)
        return stops if stops and self.timers.now() < stops.latest + _REMEMBERED_SECONDS else None

    def _key(self, pod: Pod, right: Right, by: str) -> Hashable:
        gang = self.gangs.of(pod.uid)
        return (None if right.rest_from_all else by, pod.namespace, gang.key.name if gang else workload_of(pod))
