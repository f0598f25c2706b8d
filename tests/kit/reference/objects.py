"""Looking up raw objects, and reading their selectors and quantities."""

import re
from collections import defaultdict
from fractions import Fraction

OLDEST, NEWEST = 29, 36  # the minor versions of Kubernetes that the reference was written against
HOSTNAME = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"

_UNITS = {"": 1, "m": Fraction(1, 1000), "k": 10**3, "M": 10**6, "G": 10**9, "T": 10**12}
_UNITS |= {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}


class Objects:
    def __init__(self, objects, minor):
        self.minor = minor
        self._by_kind, self._by_name = defaultdict(list), defaultdict(list)
        for raw in objects:
            self._by_kind[raw["kind"]].append(raw)
            self._by_name[raw["kind"], name_of(raw)].append(raw)

    def all(self, kind):
        return self._by_kind[kind]

    def get(self, kind, name, namespace=None):
        return next((raw for raw in self._by_name[kind, name] if namespace in (None, namespace_of(raw))), None)

    def pods_on(self, node):
        """Terminating pods are among them, and finished ones are not."""
        return [
            pod
            for pod in self.all("Pod")
            if pod["spec"].get("nodeName") == name_of(node)
            and dig(pod, "status", "phase") not in ("Succeeded", "Failed")
        ]

    def placed(self):
        return [(pod, node) for node in self.all("Node") for pod in self.pods_on(node)]


def dig(raw, *path):
    """None if any step is missing."""
    for key in path:
        raw = (raw or {}).get(key)
    return raw


def name_of(raw):
    return raw["metadata"]["name"]


def namespace_of(raw):
    return raw["metadata"].get("namespace", "default")


def labels_of(raw):
    return dig(raw, "metadata", "labels") or {}


def annotations_of(raw):
    return dig(raw, "metadata", "annotations") or {}


def is_terminating(raw):
    return bool(raw["metadata"].get("deletionTimestamp"))


def quantity(text):
    number, unit = re.fullmatch(r"([\d.]+)(\D*)", str(text)).groups()
    return Fraction(number) * _UNITS[unit]


def expression_holds(expression, labels):
    value, values = labels.get(expression["key"]), expression.get("values") or []
    is_number = value is not None and re.fullmatch(r"[-+]?\d+", value) is not None
    match expression["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt":
            return is_number and int(value) > int(values[0])
        case "Lt":
            return is_number and int(value) < int(values[0])
    raise ValueError(f"unknown operator in {expression}")


def selects(selector, labels):
    """A missing label selector matches nothing, and an empty one everything."""
    return (
        selector is not None
        and (selector.get("matchLabels") or {}).items() <= labels.items()
        and all(expression_holds(each, labels) for each in selector.get("matchExpressions") or ())
    )


def any_term_matches(terms, node):
    """Of a node selector. An empty term matches nothing."""
    return any(
        (term.get("matchExpressions") or term.get("matchFields"))
        and all(expression_holds(each, labels_of(node)) for each in term.get("matchExpressions") or ())
        and all(expression_holds(each, {"metadata.name": name_of(node)}) for each in term.get("matchFields") or ())
        for term in terms
    )
