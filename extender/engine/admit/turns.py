"""Starts lone pods that have room.

We cannot sort the scheduler's queue, and freed room goes to the pod that it tries first. So the pod whose turn it is
gets a hold, and then a wake.
"""

from dataclasses import dataclass
from itertools import islice
from weakref import WeakKeyDictionary

from extender.cluster.scenario import Scenario
from extender.engine.admit.counting import Capacities
from extender.engine.admit.lone import LoneWaiters
from extender.engine.env import Part
from extender.engine.pods.candidate_nodes import CandidateNodes
from extender.engine.pods.placement import TURN_SECONDS, Placer
from extender.engine.writes.nominator import Nominator
from extender.gangs.attempt import Backoff
from extender.gangs.gang import Gang
from extender.gangs.lone import AlikePods
from extender.gangs.verdict import Start, Wait
from extender.gangs.waiter import Waiter
from extender.ledger.holds import HoldKind
from extender.objects.pods import Pod
from extender.objects.shapes import Shape
from extender.quotas.limits import copies_allowed
from extender.rules.registry import doubts

_LONGEST_REST_SECONDS = 600
_WAKES_AT_A_TIME = 100
_SECONDS_PER_TRY = 0.02  # of a busy scheduler, which may try each of its pods before the one whose turn it is
_LONGEST_TURN_SECONDS = 300


