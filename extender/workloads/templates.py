"""Finds the pod templates in a workload, and how many pods each stands for, given where its kind keeps them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from extender.objects import annotations
from extender.objects.fields import METADATA, POD_SPEC
from extender.objects.kinds import Raw
from extender.objects.schema import Checked, FieldError, MapOf
from extender.workloads.security_fields import SECURITY_FIELDS

MOST_PODS = 20_000
UNREAD = Checked(lambda _: None)
"""In a shape, a field that bears on a start and is not read. It gets a note."""


def merged(shape: Any, more: Any) -> Any:
    """Two shapes as one."""
    if isinstance(shape, list):
        return [merged(shape[0], more[0])]
    if isinstance(shape, dict) and isinstance(more, dict):
        return shape | {key: merged(shape[key], item) if key in shape else item for key, item in more.items()}
    return more if isinstance(more, MapOf) else shape


TEMPLATE_SPEC = merged(
    merged(POD_SPEC, SECURITY_FIELDS),
    {
        "restartPolicy": str,
        "activeDeadlineSeconds": int,
        "containers": [{"image": str}],
        "resourceClaims": [{"source": {}}],
        "volumes": [{"ephemeral": {"volumeClaimTemplate": {"metadata": METADATA}}}],
    },
)
TEMPLATE = {"metadata": METADATA, "spec": TEMPLATE_SPEC}


class Place(NamedTuple):
    """Paths are dotted. In `entries`, a last step with [] is a list of them and one with {} a map."""

    entries: str
    template: str = "template"  # from an entry, as are the counts
    counts: tuple[str, ...] = ("replicas",)  # they multiply. `a|b` is the lesser of two, where `b` may be absent.
    required: bool = True

    def under(self, path: str, *, required: bool = True) -> "Place":
        """In a kind that holds this one's spec at that path."""
        return self._replace(entries=path + self.entries.removeprefix("spec"), required=self.required and required)

    @property
    def shape(self) -> Any:
        entry = _nested(self.template, TEMPLATE)
        for path in (path for count in self.counts for path in count.split("|")):
            entry = merged(entry, _nested(path, int))
        many = {"[]": [entry], "{}": MapOf(entry)}
        return _nested(self.entries.rstrip("[]{}"), many.get(self.entries[-2:], entry))


class PodSet(NamedTuple):
    place: Place
    path: str  # of the entry, for errors
    name: str
    entry: Raw

    @property
    def template(self) -> Raw:
        template: Raw = at(self.entry, self.place.template)
        return template

    @property
    def counts(self) -> dict[str, int]:
        """By the path of the field that decides."""
        found = {}
        for first, *others in (count.split("|") for count in self.place.counts):
            given = {first: at(self.entry, first, 1)} | {path: at(self.entry, path, math.inf) for path in others}
            least = min(given, key=given.__getitem__)
            found[least] = given[least]
        return found

    @property
    def size(self) -> int:
        return math.prod(self.counts.values())


def pod_sets(raw: Raw, *places: Place) -> Iterator[PodSet]:
    for place in places:
        path = place.entries.rstrip("[]{}")
        found = at(raw, path)
        if place.entries.endswith("[]"):
            for index, entry in enumerate(found):
                yield PodSet(place, f"{path}[{index}]", entry.get("name") or entry.get("groupName", ""), entry)
        elif place.entries.endswith("{}"):
            yield from (PodSet(place, f"{path}.{name}", name, entry) for name, entry in found.items())
        elif place.required or at(found, place.template):
            yield PodSet(place, path, "", found)


def check_pod_sets(found: Sequence[PodSet]) -> None:
    for each in found:
        path = f"{each.path}.{each.place.template}"
        check_pod_spec(at(each.template, "spec"), f"{path}.spec")
        refuse_unknown_keys(at(each.template, "metadata"), f"{path}.metadata")
        for field, count in each.counts.items():
            if not 0 <= count <= MOST_PODS:
                raise FieldError(f"must be from 0 to {MOST_PODS}", f"{each.path}.{field}")
    for name, times in Counter(each.name for each in found if each.name).most_common(1):
        if times > 1:
            raise FieldError(f"has {times} parts named {name!r:.70}", "spec")
    if sum(each.size for each in found) > MOST_PODS:
        raise FieldError(f"makes more than {MOST_PODS} pods", "spec")


def check_pod_spec(spec: Raw, path: str) -> None:
    if not spec.get("containers"):
        raise FieldError("is required", f"{path}.containers")
    for index, claim in enumerate(spec.get("resourceClaims", ())):
        if "source" in claim:
            problem = "was removed in Kubernetes 1.31; put its field beside the claim's name"
            raise FieldError(problem, f"{path}.resourceClaims[{index}].source")


def refuse_unknown_keys(metadata: Raw, path: str) -> None:
    """With `minmember` for `min-member` the pods would start, but not as the gang that was meant."""
    for section in ("annotations", "labels"):
        for unknown in annotations.unknown_keys(metadata.get(section, ()), as_labels=section == "labels"):
            raise FieldError(unknown.text, f"{path}.{section}")


def at(raw: Raw, path: str, default: Any = None) -> Any:
    """The value at a dotted path. With no default, what is absent counts as an empty object."""
    *steps, last = path.split(".")
    for step in steps:
        raw = raw.get(step, {})
    return raw.get(last, {} if default is None else default)


def count_of(spec: Raw, field: str) -> int:
    """For a field that defaults to 1, in an object that may not have been checked."""
    return 1 if spec.get(field) is None else max(0, int(spec[field]))


def _nested(path: str, shape: Any) -> Any:
    for step in reversed(path.split(".")):
        shape = {step: shape}
    return shape
