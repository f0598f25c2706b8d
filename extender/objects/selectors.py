"""Selectors, taints and affinity terms as hashable values, so that equal constraints share one evaluation."""

from collections.abc import Mapping
from typing import NamedTuple

from extender.objects.kinds import Raw

HOSTNAME = "kubernetes.io/hostname"
NODE_NAME = "(node name)"  # stands for the field metadata.name; no label can be spelled so
WHOLE_CLUSTER = "(cluster)"  # a topology key with one domain


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt":
                return _compares(value, self.operator, self.values[0] if self.values else "")
        return True  # an operator newer than this code: the scheduler is the judge


Selector = tuple[Requirement, ...]
"""All must hold."""

NodeSelector = tuple[Selector, ...]
"""One must hold."""


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key}{'=' + self.value if self.value else ''}:{self.effect}"


CORDON = Taint("node.kubernetes.io/unschedulable", "", "NoSchedule")


class Toleration(NamedTuple):
    key: str = ""
    operator: str = "Exists"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            return _compares(taint.value, self.operator, self.value)
        return self.operator != "Equal" or self.value == taint.value


class PodTerm(NamedTuple):
    """Selects pods, for an affinity, an anti-affinity or a spread constraint. `Namespaces.selects` applies it."""

    selector: Selector
    namespaces: frozenset[str] | None  # None is all of them
    topology_key: str
    namespace_selector: Selector = ()  # takes in further namespaces, by their labels


NOTHING: Selector = (Requirement("", "In"),)


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(requirement.accepts(labels.get(requirement.key)) for requirement in selector)


def required_labels(selector: Selector) -> list[tuple[str, ...]]:
    """For an index of selectors: whatever it matches has one of these labels. The empty one stands for any."""
    required = next((each for each in selector if each.operator == "In"), None)
    return [(required.key, value) for value in set(required.values)] if required else [()]


def label_selector(raw: Raw | None) -> Selector:
    """An absent selector matches nothing, and an empty one everything."""
    if raw is None:
        return NOTHING
    return equalities(raw.get("matchLabels")) + expressions(raw.get("matchExpressions"))


def equalities(labels: Mapping[str, str] | None) -> Selector:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted((labels or {}).items()))


def tolerations(raw: list[Raw] | None) -> tuple[Toleration, ...]:
    return tuple(
        Toleration(item.get("key", ""), item.get("operator") or "Equal", item.get("value", ""), item.get("effect", ""))
        for item in raw or ()
    )


def node_term(raw: Raw) -> Selector:
    fields = tuple(field._replace(key=NODE_NAME) for field in expressions(raw.get("matchFields")))
    return (expressions(raw.get("matchExpressions")) + fields) or NOTHING


def node_selector(raw: Raw) -> NodeSelector:
    return tuple(node_term(term) for term in raw.get("nodeSelectorTerms") or ())


def expressions(raw: list[Raw] | None) -> Selector:
    return tuple(
        Requirement(item.get("key", ""), item.get("operator", ""), tuple(item.get("values") or ()))
        for item in raw or ()
    )


def _compares(value: str | None, operator: str, bound: str) -> bool:
    try:
        difference = int(value or "") - int(bound)
    except ValueError:
        return False
    return difference > 0 if operator == "Gt" else difference < 0
