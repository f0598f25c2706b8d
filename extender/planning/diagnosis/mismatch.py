"""Why no node is meant for a pod, or none could ever hold it: what it asks for, beside what exists."""

import difflib

import numpy as np

from extender.ledger.nodes import Mask, NodeTable
from extender.objects.quantity import format_amount, format_requests
from extender.objects.reasons import Code, some_of
from extender.objects.remedies import ASK_FOR_LESS, by_administrator, by_owner
from extender.objects.selectors import NODE_NAME, WHOLE_CLUSTER, Requirement, Selector
from extender.planning.diagnosis.cause import Cause, joined, less_of
from extender.planning.diagnosis.devices import no_such_devices
from extender.planning.diagnosis.intended import Intended
from extender.rules.registry import OF_SOFTWARE, node_refusals
from extender.rules.spelling import MOST_VALUES, spelled
from extender.rules.taint_toleration import guards_control_plane


def mismatch(intended: Intended) -> Cause | None:
    nodes = intended.nodes
    if cause := no_such_devices(intended):
        return cause
    if intended.meant.any():
        return _missing_topology_label(intended) or _too_large(intended) or _missing_software(intended)
    if not len(nodes):
        return Cause("the cluster has no nodes", [], other_nodes="a node")
    if not intended.equipped.any():
        return _missing_device(intended)
    if not (intended.equipped & intended.selected).any():
        return _selector(intended)
    if not intended.admitted.any():
        return _taint(intended)
    remedies = [by_owner("let it run where its volume is"), by_owner("give it a volume that its nodes can reach")]
    return Cause("no node that suits it can reach its volume", remedies, among=intended.admitted)


def _missing_device(intended: Intended) -> Cause:
    present = intended.nodes.devices
    absent = [device for device in intended.devices if not intended.empty.capacity(device)[intended.nodes.live].any()]
    if not absent:
        return Cause(f"no node has {joined(intended.devices)} together", [by_owner("ask for one kind of device")])
    text = f"no node has any {absent[0]}" + (f"; the nodes have {some_of(present)}" if present else "")
    remedies = [by_owner("correct the resource's name")] * bool(present) + [
        by_administrator("install its device plugin")
    ]
    return Cause(text, remedies, resource=absent[0], other_nodes="nodes that have it")


def _selector(intended: Intended) -> Cause:
    """Of several alternative terms, the one that comes nearest is shown."""
    nodes, constraints = intended.nodes, intended.shape.constraints
    terms = [constraints.selector + term for term in constraints.node_affinity or ((),)]
    among, kind = nodes.live, "node"
    if intended.selected.any():
        among, kind = intended.equipped, f"node with {joined(intended.devices)}"
    met, unmet, left = max((_narrow(nodes, term, among) for term in terms), key=lambda found: len(found[0]))
    remedies = [by_owner(f"correct its {intended.selecting}"), by_administrator("label a node to match")]
    if unmet is None or not unmet.key:
        return Cause("its required node affinity has no term that a node could match", remedies[:1])
    if met:
        kind += f" {'and' if intended.selected.any() else 'with'} {joined(list(map(spelled, met)))}"
    values = _values(nodes, unmet.key, left)
    what = "names" if unmet.key == NODE_NAME else "values"
    exists = f"the {what} that exist are {some_of(values, MOST_VALUES)}"
    if len(values) == 1:
        exists = f"the only {what[:-1]} that exists is {values[0]}"
    elif not values:
        exists = f"none has that label at all{_nearest_label(nodes, unmet.key)}"
    text = f"no {kind} has {spelled(unmet)}, which its {intended.selecting} asks for; {exists}"
    return Cause(text, remedies, evidence={"label": unmet.key}, among=intended.meant)


def _narrow(nodes: NodeTable, term: Selector, among: Mask) -> tuple[list[Requirement], Requirement | None, Mask]:
    """The first requirement that leaves no node, with those that narrowed the nodes before it, and those nodes."""
    met: list[Requirement] = []
    for requirement in sorted(term, key=lambda each: bool((among & nodes.selecting((each,))).any())):
        left = among & nodes.selecting((requirement,))
        if not left.any():
            return met, requirement, among
        met += [requirement] * bool((left != among).any())
        among = left
    return met, None, among


def _values(nodes: NodeTable, key: str, among: Mask) -> list[str]:
    domains = nodes.domains(key)
    return [value or '""' for value, count in zip(domains.numbers, domains.sum(among), strict=True) if count]


