"""The gauges of suspect nodes and of spares."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from extender.engine.engine import Engine
from extender.engine.reports.faults import incident_reports


def fault_metrics(engine: Engine) -> Iterator[Metric]:
    text = "1 while the node comes last for all work, by the cause of its latest incident."
    suspects = GaugeMetricFamily("gangway_node_suspect", text, labels=["node", "cause"])
    for node, report in incident_reports(engine).items() if engine.active else ():
        if report["suspect"]:
            suspects.add_metric([node, report["incidents"][0]["cause"]], 1)
    yield suspects

    kept = [gang.spares for gang in engine.parts.gangs if gang.spares]
    wanted, held = sum(each.wanted for each in kept), sum(len(each.nodes) for each in kept)
    ready = sum(len(each.ready) for each in kept)
    spares = GaugeMetricFamily("gangway_spare_nodes", "The spares that running gangs ask for.", labels=["state"])
    for state, count in (("ready", ready), ("emptying", held - ready), ("lacking", wanted - held)):
        spares.add_metric([state], max(count, 0))
    yield spares
