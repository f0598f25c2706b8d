"""The filters that look at pods on other nodes: pod affinity, anti-affinity and topology spread."""

from tests.kit.reference import node_rules
from tests.kit.reference.objects import REQUIRED, dig, is_terminating, labels_of, namespace_of, selects

NAMESPACE_LABELS_OVERLOOKED_FROM = 34  # a regression, kubernetes/kubernetes#141526, that a patch release may mend


def _terms(pod, kind):
    return dig(pod, "spec", "affinity", kind, REQUIRED) or []


def _term_selects(term, owner, pod, objects):
    names, selector = term.get("namespaces") or [], term.get("namespaceSelector")
    if not names and selector is None:
        names = [namespace_of(owner)]
    namespace = namespace_of(pod)
    in_scope = namespace in names or selects(selector, labels_of(objects.get("Namespace", namespace)))
    if objects.minor >= NAMESPACE_LABELS_OVERLOOKED_FROM and not owner["spec"].get("nodeName"):
        # The pending pod's selector is also tried on no labels at all, so `NotIn` takes in every namespace.
        in_scope = in_scope or selects(selector, {})
    return in_scope and selects(term.get("labelSelector"), labels_of(pod))


def _same_domain(term, node, other_node):
    key = term["topologyKey"]
    return key in labels_of(node) and labels_of(node)[key] == labels_of(other_node).get(key)


def pod_affinity_allows(pod, node, objects):
    repelled = any(
        _same_domain(term, node, other_node) and _term_selects(term, owner, target, objects)
        for other, other_node in objects.placed()
        for owner, target in ((pod, other), (other, pod))
        for term in _terms(owner, "podAntiAffinity")
    )
    return not repelled and _is_attracted(pod, node, objects)


def _is_attracted(pod, node, objects):
    terms = _terms(pod, "podAffinity")
    if not all(term["topologyKey"] in labels_of(node) for term in terms):
        return False

    def is_partner(other):
        """One pod must match all the terms, though each term may then be met by a different such pod."""
        return all(_term_selects(term, pod, other, objects) for term in terms)

    hosts = [host for other, host in objects.placed() if is_partner(other)]
    if not any(term["topologyKey"] in labels_of(host) for term in terms for host in hosts):
        return is_partner(pod)  # the first of its kind may go anywhere
    return all(any(_same_domain(term, node, host) for host in hosts) for term in terms)


def spread_allows(pod, node, objects):
    constraints = pod["spec"].get("topologySpreadConstraints") or ()
    hard = [each for each in constraints if each["whenUnsatisfiable"] == "DoNotSchedule"]
    labelled = [each for each in objects.all("Node") if all(one["topologyKey"] in labels_of(each) for one in hard)]
    return node in labelled and all(_skew(each, pod, node, labelled, objects) <= each["maxSkew"] for each in hard)


def _skew(constraint, pod, node, nodes, objects):
    key, selector = constraint["topologyKey"], _spread_selector(constraint, pod)
    if constraint.get("nodeAffinityPolicy", "Honor") == "Honor":
        nodes = [each for each in nodes if node_rules.affinity_allows(pod, each, objects)]
    if constraint.get("nodeTaintsPolicy", "Ignore") == "Honor":
        nodes = [each for each in nodes if node_rules.taints_allow(pod, each, objects)]

    counts = {labels_of(each)[key]: 0 for each in nodes}
    if selector and any(selector.values()):  # here alone, an empty selector counts no pod
        for each in nodes:
            counts[labels_of(each)[key]] += sum(
                namespace_of(other) == namespace_of(pod)
                and not is_terminating(other)
                and selects(selector, labels_of(other))
                for other in objects.pods_on(each)
            )
    least = min(counts.values()) if len(counts) >= constraint.get("minDomains", 1) else 0
    return counts.get(labels_of(node)[key], 0) + selects(selector, labels_of(pod)) - least


def _spread_selector(constraint, pod):
    selector, labels = constraint.get("labelSelector"), labels_of(pod)
    if selector is None:
        return None
    keys = [key for key in constraint.get("matchLabelKeys") or () if key in labels]
    alike = [{"key": key, "operator": "In", "values": [labels[key]]} for key in keys]
    return selector | {"matchExpressions": [*(selector.get("matchExpressions") or ()), *alike]}
