"""Gets the scheduler to try a pod again, and on which node.

The scheduler watches neither PodGroups nor our holds, and would leave a refused pod for five minutes. Changing
an annotation wakes it; a nominated node is tried first and alone, whatever the scheduler's sample.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from extender.cluster.discretion import told_in
from extender.engine.effects import Count, Outcome, Result, Ungate, Wake
from extender.engine.env import Part
from extender.objects import annotations
from extender.objects.pods import Pod
from extender.objects.reasons import Reason, quotes_a_reason
from extender.rules.versions import SLEEP_THROUGH_A_WITHDRAWAL, minor

# Straight after a refusal the scheduler rewrites the pod's status, which would wipe a nomination out.
_AFTER_REFUSAL_SECONDS = 0.05
_RETRY_SECONDS = 2
_AFTER_WITHDRAWAL_SECONDS = 10
_LONG_QUEUE = 16  # pods. For fewer, two writes to each are cheap.
_quotes_a_reason = lru_cache(maxsize=256)(quotes_a_reason)  # a long queue has few different messages


class _Word(NamedTuple):
    version: int  # of the pod when we said it
    is_a_wake: bool  # and not a refusal


@dataclass(eq=False)
class Nominator(Part):
    def __post_init__(self) -> None:
        self.refused_at: dict[str, float] = {}  # pods that we or an earlier leader refused, not woken since
        self.nominated: dict[str, str] = {}
        self.for_victims: set[str] = set()  # pods that the scheduler has nominated because it evicted for them
        self._cleared: dict[str, str] = {}  # the version of each pod whose nomination we have asked to clear
        self._last_word: dict[str, _Word] = {}  # only for the pods of native groups
        self._told: dict[str, str] = {}  # what each of those was told
        self._ungating: set[str] = set()
        self._inherited: set[str] = set()
        self._tried: set[str] = set()  # the scheduler tries each of these again whenever a pod ends
        self._withdrawn_at = -math.inf
        self._serial = count()
        self.hooks.reset.append(self.reset)

    def note_refusal(self, pod: Pod, reason: Reason) -> None:
        self.refused_at[pod.uid], self._told[pod.uid] = self.timers.now(), reason.text
        self.outbox.emit(Count("pod_refused", reason.code))
        self._note_word(pod, is_a_wake=False)

    def predates_our_word(self, pod: Pod) -> bool:
        """Whether the scheduler took this copy of the pod before we last refused or woke it."""
        return pod.uid in self._last_word and 0 < _version(pod) <= self._last_word[pod.uid].version

    def wake_unless_woken(self, pod: Pod) -> None:
        if not self._last_word[pod.uid].is_a_wake:
            self.wake(pod, self.nominated.get(pod.uid, ""))

    def shows_another(self, pod: Pod, reason: Reason) -> bool:
        """A pod shows our last refusal until it is tried again."""
        if pod.uid not in self.refused_at:
            return False
        told = self._told.get(pod.uid)  # an earlier leader's is known only from the pod
        message = told_in(self.cluster, pod.namespace, reason.message)
        return message not in (pod.last_failure or "") if told is None else told != reason.text

    def note_offer(self, pod: Pod) -> None:
        self.refused_at.pop(pod.uid, None)
        self._inherited.discard(pod.uid)

    def asleep(self, pod: Pod) -> bool:
        return pod.uid in self.refused_at or pod.last_failure is not None

    @property
    def schedulers_queue(self) -> int:
        return len(self._tried)

    @property
    def has_a_long_queue(self) -> bool:
        return len(self._tried) >= _LONG_QUEUE

    def count_in_queue(self, pod: Pod) -> None:
        self._tried.add(pod.uid)

    @property
    def should_shield_room(self) -> bool:
        """Whether a pod that is given room should be nominated, so that the scheduler itself keeps the others off it.

        They then keep their message. Our refusal would change it, and it would change back: two writes to each.
        """
        return self.has_a_long_queue and minor(self.cluster) not in SLEEP_THROUGH_A_WITHDRAWAL

    @property
    def may_have_left_pods_asleep(self) -> bool:
        """An older scheduler does not try again those that it kept off the room of a nomination which has ended."""
        is_older = minor(self.cluster) < min(SLEEP_THROUGH_A_WITHDRAWAL)
        return is_older and self.timers.now() < self._withdrawn_at + _AFTER_WITHDRAWAL_SECONDS

    def is_on_its_way(self, pod: Pod) -> bool:
        """Whether we have nominated the pod, and this copy of it is from before that."""
        return pod.uid in self.nominated and pod.annotations.get(annotations.NOMINATED) != self.nominated[pod.uid]

    def wake(self, pod: Pod, node: str = "") -> None:
        """With a node, also nominate it. Without one, any nomination is withdrawn, unless it has had victims."""
        asked_for = self.nominated.pop(pod.uid, None) is not None
        if asked_for:
            self._withdrawn_at = self.timers.now()
        clear = pod.nominated_by_us or ((asked_for or bool(pod.nominated)) and pod.uid not in self.for_victims)
        refused_at = self.refused_at.pop(pod.uid, -math.inf)
        self._note_word(pod, is_a_wake=True)
        if node:
            self.nominated[pod.uid] = node
        if node and (when := refused_at + _AFTER_REFUSAL_SECONDS) > self.timers.now():
            self.timers.at(("wake", pod.uid), when, lambda: self._send(pod, clear=False), pod.uid)
        else:
            self._send(pod, clear=clear)

    def withdraw(self, pod: Pod) -> None:
        if pod.pending and (pod.uid in self.nominated or pod.nominated_by_us):
            self.wake(pod)
        elif pod.uid not in self.for_victims:
            self.clear(pod)

    def clear(self, pod: Pod) -> None:
        """Take off a nomination that the scheduler wrote, unless one of ours is about to replace it."""
        is_asked = pod.uid in self.nominated or self._cleared.get(pod.uid) == pod.version
        if pod.pending and pod.nominated and not is_asked:
            self._cleared[pod.uid] = pod.version
            self.wake(pod)

    def ungate(self, pod: Pod) -> None:
        def retry_if_failed(outcome: Outcome) -> None:
            if self._failed(pod, outcome):
                self._ungating.discard(pod.uid)
                when = self.timers.now() + _RETRY_SECONDS
                self.timers.at(("ungate", pod.uid), when, lambda: self.ungate(pod), pod.uid)

        if annotations.GATE in pod.gates and pod.uid not in self._ungating:
            self._ungating.add(pod.uid)
            self.outbox.write(Ungate(pod.ref, annotations.GATE), retry_if_failed)

    def is_ungating(self, pod: Pod) -> bool:
        return pod.uid in self._ungating

    def ungating_among(self, pods: Mapping[str, None]) -> int:
        return len(pods.keys() & self._ungating)

    def take_over(self, pod: Pod) -> None:
        """Whoever ran before us may have refused or nominated this pending pod, and has forgotten it."""
        self._note_try(pod)
        if pod.nominated_by_us:
            self.wake(pod)
        elif _shows_a_refusal(pod):
            self.refused_at[pod.uid] = -math.inf
        else:
            self._inherited.add(pod.uid)  # the scheduler's note of a refusal may still be on its way

    def pod_changed(self, pod: Pod) -> None:
        self._note_try(pod)
        if pod.uid in self._inherited and _shows_a_refusal(pod):
            self._inherited.remove(pod.uid)
            self.wake(pod, self.nominated.get(pod.uid, ""))
        elif pod.nominated_by_us and pod.uid not in self.nominated:
            self.wake(pod)

    def forget(self, uid: str) -> None:
        self.refused_at.pop(uid, None)
        self._told.pop(uid, None)
        self._cleared.pop(uid, None)
        self._last_word.pop(uid, None)
        self.for_victims.discard(uid)
        if self.nominated.pop(uid, None) and not self.cluster.ledger.node_of(uid):
            self._withdrawn_at = self.timers.now()
        self._ungating.discard(uid)
        self._inherited.discard(uid)
        self._tried.discard(uid)
        self.timers.cancel(("wake", uid))
        self.timers.cancel(("ungate", uid))

    def reset(self) -> None:
        for table in (self.refused_at, self._told, self.nominated, self._ungating, self._inherited, self._tried):
            table.clear()
        self.for_victims.clear()
        self._cleared.clear()
        self._last_word.clear()

    def _note_word(self, pod: Pod, *, is_a_wake: bool) -> None:
        if pod.native_group:
            earlier = self._last_word.get(pod.uid)
            self._last_word[pod.uid] = _Word(max(_version(pod), earlier.version if earlier else 0), is_a_wake)

    def _note_try(self, pod: Pod) -> None:
        if pod.last_failure is not None and not pod.gates:
            self._tried.add(pod.uid)

    def _send(self, pod: Pod, *, clear: bool) -> None:

        def retry_if_failed(outcome: Outcome) -> None:
            if self._failed(pod, outcome):
                when = self.timers.now() + _RETRY_SECONDS
                self.timers.by(("wake", pod.uid), when, lambda: self._send(pod, clear=clear), pod.uid)

        self.timers.cancel(("wake", pod.uid))
        node = self.nominated.get(pod.uid)
        marks = {annotations.WAKE: f"{self.timers.now():.3f}-{next(self._serial)}", annotations.NOMINATED: node}
        self.outbox.write(Wake(pod.ref, marks, node or ("" if clear else None)), retry_if_failed)

    def _failed(self, pod: Pod, outcome: Outcome) -> bool:
        current = self.cluster.pods.get(pod.uid)
        matters = self.work.active and current is not None and current.pending
        return matters and outcome.result not in (Result.DONE, Result.GONE)


def _version(pod: Pod) -> int:
    return int(pod.version) if pod.version.isdecimal() else 0


def _shows_a_refusal(pod: Pod) -> bool:
    """Of Gangway's. A pod that the scheduler's own filters refused is retried when room opens, with no wake."""
    return _quotes_a_reason(pod.last_failure or "")
