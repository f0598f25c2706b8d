"""What the kinds' modules are given, what they return, and what several operators do alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from extender.fit.apiserver.affinity import REQUIRED
from extender.fit.controllers import Maker, Origin
from extender.fit.templates import PodSet, at
from extender.gangs.grouping import gang_key
from extender.memory.objects import pod_group
from extender.objects.kinds import Kind, Raw
from extender.objects.pods import parse_pod
from extender.snapshot.snapshot import Snapshot


@dataclass(frozen=True)
class Given:
    """One object of the user's files, and what its operator could look up."""

    kind: Kind
    raw: Raw
    pod_sets: Sequence[PodSet]
    snapshot: Snapshot
    others: Sequence[tuple[Kind, Raw]]  # the files' objects that make no pods

    @property
    def origin(self) -> Origin:
        return Origin(self.kind, self.raw["metadata"]["namespace"], self.raw["metadata"]["name"])

    @property
    def annotations(self) -> dict[str, str]:
        return dict(at(self.raw, "metadata.annotations"))

    @property
    def declares_a_gang(self) -> bool:
        """Whether its templates do so themselves."""
        return any(gang_key(parse_pod({"metadata": at(each.template, "metadata")})) for each in self.pod_sets)

    def serves(self, kind: Kind) -> bool:
        return kind.resource not in self.snapshot.survey.absent

    def child(self, name: str, spec: Raw) -> Raw:
        return {"metadata": {"name": name, "namespace": self.origin.namespace}, "spec": spec}

    def pods(self, role: str, replicas: int, template: Raw, **traits: Any) -> Maker:
        """Pods that the object owns directly."""
        origin = self.origin
        raw = self.child(origin.name, {"replicas": replicas, "template": template})
        return Maker(origin, self.kind, raw, stem=f"{origin.name}-{role.lower()}", **traits)

    def group(self, kind: Kind, minimum: int, annotations: Mapping[str, str] | None = None, **spec: Any) -> Raw:
        name, namespace = self.origin.name, self.origin.namespace
        return pod_group(name, minimum, namespace=namespace, kind=kind, annotations=annotations, **spec)


@dataclass(slots=True)
class Expansion:
    workloads: list[Maker] = field(default_factory=list)
    objects: list[tuple[Kind, Raw]] = field(default_factory=list)  # what else it makes, such as a PodGroup
    notes: list[str] = field(default_factory=list)


def marked(
    template: Raw, labels: Mapping[str, str] | None = None, annotations: Mapping[str, str] | None = None, **spec: Any
) -> Raw:
    """The template with these added. Further keywords are fields of its spec."""
    metadata = at(template, "metadata")
    marks = {"labels": labels, "annotations": annotations}
    metadata = metadata | {section: {**at(metadata, section), **(added or {})} for section, added in marks.items()}
    return template | {"metadata": metadata, "spec": at(template, "spec") | spec}


def picked(given: Raw, *keys: str) -> Raw:
    return {key: given[key] for key in keys if key in given}


def exclusive(template: Raw, label: str, topology_key: str | None) -> Raw:
    """Exclusive topology: in one domain with the pods that have its value of the label, and with none that differ."""
    if not topology_key:
        return template
    value, affinity = template["metadata"]["labels"][label], dict(at(template, "spec.affinity"))
    same = [{"key": label, "operator": "In", "values": [value]}]
    other = [{"key": label, "operator": "Exists"}, {"key": label, "operator": "NotIn", "values": [value]}]
    for section, expressions in (("podAffinity", same), ("podAntiAffinity", other)):
        term = {"labelSelector": {"matchExpressions": expressions}, "topologyKey": topology_key}
        affinity[section] = at(affinity, section) | {REQUIRED: [*at(affinity, section).get(REQUIRED, ()), term]}
    return marked(template, affinity=affinity)


def on_node(spec: Raw, node: str) -> Raw:
    """The pod's required node affinity, narrowed to this node."""
    name = {"key": "metadata.name", "operator": "In", "values": [node]}
    terms = at(spec, f"affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms", [{}])
    pinned = [term | {"matchFields": [*term.get("matchFields", ()), name]} for term in terms]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": pinned}}}
