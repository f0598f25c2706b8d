"""Objects of kinds that `fit` does not read. One that may make pods is refused, and the rest are passed over."""

from collections.abc import Iterator
from typing import Any

from extender.objects.kinds import Raw

TAKES = "`gangway fit --help` lists the kinds that it expands"

_ONLY_SPEAK_OF_PODS = ("apiextensions.k8s.io", "admissionregistration.k8s.io")
# Any other kind is taken to make pods if it has one of these keys, at any depth.
_SIGNS_OF_PODS = frozenset(
    {"containers", "container", "image", "replicas", "instances", "numNodes", "schedulerName", "batchScheduler"}
    | {"podTemplate", "predictor", "runtimeRef", "workflowTemplateRef", "pipelineRef", "taskRef"}
    | {"entrypoint", "manifest", "flows", "jobTemplate", "jobTargetRef", "chart", "chartRef", "repoURL"}
)


def is_custom(group: str) -> bool:
    return "." in group and not group.endswith(".k8s.io")


def refusal(raw: Raw, group: str) -> str | None:
    """Why the answer would be wrong without it."""
    if raw["kind"] == "Kustomization" and group in ("", "kustomize.config.k8s.io"):
        return "it only lists other files; pipe `kubectl kustomize` into `gangway fit -f -`"
    parts = _all_in([raw.get("spec"), raw.get("objects")])
    if group in _ONLY_SPEAK_OF_PODS or not any(map(_is_sign_of_pods, parts)):
        return None
    return cannot_expand(raw, group)


def cannot_expand(raw: Raw, group: str) -> str:
    name = f"{raw['kind']}.{group}".rstrip(".")
    return f"cannot expand {name}: only its operator knows which pods it makes; {TAKES}"


def _is_sign_of_pods(value: Any) -> bool:
    if isinstance(value, dict):
        return not _SIGNS_OF_PODS.isdisjoint(value)
    return isinstance(value, str) and ("containers:" in value or '"containers"' in value)  # a manifest as text


def _all_in(value: Any) -> Iterator[Any]:
    pending, seen = [value], set()
    while pending:
        # YAML's aliases can make a document contain itself.
        if id(value := pending.pop()) not in seen:
            seen.add(id(value))
            yield value
            pending += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
