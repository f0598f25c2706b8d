"""Pods that the scheduler fails before it calls us, because their volume lists a host that is no node's name.

Older schedulers take a volume's hostnames for node names, and give up with "nodeinfo not found" at the first that
is not one. A nominated node is tried before that list is read.
"""

from collections import Counter
from dataclasses import dataclass

from extender.engine.effects import RecordEvent
from extender.engine.env import Part
from extender.engine.pods.placement import Placer
from extender.engine.writes.nominator import Nominator
from extender.gangs.attempt import backoff
from extender.objects.pods import Pod

_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 60


@dataclass(eq=False)
class VolumeWorkaround(Part):
    nominator: Nominator
    placer: Placer

    def __post_init__(self) -> None:
        self._tries: Counter[str] = Counter()
        self._told: set[str] = set()

    def consider(self, pod: Pod) -> None:
        if pod.pvcs and pod.last_failure is not None:
            # A gang's member needs no rescue of its own: it is nominated on its way to its slot.
            if pod.nominated_by_us and "nodeinfo not found" in pod.last_failure:
                self._tell(pod, pod.nominated)
            pause = backoff(self._tries[pod.uid], _FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
            self.timers.by(("rescue", pod.uid), self.timers.now() + pause, lambda: self._try(pod.uid), pod.uid)

    def forget(self, uid: str) -> None:
        self._tries.pop(uid, None)
        self._told.discard(uid)
        self.timers.cancel(("rescue", uid))

    def _try(self, uid: str) -> None:
        pod, gang = self.cluster.pods[uid], self.gangs.of(uid)
        if not self.cluster.stray_hostnames(pod) or self.cluster.ledger.node_of(uid) or (gang and not gang.started):
            return
        self._tries[uid] += 1
        self.consider(pod)
        has_slot = gang and uid in gang.assigned
        if has_slot or (pod.nominated and not pod.nominated_by_us):
            return
        usable, row = self.placer.usable(pod), self.cluster.nodes.index.get(pod.nominated)
        if row is not None and usable[row]:
            return
        if node := self.placer.best_node(pod, usable):
            self.nominator.wake(pod, node)
            self._tell(pod, node)
        else:
            self.nominator.withdraw(pod)  # or it would keep others off room that it cannot use

    def _tell(self, pod: Pod, node: str) -> None:
        if pod.uid not in self._told and (strays := self.cluster.stray_hostnames(pod)):
            self._told.add(pod.uid)
            text = f"Nominated node {node}: the pod's volume lists the host {min(strays)}, which is no node's name"
            self.outbox.emit(RecordEvent(pod.ref, "VolumeNodeNominated", text))
