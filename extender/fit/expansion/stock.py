"""Kubernetes' own controllers."""

from extender.fit.controllers import JOBS, Maker
from extender.fit.expansion.base import Expansion, Given, marked, on_node
from extender.fit.templates import at
from extender.ledger.nodes import NodeTable, parse_node
from extender.objects import kinds
from extender.objects.pods import parse_pod
from extender.rules.node_affinity import selected_nodes

_DAEMONS_TOLERATE = {
    "NoExecute": ("not-ready", "unreachable"),
    "NoSchedule": ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"),
}


def itself(given: Given) -> Expansion:
    return Expansion([Maker(given.origin, given.kind, given.raw)])


def cron_job(given: Given) -> Expansion:
    job = given.child(f"{given.origin.name}-next", at(given.raw, "spec.jobTemplate.spec"))
    job["metadata"]["labels"] = at(given.raw, "spec.jobTemplate.metadata.labels")
    return Expansion([Maker(given.origin, JOBS, job)], notes=[f"{given.origin}: this is one of its Jobs, run now"])


def daemon_set(given: Given) -> Expansion:
    """A pod for each node that its selector and tolerations allow, tied to that node."""
    template = given.pod_sets[0].template
    spec = template["spec"]
    tolerated = [(name, effect) for effect, names in _DAEMONS_TOLERATE.items() for name in names]
    tolerated += [("network-unavailable", "NoSchedule")] * bool(spec.get("hostNetwork"))
    added = ({"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": effect} for key, effect in tolerated)
    template = marked(template, tolerations=[*spec.get("tolerations", ()), *added])

    nodes, constraints = NodeTable(), parse_pod(template).constraints
    for raw in given.snapshot.of(kinds.NODES):
        nodes.put(parse_node(raw))
    allowed = nodes.live & selected_nodes(nodes, constraints)
    for tainted in nodes.untolerated(constraints.tolerations).values():
        allowed &= ~tainted
    names = sorted(node.name for node in nodes if allowed[nodes.index[node.name]])
    expansion = Expansion()
    for index, name in enumerate(name for name in names if spec.get("nodeName") in (None, "", name)):
        pinned = marked(template, affinity=at(spec, "affinity") | on_node({}, name))
        raw = given.raw | {"spec": given.raw["spec"] | {"template": pinned}}
        expansion.workloads.append(Maker(given.origin, given.kind, raw, indices=range(index, index + 1)))
    if not expansion.workloads:
        expansion.notes.append(f"{given.origin}: no node matches its selector, affinity and tolerations")
    return expansion
