"""NodeResourceTopologyMatch: keep pods off nodes whose kubelet could not align them to one NUMA zone.

A node's report is up to a minute old. Pods that were placed since, and pods for which room is held, are put into
the zones that the kubelet would choose for them, so that a burst is neither overbooked nor held up.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from extender import config
from extender.cluster.scenario import Scenario
from extender.ledger.nodes import Floats, Ints, Mask
from extender.ledger.room import UNCOUNTED
from extender.objects.kinds import NUMA_REPORTS, Key, Kind, Raw
from extender.objects.pods import Pod
from extender.objects.quantity import Requests
from extender.objects.reasons import Code, Reason
from extender.objects.remedies import (
    any_of,
    by_owner,
    waiting,
)
from extender.policies.base import Handle, Refusal, ScoreRequest
from extender.policies.plugins import numa_scores
from extender.policies.plugins.newcomers import Newcomer, Newcomers
from extender.policies.plugins.node_arrays import NodeArrays
from extender.policies.plugins.numa_inputs import Distances, Needs, Report, parse_needs, parse_report
from extender.policies.plugins.numa_zones import UNLISTED, Zones
from extender.policies.plugins.plugin import Plugin, neutral_where_unknown

# A kubelet admits a pod within moments, so a report that comes this long after the bind includes it.
_ADMISSION_SECONDS = 10
_MOST_PER_NODE = 256
_BLANKS = {"zones": 0, "layout": 0, "single zone": False, "pod scope": False, "report due": np.inf, "stale": False}
_MISALIGNED = Reason(
    Code.NUMA_MISALIGNED,
    "no single NUMA zone of the node has room for the pod, or for one of its containers",
    remedy=any_of(by_owner("ask for no more than one zone has"), waiting("wait for room")),
)


class NodeResourceTopologyMatch(Plugin):
    name = "NodeResourceTopologyMatch"
    kinds = (NUMA_REPORTS,)

    def __init__(self, handle: Handle, settings: config.NodeResourceTopologyMatch) -> None:
        super().__init__(handle)
        self.settings = settings
        self.weight = settings.weight
        self._weights = {resource.name: resource.weight for resource in settings.resources}
        self._reports: dict[str, Report] = {}
        self._versions: dict[str, str] = {}
        self._layouts: dict[tuple[Distances, int], int] = {}
        self._newcomers = Newcomers(self.cluster.ledger, self.clock)
        self._depth = 1
        self._sheet = NodeArrays(self.cluster.nodes)
        for key, blank in _BLANKS.items():
            self._sheet.declare(key, blank)

    def read_pod(self, raw: Raw) -> Needs | None:
        return parse_needs(raw)

    def concerns(self, pod: Pod) -> bool:
        return self.fact(pod) is not None

    def store(self, kind: Kind, key: Key, raw: Raw) -> None:
        node, report, version = key[1], parse_report(raw), raw["metadata"].get("resourceVersion", "")
        previous = self._reports.get(node)
        if previous == report and self._versions[node] == version:
            return  # a new list, not a new report
        self._reports[node], self._versions[node] = report, version
        self._forget_reported(node, previous or report, report)
        self._write(node, stale=False)

    def discard(self, kind: Kind, key: Key) -> None:
        self._reports.pop(key[1], None)
        self._versions.pop(key[1], None)
        self._sheet.drop(key[1])

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if not ((pod := new or old) and self._pinned(pod)):
            return
        for node in self._newcomers.track(old, new, young=_ADMISSION_SECONDS):
            if node not in self._reports:
                continue
            if arrived := [each for each in self._newcomers.on(node) if each.pod is new]:
                self._count_in(node, arrived)
            else:
                self._write(node, stale=self._sheet["stale"][self._sheet.places[node]])

    def refuse(self, pod: Pod, scenario: Scenario, *, in_gang: bool) -> Iterator[Refusal]:
        if (needs := self.fact(pod)) and (strict := self._strict()).any():
            aligned = self._zones_for(pod, scenario).admit(needs, _whole(pod), strict)
            yield Refusal((strict & ~aligned)[self._sheet.by_row], _MISALIGNED)

    def most_per_node(self, pod: Pod, scenario: Scenario) -> Ints | None:
        strict = self._strict()
        if not (self._pinned(pod) and strict.any()):
            return None
        zones, needs, whole = self._zones_for(pod, scenario), self.fact(pod), _whole(pod)
        times = np.zeros(self._sheet.size, np.int64)
        # Where no zone lists what the pod pins, zones set no limit.
        limited = strict & np.any([(zones[name] != UNLISTED).any(axis=0) for name, _ in self._pinned(pod)], axis=0)
        going = limited
        for _ in range(_MOST_PER_NODE):
            if not (going := zones.admit(needs, whole, going)).any():
                break
            times += going
        return np.where(limited & ~going, times, UNCOUNTED)[self._sheet.by_row]

    def score(self, question: ScoreRequest) -> Floats | None:
        needs = self.fact(question.pod)
        if needs is None or not needs.guaranteed or not self._reports:
            return None
        sheet = self._sheet
        places = sheet.by_row[question.rows]
        zones = self._zones_for(question.pod, question.scenario).subset(places)
        known = (sheet["zones"][places] > 0) & ~sheet["stale"][places]
        scores = np.full(len(places), np.nan)
        layouts = sheet["layout"][places]
        for scope, asks in ((True, [_whole(question.pod)]), (False, [each.requests for each in needs.containers])):
            if not len(nodes := np.flatnonzero(known & (zones.pod_scope == scope))):
                continue
            if self.settings.strategy != "LeastNUMANodes":
                allocation = numa_scores.by_allocation(zones.subset(nodes), asks, self.settings.strategy, self._weights)
                scores[nodes] = allocation * sheet["single zone"][places[nodes]]
                continue
            for layout, number in self._layouts.items():
                if len(alike := nodes[layouts[nodes] == number]):
                    scores[alike] = numa_scores.by_zone_count(zones.subset(alike), asks, *layout)
        return neutral_where_unknown(scores)

    def gaps(self, pod: Pod | None) -> Iterator[Reason]:
        self._notice_overdue_reports()
        places = self._sheet.by_row
        remedy = "Check the agent that writes NodeResourceTopology objects, and that Gangway may list them."
        missing = self._sheet["zones"][places] == 0
        yield from self.note_on_nodes(Code.POLICY_DATA_MISSING, missing, "NUMA zones are not reported", remedy)
        lack = f"a pod placed over {self.settings.stale_seconds:g} s ago is not yet in the NUMA report"
        yield from self.note_on_nodes(Code.POLICY_DATA_STALE, self._sheet["stale"][places], lack, remedy)

    def _pinned(self, pod: Pod) -> Requests:
        needs = self.fact(pod)
        return tuple(request for request in _whole(pod) if needs.pins(request[0])) if needs else ()

    def _strict(self) -> Mask:
        strict: Mask = self._sheet["single zone"] & (self._sheet["zones"] > 0)
        return strict

    def _notice_overdue_reports(self) -> None:
        """The agent is down, or did report the pod and we could not tell. Counting it for ever could idle a node."""
        now = self.clock()
        if (overdue := self._sheet["report due"] < now).any():
            for node in [node for node, place in self._sheet.places.items() if overdue[place]]:
                for newcomer in list(self._newcomers.on(node)):
                    if newcomer.since + self.settings.stale_seconds < now:
                        self._newcomers.forget(newcomer)
                self._write(node, stale=True)

    def _zones(self, places: slice) -> Zones:
        sheet = self._sheet
        exists = np.arange(self._depth)[:, np.newaxis] < sheet["zones"][places]

        def copy_available(resource: str) -> Ints:
            key = ("available", resource)
            return sheet[key][:, places].copy() if key in sheet else np.full(exists.shape, UNLISTED)

        return Zones(exists, sheet["pod scope"][places], copy_available)

    def _zones_for(self, pod: Pod, scenario: Scenario) -> Zones:
        """Every place, less the room that is held for pods that this one cannot displace."""
        self._notice_overdue_reports()
        zones = self._zones(slice(None))
        held: defaultdict[tuple[Needs, Requests], list[int]] = defaultdict(list)
        for hold in self.cluster.ledger.holds:
            if hold.kind.ahead_of_room or (hold.rank.tier < self.cluster.rank_of(pod).tier):
                continue
            for slot in scenario.slots(hold.slots):
                if (place := self._sheet.places.get(slot.node)) and (needs := self.fact(slot.shape.pod)):
                    held[needs, slot.shape.requests].append(place)
        if not held:
            return zones
        touched = np.unique(np.concatenate(list(held.values())))  # holds are few, so play them on their nodes alone
        few = zones.subset(touched)
        for (needs, requests), places in held.items():
            times = np.bincount(touched.searchsorted(places), minlength=len(touched))
            for turn in range(times.max()):
                few.admit(needs, _without_pod_count(requests), times > turn)
        for resource, left in few.loaded.items():
            zones[resource][:, touched] = left
        return zones

    def _forget_reported(self, node: str, previous: Report, report: Report) -> None:
        """A report includes the pods that were admitted before it, and those that explain what it has less of."""
        explained: Counter[str] = Counter()
        for newcomer in list(self._newcomers.on(node)):
            pinned = self._pinned(newcomer.pod)
            admitted = newcomer.pod.phase != "Pending" or self.clock() - newcomer.since >= _ADMISSION_SECONDS
            if admitted or any(previous.total(name) - report.total(name) >= explained[name] + n for name, n in pinned):
                explained.update(dict(pinned))
                self._newcomers.forget(newcomer)

    def _write(self, node: str, *, stale: bool) -> None:
        sheet, report = self._sheet, self._reports[node]
        place = sheet.place(node)
        sheet.clear(place)
        if len(report.available) > self._depth:
            self._depth = len(report.available)
            for key in [key for key in sheet if isinstance(key, tuple)]:
                sheet.declare(key, UNLISTED, self._depth)
        sheet["zones"][place], sheet["stale"][place] = len(report.available), stale
        sheet["layout"][place] = self._layouts.setdefault((report.distances, report.max_zones), len(self._layouts))
        sheet["single zone"][place], sheet["pod scope"][place] = report.single_zone, report.pod_scope
        for zone, available in enumerate(report.available):
            for resource, amount in available.items():
                sheet.declare(("available", resource), UNLISTED, self._depth)
                sheet["available", resource][zone, place] = amount
        self._count_in(node, self._newcomers.on(node))

    def _count_in(self, node: str, newcomers: Iterable[Newcomer]) -> None:
        sheet, report, place = self._sheet, self._reports[node], self._sheet.places[node]
        zones = self._zones(slice(place, place + 1))
        for newcomer in newcomers:
            if any(name in zone for name, _ in self._pinned(newcomer.pod) for zone in report.available):
                zones.admit(self.fact(newcomer.pod), _whole(newcomer.pod), np.ones(1, np.bool_))
                due = newcomer.since + self.settings.stale_seconds
                sheet["report due"][place] = min(sheet["report due"][place], due)
        for resource, left in zones.loaded.items():
            if ("available", resource) in sheet:
                sheet["available", resource][:, place] = left[:, 0]


def _whole(pod: Pod) -> Requests:
    return _without_pod_count(pod.requests)


def _without_pod_count(requests: Requests) -> Requests:
    return tuple(request for request in requests if request[0] != "pods")
