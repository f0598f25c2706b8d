"""AppGroups and the pods that belong to them, which NetworkOverhead and TopologicalSort both follow."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from extender.objects.kinds import Key, Kind, Raw
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason, some_of
from extender.objects.schema import FieldError
from extender.policies.base import Handle
from extender.policies.plugins.plugin import Plugin

GROUP_LABEL = "appgroup.diktyo.x-k8s.io"
WORKLOAD_LABEL = "appgroup.diktyo.x-k8s.io.workload"


class AppWorkload(NamedTuple):
    group: str
    selector: str


class Dependency(NamedTuple):
    selector: str
    max_cost: int


class AppGroup(NamedTuple):
    algorithm: str
    dependencies: Mapping[str, tuple[Dependency, ...]]  # every workload is a key, in the order written


def parse_app_group(raw: Raw) -> AppGroup:
    spec = raw.get("spec", {})
    dependencies: dict[str, tuple[Dependency, ...]] = {}
    for entry in spec.get("workloads", ()):
        selector = _selector(entry)
        more = (Dependency(_selector(each), each.get("maxNetworkCost", 0)) for each in entry.get("dependencies", ()))
        dependencies[selector] = (*dependencies.get(selector, ()), *more)
    for each in [dependency for many in dependencies.values() for dependency in many]:
        dependencies.setdefault(each.selector, ())
    return AppGroup(spec.get("topologySortingAlgorithm", ""), dependencies)


def _selector(entry: Raw) -> str:
    selector: str = entry.get("workload", {}).get("selector", "")
    if not selector:
        raise FieldError("a workload has no selector")
    return selector


class AppGroupAware(Plugin):
    def __init__(self, handle: Handle, namespaces: tuple[str, ...]) -> None:
        super().__init__(handle)
        self.namespaces = namespaces
        self.groups: dict[Key, AppGroup] = {}
        self.bound: dict[AppWorkload, dict[str, str]] = {}  # the node of each UID
        self.waiting: dict[AppWorkload, dict[str, float]] = {}  # since when, by UID

    def read_pod(self, raw: Raw) -> AppWorkload | None:
        labels = (raw.get("metadata") or {}).get("labels") or {}
        return AppWorkload(labels[GROUP_LABEL], labels.get(WORKLOAD_LABEL, "")) if labels.get(GROUP_LABEL) else None

    def concerns(self, pod: Pod) -> bool:
        return self.fact(pod) is not None

    def store(self, kind: Kind, key: Key, raw: Raw) -> None:
        self.groups[key] = parse_app_group(raw)

    def discard(self, kind: Kind, key: Key) -> None:
        self.groups.pop(key, None)

    def key_of_group(self, name: str) -> Key | None:
        """The first of that name in the configured namespaces; the pod's own namespace plays no part."""
        return next((key for namespace in self.namespaces if (key := (namespace, name)) in self.groups), None)

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        since = None
        if old and (workload := self.fact(old)):
            since = self.waiting.get(workload, {}).pop(old.uid, None)
            self.bound.get(workload, {}).pop(old.uid, None)
            for table in (self.bound, self.waiting):
                if not table.get(workload):
                    table.pop(workload, None)
        if new and (workload := self.fact(new)) and not new.terminating:
            if node := self.cluster.ledger.node_of(new.uid):
                self.bound.setdefault(workload, {})[new.uid] = node
            elif new.pending and not new.gates:
                # The API server's clock may be ahead of ours.
                self.waiting.setdefault(workload, {})[new.uid] = since or min(new.created, self.clock())

    def gaps(self, pod: Pod | None) -> Iterator[Reason]:
        missing, strangers = set(), set()
        for workload in [self.fact(pod)] if pod else (*self.bound, *self.waiting):
            if (key := self.key_of_group(workload.group)) is None:
                missing.add(workload.group)
            elif workload.selector not in self.groups[key].dependencies:
                strangers.add("/".join(workload))
        if missing:
            text = f"AppGroup {some_of(missing)} is missing from {self.searched}; its pods are placed without it"
            remedy = "Create it, or add its namespace to the policy's `namespaces`."
            yield self.note(Code.POLICY_DATA_MISSING, text, remedy)
        if strangers:
            text = f"workload {some_of(strangers)} is not in its AppGroup; its pods are placed without it"
            yield self.note(Code.POLICY_DATA_MISSING, text, f"Set the label {WORKLOAD_LABEL} to a workload's selector.")

    @property
    def searched(self) -> str:
        return f"namespace {some_of(self.namespaces)}"
