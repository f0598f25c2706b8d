"""What the status listener shows of history."""

from collections import defaultdict
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from extender.history.totals import DAY, date_of
from extender.runtime.history.keeper import Keeper

SHOWN_DAYS = 30


def history_metrics(keeper: Keeper | None) -> Iterator[Metric]:
    writes = CounterMetricFamily("gangway_history_writes", "Attempts to write history.", labels=["result"])
    for result, count in keeper.writes.items() if keeper else ():
        writes.add_metric([result], count)
    yield writes
    text = "How long the oldest history has waited to be written."
    yield GaugeMetricFamily("gangway_history_lag_seconds", text, keeper.lag if keeper else 0)


def use_by_day(keeper: Keeper | None, now: float) -> Iterator[object]:
    """A row for each team and resource, the largest first. The engine may work wherever this yields None."""
    first = int(now // DAY) - SHOWN_DAYS + 1
    hours: defaultdict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0] * SHOWN_DAYS)
    for scribe in list(keeper.scribes.values()) if keeper else ():
        for series in scribe.totals.series:
            for day, seconds in series.days():
                if 0 <= day - first < SHOWN_DAYS:
                    hours[series.team, series.resource][day - first] += seconds / 3600
        yield None
    for (team, resource), days in sorted(hours.items(), key=lambda item: (item[0][1], -sum(item[1]))):
        by_day = [round(each, 3) for each in days]
        yield {"team": team, "resource": resource, "firstDay": date_of(first).isoformat(), "deviceHours": by_day}
