"""Waiting pods that go one by one: those outside gangs, and the further members of a gang that has started."""

import math
import sys
from bisect import bisect_left, insort
from collections.abc import Collection, Hashable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from extender.cluster.shaper import Shaper
from extender.cluster.state import Cluster
from extender.gangs.gang import Gang
from extender.gangs.quorum import Quorum
from extender.gangs.waiter import OF_A_FURTHER_MEMBER, OF_A_LONE_POD, Waiter, read_victims
from extender.ledger.holds import Hold
from extender.objects import annotations
from extender.objects.kinds import Ref
from extender.objects.pods import Pod
from extender.objects.shapes import shape_of
from extender.quotas.charges import is_protected


class LonePods(Waiter):
    """Pods that each get a node of their own accord. As a waiter, it asks for room for all of them."""

    def __init__(self, cluster: Cluster, pods: Sequence[Pod], gang: Gang | None = None, subject: str = "") -> None:
        super().__init__(cluster)
        self.gang, self._subject = gang, subject
        self.ways = OF_A_FURTHER_MEMBER if gang else OF_A_LONE_POD
        self.noticed_at = -math.inf
        self._stand_for(pods)

    def __str__(self) -> str:
        return self._subject or f"pod {self.head}"

    @property
    def owner(self) -> Pod:
        return self.head

    @property
    def example(self) -> Pod:
        return self.head

    @property
    def quorum(self) -> Quorum:
        return Quorum(1 + len(self._others), 0)

    @property
    def siblings(self) -> Collection[str]:
        return self.gang.siblings if self.gang else ()

    @property
    def holds_ahead(self) -> list[Hold]:
        return [hold for hold in (self.drain, self.gang and self.gang.kept_for(self.head)) if hold]

    @property
    def has_history(self) -> bool:
        return super().has_history or self.gang is not None or annotations.VICTIMS in self.head.annotations

    def wanting_slots(self) -> tuple[list[Pod], int]:
        return [self.head, *self._others], 1 + len(self._others)

    def status_target(self) -> Ref:
        return self.head.ref

    def recorded_victims(self, now: float) -> tuple[float, set[str]] | None:
        return read_victims([self.head.annotations.get(annotations.VICTIMS)], now)

    def _stand_for(self, pods: Sequence[Pod]) -> None:
        self.head, self._others, self.shaper = pods[0], pods[1:], Shaper(self._cluster, pods)
        self.rank = self._cluster.rank_of(self.head)


class AlikePods(LonePods):
    """Pods that can stand in for each other. They take one place in the queue, and only the oldest asks for room."""

    def __init__(self, cluster: Cluster, first: Pod, gang: Gang | None, likeness: Hashable) -> None:
        super().__init__(cluster, [first], gang)
        self.likeness = likeness
        self.order: list[tuple[float, int, str]] = []  # sorted: creation, arrival and UID
        self.gated: dict[str, None] = {}
        self.untold: dict[str, None] = {}  # those that have had no event about their wait

    def __len__(self) -> int:
        return len(self.order)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Pod]:
        return (self._cluster.pods[uid] for _, _, uid in self.order)

    @property
    def is_single(self) -> bool:
        """A pod with a story of its own, such as a turn or an eviction, is like no other."""
        return isinstance(self.likeness, str)

    def follow_head(self) -> None:
        """The oldest pod may have changed, or be another."""
        head = next(iter(self))
        if head.uid != self.head.uid:
            self.revision += 1
            self.attempt.told = None  # the event went to the one before
        self._stand_for([head])
        # Age is known to the second. Within one, the order in which they were first seen has to last.
        self.rank = self.rank._replace(seniority=(self.rank.seniority[0], sys.maxsize - self.order[0][1]))


class LoneRegistry:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._sets: dict[Hashable, AlikePods] = {}
        self._places: dict[str, tuple[AlikePods, tuple[float, int, str]]] = {}
        self._arrivals = count()
        self.gated: set[str] = set()

    def __iter__(self) -> Iterator[AlikePods]:
        return iter(self._sets.values())

    def of(self, uid: str) -> AlikePods | None:
        return place[0] if (place := self._places.get(uid)) else None

    def join(self, pod: Pod, gang: Gang | None, likeness: Hashable) -> AlikePods:
        if (alike := self._sets.get(likeness)) is None:
            alike = self._sets[likeness] = AlikePods(self._cluster, pod, gang, likeness)
        self._places[pod.uid] = (alike, key := (pod.created, next(self._arrivals), pod.uid))
        insort(alike.order, key)
        return alike

    def note_gate(self, pod: Pod) -> None:
        alike = self._places[pod.uid][0]
        if pod.gates:
            alike.gated[pod.uid] = None
            self.gated.add(pod.uid)
        else:
            alike.gated.pop(pod.uid, None)
            self.gated.discard(pod.uid)

    def leave(self, uid: str) -> AlikePods | None:
        """The set that it was in."""
        if (place := self._places.pop(uid, None)) is None:
            return None
        alike, key = place
        del alike.order[bisect_left(alike.order, key)]
        alike.gated.pop(uid, None)
        alike.untold.pop(uid, None)
        self.gated.discard(uid)
        if not alike.order:
            del self._sets[alike.likeness]
        return alike

    def clear(self) -> None:
        for alike in self:
            alike.order.clear()
        self._sets.clear()
        self._places.clear()
        self.gated.clear()


class Likeness(NamedTuple):
    """All that the verdict on a lone pod depends on."""

    whose: Hashable  # this bears on its place in the queue, its quota, and when it is expected to end
    asks: Hashable


def likeness(pod: Pod, cluster: Cluster, *, by_labels: bool = False) -> Likeness:
    """Labels count only as far as a rule reads them, unless `by_labels`."""
    repelling = cluster.ledger.neighbours.repelling_by_key
    read = pod.labels.keys() if by_labels or pod.constraints.terms else pod.labels.keys() & repelling.keys()
    labels = frozenset((key, pod.labels[key]) for key in read)
    rights = (pod.scheduler, pod.priority, pod.may_preempt, pod.over_limit, pod.unknown_cause)
    orders = cluster.interventions.over(pod)
    return Likeness(
        (pod.namespace, pod.owner, cluster.quotas.tenancy(pod), is_protected(pod), pod.lifetime, orders),
        (*rights, shape_of(pod), pod.pvcs, labels, pod.namespace if labels or pod.pvcs else ""),
    )
