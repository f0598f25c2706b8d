"""Keeps ProvisioningRequests, their templates and their consumers' annotations as the gangs that ask want them.

Each pass compares what is wanted with what the watch shows, so a write that was lost, also to a kill, is made again.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from extender.engine.autoscaling.orders import NAME_PREFIX, Order
from extender.engine.effects import Annotate, Create, Delete, Outcome, Result, Write
from extender.engine.env import Part
from extender.objects import annotations, kinds
from extender.objects.kinds import Key, Kind, Raw, Ref
from extender.objects.pods import Pod
from extender.objects.provisioning import Made

_REPEAT_SECONDS = 5
_TAKEOVER_SECONDS = 15  # for the queue to come to a gang that asked under the last leader


@dataclass(eq=False)
class Provisioner(Part):
    def __post_init__(self) -> None:
        self.consumers: set[str] = set()  # the pods that name a request of ours
        self._wanted: set[Ref] = set()
        self._unwanted: dict[Ref, float] = {}  # when each is to go
        self._sent: dict[tuple[type, Ref], tuple[float, object]] = {}  # when, and what

    def reset(self) -> None:
        for table in (self._wanted, self._unwanted, self._sent):
            table.clear()

    def note_pod(self, uid: str, pod: Pod | None) -> bool:
        """Whether it is a consumer."""
        if (
            pod
            and pod.annotations.get(annotations.CONSUMES_REQUEST, "").startswith(NAME_PREFIX)
            and self.gangs.is_ours(pod)
        ):
            self.consumers.add(uid)
            return True
        self.consumers.discard(uid)
        return False

    @property
    def can_read(self) -> bool:
        return self.cluster.unread.isdisjoint(kinds.PROVISIONING_KINDS)

    def found(self, kind: Kind, key: Key) -> Made | None:
        """Not one that is on its way out."""
        made = self.cluster.made[kind].get(key)
        return made if made and self._unwanted.get(made.ref, math.inf) > self.timers.now() else None

    def sync(self, orders: Sequence[Order]) -> bool:
        """Whether anything is left to be done later."""
        now, wanted = self.timers.now(), set[Ref]()
        self._sent = {what: sent for what, sent in self._sent.items() if now < sent[0] + _REPEAT_SECONDS}
        for order in orders:
            wanted.update(self._make(order))
        unwanted, pods = {}, self.cluster.pods
        made = (each.ref for table in self.cluster.made.values() for each in table.values() if each.ours)
        for ref in (*made, *(pods[uid].ref for uid in sorted(self.consumers))):
            if ref not in wanted:
                unwanted[ref] = self._unwanted.get(ref, now if ref in self._wanted else now + _TAKEOVER_SECONDS)
                if unwanted[ref] <= now:
                    self._send(Annotate(ref, _consuming(None, None)) if ref.kind == kinds.PODS else Delete(ref))
        self._wanted, self._unwanted = wanted, unwanted
        return bool(unwanted)

    def _make(self, order: Order) -> list[Ref]:
        """Returns what exists of the order. Templates come first: a request that lacks one fails for good."""
        namespace, name = order.key
        pods = [pod for uid in order.members if (pod := self.cluster.pods.get(uid)) and pod.pending]
        for pod in pods:
            if pod.annotations.get(annotations.CONSUMES_REQUEST) != name:
                self._send(Annotate(pod.ref, _consuming(name, self.config.autoscaling.provisioning_class)))
        request = self.found(kinds.PROVISIONING_REQUESTS, order.key)
        names = request.templates if request else order.templates
        templates = {each: self.found(kinds.POD_TEMPLATES, (namespace, each)) for each in names}
        if request is None and not order.seen and self.can_read:
            for each in (each for each, made in templates.items() if made is None):
                self._create(kinds.POD_TEMPLATES, order.templates[each], order)
            if all(templates.values()) and order.adds_up(self.cluster.pods):
                self._create(kinds.PROVISIONING_REQUESTS, order.request, order)
        return [each.ref for each in (*pods, request, *templates.values()) if each]

    def _create(self, kind: Kind, raw: Raw, order: Order) -> None:
        key = (order.key[0], raw["metadata"]["name"])
        if key not in self.cluster.made[kind]:  # else a namesake has yet to go
            self._send(Create(Ref(kind, *key, ""), raw), order)

    def _send(self, write: Write, order: Order | None = None) -> None:
        def finished(outcome: Outcome) -> None:
            if order and outcome.result in (Result.REFUSED, Result.GONE):
                order.refusal = outcome.message

        what, content = (type(write), write.target), write.annotations if isinstance(write, Annotate) else order
        if what not in self._sent or self._sent[what][1] != content:
            self._sent[what] = (self.timers.now(), content)
            self.outbox.write(write, finished)


def _consuming(request: str | None, provisioning_class: str | None) -> dict[str, str | None]:
    """Cluster Autoscaler buys nothing for a pod that has these, even if the request is gone."""
    return {annotations.CONSUMES_REQUEST: request, annotations.PROVISIONING_CLASS: provisioning_class}
