"""What applying a user's files would create, and what the API server would refuse of it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from extender.gangs.grouping import Ceiling
from extender.objects.kinds import Kind, Raw
from extender.objects.reasons import Reason


class Rejection(NamedTuple):
    subject: str  # as a forecast names it
    reason: Reason
    pods: int = 0  # that are not made
    pod: Raw | None = None  # one of those


class Controller(NamedTuple):
    subject: str
    size_field: str
    ordered: bool  # it makes each pod only when the one before is ready
    ceiling: Ceiling | None = None  # if its operator makes some pods only after others have run


@dataclass(slots=True)
class Submission:
    objects: list[tuple[Kind, Raw]] = field(default_factory=list)
    replaced: set[str] = field(default_factory=set)  # the UIDs of the pods that these take the place of
    refusals: list[Rejection] = field(default_factory=list)
    controllers: dict[str, Controller] = field(default_factory=dict)  # by UID
    unchecked: dict[str, str] = field(default_factory=dict)  # what could not be read, and why
    notes: list[str] = field(default_factory=list)
    doubts: dict[str, Reason] = field(default_factory=dict)  # by workload: why it may not start with room for it
    only_nodes: bool = False  # the question is then what they would do for the pods that wait
    later: list["Submission"] = field(default_factory=list)  # each time that a job that others wait for is complete
