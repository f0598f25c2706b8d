"""An API server in memory, with the preconditions that the real one puts on our writes.

Objects are replaced and never altered, so a watch event that is delivered late still shows its own moment.
"""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from typing import Any

from extender.cluster.state import key_of
from extender.engine.effects import (
    DONE,
    Annotate,
    Bind,
    Create,
    Deallocate,
    Delete,
    Evict,
    Fence,
    Outcome,
    RecordEvent,
    Result,
    SetCondition,
    Ungate,
    Wake,
    Write,
    WriteStatus,
)
from extender.objects import annotations
from extender.objects.kinds import PODS, Key, Kind, Raw
from extender.objects.pods import format_time

_MOST_EVENTS = 10_000


def merged(target: Any, patch: Any) -> Any:
    """A JSON merge patch."""
    if not isinstance(patch, Mapping):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def with_condition(pod: Raw, condition: Raw) -> Raw:
    """A patch to the pod's status that keeps its conditions of other types."""
    others = (each for each in pod.get("status", {}).get("conditions", ()) if each["type"] != condition["type"])
    return {"conditions": [condition, *others]}


class MemoryCluster:
    def __init__(self, clock: Callable[[], float], *, eviction_grace: float = 0) -> None:
        """With a grace period an evicted pod is only marked, and stays until someone deletes it."""
        self.changes: deque[tuple[Kind, Raw, bool]] = deque()
        self.events: deque[RecordEvent] = deque(maxlen=_MOST_EVENTS)
        self.eviction_grace = eviction_grace
        self._clock = clock
        self._objects: defaultdict[Kind, dict[Key, Raw]] = defaultdict(dict)
        self._revision = 0

    def get(self, kind: Kind, namespace: str, name: str) -> Raw | None:
        return self._objects[kind].get((namespace if kind.namespaced else "", name))

    def objects(self, kind: Kind) -> list[Raw]:
        return list(self._objects[kind].values())

    def create(self, kind: Kind, raw: Raw) -> Raw:
        namespace, name = key_of(kind, raw)
        given = {key: value for key, value in raw["metadata"].items() if value}
        old = self.get(kind, namespace, name)
        if old and old["metadata"]["uid"] != given.get("uid"):
            self.delete(kind, namespace, name)
        defaults = {
            "uid": f"uid-{self._revision + 1}-{name}",
            "creationTimestamp": format_time(self._clock()),
        }
        if namespace:
            defaults["namespace"] = namespace
        return self._store(kind, {**raw, "metadata": defaults | given})

    def update(self, kind: Kind, namespace: str, name: str, patch: Mapping[str, Any]) -> Raw:
        old = self._objects[kind][namespace if kind.namespaced else "", name]
        new = merged(old, patch)
        return old if new == old else self._store(kind, new)

    def delete(self, kind: Kind, namespace: str, name: str, last_patch: Raw | None = None) -> None:
        """A watch may show an object's last change only with its deletion."""
        if raw := self._objects[kind].pop((namespace if kind.namespaced else "", name), None):
            if last_patch:
                self._revision += 1
                raw = merged(raw, {**last_patch, "metadata": {"resourceVersion": str(self._revision)}})
            self.changes.append((kind, raw, True))

    def terminate(self, namespace: str, name: str, grace: float = 30) -> None:
        """Begin a pod's graceful deletion."""
        self.update(PODS, namespace, name, {"metadata": {"deletionTimestamp": format_time(self._clock() + grace)}})

    def apply(self, write: Write) -> Outcome:
        target = write.target
        raw = self.get(target.kind, target.namespace, target.name)
        if isinstance(write, Create):
            if raw is None:
                self.create(target.kind, write.body)
            return DONE
        if raw is None or raw["metadata"]["uid"] != target.uid:
            return Outcome(Result.GONE, f"{target.kind.name} {target} does not exist")
        patch: Raw = {}
        match write:
            case Bind():
                return DONE if write.dry_run else self._bind(raw, write)
            case Fence():
                return Outcome(Result.DONE, node=self._store(PODS, raw)["spec"].get("nodeName", ""))
            case Wake():
                patch = {"metadata": {"annotations": write.annotations}}
                if write.nominate is not None:
                    patch["status"] = {"nominatedNodeName": write.nominate or None}
            case Ungate():
                gates = [gate for gate in raw["spec"].get("schedulingGates", ()) if gate["name"] != write.gate]
                patch = {"spec": {"schedulingGates": gates or None}}
            case Annotate():
                patch = {"metadata": {"annotations": write.annotations}}
            case SetCondition():
                patch = {
                    "status": with_condition(raw, {"type": write.type, "status": "True", "message": write.message})
                }
            case Deallocate() if write.version != raw["metadata"]["resourceVersion"]:
                return Outcome(Result.FAILED, "the claim has changed")
            case Deallocate():
                patch = {"status": dict.fromkeys(("allocation", "reservedFor", "devices"))}
            case Delete():
                self.delete(target.kind, target.namespace, target.name)
            case WriteStatus():
                patch = {"status": write.status}
            case RecordEvent():
                self.events.append(write)
            case Evict() if write.dry_run:
                pass
            case Evict() if not self.eviction_grace:
                self.delete(PODS, target.namespace, target.name)
            case Evict() if "deletionTimestamp" not in raw["metadata"] or write.grace is not None:
                self.terminate(target.namespace, target.name, min(self.eviction_grace, write.grace or math.inf))
        if patch:
            self.update(target.kind, target.namespace, target.name, patch)
        return DONE

    def _bind(self, pod: Raw, bind: Bind) -> Outcome:
        spec = pod.get("spec") or {}
        if node := spec.get("nodeName"):
            return DONE if node == bind.node else Outcome(Result.REFUSED, f"the pod is already on node {node}")
        if "deletionTimestamp" in pod["metadata"] or spec.get("schedulingGates"):
            return Outcome(Result.REFUSED, "the pod is being deleted, or has scheduling gates")
        if bind.version not in ("", version := pod["metadata"]["resourceVersion"]):
            return Outcome(Result.FAILED, "the pod has changed", version=version)
        deadline, consent = bind.terms
        if consent:
            condition = {"type": annotations.STARTED_INTERRUPTIBLE, "status": "True", "message": consent.message}
            pod = merged(pod, {"status": with_condition(pod, condition)})
        scheduled = {"type": "PodScheduled", "status": "True", "lastTransitionTime": format_time(self._clock())}
        patch = {
            "metadata": {"annotations": bind.annotations} if bind.annotations else {},
            "spec": {"nodeName": bind.node} | ({"activeDeadlineSeconds": deadline} if deadline else {}),
            "status": {**with_condition(pod, scheduled), "nominatedNodeName": None},
        }
        self.update(PODS, bind.target.namespace, bind.target.name, patch)
        return DONE

    def _store(self, kind: Kind, raw: Raw) -> Raw:
        self._revision += 1
        raw = {**raw, "metadata": {**raw["metadata"], "resourceVersion": str(self._revision)}}
        self._objects[kind][key_of(kind, raw)] = raw
        self.changes.append((kind, raw, False))
        return raw
