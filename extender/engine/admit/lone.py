"""Makes waiters of the lone pods that have failed or are gated. One that fits at once never comes here."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import islice

from extender.engine.env import Part
from extender.engine.pods.placement import Placer
from extender.engine.writes.nominator import Nominator
from extender.gangs.attempt import backoff
from extender.gangs.gang import Gang
from extender.gangs.lone import AlikePods, likeness
from extender.gangs.verdict import Drain, Wait
from extender.objects import annotations
from extender.objects.pods import Pod

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 60
_UNTRIED_SECONDS, _UNTRIED_AT_A_TIME = 0.5, 100


@dataclass(eq=False)
class LoneWaiters(Part):
    nominator: Nominator
    placer: Placer

    def __post_init__(self) -> None:
        self._refusals: Counter[str] = Counter()
        self.missed_sample: set[str] = set()  # pods that we last refused on a sample of the nodes
        self._untried: dict[str, None] = {}
        self.hooks.reset.append(self._reset)

    def note_new(self, pod: Pod) -> None:
        """The scheduler has yet to try it. Behind a long queue that can take a minute, in which it would lose turns."""
        self._untried[pod.uid] = None
        self._look_at_untried_soon()

    def consider(self, pod: Pod, *, has_failed: bool = False) -> None:
        """A pending pod of ours, as it now stands."""
        self._untried.pop(pod.uid, None)
        self._look_at_untried_soon()
        old, gang = self.lone.of(pod.uid), self.gangs.of(pod.uid)
        goes_alone = gang is None or pod.uid in gang.further
        if gang is None and len(pod.gates) > 1:  # another gate outlasts it
            self.nominator.ungate(pod)
        has_waited = has_failed or old or pod.gates or self.nominator.asleep(pod)
        if not (goes_alone and has_waited and set(pod.gates) <= {annotations.GATE}):
            self._leave(pod.uid)
            return
        key = pod.uid if (old and old.is_single) or annotations.VICTIMS in pod.annotations else self._likeness(pod)
        alike = old if old and (old.likeness, old.gang) == (key, gang) else self._join(pod, key)
        self.lone.note_gate(pod)
        if alike.is_single and alike is old and self._likeness(pod) != self._likeness(alike.head):
            alike.revision += 1
            self.work.reconcile(alike)
        elif pod.uid == alike.head.uid:
            alike.head = pod

    def note_refusal(self, pod: Pod, *, sampled: bool) -> None:
        """Filter has refused the pod, and the scheduler will leave it alone until it is woken."""
        self.consider(pod, has_failed=True)
        if (alike := self.lone.of(pod.uid)) is None:
            return
        (self.missed_sample.add if sampled else self.missed_sample.discard)(pod.uid)
        if not isinstance(alike.attempt.verdict, Wait):
            # The scheduler may go on refusing the node that we find, so each further try waits twice as long.
            pause = backoff(self._refusals[pod.uid], _FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
            self._refusals[pod.uid] += 1
            self.work.reconcile_by(alike, self.timers.now() + pause)

    def follow_gang(self, gang: Gang, further: Sequence[Pod]) -> None:
        """These members, and no others, go as lone pods."""
        before, gang.further = gang.further, {pod.uid: None for pod in further}
        for uid in (uid for uid in before if uid not in gang.further):
            if (alike := self.lone.of(uid)) and alike.gang is gang:
                self._leave(uid)
        for pod in (pod for pod in further if pod.uid not in before):
            if pod.uid in self.nominator.refused_at:  # it was told to wait for its gang
                self.nominator.wake(pod)
            self.consider(pod)

    def single_out(self, pod: Pod) -> AlikePods:
        """From now on the pod waits by itself, and those like it go on without it."""
        old = self.lone.of(pod.uid)
        if old and old.is_single:
            return old
        single = self._join(pod, pod.uid)
        if old:
            single.cause, single.noticed_at, single.attempt.told = old.cause, old.noticed_at, old.attempt.told
        self.lone.note_gate(pod)
        return single

    def forget(self, uid: str) -> None:
        """It is no longer pending."""
        self._leave(uid)
        self._refusals.pop(uid, None)
        self._untried.pop(uid, None)
        self.missed_sample.discard(uid)

    def reconcile(self, alike: AlikePods) -> None:
        """The set is in the queue for as long as its oldest pod has no room."""
        self.queue.discard(alike)
        while len(alike) and not alike.is_single and self._is_out_of_line(head := next(iter(alike))):
            self.single_out(head)
        if not len(alike):
            return
        alike.follow_head()
        alike.rank = self.hooks.ranked(alike, alike.rank)
        now, attempt = self.timers.now(), alike.attempt
        attempt.waiting_since = min(alike.head.created or attempt.waiting_since or now, now)
        if failure := self.containment.reason_of(alike.head):
            alike.cause = failure
            self.work.reconcile_by(alike, self.containment.retry_at(alike.head))
        elif now < attempt.backoff.resting_until:
            self.work.reconcile_by(alike, attempt.backoff.resting_until)
        elif not self._is_out_of_line(alike.head):
            attempt.verdict = None
            self.queue.add(alike)

    def _look_at_untried_soon(self) -> None:
        if self._untried and self.nominator.has_a_long_queue:
            self.timers.by("untried", self.timers.now() + _UNTRIED_SECONDS, self._look_at_untried)

    def _look_at_untried(self) -> None:
        """Those that have no room wait from now on."""
        for uid in list(islice(self._untried, _UNTRIED_AT_A_TIME)):
            del self._untried[uid]
            pod = self.cluster.pods[uid]
            with self.containment.guard(pod):
                if not (self._is_out_of_line(pod) or self.placer.usable(pod, every_rule=False).any()):
                    self.nominator.count_in_queue(pod)
                    self.consider(pod, has_failed=True)
        if self._untried:
            self.timers.at("untried", self.timers.now() + _UNTRIED_SECONDS / 10, self._look_at_untried)

    def _is_out_of_line(self, pod: Pod) -> bool:
        has_room = self.placer.slot_of(pod.uid) or self.cluster.ledger.node_of(pod.uid)
        return bool(has_room or self.containment.reason_of(pod))

    def _likeness(self, pod: Pod) -> Hashable:
        gang = self.gangs.of(pod.uid)
        return (gang, gang and pod.role, likeness(pod, self.cluster, by_labels=bool(self.policies.optional)))

    def _join(self, pod: Pod, key: Hashable) -> AlikePods:
        self._leave(pod.uid)
        alike = self.lone.join(pod, self.gangs.of(pod.uid), key)
        alike.noticed_at = self.timers.now() if len(alike) == 1 else alike.noticed_at
        # Behind a pod that waits, one more changes nothing.
        if alike.order[0][2] == pod.uid or (pod.gates and type(alike.attempt.verdict) not in (Wait, Drain)):
            self.queue.discard(alike)
            self.work.reconcile(alike)
        alike.untold[pod.uid] = None
        self.work.publish(alike)
        return alike

    def _leave(self, uid: str) -> None:
        if (alike := self.lone.leave(uid)) is None:
            return
        if not len(alike):
            self.queue.discard(alike)
            self.work.forget(alike)
            for listener in self.hooks.waiter_left:
                listener(alike)
        elif uid == alike.head.uid:
            self.queue.discard(alike)
            self.work.reconcile(alike)

    def _reset(self) -> None:
        for alike in self.lone:
            self.queue.discard(alike)
        for gang in self.gangs:
            gang.further = ()
        self.lone.clear()
        self._refusals.clear()
        self._untried.clear()
        self.missed_sample.clear()
