"""Gives a new process back what earlier ones had learned: teams' recent use, and how long work runs."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from extender.engine.calendar.ends import Ends, LikeWork
from extender.engine.env import Part
from extender.history.records import Outcome, Record
from extender.history.totals import Totals
from extender.objects.quantity import as_requests
from extender.teams.team import lineage

_RAN_TO_ITS_END = (Outcome.SUCCEEDED, Outcome.FAILED, Outcome.TIME_LIMIT)


@dataclass(eq=False)
class Learning(Part):
    ends: Ends

    def recall_use(self, totals: Iterable[Totals]) -> None:
        """Of all namespaces, as of now."""
        recent: defaultdict[tuple[str, str], float] = defaultdict(float)
        for series in (series for each in totals for series in each.series):
            for team in lineage(self.shares.teams, series.team):
                recent[team, series.resource] += series.recent
        for (team, resource), amount in recent.items():
            self.shares.remember(team, resource, amount)

    def recall_runs(self, namespace: str, record: Record) -> None:
        requests = as_requests(record.asks.requests)
        for pod in record.pods:
            if pod.started and pod.outcome in _RAN_TO_ITS_END:
                name = record.owners[0].partition("/")[2] if record.owners else record.gang or pod.name
                work, job = (
                    LikeWork(namespace, name, requests, record.minimum or 1),
                    record.job if record.gang else pod.id,
                )
                self.ends.remember(work, bool(pod.devices), job, pod.ended - pod.started)
