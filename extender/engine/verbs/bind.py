"""Bind: a member's call is held until its gang commits, and a lone pod is bound at once."""

from dataclasses import dataclass

from extender.engine.effects import Answer
from extender.engine.env import Part
from extender.engine.holds.booker import Booker
from extender.engine.informer import Informer
from extender.engine.permit.commit import Committer
from extender.engine.pods.candidate_nodes import UNKNOWN_NODE, CandidateNodes
from extender.engine.pods.placement import Placer
from extender.engine.reconcile.reconciler import Reconciler
from extender.engine.verbs.members import MemberCalls
from extender.engine.writes.binder import Binder, bound_elsewhere, gone
from extender.gangs.gang import Gang
from extender.objects.pods import Pod
from extender.objects.reasons import Reason


@dataclass(eq=False)
class BindVerb(Part):
    binder: Binder
    placer: Placer
    booker: Booker
    committer: Committer
    informer: Informer
    reconciler: Reconciler
    member_calls: MemberCalls

    def bind(self, call: int, namespace: str, name: str, uid: str, node: str, waited: float = 0) -> None:
        pod = self.cluster.pods.get(uid) if uid else self.cluster.pod_named(namespace or "default", name)
        if pod is None or (pod.namespace, pod.name) != (namespace or "default", name):
            self.outbox.emit(Answer(call, gone(f"{namespace}/{name}").message))
            return
        placed_on = pod.node or self.cluster.ledger.node_of(pod.uid)
        if pod.node == node:
            self.outbox.emit(Answer(call))
        elif placed_on == node:
            self.binder.open(call, pod, node)
        elif refusal := bound_elsewhere(pod, placed_on) if placed_on else self._unbindable(pod, node):
            self.binder.turn_away(call, pod.uid, refusal)
        elif (
            (gang := self.member_calls.settled_gang(pod))
            and gang.started
            and not self.informer.has_caught_up_with(pod.uid)
        ):
            self._await_watch(call, pod, node, waited)
        else:
            self._bind_pending(call, pod, gang, node)

    def call_dropped(self, call: int) -> None:
        uid = self.binder.drop(call)
        if uid and (gang := self.gangs.of(uid)):
            self.booker.hang_up(gang, uid)
            self.work.reconcile(gang)

    def _unbindable(self, pod: Pod, node: str) -> Reason | None:
        if not pod.pending:
            return gone(pod)
        return None if node in self.cluster.nodes.index else UNKNOWN_NODE

    def _await_watch(self, call: int, pod: Pod, node: str, waited: float) -> None:
        """What looks like a replacement may be the first pod of a restarted job whose end we have yet to see."""
        binder, pause = self.binder, min(max(waited, 0.01), 1)

        def try_again() -> None:
            if binder.is_waiting(call):
                binder.drop(call)
                self.bind(call, pod.namespace, pod.name, pod.uid, node, waited + pause)

        binder.open(call, pod, node)
        self.timers.at(("bind", call), self.timers.now() + pause, try_again, pod.uid)

    def _bind_pending(self, call: int, pod: Pod, gang: Gang | None, node: str) -> None:
        outcome = self.member_calls.route(gang, pod, CandidateNodes(self.cluster.nodes, [node]), binding=True)
        if isinstance(outcome, Reason):
            self.binder.turn_away(call, pod.uid, outcome)
            return
        self.binder.open(call, pod, node)
        if gang and gang.booking and outcome:
            self.committer.hold(gang, gang.booking, pod)
            self.reconciler.reconcile(gang)
        else:
            self.placer.bind(pod, node)
