"""The API server's validation of the fields that bear on where a pod goes. Each function yields what is wrong."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from extender.fit.apiserver.affinity import LABEL_KEYS, PREFERRED, pod_terms
from extender.fit.apiserver.amounts import containers_of, of_containers, shown, stated
from extender.fit.apiserver.stored import Refused
from extender.objects.kinds import Raw
from extender.objects.quantity import is_device
from extender.workloads.editing import REQUIRED

_DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_NAME = re.compile(rf"(?=.{{1,253}}$){_DNS_LABEL}(\.{_DNS_LABEL})*")
_LABEL_VALUE = re.compile("([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?")
_EFFECTS = ("", "NoSchedule", "PreferNoSchedule", "NoExecute")
_ACCESS_MODES = ("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod")


def refuse_any(problems: Iterable[str]) -> None:
    for problem in problems:
        raise Refused(problem, "Correct the manifest.")


def of_metadata(metadata: Raw) -> Iterator[str]:
    if not _NAME.fullmatch(metadata["name"]):
        yield f"the name {metadata['name']!r:.80} is not made of lower-case letters, digits, dashes and dots"
    yield from _of_labels(metadata.get("labels", {}), "label")


def of_claim(spec: Raw) -> Iterator[str]:
    if not stated(spec, "requests").get("storage"):
        yield "a claim needs resources.requests.storage"
    modes = spec.get("accessModes", ())
    if not modes or not set(modes) <= set(_ACCESS_MODES):
        yield f"a claim needs accessModes, of {', '.join(_ACCESS_MODES)}"
    elif "ReadWriteOncePod" in modes and len(set(modes)) > 1:
        yield "ReadWriteOncePod goes with no other access mode"


def of_pod(pod: Raw) -> Iterator[str]:
    spec = pod["spec"]
    yield from _of_labels(pod["metadata"].get("labels", {}), "label")
    yield from _of_labels(spec.get("nodeSelector", {}), "node selector")
    for what, named in (("containers", containers_of(spec)), ("volumes", spec.get("volumes", ()))):
        yield from (f"two {what} are named {name}" for name in _repeated(each.get("name") for each in named) if name)
    for container in containers_of(spec):
        yield from (f"container {container.get('name', '')} {problem}" for problem in _of_resources(container))
    yield from _of_pod_level_resources(spec)
    yield from _of_ports(spec)
    yield from _of_tolerations(spec.get("tolerations", ()))
    yield from _of_node_affinity(spec.get("affinity", {}).get("nodeAffinity", {}))
    yield from _of_spread(spec.get("topologySpreadConstraints", []))
    for term in (*pod_terms(spec), *spec.get("topologySpreadConstraints", ())):
        yield from _of_term(term, pod["metadata"].get("labels", {}))
    for volume in spec.get("volumes", ()):
        if "ephemeral" in volume:
            yield from of_claim(volume["ephemeral"].get("volumeClaimTemplate", {}).get("spec", {}))
    if spec.get("nodeName") and spec.get("schedulingGates"):
        yield "a pod with scheduling gates cannot set nodeName"


def _repeated(values: Iterable[object]) -> list[object]:
    return [value for value, count in Counter(values).items() if count > 1]


def _is_key(key: str) -> bool:
    prefix, slash, name = key.rpartition("/")
    return bool(name and _LABEL_VALUE.fullmatch(name) and (not slash or _NAME.fullmatch(prefix)))


def _of_labels(labels: Mapping[str, str], what: str) -> Iterator[str]:
    for key, value in labels.items():
        if not _is_key(key) or not _LABEL_VALUE.fullmatch(value):
            yield f"the {what} {key:.80}={value:.80} is not valid: it takes up to 63 letters, digits, and -_. between"


def _of_resources(container: Raw) -> Iterator[str]:
    requests, limits = stated(container, "requests"), stated(container, "limits")
    for name, request in requests.items():
        limit, is_page = limits.get(name), name.startswith("hugepages-")
        asks = f"requests {shown(name, request)} {name}"
        if not _is_key(name) or not ("/" in name or is_page or name in ("cpu", "memory", "ephemeral-storage")):
            yield f"asks for {name}, which is no resource; a device's name has a domain, as in nvidia.com/gpu"
        elif (is_device(name) or is_page) and limit != request:
            yield f"{asks}, and needs a limit of just as much"
        elif limit is not None and request > limit:
            yield f"{asks}, which is above its limit of {shown(name, limit)}"
        elif is_device(name) and request.denominator > 1:
            yield f"{asks}, which is not a whole number"
        elif is_page and not requests.keys() & {"cpu", "memory"}:
            yield f"{asks}, and so has to request cpu or memory too"


def _of_pod_level_resources(spec: Raw) -> Iterator[str]:
    requests, limits, needed = stated(spec, "requests"), stated(spec, "limits"), of_containers(spec, "requests")
    for name in requests | limits:
        if name not in ("cpu", "memory") and not name.startswith("hugepages-"):
            yield f"spec.resources cannot hold {name}; ask for it in a container"
        ascending = [each[name] for each in (needed, requests, limits) if name in each]
        if ascending != sorted(ascending):
            yield f"the {name} in spec.resources is less than the pod or its containers request"
        if name in limits and any(stated(each, "limits").get(name, 0) > limits[name] for each in spec["containers"]):
            yield f"a container's {name} limit is above the pod's"


def _of_ports(spec: Raw) -> Iterator[str]:
    ports = [port for each in spec["containers"] for port in each.get("ports", ()) if port.get("hostPort")]
    for port in ports:
        if spec.get("hostNetwork") and port["hostPort"] != port.get("containerPort"):
            yield f"with hostNetwork, host port {port['hostPort']} has to be its containerPort"
    addresses = (f"{port.get('hostIP', '')}:{port['hostPort']}/{port.get('protocol', 'TCP')}" for port in ports)
    yield from (f"the host port {address} is asked for twice" for address in _repeated(addresses))


def _of_tolerations(tolerations: Iterable[Raw]) -> Iterator[str]:
    for each in tolerations:
        key, operator = each.get("key", ""), each.get("operator") or "Equal"
        if operator not in ("Equal", "Exists", "Gt", "Lt") or each.get("effect", "") not in _EFFECTS:
            yield f"the toleration of {key or 'every key'} has an unknown operator or effect"
        elif operator == "Exists" and each.get("value"):
            yield f"the toleration of {key or 'every key'} has the operator Exists, which takes no value"
        elif operator != "Exists" and not key:
            yield "a toleration with no key needs the operator Exists"


def _of_expressions(expressions: Iterable[Raw], comparing: tuple[str, ...] = ()) -> Iterator[str]:
    for each in expressions:
        key, operator, count = each.get("key", ""), each.get("operator", ""), len(each.get("values", ()))
        suits = {"In": count > 0, "NotIn": count > 0, "Exists": not count, "DoesNotExist": not count}
        suits |= dict.fromkeys(comparing, count == 1)
        if not _is_key(key):
            yield f"the expression on {key!r:.80} names no valid label"
        elif operator not in suits:
            yield f"the expression on {key} needs one of the operators {', '.join(suits)}"
        elif not suits[operator]:
            yield f"the expression on {key} has the wrong number of values for {operator}"


def _of_node_affinity(affinity: Raw) -> Iterator[str]:
    terms = affinity.get(REQUIRED, {}).get("nodeSelectorTerms", [])
    if REQUIRED in affinity and not terms:
        yield "a required node affinity needs nodeSelectorTerms"
    for term in (*terms, *(each.get("preference", {}) for each in affinity.get(PREFERRED, ()))):
        yield from _of_expressions(term.get("matchExpressions", ()), ("Gt", "Lt"))
        for each in term.get("matchFields", ()):
            if each.get("key") != "metadata.name" or len(each.get("values", ())) != 1:
                yield "matchFields takes only metadata.name, with one value"


def _of_term(term: Raw, labels: Mapping[str, str]) -> Iterator[str]:
    if not term.get("topologyKey"):
        yield "each pod affinity term and spread constraint needs a topologyKey"
    for field in ("labelSelector", "namespaceSelector"):
        yield from _of_expressions(term.get(field, {}).get("matchExpressions", ()))
    selector = term.get("labelSelector")
    if selector is None:
        yield from (f"{field} needs a labelSelector" for field in LABEL_KEYS if term.get(field))
        return
    selected = {*selector.get("matchLabels", ()), *(each.get("key") for each in selector.get("matchExpressions", ()))}
    for key in term.get("matchLabelKeys", ()):
        if key in term.get("mismatchLabelKeys", ()) or (key in selected and key in labels):
            yield f"{key} is in matchLabelKeys, and also in the labelSelector or mismatchLabelKeys"


def _of_spread(constraints: list[Raw]) -> Iterator[str]:
    for each in constraints:
        mode, about = each.get("whenUnsatisfiable"), f"the spread over {each.get('topologyKey')}"
        if mode not in ("DoNotSchedule", "ScheduleAnyway"):
            yield f"{about} needs whenUnsatisfiable: DoNotSchedule or ScheduleAnyway"
        if each.get("maxSkew", 0) < 1:
            yield f"{about} needs a maxSkew of at least 1"
        if "minDomains" in each and (each["minDomains"] < 1 or mode != "DoNotSchedule"):
            yield f"{about} can have minDomains only from 1 up, and with DoNotSchedule"
    kinds = (f"{each.get('topologyKey')} with {each.get('whenUnsatisfiable')}" for each in constraints)
    yield from (f"there are two spread constraints over {kind}" for kind in _repeated(kinds))
