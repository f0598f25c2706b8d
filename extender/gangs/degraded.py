"""A gang that started, and is now below its minimum, or has a member that is on a dead node or does not run."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from extender.ledger.holds import Hold
from extender.ledger.nodes import NodeTable
from extender.objects.pods import Pod, format_time
from extender.objects.reasons import Code, Reason, some_of
from extender.objects.remedies import by_administrator, by_owner, steps_of, waiting, worded
from extender.objects.words import members_that

REMADE_SECONDS = 660  # after many of its pods have failed, the Job controller pauses for ten minutes

# The node controller sets the first two, and an administrator the third.
_DEAD = frozenset(f"node.kubernetes.io/{state}" for state in ("unreachable", "not-ready", "out-of-service"))


def is_dead(nodes: NodeTable, name: str) -> bool:
    """A node that is missing is dead too, unless no node is known at all."""
    node = nodes.get(name)
    return any(taint.key in _DEAD for taint in node.taints) if node else len(nodes) > 0


def dead_nodes(nodes: NodeTable) -> list[str]:
    masks = (mask for taint, mask in nodes.untolerated(()).items() if taint.key in _DEAD)
    return [nodes.names[row] for mask in masks for row in np.flatnonzero(mask).tolist()]


def is_given_up(nodes: NodeTable, name: str) -> bool:
    """The node controller withholds NoExecute when so many nodes seem dead that the fault is likely its own."""
    node = nodes.get(name)
    return node is None or any(taint.key in _DEAD and taint.effect == "NoExecute" for taint in node.taints)


@dataclass(slots=True, eq=False)
class Degraded:
    since: float
    running: int  # members that are on live nodes, and not stalled
    minimum: int
    below_minimum: bool  # or below that of a role or a segment
    stranded: Sequence[Pod]  # members on dead nodes, whether or not they are being deleted
    idle: Mapping[str, float]  # the devices of the running members, while those are too few
    broken: Sequence[str] = ()  # words for each segment or replica that runs with too few
    stalled: Sequence[Pod] = ()  # bound members that cannot start, or are late. Nobody is evicted because of them.
    failed: Sequence[Pod] = ()  # members that have not been replaced
    gone: frozenset[str] = frozenset()  # the dead nodes that have been deleted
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
        remedies, steps = [], []
        if self.stranded:
            dead = {pod.node for pod in self.stranded}
            who, nodes = members_that([pod.name for pod in self.stranded], "is", "are"), some_of(dead)
            facts.append(f"{who} on the dead node{'s' * (len(dead) > 1)} {nodes}")
            evidence["deadNodes"] = nodes
            if present := dead - self.gone:
                remedies.append(
                    "Mend the node, or delete it or taint it out-of-service, so that its pods are replaced."
                )
                taint = f"kubectl taint node {shlex.quote(min(present))} node.kubernetes.io/out-of-service:NoExecute"
                steps.append(by_administrator("mend the node or, once it is off, have its pods replaced", taint))
            else:
                remedies.append("The node is gone: Kubernetes deletes its pods shortly.")
        for pods in filter(None, (self.failed, self.stalled)):
            fact, said = what_ails(pods)
            facts.append(fact)
            evidence |= said
        if self.stalled:
            first = self.stalled[0]
            remedies.append(
                f"`kubectl -n {first.namespace} describe pod {first.name}` says more. "
                "If the node is at fault, delete the pod: its replacement goes elsewhere."
            )
            describe = f"kubectl -n {shlex.quote(first.namespace)} describe pod {shlex.quote(first.name)}"
            steps.append(by_owner("mend what its kubelet reports", describe))
        if self.idle:
            evidence["idleDevices"] = ", ".join(f"{amount} {name}" for name, amount in sorted(self.idle.items()))
        if cause:
            facts.append(cause.said_after(subject))
            evidence = {**cause.evidence, **evidence}
            remedies.append(cause.remedy)
            steps += steps_of(cause.remedy)
        elif has_pending:
            remedies.append("`gangway why` says why its pending members wait.")
            steps.append(by_owner("ask `gangway why` about a pending member"))
        elif not self.stranded and self.below_minimum:
            remedies.append("No replacement waits: ask the pods' controller why it makes none.")
            steps.append(by_owner("make the missing pods again, since their controller has not"))
        if self.restart:
            evidence.setdefault("restart", self.restart)
        elif self.below_minimum:
            what = "that part of it" if self.broken else "it whole"
            remedies.append(f"Or restart {what}, which gangway.dev/on-degraded: restart does by itself.")
            steps.append(by_owner(f"restart {what}"))
        text = f"{subject} is degraded: {'; '.join(facts)}"
        reason = Reason(Code.DEGRADED, text, evidence, worded(" ".join(filter(None, remedies)), steps))
        return reason.caused_by(cause) if cause else reason


def what_ails(pods: Sequence[Pod], called: str = "member") -> tuple[str, dict[str, Any]]:
    """Words and evidence for the first of these pods. Its kubelet's words change with each try."""
    first, trouble = pods[0], pods[0].trouble
    text = f"{called} {first.name} {trouble.ailment if trouble else 'has not started'} on node {first.node}"
    if trouble and first.finished and trouble.reason:
        text += f" ({trouble.reason})"
    text += f", and {len(pods) - 1} more {'does' if len(pods) == 2 else 'do'} not run" * (len(pods) > 1)
    return text, {"node": first.node} | ({"kubeletSays": str(trouble)} if trouble and str(trouble) else {})


def restarting(subject: str, too_few: Reason, kept: Hold) -> Reason:
    text = f"{subject} is restarting, and its room is kept while its controller makes its pods again"
    remedy = "Wait. After failures a Job's controller pauses for up to ten minutes, unless it has backoffLimitPerIndex."
    evidence = {**too_few.evidence, "heldUntil": format_time(kept.deadline)}
    return Reason(too_few.code, text, evidence, worded(remedy, [waiting("wait for its controller")]))
