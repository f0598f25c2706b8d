"""The running totals by namespace that Prometheus collects: device time used and lost, and waits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from extender.cluster.state import Cluster
from extender.ledger.device_models import model_of
from extender.ledger.holds import Slot
from extender.objects.pods import Pod
from extender.planning.work_lost import run_time
from extender.teams.shares import devices_of

MOST_NAMESPACES = 1000
OTHERS = "_other"  # no namespace can be called so
_IDLE_SECONDS = 3600  # by then every scrape has seen its last values


@dataclass(slots=True)
class Meter:
    devices: float = 0
    seconds: float = 0
    read_at: float = 0


@dataclass(slots=True, eq=False)
class NamespaceUsage:
    meters: dict[tuple[str, str], Meter] = field(default_factory=dict)  # by resource and model
    lost_seconds: dict[str, float] = field(default_factory=dict)  # by resource
    waiting: dict[str, float] = field(default_factory=dict)  # devices, by resource
    starts: int = 0
    wait_seconds: float = 0
    pods: int = 0  # that are counted in `meters` or `waiting`
    touched_at: float = 0  # when the last of those left


@dataclass(slots=True)
class _OnNode:
    """The pods there with one resource. Its model is read again when nodes change, as labels can come after pods."""

    model: str | None
    devices: dict[NamespaceUsage, float] = field(default_factory=dict)


class Usage:
    """An account of the ledger. Time counts only while `counting`, so the replicas' totals can be added up."""

    def __init__(self, cluster: Cluster, clock: Callable[[], float]) -> None:
        self._cluster, self._now = cluster, clock
        self._counting = False
        self._namespaces: dict[str, NamespaceUsage] = {}
        self._running: dict[str, tuple[NamespaceUsage, Pod, str]] = {}
        self._waiting: dict[str, tuple[NamespaceUsage, Pod]] = {}
        self._on_nodes: dict[tuple[str, str], _OnNode] = {}
        self._nodes_version = -1
        self._swept_at = 0.0

    def set_counting(self, counting: bool) -> None:
        if counting != self._counting:
            self._read_meters()
            self._counting = counting

    def count_pod(self, pod: Pod, node: str, sign: int) -> None:
        if sign < 0:
            self._stop(pod.uid)
        elif devices_of(pod.bill()):
            self._running[pod.uid] = (usage := self._of(pod), pod, node)
            self._run(usage, pod, node, 1)

    def count_slot(self, slot: Slot, sign: int) -> None:
        """Room that is held is nobody's use."""

    def clear(self) -> None:
        for uid in list(self._running):
            self._stop(uid)

    def note_waiting(self, uid: str, pod: Pod | None, *, started: bool = False) -> None:
        """The pod as it now waits, or None if it does not."""
        usage, old = self._waiting.get(uid, (None, None))
        if usage and old:
            if pod and pod.bill() == old.bill():
                return
            del self._waiting[uid]
            self._wait(usage, old, -1)
            if started and self._counting:
                usage.starts += 1
                usage.wait_seconds += max(0, self._now() - old.created) if old.created else 0
        if pod and devices_of(pod.bill()):
            self._waiting[uid] = (usage := self._of(pod), pod)
            self._wait(usage, pod, 1)

    def note_eviction(self, pod: Pod) -> None:
        for resource, amount in devices_of(pod.bill()):
            if _is_offered(self._cluster, resource):
                lost = self._of(pod).lost_seconds
                lost[resource] = lost.get(resource, 0) + amount * run_time(pod, self._now())

    def read(self) -> Iterator[tuple[str, NamespaceUsage]]:
        if self._nodes_version != self._cluster.nodes.version:
            self._follow_models()
        self._sweep()
        self._read_meters()
        return iter(self._namespaces.items())

    def _of(self, pod: Pod) -> NamespaceUsage:
        if usage := self._namespaces.get(pod.namespace):
            return usage
        self._sweep()
        name = pod.namespace if len(self._namespaces) - (OTHERS in self._namespaces) < MOST_NAMESPACES else OTHERS
        return self._namespaces.setdefault(name, NamespaceUsage(touched_at=self._now()))

    def _sweep(self) -> None:
        if (now := self._now()) >= self._swept_at + 60:
            self._swept_at, since = now, now - _IDLE_SECONDS
            self._namespaces = {name: it for name, it in self._namespaces.items() if it.pods or it.touched_at > since}

    def _wait(self, usage: NamespaceUsage, pod: Pod, sign: int) -> None:
        usage.pods += sign
        if not usage.pods:
            usage.touched_at = self._now()
        for resource, amount in devices_of(pod.bill()):
            if waiting := usage.waiting.pop(resource, 0) + sign * amount:
                usage.waiting[resource] = waiting

    def _stop(self, uid: str) -> None:
        if running := self._running.pop(uid, None):
            self._run(*running, -1)

    def _run(self, usage: NamespaceUsage, pod: Pod, node: str, sign: int) -> None:
        usage.pods += sign
        if not usage.pods:
            usage.touched_at = self._now()
        for resource, amount in devices_of(pod.bill()):
            if (there := self._on_nodes.get((node, resource))) is None:
                there = self._on_nodes[node, resource] = _OnNode(billed_model(self._cluster, node, resource))
            self._turn(usage, resource, there.model, sign * amount)
            if devices := there.devices.pop(usage, 0) + sign * amount:
                there.devices[usage] = devices
            elif not there.devices:
                del self._on_nodes[node, resource]

    def _turn(self, usage: NamespaceUsage, resource: str, model: str | None, more: float) -> None:
        if model is not None:
            if (meter := usage.meters.get((resource, model))) is None:
                meter = usage.meters[resource, model] = Meter()
                usage.lost_seconds.setdefault(resource, 0)  # Prometheus sees no increase in a series' first sample
            self._advance(meter).devices += more

    def _advance(self, meter: Meter) -> Meter:
        now = self._now()
        if self._counting:
            meter.seconds += meter.devices * max(0, now - meter.read_at)
        meter.read_at = now
        return meter

    def _read_meters(self) -> None:
        for usage in self._namespaces.values():
            for meter in usage.meters.values():
                self._advance(meter)

    def _follow_models(self) -> None:
        self._nodes_version = self._cluster.nodes.version
        for (node, resource), there in self._on_nodes.items():
            if (model := billed_model(self._cluster, node, resource)) != there.model:
                for usage, amount in there.devices.items():
                    self._turn(usage, resource, there.model, -amount)
                    self._turn(usage, resource, model, amount)
                there.model = model


def billed_model(cluster: Cluster, node_name: str, resource: str) -> str | None:
    """None for a resource that no node has. Anyone can make a bound pod that names such, so it is not counted."""
    node = cluster.nodes.get(node_name)
    if node is None or not _is_offered(cluster, resource):
        return None
    return model_of(cluster.nodes, node, resource) or ""


def _is_offered(cluster: Cluster, resource: str) -> bool:
    return resource in cluster.nodes.resources or resource in cluster.ledger.devices.aliases
