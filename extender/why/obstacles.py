"""What keeps one pod from every node, however much room there is. The scheduler fails such a pod by itself."""

import shlex
from collections.abc import Collection

from extender.ledger.nodes import NodeTable
from extender.objects import annotations, kinds
from extender.objects.pods import Pod
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason, some_of
from extender.objects.remedies import any_of, by_administrator, by_owner
from extender.objects.selectors import HOSTNAME, NODE_NAME
from extender.objects.shapes import shape_of
from extender.rules.registry import passing
from extender.rules.volume_binding import VolumeBinding
from extender.snapshot.replay import Replay


def obstacle(replay: Replay, pod: Pod) -> Reason | None:
    """The text names neither the pod nor its gang."""
    if gates := set(pod.gates) - ({annotations.GATE} if replay.gangs.is_ours(pod) else set()):
        remedy = "The controller that set the gate removes it; ask it why it has not."
        if annotations.GATE in gates:
            remedy = f"Gangway removes {annotations.GATE} only from pods that name its scheduler."
        if annotations.GATE in gates and (installation := pod.annotations.get(annotations.GATED_BY)):
            command = f"gangway ungate {shlex.quote(installation[:120])}"
            remedy = f"A Gangway's policy gated it. If that one no longer runs, an administrator runs `{command}`."
        text = f"it is behind the scheduling gate{'s' * (len(gates) > 1)} {some_of(gates)}"
        return Reason(Code.SCHEDULING_GATED, text, {"gates": some_of(gates), **NODES_WOULD_NOT_HELP}, remedy)
    if problem := replay.cluster.problem_of(pod):
        return problem.noting(**NODES_WOULD_NOT_HELP)
    if not replay.snapshot.sees(kinds.NODES):
        return None
    return _missing_node(replay.cluster.nodes, pod) or _unreachable_volume(replay, pod)


def pinned_to(pod: Pod, keys: tuple[str, ...] = (NODE_NAME,)) -> set[str]:
    """The only hosts that the pod's required node affinity allows. Empty if some term names none."""
    named = [
        {value for each in term if each.key in keys and each.operator == "In" for value in each.values}
        for term in pod.constraints.node_affinity or ()
    ]
    return set().union(*named) if all(named) else set()


def hostname_mistaken_for_node(replay: Replay, pod: Pod, node: str | None) -> Reason | None:
    """Older schedulers take a volume's hostnames for node names. `node` is one that the pod could use."""
    strays = replay.cluster.stray_hostnames(pod)
    if not strays or "nodeinfo not found" not in (pod.last_failure or ""):
        return None
    labels = replay.cluster.nodes.domains(HOSTNAME).numbers
    what = "a node's hostname label but not its name" if min(strays) in labels else "no node's name"
    if replay.gangs.is_ours(pod):
        remedy = "Gangway gets round this by nominating a node, once one has room; if one has, Gangway is not running."
    else:
        patch = shlex.quote(f'{{"status":{{"nominatedNodeName":"{node or "NODE"}"}}}}')
        where = f"-n {shlex.quote(pod.namespace)} patch pod {shlex.quote(pod.name)}"
        remedy = (
            f"Nominate a node that reaches the volume: `kubectl {where} --subresource=status --type=merge -p {patch}`"
        )
    return Reason(
        Code.VOLUME_HOST_NOT_NODE,
        f"its volume lists the host {min(strays)}, which is {what}, and the scheduler gives up there",
        {"hosts": some_of(strays, 8), **NODES_WOULD_NOT_HELP},
        remedy,
    )


def _absent(noun: str, names: Collection[str]) -> str:
    if len(names) == 1:
        return f"the {noun} {some_of(names)}, which does not exist"
    return f"the {noun}s {some_of(names)}, which do not exist"


def _missing_node(nodes: NodeTable, pod: Pod) -> Reason | None:
    affinity, selector = pod.constraints.node_affinity, pod.constraints.selector
    names = pinned_to(pod, (NODE_NAME, HOSTNAME))
    rule = "required node affinity"
    if not names or (affinity and nodes.selecting_any(affinity).any()):
        names, rule = {value for each in selector if each.key == HOSTNAME for value in each.values}, "node selector"
    hostnames = nodes.domains(HOSTNAME).numbers if not pinned_to(pod) else {}
    if not names or any(name in nodes.index or name in hostnames for name in names):
        return None
    remedy: str = any_of(by_owner("correct the name and create the pod again"), by_administrator("bring the node back"))
    if pod.says_it_is_tied:
        remedy = "Delete the pod: its DaemonSet made it for a node that has since been deleted."
    text = f"its {rule} names {_absent('node', names)}"
    return Reason(Code.NODE_MISSING, text, {"node": some_of(names), **NODES_WOULD_NOT_HELP}, remedy)


def _unreachable_volume(replay: Replay, pod: Pod) -> Reason | None:
    nodes, needs = replay.cluster.nodes, replay.cluster.volumes.needs(pod)
    hosts = needs.hostnames
    if not hosts or passing(nodes, VolumeBinding().node_refusals(shape_of(pod, needs), replay.cluster)).any():
        return None
    missing = hosts - nodes.domains(HOSTNAME).numbers.keys()
    if not missing:
        return None  # the hosts exist, and the funnel shows what else rules them out
    evidence = {"hosts": some_of(missing, 8), "claims": some_of(pod.pvcs), **NODES_WOULD_NOT_HELP}
    if namesake := next(filter(None, map(nodes.get, sorted(missing))), None):
        label = namesake.labels.get(HOSTNAME, "not set")
        text = f"its volume's node affinity names the host {namesake.name}, but that node's hostname label is {label}"
        remedy = any_of(
            by_administrator(f"make the volume again with the node's {HOSTNAME} label in its node affinity")
        )
    else:
        text = f"its volume's node affinity names {_absent('host', missing)}"
        anew = by_owner("if its data is lost, delete the claim and the pod so that both are made anew")
        remedy = any_of(by_administrator("bring the node back"), anew)
    return Reason(Code.VOLUME_HOST_MISSING, text, evidence, remedy)
