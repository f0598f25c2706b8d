"""A pod, cut down to what scheduling needs. A large cluster has 150,000, so equal parts are shared."""

import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from types import MappingProxyType
from typing import NamedTuple, TypeVar, cast

from extender.objects import annotations, limits
from extender.objects.constraints import Constraints, parse_constraints
from extender.objects.device_needs import NO_COSTS, DeviceCosts, PodClaim, billed, pod_claims
from extender.objects.kinds import PODS, Raw, Ref
from extender.objects.lifetimes import USUAL, Consent, Lifetime, parse_lifetime
from extender.objects.native import NativeGroup, native_group_of
from extender.objects.quantity import Bill, Requests, as_requests, is_device, total
from extender.objects.requests import pod_requests
from extender.objects.scheduler_messages import unknown_cause
from extender.objects.troubles import Trouble, containers_of, trouble_of

DEFAULT_SCHEDULER = "default-scheduler"
_Value = TypeVar("_Value", bound=Hashable)
_EMPTY: Mapping[str, str] = MappingProxyType({})


class Owner(NamedTuple):
    kind: str
    name: str
    uid: str
    api_version: str = ""


@dataclass(slots=True, eq=False)
class Pod:
    uid: str
    namespace: str
    name: str
    version: str
    created: float
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    owner: Owner | None
    scheduler: str
    priority: int
    may_preempt: bool
    requests: Requests
    constraints: Constraints
    pvcs: tuple[str, ...]
    ephemeral_pvcs: tuple[str, ...]  # those of them that are made for this pod
    gates: tuple[str, ...]
    native_group: NativeGroup | None
    node: str
    nominated: str
    phase: str
    ready: bool
    deleted_at: float | None  # when its grace period ends
    last_failure: str | None  # the scheduler's message, if it has tried this pod and failed
    role: str = ""  # its part in its gang, such as master or worker
    started: float = 0  # when its kubelet began to run it, or else when it got its node; 0 until then
    lifetime: Lifetime = USUAL
    can_succeed: bool = False  # its kubelet does not restart containers that exit with 0
    preempted: bool = False  # by a scheduler's own preemption
    disrupted: bool = False  # by that, by an eviction, or by the loss of its node
    was_scheduled: bool = False  # it was seen without a node, so it did not name its own
    running_since: float = 0
    restarts: int = 0
    trouble: Trouble | None = None
    consent: Consent | None = None  # this and the next two are from our conditions
    evicted_gangs: str = ""
    drain_record: str = ""
    spare_record: str = ""
    resource_claims: tuple[PodClaim, ...] = ()
    own_requests: Requests = ()  # those of its spec, where resource claims have changed `requests`
    granted: Requests = ()  # the part of `requests` that the device table counts already, device by device
    device_costs: DeviceCosts = NO_COSTS
    over_limit: str = ""
    tied_to_node: bool = False  # it comes straight back, so its room is never to be had
    facts: tuple[tuple[str, Hashable], ...] = ()  # what the policies that are on have read from it

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def ref(self) -> Ref:
        return Ref(PODS, self.namespace, self.name, self.uid)

    def marked(self, keys: tuple[str, ...]) -> str:
        """The value of the first of these keys that it has, as a label or as an annotation."""
        for key in keys:
            if value := self.labels.get(key) or self.annotations.get(key):
                return value
        return ""

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def terminating(self) -> bool:
        return self.deleted_at is not None

    @property
    def pending(self) -> bool:
        return not (self.node or self.finished or self.terminating)

    @property
    def says_it_is_tied(self) -> bool:
        """As DaemonSet and static pods do. But a tenant can name any owner."""
        return self.owner is not None and self.owner.kind in ("DaemonSet", "Node")

    @property
    def wants_devices(self) -> bool:
        """What DRA has allocated, or Gangway cannot count, is not among a pending pod's `requests`."""
        return bool(self.resource_claims) or any(is_device(name) for name, _ in self.own_requests or self.requests)

    @property
    def ungranted(self) -> Requests:
        return as_requests(total([(self.requests, 1), (self.granted, -1)])) if self.granted else self.requests

    def bill(self, requests: Requests | None = None, *, with_parts: bool = False) -> Bill:
        """What it counts for. A slot may have other `requests` than its pod.

        `with_parts`, a part of a card counts twice: under its own class, and under that of the whole cards.
        """
        asked = self.requests if requests is None else requests
        return billed(asked, self.granted, self.device_costs, with_parts) if self.own_requests else asked

    @property
    def unknown_cause(self) -> str:
        """Why the scheduler last refused it a node, as far as none of our rules can tell."""
        return unknown_cause(self.last_failure) if self.last_failure else ""

    @property
    def nominated_by_us(self) -> bool:
        return bool(self.nominated) and self.annotations.get(annotations.NOMINATED) == self.nominated


