"""Remembers on which nodes each piece of work has failed, so that its next pods go elsewhere."""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass

from extender.cluster.suspicion import DAY
from extender.engine.env import Part
from extender.engine.faults.witnesses import Witnesses
from extender.engine.preemption.rollouts import workload_of
from extender.gangs.gang import Gang
from extender.gangs.grouping import GangKey
from extender.objects.pods import Pod
from extender.objects.troubles import Ailment

_MOST_NODES = 8  # work that has failed on more has a fault of its own
_MOST_WORK = 20_000
_KNOCK_ON_SECONDS = 120  # when one member fails, the others follow


@dataclass(eq=False)
class Retries(Part):
    witnesses: Witnesses

    def __post_init__(self) -> None:
        self._failed_on: OrderedDict[Hashable, dict[str, float]] = OrderedDict()

    def nodes_to_avoid(self, pod: Pod, gang: Gang | None) -> list[str]:
        """The latest last. A kubelet that has rejected one pod of a namespace is avoided by all of them."""
        if not self._failed_on:
            return []
        failed = self._failed_on.get(pod.namespace, {}) | self._failed_on.get(
            _work(pod, gang.key if gang else None), {}
        )
        since = self.timers.now() - DAY
        return sorted((node for node, at in failed.items() if at > since), key=failed.__getitem__)

    def pod_reported(self, old: Pod | None, pod: Pod, key: GangKey | None) -> None:
        is_news = old is not None and self.work.active
        if pod.phase == "Succeeded" and is_news:
            self.witnesses.succeeded(pod)
        if not has_just_failed(old, pod):
            return
        trouble = pod.trouble
        at = self.timers.now() if old else (trouble and trouble.at) or pod.started or pod.created
        if trouble and trouble.ailment is Ailment.REJECTED:
            self._note(pod.namespace if trouble.is_the_nodes else _work(pod, key), pod.node, at)
            if is_news:
                self.witnesses.rejected(pod, trouble)
        elif not (trouble and trouble.is_the_pods) and not (key and self._is_knock_on(pod, key, at)):
            self._note(_work(pod, key), pod.node, at)
            if is_news:
                self.witnesses.failed(pod)

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        """A pod that never ran does not fail. Somebody gives up on it."""
        if old and old.node and not old.finished and not old.terminating and (new is None or new.terminating):
            is_late = was_in and was_in.degraded and any(pod.uid == old.uid for pod in was_in.degraded.stalled)
            if is_late or (old.trouble and not was_in):
                self._note(_work(old, was_in.key if was_in else None), old.node, self.timers.now())

    def _is_knock_on(self, pod: Pod, key: GangKey, at: float) -> bool:
        gang = self.gangs.of(pod.uid)
        if gang and gang.degraded and gang.degraded.stranded:
            return True
        failed = self._failed_on.get(_work(pod, key), {})
        for node, when in list(failed.items()):
            if at < when < at + _KNOCK_ON_SECONDS:  # a list comes in any order
                del failed[node]
        return any(max(pod.started, at - _KNOCK_ON_SECONDS) <= when <= at for when in failed.values())

    def _note(self, work: Hashable, node: str, at: float) -> None:
        failed = self._failed_on.setdefault(work, {})
        failed[node] = max(at, failed.get(node, 0))
        if len(failed) > _MOST_NODES:
            del failed[min(failed, key=failed.__getitem__)]
        self._failed_on.move_to_end(work)
        if len(self._failed_on) > _MOST_WORK:
            self._failed_on.popitem(last=False)


def has_just_failed(old: Pod | None, pod: Pod) -> bool:
    """Or a container of it has been restarted. Not a pod that somebody has stopped."""
    if not pod.node or pod.terminating or pod.disrupted or (old and old.finished):
        return False
    return pod.phase == "Failed" or (old is not None and pod.restarts > old.restarts)


def _work(pod: Pod, key: GangKey | None) -> Hashable:
    """By name, so that work which is submitted again is a retry as well."""
    return (pod.namespace, key.name if key else workload_of(pod) or pod.name)
