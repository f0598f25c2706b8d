"""The ProvisioningRequests and PodTemplates that Gangway has made, and what the autoscaler has answered."""

from enum import Enum, auto
from typing import NamedTuple

from extender.objects import annotations
from extender.objects.kinds import Kind, Raw, Ref
from extender.objects.pods import parse_time

_LONGEST_QUOTE = 300

IGNORED = "no autoscaler accepted the ProvisioningRequest"


class RequestState(Enum):
    NONE = auto()
    ACCEPTED = auto()
    REFUSED = auto()  # for now: the autoscaler tries again
    FOUND = auto()  # it thinks that today's nodes will do, and has bought none
    ORDERED = auto()  # the cloud has taken the order, which is not to say that any node will come
    FAILED = auto()


class Made(NamedTuple):
    """A request, or a template, which has only the first three."""

    ref: Ref
    ours: bool
    created: float
    templates: tuple[str, ...]
    members: str  # a digest of what it was made for
    domain: str
    verdict: RequestState
    answered_at: float
    quote: str


def parse_made(kind: Kind, raw: Raw) -> Made:
    metadata, notes = raw["metadata"], raw["metadata"].get("annotations") or {}
    verdict, condition = _verdict((raw.get("status") or {}).get("conditions") or [])
    pod_sets = (raw.get("spec") or {}).get("podSets") or ()
    return Made(
        ref=Ref(kind, metadata.get("namespace") or "default", metadata["name"], metadata.get("uid", "")),
        ours=annotations.FOR_GANG in (metadata.get("labels") or ()),
        created=parse_time(metadata.get("creationTimestamp")),
        templates=tuple(each["podTemplateRef"]["name"] for each in pod_sets),
        members=notes.get(annotations.FOR_MEMBERS, ""),
        domain=notes.get(annotations.FOR_DOMAIN, ""),
        verdict=verdict,
        answered_at=parse_time(condition.get("lastTransitionTime")),
        quote=": ".join(filter(None, map(condition.get, ("reason", "message"))))[:_LONGEST_QUOTE],
    )


def _verdict(conditions: list[Raw]) -> tuple[RequestState, Raw]:
    given = {(each.get("type"), each.get("status")): each for each in conditions}
    if condition := given.get(("Failed", "True")) or given.get(("CapacityRevoked", "True")):
        return RequestState.FAILED, condition
    if condition := given.get(("Provisioned", "True")):
        return RequestState.FOUND if condition.get("reason") == "CapacityIsFound" else RequestState.ORDERED, condition
    if condition := given.get(("Provisioned", "False")):
        return RequestState.REFUSED, condition
    condition = given.get(("Accepted", "True"), {})
    return RequestState.ACCEPTED if condition else RequestState.NONE, condition
