"""Where a pod may go and where it would like to go, apart from its requests."""

from collections.abc import Mapping
from typing import NamedTuple

from extender.objects.device_needs import NO_DEVICES, DeviceNeeds
from extender.objects.disks import InlineDisk, inline_disks
from extender.objects.kinds import Raw
from extender.objects.node_features import needed_features
from extender.objects.selectors import (
    NodeSelector,
    PodTerm,
    Selector,
    Toleration,
    equalities,
    label_selector,
    matches,
    node_selector,
    node_term,
    tolerations,
)

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class HostPort(NamedTuple):
    protocol: str
    port: int
    address: str  # empty for all addresses
    of_sidecar: bool = False

    def collides(self, other: object) -> bool:
        if not isinstance(other, HostPort):
            return False
        same_address = not self.address or not other.address or self.address == other.address
        return self.port == other.port and self.protocol == other.protocol and same_address


class Spread(NamedTuple):
    """A topology spread constraint with DoNotSchedule."""

    term: PodTerm
    max_skew: int
    min_domains: int = 1
    honours_affinity: bool = True
    honours_taints: bool = False


class Constraints(NamedTuple):
    selector: Selector = ()
    node_affinity: NodeSelector | None = None
    tolerations: tuple[Toleration, ...] = ()
    ports: tuple[HostPort, ...] = ()
    affinity: tuple[PodTerm, ...] = ()
    anti_affinity: tuple[PodTerm, ...] = ()
    spread: tuple[Spread, ...] = ()
    disks: tuple[InlineDisk, ...] = ()
    features: tuple[str, ...] = ()  # that its node must declare
    devices: DeviceNeeds = NO_DEVICES  # filled in from the resource claims that the pod names
    preferred_nodes: tuple[tuple[int, Selector], ...] = ()
    soft_terms: bool = False  # a preferred pod affinity or a soft spread, which only the scheduler weighs

    @property
    def weighed_by_scheduler(self) -> bool:
        """It has a soft preference, so it needs a choice of nodes."""
        return self.soft_terms or bool(self.preferred_nodes)

    @property
    def terms(self) -> tuple[PodTerm, ...]:
        """Each as written and, if that differs, as some schedulers misread it."""
        own = (*self.affinity, *self.anti_affinity, *(spread.term for spread in self.spread))
        return (*own, *(misread(term) for term in own if misread(term) is not term))


def misread(term: PodTerm) -> PodTerm:
    """If its namespace selector is also tried on no labels at all, then `NotIn` takes in every namespace."""
    if term.namespace_selector and matches(term.namespace_selector, {}):
        return PodTerm(term.selector, None, term.topology_key)
    return term


def parse_constraints(spec: Raw, namespace: str, labels: Mapping[str, str]) -> Constraints:
    own = Constraints(
        selector=equalities(spec.get("nodeSelector")),
        tolerations=tolerations(spec.get("tolerations")),
        ports=_host_ports(spec),
        disks=inline_disks(volumes) if (volumes := spec.get("volumes")) else (),
        features=needed_features(spec),
    )
    affinity, spread = spec.get("affinity") or {}, spec.get("topologySpreadConstraints") or ()
    if not (affinity or spread):
        return own
    of_nodes = affinity.get("nodeAffinity") or {}
    near, apart = affinity.get("podAffinity") or {}, affinity.get("podAntiAffinity") or {}
    hard = [item for item in spread if item.get("whenUnsatisfiable") != "ScheduleAnyway"]
    return own._replace(
        node_affinity=node_selector(of_nodes[_REQUIRED]) if of_nodes.get(_REQUIRED) is not None else None,
        affinity=tuple(_pod_term(term, namespace) for term in near.get(_REQUIRED) or ()),
        anti_affinity=tuple(_pod_term(term, namespace) for term in apart.get(_REQUIRED) or ()),
        spread=tuple(_spread(item, namespace, labels) for item in hard),
        preferred_nodes=tuple(
            (item.get("weight", 0), node_term(item.get("preference") or {})) for item in of_nodes.get(_PREFERRED) or ()
        ),
        soft_terms=len(hard) < len(spread) or any(section.get(_PREFERRED) for section in (near, apart)),
    )


def _pod_term(raw: Raw, own_namespace: str) -> PodTerm:
    selector, key = label_selector(raw.get("labelSelector")), raw.get("topologyKey", "")
    if raw.get("namespaceSelector") is None:
        return PodTerm(selector, frozenset(raw.get("namespaces") or (own_namespace,)), key)
    by_labels = label_selector(raw["namespaceSelector"])
    return PodTerm(selector, frozenset(raw.get("namespaces") or ()) if by_labels else None, key, by_labels)


def _spread(raw: Raw, namespace: str, labels: Mapping[str, str]) -> Spread:
    own = equalities({key: labels[key] for key in raw.get("matchLabelKeys") or () if key in labels})
    return Spread(
        PodTerm(label_selector(raw.get("labelSelector")) + own, frozenset((namespace,)), raw.get("topologyKey", "")),
        max_skew=raw.get("maxSkew") or 1,
        min_domains=raw.get("minDomains") or 1,
        honours_affinity=raw.get("nodeAffinityPolicy") != "Ignore",
        honours_taints=raw.get("nodeTaintsPolicy") == "Honor",
    )


def _host_ports(spec: Raw) -> tuple[HostPort, ...]:
    sidecars = [item for item in spec.get("initContainers") or () if item.get("restartPolicy") == "Always"]
    ports = []
    for container in (*(spec.get("containers") or ()), *sidecars):
        for port in container.get("ports") or ():
            if number := port.get("hostPort") or (spec.get("hostNetwork") and port.get("containerPort")):
                address = "" if port.get("hostIP") == "0.0.0.0" else port.get("hostIP", "")
                ports.append(HostPort(port.get("protocol") or "TCP", number, address, container in sidecars))
    return tuple(ports)
