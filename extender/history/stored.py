"""The objects that hold history. They are no part of the engine's cache, nor of a snapshot.

A namespace has one *head*, with its totals and its newest detail, and *pages* of older detail that never change.
An *archive* outside the namespace keeps the totals if that is deleted.
"""

from base64 import b64decode, b64encode
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, PlainSerializer, ValidationError

from extender.documents import InputError
from extender.history.records import Stored, unreadable
from extender.history.totals import Totals
from extender.objects.kinds import Kind, Raw

FORMAT_VERSION = 1
HISTORIES = Kind("History", "gangway.dev", ("v1alpha1",), "histories", may_be_absent=True, advisory=True)
ARCHIVES = Kind(
    "ClusterHistory",
    "gangway.dev",
    ("v1alpha1",),
    "clusterhistories",
    namespaced=False,
    may_be_absent=True,
    advisory=True,
)
HOW_TO_INSTALL = "Upgrade the chart, or apply histories.yaml and clusterhistories.yaml from manifests/chart/files."
HEAD_NAME = "gangway"
PART = "gangway.dev/history"  # a label
HEADS, PAGES = f"{PART}=head", f"{PART}=page"

_Detail = Annotated[
    bytes,
    BeforeValidator(lambda value: b64decode(value) if isinstance(value, str) else value),
    PlainSerializer(lambda value: b64encode(value).decode()),
]


class Page(Stored):
    detail: _Detail = b""


class PageNote(Stored):
    name: str
    until: float
    size: int  # in bytes, as stored


class Archive(Stored):
    totals: Totals


class Head(Page):
    totals: Totals = Totals()
    pages: list[PageNote] = Field(default_factory=list)
    detail_since: float = 0
    told_through: float = 0  # all that had happened by then is in the detail
    cut_before: float = 0  # detail from before then is missing
    has_open_pods: bool = False


_Spec = TypeVar("_Spec", Page, Head, Archive)


def title(raw: Raw) -> str:
    metadata = raw["metadata"]
    if namespace := metadata.get("namespace"):
        return f"{HISTORIES.name} {namespace}/{metadata['name']}"
    return f"{ARCHIVES.name} {metadata['name']}"


def read(model: type[_Spec], raw: Raw) -> _Spec:
    spec = raw.get("spec") or {}
    if (version := spec.get("formatVersion")) != FORMAT_VERSION:
        raise InputError(
            f"{title(raw)} has format version {version}, and this Gangway reads {FORMAT_VERSION}; upgrade Gangway"
        )
    try:
        return model.model_validate(spec)
    except ValidationError as error:
        raise unreadable(title(raw), error) from None


def as_object(spec: Page | Archive, namespace: str, name: str = HEAD_NAME, *, replaces: Raw | None = None) -> Raw:
    """With `replaces`, the API server takes it only if nobody has written since that was read."""
    metadata: dict[str, Any] = {"name": namespace}
    if isinstance(spec, Page):
        metadata = {"name": name, "namespace": namespace, "labels": {PART: "head" if type(spec) is Head else "page"}}
    if replaces:
        metadata = {key: value for key, value in replaces["metadata"].items() if key != "managedFields"}
    kind = HISTORIES if isinstance(spec, Page) else ARCHIVES
    body = {"formatVersion": FORMAT_VERSION, **spec.as_json()}
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": body}
