"""What a kind's module is given when `fit` asks what an object would make, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from extender.objects import kinds
from extender.objects.kinds import Kind, Raw
from extender.workloads.makers import Maker, Origin
from extender.workloads.templates import PodSet, at

POD_GROUP_LABEL = "scheduling.x-k8s.io/pod-group"
VOLCANO = "volcano"  # the scheduler's name


class Surroundings(Protocol):
    """What an operator could look up: the cluster, with the user's files over it."""

    @property
    def scheduler_names(self) -> Sequence[str]:
        """Gangway's."""

    @property
    def minor_version(self) -> int | None: ...

    def serves(self, kind: Kind) -> bool: ...

    def sees(self, kind: Kind, namespace: str) -> bool: ...

    def find(self, kind: Kind, namespace: str, name: str) -> Raw | None: ...

    def nodes_for(self, template: Raw) -> list[str]:
        """Those that its selector, affinity and tolerations allow."""

    def declares_a_gang(self, template: Raw) -> bool: ...


@dataclass(frozen=True)
class Given:
    """An object of the user's files, which is then the origin, or one that the origin would make."""

    origin: Origin
    kind: Kind
    raw: Raw
    pod_sets: Sequence[PodSet]
    around: Surroundings

    @property
    def name(self) -> str:
        return str(self.raw["metadata"]["name"])

    @property
    def labels(self) -> dict[str, str]:
        return dict(at(self.raw, "metadata.labels"))

    @property
    def annotations(self) -> dict[str, str]:
        return dict(at(self.raw, "metadata.annotations"))

    @property
    def can_use_volcano(self) -> bool:
        """Whether an operator that is set up for Volcano would hand its pods to Gangway."""
        return VOLCANO in self.around.scheduler_names and self.around.serves(kinds.VOLCANO_POD_GROUPS)

    def child(self, name: str, spec: Raw, **metadata: Any) -> Raw:
        return {"metadata": {"name": name, "namespace": self.origin.namespace, **metadata}, "spec": spec}

    def pods(self, role: str, replicas: int, template: Raw, **traits: Any) -> Maker:
        """Pods that the object owns directly."""
        raw = self.child(self.name, {"replicas": replicas, "template": template})
        return Maker(self.origin, self.kind, raw, stem=f"{self.name}-{role.lower()}", **traits)

    def group(
        self, kind: Kind, minimum: int, annotations: Mapping[str, str] | None = None, *, name: str = "", **spec: Any
    ) -> tuple[Kind, Raw]:
        """A PodGroup, by default of the object's name. Further keywords are fields of its spec."""
        group = self.child(name or self.name, {"minMember": minimum, **spec}, annotations=dict(annotations or {}))
        return kind, {"apiVersion": kind.api_version, "kind": kind.name, **group}


@dataclass(slots=True)
class Expansion:
    workloads: list[Maker] = field(default_factory=list)
    objects: list[tuple[Kind, Raw]] = field(default_factory=list)  # what else it makes, such as a PodGroup
    notes: list[str] = field(default_factory=list)
    doubts: list[tuple[str, str]] = field(default_factory=list)  # why it may not start with room for it, and a remedy
    keys_read: set[str] = field(default_factory=set)  # other schedulers' labels and annotations on the object itself

    def add(self, more: "Expansion") -> "Expansion":
        self.workloads += more.workloads
        self.objects += more.objects
        self.notes += more.notes
        self.doubts += more.doubts
        self.keys_read |= more.keys_read
        return self
