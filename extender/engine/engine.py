"""The engine's face: events and verbs go in, effects come out.

It has no I/O, no threads and no clock of its own, so the live service, snapshots, the simulator and the property
tests all run this same code.
"""

from collections import deque
from collections.abc import Callable

from extender.config import Config
from extender.engine.containment import Guard
from extender.engine.effects import Answer, Count, Effect, Outcome, Write
from extender.engine.env import Env
from extender.engine.filter_result import FilterResult
from extender.engine.takeover.activation import inherit, rebuild_the_queue
from extender.engine.takeover.late_bindings import LateBindings
from extender.engine.wiring import Parts
from extender.objects import kinds
from extender.objects.gate_switch import switch_kind
from extender.objects.kinds import Kind, Raw
from extender.objects.reasons import Code, Reason
from extender.planning.work import Work, finish

_MOST_REBUILDS = 20  # within a minute; past that the fault is not one object's, and a new process is the better cure
_FAILED = Reason(Code.INTERNAL_ERROR, "Gangway had an internal error; see its log")


class Engine:
    def __init__(
        self, config: Config, clock: Callable[[], float], max_open_binds: int = 100_000, *, contain: bool = False
    ) -> None:
        """With `contain`, an error about one gang or pod sets that one aside. Without, it is raised."""
        self.config = config
        self.parts = Parts(Env.empty(config, clock, contain=contain), max_open_binds)
        self.late_bindings = LateBindings(self.parts.env, self.parts.informer)
        self._activation: Work[None] | None = None
        self._inactive = Reason(Code.NOT_READY, "Gangway has not read the cluster yet, or is not the leader")
        self._rebuilt_at: deque[float] = deque(maxlen=_MOST_REBUILDS)
        budgets = (kinds.BUDGETS,) if config.reads_budgets else ()
        quotas = kinds.QUOTA_KINDS if config.quotas.mode != "off" else ()
        of_policies = (kind for policy in self.parts.policies.optional for kind in policy.kinds)
        made = kinds.PROVISIONING_KINDS if config.autoscaling.mode == "request" else ()
        switch = (switch_kind(config.gate.installation),) if config.gate.policy else ()
        wanted = (*kinds.CORE_KINDS, *budgets, *quotas, *made, *switch, *of_policies)
        self.kinds: tuple[Kind, ...] = tuple(dict.fromkeys(wanted))

    @property
    def active(self) -> bool:
        """Whether verbs are answered."""
        return self.parts.work.active and self._activation is None

    def activate(self) -> None:
        """In one go, for callers that have nothing else to do meanwhile."""
        if self._start_acting():
            finish(inherit(self.parts))

    def begin_activation(self) -> None:
        """The next steps rebuild the queue. Until they have, verbs are refused."""
        if self._start_acting():
            self._activation = rebuild_the_queue(self.parts)
            next(self._activation)  # gangs forget their past before the next event finds them

    def _start_acting(self) -> bool:
        parts = self.parts
        if parts.work.active:
            return False
        parts.work.active = parts.cluster.quotas.in_service = True
        parts.usage.set_counting(True)
        return True

    def deactivate(self, why: str, clean_up: bool = False) -> None:
        """Answer held binds and free all holds. With `clean_up`, also withdraw our nominations."""
        parts = self.parts
        self._inactive = Reason(Code.NOT_READY, why)
        if not parts.work.active:
            return
        parts.work.active = False
        parts.usage.set_counting(False)
        first_new = len(parts.outbox.effects)
        for gang in parts.gangs:
            parts.booker.give_up_all(gang, self._inactive)
        for uid in list(parts.nominator.nominated):
            parts.nominator.withdraw(parts.cluster.pods[uid])
        if not clean_up:
            for effect in parts.outbox.effects[first_new:]:
                if isinstance(effect, Write):
                    parts.outbox.abandon(effect)
        parts.placer.reset()
        self._forget()

    def _forget(self) -> None:
        parts, self._activation = self.parts, None
        parts.binder.refuse_all(self._inactive)
        for reset in parts.hooks.reset:
            reset()
        for pending in (parts.timers, parts.work.to_reconcile, parts.work.to_publish):
            pending.clear()

    def begin_list(self, kind: Kind) -> None:
        self.parts.informer.begin_list(kind)

    def end_list(self, kind: Kind) -> None:
        with self._guard(None):
            self.parts.informer.end_list(kind)

    def set_readable(self, kind: Kind, readable: bool) -> None:
        """While a kind cannot be read, the rules that need it do not judge."""
        unread = self.parts.cluster.unread
        if readable == (kind in unread):
            (unread.discard if readable else unread.add)(kind)
            self.parts.cluster.rules_changed()

    def do_without_a_scheduler(self) -> None:
        """In a replay none tries a pod that lacks room, so its word is not waited for."""
        self.parts.preemption.evictor.hearing.patience = 0

    def set_version(self, minor: int | None) -> None:
        """Of Kubernetes. A few of the scheduler's rules differ by it."""
        if minor != self.parts.cluster.minor:
            self.parts.cluster.minor = minor
            self.parts.cluster.rules_changed()

    def put(self, kind: Kind, raw: Raw) -> None:
        with self._guard(None):
            self.parts.informer.put(kind, raw)

    def delete(self, kind: Kind, raw: Raw) -> None:
        with self._guard(self.parts.gangs.of(_uid_of(raw))):
            self.parts.informer.delete(kind, raw)

    def filter(self, pod: Raw, names: list[str]) -> FilterResult:
        if not self.active:
            return FilterResult(error=self._inactive.message)
        with self._guard(_uid_of(pod)):
            return self.parts.filter_verb.filter(pod, names)
        return FilterResult(error=_FAILED.message)

    def prioritize(self, pod: Raw, names: list[str]) -> tuple[list[str], list[int]]:
        with self._guard(_uid_of(pod)):
            return self.parts.filter_verb.prioritize(pod, names) if self.active else ([], [])
        return [], []

    def preempt(self, pod: Raw, victims: dict[str, list[str]]) -> dict[str, list[str]]:
        with self._guard(_uid_of(pod)):
            return self.parts.preempt_verb.preempt(pod, victims) if self.active else {}
        return {}

    def bind(self, call: int, namespace: str, name: str, uid: str, node: str) -> None:
        """The answer is an `Answer` effect, now or later."""
        if not self.active:
            self.parts.outbox.emit(Answer(call, self._inactive.message))
            return
        with self._guard(uid):
            self.parts.bind_verb.bind(call, namespace, name, uid, node)
            return
        if uid not in self.parts.binder.writing:  # else the Binding's outcome answers it
            self.parts.binder.drop(call)
            self.parts.outbox.emit(Answer(call, _FAILED.message))

    def call_dropped(self, call: int) -> None:
        with self._guard(None):
            self.parts.bind_verb.call_dropped(call)

    def withdrawal(self, write: Write) -> Outcome | None:
        """What to report in place of sending it, if it is no longer wanted."""
        return self.parts.binder.withdrawal(write)

    def finished(self, write: Write, outcome: Outcome) -> None:
        with self._guard(write.target.uid):
            self.parts.outbox.finished(write, outcome)

    def take_effects(self) -> list[Effect]:
        effects, self.parts.outbox.effects = self.parts.outbox.effects, []
        return effects

    def next_deadline(self) -> float | None:
        return self.parts.timers.next() if self.active else None

    def step(self) -> bool:
        """Do one bounded piece of work, the most urgent first. False if there was none."""
        with self._guard(None):
            if self._activation is None:
                return self.active and self.parts.runner.step()
            if next(self._activation, None) is None:
                self._activation = None
        return True

    def _guard(self, subject: object) -> Guard:
        return self.parts.containment.guard(subject, self._rebuild)

    def _rebuild(self) -> None:
        """Keep the cache of the cluster and the Bindings under way, and work all else out afresh."""
        parts, cluster, now = self.parts, self.parts.cluster, self.parts.timers.now()
        if len(self._rebuilt_at) == _MOST_REBUILDS and now < self._rebuilt_at[0] + 60:
            raise RuntimeError("the engine keeps failing, and no one object is to blame")
        self._rebuilt_at.append(now)
        was_active, parts.work.active = parts.work.active, False
        sent = {uid: cluster.ledger.node_of(uid) for uid in parts.binder.writing}
        placed = ((pod, pod.node or sent.get(uid)) for uid, pod in cluster.pods.items() if not pod.finished)
        cluster.ledger.rebuild((pod, node) for pod, node in placed if node)
        for gang in parts.gangs:
            parts.queue.discard(gang)
        parts.gangs.rebuild(lambda pod: None if parts.containment.reason_of(pod) else parts.gangs.key_of(pod))
        parts.placer.forget_holds()
        self._inactive = Reason(Code.NOT_READY, "Gangway is starting afresh after an internal error")
        self._forget()
        parts.outbox.emit(Count("rebuilt"))
        if was_active:
            self.begin_activation()


def _uid_of(raw: Raw) -> str:
    return str((raw.get("metadata") or {}).get("uid", ""))
