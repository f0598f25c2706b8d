"""Whether a gang or a lone pod may have room at all, however much is free."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from extender.cluster.state import Cluster
from extender.engine.timers import Timers
from extender.engine.workqueue import WorkQueue
from extender.engine.writes.nominator import Nominator
from extender.gangs.gang import Gang
from extender.gangs.grouping import gang_key
from extender.objects import kinds, limits
from extender.objects.pods import Pod
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason
from extender.rules.dynamic_resources import uncounted

_VOLCANO_SECONDS = 10
_VOLCANO_WITH_GROUP_SECONDS = 300


class Applicant(NamedTuple):
    gang: Gang | None  # None for a pod that goes alone
    pods: Sequence[Pod]
    needed: int  # how many of them must have room


class AdmissionCheck(Protocol):
    def objection(self, applicant: Applicant) -> Reason | None:
        """Whoever objects also sees to it that the applicant is tried again when that may have changed."""


def first_objection(checks: Iterable[AdmissionCheck], applicant: Applicant) -> Reason | None:
    for check in checks:
        if objection := check.objection(applicant):
            return objection
    return None


def evictions_may_lift(objection: Reason) -> bool:
    """A quota at its max has room again once some of its pods have gone."""
    return objection.code is Code.OVER_QUOTA


class SizeLimits:
    def objection(self, applicant: Applicant) -> Reason | None:
        gang, pods, _ = applicant
        for pod in pods:
            if pod.over_limit:
                return _over_limit(f"{gang}: member {pod.name}" if gang else f"pod {pod}", pod.over_limit)
        if gang is None:
            return None
        over = (
            limits.excess(len(pods), limits.MEMBERS, "members to place")
            or limits.excess(len(gang.shaper.terms), limits.TERMS_OF_A_GANG, "different affinity and spread terms")
            or (
                len(pods) > limits.SHAPES_OF_A_GANG
                and limits.excess(len(gang.demand(pods)), limits.SHAPES_OF_A_GANG, "kinds of member")
            )
        )
        return _over_limit(str(gang), over) if over else None


def _over_limit(subject: str, excess: str) -> Reason:
    return Reason(Code.OVER_LIMIT, f"{subject} has {excess}", NODES_WOULD_NOT_HELP, "Create it again with fewer.")


@dataclass(eq=False)
class DescriptorLimit:
    """Each held bind is a connection. A gang that cannot have all of its own open could never commit."""

    cluster: Cluster
    timers: Timers
    work: WorkQueue
    max_open_binds: int

    def objection(self, applicant: Applicant) -> Reason | None:
        gang, _, needed = applicant
        if gang is None:
            return None
        if needed > self.max_open_binds:
            text = f"{gang} needs {needed} open bind calls, and Gangway's descriptor limit allows {self.max_open_binds}"
            remedy = "Raise the open-file limit of Gangway's container."
            return Reason(Code.TOO_MANY_OPEN_BINDS, text, NODES_WOULD_NOT_HELP, remedy)
        owners = (hold.owner for hold in self.cluster.ledger.holds if hold.kind.holds_calls)
        booked = sum(len(owner.assigned) for owner in owners if isinstance(owner, Gang))
        if needed + booked > self.max_open_binds and not gang.booking:
            self.work.reconcile_by(gang, self.timers.now() + 1)
            return Reason(Code.QUEUED, f"{gang} is behind gangs that have all the open bind calls there can be")
        return None


@dataclass(eq=False)
class UncountedDevices:
    """Two gangs whose devices we cannot count could each be allocated a part of what both need."""

    cluster: Cluster
    timers: Timers
    work: WorkQueue

    def objection(self, applicant: Applicant) -> Reason | None:
        gang, ledger = applicant.gang, self.cluster.ledger
        if gang is None or gang.booking or not (self.cluster.dra.waiting or ledger.devices.aliases):
            return None
        room = ledger.unused_room()
        if not any(uncounted(shape, room) for shape in gang.demand(applicant.pods)):
            return None
        for hold in ledger.holds:
            if hold.kind.holds_calls and any(uncounted(shape, room) for shape in {slot.shape for slot in hold.slots}):
                self.work.reconcile_by(gang, self.timers.now() + 1)
                text = f"{gang} is behind {hold.owner}: only the scheduler can count their devices, so they go in turn"
                return Reason(Code.QUEUED, text, NODES_WOULD_NOT_HELP, "Wait.")
        return None


@dataclass(eq=False)
class VolcanoGrouping:
    """Volcano's controller makes a group for a Job's pods, and names it on each pod only after the pod exists."""

    cluster: Cluster
    timers: Timers
    nominator: Nominator

    def objection(self, applicant: Applicant) -> Reason | None:
        pod = applicant.pods[0] if applicant.pods else None
        if applicant.gang or not (pod and pod.scheduler == "volcano" and pod.owner) or gang_key(pod):
            return None
        has_group = (pod.namespace, f"podgroup-{pod.owner.uid}") in self.cluster.groups[kinds.VOLCANO_POD_GROUPS]
        until = pod.created + (_VOLCANO_WITH_GROUP_SECONDS if has_group else _VOLCANO_SECONDS)
        if self.timers.now() >= until:
            return None
        self.nominator.wake_at(pod, until)
        text = f"pod {pod} is waiting for Volcano's controller to name its PodGroup"
        return Reason(Code.GROUP_MISSING, text, NODES_WOULD_NOT_HELP, "Wait; without a group it soon goes alone.")
