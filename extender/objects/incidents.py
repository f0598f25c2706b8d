"""What has gone wrong on a node: as its conditions say now, and as a NodeIncident records it afterwards."""

import re
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from extender.objects.kinds import NODE_INCIDENTS, Raw, Ref
from extender.objects.pods import format_time, parse_time

# No field tells a problem from a notice such as EtcdIsVoter, so this goes by the words that detectors use.
_BAD_IF_TRUE = re.compile(
    "Deadlock|Read[Oo]nly|Frequent|Corrupt|Unhealthy|Problem|Error|Fail|Fault|Missing|Inactive|Xid|XID|Xfs|Watch$"
)
_BAD_IF_FALSE = re.compile(".(Ready|Healthy)$")


class Cause(StrEnum):
    REJECTED_PODS = "RejectedPods"
    DEAD = "Dead"
    LOST_DEVICE = "LostDevice"
    PROBLEM = "ProblemCondition"
    PODS_FAIL = "PodsFail"


class Incident(NamedTuple):
    node: str
    cause: str  # administrators and their tools may give others than ours
    at: float  # when it was last so; infinite while it still is
    message: str = ""
    name: str = ""
    uid: str = ""

    @property
    def ref(self) -> Ref:
        return Ref(NODE_INCIDENTS, "", self.name, self.uid)

    def named(self) -> "Incident":
        return self._replace(name=f"{self.node[:200].rstrip('.-')}.{self.cause.lower()}.{int(self.at)}")

    def as_object(self) -> Raw:
        return {
            "apiVersion": NODE_INCIDENTS.api_version,
            "kind": NODE_INCIDENTS.name,
            "metadata": {"name": self.name},
            "spec": {"node": self.node, "cause": self.cause, "time": format_time(self.at), "message": self.message},
        }


def parse_incident(raw: Raw) -> Incident:
    metadata, spec = raw["metadata"], raw["spec"]
    at = parse_time(spec.get("time") or metadata.get("creationTimestamp"))
    return Incident(spec["node"], spec["cause"], at, spec.get("message", ""), metadata["name"], metadata.get("uid", ""))


def problems_of(status: Raw) -> tuple[str, ...]:
    """The conditions of a node that tell of one, as in `KernelDeadlock=True`."""
    said = ((each.get("type") or "", each.get("status")) for each in status.get("conditions") or ())
    return tuple(sorted(f"{name}={value}" for name, value in said if is_a_problem(name, value)))


@lru_cache(maxsize=1024)
def is_a_problem(condition: str, status: str | None) -> bool:
    return bool(_BAD_IF_FALSE.search(condition) and status == "False") or (
        status == "True" and bool(_BAD_IF_TRUE.search(condition))
    )
