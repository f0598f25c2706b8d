"""The parameter of the gate's admission policy: the namespaces whose new pods are gated, each with since when.

It is an annotation on a ServiceAccount that nothing runs as. The API server watches those anyway, whereas it stops
watching a kind such as ConfigMap for good once the last policy that uses it is gone, as after an uninstall.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import orjson

from extender.objects.annotations import GATED_NAMESPACES
from extender.objects.kinds import GATE_SWITCHES, Key, Kind, Raw, Ref
from extender.objects.pods import format_time, parse_time


@dataclass(frozen=True, slots=True)
class GateSwitch:
    ref: Ref
    version: str
    text: str | None  # of the annotation
    since: Mapping[str, float]  # by namespace; empty if the text cannot be read


def switch_key(installation: str) -> Key:
    namespace, _, name = installation.partition("/")
    return namespace, f"{name}-gate"


def switch_kind(installation: str) -> Kind:
    """For reading that one object, which is all that Gangway's role allows."""
    return replace(GATE_SWITCHES, only=switch_key(installation))


def parse_switch(raw: Raw) -> GateSwitch:
    metadata = raw["metadata"]
    ref = Ref(GATE_SWITCHES, metadata.get("namespace", ""), metadata["name"], metadata.get("uid", ""))
    text = (metadata.get("annotations") or {}).get(GATED_NAMESPACES)
    try:
        since = {namespace: parse_time(time) for namespace, time in orjson.loads(text or "{}").items()}
    except (ValueError, TypeError, AttributeError, OverflowError):
        since = {}
    return GateSwitch(ref, metadata.get("resourceVersion", ""), text, since)


def switch_text(since: Mapping[str, float]) -> str | None:
    """The policy looks for its namespace in quotes, and a time is never a namespace's name."""
    return orjson.dumps({name: format_time(since[name]) for name in sorted(since)}).decode() if since else None
