"""Builders of ElasticQuotas and Volcano's Queues."""

from extender.memory.objects import GPU
from extender.objects import kinds

ENFORCE = {"quotas": {"mode": "enforce"}}
KOORDINATOR = "quota.scheduling.koordinator.sh/"


def resources(given):
    """A bare number is of GPUs."""
    return {name: str(amount) for name, amount in (given if isinstance(given, dict) else {GPU: given}).items()}


def quota(
    namespace, least=None, most=None, *, name="q", kind=kinds.ELASTIC_QUOTAS, labels=None, annotations=None, **ours
):
    """Further keywords, such as `parent`, become Gangway's annotations."""
    notes = {**(annotations or {}), **{f"gangway.dev/{key}": str(value) for key, value in ours.items()}}
    return {
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": {"namespace": namespace, "name": name, "labels": labels or {}, "annotations": notes},
        "spec": {key: resources(given) for key, given in (("min", least), ("max", most)) if given is not None},
    }


def queue(name, *, state=None, annotations=None, **spec):
    spec |= {key: resources(spec[key]) for key in ("deserved", "capability") if key in spec}
    spec |= {"guarantee": {"resource": resources(spec["guarantee"])}} if "guarantee" in spec else {}
    raw = {"apiVersion": kinds.QUEUES.api_version, "kind": "Queue", "metadata": {"name": name}, "spec": spec}
    raw["metadata"] |= {"annotations": annotations} if annotations else {}
    return raw | ({"status": {"state": state}} if state else {})
