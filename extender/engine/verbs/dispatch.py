"""The scheduler's four questions. None does I/O or waits: they sit in its one serial loop."""

import logging
from collections.abc import Callable

import numpy as np

from extender.cluster.holds import HoldKind
from extender.cluster.kinds import Raw
from extender.cluster.pods import Pod
from extender.cluster.reasons import Code, Reason, some_of
from extender.engine import events
from extender.engine.admit.admission import wanting_slots
from extender.engine.effects import Answer
from extender.engine.filter_result import FilterResult
from extender.engine.informer import Informer
from extender.engine.parts import Parts
from extender.engine.pods.candidate_nodes import UNKNOWN_NODE, CandidateNodes, narrowed
from extender.engine.world import World
from extender.engine.writes.binder import bound_elsewhere, gone
from extender.gangs.gang import Gang

log = logging.getLogger(__name__)

_HIGHEST_SCORE = 10


class Verbs:
    def __init__(self, world: World, parts: Parts, informer: Informer, catch_up: Callable[[], None]) -> None:
        self._world, self._parts, self._informer, self._catch_up = world, parts, informer, catch_up

    def filter(self, raw: Raw, names: list[str]) -> FilterResult:
        world, parts = self._world, self._parts
        pod, known, gang = self._receive(raw)
        offer = CandidateNodes(world.nodes, names)
        if pod.native_gang or not names:
            return offer.result()[0]
        if node := world.ledger.node_of(pod.uid):
            # A Binding's reply was lost. The bind call that follows confirms it.
            taken = bound_elsewhere(pod, node)
            return narrowed(offer.result()[0], node, taken.code) if node in offer else offer.refuse_all(taken)
        if known is None or not known.pending:
            return offer.refuse_all(gone(pod))

        parts.nominator.note_offer(pod)
        parts.unschedulable.discard(pod.uid)
        outcome = self._steer(gang, pod, offer) if gang else None
        if isinstance(outcome, str):
            return narrowed(offer.result()[0], outcome)
        if isinstance(outcome, Reason):
            parts.nominator.note_refusal(pod, outcome)
            return offer.refuse_all(outcome)
        result = parts.lone.filter(pod, offer)
        if not result.passed:
            parts.nominator.note_refusal(pod, offer.last_refusal)
            parts.unschedulable.add(known, offer)
        return result

    def prioritize(self, raw: Raw, names: list[str]) -> tuple[list[str], list[int]]:
        offer = CandidateNodes(self._world.nodes, names)
        if not offer.names:
            return [], []
        scores = self._parts.lone.scores(self._informer.read(raw), offer.rows)
        # Stretched over the whole scale, so that the best node wins outright however close the others are.
        above_worst = scores - scores.min()
        steps = np.floor(above_worst / (above_worst.max() or 1) * _HIGHEST_SCORE + 1e-9)
        return offer.names, steps.astype(np.int64).tolist()

    def preempt(self, raw: Raw, victims: dict[str, list[str]]) -> dict[str, list[str]]:
        pod, known, gang = self._receive(raw)
        # Gangs preempt whole, through us. One member's victims would die whether or not the rest fits.
        return {} if gang or known is None else self._parts.preempt_verb.narrow(pod, victims)

    def bind(self, call: int, namespace: str, name: str, uid: str, node: str, waited: float = 0) -> None:
        world, parts = self._world, self._parts
        pod = world.cluster.pods.get(uid) if uid else world.cluster.pod_named(namespace or "default", name)
        if pod is None or (pod.namespace, pod.name) != (namespace or "default", name):
            world.emit(Answer(call, gone(f"{namespace}/{name}").message))
            return
        placed_on = pod.node or world.ledger.node_of(pod.uid)
        if pod.node == node:
            world.emit(Answer(call))
        elif placed_on == node:
            parts.binder.open(call, pod, node)
        elif refusal := bound_elsewhere(pod, placed_on) if placed_on else self._unbindable(pod, node):
            world.emit(Answer(call, refusal.message))
        elif (gang := self._settled_gang(pod)) and gang.started and not self._informer.has_caught_up_with(pod.uid):
            self._await_watch(call, pod, node, waited)
        else:
            self._bind_pending(call, pod, gang, node)

    def call_dropped(self, call: int) -> None:
        uid = self._parts.binder.drop(call)
        if uid and (gang := self._world.gangs.of(uid)):
            self._parts.reserver.hang_up(gang, uid)
            self._world.review(gang)

    def _unbindable(self, pod: Pod, node: str) -> Reason | None:
        if not pod.pending:
            return gone(pod)
        return None if node in self._world.nodes.index else UNKNOWN_NODE

    def _await_watch(self, call: int, pod: Pod, node: str, waited: float) -> None:
        """What looks like a replacement may be the first pod of a restarted job whose end we have yet to see."""
        binder, pause = self._parts.binder, min(max(waited, 0.01), 1)

        def try_again() -> None:
            if binder.is_waiting(call):
                binder.drop(call)
                self.bind(call, pod.namespace, pod.name, pod.uid, node, waited + pause)

        binder.open(call, pod, node)
        self._world.timers.at(("bind", call), self._world.clock() + pause, try_again)

    def _bind_pending(self, call: int, pod: Pod, gang: Gang | None, node: str) -> None:
        world, parts = self._world, self._parts
        outcome = self._steer(gang, pod, CandidateNodes(world.nodes, [node]), binding=True) if gang else None
        if isinstance(outcome, Reason):
            world.emit(Answer(call, outcome.message))
            return
        parts.binder.open(call, pod, node)
        if gang and gang.reservation and outcome:
            gang.reservation.hold_call(pod.uid)
            parts.reconciler.review(gang)
        else:
            parts.lone.bind(pod, node)

    def _receive(self, raw: Raw) -> tuple[Pod, Pod | None, Gang | None]:
        pod, known = self._informer.offered(raw)
        return pod, known, self._settled_gang(known) if known else None

    def _settled_gang(self, pod: Pod) -> Gang | None:
        """The pod's gang, once all that has happened so far has been acted on."""
        world = self._world
        if not world.is_ours(pod):
            self._adopt(pod.scheduler)
        gang = world.gangs.of(pod.uid)
        if gang and gang.note_offer(pod.uid):
            world.review(gang)
        self._catch_up()
        if gang and gang in world.unreviewed:
            self._parts.reconciler.review(gang)
        return gang

    def _adopt(self, scheduler: str) -> None:
        """The scheduler beside us answers to this name, whatever our configuration says."""
        world = self._world
        log.warning("Also serving the scheduler name %r, which the configuration does not list", scheduler)
        world.scheduler_names.add(scheduler)
        world.gangs.sort_again()
        for gang in world.gangs:
            world.review(gang)
        for pod in world.cluster.pods.values():
            if pod.pending and pod.scheduler == scheduler:
                events.take_over(world, self._parts, pod)

    def _steer(self, gang: Gang, pod: Pod, offer: CandidateNodes, *, binding: bool = False) -> str | Reason | None:
        """The member's node, or why it has none. None if it goes as a lone pod does."""
        reservation = gang.reservation
        waiting = gang.reason or Reason(Code.QUEUED, f"{gang} is waiting for its turn to be planned")
        if gang.spec is None:
            return waiting
        if gang.started and self._parts.preempter.is_ending(gang):
            self._world.review_by(gang, self._world.clock() + 1)
            return Reason(Code.DISPLACED, f"{gang} is being evicted whole, so no member joins it alone")
        if gang.started and not (reservation and pod.uid in reservation.assigned):
            return waiting if any(pod.uid == member.uid for member in wanting_slots(gang)[0]) else None
        if pod.uid in gang.members.gated:
            return Reason(Code.SCHEDULING_GATED, f"pod {pod} is behind the scheduling gate {some_of(pod.gates)}")
        if reservation is None or reservation.hold.kind is HoldKind.PREEMPTING:
            return waiting
        return self._parts.steering.steer(gang, pod, offer, binding=binding)
