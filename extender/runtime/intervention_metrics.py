"""The gauge of holds and expedites."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from extender.engine.engine import Engine


def intervention_metrics(engine: Engine) -> Iterator[Metric]:
    text = "The holds and expedites that are in force."
    gauge = GaugeMetricFamily("gangway_interventions", text, labels=["namespace", "action"])
    in_force = engine.parts.cluster.interventions.in_force if engine.active else ()
    for labels, count in sorted(Counter((each.namespace, each.action.value) for each in in_force).items()):
        gauge.add_metric(labels, count)
    yield gauge
