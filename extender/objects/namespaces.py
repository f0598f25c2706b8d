"""Namespaces' labels, which an affinity term may select by."""

from collections.abc import Mapping

from extender.objects.kinds import Raw
from extender.objects.pods import Pod
from extender.objects.selectors import PodTerm, matches

_NAME_LABEL = "kubernetes.io/metadata.name"


class Namespaces:
    def __init__(self) -> None:
        self.labels: dict[tuple[str, str], Mapping[str, str]] = {}

    def selects(self, term: PodTerm, pod: Pod) -> bool:
        return self.covers(term, pod.namespace) and matches(term.selector, pod.labels)

    def covers(self, term: PodTerm, namespace: str) -> bool:
        if term.namespaces is None or namespace in term.namespaces:
            return True
        labels = {**self.labels.get(("", namespace), {}), _NAME_LABEL: namespace}
        return bool(term.namespace_selector) and self.can_judge(term) and matches(term.namespace_selector, labels)

    def can_judge(self, term: PodTerm) -> bool:
        """Every cluster has namespaces, so knowing none means that they could not be read."""
        return bool(self.labels) or all(requirement.key == _NAME_LABEL for requirement in term.namespace_selector)


def parse_namespace(raw: Raw) -> Mapping[str, str]:
    return dict(raw["metadata"].get("labels") or {})
