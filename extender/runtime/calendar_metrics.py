"""The gauges of reservations and maintenance."""

from collections import Counter
from collections.abc import Iterator
from itertools import product

from prometheus_client.core import GaugeMetricFamily, Metric

from extender.engine.engine import Engine
from extender.engine.reports.calendar import booking_reports
from extender.objects.pods import parse_time

_PHASES, _KEPT = ("Planned", "Active", "Ended"), ("yes", "at risk", "no")
_SOON_SECONDS = 3600


def calendar_metrics(engine: Engine) -> Iterator[Metric]:
    entries = booking_reports(engine) if engine.active else []
    counts = Counter((entry["phase"], entry["kept"]) for entry in entries)
    every = GaugeMetricFamily("gangway_reservations", "Reservations and maintenance.", labels=["phase", "kept"])
    for labels in product(_PHASES, _KEPT):
        every.add_metric(labels, counts[labels])
    yield every
    soon = engine.parts.timers.now() + _SOON_SECONDS
    urgent = sum(
        entry["phase"] == "Active" or (entry["phase"] == "Planned" and 0 < parse_time(entry["start"]) <= soon)
        for entry in entries
        if entry["kept"] != "yes"
    )
    text = "Those that may not be kept, and that start within an hour or have started."
    yield GaugeMetricFamily("gangway_reservations_at_risk_soon", text, urgent)
