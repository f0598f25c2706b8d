"""Writes a member's shape as a pod template. It has what decides the node, and nothing that could hold a secret."""

from itertools import product

from extender.objects.constraints import Spread
from extender.objects.kinds import Raw
from extender.objects.node_features import HOST_NETWORK_IN_USER_NAMESPACE, RESTART_ALL, RESTART_ALL_ACTION
from extender.objects.quantity import without_claims
from extender.objects.selectors import NODE_NAME, PodTerm, Selector
from extender.objects.shapes import Shape

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_MOST_TERMS = 64
_RESTARTS_ALL = {
    "restartPolicy": "Never",
    "restartPolicyRules": [{"action": RESTART_ALL_ACTION, "exitCodes": {"operator": "NotIn", "values": [0]}}],
}


def pod_template(shape: Shape, domain: dict[str, str]) -> Raw:
    """`domain` is added to its node selector."""
    own, pod = shape.constraints, shape.pod
    requests = {
        name: f"{amount}m" if name == "cpu" else str(amount)
        for name, amount in without_claims(shape.requests)
        if name != "pods"
    }
    claims = [{"name": entry, "resourceClaimName": claim} for entry, claim, _ in pod.resource_claims]
    ports = [
        _given(containerPort=each.port, hostPort=each.port, protocol=each.protocol, hostIP=each.address)
        for each in own.ports
    ]
    # The API server wants a limit beside every request that cannot be overcommitted.
    limits = {name: amount for name, amount in requests.items() if name not in ("cpu", "memory", "ephemeral-storage")}
    resources = _given(requests=requests, limits=limits)
    affinity = _given(
        nodeAffinity=_node_affinity(shape),
        podAffinity=_given(**{_REQUIRED: list(map(_pod_term, own.affinity))}),
        podAntiAffinity=_given(**{_REQUIRED: list(map(_pod_term, own.anti_affinity))}),
    )
    container = _given(name="member", image="pause", resources=resources, ports=ports)
    spec = _given(
        containers=[container | _RESTARTS_ALL if RESTART_ALL in own.features else container],
        nodeSelector={each.key: each.values[0] for each in own.selector} | domain,
        tolerations=[_given(**each._asdict()) for each in own.tolerations],
        affinity=affinity,
        topologySpreadConstraints=list(map(_spread, own.spread)),
        resourceClaims=claims,
    )
    if HOST_NETWORK_IN_USER_NAMESPACE in own.features:
        spec |= {"hostNetwork": True, "hostUsers": False}
    # Only the labels that its terms read, so that members who differ in an index are one pod set.
    read = {each.key for term in (*own.terms, *shape.selected_by) for each in term.selector}
    return {"metadata": _given(labels={key: pod.labels[key] for key in sorted(read & pod.labels.keys())}), "spec": spec}


def _given(**fields: object) -> Raw:
    return {name: value for name, value in fields.items() if value}


def _node_affinity(shape: Shape) -> Raw:
    """A bound volume's node affinity stands in for the volume, which the autoscaler's pods could not mount."""
    reaches = shape.volumes.reach
    given = (
        shape.constraints.node_affinity,
        *(each.affinity for each in reaches),
        *((each.zones,) for each in reaches),
    )
    if not (selectors := [each for each in given if each and any(each)]):
        return {}
    terms = (sum(combination, ()) for combination, _ in zip(product(*selectors), range(_MOST_TERMS), strict=False))
    return {_REQUIRED: {"nodeSelectorTerms": list(map(_node_term, terms))}}


def _node_term(term: Selector) -> Raw:
    if any(not each.key for each in term):
        return {}  # it matches nothing
    by_name = tuple(each._replace(key="metadata.name") for each in term if each.key == NODE_NAME)
    by_label = tuple(each for each in term if each.key != NODE_NAME)
    return _given(matchExpressions=_expressions(by_label), matchFields=_expressions(by_name))


def _expressions(selector: Selector) -> list[Raw]:
    return [_given(key=each.key, operator=each.operator, values=list(each.values)) for each in selector]


def _label_selector(term: PodTerm) -> Raw:
    selects_none = any(not each.key for each in term.selector)
    return {} if selects_none else {"labelSelector": _given(matchExpressions=_expressions(term.selector))}


def _pod_term(term: PodTerm) -> Raw:
    raw = {
        "topologyKey": term.topology_key,
        **_label_selector(term),
        **_given(namespaces=sorted(term.namespaces or ())),
    }
    if term.namespaces is None or term.namespace_selector:
        raw["namespaceSelector"] = _given(matchExpressions=_expressions(term.namespace_selector))
    return raw


def _spread(spread: Spread) -> Raw:
    return {
        "topologyKey": spread.term.topology_key,
        "whenUnsatisfiable": "DoNotSchedule",
        "maxSkew": spread.max_skew,
        "minDomains": spread.min_domains,
        "nodeAffinityPolicy": "Honor" if spread.honours_affinity else "Ignore",
        "nodeTaintsPolicy": "Honor" if spread.honours_taints else "Ignore",
        **_label_selector(spread.term),
    }
