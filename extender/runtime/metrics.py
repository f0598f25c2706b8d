"""Prometheus metrics. Counters move as things happen; gauges are read from the engine at each scrape."""

import re
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Protocol

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.metrics import disable_created_metrics
from prometheus_client.registry import Collector

from extender.engine.effects import Bind, Count, Outcome, Write
from extender.engine.engine import Engine
from extender.engine.reports.gangs import totals
from extender.runtime.cache_sync import CacheSync
from extender.runtime.calendar_metrics import calendar_metrics
from extender.runtime.fault_metrics import fault_metrics
from extender.runtime.history.keeper import Keeper
from extender.runtime.history.reports import history_metrics
from extender.runtime.intervention_metrics import intervention_metrics
from extender.runtime.usage_metrics import usage_metrics

VERSION = version("gangway-extender")
VERBS = ("filter", "prioritize", "preempt", "bind")

_VERB_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 15, 60, 300, 900)
_WAIT_BUCKETS = (0.1, 0.5, 1, 2.5, 5, 15, 30, 60, 300, 900, 3600, 4 * 3600, 24 * 3600)
_WRITE_LABELS = {
    write: re.sub(r"\B([A-Z])", r"_\1", write.__name__).lower()
    for write in Write.__args__  # type: ignore[attr-defined, unused-ignore]
}

disable_created_metrics()  # type: ignore[no-untyped-call, unused-ignore]


class Observed(Protocol):
    """What the gauges are read from."""

    engine: Engine
    view: CacheSync
    history: Keeper | None
    version_skew: int | None


class Metrics:
    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"gangway_{name}", text, labels, registry=registry)

        self._started = counter("gangs_started", "Gangs whose minimum was bound.")
        self._released = counter("gangs_released", "Bookings given up, by reason code.", "code")
        self._preemptions = counter("gang_preemptions", "Times that a gang evicted pods.")
        self._pod_preemptions = counter("pod_preemptions", "Times that Gangway evicted pods for a lone pod.")
        self._reclaims = counter("quota_reclaims", "Those preemptions that were for work within its quota's min.")
        self._restarts = counter("gang_restarts", "Degraded gangs that were evicted to start again whole.")
        self._backfills = counter("gang_backfills", "Gangs that were given room which another had claimed.")
        self._rotations = counter("rotations", "Times that interruptible work gave way after its assured run.")
        self._recalls = counter("loans_recalled", "Times that interruptible work was evicted from room set aside.")
        self._refused = counter("pods_refused", "Refusals of a pod, by reason code.", "code")
        self._set_aside = counter("set_aside", "Times that an internal error set a gang or pod aside.")
        self._rebuilds = counter("rebuilds", "Times that the engine rebuilt its state after an internal error.")
        self._writes = counter("api_writes", "Attempts to write to the API server.", "write", "result")
        self._wait = Histogram(
            "gangway_gang_wait_seconds", "How long gangs waited to start.", buckets=_WAIT_BUCKETS, registry=registry
        )
        errors = counter("verb_errors", "Calls that were answered with an error.", "verb")
        durations = Histogram(
            "gangway_verb_duration_seconds",
            "Time to answer a call; for bind, with the time that it was held.",
            ["verb"],
            buckets=_VERB_BUCKETS,
            registry=registry,
        )
        self.verb_errors = {verb: errors.labels(verb) for verb in VERBS}
        self.verb_durations = {verb: durations.labels(verb) for verb in VERBS}

    def count(self, count: Count) -> None:
        match count.what:
            case "gang_started":
                self._started.inc()
                self._wait.observe(count.seconds)
            case "gang_released":
                self._released.labels(count.code).inc()
            case "gang_preempted":
                self._preemptions.inc()
            case "pod_preempted":
                self._pod_preemptions.inc()
            case "reclaimed":
                self._reclaims.inc()
            case "gang_backfilled":
                self._backfills.inc()
            case "rotated":
                self._rotations.inc()
            case "loan_recalled":
                self._recalls.inc()
            case "gang_restarted":
                self._restarts.inc()
            case "pod_refused":
                self._refused.labels(count.code).inc()
            case "set_aside":
                self._set_aside.inc()
            case "rebuilt":
                self._rebuilds.inc()

    def count_write(self, write: Write, outcome: Outcome) -> None:
        label = "bind_dry_run" if isinstance(write, Bind) and write.dry_run else _WRITE_LABELS[type(write)]
        self._writes.labels(label, outcome.result.value).inc()

    def render(self, service: Observed) -> bytes:
        return generate_latest(_Gauges(service)) + generate_latest(self._registry)


def _gauge(name: str, text: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"gangway_{name}", text, value)


def _gauge_by(label: str, name: str, text: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"gangway_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


class _Gauges(Collector):
    def __init__(self, service: Observed) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        service = self._service
        now = totals(service.engine)
        yield _gauge_by("version", "build_info", "Always 1.", {VERSION: 1})
        yield _gauge("leader", "1 while this replica leads and acts.", service.engine.active)
        yield _gauge("synced", "1 while the view of the cluster can be trusted.", service.view.synced)
        yield _gauge_by("resource", "cache_age_seconds", "Time since the view was known current.", service.view.ages())
        if service.version_skew is not None:
            yield _gauge(
                "version_skew_minors", "API server's minor version less the scheduler's.", service.version_skew
            )
        yield _gauge_by("state", "gangs", "Gangs in each state.", now.gangs)
        yield _gauge("gangs_partly_bound_overdue", "Gangs partly bound past their timeout.", now.partly_bound_overdue)
        yield _gauge("gangs_degraded", "Started gangs with members that do not run.", now.degraded)
        yield _gauge_by("resource", "degraded_devices", "Devices that idle in degraded gangs.", now.idle_devices)
        yield _gauge("gang_longest_wait_seconds", "The longest wait of a gang so far.", now.longest_wait_seconds)
        yield _gauge_by("kind", "holds", "Pieces of room set aside.", now.holds)
        yield _gauge("namespaces_paused", "Namespaces that may not book ahead for now.", now.namespaces_paused)
        gated = dict.fromkeys(now.gated_namespaces or (), 1)
        yield _gauge_by("namespace", "namespace_gated", "1 while the namespace's new pods are gated.", gated)
        yield _gauge("open_binds", "Bind calls not answered yet.", now.open_binds)
        devices = GaugeMetricFamily("gangway_devices", "Devices in the cluster.", labels=["resource", "state"])
        for resource, states in now.devices.items():
            for state, number in states.items():
                devices.add_metric([resource, state], number)
        yield devices
        yield from calendar_metrics(service.engine)
        yield from fault_metrics(service.engine)
        yield from intervention_metrics(service.engine)
        yield from usage_metrics(service.engine)
        yield from history_metrics(service.history)