@dataclass(eq=False)
class Turns(Part):
    nominator: Nominator
    placer: Placer
    waiters: LoneWaiters
    capacities: Capacities

    def __post_init__(self) -> None:
        self._missed: WeakKeyDictionary[Waiter, Backoff] = WeakKeyDictionary()
        self._rests: dict[str, Backoff] = {}  # by namespace, so that many pods cannot idle a device in turn
        self.hooks.reset += (self._missed.clear, self._rests.clear)
        self.hooks.waiter_left.append(self._forget)
        self.hooks.waits.append(self._note_wait)
        self.hooks.pod_changed.append(self._notice_a_failed_try)

    def give(self, alike: AlikePods, verdict: Start) -> None:
        pod, (shape, node) = alike.head, verdict.plan.placements[0]
        alike.attempt.verdict, alike.cause = verdict, None
        # Where the scheduler may refuse the node, held room might idle.
        if not self._needs_a_hold(alike, node) or not alike.ways.remedies or doubts(shape, Scenario(self.cluster)):
            self._let_in(alike, shape, node)
        elif (until := self._rests_until(alike)) > self.timers.now():
            self.work.reconcile_by(alike, until)
            self._let_in(alike, shape, node)
        else:
            if alike.drain:
                self.cluster.ledger.drop(alike.drain)
            self._begin(self.waiters.single_out(pod), verdict)

    def note_refusal(self, pod: Pod, offer: CandidateNodes) -> None:
        """Filter has refused a pod that goes alone. If it has room elsewhere, it is sent there."""
        self.waiters.note_refusal(pod, sampled=offer.sampled)
        slot, single = self.placer.slot_of(pod.uid), self.lone.of(pod.uid)
        if not (slot and single):
            return
        if slot.node in offer:
            if slot.hold.kind is HoldKind.TURN:  # things have changed since its verdict
                single.attempt.backoff.rest(self.timers.now(), first=0.1)
                self.placer.let_go(pod.uid)
        elif pod.uid not in self.nominator.nominated and not self.cluster.ledger.shortages(slot.node, [slot]):
            self.invite(pod, slot.node)

    def has_room_beyond_the_sample(self, pod: Pod) -> bool:
        """Whether it is about to be sent to free room. After a first failure, the scheduler may be refusing that."""
        is_due = pod.uid in self.waiters.missed_sample and pod.last_failure is None
        return (is_due or self.nominator.is_on_its_way(pod)) and bool(self.placer.usable(pod).any())

    def invite(self, pod: Pod, node: str, *, shield: bool = False) -> None:
        """Have the scheduler try the pod, and where it would not find the node by itself, on that one first."""
        is_hidden = pod.uid in self.waiters.missed_sample or self.cluster.stray_hostnames(pod)
        # The scheduler counts nominated pods in its spreading, and a node that it has evicted on is not ours to change.
        may_nominate = not pod.constraints.spread and pod.uid not in self.nominator.for_victims
        if shield and may_nominate:
            self.nominator.wake(pod, node)
        elif not pod.gates:
            self.nominator.wake(pod, node if is_hidden and may_nominate else "")
        self.nominator.ungate(pod)

    def _needs_a_hold(self, alike: AlikePods, node: str) -> bool:
        kept = (hold for hold in self.placer.open_holds(alike.head, at_once=False) if not hold.kind.ahead_of_room)
        if any(slot.node == node for hold in kept for slot in hold.slots):  # as for a gang's or a replica's successor
            return False
        # While only one team's ungated pods wait, the scheduler's own order is as fair, and costs no write.
        has_moved_up = alike.rank.expedited or -alike.rank.seniority[0] < alike.head.created
        is_contested = len(self.queue) or self.queue.has_several_teams or self.lone.gated or has_moved_up
        return bool(is_contested or alike.drain or alike.head.uid in self.waiters.missed_sample)

    def _let_in(self, alike: AlikePods, shape: Shape, node: str) -> None:
        """Without a hold. No more are woken than may have room, and the scheduler retries the others by itself."""
        wakes_any = self.nominator.may_have_left_pods_asleep
        if not (wakes_any or alike.gated or self.nominator.refused_at):
            return
        quotas, open_holds = self.cluster.quotas, self.placer.open_holds(alike.head)
        copies = self.capacities.of(shape, alike.rank.tier, open_holds)
        if quotas.enforced:
            copies = min(
                copies, copies_allowed(quotas.used, quotas.assign(alike.head).path, quotas.asked_by(alike.head))
            )
        asleep = (pod for pod in alike if wakes_any or pod.gates or pod.uid in self.nominator.refused_at)
        for number, pod in enumerate(list(islice(asleep, max(1, min(copies, _WAKES_AT_A_TIME))))):
            self.invite(pod, "" if number else node)

    def _begin(self, single: AlikePods, verdict: Start) -> None:
        pod, node = single.head, verdict.plan.placements[0].node
        self.queue.discard(single)
        single.attempt.verdict = verdict
        single.attempt.backoff.note_release(self.timers.now(), at_least=0)  # in case it loses the room again and again
        # A turn that follows at once, as after a failed Binding, does not start this clock again.
        self._end_within(single, self._length)
        self.placer.hold(pod, node, HoldKind.TURN, self._length, verdict.lenders)
        self.cluster.ledger.disturb(node)
        self.invite(pod, node, shield=self.nominator.should_shield_room)

    @property
    def _length(self) -> float:
        return min(TURN_SECONDS + int(_SECONDS_PER_TRY * self.nominator.schedulers_queue), _LONGEST_TURN_SECONDS)

    def _end_within(self, single: AlikePods, seconds: float) -> None:
        self.timers.by(("turn", single), self.timers.now() + seconds, lambda: self._end(single), single)

    def _notice_a_failed_try(self, old: Pod | None, new: Pod | None, _: Gang | None) -> None:
        """The scheduler has come to the pod, and its own filters have refused it."""
        if old and new and (single := self.lone.of(new.uid)) and ("turn", single) in self.timers:
            is_wiped = old.nominated_by_us and not new.nominated
            if is_wiped or (not old.gates and old.last_failure != new.last_failure):
                self._end_within(single, TURN_SECONDS)

    def _rests_until(self, alike: AlikePods) -> float:
        rests = (self._missed.get(alike), self._rests.get(alike.head.namespace))
        return max(rest.resting_until if rest else 0 for rest in rests)

    def _forget(self, waiter: Waiter) -> None:
        if ("turn", waiter) in self.timers and isinstance(waiter, AlikePods):
            self.timers.cancel(("turn", waiter))
            if self.cluster.ledger.node_of(waiter.head.uid):
                self._rests.pop(waiter.head.namespace, None)
            elif isinstance(waiter.attempt.verdict, Start):  # it was deleted in its turn
                self._rest(waiter.head.namespace)

    def _end(self, single: AlikePods) -> None:
        """The pod has not started. Unless its room was taken from it, it rests, and so does its namespace."""
        now, pod = self.timers.now(), single.head
        if not isinstance(single.attempt.verdict, Start | None) or self.cluster.ledger.node_of(pod.uid):
            return
        if (slot := self.placer.slot_of(pod.uid)) and slot.hold.kind is HoldKind.TURN:
            self.placer.let_go(pod.uid)
        self.nominator.withdraw(pod)
        self._missed.setdefault(single, Backoff()).rest(now, 3 * self._length, _LONGEST_REST_SECONDS)
        self._rest(pod.namespace)

    def _rest(self, namespace: str) -> None:
        now, rest = self.timers.now(), self._rests.setdefault(namespace, Backoff())
        if now >= rest.resting_until:
            rest.rest(now, first=self._length)
            self.timers.at(("rest", namespace), now + _LONGEST_REST_SECONDS, lambda: self._rests.pop(namespace, None))

    def _note_wait(self, waiter: Waiter, verdict: Wait) -> None:
        if isinstance(waiter, AlikePods):
            self.nominator.withdraw(waiter.head)  # or it would keep others off room that it cannot use
            if verdict.schedulers_choice:
                self.nominator.ungate(waiter.head)