def parse_pod(raw: Raw) -> Pod:
    metadata, spec, status = raw.get("metadata") or {}, raw.get("spec") or {}, raw.get("status") or {}
    namespace, name = sys.intern(metadata.get("namespace") or "default"), metadata.get("name", "")
    node = spec.get("nodeName", "")
    deletion = metadata.get("deletionTimestamp")
    labels, volumes = _shared_labels(tuple((metadata.get("labels") or _EMPTY).items())), spec.get("volumes") or ()
    ephemeral = tuple([f"{name}-{each.get('name', '')}" for each in volumes if each.get("ephemeral") is not None])
    pod = Pod(
        uid=metadata.get("uid", ""),
        namespace=namespace,
        name=name,
        version=metadata.get("resourceVersion", ""),
        created=parse_time(metadata.get("creationTimestamp")),
        labels=labels,
        annotations=kept_annotations(metadata),
        owner=_controller(metadata),
        scheduler=sys.intern(spec.get("schedulerName") or DEFAULT_SCHEDULER),
        priority=spec.get("priority") or 0,
        may_preempt=spec.get("preemptionPolicy") != "Never",
        requests=pod_requests(spec, status),
        constraints=parse_constraints(spec, namespace, labels),
        pvcs=tuple(_claim_names(name, volumes)) if volumes else (),
        ephemeral_pvcs=ephemeral,
        gates=tuple(gate.get("name", "") for gate in spec.get("schedulingGates") or ()),
        native_group=native_group_of(spec),
        node=sys.intern(node),
        nominated="" if node else status.get("nominatedNodeName", ""),
        phase=sys.intern(status.get("phase") or "Pending"),
        ready=False,
        deleted_at=parse_time(deletion) if deletion else None,
        last_failure=None if node else _last_failure(status),
        started=parse_time(status.get("startTime")),
        can_succeed=spec.get("restartPolicy") in ("Never", "OnFailure"),
    )
    pod.role = sys.intern(pod.marked(annotations.ROLE_KEYS))
    pod.lifetime = parse_lifetime(spec, pod.annotations, labels)
    pod.tied_to_node = pod.says_it_is_tied
    _read_conditions(pod, status)
    if node:
        _read_containers(pod, status)
    if entries := spec.get("resourceClaims"):
        pod.resource_claims = pod_claims(entries, status.get("resourceClaimStatuses") or ())
    pod.over_limit = _over_limit(pod)
    if not pod.over_limit:
        pod.requests, pod.constraints = shared(pod.requests), shared(pod.constraints)
    elif not node:  # it will get no node from us, so what it asks for need not be kept
        pod.requests, pod.constraints, pod.pvcs, pod.resource_claims = (("pods", 1),), Constraints(), (), ()
    return pod


def _claim_names(pod_name: str, volumes: Iterable[Raw]) -> Iterator[str]:
    """In the order of the volumes, which is the one in which claims of one size choose among free volumes."""
    for each in volumes:
        if claim := each.get("persistentVolumeClaim"):
            yield claim.get("claimName", "")
        elif each.get("ephemeral") is not None:
            yield f"{pod_name}-{each.get('name', '')}"


