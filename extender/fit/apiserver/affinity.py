"""What the API server adds to a pod's placement rules by itself."""

import copy
from collections.abc import Iterator

from extender.objects.kinds import Raw
from extender.workloads.editing import REQUIRED

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
LABEL_KEYS = {"matchLabelKeys": "In", "mismatchLabelKeys": "NotIn"}


def pod_terms(spec: Raw) -> Iterator[Raw]:
    for kind in ("podAffinity", "podAntiAffinity"):
        section = spec.get("affinity", {}).get(kind, {})
        yield from section.get(REQUIRED, ())
        yield from (each.get("podAffinityTerm", {}) for each in section.get(PREFERRED, ()))


def add_tolerations(spec: Raw) -> None:
    """The DefaultTolerationSeconds plugin."""
    own = spec.get("tolerations", [])
    keys = {each.get("key", "") for each in own if each.get("effect", "") in ("", "NoExecute")}
    added = [key for key in ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable") if not {key, ""} & keys]
    spec["tolerations"] = own + [{"key": key, "operator": "Exists", "effect": "NoExecute"} for key in added]


def with_label_keys_applied(spec: Raw, labels: dict[str, str]) -> Raw:
    """Each key that the pod has a label for narrows the term's selector. Spread is the scheduler's to narrow."""
    if not any(term.keys() & LABEL_KEYS for term in pod_terms(spec)):
        return spec
    spec = spec | {"affinity": copy.deepcopy(spec["affinity"])}
    for term in pod_terms(spec):
        for field, operator in LABEL_KEYS.items():
            for key in (key for key in term.get(field, ()) if key in labels):
                expression = {"key": key, "operator": operator, "values": [labels[key]]}
                term["labelSelector"].setdefault("matchExpressions", []).append(expression)
    return spec
