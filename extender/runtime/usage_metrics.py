"""The metrics by namespace, from which a month's use is added up."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, SummaryMetricFamily

from extender.engine.engine import Engine


def usage_metrics(engine: Engine) -> Iterator[Metric]:
    used = CounterMetricFamily(
        "gangway_device_seconds", "Device time of bound pods.", labels=["namespace", "resource", "model"]
    )
    lost = CounterMetricFamily(
        "gangway_evicted_device_seconds", "Device time that evicted pods had run.", labels=["namespace", "resource"]
    )
    waiting = GaugeMetricFamily(
        "gangway_waiting_devices", "Devices that pending pods ask for.", labels=["namespace", "resource"]
    )
    waits = SummaryMetricFamily(
        "gangway_pod_wait_seconds", "How long pods with devices waited for a node.", labels=["namespace"]
    )
    offered = engine.parts.shares.capacities()
    for namespace, usage in engine.parts.usage.read():
        for (resource, model), meter in usage.meters.items():
            used.add_metric([namespace, resource, model], meter.seconds)
        for resource, seconds in usage.lost_seconds.items():
            lost.add_metric([namespace, resource], seconds)
        for resource in filter(offered.__contains__, usage.waiting):
            waiting.add_metric([namespace, resource], usage.waiting[resource])
        waits.add_metric([namespace], usage.starts, usage.wait_seconds)
    yield from (used, lost, waiting, waits)