def _over_limit(pod: Pod) -> str:
    own = pod.constraints
    terms, attached = (
        len(own.affinity) + len(own.anti_affinity) + len(own.spread),
        len(own.ports) + len(own.disks) + len(pod.pvcs),
    )
    of_nodes = len(own.selector) + len(own.tolerations)
    if own.node_affinity or own.preferred_nodes:
        of_nodes += sum(map(len, own.node_affinity or ())) + sum(len(term) for _, term in own.preferred_nodes)
    return (
        limits.excess(len(pod.requests) - 1, limits.RESOURCE_NAMES, "resource names")
        or limits.excess(terms, limits.TERMS_OF_A_POD, "affinity and spread terms")
        or limits.excess(of_nodes, limits.NODE_REQUIREMENTS_OF_A_POD, "node requirements and tolerations")
        or limits.excess(attached, limits.PORTS_AND_VOLUMES_OF_A_POD, "host ports and volumes")
        or limits.excess(len(pod.resource_claims), limits.RESOURCE_CLAIMS_OF_A_POD, "resource claims")
    )


def parse_time(text: str | None) -> float:
    return datetime.fromisoformat(text).timestamp() if text else 0.0


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def format_exact_time(seconds: float) -> str:
    """To the millisecond."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def kept_annotations(metadata: Raw) -> Mapping[str, str]:
    given = metadata.get("annotations") or _EMPTY
    kept = {sys.intern(key): value for key, value in given.items() if key.startswith(annotations.KEPT_PREFIXES)}
    return kept or _EMPTY


def _controller(metadata: Raw) -> Owner | None:
    owners = metadata.get("ownerReferences")
    if not owners:
        return None
    owner = next((item for item in owners if item.get("controller")), owners[0])
    return shared(Owner(*(owner.get(key, "") for key in ("kind", "name", "uid", "apiVersion"))))


def _read_conditions(pod: Pod, status: Raw) -> None:
    for condition in status.get("conditions") or ():
        match condition.get("type") if condition.get("status") == "True" else None:
            case "Ready":
                pod.ready = bool(pod.node)
            case "PodScheduled" if not pod.started:
                pod.started = parse_time(condition.get("lastTransitionTime"))
            case "DisruptionTarget":
                pod.disrupted, pod.preempted = True, condition.get("reason") == "PreemptionByScheduler"
            case annotations.EVICTED_GANGS:
                pod.evicted_gangs = condition.get("message") or ""
            case annotations.CLAIM if not pod.node:
                pod.drain_record = condition.get("message") or ""
            case annotations.SPARE_NODES:
                pod.spare_record = condition.get("message") or ""
            case annotations.STARTED_INTERRUPTIBLE:
                pod.consent = Consent.read(condition.get("message") or "")


def _read_containers(pod: Pod, status: Raw) -> None:
    pod.trouble, since = trouble_of(status), None
    for container in containers_of(status):
        pod.restarts += container.get("restartCount") or 0
        since = ((container.get("state") or {}).get("running") or {}).get("startedAt") or since
    if pod.phase == "Running":
        pod.running_since = parse_time(since) or pod.started


def _last_failure(status: Raw) -> str | None:
    for condition in status.get("conditions") or ():
        if condition.get("type") == "PodScheduled" and condition.get("status") == "False":
            return None if condition.get("reason") == "SchedulingGated" else condition.get("message", "")
    return None


def shared(value: _Value) -> _Value:
    return cast(_Value, _first_seen(value))


@lru_cache(maxsize=16384, typed=True)
def _first_seen(value: Hashable) -> Hashable:
    return value


@lru_cache(maxsize=8192)
def _shared_labels(items: tuple[tuple[str, str], ...]) -> Mapping[str, str]:
    return {sys.intern(key): sys.intern(value) for key, value in items}
