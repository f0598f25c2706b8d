"""The engine's face: events and verbs go in, effects come out.

It has no I/O, no threads and no clock of its own, so the live service, snapshots, the simulator and the property
tests all run this same code.
"""

from collections.abc import Callable

from extender.cluster import kinds
from extender.cluster.kinds import Kind, Raw
from extender.cluster.reasons import Code, Reason
from extender.config import Config
from extender.engine.effects import Answer, Effect, Outcome, Write
from extender.engine.filter_result import FilterResult
from extender.engine.parts import Parts

_SMALL_TASKS_PER_STEP = 32
_STEPS_BEFORE_A_VERB = 8


class Engine:
    def __init__(self, config: Config, clock: Callable[[], float], max_open_binds: int = 100_000) -> None:
        self.config = config
        self.parts = Parts(config, clock, max_open_binds, self._catch_up)
        self._inactive = Reason(Code.NOT_READY, "Gangway has not read the cluster yet, or is not the leader")
        self._openings = self._closings = 0
        budgets = () if config.preemption.mode == "off" else (kinds.BUDGETS,)
        of_policies = (kind for policy in self.parts.policies.optional for kind in policy.kinds)
        self.kinds: tuple[Kind, ...] = tuple(dict.fromkeys((*kinds.CORE_KINDS, *budgets, *of_policies)))

    @property
    def active(self) -> bool:
        return self.parts.work.active

    def activate(self) -> None:
        """Start from the facts alone, as a new process does."""
        parts = self.parts
        if parts.work.active:
            return
        parts.work.active = True
        # Gangs with bound members come first: one that is partly bound must have its room before anyone else.
        for gang in sorted(parts.gangs, key=lambda gang: not (gang.members.bound and gang.members.waiting)):
            gang.reset()
            parts.work.reconcile(gang)
        for pod in parts.cluster.pods.values():
            if pod.pending:
                parts.pod_events.take_over(pod)

    def deactivate(self, why: str, clean_up: bool = False) -> None:
        """Answer held binds and free all holds. With `clean_up`, also withdraw our nominations."""
        parts = self.parts
        self._inactive = Reason(Code.NOT_READY, why)
        if not parts.work.active:
            return
        parts.work.active = False
        first_new = len(parts.outbox.effects)
        for gang in parts.gangs:
            parts.reserver.give_up_all(gang, self._inactive)
        for uid in list(parts.nominator.nominated):
            parts.nominator.withdraw(parts.cluster.pods[uid])
        parts.binder.refuse_all(self._inactive)
        if not clean_up:
            for effect in parts.outbox.effects[first_new:]:
                if isinstance(effect, Write):
                    parts.outbox.abandon(effect)
        for part in (parts.lone, parts.unschedulable, parts.nominator, parts.status_writer, parts.admission):
            part.reset()
        for pending in (parts.timers, parts.work.to_reconcile, parts.work.to_publish):
            pending.clear()

    def begin_list(self, kind: Kind) -> None:
        self.parts.informer.begin_list(kind)

    def end_list(self, kind: Kind) -> None:
        self.parts.informer.end_list(kind)

    def set_readable(self, kind: Kind, readable: bool) -> None:
        """While a kind cannot be read, the rules that need it do not judge."""
        (self.parts.cluster.unread.discard if readable else self.parts.cluster.unread.add)(kind)

    def set_version(self, minor: int | None) -> None:
        """Of Kubernetes. A few of the scheduler's rules differ by it."""
        self.parts.cluster.minor = minor

    def put(self, kind: Kind, raw: Raw) -> None:
        self.parts.informer.put(kind, raw)

    def delete(self, kind: Kind, raw: Raw) -> None:
        self.parts.informer.delete(kind, raw)

    def filter(self, pod: Raw, names: list[str]) -> FilterResult:
        return self.parts.filter_verb.filter(pod, names) if self.active else FilterResult(error=self._inactive.message)

    def prioritize(self, pod: Raw, names: list[str]) -> tuple[list[str], list[int]]:
        return self.parts.filter_verb.prioritize(pod, names) if self.active else ([], [])

    def preempt(self, pod: Raw, victims: dict[str, list[str]]) -> dict[str, list[str]]:
        return self.parts.preempt_verb.preempt(pod, victims) if self.active else {}

    def bind(self, call: int, namespace: str, name: str, uid: str, node: str) -> None:
        """The answer is an `Answer` effect, now or later."""
        if self.active:
            self.parts.bind_verb.bind(call, namespace, name, uid, node)
        else:
            self.parts.outbox.emit(Answer(call, self._inactive.message))

    def call_dropped(self, call: int) -> None:
        self.parts.bind_verb.call_dropped(call)

    def finished(self, write: Write, outcome: Outcome) -> None:
        self.parts.outbox.finished(write, outcome)

    def take_effects(self) -> list[Effect]:
        effects, self.parts.outbox.effects = self.parts.outbox.effects, []
        return effects

    def next_deadline(self) -> float | None:
        return self.parts.timers.next() if self.active else None

    def step(self) -> bool:
        """Do one bounded piece of work, the most urgent first. False if there was none."""
        parts = self.parts
        if not parts.work.active:
            return False
        if self._urgent_step():
            return True
        if parts.cluster.ledger.closings != self._closings:
            self._closings = parts.cluster.ledger.closings
            parts.admission.numbers_changed()
        if parts.unschedulable.busy:
            parts.unschedulable.step()
        elif parts.work.to_publish:
            for _ in range(min(_SMALL_TASKS_PER_STEP, len(parts.work.to_publish))):
                parts.status_writer.publish(parts.work.to_publish.popitem()[0])
        elif parts.admission.stale:
            parts.admission.refresh_one()
        else:
            return False
        return True

    def _urgent_step(self) -> bool:
        """The work that decides who gets room."""
        parts, ledger = self.parts, self.parts.cluster.ledger
        done = 0
        while done < _SMALL_TASKS_PER_STEP:
            if ledger.disturbed:
                parts.revoker.check(next(iter(ledger.disturbed)))
            elif parts.work.to_reconcile:
                parts.reconciler.reconcile(next(iter(parts.work.to_reconcile)))
            elif not parts.timers.run_one():
                break
            done += 1
        if done:
            return True
        if ledger.openings != self._openings:
            self._openings = ledger.openings
            for part in (parts.admission, parts.evictor, parts.unschedulable):
                part.room_opened()
        elif parts.admission.busy:
            parts.admission.step()
        else:
            return False
        return True

    def _catch_up(self) -> None:
        """Room that has just opened goes to the queue before it goes to the pod that happens to ask."""
        for _ in range(_STEPS_BEFORE_A_VERB):
            if self.parts.admission.paused or not self._urgent_step():
                return
