"""NVIDIA's ComputeDomain. It makes the claim template by which pods join it, each with its node's one channel."""

from extender.objects import kinds
from extender.objects.schema import FieldError
from extender.workloads.expansion import Expansion, Given
from extender.workloads.kind import WorkloadKind, kind_of
from extender.workloads.templates import at

_CHANNELS = "compute-domain-default-channel.nvidia.com"
_TEMPLATE_NAME = "spec.channel.resourceClaimTemplate.name"


def _expand(given: Given) -> Expansion:
    if not (name := at(given.raw, _TEMPLATE_NAME)):
        raise FieldError("is required", _TEMPLATE_NAME)
    request = {"name": "channel", "exactly": {"deviceClassName": _CHANNELS}}
    template = given.child(name, {"spec": {"devices": {"requests": [request]}}})
    notes = [f"{given.origin}: the daemon that its driver starts on each of its nodes is not counted"]
    if (nodes := at(given.raw, "spec.numNodes", 0)) > 1:
        notes.append(f"{given.origin}: the driver may hold back its pods' containers until {nodes} nodes have joined")
    return Expansion(objects=[(kinds.CLAIM_TEMPLATES, template)], notes=notes)


KIND = WorkloadKind(
    kind_of("ComputeDomain", "resource.nvidia.com", "v1beta1"),
    owns_pods=False,
    expand=_expand,
    fields={"numNodes": int, "channel": {"resourceClaimTemplate": {"name": str}}},
)
