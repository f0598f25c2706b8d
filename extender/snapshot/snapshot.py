"""A cluster at one moment, as the checks see it and as `gangway snapshot` saves it.

The file is a Kubernetes List whose first item is a header, so whatever reads kubectl's output reads it too.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from extender.config import Config, parse_config
from extender.documents import InputError
from extender.objects import annotations, kinds
from extender.objects.annotations import EXTENDED_RESOURCE_CLAIM, POD_CLAIM_NAME
from extender.objects.incidents import is_a_problem
from extender.objects.kinds import Kind, Raw
from extender.objects.native import SCHEDULERS_CONDITIONS
from extender.objects.reasons import NOT_PREEMPTING, Code
from extender.objects.reservations import MAINTENANCE_IN_PROGRESS, MAINTENANCE_PLANNED
from extender.objects.schema import conform
from extender.objects.storage import SELECTED_NODE
from extender.snapshot.survey import LiveService, Survey

FORMAT_VERSION = 1
HEADER_KIND = "GangwaySnapshot"

DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
HAMI_REGISTER = re.compile(r"(hami|4pd)\.io/node-.+-register")
# Each controller has its own word for this event. Those about sandboxes and containers are the kubelet's.
_FAILED_CREATION = re.compile(r"(?!.*(SandBox|Container))(Fail.*Creat|.*Creat.*Fail)")
PREEMPTED = "Preempted"

RULE_KINDS = (kinds.NAMESPACES, kinds.CSI_NODES, kinds.CSI_DRIVERS, kinds.ATTACHMENTS, kinds.STORAGE_CAPACITIES)
EXTRA_KINDS = (
    *RULE_KINDS,
    *kinds.DRA_KINDS,
    *kinds.PROVISIONING_KINDS,
    *kinds.WORKLOAD_KINDS,
    *kinds.NATIVE_KINDS,
    *kinds.TRAINING_RUNTIMES,
    kinds.SIGS_ELASTIC_QUOTAS,
    kinds.QUEUES,
    kinds.RESERVATIONS,
    kinds.NODE_INCIDENTS,
    kinds.INTERVENTIONS,
    kinds.TENANT_VIEWS,
    kinds.LIMIT_RANGES,
    kinds.RUNTIME_CLASSES,
    kinds.RESOURCE_QUOTAS,
    kinds.EVENTS,
)
"""Few answers need these, and older snapshots lack them. The header lists those that were looked for."""

_KEPT_ANNOTATIONS = (
    *annotations.KEPT_PREFIXES,
    SELECTED_NODE,
    DEFAULT_CLASS,
    BIND_COMPLETED,
    POD_CLAIM_NAME,
    EXTENDED_RESOURCE_CLAIM,
    "storageclass.beta.kubernetes.io/is-default-class",
    "volume.beta.kubernetes.io/storage-class",
    "storage.alpha.kubernetes.io/migrated-plugins",
    "scheduler.alpha.kubernetes.io/node-selector",
    "scheduler.alpha.kubernetes.io/defaultTolerations",
    "scheduler.alpha.kubernetes.io/tolerationsWhitelist",
)
_KEPT_CONDITIONS = (
    "PodScheduled",
    "Ready",
    "DisruptionTarget",
    "PodResizePending",
    *annotations.CONDITIONS,
    *SCHEDULERS_CONDITIONS,
)
_KEPT_OF_A_NODE = (MAINTENANCE_PLANNED, MAINTENANCE_IN_PROGRESS)
_SECCOMP = "seccomp.security.alpha.kubernetes.io"


@dataclass(slots=True, repr=False)  # asyncio.run can make a text of its result, which takes seconds on a large cluster
class Snapshot:
    objects: dict[Kind, list[Raw]]
    survey: Survey
    config: Config = field(default_factory=Config)
    service: LiveService | None = None

    def of(self, kind: Kind) -> list[Raw]:
        return self.objects.get(kind, [])

    def sees(self, kind: Kind, namespace: str | None = None) -> bool:
        """Whether an object that is not here, in that namespace or anywhere, does not exist."""
        if kind.resource not in self.survey.unread and kind.resource not in self.survey.unread_extras:
            return True
        return namespace is not None and self.survey.read_only_in.get(kind.resource) == namespace

    def not_checked(self, *needed: Kind, namespace: str | None = None) -> dict[str, str]:
        """What went unread, and why. Of the extra kinds, only those that the answer needed are among it."""
        extras = self.survey.unread_extras
        missed = (kind.resource for kind in needed if not self.sees(kind, namespace))
        return self.survey.unread | {resource: extras[resource] for resource in missed if resource in extras}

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
            "extras": [kind.resource for kind in (*EXTRA_KINDS, *kinds.LATER_FIELDS)],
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
    wanted = {key: text for key, text in given.items() if key.startswith(_KEPT_ANNOTATIONS) or _SECCOMP in key}
    if kind == kinds.NODES:  # the value lists the cards' serial numbers
        wanted |= {key: "" for key in given if HAMI_REGISTER.fullmatch(key)}
    if wanted:
        metadata["annotations"] = wanted
    if kind != kinds.PROVISIONING_REQUESTS and (conditions := kept.get("status", {}).get("conditions")):
        types = _KEPT_OF_A_NODE if kind == kinds.NODES else _KEPT_CONDITIONS
        kept["status"]["conditions"] = [
            each
            for each in conditions
            if each.get("type") in types
            or (kind == kinds.NODES and is_a_problem(each.get("type", ""), each.get("status")))
        ]
    return {"apiVersion": kind.api_version, "kind": kind.name, **kept}


def is_telling(event: Raw) -> bool:
    """Whether `why` uses this event. Others can quote a probe's output or a command line."""
    kind, reason = (event.get("involvedObject") or {}).get("kind"), event.get("reason")
    ours = kind in ("PodGroup", "Pod") and reason in Code.__members__.values()
    return ours or reason in (PREEMPTED, NOT_PREEMPTING) or is_failed_creation(event)


def is_failed_creation(event: Raw) -> bool:
    return bool(_FAILED_CREATION.match((event.get("reason") or "")[:128]))


def installed_config(survey: Survey) -> Config:
    """The configuration of the Gangway that runs in the cluster, or else the defaults."""
    for scheduler in sorted(survey.schedulers, key=lambda each: not each.running):
        if scheduler.gangway and scheduler.gangway.config is not None:
            try:
                return parse_config(scheduler.gangway.config)
            except InputError:
                continue
    return Config()
