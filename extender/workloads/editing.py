"""What operators do to a pod template. Each function returns a copy."""

from collections.abc import Mapping
from typing import Any

from extender.objects.kinds import Raw
from extender.workloads.templates import at

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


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
