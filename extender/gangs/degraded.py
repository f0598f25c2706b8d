"""A gang that started, and has since fallen below its minimum or has a member on a dead node."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from extender.ledger.nodes import NodeTable
from extender.objects.pods import Pod, format_time
from extender.objects.reasons import Code, Reason, some_of
from extender.objects.words import members_that

# The node controller sets the first two, and an administrator the third.
_DEAD = frozenset(f"node.kubernetes.io/{state}" for state in ("unreachable", "not-ready", "out-of-service"))


def is_dead(nodes: NodeTable, name: str) -> bool:
    """A node that is missing is dead too, unless no node is known at all."""
    node = nodes.get(name)
    return any(taint.key in _DEAD for taint in node.taints) if node else len(nodes) > 0


def is_given_up(nodes: NodeTable, name: str) -> bool:
    """The node controller withholds NoExecute when so many nodes seem dead that the fault is likely its own."""
    node = nodes.get(name)
    return node is None or any(taint.key in _DEAD and taint.effect == "NoExecute" for taint in node.taints)


@dataclass(slots=True, eq=False)
class Degraded:
    since: float
    running: int  # members on live nodes
    minimum: int
    below_minimum: bool  # or below that of a role or a segment
    stranded: Sequence[Pod]  # members on dead nodes, whether or not they are being deleted
    idle: Mapping[str, float]  # the devices of the running members, while those are too few
    broken: Sequence[str] = ()  # words for each segment or replica that runs with too few
    restart: str = ""  # where a restart stands, if the gang wants one
    restart_due: bool = False

    def reason(self, subject: str, cause: Reason | None, *, has_pending: bool) -> Reason:
        """`cause` is why its pending members wait, if that has been worked out."""
        facts = [f"{self.running} of {self.minimum} members run"] if self.running < self.minimum else []
        facts += self.broken[:3]
        if self.below_minimum and not facts:
            facts.append("a role is below its minimum")
        evidence: dict[str, Any] = {
            "running": self.running,
            "minimum": self.minimum,
            "noticedAt": format_time(self.since),
        }
        remedies = []
        if self.stranded:
            dead = {pod.node for pod in self.stranded}
            who, nodes = members_that([pod.name for pod in self.stranded], "is", "are"), some_of(dead)
            facts.append(f"{who} on the dead node{'s' * (len(dead) > 1)} {nodes}")
            evidence["deadNodes"] = nodes
            remedies.append("Mend the node, or delete it or taint it out-of-service, so that its pods are replaced.")
        if self.idle:
            evidence["idleDevices"] = ", ".join(f"{amount} {name}" for name, amount in sorted(self.idle.items()))
        if cause:
            facts.append(cause.said_after(subject))
            evidence = {**cause.evidence, **evidence}
            remedies.append(cause.remedy)
        elif has_pending:
            remedies.append("`gangway why` says why its pending members wait.")
        elif not self.stranded:
            remedies.append("No replacement waits: ask the pods' controller why it makes none.")
        if self.restart:
            evidence.setdefault("restart", self.restart)
        elif self.below_minimum:
            what = "that part of it" if self.broken else "it whole"
            remedies.append(f"Or restart {what}, which gangway.dev/on-degraded: restart does by itself.")
        text = f"{subject} is degraded: {'; '.join(facts)}"
        reason = Reason(Code.DEGRADED, text, evidence, " ".join(filter(None, remedies)))
        return reason.caused_by(cause) if cause else reason
