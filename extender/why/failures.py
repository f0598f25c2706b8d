"""Pods that got a node and did not run there, in their kubelet's words."""

from collections.abc import Iterable

from extender.gangs.degraded import what_ails
from extender.objects.pods import Pod
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason, some_of
from extender.objects.troubles import Ailment
from extender.objects.words import counted


def status_of(pod: Pod) -> str:
    """Of one that does not wait for a node. It follows the pod's name."""
    if pod.terminating and not pod.finished:
        return "is being deleted"
    if (trouble := pod.trouble) and str(trouble):
        return f"{trouble.ailment} on node {pod.node}: {trouble}"
    if pod.finished:
        return f"has ended ({pod.phase})"
    if pod.phase == "Pending":
        return f"has node {pod.node}, whose kubelet has yet to start it; `kubectl describe pod` says more"
    return f"runs on node {pod.node}"


def all_have_failed(subject: str, pods: Iterable[Pod], count: int = 0) -> Reason:
    """Of work with no live pod. Its controller may have counted more failures than there are pods left."""
    failed = sorted(pods, key=lambda pod: -pod.created)
    text = f"{subject} has no live pod, after {counted(max(count, len(failed)), 'failure')}"
    evidence = {"failed": some_of(pod.name for pod in failed), **NODES_WOULD_NOT_HELP}
    remedy = "Read the failed pods' logs; the controller pauses longer after each failure."
    if failed and (trouble := failed[0].trouble) and str(trouble):
        fact, said = what_ails(failed[:1], "pod")
        text, evidence = f"{text}: {fact}", evidence | said
        if trouble.ailment is Ailment.REJECTED:
            remedy = "It never ran, so it has no logs. The next pod goes to another node, if one will do."
    return Reason(Code.NO_PODS, text, evidence, remedy)
