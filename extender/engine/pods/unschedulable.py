"""Lone pods that we refused on every offered node, and what each of them waits for."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from extender.cluster.state import Cluster
from extender.engine.containment import Containment
from extender.engine.pods.candidate_nodes import CandidateNodes
from extender.engine.pods.placement import LonePods
from extender.engine.timers import Timers
from extender.engine.writes.nominator import Nominator
from extender.gangs.attempt import backoff
from extender.ledger.nodes import Ints
from extender.objects.pods import Pod

_PASS_GAP_SECONDS = 0.1
_POLL_SECONDS = 1  # policies' data and clocks change without opening any room
_LONGEST_PAUSE_SECONDS = 60
_PODS_PER_STEP = 32


@dataclass(slots=True)
class _Wait:
    rows: Ints
    unknown: list[str]
    search_at: float | None  # when to look beyond the scheduler's sample


@dataclass(eq=False)
class UnschedulablePods:
    """A pod is woken when a node that we refused would pass. Other nodes are the scheduler's own business."""

    cluster: Cluster
    timers: Timers
    nominator: Nominator
    lone: LonePods
    containment: Containment

    def __post_init__(self) -> None:
        self._waits: dict[str, _Wait] = {}
        self._searches: Counter[str] = Counter()
        self._pass: list[Pod] = []  # the next one last
        self._woken: Counter[Hashable] = Counter()
        self._passed_at = float("-inf")

    def __len__(self) -> int:
        return len(self._waits)

    def __contains__(self, uid: str) -> bool:
        return uid in self._waits

    def add(self, pod: Pod, offer: CandidateNodes) -> None:
        # The scheduler may refuse the node that we find, so each further search waits twice as long.
        pause = backoff(self._searches[pod.uid], 1, _LONGEST_PAUSE_SECONDS + 1) - 1
        search_at = self.timers.now() + pause if offer.sampled else None
        self._waits[pod.uid] = _Wait(offer.rows, offer.unknown, search_at)
        self._pass_by(self.timers.now() + (_PASS_GAP_SECONDS if offer.sampled else _POLL_SECONDS))

    def has_room_beyond_the_sample(self, pod: Pod) -> bool:
        """Whether it is about to be sent to free room. After a first failure, the scheduler may be refusing that."""
        wait = self._waits.get(pod.uid)
        will_search = wait is not None and wait.search_at is not None and pod.last_failure is None
        return (will_search or self.nominator.is_on_its_way(pod)) and bool(self.lone.usable(pod).any())

    def discard(self, uid: str) -> None:
        self._waits.pop(uid, None)

    def forget(self, uid: str) -> None:
        self.discard(uid)
        self._searches.pop(uid, None)

    def reset(self) -> None:
        self._waits.clear()
        self._searches.clear()
        self._pass.clear()

    def room_opened(self) -> None:
        self._pass_by(self._passed_at + self._gap(_PASS_GAP_SECONDS))

    @property
    def busy(self) -> bool:
        return bool(self._pass)

    def step(self) -> None:
        for _ in range(min(_PODS_PER_STEP, len(self._pass))):
            pod = self._pass.pop()
            if wait := self._waits.get(pod.uid):
                with self.containment.guard(pod):
                    self._check(self.cluster.pods[pod.uid], wait)
        if not self._pass:
            self._pass_by(self.timers.now() + self._gap(_POLL_SECONDS))

    def _gap(self, least: float) -> float:
        """Longer with many pods waiting, so that checking on them stays a small part of the work."""
        return max(least, len(self._waits) / 1000)

    def _pass_by(self, when: float) -> None:
        if self._waits:
            self.timers.by("waits", when, self._begin_pass)

    def _begin_pass(self) -> None:
        pods = (self.cluster.pods[uid] for uid in self._waits)
        self._pass = sorted(pods, key=lambda pod: (pod.priority, -pod.created))
        self._woken.clear()
        self._passed_at = self.timers.now()

    def _check(self, pod: Pod, wait: _Wait) -> None:
        if self.containment.reason_of(pod):
            return
        usable = self.lone.usable(pod, every_rule=False)
        among_offered = usable[wait.rows].any()
        arrived = any(name in self.cluster.nodes.index for name in wait.unknown)
        searching = wait.search_at is not None and wait.search_at <= self.timers.now()
        if searching:
            usable = self.lone.usable(pod)
        if not (arrived or among_offered or (searching and usable.any())):
            return
        # Wake no more equal pods than there is room for. The rest are looked at again in the next pass.
        alike = (pod.requests, pod.constraints, pod.priority)
        if not arrived and self._woken[alike] >= max(
            1, self.cluster.ledger.unused_room().replicas_that_fit(pod.requests)[usable].sum()
        ):
            return
        self._woken[alike] += 1
        del self._waits[pod.uid]
        node = None
        if searching and not pod.constraints.spread and not (pod.nominated and not pod.nominated_by_us):
            node = self.lone.best_node(pod, usable)
        self._searches[pod.uid] += searching
        self.nominator.wake(pod, node or "")
