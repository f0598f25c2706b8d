"""What a nomination means that is not ours, and when it has to go.

A scheduler nominates a pod for which it has evicted others. From 1.35 it also nominates one with a resource claim or
an unbound volume on its way to bind, and leaves that behind if it stops, or on 1.35 if the bind fails. It then keeps
other pods off that room for good.
"""

from dataclasses import dataclass

from extender.config import LONGEST_HOLD_SECONDS
from extender.engine.env import Part
from extender.engine.pods.placement import Placer
from extender.engine.writes.binder import Binder
from extender.engine.writes.nominator import Nominator
from extender.gangs.gang import Gang
from extender.ledger.holds import HoldKind
from extender.objects.pods import Pod


@dataclass(eq=False)
class Nominations(Part):
    nominator: Nominator
    placer: Placer
    binder: Binder

    def __post_init__(self) -> None:
        self._on_the_way: set[str] = set()  # to bind, as their nominations show
        self._sent_back: set[str] = set()  # by bind, and not offered since
        self.binder.on_refusal.append(self.note_refused_bind)
        self.hooks.reset += (self._on_the_way.clear, self._sent_back.clear)

    def follow(self, old: Pod | None, pod: Pod, gang: Gang | None, *, inherited: bool = False) -> None:
        """A pending pod of any scheduler, as it now stands."""
        is_new = pod.nominated != (old.nominated if old else "")
        if not (is_new or pod.nominated) or pod.nominated_by_us or pod.uid in self.binder.writing:
            return
        if not pod.nominated:
            self._let_go(pod.uid)
        elif not self.gangs.is_ours(pod):
            if is_new:
                self.placer.hold(pod, pod.nominated, HoldKind.NOMINATED, LONGEST_HOLD_SECONDS)
        elif gang and pod.uid not in gang.further:  # the preempt verb lets the scheduler evict for no member
            if (slot := gang.assigned.get(pod.uid)) is None or slot.node != pod.nominated:
                self.nominator.clear(pod)
        elif is_new and not gang and self._has_victims(pod):
            self.nominator.for_victims.add(pod.uid)
            self.placer.hold(pod, pod.nominated, HoldKind.NOMINATED, LONGEST_HOLD_SECONDS)
        elif is_new and not inherited and pod.uid not in self._sent_back:
            self._keep_for_bind(pod)
        elif is_new or (old and old.last_failure != pod.last_failure and pod.uid in self._on_the_way):
            self._clear(pod)

    def note_offer(self, pod: Pod) -> None:
        """The scheduler has begun anew with the pod."""
        self._sent_back.discard(pod.uid)

    def note_refused_bind(self, uid: str) -> None:
        if (pod := self.cluster.pods.get(uid)) and pod.pending and self.work.active:
            self._sent_back.add(uid)  # the watch may have yet to show the nomination
            if uid in self._on_the_way:
                self._clear(pod)

    def forget(self, uid: str) -> None:
        self._on_the_way.discard(uid)
        self._sent_back.discard(uid)

    def _has_victims(self, pod: Pod) -> bool:
        """Whether the preempt verb has let the scheduler evict for it or, if that was before our time, pods leave."""
        if slot := self.placer.slot_of(pod.uid):
            return slot.hold.kind is HoldKind.NOMINATED
        residents = self.cluster.ledger.residents(pod.nominated).values()
        return any(each.terminating and each.priority < pod.priority for each in residents)

    def _keep_for_bind(self, pod: Pod) -> None:
        """The scheduler counts the pod there, for minutes if a volume has to be made. So do we."""

        def give_up() -> None:
            if pod.uid in self._on_the_way:
                self._clear(self.cluster.pods[pod.uid])

        self.nominator.for_victims.discard(pod.uid)
        self._on_the_way.add(pod.uid)
        slot = self.placer.slot_of(pod.uid)
        if slot is None or slot.hold.kind is not HoldKind.PREEMPTING:
            lenders = self.placer.lenders(pod, pod.nominated)
            self.placer.hold(pod, pod.nominated, HoldKind.PICKED, LONGEST_HOLD_SECONDS, lenders)
            self.timers.at(("hold", pod.uid), self.timers.now() + LONGEST_HOLD_SECONDS, give_up, pod.uid)

    def _clear(self, pod: Pod) -> None:
        self._let_go(pod.uid)
        self.nominator.clear(pod)

    def _let_go(self, uid: str) -> None:
        """Of the room that was held because of the nomination."""
        kinds = (HoldKind.NOMINATED, HoldKind.PICKED) if uid in self._on_the_way else (HoldKind.NOMINATED,)
        self._on_the_way.discard(uid)
        self.nominator.for_victims.discard(uid)
        if (slot := self.placer.slot_of(uid)) and slot.hold.kind in kinds:
            self.placer.let_go(uid)
