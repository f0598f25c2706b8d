"""A cluster in memory as the runtime's Backend, for snapshots and the demo."""

import asyncio
from collections.abc import Sequence

from extender.cluster.annotations import COMMIT, NOMINATED, REASON, STARTED, VICTIMS, WAKE
from extender.cluster.kinds import PODS, Kind, Raw
from extender.cluster.schema import FieldError
from extender.engine.effects import Outcome, Write
from extender.offline.defaults import with_defaults
from extender.offline.memory import MemoryCluster
from extender.runtime.backend import Sink

_WRITTEN_BY_US = {STARTED, REASON, VICTIMS, COMMIT, WAKE, NOMINATED}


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
        """The pod joins the cluster. People edit a request and send it again, so a pending pod can change."""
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
        if not joins or not metadata.get("name"):  # without a name it is only a question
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


def _as_sent(pod: Raw) -> tuple[object, ...]:
    metadata = pod["metadata"]
    theirs = {key: value for key, value in metadata.get("annotations", {}).items() if key not in _WRITTEN_BY_US}
    return pod["spec"], metadata.get("labels", {}), theirs
