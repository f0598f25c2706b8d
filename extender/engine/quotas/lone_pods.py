"""Lone pods that wait, as their quotas see them: woken when the quota allows them, and given room back if entitled.

The watch drives this. In a full cluster the scheduler never calls filter, and with equal priorities, nor preempt.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import islice

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.engine.admit.turns import Turns
from extender.engine.containment import Containment
from extender.engine.effects import RecordEvent
from extender.engine.outbox import Outbox
from extender.engine.pods.placement import LonePods
from extender.engine.preemption.lone_preemption import LonePreemption
from extender.engine.quotas.check import QuotaCheck
from extender.engine.timers import Timers
from extender.engine.writes.nominator import Nominator
from extender.gangs.gang import Gang
from extender.gangs.registry import GangRegistry
from extender.objects import annotations
from extender.objects.pods import Pod
from extender.objects.reasons import Code, quotes_a_reason
from extender.objects.shapes import shape_of
from extender.planning.victim_rights import anybody_borrows, grounds_to_reclaim
from extender.quotas.entitlement import entitled_copies
from extender.quotas.limits import copies_allowed

_PASS_GAP_SECONDS = 0.1
_POLL_SECONDS = 2  # somebody may begin to borrow without any room opening
_KINDS_PER_STEP = 16
_PODS_OF_A_KIND = 32  # in one pass
_PODS_SORTED_PER_STEP = 1000


@dataclass(eq=False)
class QuotaPods:
    cluster: Cluster
    gangs: GangRegistry
    timers: Timers
    outbox: Outbox
    nominator: Nominator
    lone: LonePods
    check: QuotaCheck
    lone_preemption: LonePreemption
    turns: Turns
    containment: Containment

    def __post_init__(self) -> None:
        self._quotas = self.cluster.quotas
        self._kinds: dict[Hashable, dict[str, None]] = {}  # pods that their quota cannot tell apart, oldest first
        self._kind_of: dict[str, Hashable] = {}
        self._told: set[str] = set()
        self._started: dict[Gang, None] = {}  # their further members go as lone pods from now on
        self._following = False  # pods are sorted into kinds only while quotas are enforced
        self._unsorted: list[Pod] = []
        self._pass: list[Hashable] = []
        self._passed_at = float("-inf")

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        if not self._following:
            return
        if new and new.pending:
            self._sort(new)
        elif old:
            self._file(old.uid, None)
            self._told.discard(old.uid)
            if new and new.node and was_in and was_in.members.waiting:
                self._started[was_in] = None
                self.timers.by("quota members", self.timers.now() + _POLL_SECONDS, self._take_up_members)

    def reset(self) -> None:
        self._following = False
        for table in (self._kinds, self._kind_of, self._told, self._started, self._unsorted, self._pass):
            table.clear()

    def room_opened(self) -> None:
        self._pass_by(self._passed_at + self._gap(_PASS_GAP_SECONDS))

    @property
    def busy(self) -> bool:
        return self._following != self._quotas.enforced or bool(self._unsorted or self._pass)

    def step(self) -> None:
        if not self._quotas.enforced:
            self._stop_following()
        elif not self._following:
            self._following, self._unsorted = True, list(reversed(self.cluster.pods.values()))
        elif self._unsorted:
            for _ in range(min(_PODS_SORTED_PER_STEP, len(self._unsorted))):
                if (pod := self.cluster.pods.get(self._unsorted.pop().uid)) and pod.pending:
                    self._sort(pod)
        else:
            for _ in range(min(_KINDS_PER_STEP, len(self._pass))):
                if uids := self._kinds.get(self._pass.pop()):
                    with self.containment.guard(self.cluster.pods[next(iter(uids))]):
                        self._review(uids)
            if not self._pass:
                self._pass_by(self.timers.now() + self._gap(_POLL_SECONDS))

    def _stop_following(self) -> None:
        self.reset()
        while self.check.refused:
            if pod := self.cluster.pods.get(self.check.refused.pop()):
                self.nominator.wake(pod)

    def _take_up_members(self) -> None:
        while self._started:
            self._unsorted += reversed(self._started.popitem()[0].members.waiting.values())

    def _sort(self, pod: Pod) -> None:
        gang, quotas, kind = self.gangs.of(pod.uid), self._quotas, None
        if self.gangs.is_ours(pod) and (gang is None or gang.members.bound) and set(pod.gates) <= {annotations.GATE}:
            asks = (quotas.asked_by(pod), pod.constraints, pod.pvcs, pod.priority, pod.may_preempt)
            kind = (quotas.tenancy(pod), gang, *asks)
            self.room_opened()
        self._file(pod.uid, kind)

    def _file(self, uid: str, kind: Hashable) -> None:
        if (old := self._kind_of.get(uid)) == kind:
            return
        if old:
            del self._kind_of[uid], self._kinds[old][uid]
            if not self._kinds[old]:
                del self._kinds[old]
        if kind:
            self._kind_of[uid] = kind
            self._kinds.setdefault(kind, {})[uid] = None
            self.room_opened()

    def _gap(self, least: float) -> float:
        return max(least, len(self._kinds) / 1000, len(self._kind_of) / 20_000)

    def _pass_by(self, when: float) -> None:
        if self._kinds:
            self.timers.by("quota pods", when, self._begin_pass)

    def _begin_pass(self) -> None:
        self._pass, self._passed_at = self._pass or list(reversed(self._kinds)), self.timers.now()

    def _review(self, uids: dict[str, None]) -> None:
        quotas, pods, refused = self._quotas, self.cluster.pods, self.check.refused
        gang = self.gangs.of(next(iter(uids)))
        if gang and (not gang.started or gang.booking or gang.wanting_slots()[0]):
            return  # the queue sees to it first
        waiting = (pods[uid] for uid in uids if not (self.lone.slot_of(uid) or self.cluster.ledger.node_of(uid)))
        if not (first_few := list(islice(waiting, _PODS_OF_A_KIND))):
            return
        first = first_few[0]
        self.turns.rank_again(first.uid)
        path, charge, objection = quotas.assign(first).path, quotas.asked_by(first), self.check.of_lone_pod(first)
        if objection:
            self._tell([pods[uid] for uid in islice((uid for uid in uids if uid not in self._told), _PODS_OF_A_KIND)])
        elif refused:
            copies = max(1, min(copies_allowed(quotas.used, path, charge), _PODS_OF_A_KIND))
            for uid in list(islice((uid for uid in uids if uid in refused), copies)):
                refused.remove(uid)
                self.nominator.wake(pods[uid])
        if not (path and first.may_preempt) or (objection and objection.code is not Code.OVER_QUOTA):
            return
        grounds = grounds_to_reclaim({shape_of(first): 1}, Scenario(self.cluster))
        if grounds and anybody_borrows(grounds, quotas):
            copies = entitled_copies(quotas.used, path, charge)
        else:  # at its max it never reaches the scheduler's preemption, though lower priorities could make way
            copies = bool(objection) and any(each.priority < first.priority for each in quotas.accounts_in(path[-1]))
        for pod in first_few[:copies]:
            if pod.last_failure is not None or pod.gates:
                self.lone_preemption.ask(pod, unprompted=True)

    def _tell(self, pods: list[Pod]) -> None:
        """The scheduler says that a resource is lacking, also where more of it would not help."""
        for pod in pods:
            if pod.last_failure is None:
                continue
            self._told.add(pod.uid)
            if not quotes_a_reason(pod.last_failure) and (objection := self.check.of_lone_pod(pod)):
                text = f"{objection.text}. {objection.remedy}"
                self.outbox.emit(RecordEvent(pod.ref, objection.code, text, warning=True))
