"""Has a namespace's waiting work looked at again when an order about it begins or ends."""

import math
from dataclasses import dataclass

from extender.engine.admit.lone import LoneWaiters
from extender.engine.env import Part
from extender.engine.interventions.expediting import Expediting
from extender.engine.interventions.holding import Holding
from extender.gangs.gang import Gang
from extender.objects.pods import Pod


@dataclass(eq=False)
class Following(Part):
    waiters: LoneWaiters
    holding: Holding
    expediting: Expediting

    def take_over(self) -> None:
        self._follow({each.namespace for each in self.cluster.interventions.in_force})

    def orders_changed(self) -> None:
        if self.work.active:
            self._follow(set())

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        pod = new or old
        if not (pod and self.work.active and self.cluster.interventions.concern(pod.namespace)):
            return
        before = self.expediting.counting(pod.namespace)
        self.expediting.count(old, was_in, -1)
        self.expediting.count(new, gang := self.gangs.of(pod.uid))
        if before != self.expediting.counting(pod.namespace):
            self._rank_anew({pod.namespace})
        if new and new.pending and gang and gang.booking and self.holding.is_held(new):  # as when it joins late
            self.holding.take_room_from_gang(gang)

    def _follow(self, namespaces: set[str]) -> None:
        interventions = self.cluster.interventions
        namespaces |= {each.namespace for each in interventions.enforce(self.timers.now())}
        if (soonest := min((each.until for each in interventions.in_force), default=math.inf)) < math.inf:
            self.timers.by("an order ends", soonest, self.orders_changed)
        if not namespaces:
            return
        self.expediting.forget(namespaces)
        for pod in [pod for pod in self.cluster.pods.values() if pod.namespace in namespaces]:
            self.expediting.count(pod, self.gangs.of(pod.uid))
            if pod.pending and self.gangs.is_ours(pod):
                if self.holding.is_held(pod):
                    self.waiters.placer.let_go(pod.uid)
                if self.lone.of(pod.uid):
                    self.waiters.consider(pod)  # it may no longer be like those that it waited with
        for gang in self.gangs:
            if gang.booking and gang.key.namespace in namespaces:
                self.holding.take_room_from_gang(gang)
        self._rank_anew(namespaces)

    def _rank_anew(self, namespaces: set[str]) -> None:
        for waiter in (*self.gangs, *self.lone):
            if (pod := waiter.example) and pod.namespace in namespaces:
                waiter.revision += 1
                self.work.reconcile(waiter)
