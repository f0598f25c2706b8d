"""Open bind calls, and the Bindings that answer them. A call gets a success only if its pod is on its node."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from extender.cluster.discretion import told_in
from extender.engine.effects import Answer, Bind, Outcome, Result, Write
from extender.engine.env import Part
from extender.ledger.holds import Hold
from extender.objects.pods import Pod
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason
from extender.objects.remedies import (
    any_of,
    by_administrator,
)


def gone(pod: object) -> Reason:
    return Reason(Code.POD_GONE, f"pod {pod} does not exist with that UID, has ended, or is being deleted")


def bind_failed(pod: Pod, node: str, message: str) -> Reason:
    text = f"the API server did not bind pod {pod} to {node}: {message}"
    return Reason(
        Code.BIND_FAILED,
        text,
        NODES_WOULD_NOT_HELP,
        any_of(by_administrator("look at the API server and its admission policies")),
    )


def bound_elsewhere(pod: Pod, node: str) -> Reason:
    return Reason(Code.ALREADY_BOUND, f"pod {pod} is already bound to node {node}")


@dataclass(eq=False)
class Binder(Part):
    store: Callable[[Pod], None]  # so that a bound pod is known before the watch shows it

    def __post_init__(self) -> None:
        self._calls: dict[str, dict[int, str]] = {}  # by UID: each call and the node that it names
        self._callers: dict[int, str] = {}
        self.writing: set[str] = set()
        self.on_refusal: list[Callable[[str], None]] = []  # each is told the pod's UID

    def __len__(self) -> int:
        return len(self._callers)

    def is_waiting(self, call: int) -> bool:
        return call in self._callers and self._callers[call] not in self.writing

    def open(self, call: int, pod: Pod, node: str) -> None:
        self._calls.setdefault(pod.uid, {})[call] = node
        self._callers[call] = pod.uid

    def drop(self, call: int) -> str | None:
        """The pod's UID, if that was its last open call."""
        uid = self._callers.pop(call, None)
        if uid is None:
            return None
        del self._calls[uid][call]
        if self._calls[uid]:
            return None
        del self._calls[uid]
        return uid

    def refuse(self, uid: str, reason: Reason) -> None:
        """Calls whose Binding is on its way stay open: only its outcome can say what happened."""
        if uid in self._calls and uid not in self.writing:
            self._answer(uid, lambda _: self._told(uid, reason))
            self._tell_of_refusal(uid)

    def turn_away(self, call: int, uid: str, reason: Reason) -> None:
        """Refuse a call that has just come."""
        self.outbox.emit(Answer(call, self._told(uid, reason)))
        self._tell_of_refusal(uid)

    def refuse_all(self, reason: Reason) -> None:
        for uid in list(self._calls):
            self.refuse(uid, reason)

    def settle(self, pod: Pod) -> None:
        """The pod is no longer pending."""
        if not pod.node:
            self.refuse(pod.uid, gone(pod))
        else:
            self._confirm(pod, pod.node)

    def write(
        self,
        pod: Pod,
        node: str,
        then: Callable[[Outcome, Reason | None], None],
        marks: Mapping[str, str] | None = None,
        *,
        commit: bool = False,
        lenders: Sequence[Hold] = (),
    ) -> None:
        """The pod counts on the node from now on. `then` is told the failure, if there is one."""

        def finish(outcome: Outcome) -> None:
            self.writing.remove(pod.uid)
            current = self.cluster.pods.get(pod.uid)
            failure = None
            if outcome.result is Result.DONE or (current and current.node == node):
                self._confirm(pod, node)
                if current and not current.node:
                    marked = {**current.annotations, **(marks or {})}
                    self.store(replace(current, node=node, annotations=marked, consent=terms.consent))
            else:
                failure = bind_failed(pod, node, outcome.message)
                self.refuse(pod.uid, failure)
                if not (current and current.node):
                    self.cluster.ledger.unplace(pod.uid)
                    if current:
                        self.policies.pod_changed(current, current)
            then(outcome, failure)

        self.writing.add(pod.uid)
        terms = self.hooks.terms(pod, node, lenders)
        self.cluster.ledger.place(replace(pod, consent=terms.consent) if terms.consent else pod, node)
        self.policies.pod_changed(pod, pod)
        self.outbox.write(Bind(pod.ref, node, marks or {}, commit, terms=terms), finish)

    def withdrawal(self, write: Write) -> Outcome | None:
        """Asked just before a write is sent. Once its call has ended, the scheduler may free the pod's devices."""
        if not isinstance(write, Bind) or write.dry_run or write.target.uid in self._calls:
            return None
        cluster, pod = self.cluster, self.cluster.pods.get(write.target.uid)
        if pod is None or not pod.pending:
            return None
        room, row = cluster.ledger.unused_room(), cluster.nodes.row(write.node)
        has_claims = cluster.dra.concerns(pod) or any(room.column_on(row, name) for name, _ in pod.requests)
        return Outcome(Result.FAILED, "the scheduler's call ended first") if has_claims else None

    def _told(self, uid: str, reason: Reason) -> str:
        pod = self.cluster.pods.get(uid)
        return told_in(self.cluster, pod.namespace if pod else "", reason.message)

    def _tell_of_refusal(self, uid: str) -> None:
        for listener in self.on_refusal:
            listener(uid)

    def _confirm(self, pod: Pod, node: str) -> None:
        self._answer(pod.uid, lambda asked_for: "" if asked_for == node else bound_elsewhere(pod, node).message)

    def _answer(self, uid: str, error_for: Callable[[str], str]) -> None:
        for call, node in self._calls.pop(uid, {}).items():
            del self._callers[call]
            self.outbox.emit(Answer(call, error_for(node)))
