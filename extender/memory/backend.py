"""The service on a cluster in memory, for snapshots and the demo. A pod joins that cluster by being sent to filter."""

import asyncio
from collections.abc import Callable, Sequence

from extender.config import Config
from extender.engine.effects import Outcome, Write
from extender.engine.filter_result import FilterResult
from extender.memory.api import MemoryCluster
from extender.memory.defaults import with_defaults
from extender.objects.annotations import COMMIT, NOMINATED, REASON, STARTED, VICTIMS, WAKE
from extender.objects.kinds import PODS, Kind, Raw, Ref
from extender.objects.schema import FieldError
from extender.runtime.backend import Sink
from extender.runtime.service import Service, clock

_WRITTEN_BY_US = {STARTED, REASON, VICTIMS, COMMIT, WAKE, NOMINATED}
_MOST_STEPS_BEFORE_FILTER = 1000


class MemoryBackend:
    def __init__(self, cluster: MemoryCluster, scheduler_name: str = "gangway") -> None:
        self.cluster = cluster
        self._scheduler_name = scheduler_name
        self._kinds: frozenset[Kind] = frozenset()
        self._sink: Sink | None = None
        self._names_by_uid: dict[str, tuple[str, str]] = {}

    async def follow(self, kinds: Sequence[Kind], sink: Sink) -> None:
        self.cluster.changes.clear()
        self._kinds, self._sink = frozenset(kinds), sink
        for kind in kinds:
            sink.begin_list(kind)
            for raw in self.cluster.objects(kind):
                self._pass_on(sink, kind, raw, deleted=False)
            sink.end_list(kind)
        while True:
            await asyncio.sleep(1)
            self.deliver()
            for kind in kinds:
                sink.heard(kind)

    def deliver(self) -> None:
        """Pass on the cluster's changes now."""
        while self._sink and self.cluster.changes:
            kind, raw, deleted = self.cluster.changes.popleft()
            if kind in self._kinds:
                self._pass_on(self._sink, kind, raw, deleted)

    def _pass_on(self, sink: Sink, kind: Kind, raw: Raw, deleted: bool) -> None:
        metadata = raw["metadata"]
        if deleted:
            self._names_by_uid.pop(metadata["uid"], None)
            sink.delete(kind, raw)
            return
        if kind is PODS:
            self._names_by_uid[metadata["uid"]] = (metadata["namespace"], metadata["name"])
        sink.put(kind, raw)

    async def catch_up(self) -> None:
        self.deliver()

    async def write(self, write: Write) -> Outcome:
        outcome = self.cluster.apply(write)
        self.deliver()
        return outcome

    def offered(self, pod: Raw, joins: bool = True) -> Raw:
        """Fill in a hand-written pod's defaults and, with `joins`, store it. Returns the pod as stored.

        People edit a request and send it again, so a pending pod can change.
        """
        metadata = pod.get("metadata", {})
        key = (metadata.get("namespace") or "default", metadata.get("name", ""))
        known = self.cluster.get(PODS, *key)
        if known and (known["spec"].get("nodeName") or "spec" not in pod):
            return known
        spec = {"schedulerName": known["spec"]["schedulerName"] if known else self._scheduler_name}
        spec |= {field: value for field, value in pod.get("spec", {}).items() if field != "nodeName" and value != ""}
        pod = with_defaults(PODS, {**pod, "spec": spec})
        uid = metadata.get("uid")
        if known and uid in (None, "", known["metadata"]["uid"]) and _as_sent(pod) == _as_sent(known):
            return known
        if not joins or not metadata.get("name"):  # a pod with no name cannot be stored
            return pod
        if (owner := self._names_by_uid.get(uid or "", key)) != key:
            raise FieldError(f"belongs to pod {'/'.join(owner)}; change it or leave it out", "Pod.metadata.uid")
        if known:
            kept = {field: known["metadata"][field] for field in ("uid", "creationTimestamp")}
            pod["metadata"] = kept | {field: value for field, value in pod["metadata"].items() if value}
            self.cluster.delete(PODS, *key)  # no real pod changes its spec, and the engine relies on that
        stored = self.cluster.create(PODS, pod)
        self.deliver()
        return stored


class MemoryService(Service):
    def __init__(
        self, config: Config, backend: MemoryBackend, max_open_binds: int, clock: Callable[[], float] = clock
    ) -> None:
        super().__init__(config, backend, max_open_binds=max_open_binds, clock=clock)
        self._memory = backend

    def filter(self, pod: Raw, names: list[str]) -> FilterResult:
        stored = self._memory.offered(pod)
        # On a real cluster the watch shows a pod first, and the engine has planned its gang by the time of this call.
        for _ in range(_MOST_STEPS_BEFORE_FILTER):
            if not self._step():
                break
        return super().filter(stored, names)

    def prioritize(self, pod: Raw, names: list[str]) -> tuple[list[str], list[int]]:
        return super().prioritize(self._memory.offered(pod, joins=False), names)

    def preempt(self, pod: Raw, victims: dict[str, list[str]]) -> dict[str, list[str]]:
        return super().preempt(self._memory.offered(pod, joins=False), victims)

    def _pods_to_fence(self) -> list[Ref]:
        return []  # no other process has ever written to this cluster


def _as_sent(pod: Raw) -> tuple[object, ...]:
    metadata = pod["metadata"]
    theirs = {key: value for key, value in metadata.get("annotations", {}).items() if key not in _WRITTEN_BY_US}
    return pod["spec"], metadata.get("labels", {}), theirs
