"""Holds Gangway to each "starts by" that it shows during a contest."""

import math

from extender.engine.reports.gangs import gang_report
from extender.engine.reports.pods import waiting_pod_reports
from extender.objects import kinds
from tests.kit.reference.calendar import moment, started_at
from tests.kit.reference.objects import dig, name_of, namespace_of
from tests.kit.reference.world import is_member, priority_of, uid_of
from tests.kit.storm.findings import Check
from tests.kit.storm.judges.waiting import is_pending

_LATE_SECONDS = 30  # the scheduler's backoff, a gang's arrival and the claim controller's delay


class Promises:
    def __init__(self, stage):
        self._stage = stage
        self._open = {}  # by the UIDs of pods of which one must start: the earliest time that they were told
        self._seen = set()  # the UIDs of the pods that existed when the times were last noted

    def note(self):
        self._seen = set(map(uid_of, self._stage.all()))
        stage, waiting = self._stage, self._stage.all(kinds.PODS, is_pending)
        rows = filter(None, waiting_pod_reports(stage.model.engine))  # which also brings the times up to date
        told = [(row, [raw for raw in waiting if name_of(raw) in row["names"]]) for row in rows]
        for group in stage.all(kinds.POD_GROUPS):
            row = gang_report(stage.model.engine, namespace_of(group), name_of(group))
            told.append((row, [raw for raw in waiting if is_member(raw, group)]))
        for row, pods in told:
            if pods and dig(row, "start", "basis") == "by":
                if (uids := frozenset(map(uid_of, pods))) not in self._open:
                    stage.tell(f"{row['name']} is told that it starts within {row['start']['inSeconds']} s")
                self._open[uids] = min(at := moment(row["start"]["at"]), self._open.get(uids, at))

    def judge(self):
        """No promise holds against a higher priority that comes later, or for work that has been withdrawn."""
        stage = self._stage
        highest = max((priority_of(raw) for raw in stage.all() if uid_of(raw) not in self._seen), default=-math.inf)
        for uids, promised in list(self._open.items()):
            pods = stage.all(kinds.PODS, lambda raw, uids=uids: uid_of(raw) in uids)
            pods = [raw for raw in pods if priority_of(raw) >= highest]
            starts = list(filter(None, map(started_at, pods)))
            if pods:
                late = min(starts, default=stage.now) - promised
                stage.require(late <= _LATE_SECONDS, Check.PROMISE_KEPT, f"{name_of(pods[0])} is {late:.0f} s late")
            if starts or not pods:
                del self._open[uids]