def _nearest_label(nodes: NodeTable, key: str) -> str:
    def compute() -> str:
        keys = sorted(set(nodes.label_keys) - {key, NODE_NAME, WHOLE_CLUSTER})
        name = key.rpartition("/")[2].lower()
        # Long keys share their prefixes, so those alone must not make two keys alike.
        near = [each for each in keys if difflib.get_close_matches(name, [each.rpartition("/")[2].lower()], cutoff=0.7)]
        return "".join(f", but {each} exists" for each in difflib.get_close_matches(key, near, n=1, cutoff=0))

    return nodes.derived(("nearest label", key), compute)


def _taint(intended: Intended) -> Cause:
    suited = intended.equipped & intended.selected
    workers = suited.copy()
    for taint, mask in intended.set_aside.items():
        workers &= ~(mask & guards_control_plane(taint))
    if not workers.any():
        guard = next(each for each, on in intended.set_aside.items() if guards_control_plane(each) and on[suited].any())
        remedies = [by_owner(f"correct its {intended.selecting}")] * bool((intended.equipped & ~suited).any())
        text = f"the only nodes that suit it are kept for the cluster's own pods (taint {guard.key})"
        return Cause(text, remedies, other_nodes="a worker node that suits it")
    workers = workers & intended.large_enough if (workers & intended.large_enough).any() else workers
    # The nodes that it takes the fewest tolerations to reach, and of those the most common kind.
    barriers = np.sum(list(intended.set_aside.values()), axis=0)
    nearest = workers & (barriers == barriers[workers].min())
    commonest = max(intended.set_aside.values(), key=lambda mask: int((mask & nearest).sum()))
    row = int((commonest & nearest).argmax())
    taints = [taint for taint, mask in intended.set_aside.items() if mask[row]]
    behind = workers.copy()
    for taint, mask in intended.set_aside.items():
        behind &= mask if taint in taints else ~mask
    listed = f"the taint{'s' * (len(taints) > 1)} {joined(list(map(str, taints)))}"
    text = f"the nodes that suit it have {listed}, which it does not tolerate"
    if (workers & ~behind).any():
        text = f"every node that suits it has a taint that it does not tolerate, such as {listed}"
    return Cause(
        text, [by_owner(f"tolerate {listed}")], evidence={"taint": str(taints[0])}, among=behind & ~intended.out
    )


def _missing_software(intended: Intended) -> Cause | None:
    for refused, why in node_refusals(intended.shape, intended.cluster, OF_SOFTWARE):
        if not (intended.meant & intended.large_enough & ~refused).any():
            return Cause.of(why, why.text.replace("node does not", "the nodes that suit it do not", 1))
    return None


def _missing_topology_label(intended: Intended) -> Cause | None:
    nodes, shape = intended.nodes, intended.shape
    keys = {term.topology_key: "its pod affinity" for term in shape.constraints.affinity}
    keys |= {each.term.topology_key: "its topology spread constraint" for each in shape.constraints.spread}
    keys |= dict.fromkeys(shape.required_levels, "the required topology")
    for key, rule in keys.items():
        labelled = nodes.domains(key).ids >= 0
        if not (labelled & intended.meant).any():
            text = f"no node{' that suits it' * bool(labelled.any())} has the label {key}, which {rule} names"
            remedies = [by_owner(f"correct the label in {rule}"), by_administrator("label the nodes")]
            near = "" if labelled.any() else _nearest_label(nodes, key)
            return Cause(text + near, remedies, Code.NO_DOMAIN_FITS, {"label": key})
    return None


def _too_large(intended: Intended) -> Cause | None:
    meant, requests = intended.meant, intended.shape.requests
    if (meant & intended.large_enough).any():
        return None
    kind = "node"
    if intended.large_enough.any():
        kind += intended.scope(lasting=True) or " that suits it"
    for resource, amount in sorted(requests, key=lambda request: request[0] not in intended.devices):
        most = int(intended.repaired(intended.empty, resource)[meant].max())
        if most >= amount:
            continue
        if kind == "node" and (intended.repaired(intended.empty, resource) >= amount).any():
            kind += " that suits it"
        if resource == "pods":
            return Cause(f"no {kind} allows one more pod", [less_of(resource)], resource=resource)
        text = f"no {kind} has {format_requests(((resource, amount),))}"
        if intended.empty.allocatable(resource)[meant].max() >= amount:
            text += " beside its DaemonSet and static pods"
        text += f"; the most is {format_amount(resource, max(most, 0))}"
        return Cause(text, [ASK_FOR_LESS], other_nodes="larger nodes", resource=resource)
    return Cause(f"no {kind} has all of {format_requests(requests)}", [ASK_FOR_LESS], other_nodes="larger nodes")
