"""What a remedy is shown, and what it can answer."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from extender.engine.holds.request import PlanRequest
from extender.gangs.gang import Gang
from extender.objects.reasons import Reason
from extender.planning.view import View
from extender.planning.work import Work


class Blocked(NamedTuple):
    """A gang that does not fit now, and might once pods have left or nodes have come."""

    gang: Gang
    request: PlanRequest
    view: View
    cause: Reason


class Applied(NamedTuple):
    """What a remedy came to. The evidence is added to the gang's reason."""

    evidence: Mapping[str, object] = {}
    reserved: bool = False  # the gang has left the queue, so no further remedy is tried
    reason: Reason | None = None  # in place of the cause


class Remedy(Protocol):
    def apply(self, blocked: Blocked) -> Work[Applied]:
        """The cluster can change wherever this yields, so act only after the last yield, on what is checked again."""
