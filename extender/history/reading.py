"""History as the commands read it from its objects."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date

import orjson

from extender.history import stored
from extender.history.jobs import Job, jobs_of
from extender.history.records import entries_of, is_roll_call, lines_in
from extender.history.stored import HEAD_NAME, Archive, Head, Page
from extender.history.totals import Totals, date_of, latest
from extender.objects.kinds import Raw

DIMENSIONS = ("team", "namespace", "day", "resource", "model")
_POD_ID = re.compile(rb'"id":"(\w+)"')


@dataclass(eq=False)
class Detail:
    """Of one namespace."""

    namespace: str
    head: Head = field(default_factory=Head)
    pages: dict[str, bytes] = field(default_factory=dict)

    @property
    def cut_before(self) -> float:
        """A page is deleted a little before its head says so."""
        return max([self.head.cut_before, *(note.until for note in self.head.pages if note.name not in self.pages)])

    def jobs_mentioning(self, name: str) -> list[Job]:
        word = orjson.dumps(name)[1:-1]
        return self.jobs(lambda line: word in line)

    def jobs_with_pods(self, ids: Iterable[str]) -> list[Job]:
        wanted = {each.encode() for each in ids}
        return self.jobs(lambda line: not wanted.isdisjoint(_POD_ID.findall(line))) if wanted else []

    def jobs(self, having: Callable[[bytes], bool] | None = None) -> list[Job]:
        """With `having`, only those with such a line. The others are not even parsed."""
        source = f"the history of namespace {self.namespace}"
        lines = [line for detail in (*self.pages.values(), self.head.detail) for line in lines_in(detail, source)]
        if having:
            wanted = {_job_in(line) for line in lines if having(line)}
            lines = [line for line in lines if _job_in(line) in wanted or is_roll_call(line)]
        return jobs_of(self.namespace, entries_of(lines, source), self.head.totals.through)


def _job_in(line: bytes) -> bytes:
    return line.partition(b'"job":"')[2].partition(b'"')[0]


def details_in(objects: Iterable[Raw]) -> list[Detail]:
    details: dict[str, Detail] = {}
    for raw in objects:
        namespace, name = raw["metadata"]["namespace"], raw["metadata"]["name"]
        detail = details.setdefault(namespace, Detail(namespace))
        if name == HEAD_NAME:
            detail.head = stored.read(Head, raw)
        else:
            detail.pages[name] = stored.read(Page, raw).detail
    return [details[namespace] for namespace in sorted(details)]


def totals_in(objects: Iterable[Raw]) -> dict[str, Totals]:
    """By namespace, from heads and archives."""
    found: dict[str, Totals] = {}
    for raw in objects:
        namespace = raw["metadata"].get("namespace") or raw["metadata"]["name"]
        totals = stored.read(Head, raw).totals if "namespace" in raw["metadata"] else stored.read(Archive, raw).totals
        found[namespace] = latest(found.get(namespace), totals)
    return found


def device_hours(totals: dict[str, Totals], month: date, by: Sequence[str]) -> dict[tuple[str, ...], float]:
    hours: defaultdict[tuple[str, ...], float] = defaultdict(float)
    for facts, seconds in _days_in(totals, month):
        hours[tuple(facts[name] for name in by)] += seconds / 3600
    return dict(sorted(hours.items()))


def _days_in(totals: dict[str, Totals], month: date) -> Iterator[tuple[dict[str, str], float]]:
    for namespace, its in totals.items():
        for series in its.series:
            for day, seconds in series.days():
                if date_of(day).replace(day=1) == month:
                    yield series.item._asdict() | {"namespace": namespace, "day": date_of(day).isoformat()}, seconds
