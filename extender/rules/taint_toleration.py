"""TaintToleration: NoSchedule and NoExecute taints, and what each of them says about its node."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.objects.reasons import Code, Reason
from extender.objects.remedies import Step, any_of, by_administrator, by_owner, waiting
from extender.objects.selectors import CORDON, Taint
from extender.objects.shapes import Shape
from extender.policies.base import Refusal
from extender.rules.base import Rule


class Outage(NamedTuple):
    """A state that keeps a node from the very pods that it is meant for. Tolerating it is never the answer."""

    state: str  # follows "the node is"
    remedy: Step  # its clause takes "the node" or "the nodes"
    marks: tuple[str, ...]  # parts of a taint's key


# A node in several states is reported in the first: one that is being removed is cordoned too, and should stay so.
OUTAGES = (
    Outage(
        "being removed",
        waiting("wait for {} to be replaced"),
        (
            "ToBeDeletedByClusterAutoscaler",
            "DeletionCandidateOfClusterAutoscaler",
            "karpenter.sh/disrupt",
            "cloud.google.com/impending-node-termination",
            "aws-node-termination-handler/",
            "node.cluster.x-k8s.io/outdated-revision",
        ),
    ),
    Outage(
        "shut down",
        by_administrator("start or replace {}"),
        ("node.kubernetes.io/out-of-service", "node.cloudprovider.kubernetes.io/shutdown"),
    ),
    Outage("unreachable", by_administrator("repair or replace {}"), ("node.kubernetes.io/unreachable",)),
    Outage("not ready", by_administrator("repair or replace {}"), ("node.kubernetes.io/not-ready",)),
    Outage(
        "without a network", by_administrator("repair the network of {}"), ("node.kubernetes.io/network-unavailable",)
    ),
    Outage("under disk pressure", by_administrator("free disk space on {}"), ("node.kubernetes.io/disk-pressure",)),
    Outage("under memory pressure", by_administrator("free memory on {}"), ("node.kubernetes.io/memory-pressure",)),
    Outage("short of process IDs", by_administrator("end processes on {}"), ("node.kubernetes.io/pid-pressure",)),
    Outage(
        "still starting",
        waiting("let {} finish starting"),
        (
            ".io/uninitialized",
            "/agent-not-ready",
            "karpenter.sh/unregistered",
            "startup-taint.cluster-autoscaler.kubernetes.io/",
            "ignore-taint.cluster-autoscaler.kubernetes.io/",
            "readiness.k8s.io/",
        ),
    ),
    Outage("cordoned", by_administrator("uncordon {}", "kubectl uncordon {}"), (CORDON.key,)),
    Outage(
        "out of order",
        by_administrator("repair {}"),
        ("node.kubernetes.io/", "status-taint.cluster-autoscaler.kubernetes.io/"),
    ),
)
_CONTROL_PLANE = {
    *(f"node-role.kubernetes.io/{role}" for role in ("control-plane", "controlplane", "master", "etcd")),
    "CriticalAddonsOnly",
    "components.gke.io/gke-managed-components",
}


@lru_cache(maxsize=1024)
def outage_of(taint: Taint) -> Outage | None:
    """None for a taint that sets its nodes aside for other pods."""
    return next((outage for outage in OUTAGES if any(mark in taint.key for mark in outage.marks)), None)


def guards_control_plane(taint: Taint) -> bool:
    return taint.key in _CONTROL_PLANE


class TaintToleration(Rule):
    def node_refusals(self, shape: Shape, cluster: Cluster) -> Iterator[Refusal]:
        for taint, tainted in cluster.nodes.untolerated(shape.constraints.tolerations).items():
            if taint != CORDON:
                yield Refusal(tainted, _reason(taint))


@lru_cache(maxsize=256)
def _reason(taint: Taint) -> Reason:
    text = f"node has the taint {taint}, which the pod does not tolerate"
    remedy: str = any_of(by_owner("tolerate the taint"), by_administrator("remove it"))
    if outage := outage_of(taint):
        # Without the value, which is often a time, and so differs from node to node.
        text = f"node is {outage.state} (taint {taint.key})"
        remedy = any_of(Step(outage.remedy.by, outage.remedy.clause.format("the node")))
    elif guards_control_plane(taint):
        text, remedy = f"node is kept for the cluster's own pods (taint {taint.key})", "Use a worker node."
    return Reason(Code.UNTOLERATED_TAINT, text, {"taint": str(taint)}, remedy)
