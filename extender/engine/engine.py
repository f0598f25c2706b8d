"""The engine's face: events and verbs go in, effects come out.

It has no I/O, no threads and no clock of its own, so the live service, snapshots, the simulator and the property
tests all run this same code.
"""

from collections.abc import Callable

from extender.cluster import kinds
from extender.cluster.kinds import Kind, Raw
from extender.cluster.pods import Pod
from extender.cluster.reasons import Code, Reason
from extender.config import Config
from extender.engine import events
from extender.engine.effects import Answer, Effect, Outcome, Write
from extender.engine.filter_result import FilterResult
from extender.engine.informer import Informer
from extender.engine.parts import Parts
from extender.engine.verbs.dispatch import Verbs
from extender.engine.world import World
from extender.gangs.gang import Gang

_SMALL_TASKS_PER_STEP = 32
_STEPS_BEFORE_A_VERB = 8


class Engine:
    def __init__(self, config: Config, clock: Callable[[], float], max_open_binds: int = 100_000) -> None:
        self.world = world = World(config, clock)
        self._informer = Informer(world, self._pod_changed)
        self.parts = Parts(world, self._informer.store, max_open_binds)
        self._verbs = Verbs(world, self.parts, self._informer, self._catch_up)
        self._inactive = Reason(Code.NOT_READY, "Gangway has not read the cluster yet, or is not the leader")
        self._openings = self._closings = 0
        budgets = () if config.preemption.mode == "off" else (kinds.BUDGETS,)
        of_policies = (kind for policy in world.policies.optional for kind in policy.kinds)
        self.kinds: tuple[Kind, ...] = tuple(dict.fromkeys((*kinds.CORE_KINDS, *budgets, *of_policies)))

    @property
    def active(self) -> bool:
        return self.world.active

    def activate(self) -> None:
        """Start from the facts alone, as a new process does."""
        world = self.world
        if world.active:
            return
        world.active = True
        # Gangs with bound members come first: one that is partly bound must have its room before anyone else.
        for gang in sorted(world.gangs, key=lambda gang: not (gang.members.bound and gang.members.waiting)):
            gang.reset()
            world.review(gang)
        for pod in world.cluster.pods.values():
            if pod.pending:
                events.take_over(world, self.parts, pod)

    def deactivate(self, why: str, clean_up: bool = False) -> None:
        """Answer held binds and free all holds. With `clean_up`, also withdraw our nominations."""
        world, parts = self.world, self.parts
        self._inactive = Reason(Code.NOT_READY, why)
        if not world.active:
            return
        world.active = False
        first_new = len(world.effects)
        for gang in world.gangs:
            parts.reserver.give_up_all(gang, self._inactive)
        for uid in list(parts.nominator.nominated):
            parts.nominator.withdraw(world.cluster.pods[uid])
        parts.binder.refuse_all(self._inactive)
        if not clean_up:
            for effect in world.effects[first_new:]:
                if isinstance(effect, Write):
                    world.abandon(effect)
        for part in (parts.lone, parts.unschedulable, parts.nominator, parts.status_writer):
            part.reset()
        for pending in (world.timers, world.unreviewed, world.unpublished, parts.admission.stale):
            pending.clear()

    def begin_list(self, kind: Kind) -> None:
        self._informer.begin_list(kind)

    def end_list(self, kind: Kind) -> None:
        self._informer.end_list(kind)

    def put(self, kind: Kind, raw: Raw) -> None:
        self._informer.put(kind, raw)

    def delete(self, kind: Kind, raw: Raw) -> None:
        self._informer.delete(kind, raw)

    def filter(self, pod: Raw, names: list[str]) -> FilterResult:
        return self._verbs.filter(pod, names) if self.active else FilterResult(error=self._inactive.message)

    def prioritize(self, pod: Raw, names: list[str]) -> tuple[list[str], list[int]]:
        return self._verbs.prioritize(pod, names) if self.active else ([], [])

    def preempt(self, pod: Raw, victims: dict[str, list[str]]) -> dict[str, list[str]]:
        return self._verbs.preempt(pod, victims) if self.active else {}

    def bind(self, call: int, namespace: str, name: str, uid: str, node: str) -> None:
        """The answer is an `Answer` effect, now or later."""
        if self.active:
            self._verbs.bind(call, namespace, name, uid, node)
        else:
            self.world.emit(Answer(call, self._inactive.message))

    def call_dropped(self, call: int) -> None:
        self._verbs.call_dropped(call)

    def finished(self, write: Write, outcome: Outcome) -> None:
        self.world.finished(write, outcome)

    def take_effects(self) -> list[Effect]:
        effects, self.world.effects = self.world.effects, []
        return effects

    def next_deadline(self) -> float | None:
        return self.world.timers.next() if self.active else None

    def step(self) -> bool:
        """Do one bounded piece of work, the most urgent first. False if there was none."""
        world, parts = self.world, self.parts
        if not world.active:
            return False
        if self._urgent_step():
            return True
        if world.ledger.closings != self._closings:
            self._closings = world.ledger.closings
            parts.admission.numbers_changed()
        if parts.unschedulable.busy:
            parts.unschedulable.step()
        elif world.unpublished:
            for _ in range(min(_SMALL_TASKS_PER_STEP, len(world.unpublished))):
                parts.status_writer.publish(world.unpublished.popitem()[0])
        elif parts.admission.stale:
            parts.admission.refresh_one()
        else:
            return False
        return True

    def _urgent_step(self) -> bool:
        """The work that decides who gets room."""
        world, parts, ledger = self.world, self.parts, self.world.ledger
        done = 0
        while done < _SMALL_TASKS_PER_STEP:
            if ledger.disturbed:
                parts.revoker.check(next(iter(ledger.disturbed)))
            elif world.unreviewed:
                parts.reconciler.review(next(iter(world.unreviewed)))
            elif not world.timers.run_one(world.clock()):
                break
            done += 1
        if done:
            return True
        if ledger.openings != self._openings:
            self._openings = ledger.openings
            for part in (parts.admission, parts.preempter, parts.unschedulable):
                part.room_opened()
        elif world.queue.busy:
            parts.admission.step()
        else:
            return False
        return True

    def _catch_up(self) -> None:
        """Room that has just opened goes to the queue before it goes to the pod that happens to ask."""
        for _ in range(_STEPS_BEFORE_A_VERB):
            if not self._urgent_step():
                return

    def _pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        events.pod_changed(self.world, self.parts, old, new, was_in)
