"""Records a round's victims, evicts them until the API server has accepted each, and tells them and their owners."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import orjson

from extender.engine.effects import Annotate, Count, Evict, Outcome, RecordEvent, Result
from extender.engine.env import Part
from extender.engine.preemption.evicted_gangs import EvictedGangs
from extender.engine.preemption.victims import Victims
from extender.gangs.gang import Gang
from extender.gangs.round import Round
from extender.objects import annotations
from extender.objects.kinds import Kind, Ref
from extender.objects.pods import Pod, format_time
from extender.objects.reasons import some_of
from extender.objects.words import counted

_RETRY_SECONDS = 5
_EVICTIONS_PER_STEP = 500
_MOST_RECORDED = 2000  # annotations are limited to 256 KiB


@dataclass(eq=False)
class Evictions(Part):
    victims: Victims
    evicted_gangs: EvictedGangs

    def preempt(
        self, current: Round, target: Ref, preemptor: Pod, priority: int, then: Callable[[str], object]
    ) -> None:
        """The victims are written on `target` first, so that a successor finishes this round and starts no other.

        `then` is told why nobody is evicted after all, or else nothing.
        """
        names = {uid: str(pod) for uid, pod in list(current.victims.items())[:_MOST_RECORDED]}

        def recorded(outcome: Outcome) -> None:
            if not current.is_wanted():
                return
            if outcome.result is not Result.DONE:
                then(f"cannot record the victims: {outcome.message}")
                return
            policy, victims = (
                self.victims.policy(priority, doomed=self.victims.doomed(current), grounds=current.grounds),
                self.victims.still_running(current.victims),
            )
            if not policy.permits(victims):
                self.outbox.emit(Annotate(target, {annotations.VICTIMS: None}))
                then("its victims' budgets, gangs or quotas changed, so it chooses again")
                return
            ended = (pods[0] for gang, pods in policy.by_gang(victims).items() if len(pods) == len(gang.members))
            if gangs := [gang for pod in ended if (gang := self.gangs.of(pod.uid))]:
                self.evicted_gangs.record(gangs, current.purpose, preemptor)
            self.outbox.emit(Count("gang_preempted" if isinstance(current.owner, Gang) else "pod_preempted"))
            if current.reclaims:
                self.outbox.emit(Count("reclaimed"))
            self.outbox.emit(RecordEvent(target, "Preempting", f"Evicting {some_of(names.values(), 8)} to make room"))
            self._begin(current)
            then("")

        self.victims.add(current)
        record = orjson.dumps({"at": format_time(self.timers.now()), "victims": names}).decode()
        self.outbox.write(Annotate(target, {annotations.VICTIMS: record}), recorded)

    def evict(self, current: Round) -> None:
        """For a gang's own members."""
        self.victims.add(current)
        self._begin(current)

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        """The scheduler tells only its victim, which is gone before anybody looks."""
        if old and new and new.preempted and not old.preempted and self.work.active and self.gangs.is_ours(new):
            for owner in self._owners(new):
                text = f"Pod {new.name} was preempted by a pod of higher priority on node {new.node}"
                self.outbox.emit(RecordEvent(owner, "Preempted", text, warning=True))

    def _begin(self, current: Round) -> None:
        owners = {uid: self._owners(pod) for uid, pod in current.victims.items()}
        untold = Counter(owner for its in owners.values() for owner in its)
        unsent = list(current.victims.values())

        def send() -> None:
            for _ in range(min(len(unsent), _EVICTIONS_PER_STEP) if current.is_wanted() else 0):
                evict(unsent.pop())
            if unsent and current.is_wanted():
                send_in(0)

        def send_in(seconds: float) -> None:
            self.timers.by(("evict", current), self.timers.now() + seconds, send, current.owner)

        def evict(victim: Pod) -> None:
            self.outbox.write(Evict(victim.ref), lambda outcome: evicted(victim, outcome))

        def evicted(victim: Pod, outcome: Outcome) -> None:
            if not self.work.active:
                return
            if outcome.result in (Result.DONE, Result.GONE):
                current.unconfirmed.discard(victim.uid)
            else:
                current.objection = f"{victim}: {outcome.message}"
                unsent.append(victim)
                send_in(_RETRY_SECONDS)
            if outcome.result is Result.DONE:
                self.usage.note_eviction(victim)
                self.outbox.emit(RecordEvent(victim.ref, current.reason, f"Evicted {current.purpose}"))
                for owner in owners[victim.uid]:
                    if count := untold.pop(owner, 0):
                        text = f"Evicted {counted(count, 'pod')} {current.purpose}"
                        self.outbox.emit(RecordEvent(owner, current.reason, text, warning=True))
            current.changed()

        send()

    def _owners(self, pod: Pod) -> list[Ref]:
        """Its controller and its PodGroup."""
        gang = self.gangs.of(pod.uid)
        owners = [gang.group.ref] if gang and gang.group else []
        if owner := pod.owner:
            group, _, version = owner.api_version.rpartition("/")
            owners.append(Ref(Kind(owner.kind, group, (version,), plural=""), pod.namespace, owner.name, owner.uid))
        return owners
