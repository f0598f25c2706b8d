"""A cluster at one moment, as the checks see it and as `gangway snapshot` saves it.

The file is a Kubernetes List whose first item is a header, so whatever reads kubectl's output reads it too.
"""

from dataclasses import dataclass, field
from typing import Any

from extender.cluster import annotations, kinds
from extender.cluster.kinds import Kind, Raw
from extender.cluster.schema import conform
from extender.cluster.volumes import SELECTED_NODE
from extender.config import Config, parse_config
from extender.documents import InputError
from extender.explain.survey import Survey

FORMAT_VERSION = 1
HEADER_KIND = "GangwaySnapshot"

DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"

_KEPT_ANNOTATIONS = (*annotations.KEPT_PREFIXES, SELECTED_NODE, DEFAULT_CLASS)
_SECCOMP = "seccomp.security.alpha.kubernetes.io"


@dataclass(slots=True)
class LiveService:
    """What the status listener said. It is never saved."""

    status: Raw
    gangs: list[Raw]


@dataclass(slots=True)
class Snapshot:
    objects: dict[Kind, list[Raw]]
    survey: Survey
    config: Config = field(default_factory=Config)
    service: LiveService | None = None

    def of(self, kind: Kind) -> list[Raw]:
        return self.objects.get(kind, [])

    def sees(self, kind: Kind, namespace: str | None = None) -> bool:
        """Whether an object that is not here, in that namespace or anywhere, does not exist."""
        if kind.resource not in self.survey.unread:
            return True
        return namespace is not None and self.survey.read_only_in.get(kind.resource) == namespace

    @property
    def sees_room(self) -> bool:
        return self.sees(kinds.NODES) and self.sees(kinds.PODS)

    def require_room(self) -> None:
        for kind in (kinds.NODES, kinds.PODS):
            if why := self.survey.unread.get(kind.resource):
                raise InputError(f"free room cannot be counted without all {kind.resource}: {why}")

    def as_document(self) -> dict[str, Any]:
        header = {
            "apiVersion": "gangway.dev/v1",
            "kind": HEADER_KIND,
            "formatVersion": FORMAT_VERSION,
            "survey": self.survey.model_dump(by_alias=True, exclude_defaults=True),
        }
        items = [trimmed(kind, raw) for kind, objects in self.objects.items() for raw in objects]
        return {"apiVersion": "v1", "kind": "List", "items": [header, *items]}


def check_format(header: Raw, source: str) -> None:
    version = header.get("formatVersion")
    if type(version) is not int or version < 1:
        raise InputError(f"{source}: the snapshot's formatVersion must be a whole number above 0")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{source}: the snapshot has format version {version}, and this Gangway reads up to {FORMAT_VERSION}; "
            "upgrade Gangway"
        )


def trimmed(kind: Kind, raw: Raw) -> Raw:
    """Only the fields that scheduling reads. Environment, commands and others' annotations are not among them."""
    kept: Raw = conform(raw, kind.shape, "")
    metadata = kept.setdefault("metadata", {})
    given = metadata.pop("annotations", {})
    if wanted := {key: text for key, text in given.items() if key.startswith(_KEPT_ANNOTATIONS) or _SECCOMP in key}:
        metadata["annotations"] = wanted
    if conditions := kept.get("status", {}).get("conditions"):
        kept["status"]["conditions"] = [each for each in conditions if each.get("type") == "PodScheduled"]
    return {"apiVersion": kind.api_version, "kind": kind.name, **kept}


def installed_config(survey: Survey) -> Config:
    """The configuration of the Gangway that runs in the cluster, or else the defaults."""
    for scheduler in sorted(survey.schedulers, key=lambda each: not each.running):
        if scheduler.gangway and scheduler.gangway.config is not None:
            try:
                return parse_config(scheduler.gangway.config)
            except InputError:
                continue
    return Config()
