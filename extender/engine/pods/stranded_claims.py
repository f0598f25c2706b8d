"""Frees the devices that the scheduler allocated for a pod that we then refused. Nothing else in Kubernetes does.

The scheduler allocates before it calls bind. After a refusal it takes its reservation off the claim, but leaves the
allocation, which then keeps the devices from everybody and ties the pod to that node.
"""

from dataclasses import dataclass
from functools import partial

from extender.engine.effects import Deallocate, Outcome, RecordEvent, Result
from extender.engine.env import Part
from extender.engine.hooks import Urgency
from extender.engine.pods.placement import Placer
from extender.objects import kinds
from extender.objects.kinds import Key, Ref
from extender.objects.pods import Pod
from extender.objects.reasons import Code

_GRACE_SECONDS = 1  # a gang that is planned again at once keeps what it has
_FORBIDDEN_SECONDS = 30
_ORPHAN_SECONDS = 600  # the claim's watch may lag behind that of its pod


@dataclass(eq=False)
class StrandedClaims(Part):
    placer: Placer

    def __post_init__(self) -> None:
        self._due: dict[Key, float] = {}
        self._orphans: set[Key] = set()  # claims that a pod of ours may have left behind
        self.hooks.activated.append(self._take_over)
        self.hooks.tasks.append((Urgency.TIDYING, self._review_if_changed))

    def _take_over(self) -> None:
        """Whose pod left a claim behind while we were away cannot be known."""
        self._due, self._orphans = {}, set(self.cluster.dra.idle)
        self.cluster.dra.idle_changed = bool(self._orphans)

    def pod_deleted(self, pod: Pod) -> None:
        for key, _ in self.cluster.dra.claims_of(pod) if self.gangs.is_ours(pod) and not pod.node else ():
            if key in self.cluster.dra.claims and key:
                self._orphans.add(key)
                self.timers.at(
                    ("orphan", key), self.timers.now() + _ORPHAN_SECONDS, partial(self._orphans.discard, key)
                )
                self.cluster.dra.idle_changed = True

    def is_reserved_for(self, pod: Pod) -> bool:
        """At filter, this means that a scheduler died between its allocation and our answer to its bind call."""
        dra = self.cluster.dra
        return any(pod.uid in dra.claims[key].reserved_for for key in dra.keys_of(pod.uid) if key in dra.claims)

    def _review_if_changed(self) -> bool:
        if has_changed := self.cluster.dra.idle_changed:
            self.review()
        return has_changed

    def review(self) -> None:
        dra, now, due = self.cluster.dra, self.timers.now(), {}
        dra.idle_changed = False
        for key in dra.idle:
            pods = [self.cluster.pods[uid] for uid in dra.users.get(key, ())]
            if not (all(map(self.gangs.is_ours, pods)) if pods else key in self._orphans):
                continue
            due[key] = self._due.get(key, now + _GRACE_SECONDS)
            if any(map(self._has_a_place, pods)):
                due[key] = now + _GRACE_SECONDS
            elif due[key] <= now:
                due[key] = now + _FORBIDDEN_SECONDS
                self._deallocate(key, pods)
        self._due = due
        if due:
            self.timers.by("stranded claims", min(due.values()), self.review)

    def _has_a_place(self, pod: Pod) -> bool:
        gang = self.gangs.of(pod.uid)
        has_slot = self.placer.slot_of(pod.uid) or (gang and pod.uid in gang.assigned)
        return bool(has_slot or self.cluster.ledger.node_of(pod.uid))

    def _deallocate(self, key: Key, pods: list[Pod]) -> None:
        """With the resourceVersion, so that a reservation that comes first wins."""
        claim = self.cluster.dra.claims[key]
        target = Ref(kinds.RESOURCE_CLAIMS, *key, claim.uid)

        def finished(outcome: Outcome) -> None:
            if outcome.result is Result.REFUSED:
                text = f"Cannot free the devices of resource claim {target}: {outcome.message}"
                self.outbox.emit(
                    RecordEvent(pods[0].ref if pods else target, Code.DEVICES_STRANDED, text, warning=True)
                )
            elif key in self._due:
                self._due[key] = self.timers.now() + _GRACE_SECONDS
                self.cluster.dra.idle_changed = True

        self.outbox.write(Deallocate(target, claim.version), finished)
