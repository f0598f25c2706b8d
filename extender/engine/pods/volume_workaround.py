"""Pods that the scheduler fails before it calls us, because their volume lists a host that is no node's name.

Older schedulers take a volume's hostnames for node names, and give up with "nodeinfo not found" at the first that
is not one. A nominated node is tried before that list is read.
"""

from collections import Counter

from extender.cluster.pods import Pod
from extender.cluster.state import Cluster
from extender.engine.effects import RecordEvent
from extender.engine.pods.placement import LonePods
from extender.engine.world import World
from extender.engine.writes.nominator import Nominator

_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 60


def stray_hostnames(cluster: Cluster, pod: Pod) -> set[str]:
    return {name for name in cluster.volumes.needs(pod).hostnames if name not in cluster.nodes.index}


class VolumeWorkaround:
    def __init__(self, world: World, lone: LonePods, nominator: Nominator) -> None:
        self._world, self._lone, self._nominator = world, lone, nominator
        self._tries: Counter[str] = Counter()
        self._told: set[str] = set()

    def consider(self, pod: Pod) -> None:
        if pod.pvcs and pod.last_failure is not None:
            # A gang's member needs no rescue of its own: it is nominated on its way to its seat.
            if pod.nominated_by_us and "nodeinfo not found" in pod.last_failure:
                self._tell(pod, pod.nominated)
            pause = min(_FIRST_PAUSE_SECONDS * 2 ** min(self._tries[pod.uid], 10), _LONGEST_PAUSE_SECONDS)
            self._world.timers.by(("rescue", pod.uid), self._world.clock() + pause, lambda: self._try(pod.uid))

    def forget(self, uid: str) -> None:
        self._tries.pop(uid, None)
        self._told.discard(uid)
        self._world.timers.cancel(("rescue", uid))

    def _try(self, uid: str) -> None:
        world = self._world
        pod, gang = world.cluster.pods[uid], world.gangs.of(uid)
        if not stray_hostnames(world.cluster, pod) or world.ledger.node_of(uid) or (gang and not gang.started):
            return
        self._tries[uid] += 1
        self.consider(pod)
        has_slot = gang and gang.reservation and uid in gang.reservation.assigned
        if pod.nominated or has_slot or not (node := self._lone.best_node(pod, self._lone.usable(pod))):
            return
        self._nominator.wake(pod, node)
        self._tell(pod, node)

    def _tell(self, pod: Pod, node: str) -> None:
        if pod.uid not in self._told and (strays := stray_hostnames(self._world.cluster, pod)):
            self._told.add(pod.uid)
            text = f"Nominated node {node}: the pod's volume lists the host {min(strays)}, which is no node's name"
            self._world.emit(RecordEvent(pod.ref, "VolumeNodeNominated", text))
