"""A cluster in memory as the runtime's Backend, for snapshots and the demo."""

import asyncio
from collections.abc import Sequence

from extender.cluster.kinds import PODS, Kind, Raw
from extender.engine.effects import Outcome, Write
from extender.offline.defaults import with_defaults
from extender.offline.memory import MemoryCluster
from extender.runtime.backend import Sink


class MemoryBackend:
    def __init__(self, cluster: MemoryCluster, scheduler_name: str = "gangway") -> None:
        self.cluster = cluster
        self._scheduler_name = scheduler_name
        self._kinds: frozenset[Kind] = frozenset()
        self._sink: Sink | None = None

    async def follow(self, kinds: Sequence[Kind], sink: Sink) -> None:
        self.cluster.changes.clear()
        self._kinds, self._sink = frozenset(kinds), sink
        for kind in kinds:
            sink.begin_list(kind)
            for raw in self.cluster.objects(kind):
                sink.put(kind, raw)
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
                (self._sink.delete if deleted else self._sink.put)(kind, raw)

    async def catch_up(self) -> None:
        self.deliver()

    async def write(self, write: Write) -> Outcome:
        outcome = self.cluster.apply(write)
        self.deliver()
        return outcome

    def offered(self, pod: Raw) -> Raw:
        """The pod joins the cluster. People edit a request and send it again, so a pending pod can change."""
        metadata = pod.get("metadata", {})
        if not metadata.get("name"):
            return with_defaults(PODS, pod)  # a question about no pod in particular
        namespace, name = metadata.get("namespace") or "default", metadata["name"]
        known = self.cluster.get(PODS, namespace, name)
        if known and (known["spec"].get("nodeName") or "spec" not in pod):
            return known
        spec = {"schedulerName": known["spec"]["schedulerName"] if known else self._scheduler_name}
        spec |= {key: value for key, value in pod.get("spec", {}).items() if key != "nodeName" and value != ""}
        pod = with_defaults(PODS, {**pod, "spec": spec})
        if known:
            if _is_same(pod, known):
                return known
            kept = {key: known["metadata"][key] for key in ("uid", "creationTimestamp")}
            pod["metadata"] = kept | {key: value for key, value in pod["metadata"].items() if value}
            self.cluster.delete(PODS, namespace, name)  # no real pod changes its spec, and the engine knows that
        stored = self.cluster.create(PODS, pod)
        self.deliver()
        return stored


def _is_same(offered: Raw, known: Raw) -> bool:
    def as_sent(pod: Raw) -> tuple[object, ...]:
        annotations = pod["metadata"].get("annotations", {})
        theirs = {key: value for key, value in annotations.items() if key not in _OUR_ANNOTATIONS}
        return pod["spec"], pod["metadata"].get("labels", {}), theirs

    return offered["metadata"].get("uid") in (None, "", known["metadata"]["uid"]) and as_sent(offered) == as_sent(known)


_OUR_ANNOTATIONS = {f"gangway.dev/{name}" for name in ("started", "reason", "victims", "commit", "wake", "nominated")}
