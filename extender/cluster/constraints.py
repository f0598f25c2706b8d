"""Where a pod may go and where it would like to go, apart from its requests."""

from typing import NamedTuple

from extender.cluster.kinds import Raw
from extender.cluster.selectors import (
    NodeSelector,
    PodTerm,
    Selector,
    Toleration,
    equalities,
    label_selector,
    node_selector,
    node_term,
)

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
HARD_SPREAD = "a hard topology spread constraint"


class HostPort(NamedTuple):
    protocol: str
    port: int
    address: str  # empty for all addresses

    def collides(self, other: "HostPort") -> bool:
        same_address = not self.address or not other.address or self.address == other.address
        return self.port == other.port and self.protocol == other.protocol and same_address


class Constraints(NamedTuple):
    selector: Selector = ()
    node_affinity: NodeSelector | None = None
    tolerations: tuple[Toleration, ...] = ()
    ports: tuple[HostPort, ...] = ()
    affinity: tuple[PodTerm, ...] = ()
    anti_affinity: tuple[PodTerm, ...] = ()
    unmodelled: tuple[str, ...] = ()  # hard constraints that only the scheduler can judge
    preferred_nodes: tuple[tuple[int, Selector], ...] = ()
    weighed_by_scheduler: bool = False  # it has a soft preference, so it needs a choice of nodes


def parse_constraints(spec: Raw, namespace: str) -> Constraints:
    affinity = spec.get("affinity") or {}
    of_nodes = affinity.get("nodeAffinity") or {}
    near, apart = affinity.get("podAffinity") or {}, affinity.get("podAntiAffinity") or {}
    spread = {item.get("whenUnsatisfiable") for item in spec.get("topologySpreadConstraints") or ()}

    unmodelled = []
    if spread - {"ScheduleAnyway"}:
        unmodelled.append(HARD_SPREAD)
    if spec.get("resourceClaims"):
        unmodelled.append("a resource claim")

    def terms(section: Raw) -> tuple[PodTerm, ...]:
        parsed = [_pod_term(term, namespace) for term in section.get(_REQUIRED) or ()]
        if None in parsed:
            unmodelled.append("an affinity term with a namespace selector")
        return tuple(term for term in parsed if term)

    # One pod has to match all affinity terms at once, and the planner takes them one by one.
    attracting = terms(near)
    if len({term.selector for term in attracting}) > 1:
        unmodelled.append("affinity terms with different selectors")

    return Constraints(
        selector=equalities(spec.get("nodeSelector")),
        node_affinity=node_selector(of_nodes[_REQUIRED]) if of_nodes.get(_REQUIRED) is not None else None,
        tolerations=tuple(
            Toleration(
                item.get("key", ""),
                item.get("operator") or "Equal",
                item.get("value", ""),
                item.get("effect", ""),
            )
            for item in spec.get("tolerations") or ()
        ),
        ports=_host_ports(spec),
        affinity=attracting,
        anti_affinity=terms(apart),
        unmodelled=tuple(unmodelled),
        preferred_nodes=tuple(
            (item.get("weight", 0), node_term(item.get("preference") or {})) for item in of_nodes.get(_PREFERRED) or ()
        ),
        weighed_by_scheduler="ScheduleAnyway" in spread
        or any(section.get(_PREFERRED) for section in (of_nodes, near, apart)),
    )


def _pod_term(raw: Raw, own_namespace: str) -> PodTerm | None:
    """None for a term that selects namespaces by label: namespaces are not watched."""
    selector, key = label_selector(raw.get("labelSelector")), raw.get("topologyKey", "")
    if raw.get("namespaceSelector") is None:
        return PodTerm(selector, frozenset(raw.get("namespaces") or (own_namespace,)), key)
    return None if label_selector(raw["namespaceSelector"]) else PodTerm(selector, None, key)


def _host_ports(spec: Raw) -> tuple[HostPort, ...]:
    sidecars = [item for item in spec.get("initContainers") or () if item.get("restartPolicy") == "Always"]
    ports = []
    for container in (*(spec.get("containers") or ()), *sidecars):
        for port in container.get("ports") or ():
            if number := port.get("hostPort") or (spec.get("hostNetwork") and port.get("containerPort")):
                address = port.get("hostIP", "")
                ports.append(HostPort(port.get("protocol") or "TCP", number, address * (address != "0.0.0.0")))
    return tuple(ports)
