"""A TenantView: what the service tells one namespace, because its users may not read what that is worked out from."""

from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from extender.objects.kinds import TENANT_VIEWS, Raw, Ref


class _Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, allow_inf_nan=False)


class Amounts(_Record):
    used: float = 0
    waiting: float = 0
    fair_share: float | None = None
    borrowed: float | None = None
    min: float | None = None
    max: float | None = None
    keep: float | None = None
    capacity: float | None = None


class Team(_Record):
    """A row of `gangway quotas`, without the figures that move with the clock."""

    name: str
    quota: bool = False
    parent: str | None = None
    weight: float = 1
    share: float = 0
    resources: dict[str, Amounts] = {}
    waiting_gangs: int = 0
    waiting_pods: int = 0
    waiting_since: int | None = None


class Limit(_Record):
    """The namespace's quota, or one above it. `used` is always that of the namespace's own."""

    quota: str
    min: dict[str, str] = {}
    max: dict[str, str] = {}
    used: dict[str, str] = {}


class Waiting(_Record):
    """A gang, or a set of like lone pods."""

    subject: str
    pod: str  # the UID of one of its pods, so that a later namesake is not taken for it
    state: str = ""
    position: int | None = None
    reason: dict[str, Any] = {}
    later: dict[str, dict[str, str]] = {}  # by name, the starts of a set's further pods


class NodeKind(_Record):
    count: int = Field(ge=1)
    allocatable: dict[str, str] = {}
    labels: dict[str, str] = {}
    taints: list[dict[str, str]] = []


class Nodes(_Record):
    kinds: list[NodeKind] = []
    labels: dict[str, str] = {}  # that all have
    unlisted: list[str] = []  # labels with too many values, and devices that are no part of a node's status


class TenantView(_Record):
    """At the top there are no maps, so that a write replaces each field whole."""

    at: str = ""
    scheduler_names: list[str] = []
    teams: list[Team] = []
    limits: list[Limit] = []
    waiting: list[Waiting] = []
    nodes: list[Nodes] = []  # none if they are too varied to list

    def as_status(self) -> Raw:
        return self.model_dump(by_alias=True, exclude_none=True)


class Shown(NamedTuple):
    ref: Ref
    status: Raw


def parse_shown(raw: Raw) -> Shown:
    metadata = raw["metadata"]
    ref = Ref(TENANT_VIEWS, metadata.get("namespace") or "default", metadata["name"], metadata.get("uid", ""))
    return Shown(ref, raw.get("status") or {})
