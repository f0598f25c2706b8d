"""What the engine asks of the world, and how the world reports back.

Effects compare by identity, so the engine can tell two equal requests apart when their outcomes return.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal

from extender.objects.kinds import Raw, Ref
from extender.objects.lifetimes import NO_TERMS, Terms


@dataclass(frozen=True, slots=True, eq=False)
class Answer:
    """End an open bind call. An empty error means that the pod is bound."""

    call: int
    error: str = ""


@dataclass(frozen=True, slots=True, eq=False)
class Count:
    """Something happened that a metric counts."""

    what: Literal[
        "gang_started",
        "gang_released",
        "gang_preempted",
        "gang_restarted",
        "gang_backfilled",
        "pod_preempted",
        "pod_refused",
        "reclaimed",
        "rotated",
        "loan_recalled",
        "set_aside",
        "rebuilt",
    ]
    code: str = ""  # the reason code, where there is one
    seconds: float = 0  # for gang_started, how long the gang waited


@dataclass(frozen=True, slots=True, eq=False)
class Bind:
    """A dry run binds nothing, and asks whether admission would let the Binding through.

    It ends as DONE if so, even for a gated pod, and as REFUSED, with the server's message, if not. FAILED means
    that there was no telling: the request failed, or a webhook does not support dry runs.
    """

    target: Ref
    node: str
    annotations: Mapping[str, str] = field(default_factory=dict)
    commit: bool = False  # part of a gang's commit, which may finish after leadership is lost
    dry_run: bool = False
    version: str = ""  # the resourceVersion that the pod must have; the runtime fills it in
    terms: Terms = NO_TERMS  # they are written first, so no pod ever runs without them


@dataclass(frozen=True, slots=True, eq=False)
class Fence:
    """Change a pod, so that no Binding sent so far can land. Only the runtime asks for this."""

    target: Ref


@dataclass(frozen=True, slots=True, eq=False)
class Wake:
    """One merge patch to a pod's status: annotations that wake it, and its nominated node."""

    target: Ref
    annotations: Mapping[str, str | None]
    nominate: str | None = None  # None leaves the field alone and "" clears it


@dataclass(frozen=True, slots=True, eq=False)
class Ungate:
    target: Ref
    gate: str


@dataclass(frozen=True, slots=True, eq=False)
class Evict:
    """A dry run evicts nobody. It ends as REFUSED if admission or a budget would refuse the eviction."""

    target: Ref
    dry_run: bool = False
    grace: int | None = None  # seconds, in place of the pod's own grace period
    past_budgets: bool = False  # if a disruption budget refuses it, the pod is deleted


@dataclass(frozen=True, slots=True, eq=False)
class Deallocate:
    """Take a resource claim's devices back, if the claim is still at this resourceVersion."""

    target: Ref
    version: str


@dataclass(frozen=True, slots=True, eq=False)
class Create:
    """The target has no UID yet. An object of that name that exists already counts as success."""

    target: Ref
    body: Raw


@dataclass(frozen=True, slots=True, eq=False)
class Delete:
    target: Ref


@dataclass(frozen=True, slots=True, eq=False)
class Annotate:
    target: Ref
    annotations: Mapping[str, str | None]  # None removes one


@dataclass(frozen=True, slots=True, eq=False)
class SetCondition:
    """Make one condition of a pod true, and leave the others alone."""

    target: Ref
    type: str
    message: str


@dataclass(frozen=True, slots=True, eq=False)
class WriteStatus:
    """Merge these fields into a group's status."""

    target: Ref
    status: Mapping[str, Any]
    first: bool = False  # it seems to have no status yet; a wrong guess only costs a request


@dataclass(frozen=True, slots=True, eq=False)
class RecordEvent:
    target: Ref
    reason: str
    text: str
    warning: bool = False


Write = (
    Bind
    | Fence
    | Wake
    | Ungate
    | Evict
    | Deallocate
    | Create
    | Delete
    | Annotate
    | SetCondition
    | WriteStatus
    | RecordEvent
)
Effect = Answer | Count | Write


class Result(Enum):
    DONE = "done"
    GONE = "gone"  # the object does not exist, or has another UID
    REFUSED = "refused"  # not applied, and trying again at once will not help
    FAILED = "failed"  # not applied; worth trying again
    UNKNOWN = "unknown"  # may have been applied; worth trying again


@dataclass(frozen=True, slots=True)
class Outcome:
    result: Result
    message: str = ""
    retry_after: float = 0  # the server's Retry-After
    version: str = ""  # for a Bind that named an outdated version of its pod, the present one
    node: str = ""  # for a Fence, the node that the pod turned out to be bound to


DONE = Outcome(Result.DONE)
