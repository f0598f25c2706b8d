"""Whether a gang may have room at all, however much is free."""

from dataclasses import dataclass
from typing import Protocol

from extender.cluster.reasons import NODES_WOULD_NOT_HELP, Code, Reason
from extender.cluster.state import Cluster
from extender.engine.timers import Timers
from extender.engine.workqueue import WorkQueue
from extender.gangs.gang import Gang


class AdmissionCheck(Protocol):
    def objection(self, gang: Gang, needed: int) -> Reason | None:
        """`needed` is the number of members that it asks room for."""


@dataclass(eq=False)
class DescriptorLimit:
    """Each held bind is a connection. A gang that cannot have all of its own open could never commit."""

    cluster: Cluster
    timers: Timers
    work: WorkQueue
    max_open_binds: int

    def objection(self, gang: Gang, needed: int) -> Reason | None:
        if needed > self.max_open_binds:
            text = f"{gang} needs {needed} open bind calls, and Gangway's descriptor limit allows {self.max_open_binds}"
            remedy = "Raise the open-file limit of Gangway's container."
            return Reason(Code.TOO_MANY_OPEN_BINDS, text, NODES_WOULD_NOT_HELP, remedy)
        booked = sum(len(hold.slots) for hold in self.cluster.ledger.holds if hold.kind.holds_calls)
        if needed + booked > self.max_open_binds and not gang.reservation:
            self.work.reconcile_by(gang, self.timers.now() + 1)
            return Reason(Code.QUEUED, f"{gang} is behind gangs that have all the open bind calls there can be")
        return None
