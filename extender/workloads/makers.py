"""The pods and claims that a controller would ask the API server for."""

import zlib
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import ClassVar, NamedTuple

import orjson

from extender.objects import kinds
from extender.objects.kinds import Kind, Raw
from extender.objects.selectors import label_selector, matches


def new_uid(kind: Kind, namespace: str, name: str) -> str:
    return f"new/{kind.resource}/{namespace}/{name}"


def digest(text: str) -> str:
    """Stands in for a UID or a hash in a label."""
    return f"{zlib.crc32(text.encode()):08x}"


class Origin(NamedTuple):
    """An object in the user's files that makes pods, itself or through others."""

    kind: Kind
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{'pod' if self.kind == kinds.PODS else self.kind.name} {self.namespace}/{self.name}"


@dataclass(frozen=True)
class Maker:
    """Pods of one template, and the object that owns them. A bare pod is its own template.

    An operator's object is given the spec of a stock controller, with `replicas` and a `template`.
    """

    origin: Origin
    kind: Kind
    raw: Raw
    stem: str = ""  # of the pods' names, if not the owner's name
    indices: range | None = None  # if these are only some of the owner's pods
    index_label: str = ""
    stages: range | None = None  # if they are made only after others have finished, or others after them

    has_fixed_names: ClassVar[bool] = False  # otherwise the real names are random

    @property
    def name(self) -> str:
        return str(self.raw["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return str(self.raw["metadata"]["namespace"])

    @property
    def uid(self) -> str:
        return new_uid(self.kind, self.namespace, self.name)

    @cached_property
    def spec(self) -> Raw:
        """The controller's own."""
        spec: Raw = self.raw["spec"]
        return spec

    @property
    def size_field(self) -> str:
        return "replicas"

    @property
    def size(self) -> int:
        return int(self.spec.get(self.size_field, 1)) if self.indices is None else len(self.indices)

    @property
    def ordered(self) -> bool:
        """Whether each pod is made only when the one before is ready."""
        return False

    @property
    def counted_as(self) -> tuple[Kind, ...]:
        """The objects that a ResourceQuota counts for the controller."""
        return (self.kind,)

    @property
    def is_sketch(self) -> bool:
        """Written for `fit` alone, so it need not have what only a real run needs."""
        return not any(each.get("image") for each in self.spec["template"]["spec"]["containers"])

    def problems(self) -> Iterator[str]:
        """Why the API server would refuse the controller itself."""
        return iter(())

    def pods(self, taken: Container[str]) -> Iterator[Raw]:
        """Where the real names would be random, these avoid the `taken` ones."""
        first = self.indices[0] if self.indices else self.spec.get("ordinals", {}).get("start", 0)
        given = self.spec["template"].get("metadata", {})
        names = (f"{self.stem or self.name}-{number}" for number in count(first))
        free = (name for name in names if self.has_fixed_names or name not in taken)
        owner: Raw = {"apiVersion": self.kind.api_version, "kind": self.kind.name, "name": self.name, "uid": self.uid}
        owner |= {"controller": True}
        for index, name in zip(range(first, first + self.size), free, strict=False):
            labels = given.get("labels", {}) | self._own_labels(index, name)
            labels |= {self.index_label: str(index)} if self.index_label else {}
            metadata = {"labels": labels, "annotations": given.get("annotations", {}), "ownerReferences": [owner]}
            yield self._pod(name, metadata)

    def _pod(self, name: str, metadata: Raw) -> Raw:
        spec = self.spec["template"]["spec"]
        if mounted := {each: f"{each}-{name}" for each in self._claim_templates()}:
            # A claim template takes the place of a volume of its name.
            volumes = [{"name": each, "persistentVolumeClaim": {"claimName": mounted[each]}} for each in mounted]
            spec = spec | {
                "volumes": volumes + [each for each in spec.get("volumes", ()) if each.get("name") not in mounted]
            }
        return {"apiVersion": "v1", "kind": "Pod", "metadata": self._named(kinds.PODS, name, metadata), "spec": spec}

    def _own_labels(self, index: int, pod_name: str) -> dict[str, str]:
        return {}

    def _claim_templates(self) -> dict[str, Raw]:
        return {}

    def claims_of(self, pod: Raw) -> Iterator[Raw]:
        """Those of its claim templates and of its ephemeral volumes."""
        pod_name = pod["metadata"]["name"]
        for name, template in self._claim_templates().items():
            yield self._claim(f"{name}-{pod_name}", template)
        owner = {"apiVersion": "v1", "kind": "Pod", "name": pod_name, "uid": pod["metadata"]["uid"], "controller": True}
        for volume in pod["spec"].get("volumes", ()):
            if "ephemeral" in volume:
                template = volume["ephemeral"].get("volumeClaimTemplate", {})
                yield self._claim(f"{pod_name}-{volume.get('name', '')}", template, ownerReferences=[owner])

    def _claim(self, name: str, template: Raw, **metadata: object) -> Raw:
        metadata["annotations"] = template.get("metadata", {}).get("annotations", {})
        return {"metadata": self._named(kinds.VOLUME_CLAIMS, name, metadata), "spec": template.get("spec", {})}

    def _named(self, kind: Kind, name: str, metadata: Raw) -> Raw:
        return metadata | {"name": name, "namespace": self.namespace, "uid": new_uid(kind, self.namespace, name)}


class StockMaker(Maker):
    """One of Kubernetes' own controllers, which the API server validates."""

    restart_policies: ClassVar[tuple[str, ...]] = ("Always",)

    def problems(self) -> Iterator[str]:
        yield from self._restart_problems()
        yield from self._selector_problems()
        if "activeDeadlineSeconds" in self.spec["template"]["spec"]:
            yield "its template cannot have activeDeadlineSeconds"

    def _restart_problems(self) -> Iterator[str]:
        allowed = self.restart_policies
        if (
            self.spec["template"]["spec"].get("restartPolicy", allowed[0] if self.is_sketch else "Always")
            not in allowed
        ):
            yield f"its template needs restartPolicy: {' or '.join(allowed)}"

    def _selector_problems(self) -> Iterator[str]:
        selector = label_selector(self.spec.get("selector", {}))
        if not selector and not self.is_sketch:
            yield "it needs a spec.selector"
        if not matches(selector, self.spec["template"].get("metadata", {}).get("labels", {})):
            yield "its selector does not match its template's labels"

    def _choice_problems(self, field: str, *values: str) -> Iterator[str]:
        if self.spec.get(field, values[0]) not in values:
            yield f"its {field} has to be {' or '.join(values)}"

    @cached_property
    def _template_hash(self) -> str:
        """Not the controller's own, but as long, and like it the same for equal templates only."""
        return f"{zlib.crc32(orjson.dumps(self.spec['template'], option=orjson.OPT_SORT_KEYS)):010d}"
