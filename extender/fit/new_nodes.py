"""The Nodes of the user's files, as they would be once they have joined the cluster."""

from collections.abc import Iterator, Sequence

from extender.memory.defaults import with_defaults
from extender.objects import kinds
from extender.objects.kinds import Raw
from extender.objects.schema import FieldError
from extender.objects.selectors import HOSTNAME
from extender.objects.words import counted
from extender.workloads.templates import at

_KUBELETS_PODS = "110"


def joined(given: Raw, old: Raw | None) -> Raw:
    """Of a node that exists, what the file leaves out stays."""
    metadata, status = given["metadata"], at(given, "status")
    room = status.get("allocatable") or at(status, "capacity")
    if old is None:
        if not room:
            raise FieldError("is required, with the node's cpu, memory and devices", "status.allocatable")
        # The kubelet writes this label, so a copy of another node does not keep that one's.
        metadata = metadata | {"labels": at(metadata, "labels") | {HOSTNAME: metadata["name"]}}
        status = status | {"allocatable": {"pods": _KUBELETS_PODS} | room}
        return with_defaults(kinds.NODES, given | {"metadata": metadata, "status": status})
    marks = {key: at(old["metadata"], key) | at(metadata, key) for key in ("labels", "annotations")}
    return old | {
        "metadata": old["metadata"] | marks,
        "spec": at(old, "spec") | at(given, "spec"),
        "status": old["status"] | status | {"allocatable": old["status"]["allocatable"] | room},
    }


def notes_on(given: Sequence[Raw], existing: Sequence[Raw]) -> Iterator[str]:
    names = {raw["metadata"]["name"] for raw in given}
    changed = names.intersection(raw["metadata"]["name"] for raw in existing)
    if added := len(names - changed):
        yield f"with {counted(added, 'node')} added; what the cluster's DaemonSets would take there is not counted"
    if changed:
        yield f"with {counted(len(changed), 'node')} of the cluster changed as the files say"
