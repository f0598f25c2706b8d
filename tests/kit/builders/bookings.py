"""Reservations as administrators write them, and nodes' marks of maintenance."""

from extender.memory.objects import GPU
from extender.objects.kinds import RESERVATIONS
from extender.objects.pods import format_time
from tests.kit.reference.calendar import GKE_MAINTENANCE


def period(start, seconds):
    return {"start": format_time(start), "end": format_time(start + seconds)}


def reservation(name, start, seconds, *, teams=(), gpus=0, nodes=None, **spec):
    """With no teams it is for maintenance. `nodes` are the labels that it selects."""
    spec |= period(start, seconds)
    spec |= {"teams": list(teams)} if teams else {"maintenance": True}
    spec |= {"amount": {GPU: gpus}} if gpus else {}
    spec = {"nodeSelector": {"matchLabels": nodes or {}}} | spec
    return {"apiVersion": RESERVATIONS.api_version, "kind": "Reservation", "metadata": {"name": name}, "spec": spec}


def with_condition(raw, kind):
    return raw | {"status": raw["status"] | {"conditions": [{"type": kind, "status": "True"}]}}


def maintenance_mark(condition=None, at=None):
    """A patch to a node, which with neither takes the marks off."""
    return {
        "metadata": {"labels": {GKE_MAINTENANCE: at and str(int(at))}},
        "status": {"conditions": condition and [{"type": condition, "status": "True"}]},
    }
