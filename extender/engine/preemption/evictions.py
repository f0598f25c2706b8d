"""The one way in which pods are stopped: a dry run for all, a record, the evictions, and events."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import orjson

from extender.cluster.discretion import OTHERS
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
from extender.planning.rights import RESTART, ROTATE, TAKEN_BACK
from extender.planning.victim_set import VictimPolicy

_RETRY_SECONDS = 5
_EVICTIONS_PER_STEP = 500
_MOST_RECORDED = 2000  # annotations are limited to 256 KiB


@dataclass(eq=False)
class Evictions(Part):
    victims: Victims
    evicted_gangs: EvictedGangs

    def preempt(
        self,
        current: Round,
        target: Ref,
        preemptor: Pod,
        priority: int,
        helps: Callable[[], bool],
        then: Callable[[str], object],
    ) -> None:
        """The victims are written on `target` first, so that a successor finishes this round and starts no other.

        `then` is told why nobody is evicted after all, or else nothing.
        """
        on_record = list(current.victims.items())[:_MOST_RECORDED]
        names = {uid: str(pod) if pod.namespace == target.namespace else OTHERS for uid, pod in on_record}

        def policy_now() -> VictimPolicy:
            return self.victims.policy(
                priority,
                doomed=self.victims.doomed(current),
                grounds=current.grounds,
                right=current.right,
                by=preemptor.namespace,
                past_budgets=current.past_budgets,
            )

        def recorded(outcome: Outcome) -> None:
            if not current.is_wanted():
                return
            if outcome.result is not Result.DONE:
                then(f"cannot record the victims: {outcome.message}")
                return
            victims, policy = self.victims.still_running(current.victims), policy_now()
            if not (policy.permits(victims) and helps()):
                self.outbox.emit(Annotate(target, {annotations.VICTIMS: None}))
                then("its room, or its victims' budgets, gangs or quotas changed, so it chooses again")
                return
            ended = (pods[0] for gang, pods in policy.by_gang(victims).items() if len(pods) == len(gang.members))
            stopped: list[Gang | Pod] = [gang for pod in ended if (gang := self.gangs.of(pod.uid))]
            stopped += (
                pod for pod in victims if (pod.consent or pod.lifetime.interruptible) and not self.gangs.of(pod.uid)
            )
            if stopped:
                self.evicted_gangs.record(stopped, current.purpose, preemptor, current.right)
            if current.right.by_consent:
                self.outbox.emit(Count("rotated" if current.right is ROTATE else "loan_recalled"))
            else:
                self.outbox.emit(Count("gang_preempted" if isinstance(current.owner, Gang) else "pod_preempted"))
            if current.reclaims:
                self.outbox.emit(Count("reclaimed"))
            self.outbox.emit(
                RecordEvent(target, "Preempting", f"Evicting {some_of(set(names.values()), 8)} to make room")
            )
            self.victims.repeats.note(victims, current.right, preemptor.namespace)
            self.victims.repeats.note_evictor(preemptor)
            self._begin(current)
            then("")

        def tried() -> None:
            if current.objection:
                then(f"an eviction would be refused ({current.objection}), so it chooses again")
                return
            if not (policy_now().permits(self.victims.still_running(current.victims)) and helps()):
                then("the cluster has changed, so it chooses again")
                return
            record = orjson.dumps(
                {"at": format_time(self.timers.now()), "victims": names, "right": current.right.key}
            ).decode()
            self.outbox.write(Annotate(target, {annotations.VICTIMS: record}), recorded)

        self.victims.add(current)
        self._try_all(current, tried, preemptor.namespace)

    def evict(self, current: Round) -> None:
        """Where no search has chosen them, as with a gang's own members. None goes until all can."""

        def tried() -> None:
            if current.objection:
                when = self.timers.now() + _RETRY_SECONDS
                self.timers.at(("evict", current), when, lambda: self._try_all(current, tried), current.owner)
                current.changed()
            else:
                self._begin(current)

        self.victims.add(current)
        self._try_all(current, tried)

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        """The scheduler tells only its victim, which is gone before anybody looks."""
        if old and new and new.preempted and not old.preempted and self.work.active and self.gangs.is_ours(new):
            for owner in owners_of(new, self.gangs.of(new.uid)):
                text = f"Pod {new.name} was preempted by a pod of higher priority on node {new.node}"
                self.outbox.emit(RecordEvent(owner, "Preempted", text, warning=True))

    def _try_all(self, current: Round, then: Callable[[], object], by: str = "") -> None:
        """Afterwards the round has an objection if any victim would be refused. A dry run that fails tells nothing."""
        unsent, unanswered, refusals = list(current.victims.values()), set(current.victims), list[str]()

        def send() -> None:
            for _ in range(min(len(unsent), _EVICTIONS_PER_STEP) if current.is_wanted() else 0):
                victim = unsent.pop()
                self.outbox.write(self._eviction(victim, current, dry_run=True), partial(answered, victim))
            if unsent and current.is_wanted():
                self.timers.by(("evict", current), self.timers.now(), send, current.owner)

        def answered(victim: Pod, outcome: Outcome) -> None:
            if outcome.result is Result.REFUSED:
                refusals.append(f"{victim}: {outcome.message}")
                self.victims.note_denial(victim, by, refusals[-1], outcome.retry_after)
            unanswered.remove(victim.uid)
            if not unanswered and self.work.active and current.is_wanted():
                current.objection = refusals[0] if refusals else ""
                then()

        send()

    def _eviction(self, victim: Pod, current: Round, *, dry_run: bool = False) -> Evict:
        longest = self.victims.longest_grace
        is_cut = current.right is not RESTART and (victim.terminating or victim.lifetime.grace > longest)
        return Evict(victim.ref, dry_run, longest if is_cut else None, current.past_budgets)

    def _begin(self, current: Round) -> None:
        owners = {uid: owners_of(pod, self.gangs.of(uid)) for uid, pod in current.victims.items()}
        untold = Counter(owner for its in owners.values() for owner in its)
        unsent, verb = list(current.victims.values()), "Stopped" if current.right is RESTART else "Evicted"

        def send() -> None:
            for _ in range(min(len(unsent), _EVICTIONS_PER_STEP) if current.is_wanted() else 0):
                evict(unsent.pop())
            if unsent and current.is_wanted():
                send_in(0)

        def send_in(seconds: float) -> None:
            self.timers.by(("evict", current), self.timers.now() + seconds, send, current.owner)

        def evict(victim: Pod) -> None:
            for listener in self.hooks.evicting:
                listener(victim, current)
            self.outbox.write(self._eviction(victim, current), lambda outcome: evicted(victim, outcome))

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
                self.outbox.emit(
                    RecordEvent(
                        victim.ref, current.right.event, f"{verb} {current.purpose}{TAKEN_BACK * current.reclaims}"
                    )
                )
                for owner in owners[victim.uid]:
                    if count := untold.pop(owner, 0):
                        text = f"{verb} {counted(count, 'pod')} {current.purpose}"
                        self.outbox.emit(RecordEvent(owner, current.right.event, text, warning=True))
            current.changed()

        send()


def owners_of(pod: Pod, gang: Gang | None) -> list[Ref]:
    """Its PodGroup and its controller."""
    owners = [gang.group.ref] if gang and gang.group else []
    if owner := pod.owner:
        group, _, version = owner.api_version.rpartition("/")
        owners.append(Ref(Kind(owner.kind, group, (version,), plural=""), pod.namespace, owner.name, owner.uid))
    return owners
